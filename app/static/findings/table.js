/** The upload table's columns for resources and findings, filled in as the server works through the kernels. */

/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "../upload/columns.js" */
/** @import { UploadTable } from "../upload/main.js" */

import { get, post } from "../lib/api.js";
import { badge, h, messageOf } from "../lib/dom.js";
import { formatBytes, formatNumber } from "../lib/format.js";
import { isFinished } from "../lib/jobs.js";
import { percent } from "./parts.js";

/** @typedef {"registers" | "spill_store_bytes" | "shared_bytes" | "occupancy_percent"} Field */
/** @typedef {import("../lib/schema.js").UploadAnalysis["kernels"][string]} Summary */

const ERROR_WEIGHT = 1000;
const PAUSE_MILLISECONDS = 400;

/** @type {{field: Field, title: string, help: string, width: number, format: (value: number) => string}[]} */
const FIGURES = [
  { field: "registers", title: "Regs", help: "Registers per thread", width: 62, format: formatNumber },
  {
    field: "spill_store_bytes",
    title: "Spills",
    help: "Bytes that each thread spills",
    width: 68,
    format: formatBytes,
  },
  { field: "shared_bytes", title: "Shared", help: "Shared memory per block", width: 78, format: formatBytes },
  {
    field: "occupancy_percent",
    title: "Occupancy",
    help: "The share of an SM's warps in use",
    width: 96,
    format: percent,
  },
];

/** @param {Summary} summary @param {KernelRow} row */
function findingsCell({ errors, warnings, rules, worst, unchecked }, row) {
  if (!rules.length) {
    const doubts = [
      row.error_count > 0 && "The compiler reported errors.",
      row.warning_count > 0 && "There are warnings about its files.",
      unchecked,
    ];
    const title = doubts.filter(Boolean).join(" ") || null;
    return h("span", { class: "muted", title }, title ? "not fully checked" : "none");
  }
  return [
    h("span", { class: "truncate", title: worst }, rules.join(", ")),
    badge(errors + warnings, errors ? "error" : "warning"),
  ];
}

/** @param {(row: KernelRow) => Summary | undefined} summaryOf @returns {Column[]} */
function columns(summaryOf) {
  const waiting = () => h("span", { class: "muted", title: "Not examined yet" }, "…");
  /** @type {Column[]} */
  const figures = FIGURES.map(({ field, format, ...column }, index) => ({
    ...column,
    id: field,
    order: 31 + index,
    numeric: true,
    value: (row) => summaryOf(row)?.[field],
    cell: (row) => {
      const summary = summaryOf(row);
      if (!summary) return waiting();
      const value = summary[field];
      if (value === null) return h("span", { class: "muted", title: summary.unknown[field] }, "?");
      if (field === "occupancy_percent" && !value) return badge("no launch", "error");
      const isSpill = field === "spill_store_bytes" && value > 0;
      return h("span", { class: isSpill ? "warning" : !value && "muted" }, format(value));
    },
  }));
  /** @type {Column} */
  const findings = {
    id: "findings",
    title: "Findings",
    help: "Errors and warnings. Sorting brings the worst kernels to the top",
    width: 150,
    order: 39,
    numeric: true,
    value: (row) => {
      const summary = summaryOf(row);
      return summary && summary.errors * ERROR_WEIGHT + summary.warnings;
    },
    cell: (row) => {
      const summary = summaryOf(row);
      return summary ? findingsCell(summary, row) : waiting();
    },
  };
  return [...figures, findings];
}

/** @param {UploadTable} table */
export function install(table) {
  const route = /** @type {const} */ (`/uploads/${table.upload.id}/analysis`);
  /** @type {Record<string, Summary>} */
  let summaries = {};
  let newest = 0;
  for (const column of columns((row) => summaries[row.id])) table.addColumn(column);

  /** Shows what is done, and says whether that is all. */
  async function read() {
    const { kernels, done, total } = await get(route);
    summaries = kernels;
    table.refresh();
    const counts = `Examined ${formatNumber(done)} of ${formatNumber(total)} kernels`;
    const bar = h("progress", { value: done, max: total });
    table.setStatus(done < total ? h("span", { class: "row", role: "status" }, bar, counts) : null);
    return done === total;
  }

  async function follow() {
    const round = ++newest;
    try {
      /** @type {import("../lib/jobs.js").Job | null} */
      let job = null;
      while (round === newest) {
        const started = performance.now();
        if (await read()) return;
        if (job && isFinished(job) && job.state !== "done")
          throw new Error(job.error ?? "The job was cancelled.");
        // A large upload is dear to read, so it is asked about less often.
        const pause = job ? Math.max(PAUSE_MILLISECONDS, 4 * (performance.now() - started)) : 0;
        await new Promise((resolve) => setTimeout(resolve, pause));
        job = job && !isFinished(job) ? await get(`/jobs/${job.id}`) : await post(route);
      }
    } catch (error) {
      const retry = h("button", { type: "button", class: "link", onclick: follow }, "Try again");
      table.setStatus(
        h("span", { role: "alert" }, `Not all kernels were examined. ${messageOf(error)} `, retry),
      );
    }
  }
  table.onRows(follow);
}
