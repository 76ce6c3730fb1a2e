// The forms that change a node's record, its BMC login and its ports.

import { Refusal, baremetal, optional } from "../api.js";
import { asking, forEach } from "../ask.js";
import { counted, labelOf, some } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";

const INTERFACES = { boot: "Boot", deploy: "Deploy", inspect: "Inspect" };

/** Null removes a field. Each is added first, since removing what is absent is refused. */
const patchOf = (changes, prefix = "") =>
  Object.entries(changes).flatMap(([name, value]) => {
    const path = `${prefix}/${name}`;
    if (value !== null) return { op: "add", path, value };
    return prefix
      ? [
          { op: "add", path, value: "" },
          { op: "remove", path },
        ]
      : { op: "remove", path };
  });

const patch = (api, node, body) =>
  body.length > 0 && api.baremetal.send("PATCH", ["nodes", node.uuid], { body });

export async function editOne({ uuid }) {
  const node = await baremetal.get(["nodes", uuid]);
  const driver = await optional(baremetal.get(["drivers", node.driver]));
  const text = (name, label, more) => forms.text(name, label, { value: node[name], ...more });
  const ways = Object.entries(INTERFACES).map(([kind, label]) => {
    const value = node[`${kind}_interface`];
    const offered = new Set([value, ...(driver[`enabled_${kind}_interfaces`] ?? [])]);
    return forms.choice(`${kind}_interface`, `${label} interface`, [...offered], { value });
  });
  const lock = "It cannot be rebuilt, torn down or deleted.";
  return {
    title: `Edit ${labelOf(node)}`,
    verb: "Save",
    fields: [
      text("name", "Name"),
      text("description", "Description"),
      text("resource_class", "Resource class"),
      forms.text("traits", "Traits", { value: node.traits.join(" "), placeholder: "CUSTOM_GPU" }),
      forms.folded(
        "More",
        text("owner", "Owner", { hint: "A project's ID." }),
        text("lessee", "Lessee"),
        text("conductor_group", "Conductor group"),
        ways,
        forms.tick("protected", "Protected", { value: node.protected, hint: lock }),
        forms.tick("retired", "Retired", { value: node.retired }),
      ),
    ],
    async run({ reason, ...typed }, api) {
      const values = { ...typed, traits: forms.words(typed.traits).sort() };
      const sorted = (each) => ({ ...each, traits: each.traits.toSorted() });
      const present = await baremetal.get(["nodes", uuid]);
      const { traits, ...changes } = forms.edited(values, sorted(node), sorted(present));
      await patch(api, node, patchOf(changes));
      if (traits) await api.baremetal.send("PUT", ["nodes", uuid, "traits"], { body: { traits } });
    },
    done: "The node is saved.",
  };
}

export const editMany = (nodes) => ({
  title: `Edit ${counted(nodes.length, "node")}`,
  text: `This changes ${some(nodes.map(labelOf))}. A field that you leave empty stays as it is.`,
  verb: "Save",
  fields: [
    forms.text("resource_class", "Resource class"),
    forms.text("owner", "Owner", { hint: "A project's ID." }),
    forms.text("conductor_group", "Conductor group"),
    forms.text("traits", "Traits to add", { placeholder: "CUSTOM_GPU" }),
  ],
  run: forEach(nodes, labelOf, async (node, { reason, traits, ...values }, api) => {
    await patch(api, node, patchOf(forms.filled(values)));
    for (const trait of forms.words(traits)) {
      await api.baremetal.send("PUT", ["nodes", node.uuid, "traits", trait]);
    }
  }),
  done: "The nodes are saved.",
});

/** The start of the keys in driver_info by which the node's BMC is reached. */
export function protocolOf({ driver, driver_info: info }) {
  const named = ["redfish", "ipmi"].filter((each) => info[`${each}_address`]);
  if (named.length === 1) return named[0];
  return driver.includes("ipmi") ? "ipmi" : "redfish";
}

const trusts = (info) => /^(false|no|off|0)$/i.test(info.redfish_verify_ca);

async function tryLogin(node, body) {
  const path = ["nodes", node.uuid, "driver_info", "trial"];
  const { accepted, reason } = await baremetal.send("POST", path, { body });
  if (accepted || !node.driver_info[`${protocolOf(node)}_address`]) return;
  throw new Refusal(`${reason} The stored login is kept.`, 400);
}

