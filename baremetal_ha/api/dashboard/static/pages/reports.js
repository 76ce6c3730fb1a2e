import { failed, instanceHa, optional } from "../api.js";
import { h } from "../dom.js";
import { capital, clock, counted, elapsed, href, number } from "../format.js";
import { filters, moment } from "../forms.js";
import * as ui from "../widgets.js";

const PAGE = 50;
const FILTERS = [
  ["by", "By", ["segment", "host", "project"].map((each) => [each, capital(each)])],
  ["since", "From", "datetime-local"],
  ["until", "Until", "datetime-local"],
];

export async function load(visit) {
  const { query } = visit;
  const period = { since: moment(query.get("since")), until: moment(query.get("until")) };
  const asked = { ...period, by: query.get("by") };
  // A project's members may read their own servers' outages, but not the report.
  const totals = await visit.cached(`report ${JSON.stringify(asked)}`, 10, () =>
    instanceHa.get(["report"], asked),
  );
  const since = period.since ?? totals.report?.since;
  const marker = ui.markerOf(query, "before");
  const listed = await optional(
    instanceHa.get(["outages"], { ...period, since, marker, limit: PAGE + 1 }),
  );
  return { totals, listed };
}

export function view({ totals, listed }, { query }) {
  const { report } = totals;
  return [
    ui.heading({
      title: "Reports",
      badges: report && ui.quiet("From ", clock(report.since), " until ", clock(report.until)),
    }),
    ui.panel("Failures and downtime", [filters(query, FILTERS), ui.unlessFailed(totals, summary)]),
    ui.panel(
      "Outages of servers",
      failed(listed) ? ui.empty(listed.message) : outages(listed, query),
    ),
  ];
}

function summary({ report: { by, rows, total } }) {
  if (!rows.length) return ui.empty("Nothing failed in this period, and no server was down.");
  const causes = (row) => Object.entries(row.causes).map(([cause, count]) => `${cause}: ${count}`);
  const name = (row) => (row === total ? h("b", "All") : h("span", row.name ?? "not known"));
  const columns = [
    [capital(by), name, "name"],
    ["Failures", (row) => number(row.failures), "figure"],
    ["Servers", (row) => number(row.servers), "figure"],
    [
      "Still down",
      (row) => (row.still_down ? ui.badge("bad", number(row.still_down)) : 0),
      "figure",
    ],
    ["Downtime", (row) => elapsed(row.downtime), "figure"],
    ["Longest", (row) => elapsed(row.longest), "figure"],
    ["Planned", (row) => elapsed(row.planned_downtime), "figure"],
    ["Causes", (row) => ui.quiet(causes(row).join(", ")), "prose"],
  ];
  return [
    ui.table([...rows, total], columns, (row) => (row === total ? "" : `of ${row.name}`)),
    ui.empty(
      "Downtime runs from a server's last sign of life until it ran again, and is summed over ",
      `${counted(total.outages, "outage")}.`,
    ),
  ];
}

function outages({ outages: found }, query) {
  const page = found.slice(0, PAGE);
  if (!page.length) return ui.empty("No server was down in this period.");
  const downtime = (each) =>
    each.ended_at ? elapsed(each.downtime) : ui.badge("bad", `${elapsed(each.downtime)} so far`);
  const host = (each) => each.host_name && ui.link(href("hosts", each.host_name), each.host_name);
  const columns = [
    ["Server", (each) => h("span", { title: each.instance_uuid }, each.instance_name), "name"],
    ["Began", (each) => ui.quiet(clock(each.began_at))],
    ["Downtime", downtime, "figure"],
    "host_name" in page[0] && ["Host", host],
    ["Project", (each) => ui.quiet(each.project_id), "minor"],
    ["Cause", (each) => each.cause],
    ["End", (each) => each.ending, "rest"],
  ];
  return [
    ui.table(page, columns.filter(Boolean)),
    ui.markerPager(query, "before", found.length > PAGE && page.at(-1).uuid),
  ];
}
