// The health of the protected hosts' parts, and how the nodes differ from the baseline.

import { baremetal, failed, instanceHa, optional } from "../api.js";
import { h } from "../dom.js";
import { counted, href, prose } from "../format.js";
import * as ui from "../widgets.js";
import { baselinePanels, loadBaseline } from "./baseline.js";
import { fromProblem, itemList } from "./problems.js";

const WELL_SHOWN = 20;
// The gravest comes first.
const TONES = { critical: "bad", warning: "warn", unknown: "idle", ok: "ok" };

const rank = (host) => Object.keys(TONES).indexOf(host.hardware);

export const hardwareBadge = (verdict) => ui.badge(TONES[verdict] ?? "idle", verdict);

export function partsInWords(host) {
  const watched = Object.entries(host.watched_parts).map(([kind, count]) => `${kind} (${count})`);
  return [
    host.failing_parts.map((part) => h("div", part)),
    host.hardware_error && h("div", prose(host.hardware_error)),
    h(
      "div",
      ui.quiet(watched.length ? `Watched: ${watched.join(", ")}.` : "No part has been read."),
    ),
  ];
}

export async function load(visit) {
  const [hosts, told, baseline] = await Promise.all([
    visit.cached("hosts", 3, () =>
      instanceHa.every(["hosts"], { sort_key: "name", sort_dir: "asc" }),
    ),
    optional(baremetal.get(["health"])),
    loadBaseline(visit),
  ]);
  return { hosts, told, baseline };
}

export function view({ hosts, told, baseline }, { query }) {
  const faults = (told.health?.problems ?? []).filter((each) => each.kind.startsWith("hardware"));
  return [
    ui.heading({ title: "Hardware" }),
    faults.length > 0 && ui.panel("Needs attention", itemList(faults.map(fromProblem))),
    failed(hosts) ? ui.panel("Health", ui.empty(hosts.message)) : health(hosts),
    baselinePanels(baseline, query),
  ];
}

function health(hosts) {
  const linked = hosts.filter((host) => host.node_uuid).sort((a, b) => rank(a) - rank(b));
  if (!linked.length) {
    return ui.panel(
      "Health",
      ui.empty("The parts of protected hosts are watched, and no host is protected yet."),
    );
  }
  const counts = Map.groupBy(linked, (host) => host.hardware);
  const unwell = linked.length - (counts.get("ok")?.length ?? 0);
  const shown = linked.slice(0, Math.max(unwell, WELL_SHOWN));
  const columns = [
    ["Host", (host) => ui.link(href("hosts", host.uuid), host.name), "name"],
    ["Health", (host) => hardwareBadge(host.hardware), "plain"],
    ["Segment", (host) => ui.link(href("segments", host.segment_uuid), host.segment_name), "minor"],
    ["Parts", partsInWords, "prose"],
  ];
  const more = linked.length - shown.length;
  return ui.panel(
    "Health",
    [
      ui.table(shown, columns),
      more > 0 && ui.empty(`${counted(more, "more host is", "more hosts are")} well.`),
    ],
    h(
      "div.chips",
      [...counts].map(([verdict, list]) =>
        ui.tally(TONES[verdict] ?? "idle", list.length, verdict),
      ),
    ),
  );
}
