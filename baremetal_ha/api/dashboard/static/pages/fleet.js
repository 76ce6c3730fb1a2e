import { enrollButtons } from "../actions/enroll.js";
import { nodeButtons } from "../actions/nodes.js";
import { baremetal, failed, instanceHa, optional } from "../api.js";
import { act } from "../ask.js";
import { h } from "../dom.js";
import { address, age, counted, href, labelOf, number, prose } from "../format.js";
import { refresh } from "../live.js";
import { replaceAddress } from "../places.js";
import { Selection } from "../selection.js";
import { power, stateBadge, stateTone } from "../tones.js";
import * as ui from "../widgets.js";
import { fromWork, healthPanel, isWatched, itemList, worksOf } from "./problems.js";

const PAGE = 50;
// The service takes so many UUIDs in one request.
const BATCH = 100;
const TYPING_PAUSE = 150;
const TONE_ORDER = ["bad", "warn", "busy", "ok", "ready", "idle"];

const selection = new Selection();
let typing = 0;

const filterOf = (query) => ({
  search: query.get("search"),
  provision_state: query.get("state"),
  concern: query.get("concern"),
});

async function pageOf(query) {
  const asked = { ...filterOf(query), offset: query.get("offset"), limit: PAGE };
  const found = await baremetal.get(["fleet", "nodes"], asked);
  if (found.nodes.length || !found.matches) return found;
  // The page has emptied, as when its nodes have left the state that it lists.
  query.set("offset", Math.floor((found.matches - 1) / PAGE) * PAGE);
  replaceAddress(address(query, {}));
  return baremetal.get(["fleet", "nodes"], { ...asked, offset: query.get("offset") });
}

/** The buttons must fit the selected nodes as they are now, also those on other pages. */
async function updateSelection(shown) {
  const others = selection.rows.filter((node) => !shown.some(({ uuid }) => uuid === node.uuid));
  for (let start = 0; start < others.length; start += BATCH) {
    const batch = others.slice(start, start + BATCH);
    const asked = { uuids: batch.map((node) => node.uuid).join(","), limit: BATCH };
    const { nodes: found } = await baremetal.get(["fleet", "nodes"], asked);
    selection.update(found);
    const gone = batch.filter((node) => !found.some(({ uuid }) => uuid === node.uuid));
    if (gone.length) selection.set(gone, false);
  }
}

export async function load(visit) {
  const { query } = visit;
  const search = query.get("search");
  // Remembered for a moment, so that typing a search asks only for the nodes.
  const briefly = (key, request) => visit.cached(key, 0.9, request);
  const [whole, told, protection, found, narrowed] = await Promise.all([
    briefly("fleet", () => baremetal.get(["fleet"])),
    briefly("health", () => baremetal.get(["health"])),
    briefly("protection", () => instanceHa.get(["protection"])),
    optional(pageOf(query)),
    search && optional(baremetal.get(["fleet"], { search })),
  ]);
  if (failed(whole)) throw whole;
  selection.update(found.nodes ?? []);
  await visit.cached("selection", 3, () => updateSelection(found.nodes ?? []));
  return { fleet: whole.fleet, counts: narrowed?.fleet ?? whole.fleet, told, protection, found };
}

export const hurried = ({ fleet, protection }) =>
  fleet.concerns.busy > 0 || worksOf(protection).length > 0;

export function view({ fleet, counts, told, protection, found }, { query }) {
  const segments = protection.segments ?? [];
  const watched = segments.filter(({ uuid }) => isWatched(told.health?.problems, uuid));
  const guarded = watched.reduce((sum, each) => sum + (each.hosts.protected ?? 0), 0);
  const figures = [
    counted(fleet.total, "node") + (fleet.project ? ` of project ${fleet.project}` : ""),
    fleet.total > 0 && `${number(fleet.power["power on"] ?? 0)} powered on`,
    segments.length > 0 && counted(guarded, "protected host"),
  ];
  const segmentOf = (work) => segments.find(({ uuid }) => uuid === work.segment_uuid);
  const troubled = new Set(told.health?.problems.map((problem) => problem.work_uuid));
  const works = worksOf(protection).filter((work) => !troubled.has(work.uuid));
  return [
    ui.heading({
      title: "Fleet",
      badges: ui.quiet(figures.filter(Boolean).join(" · ")),
      actions: enrollButtons(),
    }),
    failed(told)
      ? ui.callout("warn", h("p.lead", "It is not known whether all is well."), told.message)
      : healthPanel(told.health),
    works.length > 0 &&
      ui.panel("Under way", itemList(works.map((work) => fromWork(work, segmentOf(work))))),
    ui.panel(
      "Nodes",
      fleet.total
        ? [states(counts, query), ui.unlessFailed(found, () => nodes(found, query))]
        : ui.empty(nothing(fleet)),
      fleet.total > 0 && search(query, found),
    ),
    bulkBar(found, query),
  ];
}

const nothing = ({ project }) =>
  project
    ? `Project ${project} owns and leases no node. To see every node of the site, sign in with ` +
      "the project left empty, which gives system scope."
    : "No node is enrolled. Add one, import a sheet of them, or scan for their BMCs.";

