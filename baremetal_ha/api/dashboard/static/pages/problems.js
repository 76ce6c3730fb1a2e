// The service's one account of health, as a list. No page works out trouble for itself.

import { asking } from "../ask.js";
import { h } from "../dom.js";
import { ago, capital, counted, href, listed, prose } from "../format.js";
import { may } from "../session.js";
import { SEVERITY_TONES, spelt } from "../tones.js";
import * as ui from "../widgets.js";

const SHOWN = 6;
const PARTS = { services: "the services", recovery: "hosts and recoveries", nodes: "some nodes" };
// For problems that name no record.
const PAGES = { "hosts unprotected": "#/segments", "destruction brake": "#/brake" };

export const workHref = (type, uuid) => href(type === "job" ? "jobs" : "recoveries", uuid);

function target(problem) {
  if (problem.work_uuid) return workHref(problem.work_type, problem.work_uuid);
  for (const kind of ["host", "node", "segment"]) {
    if (problem[`${kind}_uuid`]) return href(`${kind}s`, problem[`${kind}_uuid`]);
  }
  return Object.hasOwn(PAGES, problem.kind) ? PAGES[problem.kind] : "#/services";
}

function title({ kind, subject }) {
  if (kind === "node") return subject;
  const repeats = subject === kind || `no ${subject}` === `${kind}s`;
  return subject && !repeats ? `${subject}: ${spelt(kind)}` : capital(spelt(kind));
}

const dismiss = (problem) =>
  problem.alarm_uuid &&
  may("alarms:delete") &&
  asking(
    "Dismiss",
    () => ({
      title: "Dismiss this alarm?",
      text: [prose(problem.message), " Dismissing it mends nothing."],
      run: (_, api) => api.instanceHa.send("DELETE", ["alarms", problem.alarm_uuid]),
      done: "The alarm is dismissed.",
    }),
    { about: title(problem) },
  );

export const fromProblem = (problem) => ({
  key: problem.alarm_uuid,
  tone: SEVERITY_TONES[problem.severity] ?? "warn",
  title: title(problem),
  text: problem.message,
  target: target(problem),
  since: problem.since,
  action: dismiss(problem),
});

/** Recoveries and jobs that go on, from the overview of protection. */
export const worksOf = (protection) =>
  ["recoveries", "jobs"].flatMap((kind) =>
    (protection[kind] ?? []).map((work) => ({ ...work, target: href(kind, work.uuid) })),
  );

export const workName = (work, segmentName) =>
  `${capital(work.kind ?? "recovery")} of ${work.host_name || segmentName || "a segment"}`;

export const fromWork = (work, segmentName) => ({
  key: work.uuid,
  tone: "busy",
  title: workName(work, segmentName),
  text: work.awaiting ?? work.message,
  target: work.target,
  since: work.created_at,
});

export function itemList(items) {
  const row = ({ key, tone, title: name, text, target: to, since, action }) =>
    h(
      `li.${tone}`,
      { key: key ?? name },
      h("div", to === location.hash ? h("b", name) : ui.link(to, name), " ", ui.quiet(prose(text))),
      ui.quiet(ago(since)),
      action,
    );
  const rest = items.slice(SHOWN);
  return [
    h("ul.items", items.slice(0, SHOWN).map(row)),
    rest.length > 0 &&
      h("details", h("summary", `${rest.length} more`), h("ul.items", rest.map(row))),
  ];
}

export const serversDown = (count) =>
  count > 0 && ui.badge("bad", `${counted(count, "server is", "servers are")} down`);

/** For a segment or a host. */
export const problemPanel = ({ problems, servers_down: down }) =>
  problems.length > 0 &&
  ui.panel(
    "Needs attention",
    itemList(problems.map(fromProblem)),
    serversDown(down.length ?? down),
  );

/** For the whole site. Silence about what could not be read must not pass for good news. */
export function healthPanel(health) {
  const items = health.problems.map(fromProblem);
  if (health.more_nodes) {
    const more = counted(health.more_nodes, "more node");
    items.push({ tone: "warn", title: more, target: "#/?concern=attention" });
  }
  const hidden = listed(health.hidden.map((part) => PARTS[part] ?? part));
  const unseen = hidden && `This leaves out ${hidden}, which your role and scope may not see.`;
  if (items.some((item) => item.tone !== "idle")) {
    const list = [itemList(items), unseen && ui.empty(unseen)];
    return ui.panel("Needs attention", list, serversDown(health.servers_down));
  }
  const verdict = health.well
    ? `Nothing needs attention${items.length ? ", but not every host is protected" : ""}.`
    : "Nothing that you can see needs attention.";
  return [
    ui.callout(health.well ? "ok" : "idle", h("p.lead", verdict), unseen && h("p", unseen)),
    items.length > 0 && ui.panel("Worth knowing", itemList(items)),
  ];
}
