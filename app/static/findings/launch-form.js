/** A launch's grid and scalars as a small form. An empty field is left to the plan, whose choice shows in grey. */

/** @import { Child } from "../lib/dom.js" */
/** @import { Scalar } from "../running/fields.js" */

import { h, messageOf } from "../lib/dom.js";
import { parseGrid, parseScalar } from "../running/fields.js";

export class LaunchForm {
  /** @type {Map<string | null, string>} by the scalar's name; null is the grid */
  #typed = new Map();

  /**
   * @param {{grid: number[] | null, scalars: Record<string, Scalar | null>}} planned
   * @param {string} verb @param {() => void} submit @param {...Child} more fields that come first
   */
  draw({ grid, scalars }, verb, submit, ...more) {
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      submit();
    };
    return h(
      "form",
      { class: "launch-form", onsubmit },
      ...more,
      this.#field(null, grid?.join(" x ")),
      Object.entries(scalars).map(([name, value]) => this.#field(name, value)),
      h("button", null, verb),
    );
  }

  /** @param {string | null} scalar @param {unknown} placeholder */
  #field(scalar, placeholder) {
    const [name, label] = scalar === null ? ["grid", "grid"] : [`scalar:${scalar}`, scalar];
    const input = h("input", { name, value: this.#typed.get(scalar), placeholder, autocomplete: "off" });
    input.addEventListener("input", () => this.#typed.set(scalar, input.value.trim()));
    return h("label", { class: "field" }, h("span", { class: "truncate", title: label }, label), input);
  }

  /** Throws what to type instead. */
  overrides() {
    /** @type {{grid?: number[], scalars: Record<string, Scalar>}} */
    const given = { scalars: {} };
    for (const [scalar, text] of this.#typed) {
      try {
        if (text && scalar === null) given.grid = parseGrid(text);
        else if (text && scalar) given.scalars[scalar] = parseScalar(text);
      } catch (error) {
        throw new Error(`"${text}" cannot be ${scalar ?? "the grid"}. ${messageOf(error)}`);
      }
    }
    return given;
  }
}
