// The frame at hand: its details, its context, its step's diff, and the budgets and plan after it.

import { subjectOf } from "./diagram.js";
import { button, byId, el, fill, set } from "./dom.js";
import { amount, duration, money, say } from "./labels.js";
import { childOf, contextWithNews, diffsOf, entryAt, isStepRequest, limitsOf, partyOf, planOf, startOf, textAt } from "./run.js";
/** @import { Child } from "./dom.js" */
/** @import { Frame, Go, Run } from "./run.js" */

export const TABS = ["details", "context", "changes"];
/** How much is laid out at once, so that a huge text or context never holds the page up. */
const CHARACTERS = 40_000;
const ITEMS = 300;
const ENTRIES = 60;
const PROSE = ["text", "reasoning", "answer", "summary", "question"];

/**
 * The first `batch` of `count` things, and a button for the next.
 * @param {number} count
 * @param {number} batch
 * @param {(from: number, to: number) => Child[]} make
 * @param {number} [from]
 * @returns {DocumentFragment}
 */
function paged(count, batch, make, from = 0) {
  const to = Math.min(count, from + batch);
  const more = button("more", () => more.replaceWith(paged(count, batch, make, to)), say("more", amount(count - to)));
  const fragment = document.createDocumentFragment();
  for (const child of [...make(from, to), to < count && more]) if (child) fragment.append(child);
  return fragment;
}

/**
 * @param {string} text
 * @param {string} [classes]
 */
export function block(text, classes = "code") {
  // A cut must not fall inside a surrogate pair.
  const edge = (/** @type {number} */ at) => at + Number(/[\udc00-\udfff]/.test(text.charAt(at)));
  return el("pre", classes, paged(text.length, CHARACTERS, (from, to) => [text.slice(edge(from), edge(to))]));
}

/** @param {string} diff */
function diffBlock(diff) {
  // The lines left in a hunk tell a removed `-- comment` from a file's `--- name`.
  let [before, after, removed, added] = [0, 0, 0, 0];
  const lines = diff.replace(/\n$/, "").split("\n").map((text) => {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) [before, removed, after, added] = hunk.slice(1).map((number) => Number(number ?? 1));
    if (hunk || text.startsWith("\\")) return { kind: "hunk", text, numbers: ["", ""] };
    if (removed <= 0 && added <= 0) return { kind: "file", text, numbers: [] };
    const [isOld, isNew] = [text[0] !== "+", text[0] !== "-"];
    [removed, added] = [removed - Number(isOld), added - Number(isNew)];
    return { kind: isOld && isNew ? "" : isNew ? "plus" : "minus", text, numbers: [isOld ? `${before++}` : "", isNew ? `${after++}` : ""] };
  });
  const line = (/** @type {typeof lines[0]} */ { kind, text, numbers }) =>
    el("div", kind, ...numbers.map((number) => el("i", "", number)), el("span", "", text));
  return el("div", "diff", paged(lines.length, ITEMS, (from, to) => lines.slice(from, to).map(line)));
}

/**
 * One entry of a context, whose text is laid out when it is opened.
 * @param {{place: number, isNew: boolean}} entry
 * @param {boolean} isOpen
 */
function entryView({ place, isNew }, isOpen) {
  const [role, subject, text, failed] = entryAt(place);
  const gist = el("span", "gist", textAt(text).slice(0, 200));
  const summary = el("summary", "", el("b", "", `${say(`role.${role}`)} ${subject}`), isNew && el("span", "tag", say("new")), gist);
  const party = { reply: "model", result: "tool", user: "user" }[role] ?? "harness";
  const view = el("details", `entry ${party} ${failed ? "error" : ""} ${isNew ? "new" : ""}`, summary);
  const expand = () => view.open && view.childElementCount === 1 && view.append(block(textAt(text)));
  view.open = isOpen;
  view.ontoggle = expand;
  expand();
  return view;
}

/**
 * @param {Run} run
 * @param {number} at
 * @param {(run: number) => void} open
 */
function detailsPane(run, at, open) {
  const frame = run.frames[at];
  const child = childOf(run, frame);
  const part = (/** @type {Frame["parts"][0]} */ [heading, place]) => {
    const text = textAt(place);
    const body = heading === "diff" ? diffBlock(text) : block(text, PROSE.includes(heading) ? `prose ${heading}` : "code");
    return el("section", "", el("h3", "", say(`part.${heading}`)), body);
  };
  const isRequest = isStepRequest(frame);
  const news = isRequest ? contextWithNews(run, at).filter((entry) => entry.isNew) : frame.added.map((place) => ({ place, isNew: true }));
  const entries = paged(news.length, ENTRIES, (from, to) => news.slice(from, to).map((entry) => entryView(entry, isRequest && news.length <= 4)));
  const added = news.length > 0 && el("section", "", el("h3", "", say(isRequest ? "sinceLast" : "added")), entries);
  const parts = paged(frame.parts.length, ENTRIES, (from, to) => frame.parts.slice(from, to).map(part));
  return [
    typeof child === "number" && button("primary", () => open(child), `${say("openChild")} →`),
    typeof child === "string" && el("p", "empty", child),
    ...(isRequest ? [added, parts] : [parts, added]),
    ...(frame.images ?? []).map((place) => set(el("img", ""), { src: textAt(place), alt: say("part.image") })),
  ];
}

