/** A run on the CPU: its problems, each with the way to its line and its values. */

/** @import { Mark } from "../kernel/code-view.js" */
/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { CpuRunReply, RunNan, RunProblem, Site } from "../lib/schema.js" */

import { note, placeLinks, pythonPlace } from "../findings/parts.js";
import { badge, h, properties, prose } from "../lib/dom.js";
import { formatAge, stageTitle } from "../lib/format.js";
import { valueLink } from "../values/open.js";
import { checkCard, differs, inputLinks, launchText, outputCard, printedText } from "./results.js";

/** @param {KernelPage} page @param {CpuRunReply} run @param {Site} site @param {string} [lead] */
function siteLines(page, run, site, lead) {
  const facts = [
    site.program && `program (${site.program.join(", ")})`,
    site.element?.length && `element [${site.element.join(", ")}]`,
    site.thread !== null && `thread ${site.thread}`,
  ];
  return h(
    "div",
    { class: "run-line small" },
    lead,
    placeLinks(page, site.place),
    valueLink(page, run.id, site),
    h("span", { class: "muted run-site" }, facts.filter(Boolean).join(", ")),
  );
}

/** @param {KernelPage} page @param {CpuRunReply} run @param {RunProblem | RunNan} found */
function report(page, run, found) {
  const problem = "kind" in found ? found : null;
  return h(
    "div",
    { class: "card stack tight", "data-problem": problem?.kind ?? "nan" },
    h(
      "p",
      null,
      problem ? badge(problem.kind, "error") : badge("first NaN", "info"),
      " ",
      prose(found.message),
    ),
    siteLines(page, run, found),
    problem?.other && siteLines(page, run, problem.other, "See also"),
    found.caveat && h("p", { class: "callout warning small" }, found.caveat),
  );
}

/** @param {KernelPage} page @param {CpuRunReply} run @returns {Mark[]} */
export function marksOf(page, { problems, first_nan }) {
  return [...problems, ...(first_nan ? [first_nan] : [])].flatMap((found) => {
    const { place, caveat } = found;
    const message = caveat ? `With proposed values: ${found.message}` : found.message;
    const severity = "kind" in found ? "error" : "info";
    const places = [{ stage: place.stage, line: place.line }, pythonPlace(page, place)];
    return places.flatMap((each) => (each ? [{ ...each, severity, message }] : []));
  });
}

/** @param {KernelPage} page @param {CpuRunReply} run @param {() => void} runInFull */
export function cpuResult(page, run, runInFull) {
  const gaps = [run.incomplete ?? [], run.unchecked].flat();
  const isDoubtful = gaps.length || run.first_nan || run.made.length;
  const tone =
    run.problems.length || differs(run) ? "error" : isDoubtful ? "warning" : run.checked ? "good" : "";
  return h(
    "section",
    { class: "stack run-result", "aria-label": "Result" },
    h(
      "div",
      { class: `callout ${tone} stack tight`, role: "status" },
      h("strong", null, run.summary),
      gaps.map((gap) => h("p", { class: "small" }, prose(gap))),
      run.is_sample && h("p", null, h("button", { type: "button", onclick: runInFull }, "Run at full size")),
      note(`On the CPU, from the ${stageTitle(run.stage)}, ${formatAge(run.created_at)}`),
    ),
    run.problems.map((problem) => report(page, run, problem)),
    run.first_nan && report(page, run, run.first_nan),
    [run.comparison, run.expected, run.gpu_comparison].map((check) => check && checkCard(page, run, check)),
    run.notes.map(note),
    properties([
      ["Launch", launchText(run)],
      ["Inputs", inputLinks(run)],
    ]),
    Object.entries(run.outputs).map(([name, output]) => outputCard(run, name, output)),
    printedText(run.printed),
  );
}
