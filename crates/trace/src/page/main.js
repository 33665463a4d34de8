// The page as a whole: its header and summary, the controls, the keys and the address.

import { drawCharts } from "./charts.js";
import { drawDiagram } from "./diagram.js";
import { button, byId, el, fill, set } from "./dom.js";
import { TABS, block, drawInspector } from "./inspector.js";
import { amount, duration, keyNames, locale, money, say, switchLanguage } from "./labels.js";
import { MARKS, childOf, partsOf, runs, seek, startOf, textAt } from "./run.js";
/** @import { Frame, Run } from "./run.js" */

let [shown, current, currentTab] = [runs[0], 0, TABS[0]];
/** @type {(() => void)[]} */
let views = [];
let addressTimer = 0;
const helpDialog = /** @type {HTMLDialogElement} */ (byId("help"));

/** @param {number} at */
function goTo(at) {
  if (!shown.frames[at]) return;
  current = at;
  views.forEach((update) => update());
  // Browsers ration changes of address, which a held key would use up.
  clearTimeout(addressTimer);
  addressTimer = window.setTimeout(() => history.replaceState(null, "", `#${runs.indexOf(shown)}/${current}/${currentTab}`), 200);
}

/** @param {string} tab */
function chooseTab(tab) {
  currentTab = tab;
  goTo(current);
}

/**
 * @param {number} way
 * @param {(frame: Frame) => unknown} test
 */
function jump(way, test) {
  const found = seek(shown, current, way, test);
  goTo(found);
  return found >= 0;
}

/**
 * Shows another run. Coming out of a sub-agent lands on the call that it served.
 * @param {number} place
 */
function openRun(place) {
  let from = shown;
  while (from.parent !== null && from.parent !== place) from = runs[from.parent];
  const run = runs[place];
  drawRun(run, Math.max(0, run.frames.findIndex((frame) => childOf(run, frame) === runs.indexOf(from))));
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

/** @param {Run} run */
function drawHeader(run) {
  const crumbs = [el("code", "", run.id)];
  for (let place = run.parent; place !== null; place = runs[place].parent) {
    const parent = place;
    crumbs.unshift(button("crumb", () => openRun(parent), `← ${runs[parent].id}`));
  }
  const translate = () => {
    switchLanguage();
    drawRun(shown, current);
    byId("language").focus();
  };
  const began = new Date(run.began).toLocaleString(locale(), { dateStyle: "medium", timeStyle: "short" });
  const facts = [run.model, began, run.fork && say("forked", `${run.fork[0]} · ${say("stepN", run.fork[1])}`)];
  fill(byId("top"), [
    el("strong", "", "Windlass"),
    ...crumbs,
    el("span", "facts", facts.filter(Boolean).join(" · ")),
    set(button("quiet", translate, say("language")), { id: "language" }),
    set(button("quiet", switchTheme, "◐"), { id: "theme", "aria-label": say("theme"), title: say("theme") }),
    button("quiet", () => helpDialog.showModal(), say("keys")),
  ]);
  const keys = keyNames().flatMap((name) => [el("dt", "", ...name.slice(4).split(" ").map((key) => el("kbd", "", key))), el("dd", "", say(name))]);
  fill(helpDialog, [el("h2", "", say("keys")), el("dl", "", ...keys), button("", () => helpDialog.close(), say("close"))]);
}

/** @param {Run} run */
function drawSummary(run) {
  const last = run.frames[run.frames.length - 1];
  const [input, , output, cost, calls] = last.total;
  const stat = (/** @type {string} */ name, /** @type {string} */ value) => el("div", "", el("dt", "", say(name)), el("dd", "", value));
  const [task = ""] = partsOf(run.frames[0], "text");
  const outcome = [...partsOf(last, "detail"), ...partsOf(last, "answer")].join("\n");
  const tone = { answered: "good", failed: "error", unverified: "error" }[run.reason ?? ""] ?? "stall";
  const ending = el("span", `badge ${tone}`, say(run.reason ? `reason.${run.reason}` : "unfinished"));
  document.title = `${task.slice(0, 60)} · Windlass`;
  fill(byId("summary"), [
    el(
      "div",
      "story",
      el("h1", "", button("", () => goTo(0), task.slice(0, 400))),
      button("outcome", () => goTo(run.frames.length - 1), ending, run.reason && block(outcome.slice(0, 600), "prose")),
      ...partsOf(last, "receipt").map((receipt) => el("p", "receipt", receipt)),
    ),
    el(
      "dl",
      "stats",
      stat("steps", amount(run.steps)),
      stat("calls", amount(calls)),
      stat(run.estimated ? "estimated" : "tokens", amount(input + output)),
      cost !== null && stat("cost", money(cost)),
      stat("time", duration(last.at)),
    ),
  ]);
}

/** @param {Run} run */
function drawControls(run) {
  const back = set(button("", () => goTo(current - 1), `← ${say("back")}`), { id: "back" });
  const next = set(button("primary", () => goTo(current + 1), `${say("next")} →`), { id: "next" });
  const steps = run.frames[run.frames.length - 1].step;
  const step = set(el("input", ""), { id: "step", type: "number", min: 0, max: steps });
  step.onchange = () => goTo(startOf(run, Math.min(Math.max(Math.round(Number(step.value)), 0), steps)));
  const search = set(el("input", ""), { id: "search", type: "search", placeholder: say("search"), "aria-label": say("search") });
  search.oninput = () => search.setCustomValidity("");
  search.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !search.value) return;
    const has = (/** @type {string} */ text) => text.toLowerCase().includes(search.value.toLowerCase());
    const isFound = jump(event.shiftKey ? -1 : 1, (frame) => has(frame.subject) || frame.parts.some((part) => has(textAt(part[1]))));
    search.setCustomValidity(isFound ? "" : say("noMatch"));
    search.reportValidity();
  };
  const marks = Object.entries(MARKS).map(([mark, sign]) => {
    const count = run.frames.filter((frame) => frame.mark === mark).length;
    const chip = button(`chip ${mark}`, () => jump(1, (frame) => frame.mark === mark), el("i", "sign", sign), String(count));
    return count > 0 && set(chip, { title: say(mark), "aria-label": `${say(mark)} ${count}` });
  });
  fill(byId("controls"), [back, next, el("label", "", say("step"), step, `/ ${steps}`), ...marks, search]);
  return () => {
    set(back, { "aria-disabled": current === 0 });
    set(next, { "aria-disabled": current === run.frames.length - 1 });
    step.value = String(run.frames[current].step);
  };
}