export async function editBmc(nodes) {
  const one = nodes.length === 1 && (await baremetal.get(["nodes", nodes[0].uuid]));
  const shown = (node) => {
    const info = (key) => node.driver_info[`${protocolOf(node)}_${key}`];
    const [address, username, system, port] = ["address", "username", "system_id", "port"].map(
      info,
    );
    const texts = { address, username, system_id: system, port: port && `${port}` };
    return { ...texts, trusts: trusts(node.driver_info) };
  };
  const seen = one ? shown(one) : {};
  const redfish = one && protocolOf(one) === "redfish";
  const text = (name, label, more) => forms.text(name, label, { value: seen[name], ...more });
  const unverified = (node) => node.provision_state === "enroll" && node.actions.includes("verify");

  async function save(listedNode, { reason, password, verify, trial, ...values }, api) {
    const node = await baremetal.get(["nodes", listedNode.uuid]);
    const typed = one ? forms.edited(values, seen, shown(node)) : forms.filled(values);
    const { trusts: anyCertificate, ...changes } = { ...typed, ...forms.filled({ password }) };
    if (anyCertificate !== undefined) changes.verify_ca = anyCertificate ? false : null;
    if (!forms.hasAny(changes) && !verify) throw new Refusal("Nothing differs.", 400);
    // Another address or certificate cannot be tried, since the stored ones are used.
    const { username, password: given, ...others } = changes;
    if (trial && (username || given) && !forms.hasAny(others))
      await tryLogin(node, { username, password: given });
    const keyed = Object.entries(changes).map(([key, value]) => [
      `${protocolOf(node)}_${key}`,
      value,
    ]);
    await patch(api, node, patchOf(Object.fromEntries(keyed), "/driver_info"));
    if (!verify || node.provision_state !== "enroll") return;
    const body = { target: "manage" };
    await api.baremetal.send("PUT", ["nodes", node.uuid, "states", "provision"], { body });
  }

  const suspends = nodes[0].protected_host && "Another address suspends the link to its host.";
  return {
    title: `BMC login of ${one ? labelOf(one) : counted(nodes.length, "node")}`,
    text: [
      !one && `This changes ${some(nodes.map(labelOf))}. `,
      "It changes how the service logs in, and not the account on the BMC.",
      nodes.some((node) => node.protected_host) && " With a wrong login, a host cannot be fenced.",
    ],
    verb: "Save",
    fields: [
      one && text("address", "Address", { required: true, hint: suspends }),
      text("username", "User", { placeholder: !one && "unchanged" }),
      forms.secret("password", "Password", { placeholder: "unchanged" }),
      redfish && text("system_id", "System", { hint: "Only for a BMC with several systems." }),
      one && !redfish && text("port", "Port", { placeholder: "623" }),
      redfish && forms.tick("trusts", "Accept any certificate", { value: seen.trusts }),
      may("baremetal:node:create") &&
        forms.tick("trial", "Save it only if the BMC accepts it", {
          value: true,
          hint: "A new user or password is tried once, unless the address changes too. A few refusals may lock the account.",
        }),
      nodes.some(unverified) && forms.tick("verify", "Then verify it", { value: true }),
    ],
    run: forEach(nodes, labelOf, save),
    done: "The login is saved.",
  };
}

export const addPort = (node) =>
  asking("Add port", () => ({
    title: `Add a port to ${labelOf(node)}`,
    fields: [
      forms.text("address", "MAC address", { required: true }),
      forms.tick("pxe_enabled", "It boots from the network", { value: true }),
    ],
    run: ({ reason, ...port }, api) =>
      api.baremetal.send("POST", ["ports"], { body: { ...port, node_uuid: node.uuid } }),
    done: "The port is added.",
  }));

export const removePort = (port) =>
  asking(
    "Remove",
    () => ({
      title: `Remove port ${port.address}?`,
      text: "The node no longer boots or is known by this address.",
      danger: true,
      run: (_, api) => api.baremetal.send("DELETE", ["ports", port.uuid]),
      done: "The port is removed.",
    }),
    { about: port.address },
  );
