import { instanceHa } from "../api.js";
import { h } from "../dom.js";
import { capital, clock, href, prose } from "../format.js";
import { UNFINISHED, statusBadge } from "../tones.js";
import * as ui from "../widgets.js";
import { SUBJECTS } from "./work.js";

const PAGE = 25;
// The parameter of the address that holds each list's place.
const PLACES = { recoveries: "before", jobs: "jobs_before" };

export async function load({ query }) {
  const host = query.get("host");
  const open = await instanceHa.get(["protection"]);
  async function list(kind) {
    const marker = ui.markerOf(query, PLACES[kind]);
    const found = (await instanceHa.get([kind], { host_name: host, marker, limit: PAGE + 1 }))[
      kind
    ];
    const page = found.slice(0, PAGE);
    // However old it is, one that is unfinished comes first.
    const first = marker ? [] : open[kind].filter((work) => !host || work.host_name === host);
    const rest = page.filter((work) => !first.some(({ uuid }) => uuid === work.uuid));
    return { works: [...first, ...rest], next: found.length > PAGE && page.at(-1).uuid };
  }
  const [recoveries, jobs] = await Promise.all(Object.keys(PLACES).map(list));
  return { recoveries, jobs, segments: open.segments };
}

export const hurried = ({ recoveries, jobs }) =>
  [...recoveries.works, ...jobs.works].some((work) => UNFINISHED.includes(work.status));

const kindOf = (work) => capital(work.kind ?? `${SUBJECTS[work.type]} failure`);

/** `nameOf` gives the text of each row's link. */
export function workTable(works, title, nameOf) {
  const target = (work) => href(work.kind ? "jobs" : "recoveries", work.uuid);
  const columns = [
    [title, (work) => ui.link(target(work), nameOf?.(work) ?? kindOf(work)), "name"],
    ["Status", (work) => statusBadge(work.outcome), "plain"],
    nameOf && ["Kind", kindOf, "plain"],
    ["Opened", (work) => ui.quiet(clock(work.created_at))],
    ["Note", (work) => h("div.clamp", prose(work.awaiting ?? work.message)), "prose"],
  ];
  return ui.table(works, columns.filter(Boolean));
}

export function view(data, { query }) {
  const host = query.get("host");
  const segmentOf = (work) => data.segments.find(({ uuid }) => uuid === work.segment_uuid);
  const nameOf = (work) => work.host_name || `Segment ${segmentOf(work)?.name ?? "(deleted)"}`;
  function section(title, kind, none) {
    const { works, next } = data[kind];
    return ui.panel(title, [
      works.length ? workTable(works, "Host", nameOf) : ui.empty(none),
      ui.markerPager(query, PLACES[kind], next),
    ]);
  }
  return [
    ui.heading({
      title: host ? `Recoveries of ${host}` : "Recoveries",
      parent: host && ui.link("#/recoveries", "Recoveries"),
    }),
    section("Failures", "recoveries", "No failure has been reported or detected."),
    section("Planned work", "jobs", "There has been no drain, roll, release or fence test."),
  ];
}