/**
 * @param {Run} run
 * @param {number} at
 */
function drawRun(run, at) {
  shown = run;
  document.documentElement.lang = locale();
  drawHeader(run);
  drawSummary(run);
  const inspect = drawInspector(run, { go: goTo, open: openRun, choose: chooseTab });
  const moves = [drawCharts(run, goTo), drawDiagram(run, goTo)];
  views = [drawControls(run), () => inspect(current, currentTab), () => moves.forEach((move) => move(current))];
  goTo(run.frames[at] ? at : 0);
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
  ArrowRight: () => goTo(current + 1),
  ArrowLeft: () => goTo(current - 1),
  ArrowDown: () => goTo(current + 1),
  ArrowUp: () => goTo(current - 1),
  "]": () => goTo(startOf(shown, shown.frames[current].step + 1)),
  "[": () => goTo(startOf(shown, shown.frames[Math.max(0, current - 1)].step)),
  Home: () => goTo(0),
  End: () => goTo(shown.frames.length - 1),
  e: () => jump(1, (frame) => frame.mark === "error"),
  E: () => jump(-1, (frame) => frame.mark === "error"),
  m: () => jump(1, (frame) => frame.mark),
  M: () => jump(-1, (frame) => frame.mark),
  ...Object.fromEntries(TABS.map((tab, k) => [k + 1, () => chooseTab(tab)])),
  i() {
    const child = childOf(shown, shown.frames[current]);
    if (typeof child === "number") openRun(child);
  },
  o: () => shown.parent !== null && openRun(shown.parent),
  g: () => /** @type {HTMLInputElement} */ (byId("step")).select(),
  "/": () => byId("search").focus(),
  "?": () => helpDialog.showModal(),
};

document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || helpDialog.open) return;
  if (target instanceof HTMLInputElement) {
    if (key === "Escape" || (key === "Enter" && target.id === "step")) byId("diagram").focus();
    return;
  }
  // Up and down scroll, except in the diagram.
  if (!Object.hasOwn(KEYS, key) || (/^Arrow(Up|Down)$/.test(key) && target !== byId("diagram"))) return;
  event.preventDefault();
  KEYS[key]();
};

function followAddress() {
  const [run, at, tab] = location.hash.slice(1).split("/");
  currentTab = TABS.includes(tab) ? tab : TABS[0];
  drawRun(runs[Number(run)] ?? runs[0], Number(at));
}

window.onhashchange = followAddress;
followAddress();
