// The rows of a table that the reader has ticked. They stay ticked across pages and searches.

import { h } from "./dom.js";
import { labelOf } from "./format.js";
import { events, redraw } from "./live.js";

export class Selection {
  #rows = new Map();
  #last = null;

  constructor() {
    events.addEventListener("signed-out", () => this.#rows.clear());
  }

  get rows() {
    return [...this.#rows.values()];
  }

  /** Takes in the latest state of those that are selected. */
  update(rows) {
    for (const row of rows) if (this.#rows.has(row.uuid)) this.#rows.set(row.uuid, row);
  }

  set(rows, selected) {
    for (const row of rows) {
      if (selected) this.#rows.set(row.uuid, row);
      else this.#rows.delete(row.uuid);
    }
    redraw();
  }

  clear() {
    this.set(this.rows, false);
  }

  /** For `table`. With Shift, a click takes in the rows since the last one. */
  column(page) {
    const box = (label, checked, onclick) =>
      h("label.box", h("input", { type: "checkbox", "aria-label": label, checked, onclick }));
    const one = (row) =>
      box(`Select ${labelOf(row)}`, this.#rows.has(row.uuid), ({ target, shiftKey }) => {
        const ends = [shiftKey ? this.#last : null, row.uuid]
          .map((uuid) => page.findIndex((each) => each.uuid === uuid))
          .filter((index) => index >= 0);
        this.#last = row.uuid;
        this.set(page.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
      });
    const whole = page.every((row) => this.#rows.has(row.uuid));
    const all = box("Select this page", whole, ({ target }) => this.set(page, target.checked));
    return [all, one, "tick"];
  }
}
