// The timeline of model time against tool time, and the chart of tokens and cost.

import { byId, el, fill, set, shape } from "./dom.js";
import { amount, duration, money, say } from "./labels.js";
import { partyOf, signOf, startOf } from "./run.js";
/** @import { Child } from "./dom.js" */
/** @import { Frame, Go, Run } from "./run.js" */

/** Both charts are drawn on a grid of this size, and stretched. */
const WIDTH = 1000;
const HEIGHT = 100;
/** More marks than this are drawn as ticks. */
const CROWD = 20;

/** @typedef {{card: HTMLElement, move: Go}} Chart */

/**
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;

/**
 * @param {string} kind
 * @param {string} text
 */
const legend = (kind, text) => el("span", `legend ${kind}`, text);

/**
 * What the two charts share. Places along them are fractions of the width.
 * @param {Run} run
 * @param {Go} go
 * @param {object} parts
 * @param {string} parts.title
 * @param {Child[]} parts.legends
 * @param {[classes: string, path: string][]} parts.paths
 * @param {string[]} parts.side
 * @param {string[]} parts.ticks
 * @param {(frame: Frame) => [number, number]} parts.extent
 * @param {(x: number, y: number) => [at: number, tip: string]} parts.pick
 * @returns {Chart}
 */
function chart(run, go, { title, legends, paths, side, ticks, extent, pick }) {
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": title });
  fill(svg, paths.map(([classes, d]) => shape("path", { class: classes, d })));
  // Marks of one place stand side by side, one of each kind.
  /** @type {Map<number, Set<string>>} */
  const places = new Map();
  for (const frame of run.frames) {
    const [from, to] = extent(frame);
    const left = Math.round((from + to) * 100) / 2;
    if (frame.mark) places.set(left, (places.get(left) ?? new Set()).add(frame.mark));
  }
  const marks = [...places].map(([left, kinds]) =>
    set(el("span", "", ...[...kinds].map((kind) => el("i", `sign ${kind}`, signOf(kind)))), { style: `left:${left}%` }),
  );
  const [cursor, tip] = [el("i", "cursor"), el("span", "tip")];
  const plot = el("div", "plot", cursor, svg, el("div", `marks ${marks.length > CROWD ? "crowded" : ""}`, ...marks), tip);
  const under = (/** @type {MouseEvent} */ event) => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    const x = Math.min(Math.max((event.clientX - left) / width, 0), 0.9999);
    set(tip, { style: `left:${x * 100}%;translate:${-x * 100}% 0` });
    return pick(x, (event.clientY - top) / height);
  };
  plot.onmousemove = (event) => fill(tip, [under(event)[1]]);
  plot.onclick = (event) => go(under(event)[0]);
  const spans = (/** @type {string[]} */ texts) => texts.map((text) => el("span", "", text));
  const card = el("figure", "card", el("figcaption", "", el("h2", "", title), ...legends), el("div", "side", ...spans(side)), plot, el("div", "ticks", ...spans(ticks)));
  const move = (/** @type {number} */ at) => {
    const [from, to] = extent(run.frames[at]);
    set(cursor, { style: `left:${from * 100}%;width:${(to - from) * 100}%` });
  };
  return { card, move };
}

/**
 * @param {Run} run
 * @param {Go} go
 */
