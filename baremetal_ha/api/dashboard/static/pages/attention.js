// What needs an operator, from both APIs, the most urgent first.

import { baremetal, failed, instanceHa, now, optional } from "../api.js";
import { h } from "../dom.js";
import { ago, capital, counted, href, instant } from "../format.js";
import { dismissAlarm } from "../orders.js";
import { spelt } from "../tones.js";
import { link, quiet } from "../widgets.js";

const SHOWN = 6;
const TONES = ["bad", "warn", "busy", "idle"];
// After this long, a member that is gone counts as retired.
const MOURNING = 24 * 3600_000;

export async function loadAttention() {
  const [alarms, protection, members] = await Promise.all([
    optional(instanceHa.get(["alarms"])),
    optional(instanceHa.get(["protection"])),
    optional(baremetal.get(["members"])),
  ]);
  return { alarms, protection, members };
}

export function fromAlarm(alarm) {
  const work = alarm.kind === "job failed" ? "jobs" : "recoveries";
  const subject = alarm.segment_uuid ? href("segments", alarm.segment_uuid) : href("services");
  return {
    key: alarm.uuid,
    tone: "bad",
    title: [alarm.host_name, spelt(alarm.kind)].filter(Boolean).join(": "),
    text: alarm.message,
    target: alarm.work_uuid ? href(work, alarm.work_uuid) : subject,
    since: alarm.created_at,
    action: dismissAlarm(alarm),
  };
}

/** Why a segment would not recover a host now, if so. */
export function hindrance(segment) {
  if (!segment.enabled) return ["disabled", "No failure in it is recovered."];
  if (segment.paused) return ["paused", "Its recoveries wait until it is resumed."];
  if (segment.observe) return ["observing", "It records what it would do, and does nothing."];
}

function* fromSegment(segment) {
  const about = (tone, title, text) => ({
    tone,
    title,
    text,
    target: href("segments", segment.uuid),
  });
  const [state, consequence] = hindrance(segment) ?? [];
  if (state) yield about("warn", `Segment ${segment.name} is ${state}`, consequence);
  const { fenced, "link suspended": suspended = 0, "bmc unreachable": dark = 0 } = segment.hosts;
  const hosts = (count) => `${counted(count, "host")} in ${segment.name}`;
  if (suspended + dark) {
    const text = "A BMC does not answer, or a link is not trusted.";
    yield about("warn", `${hosts(suspended + dark)} cannot be fenced`, text);
  }
  if (fenced) yield about("warn", `${hosts(fenced)} fenced`, "Held off until it is released.");
}

const fromWork = (kind) => (work) => ({
  key: work.uuid,
  tone: work.status === "error" ? "bad" : "busy",
  title: `${work.host_name}: ${work.kind ?? "recovery"} ${work.status === "error" ? "in error" : "under way"}`,
  text: work.awaiting ?? work.message,
  target: href(kind, work.uuid),
  since: work.created_at,
});

function* fromMembers({ members, unserved_nodes: unserved, low_disk: disk }, hasSegments) {
  const about = (tone, title, text, since) => ({ tone, title, text, since, target: "#/services" });
  // A disk that is only filling has an alarm. A full one may have had no room for that.
  if (disk?.full) yield about("bad", "The state disk is full", disk.message);
  if (disk?.full && disk.holds_database) return;
  if (unserved) {
    const text = "No running conductor has the driver and the conductor group.";
    yield about("bad", `${counted(unserved, "node")} without a conductor`, text);
  }
  if (hasSegments && !members.some((member) => member.role === "engine" && member.alive)) {
    yield about("bad", "No engine is running", "No failure is detected or recovered.");
  }
  for (const { alive, role, name, renewed_at: since } of members) {
    if (!alive && now() - instant(since) < MOURNING) {
      yield about("warn", `${capital(role)} ${name} is down`, "Its lease has ended.", since);
    }
  }
}

export function attentionItems({ alarms, protection, members }, fleet) {
  const items = failed(alarms) ? [] : alarms.alarms.map(fromAlarm);
  if (!failed(protection)) {
    const alarmed = new Set(items.map((item) => item.target));
    const works = ["recoveries", "jobs"].flatMap((kind) => protection[kind].map(fromWork(kind)));
    items.push(...works.filter((work) => !alarmed.has(work.target)));
    items.push(...protection.segments.flatMap((segment) => [...fromSegment(segment)]));
  }
  if (!failed(members)) items.push(...fromMembers(members, protection.segments?.length));
  const troubled = fleet.attention - fleet.concerns.held;
  if (troubled) {
    const { fault, failed: stopped, error } = fleet.concerns;
    const kinds = { "with a fault": fault, "in a failed state": stopped, "with an error": error };
    const text = Object.entries(kinds).filter(([, count]) => count);
    items.push({
      tone: fault + stopped ? "bad" : "warn",
      title: `${counted(troubled, "node")} in trouble`,
      text: `${text.map(([kind, count]) => `${count} ${kind}`).join(", ")}.`,
      target: "#/?concern=attention",
    });
  }
  return items.toSorted((a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone));
}

/** Silence about what could not be read must not pass for good news. */
export function blindSpots({ alarms, protection, members }) {
  const parts = Object.entries({ alarms, segments: protection, services: members });
  const unseen = parts.filter(([, answer]) => failed(answer));
  const names = new Intl.ListFormat("en").format(unseen.map(([name]) => name));
  return unseen.length > 0 && `This leaves out ${names}. ${unseen[0][1].message}`;
}

export function itemList(items) {
  const row = ({ key, tone, title, text, target, since, action }) =>
    h(
      `li.${tone}`,
      { key: key ?? title },
      h("div", link(target, title), " ", quiet(text)),
      quiet(ago(since)),
      action,
    );
  const rest = items.slice(SHOWN);
  return [
    h("ul.items", items.slice(0, SHOWN).map(row)),
    rest.length > 0 &&
      h("details", h("summary", `${rest.length} more`), h("ul.items", rest.map(row))),
  ];
}
