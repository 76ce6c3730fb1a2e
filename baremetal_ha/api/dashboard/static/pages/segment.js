import { UNVERIFIED, anyHostFree, link, linkInWords, protectHosts } from "../actions/hosts.js";
import * as actions from "../actions/segments.js";
import { Refusal, failed, instanceHa, optional } from "../api.js";
import { advice } from "../commands.js";
import { h } from "../dom.js";
import { counted, href } from "../format.js";
import { parentLink } from "../places.js";
import { may } from "../session.js";
import { PROTECTION_TONES, power, protectionBadge } from "../tones.js";
import * as ui from "../widgets.js";
import { changesPanel, loadChanges } from "./audit.js";
import { hardwareBadge } from "./hardware.js";
import { fromWork, isWatched, itemList, problemPanel, workName, worksOf } from "./problems.js";
import { cover, modeBadge } from "./segments.js";

// The forecast asks Nova and Placement about every host.
const FORECAST_LIFETIME = 60;
const STRANDED_SHOWN = 3;

export async function load(visit) {
  const protection = await instanceHa.get(["protection"]);
  const segment = protection.segments.find((each) => [each.uuid, each.name].includes(visit.id));
  if (!segment) throw new Refusal(`Segment ${visit.id} could not be found.`, 404);
  const { uuid } = segment;
  const [hosts, told, { settings }, changes] = await Promise.all([
    instanceHa.every(["hosts"], { segment: uuid, sort_key: "name", sort_dir: "asc" }),
    optional(instanceHa.get(["health"], { segment: uuid })),
    instanceHa.get(["segments", uuid, "settings"]),
    loadChanges(visit, segment),
  ]);
  const works = worksOf(protection).filter((work) => work.segment_uuid === uuid);
  // A host that leaves or returns makes the last forecast wrong.
  const key = `capacity ${works.length} ${hosts.filter((host) => !host.on_maintenance).length}`;
  const forecast = visit.background(key, FORECAST_LIFETIME, async () => {
    const answer = await instanceHa.send("GET", ["segments", uuid, "capacity"], { slow: true });
    return answer.capacity;
  });
  return { segment, settings, hosts, told, works, forecast, changes, free: anyHostFree(visit) };
}

export const hurried = ({ works }) => works.length > 0;

export function view({ segment, settings, hosts, told, works, forecast, changes, free }) {
  const watched = isWatched(told.health?.problems, segment.uuid);
  const unverified = hosts.some((host) => host.node_uuid && !host.link_proof);
  const rolls = works.filter((work) => work.kind === "roll");
  // The service refuses to change or delete a segment while work is under way in it.
  const idle = works.length === 0;
  const inWords = Object.entries(actions.SETTINGS).map(([name, [, label]]) => [
    label,
    actions.settingInWords(name, settings[name]),
  ]);
  return [
    ui.heading({
      title: segment.name,
      parent: parentLink("#/segments", "Segments"),
      badges: modeBadge(segment, told),
      actions: [
        actions.powerHostsOn(hosts, works),
        free && protectHosts([segment]),
        hosts.length > 1 && !rolls.length && actions.roll(segment, hosts),
        actions.pauseOrResume(segment),
      ],
    }),
    failed(told) ? ui.panel("Needs attention", ui.empty(told.message)) : problemPanel(told.health),
    rolls.length > 0 &&
      ui.panel("Under way", itemList(rolls.map((work) => fromWork(work, segment)))),
    hosts.length > 0 && h("div", { key: "forecast" }, verdict(forecast, watched)),
    ui.panel(
      "Hosts",
      hosts.length
        ? [
            h("div.states", cover(segment, told)),
            hostTable(hosts, works, forecast, watched),
            unverified && ui.empty(UNVERIFIED),
          ]
        : ui.empty(
            "It has no hosts. ",
            free
              ? "“Protect hosts” lists those that Nova has."
              : may("os-hosts:create") && "Nova has none that is in no segment.",
          ),
    ),
    h(
      "div.split",
      h(
        "div",
        changesPanel(
          changes,
          segment,
          Object.fromEntries(hosts.map((host) => [host.node_uuid, host.node_name])),
        ),
      ),
      h(
        "div",
        ui.panel(
          "Settings",
          h(
            "div.settings",
            ui.facts([
              ["Servers of a failed host go to", actions.methodInWords(segment.recovery_method)],
              ...inWords,
            ]),
          ),
          ui.buttons(
            actions.changeSettings(segment),
            idle && actions.deleteSegment(segment, hosts),
          ),
        ),
      ),
    ),
  ];
}

