/** Filters and sorts the table's rows. The builds of one kernel stay together. */

/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "./columns.js" */

import { familyOf } from "../lib/builds.js";
import { groupBy } from "../lib/group.js";

/** @typedef {string | number | null | undefined} Value */

const COMPARISON = /^([a-z_-]+)(<=|>=|<|>|=)(\d+(?:\.\d+)?)$/;
/** @type {Record<string, (a: number, b: number) => boolean>} */
const OPERATORS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  "=": (a, b) => a === b,
  ">=": (a, b) => a >= b,
  ">": (a, b) => a > b,
};
const NATURAL = new Intl.Collator("en", { numeric: true });

/** `warps>4` tests a column of numbers; any other term is looked for in the text. @param {string} term @param {Column[]} columns @returns {(row: KernelRow) => boolean} */
function testFor(term, columns) {
  const [, name, operator, number] = COMPARISON.exec(term) ?? [];
  const compared =
    name &&
    columns.find(
      ({ id, title, numeric }) => numeric && [id, title.toLowerCase()].some((each) => each.startsWith(name)),
    );
  if (compared) {
    return (row) => {
      const value = compared.value(row);
      return typeof value === "number" && OPERATORS[operator](value, Number(number));
    };
  }
  const texts = columns.filter(({ numeric }) => !numeric);
  return (row) =>
    [row.path, ...texts.map((column) => column.value(row) ?? "")].join("\n").toLowerCase().includes(term);
}

/** @param {KernelRow[]} rows @param {string} filter @param {Column[]} columns */
export function filtered(rows, filter, columns) {
  const terms = filter
    .toLowerCase()
    .replace(/\s*([<>]=?|=)\s*/g, "$1")
    .split(/\s+/)
    .filter(Boolean);
  const tests = terms.map((term) => testFor(term, columns));
  return rows.filter((row) => tests.every((test) => test(row)));
}

/** What is unknown comes last in both directions. @param {Value} a @param {Value} b @param {number} sign */
function compare(a, b, sign) {
  const [lacksA, lacksB] = [a, b].map((value) => value === null || value === undefined || value === "");
  if (lacksA || lacksB) return Number(lacksA) - Number(lacksB);
  return (
    sign * (typeof a === "number" && typeof b === "number" ? a - b : NATURAL.compare(String(a), String(b)))
  );
}

/** A kernel stands where its first build would. @param {KernelRow[]} rows @param {Column} column @param {boolean} descending */
export function sorted(rows, column, descending) {
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));
  keyed.sort((a, b) => compare(a.value, b.value, descending ? -1 : 1));
  return [
    ...groupBy(
      keyed.map(({ row }) => row),
      familyOf,
    ).values(),
  ].flat();
}
