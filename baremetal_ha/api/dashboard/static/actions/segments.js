// The forms that create, change, roll and delete a segment.

import { Refusal, baremetal, instanceHa, optional } from "../api.js";
import { asking, forEach, refusalOf } from "../ask.js";
import { h } from "../dom.js";
import { ZONE, capital, counted, href, some } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";
import { CONFIGURED, migrationFields } from "./orders.js";

const METHODS = [
  ["auto", "Any host that Nova chooses"],
  ["reserved_host", "A spare host"],
  ["auto_priority", "Any host, and else a spare"],
  ["rh_priority", "A spare, and else any host"],
];
const RESPONSES = [
  ["alarm", "Only an alarm"],
  ["no-new-servers", "The host takes no new servers"],
  ["drain", "The host is drained"],
];

// Each is [kind of field, label, options]. The segment's page lists them under the same labels.
export const SETTINGS = {
  survive_failures: [
    "integer",
    "Host failures to survive",
    {
      max: 10,
      required: true,
      hint: "Without room for so many, an alarm is raised. 0 turns that off.",
    },
  ],
  shared_storage: [
    "tick",
    "Instance storage is known to be shared",
    { hint: "Say so only if it is true. A failed host may then be powered on unasked." },
  ],
  auto_release: ["tick", "Release a recovered host automatically", {}],
  flap_limit: [
    "integer",
    "Recent failures that a host may have",
    { required: true, hint: "After more, it is not powered on again until you release it." },
  ],
  on_hardware_warning: ["choice", "After a hardware warning", { choices: RESPONSES }],
  on_hardware_critical: ["choice", "After a critical hardware fault", { choices: RESPONSES }],
  observe: ["tick", "Only observe", { hint: "It records what it would do, and recovers nothing." }],
  fence_on_silence: [
    "choice",
    "Fence a running host on Nova's silence alone",
    {
      choices: [
        [null, CONFIGURED],
        [false, "No"],
        [true, "Yes"],
      ],
      hint: "A restart of nova-compute looks the same as a frozen host.",
    },
  ],
  max_down_percent: [
    "integer",
    "Percent of hosts down at which the brake holds",
    { max: 100, placeholder: CONFIGURED },
  ],
  require_confirmation: ["tick", "A host with no link waits for an operator's word", {}],
  rebuild: [
    "tick",
    "Rebuild servers whose disks no other host sees",
    { hint: "Everything on those disks is lost." },
  ],
};

export function settingInWords(name, value) {
  const [kind, , { choices, placeholder }] = SETTINGS[name];
  if (kind === "tick") return value ? "Yes" : "No";
  return choices?.find(([each]) => each === value)?.[1] ?? `${value ?? placeholder}`;
}

export const methodInWords = (method) => METHODS.find(([each]) => each === method)?.[1] ?? method;

const basics = (segment = {}) => [
  forms.text("name", "Name", { value: segment.name, required: true }),
  forms.choice("recovery_method", "Servers of a failed host go to", METHODS, {
    value: segment.recovery_method,
  }),
  forms.text("description", "Description", { value: segment.description }),
];

export const createSegment = () =>
  may("segments:create") &&
  asking("Create segment", () => ({
    title: "Create a segment",
    text: "A segment is a group of compute hosts that are protected under the same settings.",
    fields: basics(),
    async run({ reason, ...values }, api) {
      const body = { segment: { ...values, service_type: "compute" } };
      return href(
        "segments",
        (await api.instanceHa.send("POST", ["segments"], { body })).segment.uuid,
      );
    },
  }));

async function settingsOf(uuid) {
  const [{ segment }, { settings }] = await Promise.all([
    instanceHa.get(["segments", uuid]),
    instanceHa.get(["segments", uuid, "settings"]),
  ]);
  return { ...segment, ...settings };
}

export const changeSettings = ({ uuid }) =>
  may("segments:update") &&
  asking("Change settings", async () => {
    const seen = await settingsOf(uuid);
    const field = ([name, [kind, label, { choices, ...options }]]) =>
      choices
        ? forms.choice(name, label, choices, { ...options, value: seen[name] })
        : forms[kind](name, label, { ...options, value: seen[name] });
    const hint = "No failure in a disabled segment is recovered.";
    return {
      title: `Settings of ${seen.name}`,
      verb: "Save",
      fields: [
        basics(seen),
        forms.tick("enabled", "Enabled", { value: seen.enabled, hint }),
        Object.entries(SETTINGS).map(field),
      ],
      async run({ reason, ...values }, api) {
        const changes = Object.entries(forms.edited(values, seen, await settingsOf(uuid)));
        const ours = Object.groupBy(changes, ([name]) =>
          name in SETTINGS ? "settings" : "segment",
        );
        for (const [key, entries] of Object.entries(ours)) {
          const path = ["segments", uuid, ...(key === "settings" ? [key] : [])];
          await api.instanceHa.send("PUT", path, { body: { [key]: Object.fromEntries(entries) } });
        }
      },
      done: "The settings are saved.",
    };
  });

export function pauseOrResume(segment, about) {
  const verb = segment.paused ? "Resume" : "Pause";
  const question = () => ({
    title: `${verb} ${segment.name}?`,
    text: segment.paused
      ? "Every recovery that waits in it goes on, and may power a host off."
      : "Every recovery in it waits, and so does each new one, until you resume the segment.",
    run: (_, api) =>
      api.instanceHa.send("PUT", ["segments", segment.uuid, "settings"], {
        body: { settings: { paused: !segment.paused } },
      }),
    done: `Segment ${segment.name} is ${verb.toLowerCase()}d.`,
  });
  return may("segments:update") && asking(`${verb} segment`, question, { about });
}