function verdict(forecast, watched) {
  const say = (tone, text, more) => ui.callout(tone, h("p.lead", text), more && h("p", more));
  if (!forecast) return say("idle", "Asking Nova and Placement whether a failure would fit…");
  if (failed(forecast))
    return say("warn", "It is not known whether a failure would fit.", forecast.message);
  if (!forecast.hosts.length) return say("idle", "No host is in service, so none can fail.");
  if (forecast.fits && !watched)
    return say("idle", "There is room for any one host's servers, but none would be moved now.");
  if (forecast.fits) return say("ok", "There is room for the servers of any one host that fails.");
  const misfits = forecast.hosts.filter((host) => !host.fits);
  if (!misfits.length)
    return say(
      "warn",
      "One failure would fit, but not as many as it must survive.",
      forecast.room.shortfall,
    );
  const which = misfits.length === 1 ? misfits[0].host : `any of ${misfits.length} hosts`;
  return say("warn", `The failure of ${which} would leave servers with nowhere to go.`);
}

function outlook(fit) {
  if (!fit.servers) return ui.quiet("no servers");
  if (fit.fits) return ui.badge("ok", `${counted(fit.servers, "server fits", "servers fit")}`);
  return ui.badge("warn", `${fit.stranded.length} of ${fit.servers} stranded`);
}

function hostTable(hosts, works, forecast, watched) {
  const fits = new Map(forecast?.hosts?.map((fit) => [fit.host, fit]));
  const workOf = (host) => works.find((work) => work.host_name === host.name);
  const order = Object.keys(PROTECTION_TONES);
  const rank = (host) =>
    order.indexOf(host.standing) * 2 + (fits.get(host.name)?.fits === false ? 0 : 1);

  function note(host) {
    const [work, stranded] = [workOf(host), fits.get(host.name)?.stranded ?? []];
    const more = stranded.length - STRANDED_SHOWN;
    return [
      work && h("div", ui.link(work.target, `${workName(work)} is under way.`)),
      host.standing_reason && h("div", advice(host.standing_reason)),
      stranded
        .slice(0, STRANDED_SHOWN)
        .map((each) => h("div", ui.quiet(`${each.name}: ${each.reason}`))),
      more > 0 && h("div", ui.quiet(`and ${more} more`)),
    ];
  }

  const node = (host) =>
    host.node_uuid && ui.link(href("nodes", host.node_uuid), host.node_name ?? host.node_uuid);
  return ui.table(
    hosts.toSorted((a, b) => rank(a) - rank(b)),
    [
      [
        "Host",
        (host) => [
          ui.link(href("hosts", host.uuid), host.name),
          host.reserved && ui.quiet(" spare"),
        ],
        "name",
      ],
      ["Standing", (host) => protectionBadge(host.standing, watched), "plain"],
      ["Node", node, "minor"],
      ["Power", (host) => host.node_uuid && power(host.bmc_error ? null : host.power)],
      ["Link", (host) => host.node_uuid && ui.quiet(linkInWords(host)), "minor"],
      ["Hardware", (host) => host.node_uuid && hardwareBadge(host.hardware)],
      ["If it fails", (host) => fits.has(host.name) && outlook(fits.get(host.name))],
      ["Why", note, "prose"],
      hosts.some((host) => !host.node_uuid) && [
        "Action",
        (host) => !host.node_uuid && link(host, host.name),
        "plain",
      ],
    ].filter(Boolean),
  );
}
