/** Shows in one pane the lines that belong with the selection, and steps through them. */

/** @import { LinkedLines } from "../lib/schema.js" */
/** @import { CodeView } from "./code-view.js" */
/** @import { Explorer } from "./explorer.js" */
/** @import { Place, Selection } from "./places.js" */

import { badge, fill, h, messageOf } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { iconButton } from "../lib/icons.js";
import { basisBadge, linesIn } from "./links.js";
import { textId } from "./places.js";

const STALE_FOR = 150;

export class LinkFollower {
  element = h("span", { class: "link-counter" });
  #count = h("span", { class: "link-count number", role: "status" });
  /** @type {number[]} */
  #lines = [];
  /** Counts requests, so that a late answer to an old one is dropped. */
  #turn = 0;
  /** @type {Place | null} */
  #hovered = null;
  #previewing = false;
  /** The linked line that this pane was last scrolled to. @type {number | null} */
  #arrivedAt = null;
  /** Resolves once the latest selection's lines are drawn. */
  settled = Promise.resolve();

  /** @param {Explorer} explorer @param {CodeView} view */
  constructor(explorer, view) {
    this.explorer = explorer;
    this.view = view;
  }

  get hasLinks() {
    return this.#lines.length > 0;
  }

  /** @param {Selection | null} selection */
  follow(selection) {
    this.#arrivedAt = null;
    this.view.emphasize({ range: null });
    this.settled = this.#follow(selection, true);
  }

  /** The links have become better. They are scrolled to, unless the reader has gone elsewhere in this pane. */
  refresh() {
    const hasLeft = this.#arrivedAt !== null && !this.view.isInView(this.#arrivedAt);
    this.settled = this.#follow(this.explorer.selection, !hasLeft);
  }

  /** @param {Selection | null} selection @param {boolean} scroll */
  async #follow(selection, scroll) {
    const turn = ++this.#turn;
    const isOwn = selection !== null && textId(selection) === this.view.text.id;
    this.view.emphasize({
      selected: isOwn ? selection.line : null,
      token: isOwn ? selection.token : null,
    });
    if (!selection) return this.#clear();
    // Old links stay for a moment, which spares a flicker; they must not pass for the new ones for long.
    const slow = setTimeout(
      () => turn === this.#turn && this.#clear(h("span", { class: "spinner", title: "Linking" })),
      STALE_FOR,
    );
    try {
      const linked = await this.explorer.links
        .from(selection, this.view.text.stage)
        .finally(() => clearTimeout(slow));
      if (turn !== this.#turn) return;
      if (isOwn) this.#showOwn(selection, linked);
      else await this.#show(linked, scroll);
    } catch (error) {
      if (turn === this.#turn) this.#clear(badge("links failed", "error", messageOf(error)));
    }
  }

  /** Asks about one place at a time, however fast the pointer moves. @param {Place | null} place */
  async preview(place) {
    this.#hovered = place && textId(place) !== this.view.text.id ? place : null;
    if (!this.#hovered) this.view.emphasize({ previewed: new Set() });
    if (this.#previewing) return;
    this.#previewing = true;
    for (let asked = null; this.#hovered && this.#hovered !== asked; ) {
      asked = this.#hovered;
      const linked = await this.explorer.links.from(asked, this.view.text.stage).catch(() => null);
      if (asked !== this.#hovered) continue;
      const lines = linked ? linesIn(linked, this.view.text) : [];
      this.view.emphasize({ previewed: new Set(lines) });
      if (lines.length) await this.view.prefetch(lines[0]).catch(() => {});
    }
    this.#previewing = false;
  }

  /** @param {number} direction */
  step(direction) {
    const { length } = this.#lines;
    const index = this.#lines.indexOf(this.view.emphasis.current ?? 0);
    if (length) this.#moveTo((index + direction + length) % length, true);
  }

  /** @param {HTMLElement} [status] */
  #clear(status) {
    this.#lines = [];
    this.view.emphasize({ linked: new Set(), current: null, expressions: [] });
    fill(this.element, status);
  }

  /** @param {Selection} selection @param {LinkedLines} linked */
  #showOwn({ stage, line }, linked) {
    this.#clear();
    if (stage === "python")
      this.view.emphasize({ expressions: linked.span ? [{ line, span: linked.span }] : [] });
    else if (linked.lines.length > 1) {
      this.#lines = linked.lines;
      this.view.emphasize({ linked: new Set(linked.lines) });
      this.#showCounter(
        badge("same place", null, "These lines come from the same place as the selected one."),
      );
      this.#moveTo(Math.max(0, linked.lines.indexOf(line)), false);
    }
  }

  /** @param {LinkedLines} linked @param {boolean} scroll */
  async #show(linked, scroll) {
    const lines = linesIn(linked, this.view.text);
    const [elsewhere] = linked.positions;
    if (!lines.length && elsewhere)
      return this.#clear(this.explorer.placeLink({ stage: "python", ...elsewhere }));
    if (!lines.length) return this.#clear(basisBadge("none", linked.reason));
    const expressions = linked.positions.flatMap(({ file, line, span }) =>
      span && file === this.view.text.file ? { line, span } : [],
    );
    this.#lines = lines;
    this.view.emphasize({ linked: new Set(lines), expressions });
    this.#showCounter(basisBadge(linked.basis, linked.reason));
    // In Python the innermost frame comes first. Elsewhere, a line that is in view already spares a jump.
    const innermost = linked.positions.find(({ file }) => file === this.view.text.file)?.line;
    const first =
      innermost ??
      lines.find((line) => line === this.#arrivedAt) ??
      lines.find((line) => this.view.isInView(line)) ??
      lines[0];
    await this.#moveTo(lines.indexOf(first), scroll);
  }

  /** @param {HTMLElement | null} basis */
  #showCounter(basis) {
    const steps = this.#lines.length > 1 && [
      iconButton("up", "Previous linked line", () => this.step(-1), "N"),
      iconButton("down", "Next linked line", () => this.step(1), "n"),
    ];
    fill(this.element, basis, this.#count, steps);
  }

  /** @param {number} index @param {boolean} scroll */
  async #moveTo(index, scroll) {
    const current = this.#lines[index];
    this.#count.textContent = `${formatNumber(index + 1)} of ${formatNumber(this.#lines.length)}`;
    this.view.emphasize({ current });
    if (!scroll) return;
    // Jumping first would flash a screen of empty lines. If this fails, the view reports it after the jump.
    if (!this.view.isInView(current)) await this.view.prefetch(current).catch(() => {});
    if (current !== this.view.emphasis.current) return;
    this.view.reveal(current);
    this.#arrivedAt = current;
  }
}
