// A node's inventory and ports. An inventory is whatever an agent sent, so any part may be odd.

import { addPort, removePort } from "../actions/node-edits.js";
import { h } from "../dom.js";
import { counted, gibibytes } from "../format.js";
import * as ui from "../widgets.js";

const joined = (...parts) => parts.filter((part) => part && typeof part !== "object").join(" · ");

function lines(list, describe) {
  const texts = Array.isArray(list) ? list.map((each) => describe(each ?? {})) : [];
  return texts.length > 0 && texts.map((text) => h("div", text));
}

function summary({ inventory }) {
  const { system_vendor: system, cpu, memory, disks, interfaces, boot } = inventory;
  const size = (value, unit = 1) => Number.isFinite(value) && gibibytes(value * unit);
  const threads = Number.isFinite(cpu?.count) && counted(cpu.count, "thread");
  return [
    ui.facts([
      ["System", joined(system?.manufacturer, system?.product_name)],
      ["Serial number", joined(system?.serial_number)],
      ["Processors", joined(threads, cpu?.model_name, cpu?.architecture)],
      ["Memory", size(memory?.physical_mb, 2 ** 20)],
      ["Boot mode", joined(boot?.current_boot_mode)],
      ["Disks", lines(disks, (disk) => joined(disk.name, size(disk.size), disk.model))],
      [
        "Interfaces",
        lines(interfaces, (nic) => joined(nic.name, nic.mac_address, nic.ipv4_address)),
      ],
    ]),
    h(
      "details",
      h("summary", "The whole inventory"),
      h("pre", { tabindex: 0 }, JSON.stringify(inventory, null, 2)),
    ),
  ];
}

function cabling({ ports }, listed) {
  if (!ports.length) return ui.empty("It has no ports.");
  const peer = ({ local_link_connection: to }) =>
    joined(to.switch_info ?? to.switch_id, to.port_id);
  return ui.table(ports, [
    ["MAC address", (port) => ui.code(port.address), "plain"],
    ["Boots", (port) => (port.pxe_enabled ? "yes" : ui.quiet("no"))],
    ["Switch port", peer, "prose"],
    ["Action", (port) => listed.actions.includes("remove_port") && removePort(port), "plain"],
  ]);
}

export const hardware = ({ inventory, ports, listed }) => [
  ui.panel(
    "Inventory",
    inventory.status === 404
      ? ui.empty("It has not been inspected.")
      : ui.unlessFailed(inventory, summary),
  ),
  ui.panel(
    "Ports",
    ui.unlessFailed(ports, () => cabling(ports, listed)),
    listed.actions.includes("add_port") && addPort(listed),
  ),
];
