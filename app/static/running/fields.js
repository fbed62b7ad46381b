/** Inputs that show the plan's value until the user types their own. Emptying one gives it back to the plan. */

/** @import { Reason } from "../lib/schema.js" */

import { badge, fill, h, messageOf } from "../lib/dom.js";

/** @type {Record<Reason["basis"], [string, import("../lib/dom.js").Tone | null]>} */
const BASES = {
  user: ["yours", "info"],
  recorded: ["recorded", "good"],
  derived: ["derived", null],
  proposed: ["proposed", null],
  unused: ["unused", null],
  unknown: ["needed", "warning"],
};

const GROUPED = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;

/** A number that JSON carries exactly. Like the parsers below, it throws what to type instead. @param {string} text */
export function parseNumber(text) {
  const digits = text.replace(GROUPED.test(text) ? /,/g : /_/g, "");
  const value = Number(digits);
  if (!Number.isFinite(value)) throw new Error("Give a number, such as 4096 or 0.5.");
  if (/^[-+]?\d+$/.test(digits) && !Number.isSafeInteger(value))
    throw new Error("A page cannot send a number this large exactly. Use the command line.");
  return value;
}

/** @typedef {number | "inf" | "-inf" | "nan"} Scalar as JSON carries it */

/** @param {string} text @returns {Scalar} */
export function parseScalar(text) {
  if (/^[-+]?nan$/i.test(text)) return "nan";
  if (/^[-+]?(inf|infinity|∞)$/i.test(text)) return text.startsWith("-") ? "-inf" : "inf";
  return parseNumber(text);
}

/** @param {number} least @param {number} most @param {"whole number" | "number"} [kind] */
export function parseBetween(least, most, kind = "whole number") {
  return (/** @type {string} */ text) => {
    const value = parseNumber(text);
    if (value >= least && value <= most && (kind === "number" || Number.isInteger(value))) return value;
    const end = most < Infinity ? `to ${most.toLocaleString("en")}` : "up";
    throw new Error(`Give a ${kind} from ${least} ${end}.`);
  };
}

/** "4096", "1,024", "32, 32" or "32 x 32" @param {string} text */
export function parseGrid(text) {
  const axes = text.split(/[\s()[\]x×*]+/).flatMap((word) => {
    const part = word.replace(/,$/, "");
    if (!GROUPED.test(part)) return part.replace(/,(?=0\d\d\b)/g, "").split(",");
    if (part.includes(",0")) return [part]; // no axis starts with a 0
    const readings = ["", " x "].map((joint) => part.replaceAll(",", joint));
    throw new Error(`${part} can be read in two ways. Write ${readings.join(", or ")}.`);
  });
  const grid = axes.filter(Boolean).map(parseBetween(1, 2 ** 31 - 1));
  if (!grid.length || grid.length > 3) throw new Error("Give one to three axes, such as 32 x 32.");
  return grid;
}

/**
 * @template {Scalar | number[]} Value
 * @param {string} label
 * @param {(text: string) => Value} parse
 * @param {(value: Value | undefined) => void} onChange
 * @param {string} [placeholder]
 */
export function valueField(label, parse, onChange, placeholder) {
  let isBeingTyped = false;
  const problem = h("p", { class: "error small", role: "alert" });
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
      try {
        onChange(text ? parse(text) : undefined);
        input.setCustomValidity("");
      } catch (error) {
        input.setCustomValidity(messageOf(error));
      }
      isBeingTyped = !input.validity.valid;
      input.setAttribute("aria-invalid", String(isBeingTyped));
      problem.textContent = input.validationMessage;
      if (isBeingTyped) (input.closest(".run-line") ?? input).after(problem);
      else problem.remove();
    },
  });
  return {
    input,
    /** @param {Scalar | number[] | null | undefined} value */
    show(value) {
      if (isBeingTyped) return;
      // A new value drops the selection, and what was about to replace the old one would be added to it.
      const isSelected = input === document.activeElement && input.selectionStart !== input.selectionEnd;
      input.value = [value ?? []].flat().join(", ");
      if (isSelected) input.select();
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
