/** One run's result, and the list of a kernel's runs. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Comparison, CpuRunReply, Discrepancy, Output, OutputCheck, OutputDifference, RunReply, Timing } from "../lib/schema.js" */

import { placeLinks } from "../findings/parts.js";
import { apiUrl } from "../lib/api.js";
import { badge, h, properties } from "../lib/dom.js";
import { formatAge, formatBytes, formatNumber, plural } from "../lib/format.js";
import { formatTime, timingPlot } from "./plot.js";

/** @typedef {RunReply | CpuRunReply} AnyRun */
/** @typedef {Comparison["verdict"]} Verdict */

/** @type {Record<Verdict, [string, import("../lib/dom.js").Tone]>} */
const VERDICTS = {
  identical: ["Identical output", "good"],
  close: ["Same output within tolerance", "good"],
  unstable: ["Output varies between launches", "warning"],
  different: ["Different output", "error"],
};

/** @param {number} value */
function short(value) {
  return String(Number(value.toPrecision(Number.isInteger(value) ? 15 : 3)));
}

/** @param {Timing} timing */
function spread({ p20_us, p80_us, count }) {
  return `${formatTime(p20_us)} to ${formatTime(p80_us)} for the middle 60% of ${plural(count, "launch", "launches")}`;
}

/** @param {Comparison} comparison */
function speed({ speedup, exceeds_noise }) {
  const change = speedup >= 1 ? `${speedup.toFixed(2)}× faster` : `${(1 / speedup).toFixed(2)}× slower`;
  return exceeds_noise ? change : `Same speed within noise (${speedup.toFixed(3)}×)`;
}

/** @param {KernelPage} page @param {Comparison} comparison */
function comparisonCard(page, comparison) {
  const [verdict, tone] = VERDICTS[comparison.verdict];
  const name = comparison.kernel_id === page.kernel.parent?.id ? "its parent" : comparison.name;
  return h(
    "div",
    { class: `callout ${tone} stack tight`, "data-verdict": comparison.verdict },
    h("strong", null, `${speed(comparison)}. ${verdict}.`),
    h(
      "p",
      { class: "small" },
      "Against ",
      h("a", { href: comparison.kernel_id && page.kernelUrl(comparison.kernel_id) }, name),
      `, which took ${formatTime(comparison.timing.median_us)} on a grid of ${comparison.grid.join(" × ")}. `,
      comparison.exceeds_noise && "The difference in speed exceeds the noise. ",
      comparison.binary.description,
    ),
  );
}

/** @param {Discrepancy | null} found */
function discrepancy(found) {
  if (!found) return null;
  const error = found.error === null ? "Unbounded" : short(found.error);
  return `${error} at [${found.index.join(", ")}]: ${found.value} against ${found.other_value}`;
}

/** @param {OutputDifference} difference */
function differenceTable({ differing, beyond_tolerance, tolerance, largest_absolute, largest_relative }) {
  return properties([
    [
      "Differing",
      `${formatNumber(differing)}, and ${formatNumber(beyond_tolerance)} by over ${short(tolerance)}`,
    ],
    ["Absolute error", discrepancy(largest_absolute)],
    ["Relative error", discrepancy(largest_relative)],
  ]);
}

/** @param {KernelPage} page @param {AnyRun} run @param {OutputCheck} check */
export function checkCard(page, run, { name, kernel_id, verdict, outputs, conclusion }) {
  const [title, tone] = VERDICTS[verdict];
  const other = kernel_id && kernel_id === page.kernel.parent?.id ? "its parent" : name;
  const wrong = Object.entries(outputs).map(([output, { first_wrong: first, writer, beyond_tolerance }]) => {
    if (!first) return null;
    const origin = writer
      ? [`Program (${writer.program.join(", ")}) wrote it: `, placeLinks(page, writer.place)]
      : "No store wrote it.";
    return h(
      "p",
      { class: "small" },
      h("code", null, `${output}[${first.index.join(", ")}]`),
      ` is ${first.value} against ${first.other_value}, the first of ${formatNumber(beyond_tolerance)} beyond the tolerance. `,
      run.device === "cpu" && origin,
    );
  });
  return h(
    "div",
    { class: `callout ${tone} stack tight`, "data-verdict": verdict },
    h(
      "strong",
      null,
      `${title}, against `,
      kernel_id ? h("a", { href: page.kernelUrl(kernel_id) }, other) : other,
    ),
    wrong,
    conclusion && h("p", { class: "small" }, conclusion),
  );
}

/** @param {AnyRun} run @param {"inputs" | "outputs"} side @param {string} name @param {string} label */
function download(run, side, name, label) {
  return h(
    "a",
    { href: apiUrl(`/runs/${run.id}/${side}/${encodeURIComponent(name)}`), download: true },
    label,
  );
}