/**
 * @param {Run} run
 * @param {number} at
 */
function contextPane(run, at) {
  const context = contextWithNews(run, at);
  const news = context.filter((entry) => entry.isNew).length;
  /**
   * @param {number} end
   * @returns {Node[]}
   */
  const upTo = (end) => {
    const start = Math.max(0, end - ENTRIES);
    const earlier = button("more", () => earlier.replaceWith(...upTo(start)), say("earlier", start));
    return [...(start ? [earlier] : []), ...context.slice(start, end).map((entry) => entryView(entry, entry.isNew && news <= 4))];
  };
  return [el("p", "note-line", say("contextNote", context.length, amount(run.frames[at].spent[5] ?? 0), news)), ...upTo(context.length)];
}

/**
 * @param {Run} run
 * @param {Map<number, string>} diffs
 * @param {number} step
 * @param {Go} go
 */
function changesPane(run, diffs, step, go) {
  const [diff, steps] = [diffs.get(step), [...diffs.keys()].sort((a, b) => a - b)];
  const link = (/** @type {number} */ other) => button(other === step ? "primary" : "", () => go(startOf(run, other)), String(other));
  const links = el("div", "links", paged(steps.length, ITEMS, (from, to) => steps.slice(from, to).map(link)));
  return [diff ? diffBlock(diff) : el("p", "empty", say("noChanges")), steps.length > 0 && el("section", "", el("h3", "", say("changedIn")), links)];
}

/** @param {Frame} frame */
function standing(frame) {
  const [limits, plan] = [limitsOf(frame), planOf(frame)];
  const meters = ["steps", "calls", "tokens", "cost", "time", "window"].map((name, k) => {
    const [spent, format] = [frame.spent[k], { cost: money, time: duration }[name] ?? amount];
    if (spent === null) return null;
    const share = Math.min(1, spent / Math.max(limits[k], Number.MIN_VALUE));
    const bar = el("i", share >= 0.9 ? "bar error" : "bar", set(el("i", ""), { style: `width:${share * 100}%` }));
    return el("div", "meter", el("span", "", say(name)), el("span", "", el("b", "", format(spent)), ` / ${format(limits[k])}`), bar);
  });
  const items = plan.map(([status, step]) => el("li", status, el("i", "", { done: "✓", in_progress: "▸" }[status] ?? "○"), step));
  return [plan.length > 0 && el("div", "plan", el("h3", "", say("plan")), el("ol", "", ...items)), el("div", "meters", ...meters)];
}

/**
 * Draws the inspector of `run`, and returns the function that shows a frame in it.
 * @param {Run} run
 * @param {{go: Go, open: (run: number) => void, choose: (tab: string) => void}} acts
 * @returns {(at: number, tab: string) => void}
 */
export function drawInspector(run, { go, open, choose }) {
  const diffs = diffsOf(run);
  const tabs = TABS.map((tab) => set(button("", () => choose(tab), say(tab)), { role: "tab", id: `tab-${tab}` }));
  fill(byId("tabs"), tabs);
  return (at, tab) => {
    const frame = run.frames[at];
    const way = frame.from !== frame.to && `${say(frame.from)} → ${say(frame.to)}`;
    const facts = [frame.step > 0 && say("stepN", frame.step), way, frame.took !== undefined && duration(frame.took)];
    fill(byId("heading"), [
      el("span", `badge ${partyOf(frame)} ${frame.mark ?? ""}`, say(`kind.${frame.kind}`)),
      el("h2", "", subjectOf(frame)),
      el("span", "facts", facts.filter(Boolean).join(" · ")),
    ]);
    tabs.forEach((element, k) => set(element, { "aria-selected": TABS[k] === tab }));
    tabs[2].classList.toggle("dot", diffs.has(frame.step));
    const pane = set(byId("pane"), { "aria-labelledby": `tab-${tab}` });
    if (tab === "context") fill(pane, contextPane(run, at));
    else fill(pane, tab === "changes" ? changesPane(run, diffs, frame.step, go) : detailsPane(run, at, open));
    fill(byId("standing"), standing(frame));
    const news = pane.querySelector(".new");
    pane.scrollTop = tab !== "context" ? 0 : news instanceof HTMLElement ? news.offsetTop - 110 : pane.scrollHeight;
  };
}
