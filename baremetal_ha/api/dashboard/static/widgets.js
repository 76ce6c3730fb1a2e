// The parts that pages share. A tone is one of ok, busy, warn, bad and idle.

import { failed, now } from "./api.js";
import { advice, commandLink } from "./commands.js";
import { h } from "./dom.js";
import { address, age, capital, clock, duration, instant, number } from "./format.js";

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const link = (target, ...text) => h("a", { href: target }, text);

export const quiet = (...text) => h("span.quiet", text);

export const empty = (...text) => h("p.empty", text);

export const code = (text) => text && h("code", text);

/** The start of a long identifier, with all of it in the tooltip. */
export const shortId = (id) => id && h("code", { title: id }, id.slice(0, 8));

export const button = (label, onclick, { danger, solid, about } = {}) =>
  h(
    ["button", danger && "danger", solid && "solid"].filter(Boolean).join("."),
    { type: "button", key: label, onclick, "aria-label": about && `${label}: ${about}` },
    label,
  );

export const buttons = (...list) => h("div.actions", list);

export const heading = ({ title, parent, badges, actions }) =>
  h(
    "div.heading",
    { key: "heading" },
    h("div.titles", parent && h("span.parent", parent), h("h1", title), badges),
    h("div.actions", actions),
  );

export const panel = (title, content, aside) =>
  h(
    "section.panel",
    { key: title, "aria-label": title },
    h("header", h("h2", title), aside),
    content,
  );

/** In a narrow window, this panel comes before the others of its `split`. */
export function foremost(element) {
  element.classList.add("foremost");
  return element;
}

/** Shows an `optional` answer, or why there is none. */
export const unlessFailed = (answer, show) =>
  failed(answer) ? empty(answer.message) : show(answer);

/**
 * A column is [title, cell, class]. `figure` aligns a number, and `prose` takes the spare room. In
 * a narrow window a cell bears its title, unless its class is `name`, `plain`, `prose` or `tick`.
 */
export function table(rows, columns, key = (row) => row.uuid) {
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const cell = (row, [title, show, kind]) =>
    h("td", { class: kind, "data-label": typeof title === "string" && title }, show(row));
  const cells = (row) => columns.map((column) => cell(row, column));
  const body = rows.map((row) => h("tr", { key: key(row) }, cells(row)));
  return h("table", h("thead", h("tr", head)), h("tbody", body));
}

export const turn = (text, query, changes) =>
  h("a", { key: text, href: address(query, changes) }, text);

export const pager = (...parts) =>
  parts.some(Boolean) && h("nav.pager", { "aria-label": "Pages" }, parts);

/** The marker of the page that is shown. The address keeps those before it too, for "Newer". */
export const markerOf = (query, parameter) => query.get(parameter)?.split(",").at(-1);

/** For a list with the newest first. `next` is the marker of the following page, if there is one. */
export function markerPager(query, parameter, next) {
  const trail = query.get(parameter)?.split(",") ?? [];
  const to = (text, markers) => turn(text, query, { [parameter]: markers.join(",") });
  return pager(
    trail.length > 1 && to("Newest", []),
    trail.length > 0 && to("Newer", trail.slice(0, -1)),
    next && to("Older", [...trail, next]),
  );
}

/** [name, value] pairs, without those that have no value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs
      .filter(([, value]) => value)
      .map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );

/** Stretches of a track, each [tone, start, length] in parts of `whole`. Text beside it says the same. */
export function track(stretches, whole) {
  const share = (value) => `${((100 * value) / (whole || 1)).toFixed(2)}%`;
  return h(
    "svg.track",
    { "aria-hidden": "true" },
    stretches.map(([tone, start, length]) =>
      h(`rect.${tone}`, { x: share(start), width: share(Math.max(0, length)), height: "100%" }),
    ),
  );
}

/** [tone, count] pairs side by side. Even one in ten thousand stays visible. */
export function proportions(parts) {
  const least = parts.reduce((sum, [, count]) => sum + count, 0) / 150;
  let end = 0;
  const stretches = parts.map(([tone, count]) => {
    const start = end;
    end += Math.max(count, least);
    return [tone, start, end - start];
  });
  return track(stretches, end);
}

export const tally = (tone, count, text) => badge(tone, [h("b", number(count)), " ", text]);

export const callout = (tone, ...content) => h(`div.callout.${tone}`, { key: "callout" }, content);

/**
 * What a node, a host, a recovery or a job waits for, since when, and what to do. `buttonFor` gives
 * the button of an advice's action, if that can work now.
 */
export function explanation(told, tone, buttonFor) {
  const left = told.deadline && instant(told.deadline) - now();
  const waiting = told.waiting_for && [
    // Nodes name what they wait for. Recoveries and jobs say why they wait, in a sentence.
    [told.waiting_for.endsWith(".") ? "Now" : "Waiting for", advice(capital(told.waiting_for))],
    ["Since", told.since && [clock(told.since), " (", age(told.since), ")"]],
    ["At most", left > 0 && `${duration(left)} more`],
  ];
  const way = ({ action, command }) => (action ? buttonFor(action) : commandLink(command));
  const ways = told.advice.map((each) =>
    h("li", h("span", advice(each.text)), way(each) || code(each.command)),
  );
  return callout(
    tone,
    h("p.lead", { role: "status" }, advice(told.summary)),
    waiting && facts(waiting),
    ways.length > 0 && h("ul.advice", { "aria-label": "What to do" }, ways),
  );
}

export function steps(list, { across = false, label = (name) => name } = {}) {
  const item = ({ name, state }) =>
    h(
      `li.${state}`,
      { "aria-current": state === "current" && "step" },
      label(name),
      h("span.unseen", ` (${state})`),
    );
  return h(across ? "ol.steps.across" : "ol.steps", { "aria-label": "Steps" }, list.map(item));
}
