// Numbers, times and names as people read them.

import { now } from "./api.js";
import { h } from "./dom.js";

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** Masakari's own times are UTC and name no zone. */
export const instant = (text) => Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(text) ? text : `${text}Z`);

export const number = (value) => value.toLocaleString("en");

export const counted = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 120) return `${seconds} s`;
  if (minutes < 120) return `${minutes} min`;
  return hours < 48 ? `${hours} h` : `${Math.floor(hours / 24)} d`;
}

/** With tenths of a second, while those matter. */
export const span = (milliseconds) =>
  milliseconds < 120_000
    ? `${(Math.max(0, milliseconds) / 1000).toFixed(1)} s`
    : duration(milliseconds);

function time(text, shown) {
  const exact = new Date(instant(text)).toISOString();
  return h("time", { datetime: exact, title: exact }, shown);
}

export const age = (text) => text && time(text, duration(now() - instant(text)));

export const ago = (text) => text && time(text, `${duration(now() - instant(text))} ago`);

export const ZONE = CLOCK.resolvedOptions().timeZone;

/** In the reader's own zone, and with the date unless that is today's. */
export function clockText(at) {
  const day = DAY.format(at);
  return day === DAY.format(now()) ? CLOCK.format(at) : `${day} ${CLOCK.format(at)}`;
}

export const clock = (text) => text && time(text, clockText(instant(text)));

export const gibibytes = (bytes) => `${number(Math.round((bytes / 2 ** 30) * 10) / 10)} GiB`;

export const href = (...path) => `#/${path.map(encodeURIComponent).join("/")}`;

/** For a number of seconds that is read as a result, in its two largest units. */
export function elapsed(seconds) {
  const whole = Math.round(seconds);
  if (whole < 120) return `${seconds > 0 && seconds < 10 ? seconds.toFixed(1) : whole} s`;
  const [minutes, hours] = [Math.floor(whole / 60), Math.floor(whole / 3600)];
  if (minutes < 120) return `${minutes} min ${whole % 60} s`;
  return hours < 48
    ? `${hours} h ${minutes % 60} min`
    : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export const listed = (names) => new Intl.ListFormat("en-GB").format(names);

/** Names for a sentence, of which only the first few are spelt out. */
export const some = (names, most = 12) =>
  listed(names.length > most ? [...names.slice(0, most), `${names.length - most} more`] : names);

export const labelOf = (record) => record.name ?? record.uuid;

/** Any JSON value, in words. */
export function plain(value) {
  if (value == null || value === "") return "none";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map(plain).join(", ") || "none";
  if (typeof value !== "object") return `${value}`;
  const part = ([name, inner]) =>
    inner?.constructor === Object ? `${name}: (${plain(inner)})` : `${name}: ${plain(inner)}`;
  return Object.entries(value).map(part).join(", ") || "none";
}

const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const MARKED = new RegExp(
  [
    "`(?<command>(?:baremetal-ha|openstack|nova-manage) [^`]+)`",
    String.raw`(?<moment>\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?: UTC|Z|\+00:00)`,
    String.raw`\b(?<noun>[Rr]ecovery|[Jj]ob|[Rr]elease|[Dd]rain) (?<work>${UUID})`,
    String.raw` \(${UUID}\)`,
  ].join("|"),
  "g",
);

/** The service's sentences, with times in the reader's zone and links in place of UUIDs. */
export function prose(text) {
  const parts = [];
  let end = 0;
  for (const found of (text ?? "").matchAll(MARKED)) {
    const { command, moment, noun, work } = found.groups;
    const utc = moment?.replace(" ", "T");
    parts.push(text.slice(end, found.index));
    end = found.index + found[0].length;
    if (command) parts.push(h("code", command));
    else if (moment) parts.push(Number.isNaN(instant(utc)) ? found[0] : clock(utc));
    else if (work) {
      const target = href(/^r.cov/i.test(noun) ? "recoveries" : "jobs", work);
      parts.push(
        h(
          "a",
          { href: target },
          parts.at(-1).endsWith(" in ") ? `its own ${noun}` : `${noun} ${work.slice(0, 8)}`,
        ),
      );
    }
  }
  return [...parts, text?.slice(end)];
}

/** The present address with other parameters. */
export function address(query, changes) {
  const merged = Object.entries({ ...Object.fromEntries(query), ...changes });
  const text = new URLSearchParams(merged.filter(([, value]) => value)).toString();
  return (location.hash.split("?")[0] || "#/") + (text && `?${text}`);
}
