/** What changed in numbers, above the two columns. */

/** @import { Finding, NumberChange } from "../lib/schema.js" */
/** @import { SideKernel, Subject } from "./places.js" */

import { badge, h, prose } from "../lib/dom.js";
import { formatNumber, stageTitle } from "../lib/format.js";
import { lineUrl, sourceLink } from "./places.js";

/** @typedef {import("../lib/replies.js").Reply<"get", "/diffs/summary">} Summary */

const LISTED = 6;

/** @param {Subject} subject @param {Summary} summary */
export function summaryView(subject, summary) {
  const { instruction_stage: assembly, op_stage: ir } = summary;
  const findings = [
    ...summary.findings_gained.map((each) => findingRow(subject.right, each, badge("gained", "warning"))),
    ...summary.findings_lost.map((each) => findingRow(subject.left, each, badge("lost", "good"))),
  ];
  const options = summary.options.map(({ name, left, right }) => {
    const change = `${left} → ${right}`;
    return [name, h("span", { title: change }, change)];
  });
  const isKnown = summary.resources.some(({ left, right }) => left !== null || right !== null);
  return [
    section("Options", options),
    section("Resources", isKnown ? summary.resources.map(numberRow) : []),
    section(`${stageTitle(assembly ?? "")} instructions`, summary.instruction_classes.map(numberRow)),
    section(`${stageTitle(ir ?? "")} ops`, summary.ops.slice(0, LISTED).map(numberRow)),
    section("Instructions by source line", costRows(subject, summary), "wide"),
    section("Findings", findings, "wide sentences"),
  ];
}

/** One sentence on where the two part ways. @param {Summary} summary */
export function verdict({ first_difference: first, only_left, only_right }) {
  /** @param {string[]} stages @param {string} side */
  const only = (stages, side) =>
    stages.length ? ` Only the ${side} has ${stages.map(stageTitle).join(", ")}.` : "";
  const start = first
    ? `The first stage that differs is ${stageTitle(first)}.`
    : "The code is the same at every stage.";
  return start + only(only_left, "left") + only(only_right, "right");
}

/** @param {string} title @param {import("../lib/dom.js").Leaf[][]} rows @param {string} [kind] */
function section(title, rows, kind = "") {
  const body = rows.map((cells) =>
    h(
      "tr",
      null,
      cells.map((cell) => h("td", null, cell)),
    ),
  );
  return (
    rows.length > 0 &&
    h("section", { class: kind, "aria-label": title }, h("h3", null, title), h("table", null, body))
  );
}

/** @param {NumberChange} change */
function numberRow({ name, title, left, right, unknown }) {
  const [before, after] = [left, right].map((value) =>
    value === null ? "unknown" : formatNumber(Number(value.toFixed(2))),
  );
  if (left === right) return [title, h("span", { class: "muted", title: unknown }, after)];
  // More tensor-core instructions or asynchronous copies are neither good nor bad in themselves.
  const isJudged = ["registers", "spill_bytes", "shared_bytes", "occupancy_percent", "instructions"].includes(
    name,
  );
  const isWorse = (right ?? 0) > (left ?? 0) !== (name === "occupancy_percent");
  const tone = !isJudged || left === null || right === null ? "" : isWorse ? "warning" : "good";
  return [title, h("span", { title: unknown }, `${before} → `, h("strong", { class: tone }, after))];
}

/** @param {Subject} subject @param {Summary} summary */
function costRows(subject, { costs }) {
  return costs.slice(0, LISTED).flatMap(({ left, right, change }) => {
    const cost = right ?? left;
    if (!cost) return [];
    const amount = `${change > 0 ? "+" : "−"}${formatNumber(Math.abs(change))}`;
    const title = `${left?.instructions ?? 0} → ${right?.instructions ?? 0} instructions`;
    const place = sourceLink(right ? subject.right : subject.left, cost);
    const text = h("code", { title: cost.text }, cost.text);
    return [
      [
        h("strong", { class: change > 0 ? "warning" : "good", title }, amount),
        h("span", null, place, " ", text),
      ],
    ];
  });
}

/** @param {SideKernel} kernel @param {Finding} finding @param {HTMLElement} label */
function findingRow(kernel, { rule, message, stage, line }, label) {
  const href = stage && line ? lineUrl(kernel, stage, line) : null;
  return [label, h("span", null, h("a", { href }, rule), " ", prose(message))];
}
