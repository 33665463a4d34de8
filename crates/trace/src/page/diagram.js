// The sequence diagram. Rows are of one height, and only those in view exist.

import { byId, el, fill, set } from "./dom.js";
import { duration, say } from "./labels.js";
import { childOf, partyOf, signOf } from "./run.js";
/** @import { Frame, Go, Run } from "./run.js" */

const ROW = 36;
const SPARE_ROWS = 8;
/** Where each lifeline stands, in percent. */
const LANES = new Map([["user", 4], ["harness", 24], ["model", 72], ["tool", 95]]);

/** @param {Frame} frame */
export const subjectOf = (frame) => (frame.kind === "stop" ? say(`reason.${frame.subject}`) : frame.subject);

/**
 * @param {Run} run
 * @param {number} at
 * @param {boolean} isCurrent
 */
function row(run, at, isCurrent) {
  const frame = run.frames[at];
  const [from, to] = [LANES.get(frame.from) ?? 0, LANES.get(frame.to) ?? 0];
  const isFirst = frame.step !== (run.frames[at - 1]?.step ?? 0);
  const way = from === to ? "note" : `arrow ${from < to ? "right" : "left"} ${frame.to === "harness" && frame.from !== "user" ? "return" : ""}`;
  const name = partyOf(frame) === "tool" ? frame.subject : `${say(`kind.${frame.kind}`)} ${frame.kind === "stop" ? "" : frame.subject}`;
  const label = el(
    "span",
    "label",
    frame.mark && el("i", "sign", signOf(frame.mark)),
    el("b", "", name.trim()),
    childOf(run, frame) !== undefined && el("span", "tag", say("subAgent")),
    el("span", "gist", frame.kind === "stop" ? subjectOf(frame) : frame.summary),
    frame.took !== undefined && el("span", "took", duration(frame.took)),
  );
  const message = el("div", way, label);
  message.style.left = `${Math.min(from, to)}%`;
  if (from !== to) message.style.width = `${Math.abs(to - from)}%`;
  const classes = `row ${partyOf(frame)} ${frame.mark ?? ""} ${isFirst ? "first" : ""}`;
  const element = el("div", classes, isFirst && el("span", "number", String(frame.step)), el("div", "track", message));
  element.style.top = `${at * ROW}px`;
  const place = { "aria-posinset": at + 1, "aria-setsize": run.frames.length };
  return set(element, { id: `row-${at}`, role: "option", "aria-selected": isCurrent, title: frame.summary, ...place });
}

/**
 * Draws the diagram of `run`, and returns the function that moves its selection.
 * @param {Run} run
 * @param {Go} go
 * @returns {Go}
 */
export function drawDiagram(run, go) {
  const [view, rows] = [byId("diagram"), byId("rows")];
  const placed = (/** @type {(lane: string) => HTMLElement} */ make) =>
    el("div", "track", ...[...LANES].map(([lane, left]) => set(make(lane), { style: `left:${left}%` })));
  fill(byId("lanes"), [placed((lane) => el("span", `lane ${lane}`, say(lane)))]);
  const lifelines = placed(() => el("i", "lifeline"));
  rows.style.height = `${run.frames.length * ROW + 8}px`;
  let current = 0;
  const paint = () => {
    const first = Math.max(0, Math.floor(view.scrollTop / ROW) - SPARE_ROWS);
    const end = Math.min(run.frames.length, first + Math.ceil(view.clientHeight / ROW) + 2 * SPARE_ROWS);
    fill(rows, [lifelines, ...Array.from({ length: end - first }, (_, n) => row(run, first + n, first + n === current))]);
  };
  view.onscroll = paint;
  window.onresize = paint;
  rows.onclick = (event) => go(Math.floor((event.clientY - rows.getBoundingClientRect().top) / ROW));
  return (at) => {
    current = at;
    const [top, room] = [at * ROW, view.clientHeight];
    const wanted = Math.min(Math.max(view.scrollTop, top + 2 * ROW - room), top - ROW);
    view.scrollTop = Math.abs(wanted - view.scrollTop) > 2 * ROW ? top - (room - ROW) / 2 : wanted;
    set(view, { "aria-activedescendant": `row-${at}`, "aria-label": say("diagram") });
    paint();
  };
}
