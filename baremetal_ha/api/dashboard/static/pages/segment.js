import { Refusal, failed, instanceHa, optional } from "../api.js";
import { h } from "../dom.js";
import { counted, href } from "../format.js";
import { canRelease, pauseOrResume, releaseHost, testFence } from "../orders.js";
import { PROTECTION_TONES, power, protectionBadge } from "../tones.js";
import * as ui from "../widgets.js";
import { fromAlarm, hindrance, itemList } from "./attention.js";
import { cover, modeBadge } from "./segments.js";

// The forecast asks Nova and Placement about every host.
const FORECAST_LIFETIME = 60;
const STRANDED_SHOWN = 3;

export async function load(visit) {
  const protection = await instanceHa.get(["protection"]);
  const segment = protection.segments.find((each) => [each.uuid, each.name].includes(visit.id));
  if (!segment) throw new Refusal(`Segment ${visit.id} could not be found.`, 404);
  const { uuid } = segment;
  const [hosts, alarms] = await Promise.all([
    instanceHa.every(["hosts"], { segment: uuid, sort_key: "name", sort_dir: "asc" }),
    optional(instanceHa.get(["alarms"], { segment_uuid: uuid })),
  ]);
  const works = ["recoveries", "jobs"].flatMap((kind) =>
    protection[kind]
      .filter((work) => work.segment_uuid === uuid)
      .map((work) => ({ ...work, target: href(kind, work.uuid) })),
  );
  // A host that leaves or returns makes the last forecast wrong.
  const key = `capacity ${works.length} ${hosts.filter((host) => !host.on_maintenance).length}`;
  const forecast = visit.background(key, FORECAST_LIFETIME, async () => {
    const answer = await instanceHa.send("GET", ["segments", uuid, "capacity"], { slow: true });
    return answer.capacity;
  });
  return { segment, hosts, alarms, works, forecast };
}

export const hurried = ({ works }) => works.length > 0;

export function view({ segment, hosts, alarms, works, forecast }) {
  const [state, consequence] = hindrance(segment) ?? [];
  const raised = alarms.alarms ?? [];
  return [
    ui.heading({
      title: segment.name,
      parent: ui.link("#/segments", "Segments"),
      badges: [modeBadge(segment), ui.quiet(`method ${segment.recovery_method}`)],
      actions: pauseOrResume(segment),
    }),
    state && ui.callout("warn", h("p.lead", `This segment is ${state}. ${consequence}`)),
    raised.length > 0 && ui.panel("Alarms", itemList(raised.map(fromAlarm))),
    failed(alarms) && ui.panel("Alarms", ui.empty(alarms.message)),
    hosts.length > 0 && h("div", { key: "forecast" }, verdict(forecast)),
    ui.panel(
      "Hosts",
      hosts.length
        ? [h("div.states", cover(segment)), hostTable(hosts, works, forecast)]
        : ui.empty("It has no hosts. Add one with ", ui.code("openstack segment host create"), "."),
    ),
  ];
}

function verdict(forecast) {
  const say = (tone, text, more) => ui.callout(tone, h("p.lead", text), more && h("p", more));
  if (!forecast) return say("idle", "Asking Nova and Placement whether a failure would fit…");
  if (failed(forecast))
    return say("warn", "It is not known whether a failure would fit.", forecast.message);
  if (!forecast.hosts.length) return say("idle", "No host is in service, so none can fail.");
  if (forecast.fits) return say("ok", "There is room for the servers of any one host that fails.");
  const misfits = forecast.hosts.filter((host) => !host.fits).length;
  const which = misfits === 1 ? "one host" : `any of ${misfits} hosts`;
  return say("warn", `The failure of ${which} would leave servers with nowhere to go.`);
}

function outlook(fit) {
  if (!fit.servers) return ui.quiet("no servers");
  if (fit.fits) return ui.badge("ok", `${counted(fit.servers, "server fits", "servers fit")}`);
  return ui.badge("warn", `${fit.stranded.length} of ${fit.servers} stranded`);
}

function hostTable(hosts, works, forecast) {
  const fits = new Map(forecast?.hosts?.map((fit) => [fit.host, fit]));
  const workOf = (host) => works.find((work) => work.host_name === host.name);
  const order = Object.keys(PROTECTION_TONES);
  const rank = (host) =>
    order.indexOf(host.standing) * 2 + (fits.get(host.name)?.fits === false ? 0 : 1);

  function note(host) {
    const [work, stranded] = [workOf(host), fits.get(host.name)?.stranded ?? []];
    const more = stranded.length - STRANDED_SHOWN;
    return [
      work && h("div", ui.link(work.target, `A ${work.kind ?? "recovery"} is under way.`)),
      host.standing_reason && h("div", host.standing_reason),
      stranded
        .slice(0, STRANDED_SHOWN)
        .map((each) => h("div", ui.quiet(`${each.name}: ${each.reason}`))),
      more > 0 && h("div", ui.quiet(`and ${more} more`)),
    ];
  }

  function action(host) {
    if (workOf(host)) return null;
    if (canRelease(host)) return releaseHost(host, { inRow: true });
    return host.standing === "protected" && testFence(host);
  }

  const node = (host) =>
    host.node_uuid && ui.link(href("nodes", host.node_uuid), host.node_name ?? host.node_uuid);
  const past = (host) => `#/recoveries?${new URLSearchParams({ host: host.name })}`;
  return ui.table(
    hosts.toSorted((a, b) => rank(a) - rank(b)),
    [
      [
        "Host",
        (host) => [ui.link(past(host), host.name), host.reserved && ui.quiet(" spare")],
        "name",
      ],
      ["Fence", (host) => protectionBadge(host.standing), "plain"],
      ["Node", node, "minor"],
      ["Power", (host) => host.node_uuid && power(host.bmc_error ? null : host.power)],
      [
        "Link",
        (host) =>
          host.node_uuid &&
          ui.quiet(host.link_proof ? `proved by ${host.link_proof}` : "unverified"),
        "minor",
      ],
      [
        "Storage",
        (host) =>
          ui.quiet(host.storage ?? (host.storage_seen ? `seems ${host.storage_seen}` : "unknown")),
        "minor",
      ],
      ["If it fails", (host) => fits.has(host.name) && outlook(fits.get(host.name))],
      ["Why", note, "prose"],
      ["Action", action, "plain"],
    ],
  );
}
