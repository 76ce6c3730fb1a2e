// What can be done to one node or to many. The service lists each node's `actions` that can work.

import { Refusal, baremetal } from "../api.js";
import { asking, forEach } from "../ask.js";
import { h } from "../dom.js";
import { counted, labelOf, some } from "../format.js";
import { deploy } from "./deploy.js";
import { editBmc, editMany, editOne } from "./node-edits.js";

const ERASES = "Unless automated cleaning is off, its disks are erased.";

const provision = (target) => (node, _, api) =>
  api.baremetal.send("PUT", ["nodes", node.uuid, "states", "provision"], { body: { target } });

const power =
  (target, ...forced) =>
  (node, _, api) =>
    api.baremetal.send("PUT", ["nodes", node.uuid, ...forced, "states", "power"], {
      body: { target },
    });

const inUse = (node) =>
  node.protected_host || node.instance_uuid || node.provision_state === "active";
const atWork = (node) =>
  node.target_provision_state && !/(failed|error)$/.test(node.provision_state);
const running = (node) => node.power_state !== "power off";

// A warning is [whom it concerns, what it says of such a node].
const STOPPING = [
  [(node) => node.protected_host, (node) => `Every server on host ${node.protected_host} stops.`],
  [(node) => !node.protected_host && inUse(node), () => "It is deployed, so its workload stops."],
  [
    atWork,
    (node) =>
      `It is in state ${node.provision_state}, on its way to ${node.target_provision_state}. ` +
      "This breaks that work off, which fails it and may leave a disk half written.",
  ],
];
const MAINTAINED = [
  (node) => node.maintenance,
  (node) =>
    "It is in maintenance, so somebody may be working on it: " +
    (node.maintenance_reason ?? "no reason was given."),
];
const STILL_RUNNING = [running, () => "It may be running. Whatever runs on it is stopped."];
const IN_A_JOB = [
  (node) => node.host_job,
  (node) => `A ${node.host_job} job is working on its host, and this may make that fail.`,
];

const stopping = (label, send, text) => ({
  label,
  send,
  text,
  danger: true,
  warnings: [...STOPPING, IN_A_JOB, MAINTAINED],
  typed: (node) => inUse(node) || atWork(node),
});

// In the order of the buttons. `form` gives a question of its own.
const ACTIONS = {
  verify: {
    label: "Verify",
    text: "The service logs in to the BMC and reads the power. Nothing on the machine changes.",
    send: provision("manage"),
  },
  inspect: {
    label: "Inspect",
    text: "Its processors, memory, disks and network interfaces are read. No disk is written.",
    warnings: [
      [
        (node) => node.inspect_interface === "agent" && running(node),
        () => "It is inspected by the agent, so it reboots, and whatever runs on it stops.",
      ],
    ],
    send: provision("inspect"),
  },
  provide: {
    label: "Make available",
    title: (subject) => `Make ${subject} available?`,
    text: `It is cleaned, and can then be deployed. ${ERASES}`,
    warnings: [STILL_RUNNING],
    danger: true,
    typed: () => true,
    send: provision("provide"),
  },
  deploy: { label: "Deploy", form: (nodes) => deploy(nodes, false) },
  manage: {
    label: "Make manageable",
    title: (subject) => `Make ${subject} manageable?`,
    text: "It can then be inspected or cleaned, and is given to no tenant. Its disks are untouched.",
    send: provision("manage"),
  },
  adopt: {
    label: "Adopt",
    text: "It counts as deployed as it is. Nothing on the machine changes.",
    send: provision("adopt"),
  },
  unhold: { label: "Go on", text: "The paused work goes on.", send: provision("unhold") },
  unrescue: {
    label: "End rescue",
    text: "It reboots into its own system.",
    send: provision("unrescue"),
  },
  abort: {
    label: "Abort",
    text: "The work stops as soon as its step allows that.",
    warnings: [
      [
        (node) => node.provision_state === "service failed",
        () => "A deployed node is handed back as it is, and reboots.",
      ],
    ],
    danger: true,
    send: provision("abort"),
  },
  rebuild: { label: "Rebuild", danger: true, form: (nodes) => deploy(nodes, true) },
  undeploy: {
    label: "Tear down",
    text: `Its workload stops for good, and it is cleaned for the next one. ${ERASES}`,
    warnings: [
      [
        (node) => node.instance_uuid,
        (node) =>
          `It belongs to instance ${node.instance_name ?? node.instance_uuid}. If that is ` +
          "Nova's, delete the server there instead.",
      ],
      MAINTAINED,
    ],
    danger: true,
    typed: () => true,
    send: provision("deleted"),
  },
  power_on: {
    label: "Power on",
    text: "It boots from its usual device.",
    warnings: [MAINTAINED, IN_A_JOB],
    send: power("power on"),
  },
  reboot: stopping("Reboot", power("rebooting"), "It is reset at once, with no shutdown."),
  shut_down: stopping(
    "Shut down",
    power("soft power off"),
    "Its operating system is asked to shut down.",
  ),
  power_off: stopping(
    "Power off",
    power("power off"),
    "Its power is cut at once, with no shutdown.",
  ),
  force_reboot: stopping(
    "Force a reboot",
    power("rebooting", "forced"),
    "It is reset at once, although its host is in service. To spare the servers, drain it first.",
  ),
  start_maintenance: {
    label: "Start maintenance",
    title: (subject) => `Put ${subject} in maintenance?`,
    text: "It takes no new deployment, and the service no longer corrects its power.",
    warnings: [
      [
        (node) => node.protected_host,
        (node) =>
          `The servers on host ${node.protected_host} go on running, and if the host fails it is ` +
          "still fenced. Before you work on the machine, drain the host.",
      ],
      [(node) => !node.protected_host && inUse(node), () => "Its workload goes on running."],
      [atWork, (node) => `It is in state ${node.provision_state}, and that work may stall.`],
    ],
    explains: true,
    send: (node, { reason }, api) =>
      api.baremetal.send("PUT", ["nodes", node.uuid, "maintenance"], { body: { reason } }),
  },
  end_maintenance: {
    label: "End maintenance",
    title: (subject) => `End the maintenance of ${subject}?`,
    text: "It can be given to a tenant again, and its power is kept as recorded.",
    warnings: [MAINTAINED],
    send: (node, _, api) => api.baremetal.send("DELETE", ["nodes", node.uuid, "maintenance"]),
  },
  edit: {
    label: "Edit",
    form: (nodes) => (nodes.length > 1 ? editMany(nodes) : editOne(nodes[0])),
  },
  edit_bmc: { label: "Edit BMC login", form: editBmc },
  delete: {
    label: "Delete",
    text: "The node and its ports are forgotten. The machine is not touched, and the audit stays.",
    danger: true,
    typed: () => true,
    send: (node, _, api) => api.baremetal.send("DELETE", ["nodes", node.uuid]),
  },
};