/** @param {AnyRun} run @param {string} name @param {Output} output */
export function outputCard(run, name, output) {
  const difference = (run.comparison ?? run.expected)?.outputs[name];
  const { minimum, maximum, unwritten } = output;
  const isCut = output.preview_start + output.preview.length < output.shape.reduce((a, b) => a * b, 1);
  return h(
    "div",
    { class: "card stack tight small", "data-output": name },
    h(
      "div",
      { class: "row" },
      h("code", null, name),
      h("span", { class: "muted grow" }, `${output.dtype}[${output.shape.join(", ")}]`),
      output.kept
        ? download(run, "outputs", name, "Download")
        : h(
            "span",
            { class: "muted", title: "tritonscope run --save writes outputs of any size" },
            "Not kept",
          ),
    ),
    h(
      "div",
      { class: "row" },
      difference && badge(...VERDICTS[difference.verdict]),
      badge(`${formatNumber(output.nan)} NaN`, output.nan ? "warning" : null),
      output.infinite > 0 && badge(`${formatNumber(output.infinite)} infinite`, "warning"),
      unwritten !== null && badge(`${formatNumber(unwritten)} unwritten`, unwritten ? "warning" : null),
      minimum !== null &&
        maximum !== null &&
        h("span", { class: "muted" }, `${short(minimum)} to ${short(maximum)}`),
    ),
    h(
      "p",
      { class: "mono muted run-preview" },
      `[${output.preview_start}] `,
      output.preview.map((text) => (Number.isNaN(Number(text)) ? text : short(Number(text)))).join("  "),
      isCut && "  …",
    ),
    difference && difference.differing > 0 && differenceTable(difference),
  );
}

/** @param {string} text */
export function printedText(text) {
  return text && [h("h3", null, "Printed"), h("pre", { class: "run-printed" }, text)];
}

/** @param {RunReply} run */
function bandwidth({ bytes_moved, gb_per_second: rate, peak_gb_per_second: peak }) {
  if (bytes_moved === null || rate === null) return "Unknown: the plan could not bound every access.";
  const share = peak
    ? `, ${Math.round((100 * rate) / peak)}% of the peak of ${formatNumber(Math.round(peak))}`
    : "";
  return `${formatBytes(bytes_moved)} at ${formatNumber(rate >= 100 ? Math.round(rate) : rate)} GB/s${share}`;
}

/** @param {AnyRun} run */
export function launchText({ plan }) {
  const scalars = Object.entries(plan.scalars).map(([name, value]) => `, ${name} = ${value}`);
  return `grid ${plan.grid?.join(" × ")}${scalars.join("")}`;
}

/** @param {AnyRun} run */
export function inputLinks(run) {
  return Object.entries(run.plan.buffers)
    .filter(([, { role }]) => role === "input" || role === "in-place")
    .map(([name]) => [download(run, "inputs", name, name), " "]);
}

/** @param {KernelPage} page @param {RunReply} run */
export function runResult(page, run) {
  const { binary, comparison } = run;
  const series = [
    { label: comparison ? "This kernel" : "Each launch in turn, and the median", timing: run.timing },
  ];
  if (comparison) series.push({ label: "The other", timing: comparison.timing });
  return h(
    "section",
    { class: "stack run-result", "aria-label": "Result" },
    h(
      "div",
      null,
      h("strong", { class: "run-time" }, formatTime(run.median_us)),
      h("span", { class: "muted" }, ` median on ${run.gpu}`),
      h("p", { class: "muted small" }, `${spread(run.timing)}, ${formatAge(run.created_at)}`),
    ),
    comparison && comparisonCard(page, comparison),
    run.expected && checkCard(page, run, run.expected),
    timingPlot(series),
    properties([
      ["Moved", bandwidth(run)],
      ["Launch", launchText(run)],
      ["Block", `${binary.threads} threads, ${formatBytes(binary.shared_bytes)} shared`],
      ["Code", binary.description],
      ["Inputs", inputLinks(run)],
    ]),
    run.with_upload &&
      h("p", { class: "muted small" }, "It was timed with its whole upload, which reads no outputs."),
    run.notes.map((note) => h("p", { class: "callout small" }, note)),
    Object.entries(run.outputs).map(([name, output]) => outputCard(run, name, output)),
    printedText(run.printed),
  );
}

/** @param {CpuRunReply} run */
export function differs({ comparison, expected, gpu_comparison }) {
  return [comparison, expected, gpu_comparison].some((each) => each && VERDICTS[each.verdict][1] !== "good");
}

/** A run on the CPU has no time to show. @param {AnyRun} run */
function outcome(run) {
  if (run.device !== "cpu") return formatTime(run.median_us);
  if (run.problems.length) return plural(run.problems.length, "problem");
  if (differs(run)) return "Differs";
  if (run.first_nan || run.made.includes("nan")) return "Made a NaN";
  if (run.made.length) return "Made an infinity";
  if (run.incomplete) return "Partial";
  return run.unchecked.length ? "Not known" : run.checked ? "No problem" : "Unchecked";
}

/** @param {AnyRun[]} runs @param {AnyRun | undefined} shown @param {(run: AnyRun) => void} choose */
export function runList(runs, shown, choose) {
  const rows = runs.map((run) =>
    h(
      "tr",
      { "aria-current": run === shown },
      h(
        "td",
        null,
        h("button", { type: "button", class: "link", onclick: () => choose(run) }, formatAge(run.created_at)),
      ),
      h("td", null, run.device === "cpu" ? "CPU" : run.gpu),
      h("td", { class: "number" }, run.plan.grid?.join(" × ")),
      h("td", { class: "number" }, outcome(run)),
    ),
  );
  const head = ["When", "On", "Grid", "Result"].map((title, at) =>
    h("th", { class: at > 1 && "number" }, title),
  );
  return h(
    "table",
    { class: "table small run-list" },
    h("thead", null, h("tr", null, head)),
    h("tbody", null, rows),
  );
}
