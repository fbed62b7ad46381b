/** Each launch's time, in the order taken. */

/** @import { Timing } from "../lib/schema.js" */

import { h, svg } from "../lib/dom.js";

const [WIDTH, HEIGHT] = [1000, 100];

/** "14.21 µs", "53.75 ms" @param {number} microseconds */
export function formatTime(microseconds) {
  const [scale, unit] = microseconds >= 1e6 ? [1e6, "s"] : microseconds >= 1e3 ? [1e3, "ms"] : [1, "µs"];
  const value = microseconds / scale;
  return `${value.toFixed(value >= 100 ? 1 : 2)} ${unit}`;
}

/** @param {{label: string, timing: Timing}[]} series */
export function timingPlot(series) {
  // A few slow launches would flatten the rest, so they are drawn on the upper edge.
  const sorted = series.map(({ timing }) => timing.samples_us.toSorted((a, b) => a - b));
  const low = 0.99 * Math.min(...sorted.map((samples) => samples[0]));
  const high = 1.01 * Math.max(...sorted.map((samples) => samples[Math.floor(0.99 * samples.length)]));
  const y = (/** @type {number} */ time) => (HEIGHT * Math.max(0, high - time)) / (high - low || 1);
  const marks = series.map(({ timing: { samples_us: samples, median_us: median } }, index) => {
    const dots = samples.map((time, at) => `M${(WIDTH * (at + 0.5)) / samples.length} ${y(time)}h0`);
    return svg("g", { class: `run-series-${index}` }, [
      svg("path", { class: "run-dots", d: dots.join("") }),
      svg("path", { class: "run-median", d: `M0 ${y(median)}H${WIDTH}` }),
    ]);
  });
  const label = `The time of each launch, from ${formatTime(low)} to ${formatTime(high)}`;
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };
  return h(
    "figure",
    { class: "run-plot small" },
    h(
      "div",
      { class: "run-axis muted" },
      h("span", null, formatTime(high)),
      h("span", null, formatTime(low)),
    ),
    svg("svg", { ...frame, role: "img", "aria-label": label }, marks),
    h(
      "figcaption",
      { class: "row muted" },
      series.map((each, index) =>
        h("span", null, h("span", { class: `run-key run-series-${index}` }), each.label),
      ),
    ),
  );
}