/** As after a power cut. A host that has failed or is on maintenance needs a release instead. */
export function powerHostsOn(hosts, works) {
  const starting = (host) => works.some((work) => work.kind && work.host_name === host.name);
  const off = hosts.filter(
    (host) =>
      host.standing === "down" && host.power === "power off" && !host.bmc_error && !starting(host),
  );
  const nameOf = (host) => host.name;
  const question = () => ({
    title: `Power ${counted(off.length, "host")} on?`,
    text: `This starts ${some(off.map(nameOf))}, and then the servers that went down there.`,
    run: forEach(off, nameOf, (host, _, api) =>
      api.instanceHa.send("POST", ["hosts", host.uuid, "power_on"]),
    ),
    done: `${counted(off.length, "host is", "hosts are")} being powered on.`,
  });
  return off.length > 0 && may("os-hosts:power_on") && asking("Power hosts on", question);
}

export const deleteSegment = (segment, hosts) =>
  may("segments:delete") &&
  asking(
    "Delete",
    () => ({
      title: `Delete segment ${segment.name}?`,
      text: hosts.length
        ? `Its ${counted(hosts.length, "host")} will no longer be recovered. Nothing is powered off.`
        : "It has no hosts.",
      typed: hosts.length > 0 && segment.name,
      async run(_, api) {
        await api.instanceHa.send("DELETE", ["segments", segment.uuid]);
        return "#/segments";
      },
    }),
    { danger: true },
  );

function rollBody({ service_steps: steps, trust_links: trusts, ...values }) {
  if (trusts) values.trust_links = true;
  try {
    return { roll: forms.filled({ ...values, service_steps: steps && JSON.parse(steps) }) };
  } catch (error) {
    throw new Refusal(`The steps are not JSON. ${error.message}`, 400);
  }
}

function rollPlan(hosts, inOurWords) {
  function note({ position, obstacle, link_proved: proved }) {
    if (!position) return ui.quiet(`It is left out, because ${obstacle}.`);
    if (obstacle) return h("span.warning", capital(inOurWords(obstacle)));
    return !proved && ui.quiet("Its link is not proved yet.");
  }
  const columns = [
    ["Turn", (host) => host.position, "figure"],
    ["Host", (host) => h("span", host.name), "name"],
    ["Servers", (host) => host.servers, "figure"],
    ["Note", note, "prose"],
  ];
  return ui.table(hosts, columns, (host) => host.name);
}

export const roll = (segment, hosts) =>
  may("segments:roll") &&
  asking("Roll", async () => {
    const { runbooks = [] } = await optional(baremetal.get(["runbooks"]));
    const books = [[null, "None"], ...runbooks.map((book) => book.name)];
    const usual = (host) => !(host.on_maintenance || host.down_since);
    const choices = hosts.map((host) => [host.name, host.standing, usual(host)]);
    return {
      title: `Roll ${segment.name}`,
      text:
        "Each host in turn is drained, gets what you choose here, is checked and is released. " +
        "The roll stops at the first host that does not come back.",
      danger: true,
      fields: [
        forms.several("hosts", "Hosts", choices),
        forms.tick("reboot", "Reboot it", { value: true, flag: "--reboot" }),
        forms.tick("wait_for_tool", "Wait for my own tool", {
          flag: "--wait-for-tool",
          hint: "The roll waits at each drained host until you or the tool continue it.",
        }),
        forms.tick("trust_links", "Trust the unverified links", {
          flag: "--trust-links",
          hint: "A wrong one shuts down another host. A fence test or a monitor proves a link.",
        }),
        runbooks.length > 0 && forms.choice("runbook", "Runbook", books, { flag: "--runbook" }),
        forms.folded(
          "More",
          forms.integer("parallel", "Most hosts at once", { min: 1, value: 1, flag: "--parallel" }),
          forms.text("window", "Begin hosts only between", { placeholder: "22:00-05:00" }),
          forms.text("time_zone", "Time zone", { value: ZONE, required: true }),
          forms.lines("service_steps", "Firmware and BIOS steps", {
            hint: "Service steps, as JSON.",
          }),
          migrationFields(),
        ),
      ],
      async check(values, inOurWords) {
        const path = ["segments", segment.uuid, "roll", "plan"];
        const { hosts: plan } = await instanceHa.send("POST", path, { body: rollBody(values) });
        // Room may be found by a later host's turn, but no link is proved by then.
        const barred = plan.filter(
          ({ position, obstacle }) =>
            position && obstacle && (position === 1 || obstacle.includes("--trust-links")),
        );
        if (!barred.length) return rollPlan(plan, inOurWords);
        const reasons = Map.groupBy(barred, (host) => host.obstacle);
        const line = ([why, group]) => `${some(group.map((host) => host.name))}: ${why}`;
        throw refusalOf("The roll cannot begin.", [...reasons].map(line));
      },
      async run(values, api) {
        const path = ["segments", segment.uuid, "roll"];
        return href(
          "jobs",
          (await api.instanceHa.send("POST", path, { body: rollBody(values) })).job.uuid,
        );
      },
    };
  });