function timeline(run, go) {
  const end = Math.max(1, run.frames.at(-1)?.at ?? 0);
  const waits = run.frames.flatMap((frame, at) =>
    frame.took === undefined ? [] : [{ frame, at, from: frame.at - frame.took, lane: partyOf(frame) === "model" ? "model" : "tool" }],
  );
  const of = (/** @type {string} */ lane) => waits.filter((wait) => wait.lane === lane);
  // Calls that run side by side count once.
  const busy = (/** @type {string} */ lane) => {
    let [sum, reached] = [0, 0];
    for (const { from, frame } of of(lane).sort((a, b) => a.from - b.from)) {
      sum += Math.max(0, frame.at - Math.max(from, reached));
      reached = Math.max(reached, frame.at);
    }
    return `${say(lane)} ${duration(sum)} · ${Math.round((100 * sum) / end)}%`;
  };
  const bars = (/** @type {typeof waits} */ some) =>
    some.map(({ from, frame, lane }) => box((WIDTH * from) / end, lane === "model" ? 8 : 58, Math.max(1.5, (WIDTH * (frame.at - from)) / end - 1.5), 34)).join("");
  return chart(run, go, {
    title: say("timeline"),
    legends: [legend("model", busy("model")), legend("tool", busy("tool"))],
    paths: [
      ["rail", box(0, 8, WIDTH, 34) + box(0, 58, WIDTH, 34)],
      ["model", bars(of("model"))],
      ["tool", bars(of("tool"))],
      ["error", bars(waits.filter((wait) => wait.frame.mark === "error"))],
    ],
    side: [say("model"), say("tool")],
    ticks: ["0", duration(end / 2), duration(end)],
    extent: (frame) => [(frame.at - (frame.took ?? 0)) / end, frame.at / end],
    pick(x, y) {
      const distance = (/** @type {typeof waits[0]} */ wait) => Math.max(wait.from - x * end, x * end - wait.frame.at, 0);
      const [nearest] = of(y < 0.5 ? "model" : "tool").sort((a, b) => distance(a) - distance(b));
      if (!nearest) return [-1, ""];
      const { step, subject, took = 0 } = nearest.frame;
      return [nearest.at, `${say("stepN", step)} · ${subject || say(nearest.lane)} · ${duration(took)}`];
    },
  });
}

/**
 * @param {Run} run
 * @param {Go} go
 */
function tokenChart(run, go) {
  const count = Math.max(1, run.frames.at(-1)?.step ?? 0);
  const totals = new Map(run.frames.map((frame) => [frame.step, frame.total]));
  const steps = Array.from({ length: count }, (_, n) => {
    const [now, before] = [totals.get(n + 1), totals.get(n)];
    const [input, cached, output, cost] = [0, 1, 2, 3].map((k) => Math.max(0, (now?.[k] ?? 0) - (before?.[k] ?? 0)));
    return { input, cached, output, cost, paid: now?.[3] ?? 0 };
  });
  const most = steps.reduce((high, step) => Math.max(high, step.input + step.output), 1);
  const paid = steps[count - 1].paid;
  const [slot, gap] = [WIDTH / count, count > 150 ? 0 : Math.max(0.25, 1 - count / 12)];
  /** @param {(step: typeof steps[0]) => [number, number]} range */
  const bars = (range) =>
    steps
      .map(range)
      .map(([low, high], n) => box((n + gap / 2) * slot, HEIGHT * (1 - high / most), slot * (1 - gap), (HEIGHT * (high - low)) / most))
      .join("");
  const line = steps.map((step, n) => `L${(n + 0.5) * slot} ${HEIGHT * (1 - step.paid / paid)}`).join("");
  return chart(run, go, {
    title: say("perStep"),
    legends: [
      steps.some((step) => step.cached) && legend("cached", say("cached")),
      legend("model", say("input")),
      legend("output", say("generated")),
      paid > 0 && legend("cost", `${say("costSoFar")} ${money(paid)}`),
    ],
    paths: [
      ["cached", bars((step) => [0, step.cached])],
      ["model", bars((step) => [step.cached, step.input])],
      ["output", bars((step) => [step.input, step.input + step.output])],
      ["cost", paid > 0 ? `M0 ${HEIGHT}${line}` : ""],
    ],
    side: [amount(most), "0"],
    ticks: count > 1 ? [say("stepN", 1), say("stepN", count)] : [say("stepN", 1)],
    extent: (frame) => [Math.max(0, frame.step - 1) / count, frame.step / count],
    pick(x) {
      const n = Math.floor(x * count);
      const { input, output, cost } = steps[n];
      const tokens = `${say("input")} ${amount(input)} · ${say("generated")} ${amount(output)}`;
      return [startOf(run, n + 1), `${say("stepN", n + 1)} · ${tokens}${paid > 0 ? ` · ${money(cost)}` : ""}`];
    },
  });
}

/**
 * Draws both charts of `run`, and returns the function that moves their cursors.
 * @param {Run} run
 * @param {Go} go
 * @returns {Go}
 */
export function drawCharts(run, go) {
  const charts = [timeline(run, go), tokenChart(run, go)];
  fill(byId("charts"), charts.map(({ card }) => card));
  return (at) => charts.forEach(({ move }) => move(at));
}
