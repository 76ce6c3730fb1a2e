import { protocolOf } from "../actions/node-edits.js";
import { nodeButton, nodeButtons } from "../actions/nodes.js";
import { baremetal, failed, optional } from "../api.js";
import { h } from "../dom.js";
import { ago, clock, href, labelOf, prose } from "../format.js";
import { parentLink } from "../places.js";
import { power, stateBadge, stateTone } from "../tones.js";
import * as ui from "../widgets.js";
import { changesPanel, loadChanges } from "./audit.js";
import { driftPanel, loadDrift } from "./baseline.js";
import { hardware } from "./inventory.js";

// These stand beside what they change, or only beside the advice to use them.
const ELSEWHERE = ["adopt", "edit", "edit_bmc", "delete"];
const EVENTS = 50;

export async function load(visit) {
  const part = (name, query) => baremetal.get(["nodes", visit.id, name], query);
  const [node, told, history] = await Promise.all([
    baremetal.get(["nodes", visit.id]),
    optional(part("explanation")),
    optional(
      part("history", { detail: true, sort_key: "created_at", sort_dir: "desc", limit: EVENTS }),
    ),
  ]);
  const [inventory, ports, found, changes, drift] = await Promise.all([
    visit.cached(`inventory ${node.inspection_finished_at}`, 60, () => part("inventory")),
    visit.cached(`ports ${node.inspection_finished_at}`, 30, () => part("ports", { detail: true })),
    // Ironic's node has no field for its host, its hold or what can be done to it.
    baremetal.get(["fleet", "nodes"], { uuids: node.uuid }),
    loadChanges(visit, node),
    loadDrift(visit, node),
  ]);
  const [listed = { actions: [] }] = found.nodes;
  const { protected_host: host, held_by: holder } = listed;
  // The record has the last reading, which a BMC that fails cannot bear out.
  if (listed.bmc_error) node.power_state = null;
  return { node, listed, told, history, inventory, ports, changes, drift, host, holder };
}

export const hurried = ({ node }) =>
  Boolean(node.target_power_state || node.reservation) ||
  stateTone(node.provision_state) === "busy";

export function view(data) {
  const { node, listed, told, history, changes, holder } = data;
  const edits = ["edit", "edit_bmc", "delete"].map((name) => nodeButton(name, [listed]));
  const steps = told.explanation?.steps ?? [];
  return [
    ui.heading({
      title: labelOf(node),
      parent: parentLink("#/", "Fleet"),
      badges: [
        stateBadge(node.provision_state),
        node.maintenance && ui.badge(node.fault ? "bad" : "idle", node.fault ?? "maintenance"),
        holder && ui.badge("warn", "held off"),
        ui.quiet(node.power_state ?? "power unknown"),
      ],
      actions: nodeButtons([listed], { without: ELSEWHERE }),
    }),
    failed(told)
      ? ui.callout("idle", h("p", "Its steps and errors are not shown. ", told.message))
      : ui.explanation(told.explanation, tone(data), (name) => advised(name, data)),
    h(
      "div.split",
      h(
        "div",
        steps.length > 0 && ui.foremost(progress(steps)),
        changesPanel(changes, node),
        ui.panel("Results and errors", ui.unlessFailed(history, events)),
      ),
      h(
        "div",
        ui.foremost(ui.panel("Details", details(data), ui.buttons(edits))),
        driftPanel(data),
        hardware(data),
      ),
    ),
  ];
}

/** Some advice is followed on another page. */
function advised(name, { listed, host }) {
  if (name === "show_host") return ui.link(href("hosts", host), `Go to host ${host}`);
  if (name === "show_brake") return ui.link("#/brake", "Go to the brake");
  return nodeButton(name, [listed], { about: "as advised" });
}

function tone(data) {
  if (data.holder) return "warn";
  if (data.told.explanation.needs_operator) return "bad";
  if (hurried(data)) return "busy";
  return data.node.last_error ? "warn" : "idle";
}

function progress(steps) {
  const done = steps.filter((step) => step.state === "done").length;
  const bar = h("progress", { max: steps.length, value: done, "aria-label": "Steps done" });
  return ui.panel(
    "Steps",
    ui.steps(steps),
    h("div.gauge", bar, ui.quiet(`${done} of ${steps.length} done`)),
  );
}

function details({ node, told, host }) {
  const bmc = node.driver_info[`${protocolOf(node)}_address`];
  return ui.facts([
    ["Power", power(node.power_state, node.target_power_state)],
    ["State changed", ago(node.provision_updated_at)],
    ["On its way to", hurried({ node }) && node.target_provision_state],
    ["Maintenance", node.maintenance && (node.maintenance_reason ?? "No reason was given.")],
    ["Host", host && ui.link(href("hosts", host), host)],
    ["Instance", node.instance_name ?? ui.code(node.instance_uuid)],
    ["Image", ui.code(String(node.instance_info.image_source ?? ""))],
    ["Protected", node.protected && (node.protected_reason ?? "It cannot be torn down.")],
    ["Retired", node.retired && (node.retired_reason ?? "It is not made available again.")],
    ["Description", node.description],
    ["Driver", node.driver],
    ["BMC", ui.code(String(bmc ?? ""))],
    ["Conductor", node.conductor && ui.link("#/services", node.conductor)],
    ["Conductor group", node.conductor_group],
    ["Resource class", node.resource_class],
    ["Traits", node.traits.join(", ")],
    ["Owner", node.owner],
    ["Lessee", node.lessee],
    ["Parent", node.parent_node && ui.link(href("nodes", node.parent_node), node.parent_node)],
    ["UUID", ui.code(node.uuid)],
    ["Request", ui.code(told.explanation?.request_id)],
  ]);
}

function events({ history }) {
  if (!history.length) return ui.empty("No work has ended on it yet.");
  const text = ({ severity, event }) =>
    severity === "ERROR" ? [h("b.word.bad", "Error"), " ", prose(event)] : prose(event);
  return [
    ui.table(history, [
      ["Time", (event) => ui.quiet(clock(event.created_at)), "plain"],
      ["Kind", (event) => ui.quiet(event.event_type), "minor"],
      ["Event", text, "prose"],
    ]),
    history.length === EVENTS && ui.empty(`These are the latest ${EVENTS}.`),
  ];
}
