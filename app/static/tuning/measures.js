/** The figures of a candidate, as the table and the plot both take them. */

/** @import { Candidate, Tuning } from "../lib/schema.js" */

import { percent } from "../findings/parts.js";
import { formatBytes, formatNumber } from "../lib/format.js";
import { formatTime } from "../running/plot.js";

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} [head] a shorter one, for the table
 * @property {(row: Candidate) => number | null} of
 * @property {(value: number) => string} format
 * @property {boolean} [isLogarithmic]
 */

/** @type {Measure} */
const TIME = { title: "Time", of: (row) => row.median_us, format: formatTime, isLogarithmic: true };
/** @type {Measure[]} */
const RESOURCES = [
  { title: "Registers", head: "Regs", of: (row) => row.registers, format: formatNumber },
  { title: "Spills", of: (row) => row.spill_store_bytes, format: formatBytes },
  { title: "Shared memory", head: "Shared", of: (row) => row.shared_bytes, format: formatBytes },
  { title: "Occupancy", head: "Occ.", of: (row) => row.occupancy_percent, format: percent },
];

/** @param {Tuning} tuning */
export function figuresOf({ gpu }) {
  return gpu ? [TIME, ...RESOURCES] : RESOURCES;
}

/** What was varied, where that is a number. @param {Tuning} tuning @returns {Measure[]} */
export function parametersOf({ varied, original, tiles }) {
  return varied
    .filter((name) => typeof original.values[name] === "number")
    .map((name) => ({
      title: name,
      of: ({ values }) => (typeof values[name] === "number" ? values[name] : null),
      format: formatNumber,
      isLogarithmic: tiles.includes(name) || name === "num_warps",
    }));
}

/** The original, which the ranking leaves out if it is not among the values asked for. @param {Tuning} tuning */
export function rowsOf({ candidates, original }) {
  return candidates.some((row) => row.is_original) ? candidates : [original, ...candidates];
}

/** `NAME=value` for each value that is not the original's. @param {Candidate} row @param {Tuning} tuning */
export function changesOf({ values, is_original: isOriginal }, { original }) {
  return Object.entries(values)
    .filter(([name, value]) => isOriginal || value !== original.values[name])
    .map(([name, value]) => `${name}=${value ?? "None"}`);
}

/** @param {Candidate} row @param {Tuning} tuning */
export function isWinner({ values }, { winner, varied }) {
  return winner !== null && varied.every((name) => winner.values[name] === values[name]);
}
