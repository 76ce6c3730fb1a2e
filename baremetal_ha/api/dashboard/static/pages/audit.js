// Who changed what: the whole audit, and the part of it that an object's own page shows.

import { baremetal } from "../api.js";
import { h } from "../dom.js";
import { ZONE, clock, href, listed, plain, prose } from "../format.js";
import { filters, moment } from "../forms.js";
import * as ui from "../widgets.js";

const PAGE = 50;
const LATEST = 8;
const CHANGES_SHOWN = 4;
const ACTIONS = [
  "create",
  "update",
  "delete",
  "power",
  "provision",
  "maintenance",
  "fence",
  "recovery",
  "command",
];
const SOURCES = {
  api: "The APIs",
  rpc: "RPC",
  command: "A local command",
  service: "The service itself",
};
const PAGES = {
  node: "nodes",
  host: "hosts",
  segment: "segments",
  recovery: "recoveries",
  job: "jobs",
};
const REPORTS = { COMPUTE_HOST: "host failure", VM: "server failure", PROCESS: "process failure" };
const AREAS = { baremetal: "nodes", "instance-ha": "segments, hosts and recoveries" };
const FILTERS = [
  ["object", "Whole name, or UUID"],
  ["actor", "Who"],
  ["action", "Action", [["", "Any"], ...ACTIONS.map((action) => [action, action])]],
  ["source", "Through", [["", "Any"], ...Object.entries(SOURCES)]],
  ["since", "From", "datetime-local"],
  ["until", "Until", "datetime-local"],
  ["request_id", "Request"],
];

export async function load({ query }) {
  const asked = Object.fromEntries(FILTERS.map(([name]) => [name, query.get(name)?.trim()]));
  const period = { since: moment(asked.since), until: moment(asked.until) };
  const marker = ui.markerOf(query, "before");
  return baremetal.get(["audit"], { ...asked, ...period, marker, limit: PAGE + 1 });
}

export function view({ audit, hidden }, { query }) {
  const page = audit.slice(0, PAGE);
  const unseen = listed(hidden.map((area) => AREAS[area] ?? area));
  return [
    ui.heading({ title: "Audit", badges: ui.quiet(`Times are in ${ZONE}.`) }),
    h(
      "section.panel",
      { key: "audit", "aria-label": "Changes" },
      filters(query, FILTERS),
      page.length
        ? entries(page)
        : ui.empty(query.size ? "No change matches." : "Nothing has been changed yet."),
      unseen && ui.empty(`This leaves out ${unseen}, which your role and scope may not see.`),
      ui.markerPager(query, "before", audit.length > PAGE && page.at(-1).uuid),
    ),
  ];
}

export const loadChanges = (visit, { uuid }) =>
  visit.cached("changes", 3, () => baremetal.get(["audit"], { object: uuid, limit: LATEST }));

export const changesPanel = (answer, { uuid }, names) =>
  answer.status !== 403 &&
  ui.panel(
    "Changes",
    ui.unlessFailed(answer, ({ audit }) =>
      audit.length ? entries(audit, uuid, names) : ui.empty("No change is recorded."),
    ),
    answer.audit?.length === LATEST && ui.link(`#/audit?object=${uuid}`, "Show all"),
  );

function subject(entry) {
  const { object_type: type, object_uuid: uuid, object_name: name } = entry;
  const linked = uuid && entry.action !== "delete" && Object.hasOwn(PAGES, type);
  const text = [type.replaceAll("_", " "), ["recovery", "job"].includes(type) ? " of " : " ", name];
  return linked ? ui.link(href(PAGES[type], uuid), text) : text;
}

/** `names` has those of other records, by UUID. */
function inWords(field, value, names) {
  if (field === "held_by") return value ? "held off" : "not held";
  if (field === "type" && Object.hasOwn(REPORTS, value)) return REPORTS[value];
  const page = field.endsWith("_uuid") && value && PAGES[field.slice(0, -5)];
  if (page) return ui.link(href(page, value), names[value] ?? ui.shortId(value));
  return prose(plain(value));
}

function change({ field, old, new: value }, action, names) {
  const shown = (each) => h("span.value", inWords(field, each, names));
  const label = field === "held_by" ? "fence" : field.replace(/_uuid$/, "").replaceAll("_", " ");
  const single = { create: value, delete: old }[action];
  return h(
    "li",
    ui.quiet(label, ": "),
    single === undefined ? [old != null && [shown(old), " → "], shown(value)] : shown(single),
  );
}

/** `own` is the object whose page this is, which need not be named. */
function entries(list, own, known) {
  const named = list.map((each) => [each.object_uuid, each.object_name]);
  const names = { ...Object.fromEntries(named), ...known };
  function entry(each) {
    const changes = each.changes.map((one) => change(one, each.action, names));
    // What a record held when it began or ended is seldom what the reader looks for.
    const most = ["create", "delete"].includes(each.action) ? 0 : CHANGES_SHOWN;
    const rest = changes.slice(most);
    const origin = [SOURCES[each.source], each.project, each.address].filter(Boolean).join(", ");
    const request =
      each.request_id && `#/audit?${new URLSearchParams({ request_id: each.request_id })}`;
    return h(
      "li",
      { key: each.uuid },
      h("span.when", clock(each.time)),
      h(
        "div",
        h(
          "p",
          h("b", { title: origin }, each.actor),
          " ",
          h("span.kind", each.action),
          " ",
          each.object_uuid !== own && subject(each),
          !own && request && h("a.request", { href: request, title: each.request_id }, "request"),
        ),
        h("ul", changes.slice(0, most)),
        each.reason && h("p", ui.quiet("reason: "), prose(each.reason)),
        rest.length > 0 &&
          h("details", h("summary", most ? `${rest.length} more` : "Values"), h("ul", rest)),
      ),
    );
  }
  return h("ol.audit", list.map(entry));
}
