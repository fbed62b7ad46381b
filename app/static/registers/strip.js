/** Live registers along the machine code: beside each line, and for the whole kernel in one picture. */

/** @import { Gutter } from "../kernel/code-view.js" */
/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Pressure } from "../lib/schema.js" */

import { h } from "../lib/dom.js";
import { plural, stageTitle } from "../lib/format.js";

const STRIP_WIDTH = 5;
const MOST_COLUMNS = 160;

/** With the words on the stack. @param {Pressure} pressure @param {number} line */
const held = ({ live, spilled }, line) => (live[line - 1] ?? 0) + (spilled[line - 1] ?? 0);

/** What a full bar stands for. @param {Pressure} pressure */
function scale(pressure) {
  return pressure.live.reduce(
    (most, _, at) => Math.max(most, held(pressure, at + 1)),
    pressure.allotted ?? 1,
  );
}

/** @param {Pressure} pressure @param {number} line */
function describe({ live, spilled }, line) {
  const stack = spilled[line - 1] ? `, and ${spilled[line - 1]} more on the stack` : "";
  return `${plural(live[line - 1], "live register")}${stack}`;
}

/** How far the live registers reach, and those on the stack. @param {Pressure} pressure @param {number} line @param {number} full */
function ends(pressure, line, full) {
  return `--live: ${(100 * pressure.live[line - 1]) / full}%; --held: ${(100 * held(pressure, line)) / full}%`;
}

/** @param {string} kind @param {Pressure} pressure @param {number} line @param {number} full @param {string} title */
function bar(kind, pressure, line, full, title) {
  const isPeak = line === pressure.peak.place?.line;
  const element = h("span", { class: `${kind}${isPeak ? " peak" : ""}`, title });
  element.style.cssText = ends(pressure, line, full);
  return element;
}

/** @param {Pressure} pressure @returns {Gutter} */
export function strip(pressure) {
  const full = scale(pressure);
  return {
    width: STRIP_WIDTH,
    cell(line) {
      if (!pressure.live[line - 1]) return null;
      const cell = bar("live-cell", pressure, line, full, describe(pressure, line));
      cell.append(String(pressure.live[line - 1]));
      return cell;
    },
  };
}

/** Each column is the fullest line of its stretch, and leads there. @param {KernelPage} page @param {Pressure} pressure */
export function profile(page, pressure) {
  const stage = pressure.stage ?? "sass";
  const full = scale(pressure);
  const lines = pressure.live.flatMap((count, at) => (count ? at + 1 : []));
  const step = Math.ceil(lines.length / MOST_COLUMNS);
  const weight = (/** @type {number} */ line) =>
    line === pressure.peak.place?.line ? Infinity : held(pressure, line);
  const columns = Array.from({ length: Math.ceil(lines.length / step) }, (_, index) => {
    const stretch = lines.slice(index * step, (index + 1) * step);
    const line = stretch.reduce((best, each) => (weight(each) > weight(best) ? each : best));
    const title = `${stageTitle(stage)} ${line}: ${describe(pressure, line)}`;
    const column = bar("live-column", pressure, line, full, title);
    column.addEventListener("click", () => page.select({ stage, line }));
    return column;
  });
  const caption = `Live along the ${stageTitle(stage)}, 0 to ${full}`;
  return h(
    "figure",
    { class: "live-profile" },
    h("div", { role: "img", "aria-label": caption }, columns),
    h(
      "figcaption",
      { class: "muted small" },
      caption,
      pressure.spilled.length > 0 && [" ", h("span", { class: "share-key" }), "on the stack"],
    ),
  );
}