/** An order is given for the node that its question described, and for no other. */
async function refuseIfChanged(seen) {
  const node = await baremetal.get(["nodes", seen.uuid]);
  const stop = (news) => {
    throw new Refusal(`${news} Nothing was sent. Go back, and look again.`, 409);
  };
  if (
    node.maintenance !== seen.maintenance ||
    node.maintenance_reason !== seen.maintenance_reason
  ) {
    const reason = node.maintenance_reason ? `: “${node.maintenance_reason}”.` : ".";
    stop(
      `It has just ${node.maintenance ? `been put in maintenance${reason}` : "left maintenance."}`,
    );
  }
  const goesOn = atWork(node) && node.target_provision_state === seen.target_provision_state;
  const moved = node.provision_state !== seen.provision_state && !(goesOn && atWork(seen));
  if (moved) stop(`It is now in state ${node.provision_state}.`);
  if (node.instance_uuid !== seen.instance_uuid) stop("It has just changed its instance.");
}

function warningsFor(nodes, warnings) {
  const said = warnings.flatMap(([concerns, say]) => {
    const groups = Map.groupBy(nodes.filter(concerns), say);
    const whose = (group) => nodes.length > 1 && h("b", `${some(group.map(labelOf), 6)}: `);
    return [...groups].map(([text, group]) => h("span.warning", whose(group), text));
  });
  return said.length > 8 ? [said.slice(0, 8), `There are ${said.length - 8} more warnings.`] : said;
}

function question(action, nodes, { passedOver, afterwards }) {
  const subject = nodes.length > 1 ? counted(nodes.length, "node") : labelOf(nodes[0]);
  const send = forEach(nodes, labelOf, async (node, values, api) => {
    await refuseIfChanged(node);
    await action.send(node, values, api);
    afterwards?.(node);
  });
  return {
    title: action.title?.(subject) ?? `${action.label} ${subject}?`,
    text: [
      nodes.length > 1 && h("span.names", `For each of ${some(nodes.map(labelOf))}:`),
      action.text,
      warningsFor(nodes, action.warnings ?? []),
      passedOver,
    ],
    typed: nodes.some((node) => action.typed?.(node)) && subject,
    explains: action.explains,
    async run(...given) {
      await send(...given);
      return action === ACTIONS.delete && location.hash.startsWith("#/nodes/") && "#/";
    },
    done: `${action.label}: accepted for ${subject}.`,
  };
}

/** The button of an action, if it can work on any of the nodes. It acts on those alone. */
export function nodeButton(name, nodes, { about, forget } = {}) {
  const action = Object.hasOwn(ACTIONS, name) && ACTIONS[name];
  const able = nodes.filter((node) => node.actions.includes(name));
  if (!action || !able.length) return null;
  const others = nodes.filter((node) => !able.includes(node)).map(labelOf);
  const passedOver = others.length > 0 && h("span.names", `It cannot work on ${some(others)}.`);
  const afterwards = name === "delete" ? forget : undefined;
  async function prepare() {
    if (!action.form) return question(action, able, { passedOver, afterwards });
    const form = await action.form(able);
    return { ...form, text: [form.text, passedOver] };
  }
  const label = others.length ? `${action.label} (${able.length})` : action.label;
  return asking(label, async () => ({ verb: action.label, ...(await prepare()) }), {
    danger: action.danger,
    about,
  });
}

export const nodeButtons = (nodes, { without = [], ...options } = {}) =>
  Object.keys(ACTIONS)
    .filter((name) => !without.includes(name))
    .map((name) => nodeButton(name, nodes, options));
