// Remembers where the reader was on each page, for Back and for the link to a page's parent.

import { h } from "./dom.js";

const main = document.querySelector("main");
// By address: how far it was scrolled, and the link that had the focus.
const places = new Map();
// By page: its last address, with the search and the paging.
const addresses = new Map();
const normal = (hash) => hash || "#/";
let present = normal(location.hash);

history.scrollRestoration = "manual";

/** Leads to a list as the reader left it. */
export const parentLink = (page, text) => h("a", { href: addresses.get(page) ?? page }, text);

/** Changes the address without adding to the history, as for each letter of a search. */
export function replaceAddress(hash) {
  history.replaceState(history.state, "", hash);
  present = hash;
}

/** `open` draws the page of the new address. */
export async function keepingPlace(open) {
  const focused = document.activeElement;
  const link = main.contains(focused) && focused.getAttribute("href");
  const [left, entered] = [present, normal(location.hash)];
  if (left !== entered) places.set(left, { top: scrollY, link });
  addresses.set(left.split("?")[0], left);
  present = entered;
  // An entry that has been shown before is marked, so one without a mark is new.
  const returning = history.state !== null || Boolean(focused.closest(".parent"));
  const paged = focused.closest(".pager")?.closest(".panel");
  history.replaceState("shown", "");

  await open();
  if (present !== entered) return;
  const place = returning && places.get(entered);
  if (!place) return paged?.scrollIntoView();
  scrollTo(0, place.top);
  const links = [...main.querySelectorAll("a")];
  links.find((each) => each.getAttribute("href") === place.link)?.focus({ preventScroll: true });
}