function search(query, found) {
  function oninput({ target }) {
    query.set("search", target.value);
    query.delete("offset");
    replaceAddress(address(query, {}));
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_PAUSE);
  }
  const input = h("input", {
    type: "search",
    "aria-label": "Search nodes",
    "aria-keyshortcuts": "/",
    placeholder: "Name, state, MAC, BMC, owner…",
    maxlength: 255,
    spellcheck: "false",
    value: query.get("search"),
    oninput,
  });
  const count = failed(found) ? "" : counted(found.matches, "match", "matches");
  return h("search", h("span.unseen", { role: "status" }, query.get("search") && count), input);
}

function states(fleet, query) {
  const rank = ([state]) => TONE_ORDER.indexOf(stateTone(state));
  // The chosen state keeps its chip, or there would be no way to unchoose it.
  const chosenState = query.has("state") && { [query.get("state")]: 0 };
  const counts = Object.entries({ ...chosenState, ...fleet.states }).sort(
    (a, b) => rank(a) - rank(b) || a[0].localeCompare(b[0]),
  );
  function chip(parameter, value, tone, count, text = value) {
    const chosen = query.get(parameter) === value;
    const cleared = { state: null, concern: null, offset: null };
    const target = address(query, { ...cleared, [parameter]: chosen ? null : value });
    const attributes = { key: value, href: target, "aria-current": chosen && "true" };
    return (count > 0 || chosen) && h("a.chip", attributes, ui.tally(tone, count, text));
  }
  const present = counts.filter(([, count]) => count);
  return h(
    "div.states",
    ui.proportions(present.map(([state, count]) => [stateTone(state), count])),
    h(
      "nav.chips",
      { "aria-label": "Filters" },
      counts.map(([state, count]) => chip("state", state, stateTone(state), count)),
      h("span.gap"),
      chip("concern", "attention", "bad", fleet.attention, "to look at"),
      chip("concern", "maintenance", "idle", fleet.concerns.maintenance, "in maintenance"),
    ),
  );
}

function note(node) {
  const because = (tone, word, reason) => [h(`b.word.${tone}`, word), " ", reason];
  switch (node.concern) {
    case "held":
      return because("warn", "Held off", `as the machine of host ${node.protected_host}`);
    case "fault":
      return because("bad", node.fault, node.maintenance_reason);
    case "unreachable":
      return because("bad", `Host ${node.protected_host} cannot be fenced`, node.bmc_error);
    case "maintenance":
      return because("idle", "Maintenance", node.maintenance_reason);
    case "failed":
    case "error":
      return prose(node.last_error);
    case "busy":
      return node.step && ui.quiet(`Step ${node.step}`);
    default:
      if (node.host_job) return `Host ${node.protected_host} is in a ${node.host_job} job`;
      if (node.protected_host) return ui.quiet(`Machine of host ${node.protected_host}`);
      return ui.quiet(node.instance_name ?? node.instance_uuid);
  }
}

function nodes({ nodes: page, matches }, query) {
  if (!page.length) return ui.empty("No node matches. ", ui.link("#/", "Show all."));
  const offset = Number(query.get("offset"));
  const turn = (text, to) => ui.turn(text, query, { offset: Math.max(0, to) });
  const columns = [
    page.some((node) => node.actions.length) && selection.column(page),
    ["Node", (node) => ui.link(href("nodes", node.uuid), labelOf(node)), "name"],
    ["State", (node) => stateBadge(node.provision_state), "plain"],
    ["For", (node) => ui.quiet(age(node.provision_updated_at)), "figure"],
    ["Power", (node) => power(node.bmc_error ? null : node.power_state, node.target_power_state)],
    ["Class", (node) => node.resource_class, "minor"],
    ["Driver", (node) => ui.quiet(node.driver), "minor"],
    ["Note", (node) => h("div.clamp", note(node)), "prose"],
  ];
  return [
    ui.table(page, columns.filter(Boolean)),
    ui.pager(
      ui.quiet(`${number(offset + 1)} to ${number(offset + page.length)} of ${number(matches)}`),
      offset > 0 && turn("Previous", offset - PAGE),
      offset + page.length < matches && turn("Next", offset + PAGE),
    ),
  ];
}

async function selectEveryMatch(query) {
  for (let offset = 0; ;) {
    const found = await baremetal.get(["fleet", "nodes"], {
      ...filterOf(query),
      offset,
      limit: 500,
    });
    selection.set(found.nodes, true);
    offset += found.nodes.length;
    if (!found.nodes.length || offset >= found.matches) return;
  }
}

function bulkBar(found, query) {
  const chosen = selection.rows;
  if (!chosen.length) return null;
  const all = () => act(() => selectEveryMatch(query));
  const forget = (node) => selection.set([node], false);
  return h(
    "section.bulk",
    { key: "bulk", "aria-label": "Selection" },
    ui.buttons(
      h("b", { role: "status" }, `${number(chosen.length)} selected`),
      found.matches > chosen.length && ui.button(`Select all ${number(found.matches)}`, all),
      ui.button("Clear", () => selection.clear()),
    ),
    ui.buttons(nodeButtons(chosen, { without: ["adopt", "force_reboot"], forget })),
  );
}
