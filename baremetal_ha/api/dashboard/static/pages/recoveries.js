import { instanceHa, optional } from "../api.js";
import { advice } from "../commands.js";
import { h } from "../dom.js";
import { capital, clock, href } from "../format.js";
import { UNFINISHED } from "../tones.js";
import * as ui from "../widgets.js";
import { standsStill, workNoun } from "./problems.js";
import { SUBJECTS, workBadge } from "./work.js";

const PAGE = 25;
// The parameter of the address that holds each list's place.
const PLACES = { recoveries: "before", jobs: "jobs_before" };

export async function load({ query }) {
  const host = query.get("host");
  const [open, { alarms = [] }] = await Promise.all([
    instanceHa.get(["protection"]),
    optional(instanceHa.get(["alarms"])),
  ]);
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
  return { recoveries, jobs, segments: open.segments, alarms };
}

export const hurried = ({ recoveries, jobs }) =>
  [...recoveries.works, ...jobs.works].some((work) => UNFINISHED.includes(work.status));

const kindOf = (work) => capital(work.kind ? workNoun(work) : `${SUBJECTS[work.type]} failure`);

/** `stuck` says whether one needs an operator. `nameOf` gives the text of each link. */
export function workTable(works, stuck, title, nameOf) {
  const target = (work) => href(work.kind ? "jobs" : "recoveries", work.uuid);
  const columns = [
    [title, (work) => ui.link(target(work), nameOf?.(work) ?? kindOf(work)), "name"],
    ["Status", (work) => workBadge(work, stuck(work)), "plain"],
    nameOf && ["Kind", kindOf, "plain"],
    ["Opened", (work) => ui.quiet(clock(work.created_at))],
    ["Note", (work) => h("div.clamp", advice(work.awaiting ?? work.message)), "prose"],
  ];
  return ui.table(works, columns.filter(Boolean));
}

export function view(data, { query }) {
  const host = query.get("host");
  const segmentOf = (work) => data.segments.find(({ uuid }) => uuid === work.segment_uuid);
  const nameOf = (work) => work.host_name || `Segment ${segmentOf(work)?.name ?? "(deleted)"}`;
  const alarmed = data.alarms.filter(({ kind }) => kind !== "host failed");
  const stuck = (work) =>
    standsStill(work, segmentOf(work)) || alarmed.some((alarm) => alarm.work_uuid === work.uuid);
  function section(title, kind, none) {
    const { works, next } = data[kind];
    return ui.panel(title, [
      works.length ? workTable(works, stuck, "Host", nameOf) : ui.empty(none),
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
