import { failed, instanceHa, optional } from "../api.js";
import { act } from "../ask.js";
import { download, utc } from "../csv.js";
import { h } from "../dom.js";
import { ZONE, address, capital, clock, counted, elapsed, href, number } from "../format.js";
import { filters, moment } from "../forms.js";
import * as ui from "../widgets.js";

const PAGE = 50;
const FILTERS = [
  ["by", "By", ["segment", "host", "project"].map((each) => [each, capital(each)])],
  ["since", "From", "datetime-local"],
  ["until", "Until", "datetime-local"],
];

// By the report's grouping: what narrows the outages to one of its rows.
const NARROWED = { segment: "segment_name", host: "host_name", project: "project_id" };
const ENDINGS = {
  running: "it ran again",
  stopped: "its owner stopped it",
  deleted: "it was deleted",
};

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
  const which = { ...period, since, [NARROWED[asked.by ?? "segment"]]: query.get("only") };
  const listed = await optional(instanceHa.get(["outages"], { ...which, marker, limit: PAGE + 1 }));
  return { totals, listed, which };
}

export function view({ totals, listed, which }, { query }) {
  const { report } = totals;
  const only = query.get("only");
  const denied = totals.status === 403;
  const form = filters(query, denied ? FILTERS.slice(1) : FILTERS);
  const saving = (about, save) => ui.button("Download CSV", () => act(save), { about });
  return [
    ui.heading({
      title: "Reports",
      badges:
        report &&
        ui.quiet(
          "From ",
          clock(report.since),
          " until ",
          query.has("until") ? clock(report.until) : "now",
          `. Times are in ${ZONE}.`,
        ),
    }),
    !denied &&
      ui.panel(
        "Failures and downtime",
        [form, ui.unlessFailed(totals, () => summary(report, query))],
        report?.rows.length > 0 && saving("failures and downtime", () => saveTotals(report)),
      ),
    ui.panel(
      "Outages of servers",
      [
        denied && form,
        only &&
          ui.empty(
            `Only those of ${only}. `,
            ui.turn("Show all.", query, { only: null, before: null }),
          ),
        failed(listed) ? ui.empty(listed.message) : outages(listed, query),
      ],
      listed.outages?.length > 0 && saving("outages", () => saveOutages(which)),
    ),
  ];
}

const causes = (row) =>
  Object.entries(row.causes)
    .map(([cause, count]) => `${cause}: ${count}`)
    .join(", ");

function saveTotals({ by, rows, since, until }) {
  const record = (row) => ({
    [by]: row.name,
    failures: row.failures,
    servers: row.servers,
    still_down: row.still_down,
    downtime_seconds: row.downtime,
    planned_downtime_seconds: row.planned_downtime,
    longest_seconds: row.longest,
    causes: causes(row),
    outages: row.outages,
    since: utc(since),
    until: utc(until),
  });
  download(`downtime-by-${by}.csv`, rows.map(record));
}

async function saveOutages(which) {
  const record = (each) => ({
    instance_uuid: each.instance_uuid,
    instance_name: each.instance_name,
    project_id: each.project_id,
    ...("host_name" in each && { host_name: each.host_name, segment_name: each.segment_name }),
    cause: each.cause,
    began_at: utc(each.began_at),
    ended_at: utc(each.ended_at),
    downtime_seconds: each.downtime,
    ending: each.ending ?? "still down",
  });
  download("outages.csv", (await instanceHa.every(["outages"], which)).reverse().map(record));
}

function summary({ by, rows, total }, query) {
  if (!rows.length) return ui.empty("Nothing failed in this period, and no server was down.");
  function name(row) {
    if (!row.name) return row === total ? h("b", "All") : h("span", "not known");
    return ui.link(address(query, { only: row.name, before: null }), row.name);
  }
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
    ["Of it planned", (row) => elapsed(row.planned_downtime), "figure"],
    ["Longest", (row) => elapsed(row.longest), "figure"],
    ["Causes", (row) => ui.quiet(causes(row)), "prose"],
  ];
  return [
    ui.table([...rows, total], columns, (row) => (row === total ? "" : `of ${row.name}`)),
    ui.empty(
      "Downtime runs from a server's last sign of life until it ran again, and is summed over ",
      `${counted(total.outages, "outage")}. Of an outage that reaches beyond the period, only the part `,
      "within it counts here, and a failure counts in the period in which it began.",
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
    "host_name" in page[0] && ["Host", host, "named"],
    ["Project", (each) => ui.shortId(each.project_id), "minor"],
    ["Cause", (each) => each.cause],
    ["How it ended", (each) => ENDINGS[each.ending] ?? each.ending, "rest"],
  ];
  return [
    ui.table(page, columns.filter(Boolean)),
    ui.markerPager(query, "before", found.length > PAGE && page.at(-1).uuid),
  ];
}
