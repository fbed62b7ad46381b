/** The types and constexprs of a Python kernel. The server reads them from the text, without running it. */

/** @import { Parameter, PythonForm } from "../lib/schema.js" */

import { isAbort, latestOnly, post } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";

// Stands among the typed values, where no parameter's name can.
const FUNCTION = "@function";
const LOOKS_LIKE_A_VALUE = /^(?:[-+.\d'"(]|None$|True$|False$)/;
const LOOKS_LIKE_A_POINTER = /ptr|^[A-Z][a-z]*$|^(?:out|output|input|src|dst)$/;

export class Parameters {
  /** What the user typed, by name. @type {Record<string, string>} */
  typed = {};
  #fields = h("div", { class: "editor-parameters" });
  #summary = h("summary", null, "Parameters");
  element = h(
    "details",
    { class: "editor-signature", open: true, hidden: true },
    this.#summary,
    this.#fields,
  );
  /** @type {PythonForm} */
  #form = { functions: [], function: null };
  #signal = latestOnly();
  /** @type {string | null} */
  #readFrom = null;
  #guesses = false;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {Record<string, string>} typed @param {boolean} isShown */
  reset(typed, isShown) {
    this.typed = { ...typed };
    this.#form = { functions: [], function: null };
    this.#readFrom = null;
    this.element.hidden = !isShown;
    fill(this.#fields);
  }

  /** A text that does not parse leaves the fields as they are. @param {string} text @param {string | null} kernelId */
  async read(text, kernelId) {
    if (this.element.hidden || text === this.#readFrom) return;
    try {
      const form = await post(
        "/compile/parameters",
        { text, kernel_id: kernelId },
        { signal: this.#signal() },
      );
      const isSame = this.#readFrom !== null && JSON.stringify(form) === JSON.stringify(this.#form);
      this.#readFrom = text;
      this.#form = form;
      this.#guesses = kernelId === null;
      if (!isSame) this.#draw();
    } catch (error) {
      if (!isAbort(error) && !this.#form.functions.length) this.#draw();
    }
  }

  /** The fields of a compile request. */
  request() {
    /** @type {{signature: Record<string, string>, constexprs: Record<string, string>}} */
    const given = { signature: {}, constexprs: {} };
    for (const parameter of this.#function?.parameters ?? []) {
      const text = this.#textOf(parameter).trim();
      const isValue = parameter.is_constexpr || LOOKS_LIKE_A_VALUE.test(text);
      if (text) given[isValue ? "constexprs" : "signature"][parameter.name] = text;
    }
    return { function: this.#function?.name, ...given };
  }

  get #function() {
    const { functions } = this.#form;
    const named = [this.typed[FUNCTION], this.#form.function].map((name) =>
      functions.find((f) => f.name === name),
    );
    return named[0] ?? named[1] ?? functions.at(-1);
  }

  /** @param {Parameter} parameter */
  #textOf({ name, is_constexpr, type, value }) {
    const guess = LOOKS_LIKE_A_POINTER.test(name) && !/^[MNK]$/.test(name) ? "*fp32:16" : "i32";
    const typed = Object.hasOwn(this.typed, name) ? this.typed[name] : null;
    return typed ?? type ?? value ?? (this.#guesses && !is_constexpr ? guess : "");
  }

  #draw() {
    const { functions } = this.#form;
    const chosen = this.#function;
    fill(this.#summary, "Parameters", chosen && [" of ", h("code", null, chosen.name)]);
    if (!chosen)
      return fill(this.#fields, h("p", { class: "muted" }, "The text has no @triton.jit function yet."));
    const onchange = () => {
      this.typed[FUNCTION] = chooser.value;
      this.onChange();
      this.#draw();
    };
    const chooser = h(
      "select",
      { onchange },
      functions.map(({ name }) => h("option", { selected: name === chosen.name }, name)),
    );
    fill(
      this.#fields,
      functions.length > 1 && h("label", null, h("span", null, "Function"), chooser),
      chosen.parameters.map((parameter) => this.#field(parameter)),
    );
  }

  /** @param {Parameter} parameter */
  #field(parameter) {
    const { name, is_constexpr, basis } = parameter;
    const hint = is_constexpr
      ? "A Python expression, such as 128 or tl.float16"
      : "A type such as *fp16 or i32, with :16 for a multiple of 16; or a fixed value, such as 1";
    const oninput = () => {
      this.typed[name] = input.value;
      input.setAttribute("aria-invalid", String(!input.value.trim()));
      this.onChange();
    };
    const value = this.#textOf(parameter);
    const input = h("input", {
      name,
      value,
      class: "mono",
      spellcheck: "false",
      placeholder: is_constexpr ? "value" : "type",
      "aria-invalid": !value,
      oninput,
    });
    const title = basis ? `${hint}. Filled in from ${basis}.` : hint;
    return h("label", { title }, h("span", { class: "mono truncate" }, name), input);
  }
}
