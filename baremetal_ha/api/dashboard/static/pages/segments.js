import { instanceHa } from "../api.js";
import { h } from "../dom.js";
import { counted, href } from "../format.js";
import { PROTECTION_TONES, spelt } from "../tones.js";
import * as ui from "../widgets.js";
import { hindrance } from "./attention.js";

export const load = () => instanceHa.get(["protection"]);

export const hurried = ({ recoveries, jobs }) => recoveries.length + jobs.length > 0;

export function modeBadge(segment) {
  const [state] = hindrance(segment) ?? [];
  return state ? ui.badge("warn", state) : ui.badge("ok", "watching");
}

export function cover({ hosts }) {
  const present = Object.entries(PROTECTION_TONES).filter(([standing]) => hosts[standing]);
  if (!present.length) return ui.quiet("It has no hosts.");
  return h(
    "div.cover",
    ui.proportions(present.map(([standing, tone]) => [tone, hosts[standing]])),
    h(
      "div.chips",
      present.map(([standing, tone]) => ui.tally(tone, hosts[standing], spelt(standing))),
    ),
  );
}

export function view({ segments, recoveries }) {
  const open = ({ uuid }) => recoveries.filter((each) => each.segment_uuid === uuid).length;
  const size = ({ hosts }) => Object.values(hosts).reduce((sum, count) => sum + count, 0);
  const columns = [
    ["Segment", (segment) => ui.link(href("segments", segment.uuid), segment.name), "name"],
    ["Mode", modeBadge, "plain"],
    ["Method", (segment) => ui.quiet(segment.recovery_method), "minor"],
    ["Hosts", size, "figure"],
    [
      "Recovering",
      (segment) => (open(segment) ? ui.link("#/recoveries", open(segment)) : ui.quiet(0)),
      "figure",
    ],
    ["Protection", cover, "prose"],
  ];
  const none = ["No host is protected yet. Start with ", ui.code("openstack segment create"), "."];
  return [
    ui.heading({ title: "Segments", badges: ui.quiet(counted(segments.length, "segment")) }),
    h("div.panel", segments.length ? ui.table(segments, columns) : ui.empty(none)),
  ];
}
