import { baremetal } from "../api.js";
import { h } from "../dom.js";
import { ago, counted, number } from "../format.js";
import * as ui from "../widgets.js";

export const load = () => baremetal.get(["members"]);

// A lease runs down within seconds.
export const hurried = () => true;

export function view({ members, lease_duration: lease, unserved_nodes: unserved }) {
  // A member renews at least twice in each lease.
  const late = (member) => member.lease_left < lease / 2;
  const tone = (member) => (!member.alive ? "bad" : late(member) ? "warn" : "ok");
  const gauge = (shade, value, whole, text) =>
    h("div.gauge", ui.track([[shade, 0, value]], whole), ui.quiet(text));
  const state = (member) =>
    ui.badge(tone(member), { bad: "down", warn: "late", ok: "alive" }[tone(member)]);
  const leaseLeft = (member) =>
    member.alive
      ? gauge(
          tone(member),
          member.lease_left,
          lease,
          `${number(Math.round(member.lease_left))} s left`,
        )
      : ui.quiet("last renewed ", ago(member.renewed_at));
  const workers = ({ alive, running, workers: most }) =>
    alive && most > 0 && gauge("busy", running, most, `${running} of ${most}`);
  const underWay = (member) => member.alive && number(member.under_way);
  const takeover = ({ died_at: at }) => at && ["Declared dead ", ago(at), ". Its work has moved."];

  const common = [
    ["Name", (member) => h("span", member.name), "name"],
    ["State", state, "plain"],
    ["Lease", leaseLeft, "meter"],
  ];
  const conductors = [
    ["Under way", underWay, "figure"],
    ["Busy workers", workers, "meter"],
    ["Queued", (member) => number(member.queued), "figure"],
    ["Nodes", (member) => number(member.nodes), "figure"],
    ["Group", (member) => member.conductor_group],
    ["Drivers", (member) => ui.quiet(member.hardware_types.join(", ")), "minor"],
    ["Last takeover", takeover, "prose"],
  ];
  const engines = [
    ["Recoveries and jobs", underWay, "figure"],
    ["Last takeover", takeover, "prose"],
  ];

  function section(title, role, columns, none) {
    const list = members.filter((member) => member.role === role);
    if (!list.length) return none && ui.panel(title, ui.empty(none));
    const alive = list.filter((member) => member.alive).length;
    const rows = ui.table(list, [...common, ...columns], (member) => member.name);
    return ui.panel(title, rows, ui.quiet(`${alive} of ${list.length} alive`));
  }

  return [
    ui.heading({
      title: "Services",
      badges: ui.quiet(
        `A member that is silent for ${number(lease)} s is down, and its work moves.`,
      ),
    }),
    unserved > 0 &&
      ui.callout(
        "bad",
        h("p.lead", `${counted(unserved, "node has", "nodes have")} no conductor.`),
        h("p", "Start one that has the node's driver and conductor group."),
      ),
    section("Conductors", "conductor", conductors, "No conductor has started."),
    section(
      "Engines",
      "engine",
      engines,
      "No engine has started. One starts once [nova] names a cloud.",
    ),
    section("Switch services", "networking", [
      ["Renewed", (member) => ago(member.renewed_at), "rest"],
    ]),
  ];
}
