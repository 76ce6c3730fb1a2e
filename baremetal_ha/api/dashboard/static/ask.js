// Carries an action out, and says how it went. Nearly every one asks first.

import { Refusal, signed } from "./api.js";
import { advice } from "./commands.js";
import { h, holdFocus, render } from "./dom.js";
import { counted, prose } from "./format.js";
import * as forms from "./forms.js";
import { events, reload } from "./live.js";
import { button } from "./widgets.js";

const NOTICE_LIFETIME = 6000;
const AT_ONCE = 4;
const PROBLEMS_SHOWN = 20;

const notice = document.getElementById("notice");
let fading = 0;

const dismiss = () => render(notice);

/** A refusal stays until it is dismissed, or until the reader leaves the page that it is about. */
function tell(tone, text) {
  clearTimeout(fading);
  render(
    notice,
    h(`div.callout.${tone}`, h("p", text), tone === "bad" && button("Close", dismiss)),
  );
  if (tone !== "bad") fading = setTimeout(dismiss, NOTICE_LIFETIME);
}

/** For what needs no second thought, or must read something before it can ask. */
export async function act(run, done) {
  const place = location.hash;
  try {
    await run();
    if (done && place === location.hash) tell("ok", done);
  } catch (error) {
    if (error.status === undefined) throw error;
    if (place === location.hash) tell("bad", error.message);
  }
  if (done) await reload();
}

/** A refusal with a line for each thing that is wrong. */
export const refusalOf = (message, problems) =>
  Object.assign(new Refusal(message, 400), { problems });

/**
 * Returns a function that does `work` for every item, a few at a time. It fails if any does, and
 * when it is called again it leaves out those that have succeeded.
 */
export function forEach(items, nameOf, work) {
  const left = new Set(items);
  return async (values, api, progress) => {
    const [queue, problems] = [[...left], []];
    async function worker() {
      for (let item; (item = queue.shift());) {
        try {
          await work(item, values, api);
          left.delete(item);
        } catch (error) {
          if (items.length === 1) throw error;
          problems.push(`${nameOf(item)}: ${error.message}`);
        }
        if (items.length > 1) progress(`${items.length - left.size} of ${items.length} done.`);
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, worker));
    const tally = `${items.length - left.size} of ${items.length} done.`;
    if (left.size) throw refusalOf(`${tally} Another try sends only the rest.`, problems.sort());
  };
}

/**
 * - `run(values, api, progress)` does it. If it returns an address, that page is opened.
 * - `done` is the notice afterwards, or a function that gives it.
 * - `typed` is a name that must be typed out, for what can destroy data.
 * - `check(values)` shows what would happen, and has to pass before `run` is offered.
 * - `preview()` shows more, as soon as it is known.
 * Every question takes a reason for the audit, which is among the values as `reason`.
 */
