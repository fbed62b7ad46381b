/** The fields that choose a program, the passes of loops, and a call. */

/** @import { LoopPass } from "../lib/schema.js" */

import { fill, h } from "../lib/dom.js";
import { formatNumber, shortName, stageTitle } from "../lib/format.js";

/** @typedef {{label: string, title: string, value: number, count: number, remark?: string | null}} Field */

/** A row of numbers. Its inputs are kept from one value to the next, so that one in use keeps the focus. */
export class Steppers {
  element = h("div", { class: "row value-steppers small" });
  /** @type {Field[]} */
  fields = [];
  /** @type {{input: HTMLInputElement, label: HTMLElement, rest: HTMLElement}[]} */
  #parts = [];

  /** @param {(index: number, value: number) => void} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /** @param {Field[]} fields */
  show(fields) {
    this.fields = fields;
    if (fields.length !== this.#parts.length) this.#build(fields.length);
    for (const [index, { label, title, value, count, remark }] of fields.entries()) {
      const part = this.#parts[index];
      part.label.textContent = label;
      part.rest.textContent = [Number.isFinite(count) && `of ${formatNumber(count)}`, remark]
        .filter(Boolean)
        .join(", ");
      Object.assign(part.input, {
        max: Math.min(1e9 - 1, Math.max(value, count - 1)),
        title,
        ariaLabel: title,
      });
      if (part.input.valueAsNumber !== value) part.input.value = String(value);
    }
  }

  /** @param {number} count */
  #build(count) {
    this.#parts = Array.from({ length: count }, (_, index) => {
      const oninput = () => /^\d{1,9}$/.test(input.value) && this.changed(index, input.valueAsNumber);
      const input = h("input", { type: "number", min: 0, oninput });
      return { input, label: h("span"), rest: h("span", { class: "muted" }) };
    });
    fill(
      this.element,
      this.#parts.map(({ label, input, rest }) => h("label", { class: "check" }, label, input, rest)),
    );
  }
}

/** One for each axis up to the last that is longer than 1. @param {number[]} grid @param {number[]} program @returns {Field[]} */
export function programFields(grid, program) {
  const axes = Math.max(1, ...[grid, program.map((id) => id + 1)].map(rankOf));
  return Array.from({ length: axes }, (_, axis) => ({
    label: axes === 1 ? "Program" : `${axis ? "" : "Program "}${"xyz"[axis]}`,
    title: axes === 1 ? "Program" : `Program ${"xyz"[axis]}`,
    value: program[axis] ?? 0,
    count: grid[axis] ?? 1,
  }));
}

/** @param {number[]} extents */
const rankOf = (extents) => extents.findLastIndex((extent) => extent > 1) + 1;

/** @param {LoopPass[]} loops @returns {Field[]} */
export function passFields(loops) {
  return loops.map(({ place: { source, stage, line }, number, count, counter }) => ({
    label: loops.length === 1 ? "Pass" : `Pass of line ${source?.line ?? line}`,
    title: `Pass of the loop at ${source ? `${shortName(source.file)}:${source.line}` : `${stageTitle(stage)} ${line}`}`,
    value: number,
    count: count ?? Infinity,
    remark: counter,
  }));
}

/** Counts on by one, as an odometer does. Null past either end. @param {number[]} numbers @param {number[]} counts fastest first @param {number} step */
export function stepped(numbers, counts, step) {
  const index = counts.findIndex(
    (count, at) => (numbers[at] ?? 0) + step >= 0 && (numbers[at] ?? 0) + step < count,
  );
  if (index < 0) return null;
  return counts.map((count, at) =>
    at < index ? (step > 0 ? 0 : count - 1) : (numbers[at] ?? 0) + (at === index ? step : 0),
  );
}
