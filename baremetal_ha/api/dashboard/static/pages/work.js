// A recovery, a release or a fence test: what it waits for, its steps, and its timeline.

import { failed, instanceHa, now, optional } from "../api.js";
import { h } from "../dom.js";
import { capital, clock, href, instant, span } from "../format.js";
import * as orders from "../orders.js";
import { STATUS_TONES, UNFINISHED, protectionBadge, statusBadge } from "../tones.js";
import * as ui from "../widgets.js";

export const SUBJECTS = { COMPUTE_HOST: "host", VM: "server", PROCESS: "process" };
const TASKS = {
  confirm_failure_task: "Weigh the evidence",
  fence_host_task: "Fence the host",
  disable_compute_service_task: "Disable it in Nova",
  prepare_HA_enabled_instances_task: "List its servers",
  evacuate_instances_task: "Move them",
  restart_in_place_task: "Restart the rest in place",
};
const BEFORE_THE_PROOF = ["confirm_failure_task", "fence_host_task"];
const UUID_IN_BRACKETS = / \([0-9a-f-]{36}\)/g;

const taskLabel = (name) => TASKS[name] ?? capital(name.replace(/_task$/, "").replaceAll("_", " "));
const isOpen = ({ work }) => UNFINISHED.includes(work.status);

const page = (kind, singular) => ({
  async load({ id }) {
    // The record first: what is read after it is then at least as new.
    const work = (await instanceHa.get([kind, id]))[singular];
    const [{ explanation: told }, { timeline }, moves, host, settings] = await Promise.all([
      instanceHa.get([kind, id, "explanation"]),
      instanceHa.get([kind, id, "timeline"]),
      work.type === "COMPUTE_HOST"
        ? optional(instanceHa.every(["notifications", id, "vmoves"], { sort_dir: "asc" }))
        : [],
      // A record outlives its host and its segment.
      optional(instanceHa.get(["hosts", work.host_name])),
      optional(instanceHa.get(["segments", work.segment_uuid, "settings"])),
    ]);
    return { work, told, timeline, moves, host: host.host, settings: settings.settings };
  },
  hurried: isOpen,
  view,
});

export const recovery = page("recoveries", "recovery");
export const job = page("jobs", "job");

function view(data) {
  const { work, told, timeline, moves } = data;
  const start = instant(work.created_at);
  const end = isOpen(data) ? now() : instant(timeline.at(-1)?.time ?? work.created_at);
  const tone = told.needs_operator ? "bad" : STATUS_TONES[work.status];
  return [
    ui.heading({
      title: `${capital(work.kind ?? "recovery")} of ${work.host_name}`,
      parent: ui.link("#/recoveries", "Recoveries"),
      badges: [
        statusBadge(work.status),
        ui.quiet(isOpen(data) ? "for " : "in ", span(end - start)),
      ],
      actions: actions(data),
    }),
    ui.explanation(told, tone),
    told.steps.length > 0 &&
      h("div.panel", { key: "steps" }, ui.steps(told.steps, { across: true, label: taskLabel })),
    h(
      "div.split",
      h("div", ui.panel("Timeline", entries(timeline, start))),
      h(
        "div",
        (failed(moves) || moves.length > 0) && servers(moves, start, end),
        ui.panel("Details", details(data)),
      ),
    ),
  ];
}

function actions(data) {
  const { work, told, host, settings } = data;
  const open = isOpen(data);
  const release = !open && host && orders.canRelease(host) && orders.releaseHost(host);
  if (work.kind) return work.status === "failed" && release;
  const ofHost = work.type === "COMPUTE_HOST" && work.payload.event === "STOPPED";
  const task = told.steps.find((step) => step.state !== "done")?.name;
  const segment = settings && {
    ...settings,
    uuid: work.segment_uuid,
    name: host?.segment_name ?? "the segment",
  };
  const mayRetry = told.advice.some((each) => each.command?.includes(" recovery retry "));
  return [
    segment && (open || segment.paused) && orders.pauseOrResume(segment),
    ofHost && mayRetry && orders.retryRecovery(work),
    ofHost &&
      open &&
      task === BEFORE_THE_PROOF[0] &&
      host?.node_uuid &&
      !work.approved_by &&
      orders.approveFence(work),
    ofHost &&
      open &&
      BEFORE_THE_PROOF.includes(task) &&
      !work.confirmed_by &&
      orders.confirmFence(work),
    ofHost && open && orders.cancelRecovery(work),
    release,
  ];
}

function entries(timeline, start) {
  const entry = ({ time, kind, message }) =>
    h(
      `li.${kind}`,
      h("span.when", clock(time), ui.quiet(`+${span(instant(time) - start)}`)),
      h("span.kind", kind),
      h("span.what", { title: message }, message.replace(UUID_IN_BRACKETS, "")),
    );
  return h("div", { role: "log", "aria-label": "Entries" }, h("ol.timeline", timeline.map(entry)));
}

function servers(moves, start, end) {
  if (failed(moves)) return ui.panel("Servers", ui.empty(moves.message));
  const began = (move) => instant(move.start_time);
  const took = (move) => (move.end_time ? instant(move.end_time) : end) - began(move);
  const bar = (move) =>
    move.start_time &&
    h(
      "div.gauge",
      ui.track([[STATUS_TONES[move.status], began(move) - start, took(move)]], end - start),
      ui.quiet(span(took(move))),
    );
  const trouble = (move) =>
    (move.status !== "succeeded" || move.dest_host === move.source_host) && move.message;
  const name = (move) => [
    h("span", { title: move.instance_uuid }, move.instance_name),
    trouble(move) && h("div.quiet", move.message),
  ];
  const moved = moves.filter((move) => move.status === "succeeded").length;
  return ui.panel(
    "Servers",
    ui.table(
      moves.toSorted((a, b) => (b.status === "failed") - (a.status === "failed")),
      [
        ["Server", name, "name"],
        ["Status", (move) => statusBadge(move.status), "plain"],
        ["To", (move) => move.dest_host && h("span", move.dest_host), "name"],
        ["When", bar, "prose"],
      ],
    ),
    ui.quiet(`${moved} of ${moves.length} recovered`),
  );
}

function details({ work, told, host }) {
  const { payload = {} } = work;
  const source = work.detected ? "An engine detected it" : "A monitor reported it";
  return ui.facts([
    ["Opened", clock(work.created_at)],
    ["Source", work.kind ? (work.requested_by ?? "The segment's policy") : source],
    ["Server", ui.code(payload.instance_uuid)],
    ["Process", payload.process_name],
    ["Host now", host && protectionBadge(host.standing)],
    ["Segment", host && ui.link(href("segments", host.segment_uuid), host.segment_name)],
    [
      "Node",
      host?.node_uuid && ui.link(href("nodes", host.node_uuid), host.node_name ?? host.node_uuid),
    ],
    ["Confirmed by", work.confirmed_by],
    ["Approved by", work.approved_by],
    ["Engine", told.owner],
    ["UUID", ui.code(work.uuid)],
    ["Request", ui.code(told.request_id)],
  ]);
}