export function ask(question) {
  const { title, text, verb, run, done, danger = true, typed, check, preview } = question;
  const own = (question.fields ?? []).flat().filter(Boolean);
  const reason = forms.text("reason", "Reason", { placeholder: "optional", maxlength: 200 });
  const proof = typed && forms.text("typed", ["Type ", h("code", typed), " to confirm"]);
  const fields = [...own, reason];
  const [outlook, status] = [h("div.outlook"), h("p.quiet", { role: "status" })];
  const complaint = h("div.complaint", { role: "alert" });
  const submit = h("button.solid", { type: "submit" });
  const back = button("Go back", () => dialog.close());
  const refocus = holdFocus();
  let edits = 0;
  let checked = !check;

  function setStage() {
    render(submit, checked ? verb : "Check");
    submit.classList.toggle("danger", checked && danger);
    if (proof) proof.element.hidden = !checked;
  }

  function oninput({ target }) {
    if (!check || ["reason", "typed"].includes(target.name)) return;
    [checked, edits] = [false, edits + 1];
    render(outlook);
    setStage();
  }

  /** The service shares its checks with the commands, so its messages name their flags. Ours name `{fields}`. */
  const inOurWords = (message) =>
    message.replace(/--[a-z-]+[a-z]|\{\w+\}/g, (flag) => {
      const named = forms
        .flattened(own)
        .find((each) => [each.flag, `{${each.name}}`].includes(flag));
      return named ? `“${named.label}”` : flag;
    });

  function complain({ message, problems = [] }) {
    const more = problems.length - PROBLEMS_SHOWN;
    const shown = problems.slice(0, PROBLEMS_SHOWN).map((each) => h("li", prose(inOurWords(each))));
    render(
      complaint,
      h("p", advice(inOurWords(message))),
      shown.length > 0 && h("ul", shown, more > 0 && h("li", `${counted(more, "more problem")}.`)),
    );
    complaint.scrollIntoView({ block: "nearest" });
  }

  async function proceed() {
    const [values, before] = [await forms.valuesOf(fields), edits];
    if (!checked) {
      render(status, "Checking…");
      const shown = await check(values, inOurWords);
      if (edits !== before) return;
      checked = true;
      render(outlook, shown);
      setStage();
      // So that a second press of Enter does no harm.
      (proof ? proof.element.querySelector("input") : back).focus();
      outlook.scrollIntoView();
      return;
    }
    if (typed && proof.read() !== typed) {
      proof.element.querySelector("input").focus();
      throw new Refusal("That is not the name. Nothing was sent.", 400);
    }
    const place = location.hash;
    render(status, "Sending…");
    const next = await run(values, signed(values.reason), (news) => render(status, news));
    const waited = dialog.open;
    dialog.close();
    const report = () => done && tell("ok", typeof done === "function" ? done() : done);
    if (waited && typeof next === "string" && next.startsWith("#/") && next !== place) {
      // After the old page's notices have been cleared.
      addEventListener("hashchange", report, { once: true });
      location.hash = next;
    } else if (place === location.hash) report();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    submit.ariaDisabled = "true";
    render(complaint);
    try {
      await proceed();
    } catch (error) {
      if (error.status === undefined) console.error(error);
      if (dialog.open) complain(error);
      else tell("bad", [title, " ", error.message, " ", error.problems?.[0]]);
    }
    render(status);
    submit.ariaDisabled = null;
    await reload();
  }

  const dialog = h(
    check || preview ? "dialog.wide" : "dialog",
    {
      role: !own.length && "alertdialog",
      "aria-labelledby": "question",
      "aria-describedby": "consequence",
    },
    h(
      "form",
      { onsubmit, oninput },
      h("h2", { id: "question" }, title),
      h("p", { id: "consequence" }, text),
      own.map((each) => each.element),
      outlook,
      proof && proof.element,
      reason.element,
      status,
      complaint,
      h("div.actions", back, submit),
    ),
  );
  setStage();
  // A field that is wrong cannot take the focus while it is folded away.
  const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");
  dialog.addEventListener("invalid", unfold, true);
  dialog.addEventListener("close", () => {
    dialog.remove();
    refocus();
  });
  const first = [own.find((each) => !each.inner), checked && proof, question.explains && reason];
  const start = first.find(Boolean)?.element.querySelector("input, select, textarea");
  (start ?? back).autofocus = true;
  withdraw();
  dismiss();
  document.body.append(dialog);
  dialog.showModal();
  if (!preview) return;
  render(outlook, h("p.quiet", "Working out what would happen…"));
  preview().then(
    (shown) => render(outlook, shown),
    (error) => render(outlook, h("p.complaint", prose(error.message))),
  );
}

/** A button whose question may have to read something first. `question` is a function. */
export const asking = (label, question, options) =>
  button(
    label,
    () =>
      act(async () => {
        const place = location.hash;
        const prepared = await question();
        if (place === location.hash)
          ask({ verb: label, danger: Boolean(options?.danger), ...prepared });
      }),
    options,
  );

function withdraw() {
  document.querySelector("dialog")?.close();
}

addEventListener("hashchange", withdraw);
events.addEventListener("left", dismiss);
events.addEventListener("signed-out", withdraw);
