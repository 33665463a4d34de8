// The data that `html.rs` puts in the page, and the questions asked of it.

/**
 * A moment, and how the run stood after it. A text, a limit or a plan is a place in `shared`.
 * @typedef {object} Frame
 * @property {string} kind
 * @property {string} from
 * @property {string} to
 * @property {string} subject
 * @property {string} summary
 * @property {[heading: string, text: number][]} parts
 * @property {number[]} [images]
 * @property {string} [call]
 * @property {string} [mark]
 * @property {number} step
 * @property {number} at Working time, in milliseconds.
 * @property {number} [took]
 * @property {[input: number, cached: number, output: number, cost: number | null, calls: number]} total
 * @property {(number | null)[]} spent Steps, calls, tokens, cost, time and context.
 * @property {number} limits
 * @property {number} plan
 * @property {number} kept The context is this many entries of the last frame's, and then `added`.
 * @property {number[]} added
 *
 * @typedef {object} Run
 * @property {string} id
 * @property {string} model
 * @property {number} began
 * @property {string | null} reason
 * @property {boolean} estimated
 * @property {number} steps
 * @property {number | null} parent
 * @property {[run: string, step: number] | null} fork
 * @property {Record<string, number | string>} children By call: a place in `runs`, or an error.
 * @property {Record<string, number>} diffs By step.
 * @property {Frame[]} frames
 *
 * @typedef {[role: string, subject: string, text: number, failed: boolean]} Entry
 * @typedef {(at: number) => void} Go
 */

/** @type {{runs: Run[], shared: unknown[]}} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

export const runs = data.runs;
export const MARKS = { error: "✕", stall: "↻", compaction: "◆" };

/** @param {string} mark */
export const signOf = (mark) => MARKS[/** @type {keyof MARKS} */ (mark)];
/** @param {number} place */
export const textAt = (place) => /** @type {string} */ (data.shared[place]);
/** @param {number} place */
export const entryAt = (place) => /** @type {Entry} */ (data.shared[place]);
/** @param {Frame} frame */
export const limitsOf = (frame) => /** @type {number[]} */ (data.shared[frame.limits]);
/** @param {Frame} frame */
export const planOf = (frame) => /** @type {[status: string, step: string][]} */ (data.shared[frame.plan]);
/** @param {Frame} frame */
export const partyOf = (frame) => (frame.from === "harness" ? frame.to : frame.from);
/** @param {Frame} frame */
export const isStepRequest = (frame) => frame.kind === "request" && !frame.subject;

/**
 * @param {Run} run
 * @param {Frame} frame
 * @returns {number | string | undefined}
 */
export const childOf = (run, frame) => (frame.call ? run.children[frame.call] : undefined);

/**
 * @param {Frame} frame
 * @param {string} heading
 */
export const partsOf = (frame, heading) => frame.parts.filter((part) => part[0] === heading).map((part) => textAt(part[1]));

/**
 * The entries of the context after frame `at`.
 * @param {Run} run
 * @param {number} at
 */
function contextAt(run, at) {
  /** @type {number[]} */
  const context = [];
  for (const frame of run.frames.slice(0, at + 1)) {
    context.length = frame.kept;
    for (const entry of frame.added) context.push(entry);
  }
  return context;
}

/**
 * The context after frame `at`, and which of its entries the request before that frame lacked.
 * @param {Run} run
 * @param {number} at
 */
export function contextWithNews(run, at) {
  const before = contextAt(run, run.frames.slice(0, at).findLastIndex(isStepRequest));
  // Counted, since the same notice may be given twice.
  /** @type {Map<number, number>} */
  const seen = new Map();
  for (const place of before) seen.set(place, (seen.get(place) ?? 0) + 1);
  return contextAt(run, at).map((place) => {
    const left = seen.get(place) ?? 0;
    seen.set(place, left - 1);
    return { place, isNew: left <= 0 };
  });
}

/**
 * The diff of each step that has one: the checkpoints', or else its tools' own.
 * @param {Run} run
 */
export function diffsOf(run) {
  /** @type {Map<number, string>} */
  const diffs = new Map();
  for (const frame of run.frames) {
    for (const diff of partsOf(frame, "diff")) diffs.set(frame.step, `${diffs.get(frame.step) ?? ""}${diff.replace(/\n?$/, "\n")}`);
  }
  for (const [step, place] of Object.entries(run.diffs)) diffs.set(Number(step), textAt(place));
  return diffs;
}

/**
 * The nearest frame after `at` (or before it, with a `way` of -1) that passes `test`, going round.
 * @param {Run} run
 * @param {number} at
 * @param {number} way
 * @param {(frame: Frame) => unknown} test
 */
export function seek(run, at, way, test) {
  const count = run.frames.length;
  for (let distance = 1; distance <= count; distance++) {
    const place = (at + way * distance + count) % count;
    if (test(run.frames[place])) return place;
  }
  return -1;
}

/**
 * @param {Run} run
 * @param {number} step
 */
export const startOf = (run, step) => run.frames.findIndex((frame) => frame.step === step);
