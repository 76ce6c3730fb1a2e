// Keeps the open page up to date. A page has `load(visit)` and `view(data, visit)`, and may have
// `hurried(data)`, which is true while there is something to watch.

import { now, optional } from "./api.js";
import { h, render } from "./dom.js";
import { clockText } from "./format.js";
import { may } from "./session.js";
import { empty, heading, link } from "./widgets.js";

const CALM = 4000;
const HURRIED = 1000;

const main = document.querySelector("main");
const trouble = document.getElementById("trouble");

/**
 * Sends `signed-out`; `left` when another page opens; and `loaded` after each try, whose `detail`
 * says if that succeeded.
 */
export const events = new EventTarget();

let visit = null;
let timer = 0;
let latest = 0;

class Visit {
  memory = new Map();

  constructor(page, id, query) {
    Object.assign(this, { page, id, query });
  }

  /** Asks at most once in `seconds`. A refusal is a value, and is not remembered. */
  async cached(key, seconds, request) {
    const known = this.memory.get(key);
    if (known?.until > performance.now()) return known.value;
    const value = await optional(request());
    const lasting = !(value instanceof Error) || [403, 404].includes(value.status);
    if (lasting) this.memory.set(key, { value, until: performance.now() + seconds * 1000 });
    return value;
  }

  /** For a slow answer, which must not hold the page up: the last one, or undefined. */
  background(key, seconds, request) {
    const known = this.memory.get(key) ?? { until: 0 };
    if (!known.asking && known.until <= performance.now()) {
      this.memory.set(key, { ...known, asking: true });
      request()
        .catch((error) => error)
        .then((value) => {
          this.memory.set(key, { value, until: performance.now() + seconds * 1000 });
          if (visit === this) refresh();
        });
    }
    return known.value;
  }
}

/** Resolves once the page is drawn. */
export async function open(page, id, query) {
  if (visit?.page === page && visit.id === id) {
    visit.query = query;
    return refresh();
  }
  const first = !visit;
  visit = new Visit(page, id, query);
  events.dispatchEvent(new Event("left"));
  render(trouble);
  main.replaceChildren(empty("Loading…"));
  if (!first) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  return refresh();
}

export function close() {
  visit = null;
  latest += 1;
  clearTimeout(timer);
  render(trouble);
}

/** After an action, nothing that is remembered can be trusted. */
export function reload() {
  for (const known of visit?.memory.values() ?? []) known.until = 0;
  return refresh();
}

/** Draws the page again from what it has, after a change that only the browser knows of. */
export function redraw() {
  if (visit?.shownAt) render(main, visit.page.view(visit.data, visit));
}

export async function refresh() {
  clearTimeout(timer);
  if (!visit) return;
  const [mine, ticket] = [visit, ++latest];
  let pause = CALM;
  try {
    const data = await mine.page.load(mine);
    if (ticket !== latest) return;
    render(main, mine.page.view(data, mine));
    render(trouble);
    Object.assign(mine, { data, shownAt: now() });
    if (mine.page.hurried?.(data)) pause = HURRIED;
    announce(true);
  } catch (error) {
    if (ticket !== latest) return;
    if (error.status === 401) return void events.dispatchEvent(new Event("signed-out"));
    showTrouble(error, mine);
    announce([400, 403, 404].includes(error.status));
  }
  timer = setTimeout(() => document.hidden || refresh(), pause);
}

function announce(live) {
  document.title = `${main.querySelector("h1")?.textContent} · baremetal-ha`;
  events.dispatchEvent(new CustomEvent("loaded", { detail: live }));
}

function showTrouble(error, failing) {
  if (error.status === undefined) console.error(error);
  const title = { 400: "Not understood", 403: "Not allowed", 404: "Not found" }[error.status];
  if (failing.shownAt && !title) {
    const age = `This page is as it was at ${clockText(failing.shownAt)}. Trying again.`;
    return render(trouble, h("p", h("b", error.message), " ", age));
  }
  failing.shownAt = null;
  const audit = `#/audit?${new URLSearchParams({ object: failing.id })}`;
  const gone = error.status === 404 && failing.id && may("baremetal:audit:get");
  render(trouble);
  render(
    main,
    heading({ title: title ?? "Not available" }),
    empty(error.message, " ", link("#/", "Go to the fleet.")),
    gone && empty("If it was deleted, ", link(audit, "the audit"), " says by whom."),
  );
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
