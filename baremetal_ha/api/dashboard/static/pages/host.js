import * as actions from "../actions/hosts.js";
import { nodeButton } from "../actions/nodes.js";
import { orderButtons, withheld } from "../actions/orders.js";
import { baremetal, instanceHa, optional } from "../api.js";
import { h } from "../dom.js";
import { age, ago, href, instant, prose } from "../format.js";
import { UNFINISHED, power, protectionBadge } from "../tones.js";
import * as ui from "../widgets.js";
import { changesPanel, loadChanges } from "./audit.js";
import { hardwareBadge, partsInWords } from "./hardware.js";
import { isWatched, problemPanel, workHref } from "./problems.js";
import { workTable } from "./recoveries.js";
import { advisedButton, subjectOf } from "./work.js";

const WORKS = 8;

export async function load(visit) {
  const { host } = await instanceHa.get(["hosts", visit.id]);
  const latest = (kind) => optional(instanceHa.get([kind], { host_name: host.name, limit: WORKS }));
  const [{ explanation: told }, { recoveries = [] }, { jobs = [] }, { monitor }, changes] =
    await Promise.all([
      instanceHa.get(["hosts", host.uuid, "explanation"]),
      latest("recoveries"),
      latest("jobs"),
      visit.cached("monitor", 4, () => instanceHa.get(["monitors", host.name])),
      loadChanges(visit, host),
    ]);
  const kind = told.work_type === "job" ? "jobs" : "recoveries";
  const [{ explanation: ofWork }, { nodes = [] }] = await Promise.all([
    told.work_uuid ? optional(instanceHa.get([kind, told.work_uuid, "explanation"])) : {},
    host.bmc_error ? optional(baremetal.get(["fleet", "nodes"], { uuids: host.node_uuid })) : {},
  ]);
  const newest = (a, b) => instant(b.created_at) - instant(a.created_at);
  return {
    host,
    told,
    ofWork,
    nodes,
    works: [...recoveries, ...jobs].sort(newest).slice(0, WORKS),
    monitor,
    changes,
  };
}

const busy = (works) => works.some((work) => UNFINISHED.includes(work.status));

export const hurried = ({ works }) => busy(works);

const MEND_BMC = {
  text: "See that its BMC can be reached, and that the service has its right address and login.",
  action: "edit_bmc",
};

/** The host's own explanation leaves the advice to its recovery or job, if it has one. */
function joined(host, told, ofWork) {
  const advice = [...told.advice, ...(ofWork?.advice ?? []), ...(host.bmc_error ? [MEND_BMC] : [])];
  const { waiting_for, since, deadline } = ofWork?.under_way ? ofWork : told;
  const actions = [...told.actions, ...(ofWork?.actions ?? [])];
  return { ...told, waiting_for, since, deadline, advice, actions };
}

export function view({ host, told, ofWork, nodes, works, monitor, changes }) {
  const work = works.find(({ uuid }) => uuid === told.work_uuid);
  const subject = subjectOf(work ?? { host_name: host.name });
  const whole = joined(host, told, work && ofWork);
  const stuck = (each) => each === work && ofWork?.needs_operator;
  const tone = told.needs_operator ? "bad" : told.under_way ? "busy" : "idle";
  const current = told.work_uuid && workHref(told.work_type, told.work_uuid);
  // It is advised to resume the segment only while that is paused.
  const segment = { uuid: host.segment_uuid, name: host.segment_name, paused: true };
  const advised = (name) =>
    name === "edit_bmc"
      ? nodeButton(name, nodes, { about: "as advised" })
      : advisedButton(name, whole, subject, segment);
  const edits = [actions.editHost(host, busy(works)), !busy(works) && actions.removeHost(host)];
  const all = `#/recoveries?${new URLSearchParams({ host: host.name })}`;
  return [
    ui.heading({
      title: host.name,
      parent: ui.link(href("segments", host.segment_uuid), host.segment_name),
      badges: [
        protectionBadge(host.standing, isWatched(told.problems, host.segment_uuid)),
        host.reserved && ui.quiet("spare"),
      ],
      actions: [
        current && ui.link(current, `Go to the ${told.work_type}`),
        orderButtons(told, subject),
      ],
    }),
    ui.explanation(whole, tone, advised),
    problemPanel(told),
    h(
      "div.split",
      h(
        "div",
        told.servers_down.length > 0 &&
          ui.foremost(ui.panel("Servers that are down", down(told.servers_down))),
        ui.panel(
          "Recoveries and planned work",
          works.length ? workTable(works, stuck, "What") : ui.empty("There has been none."),
          works.length === WORKS && ui.link(all, "Show all"),
        ),
        changesPanel(changes, host, { [host.node_uuid]: host.node_name }),
      ),
      h(
        "div",
        ui.foremost(
          ui.panel(
            "Machine",
            machine(host),
            ui.buttons(actions.link(host), actions.swapLink(host), actions.unlink(host)),
          ),
        ),
        ui.panel("Details", [details(host, monitor), withheld(told)], ui.buttons(edits)),
      ),
    ),
  ];
}

const down = (servers) =>
  ui.table(
    servers,
    [
      [
        "Server",
        (server) => h("span", { title: server.instance_uuid }, server.instance_name),
        "name",
      ],
      ["Down for", (server) => age(server.since), "rest"],
    ],
    (server) => server.instance_uuid,
  );

function machine(host) {
  if (!host.node_uuid) return ui.empty("It is linked to no node, so it cannot be fenced.");
  return ui.facts([
    ["Node", ui.link(href("nodes", host.node_uuid), host.node_name ?? host.node_uuid)],
    ["Power", power(host.bmc_error ? null : host.power)],
    ["BMC", host.bmc_error && prose(host.bmc_error)],
    [
      "Link",
      host.link_suspended ?? [
        actions.linkInWords(host),
        !host.link_proof && h("p.hint", actions.UNVERIFIED),
      ],
    ],
    ["Fence tested", ago(host.fence_tested_at)],
    ["Hardware", hardwareBadge(host.hardware)],
    ["Parts", partsInWords(host)],
  ]);
}

const details = (host, monitor) =>
  ui.facts([
    ["Maintenance", host.on_maintenance && (host.maintenance_cause ?? "set by an operator")],
    ["Silent since", ago(host.down_since)],
    [
      "Storage",
      host.storage ?? [
        "not set",
        host.storage_seen && `, but its last moves found it ${host.storage_seen}`,
      ],
    ],
    ["Monitor", monitor?.state ?? ui.quiet("none")],
    ["Address", ui.code(host.address)],
    ["UUID", ui.code(host.uuid)],
  ]);
