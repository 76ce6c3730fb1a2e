// The form that puts an image on nodes. The service checks it as `baremetal-ha deploy` does.

import { baremetal } from "../api.js";
import { refusalOf } from "../ask.js";
import { h } from "../dom.js";
import { counted, labelOf, some } from "../format.js";
import * as forms from "../forms.js";
import * as ui from "../widgets.js";

// What the last form of this tab held. User data may hold secrets, and is not kept.
let last = {};

export function deploy(nodes, rebuild) {
  const one = nodes.length === 1;
  const subject = one ? labelOf(nodes[0]) : counted(nodes.length, "node");
  const flag = (name) => `--${name.replace("_", "-")}`;
  const field = (kind, name, label, more) =>
    forms[kind](name, label, { value: last[name], flag: flag(name), ...more });
  const [text, lines] = ["text", "lines"].map((kind) => field.bind(null, kind));
  const left = new Set(nodes.map((node) => node.uuid));
  // So that the service touches no node which has changed since this question was asked.
  const seen = Object.fromEntries(nodes.map((node) => [node.uuid, node.provision_updated_at]));

  async function send(client, { reason, ...values }, dryRun) {
    const listed = [...left].map((uuid) => ({ node: uuid, provision_updated_at: seen[uuid] }));
    const body = { ...forms.filled(values), nodes: listed, rebuild, retry: true, dry_run: dryRun };
    const answer = await client.send("POST", ["deployment"], { body });
    if (answer.problems.length) throw refusalOf("Nothing was deployed.", answer.problems);
    return answer;
  }

  return {
    title: `${rebuild ? "Rebuild" : "Deploy"} ${subject}`,
    text: `This overwrites the disk of ${some(nodes.map(labelOf))}.`,
    danger: true,
    typed: nodes.some((node) => node.provision_state !== "available") && subject,
    fields: [
      text("image", "Image", {
        hint: "A URL, or the UUID of a Glance image. If it is empty, each node keeps its own.",
      }),
      text("checksum", "Checksum", {
        placeholder: "from a list beside the image, such as SHA256SUMS",
      }),
      lines("ssh_key", "SSH public keys", { placeholder: "ssh-ed25519 AAAA…" }),
      forms.folded(
        "Login, disk and user data",
        one && text("hostname", "Host name", { placeholder: "the node's name" }),
        text("user", "User", { placeholder: "the image's own user" }),
        text("disk", "Disk", { placeholder: "/dev/sda or serial=S3EV" }),
        lines("user_data", "User data", { placeholder: "#cloud-config" }),
      ),
      forms.folded(
        "Network",
        one && text("address", "Addresses", { placeholder: "DHCP, or such as 192.0.2.50/24" }),
        one && text("gateway", "Gateways"),
        text("dns", "Name servers"),
        one && text("mac", "MAC addresses", { hint: "Of the interface, or of each in the bond." }),
        text("bond", "Bond mode", { placeholder: "802.3ad or active-backup" }),
        text("vlan", "VLAN"),
        text("mtu", "MTU"),
      ),
    ],
    async check(values, inOurWords) {
      const { nodes: plans, notes } = await send(baremetal, values, true);
      return [
        ui.table(plans, [
          ["Node", (plan) => h("span", labelOf(plan)), "name"],
          ["Host name", (plan) => plan.hostname],
          ["Network", (plan) => plan.network],
          ["Image", (plan) => plan.image, "rest"],
        ]),
        notes.map((note) => h("p.warning", inOurWords(note))),
      ];
    },
    async run(values, api) {
      const { nodes: plans } = await send(api.baremetal, values, false);
      const { image, checksum, ssh_key, user, disk, dns } = values;
      last = { image, checksum, ssh_key, user, disk, dns };
      for (const plan of plans) if (!plan.failure) left.delete(plan.uuid);
      const failures = plans.filter((plan) => plan.failure);
      if (!failures.length) return;
      throw refusalOf(
        `${nodes.length - left.size} of ${nodes.length} have begun. Another try sends only the rest.`,
        failures.map((plan) => `${labelOf(plan)}: ${plan.failure}`),
      );
    },
    done: `The deployment of ${subject} has begun.`,
  };
}
