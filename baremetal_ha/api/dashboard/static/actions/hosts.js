// The forms that put hosts into a segment, link them to their machines and change them.

import { Refusal, baremetal, instanceHa, optional } from "../api.js";
import { asking, forEach } from "../ask.js";
import { h } from "../dom.js";
import { counted, href, labelOf } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";
import { protocolOf } from "./node-edits.js";

const STORAGES = [
  [null, "As the segment says, or as moves show"],
  ["shared", "Shared with the other hosts"],
  ["local", "On its own disks"],
];

/** The node whose BMC gives the identity that the host's monitor does, if there is one. */
const identified = async (name) =>
  (await optional(instanceHa.get(["monitors", name]))).monitor?.node_uuid;

/** Undefined if the reader may not list them. */
async function allNodes() {
  const found = await optional(baremetal.every(["nodes"], { fields: "uuid,name,power_state" }));
  return Array.isArray(found) ? found : undefined;
}

/** What tells one machine from another, to hold against the host's own console or label. */
async function portrait(ident) {
  const node = await baremetal.get(["nodes", ident]);
  const [{ ports = [] }, { inventory }] = await Promise.all(
    ["ports", "inventory"].map((part) => optional(baremetal.get(["nodes", node.uuid, part]))),
  );
  return [
    ui.facts([
      ["Node", labelOf(node)],
      ["State", `${node.provision_state}, ${node.power_state ?? "power unknown"}`],
      ["BMC", ui.code(String(node.driver_info[`${protocolOf(node)}_address`] ?? ""))],
      ["Serial number", String(inventory?.system_vendor?.serial_number ?? "")],
      ["MAC addresses", ui.code(ports.map((port) => port.address).join(" "))],
    ]),
    node.power_state === "power off" &&
      h("p.warning", "It is off, so it is not the machine of a host that runs."),
  ];
}

const freeHosts = async () =>
  (await instanceHa.send("GET", ["compute_hosts"], { slow: true })).compute_hosts.filter(
    (host) => !host.segment_name,
  );

/** Nova may be slow, so until it has answered there may be some. */
export const anyHostFree = (visit) =>
  may("os-hosts:create") && visit.background("free hosts", 30, freeHosts)?.length !== 0;

/** `segments` are those to choose from. */
export const protectHosts = (segments) =>
  segments.length > 0 &&
  asking("Protect hosts", async () => {
    const free = await freeHosts();
    if (!free.length) throw new Refusal("Every compute host that Nova lists is in a segment.", 409);
    const names = (await allNodes())?.map((node) => node.name);
    const alone = (host) => names && !names.includes(host.name) && "no node has its name";
    const note = (host) =>
      [counted(host.servers, "server"), ...host.aggregates, !host.up && "down", alone(host)]
        .filter(Boolean)
        .join(" · ");
    const added = new Set();

    async function add(name, { segment = segments[0].uuid, reserved }, api) {
      const host = { name, type: "COMPUTE", control_attributes: "SSH", reserved };
      await api.instanceHa.send("POST", ["segments", segment, "hosts"], { body: { host } });
      added.add(name);
      const node = await identified(name);
      if (!node || (await instanceHa.get(["hosts", name])).host.node_uuid) return;
      await api.instanceHa.send("PUT", ["hosts", name, "link"], { body: { link: { node } } });
    }

    return {
      title: segments.length > 1 ? "Protect hosts" : `Protect hosts in ${segments[0].name}`,
      text:
        "These compute hosts are in no segment. Each is linked to the node of its name, or to the " +
        "one that its monitor identifies. The others cannot be fenced until you link them.",
      fields: [
        forms.several(
          "hosts",
          "Hosts",
          free.map((host) => [host.name, note(host), !host.exempt]),
        ),
        segments.length > 1 &&
          forms.choice(
            "segment",
            "Segment",
            segments.map((each) => [each.uuid, each.name]),
          ),
        forms.tick("reserved", "As spares", { hint: "A spare waits empty for a failure." }),
      ],
      async run(values, ...rest) {
        await forEach(
          values.hosts.filter((name) => !added.has(name)),
          String,
          add,
        )(values, ...rest);
        return href("segments", values.segment ?? segments[0].uuid);
      },
      done: () => `Added ${counted(added.size, "host")}.`,
    };
  });

