/** How panes and places are named, in the URL and for people. */

/** @import { KernelSummary } from "../lib/schema.js" */

import { shortName, stageTitle } from "../lib/format.js";

/**
 * @typedef {object} Place
 * @property {string} stage a compiler stage, or "python"
 * @property {number} line
 * @property {number} [file] a source's id, on "python"
 * @property {number | null} [column] from 1, in the line as the file has it; null for the whole line
 */

/**
 * @typedef {object} SelectedToken
 * @property {string} text
 * @property {string} kind "value" (%x or a register), "alias" (#blocked1), "keyword" (the op), "type", "label",
 *   "function", "number", "string", "directive", "comment", "noise" or ""
 * @property {number} column where it starts
 */

/** @typedef {Required<Place> & {text: string, token: SelectedToken | null}} Selection `text` is the whole line. */

const TEXT_ID = /^(python|source|ttir|glir|ttgir|llir|ptx|amdgcn|sass)(?:\.(\d+))?$/;

/** "ptx", "python", or "python.1" for the second Python file. @param {{stage: string, file?: number}} text */
export function textId({ stage, file }) {
  return stage === "python" && file ? `python.${file}` : stage;
}

/** Null for the id of a feature's pane. @param {string} id */
export function parseTextId(id) {
  const match = TEXT_ID.exec(id);
  return match && { stage: match[1], file: Number(match[2] ?? 0) };
}

/** Every text of a kernel, in the compiler's order. @param {KernelSummary} kernel */
export function textIds(kernel) {
  return [...kernel.sources.map(({ id }) => textId({ stage: "python", file: id })), ...kernel.stage_names];
}

/** @param {KernelSummary} kernel @param {string} id */
export function textTitle(kernel, id) {
  const { stage, file } = parseTextId(id) ?? { stage: id, file: 0 };
  if (stage !== "python" || file === 0) return stageTitle(stage);
  return `Python: ${shortName(kernel.sources[file].path)}`;
}

/** "ttgir:62", or "ttgir:62:14" with a column. @param {Place} place */
export function formatPlace(place) {
  return [textId(place), place.line, ...(place.column ? [place.column] : [])].join(":");
}

/** @param {string | null} written @returns {Place | null} */
export function parsePlace(written) {
  const match = /^([\w.]+):([1-9]\d{0,8})(?::([1-9]\d{0,8}))?$/.exec(written ?? "");
  const text = match && parseTextId(match[1]);
  return text && { ...text, line: Number(match[2]), column: match[3] ? Number(match[3]) : null };
}

/** "PTX 412" or "matmul.py:18" @param {KernelSummary} kernel @param {Place} place */
export function placeTitle(kernel, { stage, file, line }) {
  const source = stage === "python" && kernel.sources[file ?? 0];
  return source ? `${shortName(source.path)}:${line}` : `${stageTitle(stage)} ${line}`;
}
