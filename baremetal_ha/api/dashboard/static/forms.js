// The fields of forms. Each gives its element, and reads its own value.
// `flag` is the command's flag of the same meaning, by which the service's messages name it.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { quiet } from "./widgets.js";

const LARGEST_FILE_KIB = 700;

let hints = 0;

function field(name, label, control, read, { hint, flag }, kind = "label") {
  const id = `hint-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", id);
  const parts = kind === "label" ? [h("span", label), control] : [control, h("span", label)];
  const element = h("div.field", h(kind, parts), hint && h("p.hint", { id }, hint));
  return { name, label, flag, element, read };
}

function input(name, { value, required, placeholder, maxlength = 4096 }, more) {
  const quietly = { autocomplete: "off", spellcheck: "false", autocapitalize: "none" };
  return h("input", { name, value, required, placeholder, maxlength, ...quietly, ...more });
}

/** Empty gives null. */
export function text(name, label, options = {}) {
  const control = input(name, options, { type: options.type });
  const made = field(name, label, control, () => control.value.trim() || null, options);
  if (options.suggestions) {
    const id = `suggestions-${++hints}`;
    control.setAttribute("list", id);
    made.element.append(
      h(
        "datalist",
        { id },
        options.suggestions.map((value) => h("option", { value })),
      ),
    );
  }
  return made;
}

export function secret(name, label, options = {}) {
  const control = input(name, options, { type: "password", autocomplete: "new-password" });
  return field(name, label, control, () => control.value || null, options);
}

export function integer(name, label, { min = 0, max, ...options } = {}) {
  const control = input(name, options, { type: "number", min, max });
  const read = () => (control.value === "" ? null : control.valueAsNumber);
  return field(name, label, control, read, options);
}

export function lines(name, label, { value, placeholder, ...options } = {}) {
  const control = h("textarea", { name, placeholder, rows: 3, spellcheck: "false" }, value);
  return field(name, label, control, () => control.value.trim() || null, options);
}

export function tick(name, label, options = {}) {
  const control = h("input", { name, type: "checkbox", checked: Boolean(options.value) });
  return field(name, label, control, () => control.checked, options, "label.ticked");
}

/** A choice is [value, text], or one word for both. */
export function choice(name, label, choices, options = {}) {
  const pairs = choices.map((each) => (Array.isArray(each) ? each : [each, each]));
  const option = ([value, shown]) => h("option", { selected: value === options.value }, shown);
  const control = h("select", { name }, pairs.map(option));
  return field(name, label, control, () => pairs[control.selectedIndex]?.[0] ?? null, options);
}

/** Any of [value, note, whether it is ticked at first]. At least one must be. */
export function several(name, label, choices) {
  const boxes = choices.map(([, , checked]) => h("input", { type: "checkbox", checked }));
  const row = ([value, note], index) =>
    h("label.ticked", boxes[index], h("span", value, " ", quiet(note)));
  function onchange({ target }) {
    for (const box of boxes) box.checked = target.checked;
  }
  const checked = boxes.every((box) => box.checked);
  const all = h("label.ticked", h("input", { type: "checkbox", checked, onchange }), h("b", "All"));
  function read() {
    const chosen = choices.filter((_, index) => boxes[index].checked).map(([value]) => value);
    if (!chosen.length) throw new Refusal(`Tick at least one under “${label}”.`, 400);
    return chosen;
  }
  const list = h("div.several", boxes.length > 1 && all, choices.map(row));
  return { name, label, read, element: h("fieldset", h("legend", label), list) };
}

/** Gives {name, content}, with the bytes as they are, in Base64. */
export function file(name, label, { accept, ...options } = {}) {
  const control = h("input", { name, type: "file", accept, required: true });
  async function read() {
    const [chosen] = control.files;
    if (chosen.size > LARGEST_FILE_KIB * 1024) {
      throw new Refusal(`${chosen.name} is larger than ${LARGEST_FILE_KIB} KiB. Split it.`, 413);
    }
    const buffer = await chosen.arrayBuffer().catch(() => {
      throw new Refusal(`${chosen.name} has changed or cannot be read. Choose it again.`, 400);
    });
    const bytes = Array.from(new Uint8Array(buffer), (byte) => String.fromCharCode(byte));
    return { name: chosen.name, content: btoa(bytes.join("")) };
  }
  return field(name, label, control, read, options);
}

/** Fields that most people leave alone. */
export function folded(title, ...fields) {
  const inner = fields.flat().filter(Boolean);
  const body = h(
    "div.fields",
    inner.map((each) => each.element),
  );
  return { inner, element: h("details", h("summary", title), body) };
}

export const flattened = (fields) => fields.flatMap((each) => each.inner ?? each);

export async function valuesOf(fields) {
  const values = {};
  for (const each of flattened(fields)) values[each.name] = await each.read();
  return values;
}

export const words = (typed) => typed?.split(/[\s,;]+/).filter(Boolean) ?? [];

export const filled = (values) =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));

const same = (one, other) => JSON.stringify(one ?? "") === JSON.stringify(other ?? "");

/**
 * The values that differ from those which the form began with. The rest are not sent, so that they
 * undo nobody's change, and one that somebody has changed meanwhile is refused.
 */
export function edited(values, seen, present) {
  const changes = Object.entries(values).filter(([name, value]) => !same(value, seen[name]));
  for (const [name, value] of changes) {
    if (!same(seen[name], present[name]) && !same(value, present[name])) {
      throw new Refusal(`Somebody has just changed {${name}}. Go back, and look again.`, 409);
    }
  }
  return Object.fromEntries(changes);
}

export const hasAny = (values) => Object.keys(values).length > 0;

/** A page of filters, which go into the address. A new filter starts at the first page. */
export function filters(query, fields) {
  function onsubmit(event) {
    event.preventDefault();
    const values = [...new FormData(event.target)].filter(([, value]) => value.trim());
    location.hash = `${location.hash.split("?")[0]}?${new URLSearchParams(values)}`;
  }
  const control = ([name, label, kind]) => {
    const value = query.get(name);
    if (!Array.isArray(kind))
      return [h("span", label), input(name, { value }, { key: name, type: kind })];
    const option = ([each, shown]) => h("option", { value: each, selected: each === value }, shown);
    return [h("span", label), h("select", { name, key: name }, kind.map(option))];
  };
  return h(
    "form.filters",
    // A new address draws it afresh, so that it never shows other filters than those in force.
    { key: `filters ${query}`, onsubmit },
    fields.map((each) => h("label", control(each))),
    h("button", { type: "submit", key: "Show" }, "Show"),
  );
}

/** What a `datetime-local` filter holds is in the reader's zone. */
export function moment(typed) {
  if (!typed) return null;
  if (Number.isNaN(Date.parse(typed))) throw new Refusal(`${typed} is no date and time.`, 400);
  return new Date(typed).toISOString();
}
