// How urgent each of the API's words is.

import { badge, quiet } from "./widgets.js";

export function stateTone(state) {
  if (state === "error" || state.endsWith("failed")) return "bad";
  if (state === "rescue" || state.endsWith("hold")) return "warn";
  if (state === "active") return "ok";
  if (state === "available") return "ready";
  return ["enroll", "manageable"].includes(state) ? "idle" : "busy";
}

export const STATUS_TONES = {
  new: "busy",
  running: "busy",
  ongoing: "busy",
  pending: "idle",
  ignored: "idle",
  cancelled: "idle",
  finished: "ok",
  succeeded: "ok",
  error: "bad",
  failed: "bad",
};

// The most urgent comes first.
export const PROTECTION_TONES = {
  down: "bad",
  "link suspended": "bad",
  "bmc unreachable": "bad",
  "being fenced": "busy",
  fenced: "warn",
  "not linked": "warn",
  maintenance: "idle",
  protected: "ok",
};

export const SEVERITY_TONES = { critical: "bad", warning: "warn", notice: "idle" };

export const UNFINISHED = ["new", "running", "error"];

export const spelt = (word) => word.replace("bmc", "BMC");

export const stateBadge = (state) => badge(stateTone(state), state);

export const statusBadge = (status) => badge(STATUS_TONES[status] ?? "idle", status);

/** Its tone and its words. A host that nothing would recover now is not called protected. */
export const standingOf = (standing, watched) =>
  standing === "protected" && !watched
    ? ["idle", "not watched"]
    : [PROTECTION_TONES[standing] ?? "warn", spelt(standing)];

export const protectionBadge = (standing, watched) => badge(...standingOf(standing, watched));

export function power(state, target) {
  const short = (text) => text.replace("power ", "");
  if (target) return badge("busy", `${short(state ?? "unknown")} → ${short(target)}`);
  return state === "power on" ? "on" : quiet(short(state ?? "unknown"));
}
