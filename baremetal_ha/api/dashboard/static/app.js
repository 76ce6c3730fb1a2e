// Starts the dashboard: who is signed in, the bar at the top, and which page the address names.

import { Refusal, dashboard, silenceBrowserPrompt } from "./api.js";
import { h, render } from "./dom.js";
import * as live from "./live.js";
import * as audit from "./pages/audit.js";
import * as brake from "./pages/brake.js";
import * as fleet from "./pages/fleet.js";
import * as hardware from "./pages/hardware.js";
import * as host from "./pages/host.js";
import * as node from "./pages/node.js";
import * as recoveries from "./pages/recoveries.js";
import * as reports from "./pages/reports.js";
import * as segment from "./pages/segment.js";
import * as segments from "./pages/segments.js";
import * as services from "./pages/services.js";
import { signIn } from "./pages/sign-in.js";
import { job, recovery } from "./pages/work.js";
import { keepingPlace } from "./places.js";
import { credentials, may, otherTabs, viewer } from "./session.js";
import { badge, button, empty, heading, quiet } from "./widgets.js";

const THEME = "baremetal-ha theme";
const RETRY = 3000;
const TYPED_IN = "input:not([type=checkbox]), dialog";
const SECTIONS = {
  Fleet: "#/",
  Segments: "#/segments",
  Recoveries: "#/recoveries",
  Hardware: "#/hardware",
  Reports: "#/reports",
  Audit: "#/audit",
  Services: "#/services",
};
// By the address's first part, with a slash if an identifier follows.
const PAGES = new Map([
  ["", [fleet, "Fleet"]],
  ["nodes/", [node, "Fleet"]],
  ["brake", [brake, "Fleet"]],
  ["segments", [segments, "Segments"]],
  ["segments/", [segment, "Segments"]],
  ["hosts/", [host, "Segments"]],
  ["recoveries", [recoveries, "Recoveries"]],
  ["recoveries/", [recovery, "Recoveries"]],
  ["jobs/", [job, "Recoveries"]],
  ["hardware", [hardware, "Hardware"]],
  ["reports", [reports, "Reports"]],
  ["audit", [audit, "Audit"]],
  ["services", [services, "Services"]],
]);
const NOWHERE = { load: () => Promise.reject(new Refusal("There is no such page.", 404)) };

// A section is offered if policy allows any of its rules. The others are for everybody.
const RULES = {
  Segments: ["segments:index"],
  Recoveries: ["notifications:index"],
  Hardware: ["os-hosts:index", "baremetal:baseline:get"],
  Audit: ["baremetal:audit:get", "audit:index"],
  Services: ["baremetal:conductor:get"],
};

const main = document.querySelector("main");
const root = document.documentElement;
const state = { settings: null, user: null, section: null, live: true, demo: null };

function route() {
  if (!state.user) return;
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [kind, id] = path.split("/");
  let [page, section] = PAGES.get(id ? `${kind}/` : kind) ?? [NOWHERE];
  let name;
  try {
    name = id && decodeURIComponent(id);
  } catch {
    page = NOWHERE;
  }
  state.section = section;
  drawBar();
  keepingPlace(() => live.open(page, name, new URLSearchParams(query.join("?"))));
}

function drawBar() {
  const { user, section } = state;
  const offered = Object.entries(SECTIONS).filter(([name]) => RULES[name]?.some(may) ?? true);
  const tabs = offered.map(([name, href]) =>
    h("a", { href, "aria-current": name === section && "page" }, name),
  );
  render(
    document.getElementById("top"),
    h("button.skip", { type: "button", onclick: () => main.focus() }, "Skip to the content"),
    h("span.brand", h("img", { src: "static/icon.svg", alt: "" }), "baremetal-ha"),
    user && h("nav", { "aria-label": "Sections" }, tabs),
    h(
      "div.tools",
      user && (state.live ? badge("ok", "Live") : badge("bad", "Not live")),
      user?.name && quiet([user.name, user.project].filter(Boolean).join(" in ")),
      h(
        "button",
        { type: "button", onclick: switchTheme },
        isDark() ? "Light theme" : "Dark theme",
      ),
      user?.name && button("Sign out", signOut),
    ),
  );
}

const system = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

/** Choosing the system's own theme goes back to following it. */
function switchTheme() {
  const dark = !isDark();
  root.dataset.theme = dark === system.matches ? "" : dark ? "dark" : "light";
  localStorage.setItem(THEME, root.dataset.theme);
  drawBar();
}

/** A link in a piece of advice opens its button's question, if that page offers the button. */
function followAdvice(event) {
  const link = event.target.closest("a[data-button]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const [target, label] = [link.getAttribute("href"), link.dataset.button];
  const find = () => [...main.querySelectorAll("button")].find((each) => each.key === label);
  event.preventDefault();
  history.pushState(null, "", target);
  document.querySelector("dialog")?.close();
  const press = () => location.hash === target && find()?.click();
  live.events.addEventListener("loaded", press, { once: true });
  route();
}

async function enter() {
  state.user = await dashboard.get(["user"]);
  viewer.rules = new Set(state.user.rules);
  state.demo?.show();
  route();
}

function askWho(reason) {
  live.close();
  credentials.forget();
  state.user = null;
  state.demo?.hide();
  drawBar();
  signIn(main, state.settings.auth_strategy, { reason, account: state.demo?.ACCOUNT, enter });
}

function signOut() {
  otherTabs.signOut();
  askWho();
}

async function start() {
  try {
    state.settings = await dashboard.get(["settings"]);
    if (state.settings.auth_strategy === "http_basic") silenceBrowserPrompt();
    if (state.settings.demo) state.demo = await import("./demo.js");
    if (credentials.known() || state.settings.auth_strategy === "noauth") return await enter();
    askWho();
    otherTabs.ask();
  } catch (error) {
    if (error.status === 401 && state.settings) {
      askWho();
      return otherTabs.ask();
    }
    render(main, heading({ title: "Not available" }), empty(error.message, " Trying again."));
    setTimeout(start, RETRY);
  }
}

live.events.addEventListener("loaded", ({ detail }) => {
  state.live = detail;
  drawBar();
});
live.events.addEventListener("signed-out", () => askWho("Your sign-in is no longer valid."));
otherTabs.events.addEventListener("answered", () => enter().catch(() => askWho()));
otherTabs.events.addEventListener("signed-out", () => askWho("You signed out in another tab."));
system.addEventListener("change", drawBar);
addEventListener("hashchange", route);
addEventListener("click", followAdvice);
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  const plain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (event.key !== "/" || !plain || !search || event.target.closest(TYPED_IN)) return;
  event.preventDefault();
  search.focus();
});

root.dataset.theme = localStorage.getItem(THEME) ?? "";
drawBar();
start();
