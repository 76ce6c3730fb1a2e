import { baremetal } from "../api.js";
import { h } from "../dom.js";
import { ago, duration, number } from "../format.js";
import * as ui from "../widgets.js";
import { ofServices, problemPanel } from "./problems.js";

export async function load(visit) {
  const [found, told] = await Promise.all([
    baremetal.get(["members"]),
    visit.cached("health", 3, () => baremetal.get(["health"])),
  ]);
  return { ...found, problems: ofServices(told.health?.problems ?? []) };
}

// A lease runs down within seconds.
export const hurried = () => true;

export function view({ members, lease_duration: lease, problems }) {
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
          `${duration(Math.round(member.lease_left) * 1000)} left`,
        )
      : ui.quiet("last renewed ", ago(member.renewed_at));
  const workers = ({ alive, running, workers: most }) =>
    alive && most > 0 && gauge("busy", running, most, `${running} of ${most}`);
  const underWay = (member) => member.alive && number(member.under_way);
  function takeover({ died_at: at, role, alive }) {
    const heir = members.some((each) => each.role === role && each.alive);
    const outcome = heir ? "Its work has moved." : "No other is left to take its work.";
    return at && ["Declared dead ", ago(at), ". ", alive ? "It has joined again." : outcome];
  }

  const common = [
    ["Name", (member) => h("span", member.name), "name"],
    ["State", state, "plain"],
    ["Lease", leaseLeft, "meter"],
  ];
  const conductors = [
    ["Under way", underWay, "figure"],
    ["Busy workers", workers, "meter"],
    ["Queued", (member) => member.alive && number(member.queued), "figure"],
    ["Nodes", (member) => member.alive && number(member.nodes), "figure"],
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
        `A member that is silent for ${duration(lease * 1000)} is down, and its work moves.`,
      ),
    }),
    problemPanel({ problems }),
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
