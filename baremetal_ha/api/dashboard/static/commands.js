// The service words its advice for a terminal. Here a command becomes the way to its button.

import { h } from "./dom.js";
import { href, prose } from "./format.js";

const NAME = String.raw`(\w[\w.@:+-]*)`;
// Each is [what follows `baremetal-ha`, the kind of page, the button there]. Any other stays as it is.
const KNOWN = [
  [`host release ${NAME}`, "hosts", "Release host"],
  [`host recover ${NAME}`, "hosts", "Recover"],
  [`host drain ${NAME}`, "hosts", "Drain"],
  [`host link ${NAME} NODE`, "hosts", "Link again"],
  [`host unlink ${NAME}`, "hosts", "Unlink"],
  [String.raw`host swap-links ${NAME} \S+`, "hosts", "Swap links"],
  [`host set ${NAME} --storage shared`, "hosts", "Change settings"],
  [`(?:explain|host show) ${NAME}`, "hosts"],
  [`recovery confirm-fence ${NAME}`, "hosts", "Confirm fence"],
  [`recovery approve-fence ${NAME}`, "hosts", "Approve fence"],
  [`recovery rebuild ${NAME}`, "hosts", "Rebuild servers"],
  [`job continue ${NAME}`, "jobs", "Continue"],
  [`segment resume ${NAME}`, "segments", "Resume segment"],
  [`segment start ${NAME}`, "segments", "Power hosts on"],
  [`segment capacity ${NAME}`, "segments"],
  ["brake release", "brake", "Release the brake"],
  ["brake show", "brake"],
  ["protect", "segments", "Protect hosts"],
].map(([words, ...rest]) => [new RegExp(`^baremetal-ha ${words}$`), ...rest]);
const WITHIN = /((?:^|\. )|\b[Rr]un )?[`"](baremetal-ha [^`"]+)[`"]/g;

/** A link to the page that does what the command does, or null. */
export function commandLink(command, { first = false } = {}) {
  const [pattern, kind, button] = KNOWN.find(([each]) => each.test(command)) ?? [];
  if (!pattern) return null;
  const [, name] = command.match(pattern);
  const the = first ? "The" : "the";
  if (name === "HOST")
    return button ? [h("b", button), " on the host's page"] : `${the} host's page`;
  const target = name ? href(kind, name) : href(kind);
  const attributes = { href: target, title: command, "data-button": button };
  return h("a", attributes, button ?? `${the} page of ${name ?? `the ${kind}`}`);
}

/** As `prose`, for the service's own advice. */
export function advice(text) {
  const parts = [];
  let end = 0;
  for (const found of (text ?? "").matchAll(WITHIN)) {
    const [whole, before = "", command] = found;
    const verb = /run/i.test(before);
    const link = commandLink(command, { first: !verb && (before !== "" || found.index === 0) });
    if (!link) continue;
    parts.push(prose(text.slice(end, found.index)));
    parts.push(before.replace("run", "use").replace("Run", "Use"), link);
    end = found.index + whole.length;
  }
  return [parts, prose(text?.slice(end))];
}
