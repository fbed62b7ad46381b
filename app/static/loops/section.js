/** The Overview's loops. The one with the most work is open, and warp-specialized ones stand in lanes. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Loop, Report } from "../lib/schema.js" */

import { note, placeLinks, pythonPlace } from "../findings/parts.js";
import { badge, h, loadStyles } from "../lib/dom.js";
import { formatNumber, plural, stageTitle } from "../lib/format.js";
import { groupBy } from "../lib/group.js";
import { passPicture } from "./pass.js";

export const loopStyles = loadStyles(new URL("loops.css", import.meta.url));

/** Without a dot, Triton pipelines only when asked to, and other blocks hide the wait. @param {Loop} loop */
export function overlapBadge({ overlap, dots }) {
  if (overlap === "full") return badge("pipelined", "good");
  if (overlap === "unknown") return badge("overlap unknown");
  if (overlap === "no loads") return null;
  return badge(overlap === "partial" ? "partly pipelined" : "not pipelined", dots ? "warning" : null);
}

/** @param {KernelPage} page @param {Loop} loop */
function loopBody(page, loop) {
  const passes = loop.passes !== null && ` It has ${plural(loop.passes, "pass", "passes")}.`;
  return [
    loop.overlap !== "no loads" && h("p", null, `${loop.headline}.`, passes),
    ...passPicture(page, loop),
    placeLinks(page, loop.place),
  ];
}

/** Drawn when it is first opened. @param {Child} title @param {Child} figure @param {boolean} open @param {() => Child} content */
function foldable(title, figure, open, content) {
  const body = h("div");
  const draw = () => body.hasChildNodes() || body.append(h("div", { class: "stack tight" }, content()));
  if (open) draw();
  return h("details", { class: "loop", open, ontoggle: draw }, h("summary", null, title, " ", figure), body);
}

/** @param {KernelPage} page @param {Loop} loop */
function loopTitle(page, { place, depth }) {
  const python = pythonPlace(page, place);
  const where = python ? `line ${python.line}` : `${stageTitle(place.stage)} ${place.line}`;
  return h("strong", null, `${depth > 1 ? "Inner loop" : "Loop"} at ${where}`);
}

/** The loops of one `warp_specialize`, by partition. @param {KernelPage} page @param {Loop[]} loops */
function lanes(page, loops) {
  const drawn = loops[0].partitions.map((partition, index) => {
    const own = loops.filter((loop) => loop.partition === index);
    const titled = (/** @type {Loop} */ loop) => [
      own.length > 1 && loopTitle(page, loop),
      ...loopBody(page, loop),
    ];
    return h(
      "div",
      { class: "loop-lane stack tight" },
      h(
        "p",
        null,
        page.placeLink(partition.place, h("strong", null, partition.name)),
        ` ${partition.resources}`,
      ),
      own.length ? own.map(titled) : note("No loop that loads, multiplies or waits."),
    );
  });
  return h("div", { class: "loop-lanes" }, drawn);
}

/** @param {Loop[]} loops at least one */
function busiest(loops) {
  const order = (/** @type {Loop} */ one, /** @type {Loop} */ other) =>
    Number(other.dots > 0) - Number(one.dots > 0) ||
    other.depth - one.depth ||
    other.dot_operations - one.dot_operations ||
    other.load_bytes - one.load_bytes;
  return [...loops].sort(order)[0];
}

/** Nothing for a kernel without loops. @param {KernelPage} page @param {Report["loops"]} facts */
export function loopsSection(page, { items }) {
  if (!items.length) return null;
  const hottest = busiest(items);
  const groups = groupBy(items, (loop) => loop.partitions[0]?.place.line ?? `at ${items.indexOf(loop)}`);
  const drawn = [...groups.values()].map((group) => {
    const loop = busiest(group);
    const count = loop.partitions.length;
    const title = count
      ? h("strong", null, `Loop in ${formatNumber(count)} partitions`)
      : loopTitle(page, loop);
    return foldable(title, overlapBadge(loop), loop === hottest, () =>
      count ? lanes(page, group) : loopBody(page, loop),
    );
  });
  return h("div", null, drawn);
}
