import { anyHostFree, protectHosts } from "../actions/hosts.js";
import { createSegment } from "../actions/segments.js";
import { baremetal, failed, instanceHa, optional } from "../api.js";
import { h } from "../dom.js";
import { counted, href } from "../format.js";
import { PROTECTION_TONES, SEVERITY_TONES, standingOf } from "../tones.js";
import * as ui from "../widgets.js";
import { fromProblem, isWatched, itemList, worksOf } from "./problems.js";

export async function load(visit) {
  const [protection, told] = await Promise.all([
    instanceHa.get(["protection"]),
    optional(baremetal.get(["health"])),
  ]);
  return { protection, told, free: protection.segments.length > 0 && anyHostFree(visit) };
}

export const hurried = ({ protection }) => worksOf(protection).length > 0;

export function modeBadge(segment, { health }) {
  if (health?.problems.some(({ kind }) => kind === "no engine"))
    return ui.badge("bad", "not watched");
  const modes = { disabled: !segment.enabled, paused: segment.paused, observing: segment.observe };
  const [mode] = Object.entries(modes).find(([, holds]) => holds) ?? [];
  return mode ? ui.badge("warn", mode) : ui.badge("ok", "watching");
}

export function cover({ hosts, uuid }, { health }) {
  const present = Object.keys(PROTECTION_TONES)
    .filter((standing) => hosts[standing])
    .map((standing) => [
      hosts[standing],
      ...standingOf(standing, isWatched(health?.problems, uuid)),
    ]);
  if (!present.length) return ui.quiet("It has no hosts.");
  return h(
    "div.cover",
    ui.proportions(present.map(([count, tone]) => [tone, count])),
    h(
      "div.chips",
      present.map(([count, tone, words]) => ui.tally(tone, count, words)),
    ),
  );
}

export function view({ protection, told, free }) {
  const { segments } = protection;
  const unknown = failed(told) || told.health.hidden.includes("recovery");
  const troubles = (told.health?.problems ?? []).filter((each) => each.severity !== "notice");
  const of = (list, segment) => list.filter((each) => each.segment_uuid === segment.uuid);
  const size = ({ hosts }) => Object.values(hosts).reduce((sum, count) => sum + count, 0);
  function health(segment) {
    const own = of(troubles, segment);
    if (unknown) return ui.quiet("not known");
    if (!own.length) return ui.quiet("none");
    return ui.badge(SEVERITY_TONES[own[0].severity], `${own.length}`);
  }
  const columns = [
    ["Segment", (segment) => ui.link(href("segments", segment.uuid), segment.name), "name"],
    ["Mode", (segment) => modeBadge(segment, told), "plain"],
    ["Problems", health, "figure"],
    ["Hosts", size, "figure"],
    ["Under way", (segment) => of(worksOf(protection), segment).length || ui.quiet(0), "figure"],
    ["Protection", (segment) => cover(segment, told), "prose"],
  ];
  // What is wrong with a node alone is for the fleet's page.
  const listed = troubles.filter(
    (each) => each.kind !== "node" && (each.segment_uuid || !each.node_uuid),
  );
  return [
    ui.heading({
      title: "Segments",
      badges: ui.quiet(counted(segments.length, "segment")),
      actions: [createSegment(), free && protectHosts(segments)],
    }),
    listed.length > 0 && ui.panel("Needs attention", itemList(listed.map(fromProblem))),
    h(
      "div.panel",
      { key: "segments" },
      segments.length
        ? ui.table(segments, columns)
        : ui.empty("No host is protected yet. Create a segment, and then protect hosts in it."),
    ),
  ];
}
