// The orders for a host, a recovery or a job. Its explanation lists those that can work now.

import { instanceHa } from "../api.js";
import { asking } from "../ask.js";
import { advice } from "../commands.js";
import { h } from "../dom.js";
import { capital, counted, href } from "../format.js";
import * as forms from "../forms.js";
import * as ui from "../widgets.js";

export const CONFIGURED = "As the service is configured";
const ON_TIMEOUT = [
  [null, CONFIGURED],
  ["abort", "Abort it, and leave the server where it is"],
  ["force-complete", "Pause the server until it has moved"],
];

// What is left after a cancel, by the kind of work.
const CANCELLED = {
  recovery: "Moves under way go on, and no other server is moved. A fenced host stays off.",
  drain:
    "Migrations under way are aborted if Nova can. The servers that have moved stay where they " +
    "are, and the host takes new ones again.",
  roll:
    "No further host is begun, and migrations under way are aborted. A host that is rebooting or " +
    "being serviced is first brought back.",
  "host roll":
    "The whole roll stops. Migrations are aborted, and a flash runs to its end. If the host is " +
    "empty already, it stays on maintenance.",
  "bring back": "Migrations under way are aborted, and the other servers stay where they are.",
  "fence test": "The host is powered on again, and its link is not proved.",
};

/** What a drain and a roll both take. */
export const migrationFields = () => [
  forms.integer("parallel_migrations", "Migrations at once", {
    min: 1,
    max: 100,
    placeholder: CONFIGURED,
  }),
  forms.integer("migration_timeout", "Seconds for each migration", {
    min: 1,
    placeholder: CONFIGURED,
  }),
  forms.choice("on_timeout", "If a migration takes longer", ON_TIMEOUT, { flag: "--on-timeout" }),
  forms.tick("allow_stop", "Stop a server that cannot move live", {
    flag: "--allow-stop",
    hint: "It is stopped, moved and started again.",
  }),
  forms.tick("force", "Begin even if some servers have no room", { flag: "--force" }),
];

async function drainPlan(host) {
  const { servers } = await instanceHa.send("GET", ["hosts", host, "drain", "plan"], {
    slow: true,
  });
  if (!servers.length) return h("p.lead", "It has no servers to move.");
  const stuck = servers.filter((server) => server.reason).length;
  return [
    h(
      stuck ? "p.lead.warning" : "p.lead",
      stuck
        ? `${stuck} of its ${counted(servers.length, "server")} cannot move.`
        : `There is room for its ${counted(servers.length, "server")}.`,
    ),
    ui.table(
      servers.toSorted((a, b) => !a.reason - !b.reason),
      [
        ["Server", (server) => h("span", server.name), "name"],
        ["Would fit on", (server) => server.destination],
        ["Why not", (server) => server.reason, "prose"],
      ],
      (server) => server.id,
    ),
  ];
}

// Each takes the host's name, what to call the recovery or job, and its kind. In the order of the buttons.
const ORDERS = {
  recover: (host) => ({
    label: "Recover",
    title: `Treat ${host} as dead?`,
    text: "It is powered off through its BMC, and its servers are started on other hosts.",
    danger: true,
    typed: host,
  }),
  approve_fence: (host) => ({
    label: "Approve fence",
    title: `Power ${host} off on your word?`,
    text:
      "If the fault is Nova's or the network's, this stops servers that are running well. " +
      "The fence is still proved before any server moves.",
    danger: true,
  }),
  confirm_fence: (host) => ({
    label: "Confirm fence",
    title: `Is ${host} really off?`,
    text:
      "Its servers will be started elsewhere on your word alone. If it still runs, two copies " +
      "of each server will write to the same disks.",
    danger: true,
    typed: host,
  }),
  retry: (_, work) => ({
    label: "Retry",
    title: `Go on with ${work}?`,
    text: "It continues from the task that failed.",
  }),
  rebuild: (host) => ({
    label: "Rebuild servers",
    title: `Give up the disks on ${host}?`,
    text:
      "The servers that wait for this host are built anew from their images on other hosts. " +
      "Everything on their own disks is lost.",
    danger: true,
    typed: host,
  }),
  continue: (host) => ({
    label: "Continue",
    title: `Has your tool finished with ${host}?`,
    text: "If it has failed, the roll stops at this host.",
    fields: [forms.tick("succeeded", "It has succeeded", { value: true })],
    request: ({ succeeded, reason }) => ({ body: { continue: { succeeded, message: reason } } }),
  }),
  pause: (_, work) => ({
    label: "Pause",
    title: `Pause ${work}?`,
    text: "The hosts that it has begun are finished, and it begins no other until you resume it.",
  }),
  resume: (_, work) => ({
    label: "Resume",
    title: `Resume ${work}?`,
    text: "It begins the next host.",
  }),
  power_on: (host) => ({
    label: "Power on",
    title: `Power ${host} on?`,
    text: "Once it reports to Nova, the servers that went down with it are started.",
  }),
  release: (host) => ({
    label: "Release host",
    title: `Return ${host} to service?`,
    text:
      "It is powered on if it is off, and takes servers again once it reports to Nova. When a " +
      "failed host starts, it deletes any disks of its own that evacuated servers have left there.",
    fields: [
      forms.tick("bring_back", "Bring its servers back", {
        hint: "Those that a drain or a recovery took from it are migrated back.",
      }),
    ],
    request: (values) => ({ query: { bring_back: values.bring_back } }),
  }),
  drain: (host) => ({
    label: "Drain",
    title: `Drain ${host}?`,
    text: "Its servers are live-migrated, and it stays on maintenance until you release it.",
    fields: [forms.folded("How the servers move", migrationFields())],
    preview: () => drainPlan(host),
    request: (values) => ({ body: { drain: forms.filled(values) } }),
  }),
  fence_test: (host) => ({
    label: "Test fence",
    title: `Power ${host} off and on again?`,
    text: "This proves that its BMC is the right one. The host has no servers now.",
    danger: true,
  }),
  cancel: (_, work, kind) => ({
    label: "Cancel",
    verb: `Cancel ${work}`,
    title: `Cancel ${work}?`,
    text: CANCELLED[kind] ?? "It stops where it is. What it has done so far is not undone.",
    danger: true,
  }),
};

/** `subject` is {host, work, kind}, as `ORDERS` takes them. */
export function orderButton(name, told, { host, work, kind }, about) {
  const offer = told.actions.find((each) => each.name === name && each.available);
  if (!offer || !Object.hasOwn(ORDERS, name)) return null;
  const { label, danger } = ORDERS[name](host, work);
  function question() {
    const order = ORDERS[name](host, work, kind);
    async function run(values, api) {
      const path = offer.path.split("/").slice(2);
      const { job, recovery } = await api.instanceHa.send("POST", path, order.request?.(values));
      return job ? href("jobs", job.uuid) : href("recoveries", recovery.uuid);
    }
    return { ...order, run, done: `${capital(label)}: accepted.` };
  }
  return asking(label, question, { danger, about });
}

export const orderButtons = (told, subject) =>
  Object.keys(ORDERS).map((name) => orderButton(name, told, subject));

/** Says why a button that somebody may look for is not there. */
export function withheld(told) {
  const known = told.actions.filter((each) => !each.available && Object.hasOwn(ORDERS, each.name));
  const pairs = known.map((each) => [ORDERS[each.name]("", "").label, advice(each.reason)]);
  return pairs.length > 0 && h("details", h("summary", "What cannot be done now"), ui.facts(pairs));
}
