// The service's one account of health, as a list. No page works out trouble for itself.

import { asking } from "../ask.js";
import { advice } from "../commands.js";
import { h } from "../dom.js";
import { ago, capital, counted, href, listed } from "../format.js";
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

function title({ kind, subject, message }) {
  if (kind === "node") return subject;
  if (kind === "bmc unreachable" && message.includes("credentials refused"))
    return `${subject}: BMC login refused`;
  const repeats = [kind, "site"].includes(subject) || `no ${subject}` === `${kind}s`;
  return subject && !repeats ? `${subject}: ${spelt(kind)}` : capital(spelt(kind));
}

const GIVING_UP = "Dismissing it starts no server, and ends the count of their downtime.";

// Any other alarm is raised again at once while its cause lasts, and ends by itself after that.
const DISMISSIBLE = [
  "host failed",
  "servers down",
  "server left",
  "recovery failed",
  "job failed",
  "crash loop",
  "flapping",
  "unknown machine",
];
// Servers cannot be given up while their host is in one of these troubles.
const AWAY = ["host failed", "host down", "host silent", "down", "fenced", "being fenced"];

export const dismiss = (problem, about = title(problem)) =>
  problem.alarm_uuid &&
  DISMISSIBLE.includes(problem.kind) &&
  may("alarms:delete") &&
  asking(
    "Dismiss",
    () => ({
      title: "Dismiss this alarm?",
      text: [
        advice(problem.message),
        h(
          "span.warning",
          problem.kind === "servers down" ? GIVING_UP : "Dismissing it mends nothing.",
        ),
      ],
      run: (_, api) => api.instanceHa.send("DELETE", ["alarms", problem.alarm_uuid]),
      done: "The alarm is dismissed.",
    }),
    { about },
  );

const waitsForHost = ({ kind, host_uuid: host }, all) =>
  kind === "servers down" &&
  all.some((each) => each.host_uuid === host && AWAY.includes(each.kind));

/** For `map`, which also gives the whole list. */
export const fromProblem = (problem, _, all) => ({
  key: problem.alarm_uuid,
  tone: SEVERITY_TONES[problem.severity] ?? "warn",
  title: title(problem),
  text: problem.message,
  target: target(problem),
  host: problem.host_uuid,
  since: problem.since,
  action: !waitsForHost(problem, all) && dismiss(problem),
});

/** Recoveries and jobs that go on, from the overview of protection. */
export const worksOf = (protection) =>
  ["recoveries", "jobs"].flatMap((kind) =>
    (protection[kind] ?? []).map((work) => ({ ...work, target: href(kind, work.uuid) })),
  );

const KINDS = {
  start: "power-on",
  "restart servers": "restart of the servers",
  "bring back": "return of the servers",
  "host roll": "roll",
};

export const workNoun = ({ kind }) => KINDS[kind] ?? kind ?? "recovery";

export const workName = (work, segmentName) =>
  `${capital(workNoun(work))} of ${work.host_name || segmentName || "a segment"}`;

/** A person's own job goes on in a paused segment, but a roll does not. */
export const standsStill = (work, segment) =>
  work.paused || (segment?.paused && (!work.requested_by || work.kind === "roll"));

export const fromWork = (work, segment) => ({
  key: work.uuid,
  tone: standsStill(work, segment) ? "warn" : "busy",
  title: workName(work, segment?.name),
  text: work.awaiting ?? work.message,
  target: work.target,
  since: work.created_at,
});

export function itemList(items) {
  // What is wrong with one host stands together, under the mark of its gravest problem.
  const groups = [...Map.groupBy(items, (item) => item.host ?? item).values()];
  const rows = (list) =>
    h(
      "ul.items",
      list.map((group) => group.map(row)),
    );
  const row = ({ key, tone, title: name, text, target: to, since, action }, further) =>
    h(
      further ? "li.further" : `li.${tone}`,
      { key: key ?? name },
      h(
        "div",
        to === location.hash ? h("b", name) : ui.link(to, name),
        " ",
        ui.quiet(advice(text)),
      ),
      ui.quiet(ago(since)),
      action,
    );
  const rest = groups.slice(SHOWN);
  return [
    rows(groups.slice(0, SHOWN)),
    rest.length > 0 && h("details", h("summary", `${rest.flat().length} more`), rows(rest)),
  ];
}

const UNWATCHED = ["no engine", "no conductor", "paused", "disabled", "observing"];

/** Whether a host that failed now would be recovered, for all that its segment and the services tell. */
export const isWatched = (problems, segmentUuid) =>
  !problems?.some(
    (each) => UNWATCHED.includes(each.kind) && [null, segmentUuid].includes(each.segment_uuid),
  );

export const serversDown = (count) =>
  count > 0 && ui.badge("bad", `${counted(count, "server is", "servers are")} down`);

/** For a segment or a host. */
export const problemPanel = ({ problems, servers_down: down }, all = problems) =>
  problems.length > 0 &&
  ui.panel(
    "Needs attention",
    itemList(problems.map((each, index) => fromProblem(each, index, all))),
    serversDown(down?.length ?? down),
  );

/** Those that lead to the page of the services. */
export const ofServices = (problems) => problems.filter((each) => target(each) === "#/services");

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
