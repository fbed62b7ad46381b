/** A text area with line numbers, colours and errors. The browser does the editing; the lines in view are drawn under it. */

/** @import { Diagnostic } from "../lib/schema.js" */
/** @import { Token } from "../lib/tokens.js" */

import { h } from "../lib/dom.js";
import { groupBy } from "../lib/group.js";
import { renderTokens } from "../lib/tokens.js";
import { Colours } from "./colours.js";

/** @typedef {[text: string, tokens: Token[] | undefined, problem: Diagnostic | undefined, isLinked: boolean]} Look */

const ROW_HEIGHT = 18; // --code-line

export class CodeArea {
  /** @type {string[]} */
  #lines = [""];
  /** @type {Map<number | null, Diagnostic[]>} */
  #problems = new Map();
  /** @type {Set<number>} */
  #linked = new Set();
  /** @type {Map<number, {look: Look, elements: HTMLElement[]}>} */
  #rows = new Map();
  #painted = h("div");
  #numbers = h("div");
  #notes = h("div", { class: "editor-notes" });
  #colours = new Colours("python", () => this.#draw());
  #resizes = new ResizeObserver(() => this.#draw());
  #indent = "    ";
  #tabLeaves = false;

  /** @param {() => void} onInput */
  constructor(onInput) {
    this.input = h("textarea", {
      class: "editor-input",
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      autocomplete: "off",
      "aria-label": "The text to compile. Escape, then Tab, leaves it.",
      onscroll: () => this.#draw(),
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.#onKey(event),
      oninput: () => {
        this.#read();
        onInput();
      },
    });
    this.element = h(
      "div",
      { class: "editor-area" },
      h("div", { class: "editor-lines", "aria-hidden": true }, this.#painted),
      this.input,
      h("div", { class: "editor-numbers", "aria-hidden": true }, this.#numbers),
      this.#notes,
    );
    this.#resizes.observe(this.element);
  }

  get text() {
    return this.input.value;
  }

  /** @param {string} text @param {string} stage @param {number | null} [topLine] by default it stays where it is */
  show(text, stage, topLine = null) {
    const { scrollTop, selectionStart } = this.input;
    if (stage !== this.#colours.stage) this.#colours = new Colours(stage, () => this.#draw());
    this.#indent = stage === "python" ? "    " : "  ";
    this.input.value = text;
    this.#read();
    const caret = topLine ? this.#offsetOf(topLine) : selectionStart;
    this.input.setSelectionRange(caret, caret);
    this.input.scrollTop = topLine ? (topLine - 1) * ROW_HEIGHT : scrollTop;
    this.#draw();
  }

  /** As an edit, which Ctrl+Z takes back. @param {string} text */
  replaceAll(text) {
    if (text === this.text) return;
    const [before, after] = [this.text, text];
    let start = 0;
    let kept = 0;
    while (start < before.length && before[start] === after[start]) start++;
    const most = Math.min(before.length, after.length) - start;
    while (kept < most && before.at(-1 - kept) === after.at(-1 - kept)) kept++;
    this.input.focus();
    this.input.setSelectionRange(start, before.length - kept);
    insert(after.slice(start, after.length - kept));
  }

  /** They stay until the text changes. @param {Diagnostic[]} diagnostics */
  mark(diagnostics) {
    this.#problems = groupBy(diagnostics, ({ line }) => line && Math.min(line, this.#lines.length));
    this.#draw();
  }

  /** Lights lines, and brings the first into view. @param {number[]} lines */
  link(lines) {
    this.#linked = new Set(lines);
    if (lines.length) this.#reveal(lines[0]);
    this.#draw();
  }

  get caretLine() {
    return this.text.slice(0, this.input.selectionStart).split("\n").length;
  }

  /** Puts the caret at a place, and brings it into view. @param {number} line @param {number | null} [column] */
  goTo(line, column = null) {
    const within = Math.min((column ?? 1) - 1, this.#lines[line - 1]?.length ?? 0);
    const caret = this.#offsetOf(line) + Math.max(0, within);
    const { input } = this;
    input.setSelectionRange(caret, caret);
    input.blur(); // gaining the focus is what scrolls sideways to the caret
    input.focus();
    this.#reveal(line, 5);
    this.#draw();
  }

  dispose() {
    this.#resizes.disconnect();
  }

  /** @param {number} line @param {number} [rowsBelow] that must be in view too */
  #reveal(line, rowsBelow = 0) {
    const { input } = this;
    const top = (line - 1) * ROW_HEIGHT;
    const isInView =
      top > input.scrollTop - ROW_HEIGHT &&
      top < input.scrollTop + input.clientHeight - rowsBelow * ROW_HEIGHT;
    if (!isInView) input.scrollTop = top - input.clientHeight / 3;
  }

  /** @param {number} line */
  #offsetOf(line) {
    return this.#lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  }

  #read() {
    this.#lines = this.input.value.split("\n");
    this.#problems = new Map();
    this.#linked = new Set();
    this.element.style.setProperty("--digits", String(Math.max(2, String(this.#lines.length).length)));
    this.#draw();
  }

  /** Rows that would come out the same are left alone: laying out their tokens is what takes time. */
  #draw() {
    const { scrollTop, scrollLeft, clientHeight } = this.input;
    const first = Math.floor(scrollTop / ROW_HEIGHT) + 1;
    const last = Math.min(this.#lines.length, first + Math.ceil(clientHeight / ROW_HEIGHT));
    for (const [line, row] of this.#rows) {
      const isKept =
        line >= first && line <= last && row.look.every((part, at) => part === this.#lookOf(line)[at]);
      if (isKept) continue;
      for (const element of row.elements) element.remove();
      this.#rows.delete(line);
    }
    for (let line = first; line <= last; line++) if (!this.#rows.has(line)) this.#addRow(line);
    this.#painted.style.width = `calc(100% + ${scrollLeft}px)`;
    this.#painted.style.translate = `${-scrollLeft}px ${-scrollTop}px`;
    for (const layer of [this.#numbers, this.#notes]) layer.style.translate = `0 ${-scrollTop}px`;
  }

  /** All that decides how a line is drawn. @param {number} line @returns {Look} */
  #lookOf(line) {
    const text = this.#lines[line - 1];
    return [text, this.#colours.known(text), this.#problems.get(line)?.[0], this.#linked.has(line)];
  }

  /** @param {number} line */
  #addRow(line) {
    const look = this.#lookOf(line);
    const [text, tokens, problem, isLinked] = look;
    const placed = { "data-line": line, style: { top: `${(line - 1) * ROW_HEIGHT}px` } };
    const tone = problem?.severity;
    const code = h(
      "div",
      { class: tone ?? (isLinked && "linked"), ...placed },
      tokens ? renderTokens(tokens) : text,
    );
    const number = h("div", { class: tone, ...placed }, line);
    const notes = problem
      ? [h("div", { class: `editor-note callout ${tone}`, ...placed }, problem.message)]
      : [];
    this.#painted.append(code);
    this.#numbers.append(number);
    this.#notes.append(...notes);
    this.#rows.set(line, { look, elements: [code, number, ...notes] });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing);
    if (isPlain && event.key === "Tab" && !this.#tabLeaves) {
      event.preventDefault();
      this.#shift(event.shiftKey);
    } else if (isPlain && event.key === "Enter") {
      event.preventDefault();
      const before = this.text.slice(this.#lineStart(), this.input.selectionStart);
      insert(`\n${/^[ \t]*/.exec(before)?.[0]}${/[:{]\s*$/.test(before) ? this.#indent : ""}`);
    }
    if (event.key !== "Shift") this.#tabLeaves = event.key === "Escape";
  }

  #lineStart() {
    const { selectionStart } = this.input;
    return selectionStart && this.text.lastIndexOf("\n", selectionStart - 1) + 1;
  }

  /** Indents or outdents the selected lines. @param {boolean} outward */
  #shift(outward) {
    const { input, text } = this;
    if (!outward && input.selectionStart === input.selectionEnd) return insert(this.#indent);
    const start = this.#lineStart();
    const lineEnd = text.indexOf("\n", Math.max(input.selectionStart, input.selectionEnd - 1));
    const end = lineEnd < 0 ? text.length : lineEnd;
    const lines = text.slice(start, end);
    const leading = new RegExp(`^( {1,${this.#indent.length}}|\t)`, "gm");
    const shifted = outward ? lines.replace(leading, "") : lines.replace(/^(?=.)/gm, this.#indent);
    if (shifted === lines) return;
    input.setSelectionRange(start, end);
    insert(shifted);
    input.setSelectionRange(start, start + shifted.length);
  }
}

/** Unlike setting the value, this keeps the browser's undo history. @param {string} text */
function insert(text) {
  document.execCommand("insertText", false, text);
}
