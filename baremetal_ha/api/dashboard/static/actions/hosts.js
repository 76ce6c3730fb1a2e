// The forms that put hosts into a segment, link them to their machines and change them.

import { Refusal, instanceHa, optional } from "../api.js";
import { asking, forEach } from "../ask.js";
import { counted, href } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";

const STORAGES = [
  [null, "As the segment says, or as moves show"],
  ["shared", "Shared with the other hosts"],
  ["local", "On its own disks"],
];

/** The node whose BMC gives the identity that the host's monitor does, if there is one. */
const identified = async (name) =>
  (await optional(instanceHa.get(["monitors", name]))).monitor?.node_uuid;

/** `segments` are those to choose from. */
export const protectHosts = (segments) =>
  may("os-hosts:create") &&
  segments.length > 0 &&
  asking("Protect hosts", async () => {
    const answer = await instanceHa.send("GET", ["compute_hosts"], { slow: true });
    const free = answer.compute_hosts.filter((host) => !host.segment_name);
    if (!free.length) throw new Refusal("Every compute host that Nova lists is in a segment.", 409);
    const note = (host) =>
      [counted(host.servers, "server"), host.zone, ...host.aggregates, !host.up && "down"]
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
        "one that its monitor identifies. You can link the others afterwards.",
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

export const link = (host, about) =>
  may("os-hosts:link") &&
  (!host.node_uuid || host.link_suspended || host.standing === "link suspended") &&
  asking(
    host.node_uuid ? "Link again" : "Link",
    async () => {
      const known = await identified(host.name);
      return {
        title: `Link ${host.name} to its machine`,
        text:
          "When the host fails, this node's BMC is told to cut the power. " +
          "Be sure that it is the host's own.",
        verb: "Link",
        fields: [
          forms.text("node", "Node", {
            value: known ?? host.node_name,
            required: true,
            hint: known ? "The host's monitor has identified this node." : "Its name or UUID.",
          }),
        ],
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

export const editHost = (host) =>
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
      forms.tick("reserved", "It is a spare", { value: host.reserved }),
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