export const UNVERIFIED =
  "An unverified link is used for fencing, but nothing has shown yet that its node is the host's " +
  "own machine. To prove it, drain the host and test its fence, or install the monitor on it.";

export const linkInWords = ({ link_proof: proof }) => (proof ? `proved by ${proof}` : "unverified");

export const link = (host, about) =>
  may("os-hosts:link") &&
  (!host.node_uuid || host.link_suspended || host.standing === "link suspended") &&
  asking(
    host.node_uuid ? "Link again" : "Link",
    async () => {
      const [known, nodes = []] = await Promise.all([identified(host.name), allNodes()]);
      return {
        title: `Link ${host.name} to its machine`,
        text:
          "When the host fails, this node's BMC is told to cut the power. " +
          "“Check” shows the machine. Compare that with the host's own console or label.",
        verb: "Link",
        fields: [
          forms.text("node", "Node", {
            value: known ?? host.node_name,
            required: true,
            suggestions: nodes.filter((node) => node.power_state === "power on").map(labelOf),
            hint: known ? "The host's monitor has identified this node." : "Its name or UUID.",
          }),
        ],
        check: ({ node }) => portrait(node),
        run: ({ node }, api) =>
          api.instanceHa.send("PUT", ["hosts", host.uuid, "link"], { body: { link: { node } } }),
        done: `${host.name} is linked.`,
      };
    },
    { about },
  );

export const unlink = (host) =>
  may("os-hosts:link") &&
  host.node_uuid &&
  !host.held_by &&
  asking("Unlink", () => ({
    title: `Unlink ${host.name} from ${host.node_name ?? "its node"}?`,
    text: "The host can then no longer be fenced, and nothing keeps the node from being erased.",
    danger: true,
    run: (_, api) => api.instanceHa.send("DELETE", ["hosts", host.uuid, "link"]),
    done: `${host.name} is unlinked.`,
  }));

export const swapLink = (host) =>
  may("os-hosts:link") &&
  host.standing === "link suspended" &&
  asking("Swap links", () => ({
    title: `Swap the link of ${host.name} with another host's`,
    text: "Use this when each of two hosts has the other's BMC.",
    fields: [forms.text("host", "The other host", { required: true })],
    run: ({ host: other }, api) =>
      api.instanceHa.send("POST", ["hosts", host.uuid, "swap_link"], {
        body: { swap_link: { host: other } },
      }),
    done: "The links are swapped.",
  }));

/** While work has the host, the service takes only its storage and its address. */
export const editHost = (host, busy) =>
  may("os-hosts:update") &&
  asking("Change settings", () => ({
    title: `Settings of ${host.name}`,
    verb: "Save",
    fields: [
      forms.choice("storage", "Instance storage", STORAGES, { value: host.storage }),
      forms.text("address", "Address", {
        value: host.address,
        hint: "The one from which it would announce a kernel dump.",
      }),
      !busy && forms.tick("reserved", "It is a spare", { value: host.reserved }),
      !busy &&
        forms.tick("on_maintenance", "On maintenance", {
          value: host.on_maintenance,
          hint: "It is then not recovered if it fails. To empty it first, drain it instead.",
        }),
    ],
    async run({ reason, ...values }, api) {
      const present = (await instanceHa.get(["hosts", host.uuid])).host;
      const { storage, address, ...own } = forms.edited(values, host, present);
      if (forms.hasAny(own)) {
        const path = ["segments", host.segment_uuid, "hosts", host.uuid];
        await api.instanceHa.send("PUT", path, { body: { host: own } });
      }
      if (storage === undefined && address === undefined) return;
      const body = { settings: { storage, address } };
      await api.instanceHa.send("PUT", ["hosts", host.uuid, "settings"], { body });
    },
    done: "The settings are saved.",
  }));

export const removeHost = (host) =>
  may("os-hosts:delete") &&
  !host.held_by &&
  asking(
    "Remove",
    () => ({
      title: `Take ${host.name} out of ${host.segment_name}?`,
      text: "It is no longer recovered if it fails. Its servers and its machine are not touched.",
      async run(_, api) {
        await api.instanceHa.send("DELETE", ["segments", host.segment_uuid, "hosts", host.uuid]);
        return href("segments", host.segment_uuid);
      },
    }),
    { danger: true },
  );
