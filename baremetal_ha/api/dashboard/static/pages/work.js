// A recovery or a job: what it waits for, its steps, its timeline and its servers.

import { orderButton, orderButtons, withheld } from "../actions/orders.js";
import { pauseOrResume } from "../actions/segments.js";
import { failed, instanceHa, now, optional } from "../api.js";
import { advice } from "../commands.js";
import { h } from "../dom.js";
import { ago, capital, clock, elapsed, href, instant, prose, some, span } from "../format.js";
import { parentLink } from "../places.js";
import { STATUS_TONES, UNFINISHED, protectionBadge, statusBadge } from "../tones.js";
import * as ui from "../widgets.js";
import { dismiss, isWatched, problemPanel, workName, workNoun } from "./problems.js";

export const SUBJECTS = { COMPUTE_HOST: "host", VM: "server", PROCESS: "process" };
const TASKS = {
  confirm_failure_task: "Weigh the evidence",
  fence_host_task: "Fence the host",
  disable_compute_service_task: "Disable it in Nova",
  prepare_HA_enabled_instances_task: "List its servers",
  evacuate_instances_task: "Move them",
  restart_in_place_task: "Restart the rest in place",
  await_heartbeat_task: "Hear from the host",
  restore_servers_task: "Restore its servers",
  clear_forced_down_task: "Await Nova's clean-up",
  enable_service_task: "Enable it in Nova",
  disable_service_task: "Disable it in Nova",
  set_aside_task: "Power off",
  await_silence_task: "See it fall silent",
  await_tool_task: "Await your tool",
  note_link_proof_task: "Prove its link",
  run_steps_task: "Service it",
  report_start_task: "Report",
  report_fence_test_task: "Report",
};

const taskLabel = (name) => TASKS[name] ?? capital(name.replace(/_task$/, "").replaceAll("_", " "));
const isOpen = ({ work }) => UNFINISHED.includes(work.status);

const page = (kind, singular) => ({
  async load({ id }) {
    // The record first: what is read after it is then at least as new.
    const work = (await instanceHa.get([kind, id]))[singular];
    const [{ explanation: told }, { timeline }, moves, host, protection, parts] = await Promise.all(
      [
        instanceHa.get([kind, id, "explanation"]),
        instanceHa.get([kind, id, "timeline"]),
        optional(instanceHa.get([kind, id, "moves"])),
        // A record outlives its host and its segment.
        work.host_name && optional(instanceHa.get(["hosts", work.host_name])),
        optional(instanceHa.get(["protection"])),
        work.kind === "roll" && partsOf(work),
      ],
    );
    const segment = protection.segments?.find(({ uuid }) => uuid === work.segment_uuid);
    return { work, told, timeline, moves: moves.moves ?? moves, host: host.host, segment, parts };
  },
  hurried: isOpen,
  view,
});

/** A segment has one roll at a time, so a roll's hosts are those that were begun during it. */
async function partsOf(roll) {
  const asked = { segment_uuid: roll.segment_uuid, kind: "host roll" };
  const end = UNFINISHED.includes(roll.status) ? Infinity : instant(roll.updated_at);
  const during = ({ created_at: at }) =>
    instant(at) >= instant(roll.created_at) && instant(at) <= end;
  return (await instanceHa.get(["jobs"], asked)).jobs.filter(during).reverse();
}

export const recovery = page("recoveries", "recovery");
export const job = page("jobs", "job");

/** Some advice is about the segment. */
export function advisedButton(name, told, subject, segment) {
  const down = told.problems.find((problem) => problem.kind === "servers down");
  if (name === "dismiss") return down && dismiss(down, "as advised");
  if (name === "resume_segment") return segment && pauseOrResume(segment, "as advised");
  if (name === "show_segment")
    return segment && ui.link(href("segments", segment.uuid), "See the room");
  return orderButton(name, told, subject, "as advised");
}

/** As the orders take it. */
export const subjectOf = (work) => ({
  host: work.host_name,
  work: `the ${workNoun(work)}`,
  kind: work.kind ?? "recovery",
});

/** "Running" would hide that it stands still. */
export function workBadge(work, needsOperator) {
  if (!UNFINISHED.includes(work.status)) return statusBadge(work.outcome);
  if (work.cancelled_by) return ui.badge("warn", "being cancelled");
  if (work.paused) return ui.badge("warn", "paused");
  return needsOperator ? ui.badge("bad", "needs an operator") : statusBadge(work.outcome);
}

