/** The upload table's columns for resources and findings, filled in as the server works through the kernels. */

/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "../upload/columns.js" */
/** @import { UploadTable } from "../upload/main.js" */

import { get, post } from "../lib/api.js";
import { badge, h, messageOf } from "../lib/dom.js";
import { formatBytes, formatNumber } from "../lib/format.js";
import { isFinished } from "../lib/jobs.js";
import { VERDICT } from "../verdicts/column.js";
import { percent } from "./parts.js";

/** @typedef {"registers" | "spill_store_bytes" | "shared_bytes" | "occupancy_percent"} Field */
/** @typedef {import("../lib/schema.js").UploadAnalysis["kernels"][string]} Summary */

/**
 * A column that is read from what a background pass found for a kernel. It also filters and sorts.
 * @template Summary
 * @typedef {Omit<Column, "value" | "rank" | "text" | "cell"> & {
 *   value: (summary: Summary) => string | number | null,
 *   rank?: (summary: Summary) => number,
 *   text: (summary: Summary, row: KernelRow) => string,
 *   cell: (text: string, summary: Summary, row: KernelRow) => import("../lib/dom.js").Child,
 * }} FilledColumn
 */

const ERROR_WEIGHT = 1000;
const PAUSE_MILLISECONDS = 400;

/** @type {{field: Field, title: string, help: string, width: number, unit?: Column["unit"], format: (value: number) => string}[]} */
const FIGURES = [
  { field: "registers", title: "Regs", help: "Registers per thread", width: 62, format: formatNumber },
  {
    field: "spill_store_bytes",
    title: "Spills",
    help: "Bytes that each thread spills",
    width: 68,
    unit: "bytes",
    format: formatBytes,
  },
  {
    field: "shared_bytes",
    title: "Shared",
    help: "Shared memory per block",
    width: 78,
    unit: "bytes",
    format: formatBytes,
  },
  {
    field: "occupancy_percent",
    title: "Occupancy",
    help: "The share of an SM's warps in use",
    width: 96,
    unit: "percent",
    format: percent,
  },
];

/** Why no findings may not mean that there are none. @param {Summary} summary @param {KernelRow} row */
function doubts({ unchecked }, row) {
  return [
    row.error_count > 0 && "The compiler reported errors.",
    row.warning_count > 0 && "There are warnings about its files.",
    unchecked,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @type {FilledColumn<Summary>} */
const FINDINGS = {
  id: "findings",
  title: "Findings",
  help: "Errors and warnings. Sorting brings the worst kernels to the top",
  width: 124,
  order: 39,
  numeric: true,
  value: ({ errors, warnings }) => errors + warnings,
  rank: ({ errors, warnings }) => errors * ERROR_WEIGHT + warnings,
  text: (summary, row) => summary.rules.join(", ") || (doubts(summary, row) ? "not fully checked" : "none"),
  cell(text, summary, row) {
    const { errors, warnings, rules, worst } = summary;
    if (!rules.length) return h("span", { class: "muted", title: doubts(summary, row) || null }, text);
    return [
      h("span", { class: "truncate", title: `${text}\n${worst}` }, text),
      badge(errors + warnings, errors ? "error" : "warning"),
    ];
  },
};

/** @param {(typeof FIGURES)[number]} figure @param {number} index @returns {FilledColumn<Summary>} */
function figureColumn({ field, format, ...column }, index) {
  /** @param {Summary} summary */
  const cannotLaunch = (summary) => field === "occupancy_percent" && summary[field] === 0;
  return {
    ...column,
    id: field,
    order: 31 + index,
    numeric: true,
    value: (summary) => summary[field],
    text: (summary) =>
      summary[field] === null ? "?" : cannotLaunch(summary) ? "no launch" : format(summary[field]),
    cell(text, summary) {
      if (cannotLaunch(summary)) return badge(text, "error");
      const tone = !summary[field] ? "muted" : field === "spill_store_bytes" && "warning";
      return h("span", { class: tone, title: summary.unknown[field] }, text);
    },
  };
}

const COLUMNS = [...FIGURES.map(figureColumn), FINDINGS];

/** @template Summary @param {FilledColumn<Summary>} column @param {(row: KernelRow) => Summary | undefined} summaryOf @returns {Column} */
function tableColumn({ value, rank, text, cell, ...column }, summaryOf) {
  /** @template T @param {(summary: Summary, row: KernelRow) => T} read */
  const onceExamined = (read) => (/** @type {KernelRow} */ row) => {
    const summary = summaryOf(row);
    return summary && read(summary, row);
  };
  const drawn = onceExamined((summary, row) => cell(text(summary, row), summary, row));
  return {
    ...column,
    value: onceExamined(value),
    rank: rank && onceExamined(rank),
    text: onceExamined(text),
    cell: (row) => drawn(row) ?? h("span", { class: "muted", title: "Not examined yet" }, "…"),
  };
}

/**
 * Adds the columns that one background pass fills, and gives a function that follows it while `isWanted`.
 * @template {"analysis" | "verdicts"} Name
 * @param {UploadTable} table @param {Name} name @param {string} verb
 * @param {FilledColumn<Name extends "analysis" ? Summary : import("../lib/schema.js").Gist>[]} columns
 */
function addPass(table, name, verb, columns) {
  const route = /** @type {`/uploads/${string}/analysis`} */ (`/uploads/${table.upload.id}/${name}`);
  /** @type {Record<string, any>} */
  let found = {};
  for (const column of columns) table.addColumn(tableColumn(column, (row) => found[row.id]));

  /** Shows what is done, and says whether that is all. */
  async function read() {
    const { kernels, done, total } = await get(route);
    found = kernels;
    table.refresh();
    const counts = `${verb} ${formatNumber(done)} of ${formatNumber(total)} kernels`;
    const bar = h("progress", { value: done, max: total });
    table.setStatus(done < total ? h("span", { class: "row", role: "status" }, bar, counts) : null);
    return done === total;
  }

  return async (/** @type {() => boolean} */ isWanted) => {
    /** @type {import("../lib/jobs.js").Job | null} */
    let job = null;
    while (isWanted()) {
      const started = performance.now();
      if (await read()) return;
      if (job && isFinished(job) && job.state !== "done")
        throw new Error(job.error ?? "The job was cancelled.");
      // A large upload is dear to read, so it is asked about less often.
      const pause = job ? Math.max(PAUSE_MILLISECONDS, 4 * (performance.now() - started)) : 0;
      await new Promise((resolve) => setTimeout(resolve, pause));
      job = job && !isFinished(job) ? await get(`/jobs/${job.id}`) : await post(route);
    }
  };
}

/** @param {UploadTable} table */
export function install(table) {
  // Verdicts take longer, so they wait until the other columns are full.
  const passes = [
    addPass(table, "analysis", "Examined", COLUMNS),
    addPass(table, "verdicts", "Judged", [VERDICT]),
  ];
  let newest = 0;

  async function follow() {
    const round = ++newest;
    try {
      for (const pass of passes) await pass(() => round === newest);
    } catch (error) {
      const retry = h("button", { type: "button", class: "link", onclick: follow }, "Try again");
      table.setStatus(
        h("span", { role: "alert" }, `Not all kernels were examined. ${messageOf(error)} `, retry),
      );
    }
  }
  table.onRows(follow);
}
