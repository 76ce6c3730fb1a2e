// The brake on destruction, and the nodes whose erasure it holds.

import { baremetal } from "../api.js";
import { asking } from "../ask.js";
import { h } from "../dom.js";
import { ago, counted, duration, href, labelOf } from "../format.js";
import { parentLink } from "../places.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";

export const load = () => baremetal.get(["brake"]);

const order = (verb, body) => (_, api) => api.baremetal.send("POST", ["brake", verb], { body });

const takeBack = (node) =>
  may("baremetal:brake:take_back") &&
  asking(
    "Take back",
    () => ({
      title: `Take ${labelOf(node)} back?`,
      text: "It is active again, with its disks as they were.",
      run: order("take_back", { nodes: [node.uuid] }),
      done: `${labelOf(node)} is taken back.`,
    }),
    { about: labelOf(node) },
  );

const erase = (node) =>
  may("baremetal:brake:release") &&
  asking(
    "Erase",
    () => ({
      title: `Erase ${labelOf(node)}?`,
      text: "Its disks are erased. The brake goes on holding the others.",
      typed: labelOf(node),
      run: order("release", { nodes: [node.uuid] }),
      done: `${labelOf(node)} is being erased.`,
    }),
    { about: labelOf(node), danger: true },
  );

function release({ held }) {
  const waiting = held.filter((node) => node.waits).length;
  const question = () => ({
    title: "Release the brake?",
    text: `This erases the disks of ${counted(waiting, "node")}, and lets further erasures begin.`,
    typed: waiting > 0 && counted(waiting, "node"),
    // The service refuses if more have come to wait since this was asked.
    run: order("release", { at_most: waiting }),
    done: "The brake is released.",
  });
  return may("baremetal:brake:release") && asking("Release the brake", question, { danger: true });
}

export function view(brake) {
  const name = ["Node", (node) => ui.link(href("nodes", node.uuid), labelOf(node)), "name"];
  const since = ["Since", (node) => ago(node.since)];
  const held = [
    name,
    since,
    ["Instance", (node) => node.instance_name ?? node.instance_uuid, "rest"],
    ["Action", (node) => h("div.actions.row", takeBack(node), erase(node)), "plain"],
  ];
  const passed = [name, since, ["State", (node) => node.provision_state ?? "deleted", "rest"]];
  const rule = `Its limit is ${counted(brake.limit, "erasure")} of deployed nodes within ${duration(brake.period * 1000)}.`;
  return [
    ui.heading({
      title: "Brake on destruction",
      parent: parentLink("#/", "Fleet"),
      actions: brake.applied_at && release(brake),
    }),
    brake.applied_at
      ? ui.callout(
          "bad",
          h("p.lead", "The brake was applied ", ago(brake.applied_at), "."),
          `Until it is released, no deployed node is erased or rebuilt. ${rule}`,
        )
      : ui.callout("ok", h("p.lead", "The brake is not applied."), brake.limit > 0 && rule),
    ui.panel(
      "Held",
      brake.held.length ? ui.table(brake.held, held) : ui.empty("It holds no node."),
    ),
    ui.panel(
      "Let pass",
      brake.passed.length
        ? ui.table(brake.passed, passed)
        : ui.empty("None was erased in that time."),
    ),
  ];
}
