/** Each candidate as a dot, over two figures or values of the user's choice. */

/** @import { Candidate, Tuning } from "../lib/schema.js" */
/** @import { Measure } from "./measures.js" */

import { fill, h, svg } from "../lib/dom.js";
import { changesOf, figuresOf, isWinner, parametersOf, rowsOf } from "./measures.js";

const PLOT = { width: 340, height: 170, left: 62, right: 22, top: 10, bottom: 22 };
const MOST_TICKS = 5;
const KINDS = { candidate: "candidate", failed: "cannot win", original: "original", winner: "winner" };

export class CandidatePlot {
  #across = h("select", { "aria-label": "Across" });
  #up = h("select", { "aria-label": "Up" });
  #drawing = h("div");
  #legend = h("figcaption", { class: "row muted" });
  element = h(
    "figure",
    { class: "tune-plot stack tight small" },
    h("div", { class: "row" }, this.#up, "by", this.#across),
    this.#drawing,
    this.#legend,
  );

  /** @param {(row: Candidate) => void} onChoose */
  constructor(onChoose) {
    this.onChoose = onChoose;
  }

  /** @param {Tuning} tuning */
  show(tuning) {
    const [figures, parameters] = [figuresOf(tuning), parametersOf(tuning)];
    const up = offer(this.#up, figures, figures[0]);
    const plotted = rowsOf(tuning).filter((row) => up.of(row) !== null);
    const varying = parameters.find(({ of }) => new Set(plotted.map(of)).size > 1);
    const across = offer(this.#across, [...parameters, ...figures], varying ?? parameters[0] ?? figures[1]);
    this.#up.onchange = this.#across.onchange = () => this.show(tuning);
    const points = rowsOf(tuning).flatMap((row) => {
      const [x, y] = [across.of(row), up.of(row)];
      return x === null || y === null ? [] : { row, x, y, kind: kindOf(row, tuning) };
    });
    this.element.hidden = rowsOf(tuning).length < 2;
    const { width, height, left, right, top, bottom } = PLOT;
    const xs = scale(
      points.map(({ x }) => x),
      across,
      left + 10,
      width - right,
    );
    const ys = scale(
      points.map(({ y }) => y),
      up,
      height - bottom - 8,
      top,
    );
    const kinds = Object.entries(KINDS).filter(([kind]) => points.some((each) => each.kind === kind));
    // In the legend's order, so that the original and the winner lie on top.
    const dots = kinds
      .flatMap(([kind]) => points.filter((each) => each.kind === kind))
      .map(({ row, x, y, kind }) => {
        const about = svg("title", {}, `${changesOf(row, tuning).join(" ")}: ${up.format(y)}`);
        const dot = svg("circle", { class: `tune-${kind}`, cx: xs.at(x), cy: ys.at(y), r: 4 }, about);
        dot.addEventListener("click", () => this.onChoose(row));
        return dot;
      });
    fill(
      this.#drawing,
      svg(
        "svg",
        { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${up.title} by ${across.title}` },
        ys.ticks.map((tick) => [
          svg("line", { x1: left, x2: width - right + 10, y1: ys.at(tick), y2: ys.at(tick) }),
          svg("text", { x: left - 4, y: ys.at(tick) + 3, "text-anchor": "end" }, up.format(tick)),
        ]),
        xs.ticks.map((tick) =>
          svg("text", { x: xs.at(tick), y: height - 6, "text-anchor": "middle" }, across.format(tick)),
        ),
        dots,
      ),
    );
    fill(
      this.#legend,
      kinds.map(([kind, words]) => h("span", null, h("span", { class: `run-key tune-${kind}` }), words)),
    );
  }
}

/** @param {Candidate} row @param {Tuning} tuning */
function kindOf(row, tuning) {
  if (row.is_original) return "original";
  if (row.error) return "failed";
  return isWinner(row, tuning) ? "winner" : "candidate";
}

/** Fills a choice, and gives what is chosen. @param {HTMLSelectElement} select @param {Measure[]} measures @param {Measure} usual */
function offer(select, measures, usual) {
  const titles = measures.map(({ title }) => title);
  if (`${titles}` !== `${[...select.options].map(({ value }) => value)}`)
    fill(
      select,
      titles.map((title) => h("option", { selected: title === usual.title }, title)),
    );
  return measures[select.selectedIndex];
}

/** Ticks stand at values that occur, far enough apart to be read. @param {number[]} values @param {Measure} measure @param {number} from @param {number} to */
function scale(values, { isLogarithmic }, from, to) {
  const sorted = [...new Set(values)].sort((one, other) => one - other);
  const stretched = isLogarithmic && sorted[0] > 0 ? Math.log : Number;
  const [low, high] = [stretched(sorted[0]), stretched(sorted[sorted.length - 1])];
  const at = (/** @type {number} */ value) =>
    from + (to - from) * (high > low ? (stretched(value) - low) / (high - low) : 0.5);
  const gap = Math.abs(to - from) / (MOST_TICKS + 1);
  /** @type {number[]} */
  const ticks = [];
  for (const value of sorted) {
    if (ticks.every((tick) => Math.abs(at(tick) - at(value)) >= gap)) ticks.push(value);
  }
  return { at, ticks };
}