function view(data) {
  const { work, told, timeline, moves, segment, parts } = data;
  const open = isOpen(data);
  const start = instant(work.created_at);
  const end = open ? now() : instant(timeline.at(-1)?.time ?? work.created_at);
  const tone = told.needs_operator ? "bad" : STATUS_TONES[work.outcome];
  const subject = subjectOf(work);
  const pausing = segment && !work.kind && (open || segment.paused) && pauseOrResume(segment);
  const advised = (name) => advisedButton(name, told, subject, segment);
  // The summary has said what concerns this work itself.
  const others = told.problems.filter((problem) => problem.work_uuid !== work.uuid);
  return [
    ui.heading({
      title: workName(work, segment?.name),
      parent: parentLink("#/recoveries", "Recoveries"),
      badges: [
        workBadge(work, told.needs_operator),
        ui.quiet(open ? ["began ", ago(work.created_at)] : ["after ", span(end - start)]),
      ],
      actions: [pausing, orderButtons(told, subject)],
    }),
    ui.explanation(told, tone, advised),
    problemPanel({ ...told, problems: others }, told.problems),
    told.steps.length > 1 &&
      h("div.panel", { key: "steps" }, ui.steps(told.steps, { across: true, label: taskLabel })),
    h(
      "div.split",
      h("div", ui.panel("Timeline", entries(timeline, start))),
      h(
        "div",
        parts && ui.foremost(hostsOfRoll(parts, work.hosts)),
        (failed(moves) || moves.length > 0) && ui.foremost(servers(moves, start, end)),
        ui.panel("Details", [details(data), withheld(told)]),
      ),
    ),
  ];
}

function entries(timeline, start) {
  const entry = ({ time, kind, message }) =>
    h(
      `li.${kind}`,
      h("span.when", clock(time), ui.quiet(`+${span(instant(time) - start)}`)),
      h("span.kind", kind),
      h("span.what", { title: message }, prose(message)),
    );
  return h("div", { role: "log", "aria-label": "Entries" }, h("ol.timeline", timeline.map(entry)));
}

function hostsOfRoll(parts, names) {
  const left = names.filter((name) => !parts.some((part) => part.host_name === name));
  const done = parts.filter((part) => part.status === "finished").length;
  const columns = [
    ["Host", (part) => ui.link(href("jobs", part.uuid), part.host_name), "name"],
    ["Status", (part) => workBadge(part), "plain"],
    ["Note", (part) => advice(part.awaiting ?? part.message), "prose"],
  ];
  const list = [
    parts.length > 0 && ui.table(parts, columns),
    left.length > 0 && ui.empty(`Not begun: ${some(left)}.`),
  ];
  return ui.panel("Hosts", list, ui.quiet(`${done} of ${names.length} done`));
}

function servers(moves, start, end) {
  if (failed(moves)) return ui.panel("Servers", ui.empty(moves.message));
  const began = (move) => instant(move.start_time);
  const took = (move) => (move.end_time ? instant(move.end_time) : end) - began(move);
  function down({ downtime, still_down: still }) {
    if (downtime == null) return null;
    return still
      ? ui.badge("bad", `down for ${elapsed(downtime)}`)
      : `was down ${elapsed(downtime)}`;
  }
  function status(move) {
    if (move.waits_for_host) return ui.badge("warn", "waits for its host");
    const passed = move.status === "failed" && !move.start_time;
    return passed ? ui.badge("warn", "not begun") : statusBadge(move.status);
  }
  // The tooltip always has the project. The row has room for it only where it tells servers apart.
  const mixed = new Set(moves.map((move) => move.project_id)).size > 1;
  const about = (move) =>
    [move.instance_uuid, move.project_id].filter(Boolean).join(", of project ");
  const troubled = (move) => move.status !== "succeeded" || move.dest_host === move.source_host;
  const row = (move) =>
    h(
      "li",
      { key: move.uuid },
      h("b", { title: about(move) }, move.instance_name),
      status(move),
      move.dest_host && ui.quiet("to ", move.dest_host),
      mixed && move.project_id && ui.quiet("project ", ui.shortId(move.project_id)),
      h("span.downtime", down(move)),
      move.start_time &&
        ui.track([[STATUS_TONES[move.status], began(move) - start, took(move)]], end - start),
      troubled(move) && move.message && h("p", ui.quiet(prose(move.message))),
    );
  const failedFirst = moves.toSorted((a, b) => (b.status === "failed") - (a.status === "failed"));
  const moved = moves.filter((move) => move.status === "succeeded").length;
  return ui.panel(
    "Servers",
    h("ul.moves", failedFirst.map(row)),
    ui.quiet(`${moved} of ${moves.length} done`),
  );
}

function details({ work, told, host, segment }) {
  const { payload = {} } = work;
  const source = work.detected ? "An engine detected it" : "A monitor reported it";
  return ui.facts([
    ["Opened", clock(work.created_at)],
    ["Source", work.kind ? (work.requested_by ?? "The segment's policy") : source],
    ["Server", ui.code(payload.instance_uuid)],
    ["Process", payload.process_name],
    [
      "Host",
      host && [
        ui.link(href("hosts", host.uuid), host.name),
        " ",
        protectionBadge(host.standing, isWatched(told.problems, work.segment_uuid)),
      ],
    ],
    ["Segment", segment && ui.link(href("segments", segment.uuid), segment.name)],
    [
      "Node",
      host?.node_uuid && ui.link(href("nodes", host.node_uuid), host.node_name ?? host.node_uuid),
    ],
    ["Confirmed by", work.confirmed_by],
    ["Approved by", work.approved_by],
    ["Cancelled by", work.cancelled_by],
    ["Engine", told.owner],
    ["UUID", ui.code(work.uuid)],
    ["Request", ui.code(told.request_id)],
  ]);
}
