/** Inputs that show the plan's value until the user types their own. Emptying one gives it back to the plan. */

/** @import { Reason } from "../lib/schema.js" */

import { badge, fill, h } from "../lib/dom.js";

/** @type {Record<Reason["basis"], [string, import("../lib/dom.js").Tone | null]>} */
const BASES = {
  user: ["yours", "info"],
  recorded: ["recorded", "good"],
  derived: ["derived", null],
  proposed: ["proposed", null],
  unused: ["unused", null],
  unknown: ["needed", "warning"],
};

/** @param {string} text @returns {number} NaN unless it is a number that JSON carries exactly */
export function parseNumber(text) {
  const value = Number(text.replace(/_|,(?=\d{3}\b)/g, ""));
  const isRounded = /^-?[\d,_]+$/.test(text) && !Number.isSafeInteger(value);
  return Number.isFinite(value) && !isRounded ? value : Number.NaN;
}

/** "4096", "32, 32" or "32 x 32" @param {string} text */
export function parseGrid(text) {
  return text
    .split(/[\s,x×]+/)
    .filter(Boolean)
    .map(parseNumber);
}

/**
 * @template {number | number[]} Value
 * @param {string} label
 * @param {(text: string) => Value} parse
 * @param {(value: Value | undefined) => void} onChange
 * @param {string} [placeholder]
 */
export function valueField(label, parse, onChange, placeholder) {
  let isBeingTyped = false;
  const input = h("input", {
    class: "mono",
    "aria-label": label,
    placeholder,
    spellcheck: "false",
    oninput() {
      isBeingTyped = true;
    },
    onchange() {
      const text = input.value.trim();
      const value = text ? parse(text) : undefined;
      isBeingTyped = [value ?? []].flat().some(Number.isNaN);
      input.setAttribute("aria-invalid", String(isBeingTyped));
      input.setCustomValidity(isBeingTyped ? "Give a number." : "");
      if (isBeingTyped) input.reportValidity();
      else onChange(value);
    },
  });
  return {
    input,
    /** @param {number | number[] | null | undefined} value */
    show(value) {
      if (!isBeingTyped) input.value = [value ?? []].flat().join(", ");
    },
  };
}

/** A line that says where a value came from. @param {string} [undo] what it says of the user's own */
export function originLine(undo = "Empty the field to undo.") {
  const element = h("p", { class: "run-origin muted small" });
  return {
    element,
    /** @param {Reason} reason */
    show({ basis, text }) {
      fill(element, badge(...BASES[basis]), " ", basis === "user" ? undo : text);
    },
  };
}
