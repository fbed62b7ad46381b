/** A pane's find bar. The browser's own cannot see the lines that are not in the DOM. */

/** @import { CodeView } from "./code-view.js" */

import { isAbort, latestOnly } from "../lib/api.js";
import { debounced, h, messageOf, toast } from "../lib/dom.js";
import { formatNumber, plural } from "../lib/format.js";
import { iconButton } from "../lib/icons.js";

const TYPING_PAUSE = 60;
const LINE_NUMBER = /^:\s*(\d*)$/;

/** As on the server, case matters only once the text has a capital, and spaces match any padding. @param {string} text */
function patternFor(text) {
  const source = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  return new RegExp(source, text === text.toLowerCase() ? "gi" : "g");
}

export class Finder {
  #input = h("input", {
    class: "grow",
    placeholder: "Find, or :line",
    "aria-label": "Find text, or go to a line",
    maxlength: 500,
    spellcheck: "false",
    oninput: debounced(() => this.#caughtUp(), TYPING_PAUSE),
    onkeydown: (/** @type {KeyboardEvent} */ event) => this.#onKey(event),
  });
  #status = h("span", { class: "muted small number", role: "status" });
  element = h(
    "div",
    { class: "toolbar finder", hidden: true },
    this.#input,
    this.#status,
    iconButton("up", "Previous match", () => this.#step(-1), "Shift+Enter"),
    iconButton("down", "Next match", () => this.#step(1), "Enter"),
    iconButton("close", "Close find", () => this.close(), "Esc"),
  );
  #nextSignal = latestOnly();
  #latest = { text: "", done: Promise.resolve() };

  /** @param {CodeView} view @param {() => boolean} showsNoise @param {(line: number) => void} select */
  constructor(view, showsNoise, select) {
    this.view = view;
    this.showsNoise = showsNoise;
    this.select = select;
  }

  /** @param {string} [text] to start from; ":" asks for a line number */
  open(text) {
    this.element.hidden = false;
    if (text !== undefined || LINE_NUMBER.test(this.#input.value)) this.#input.value = text ?? "";
    this.#input.focus();
    if (text === undefined) this.#input.select();
    this.search();
  }

  /** Leaves the match that was on show selected, so that its links follow. */
  close() {
    const line = this.view.emphasis.found?.current;
    this.#nextSignal();
    this.element.hidden = true;
    this.view.emphasize({ found: null });
    this.view.scroller.focus();
    if (line) this.select(line);
  }

  search() {
    this.#latest = { text: this.#input.value, done: this.#find(this.#input.value) };
  }

  /** Settles once the matches are those of the typed text. Enter can come before they do. */
  #caughtUp() {
    if (this.#latest.text !== this.#input.value) this.search();
    return this.#latest.done;
  }

  /** @param {string} text */
  async #find(text) {
    const signal = this.#nextSignal();
    if (this.element.hidden) return;
    if (!text || LINE_NUMBER.test(text)) {
      const { lines } = this.view.outline;
      this.#status.textContent = text && `It has ${plural(lines, "line")}`;
      this.view.emphasize({ found: null });
      return;
    }
    this.#status.textContent = "…";
    try {
      const lines = await this.view.text.find(text, this.showsNoise(), signal);
      const from = this.view.emphasis.found?.current ?? this.view.topLine;
      this.#show(
        patternFor(text),
        lines,
        Math.max(
          0,
          lines.findIndex((line) => line >= from),
        ),
      );
    } catch (error) {
      if (!isAbort(error)) this.#status.textContent = messageOf(error);
    }
  }

  /** @param {RegExp} pattern @param {number[]} lines @param {number} index */
  async #show(pattern, lines, index) {
    const current = lines[index] ?? null;
    this.#status.textContent = current
      ? `${formatNumber(index + 1)} of ${formatNumber(lines.length)}`
      : "No match";
    this.view.emphasize({ found: { pattern, lines, current } });
    if (!current) return;
    this.view.reveal(current);
    await this.view.text.load(current).catch(() => {}); // the view reports it
    if (current === this.view.emphasis.found?.current) this.view.revealMatch(current, pattern);
  }

  /** @param {number} direction */
  async #step(direction) {
    await this.#caughtUp();
    const { found } = this.view.emphasis;
    if (!found?.current) return;
    const { pattern, lines, current } = found;
    this.#show(pattern, lines, (lines.indexOf(current) + direction + lines.length) % lines.length);
  }

  /** @param {number} line */
  #goTo(line) {
    const { lines } = this.view.outline;
    if (line < 1 || line > lines)
      return toast(`There is no line ${line}. The last is ${formatNumber(lines)}.`, "warning");
    this.view.emphasize({ found: null });
    this.close();
    this.select(line);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const number = LINE_NUMBER.exec(this.#input.value);
    if (event.key === "Escape") this.close();
    else if (event.key === "Enter" && number) this.#goTo(Number(number[1]));
    else if (event.key === "Enter") this.#step(event.shiftKey ? -1 : 1);
  }
}
