// The stored baseline, and how nodes differ from it.

import { baremetal, failed } from "../api.js";
import { asking } from "../ask.js";
import { h } from "../dom.js";
import { ago, href, labelOf, number, prose } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";

const PAGE = 50;
const TONES = { drifted: "warn", unknown: "idle", matches: "ok", "no baseline": "idle" };

const EXAMPLE = `Rack 1U:  # the model, as its BMC gives it
  firmware:
    bios: 2.10
  bios:
    Hyperthreading: Disabled`;

const stored = (visit) => visit.cached("baseline", 10, () => baremetal.get(["baseline"]));

const differences = (list) =>
  list.map(({ kind, name, found, wanted, obstacle }) =>
    h(
      "div",
      ui.quiet(`${kind} `),
      `${name} is ${found ?? "not shown"}, and should be ${wanted}. `,
      // The stored baseline has no URLs, so that obstacle says nothing about the node.
      kind !== "firmware" && ui.quiet(obstacle),
    ),
  );

export async function loadDrift(visit, node) {
  const { models } = await stored(visit);
  if (!forms.hasAny(models ?? {})) return null;
  const check = () =>
    baremetal.send("POST", ["nodes", node.uuid, "baseline", "check"], { body: { models } });
  const drift = await visit.cached(`drift ${node.updated_at} ${node.reservation}`, 3, check);
  return failed(drift) ? drift : { ...drift, models };
}

export function driftPanel({ node, listed, drift }) {
  if (!drift || failed(drift)) return drift && ui.panel("Baseline", ui.empty(drift.message));
  const post = (verb, body) => (_, api) =>
    api.baremetal.send("POST", ["nodes", node.uuid, "baseline", verb], { body });
  const read = asking("Read again", () => ({
    title: `Read the hardware of ${labelOf(node)}?`,
    text: "Its model, firmware versions and BIOS settings are read from its BMC. Nothing changes.",
    run: post("read"),
    done: "Its BMC is being read.",
  }));
  const mend = asking("Mend BIOS settings", () => ({
    title: `Change the BIOS settings of ${labelOf(node)}?`,
    text: "The settings that differ are set, and the machine reboots. No disk is written.",
    run: post("apply", { models: drift.models }),
    done: "The settings are being changed.",
  }));
  const mendable = drift.steps.length > 0 && !drift.not_idle && !drift.under_way;
  return ui.panel(
    "Baseline",
    ui.facts([
      ["Result", ui.badge(TONES[drift.compliance], drift.compliance)],
      ["Model", drift.model],
      [
        "Read",
        [ago(drift.read_at) ?? "never", drift.read_error && [". ", prose(drift.read_error)]],
      ],
      ["Differences", drift.differences.length > 0 && differences(drift.differences)],
    ]),
    ui.buttons(
      listed.actions.includes("read_hardware") && read,
      mendable && may("baremetal:node:set_provision_state") && mend,
    ),
  );
}

export async function loadBaseline(visit) {
  const asked = { offset: visit.query.get("offset"), limit: PAGE };
  const [baseline, drift] = await Promise.all([
    stored(visit),
    visit.cached(`drift ${asked.offset}`, 10, () => baremetal.get(["baseline", "drift"], asked)),
  ]);
  return { baseline, drift };
}

const store = () =>
  may("baremetal:baseline:set") &&
  asking("Set the baseline", () => ({
    title: "Set the baseline",
    text:
      "A YAML or JSON file gives the firmware versions and BIOS settings of each model. It " +
      "replaces the stored baseline. No machine is changed.",
    fields: [
      forms.file("file", "File", {
        accept: ".yaml,.yml,.json",
        hint: ["For example:", h("code.example", EXAMPLE)],
      }),
    ],
    run: ({ file }, api) => api.baremetal.send("PUT", ["baseline", "file"], { body: { file } }),
    done: "The baseline is stored.",
  }));

export function baselinePanels({ baseline, drift }, query) {
  if (failed(baseline)) return ui.panel("Baseline", ui.empty(baseline.message));
  const models = Object.entries(baseline.models);
  const pairs = (values, show) =>
    Object.entries(values).map(([name, value]) => h("div", ui.quiet(name, " "), show(value)));
  const columns = [
    ["Model", ([model]) => h("span", model), "name"],
    ["Firmware", ([, wanted]) => pairs(wanted.firmware, (image) => image.version), "list"],
    ["BIOS settings", ([, wanted]) => pairs(wanted.bios, String), "rest"],
  ];
  const none = "No baseline is stored, so no node's firmware or BIOS settings are compared.";
  return [
    models.length > 0 && drifted(drift, query),
    ui.panel(
      "Baseline",
      models.length ? ui.table(models, columns, ([model]) => model) : ui.empty(none),
      store(),
    ),
  ];
}

function drifted(drift, query) {
  if (failed(drift)) return ui.panel("Drift", ui.empty(drift.message));
  const { counts, nodes } = drift;
  const offset = Number(query.get("offset"));
  const total = (counts.drifted ?? 0) + (counts.unknown ?? 0);
  const what = (node) =>
    node.differences.length
      ? differences(node.differences)
      : ui.quiet("Its BMC has not told its model.");
  const columns = [
    ["Node", (node) => ui.link(href("nodes", node.uuid), labelOf(node)), "name"],
    ["Result", (node) => ui.badge(TONES[node.compliance], node.compliance), "plain"],
    ["Model", (node) => node.model],
    ["Differences", what, "prose"],
  ];
  const turn = (text, to) => ui.turn(text, query, { offset: Math.max(0, to) });
  const tallies = Object.entries(TONES).filter(([result]) => counts[result]);
  return ui.panel(
    "Drift",
    [
      nodes.length ? ui.table(nodes, columns) : ui.empty("No node differs from its baseline."),
      total > PAGE &&
        ui.pager(
          ui.quiet(`${number(offset + 1)} to ${number(offset + nodes.length)} of ${number(total)}`),
          offset > 0 && turn("Previous", offset - PAGE),
          offset + PAGE < total && turn("Next", offset + PAGE),
        ),
    ],
    h(
      "div.chips",
      tallies.map(([result, tone]) => ui.tally(tone, counts[result], result)),
    ),
  );
}
