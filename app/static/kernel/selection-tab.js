/** The Selection tab: what the selected line is, where it came from, and what became of it. */

/** @import { Child } from "../lib/dom.js" */
/** @import { Explorer } from "./explorer.js" */
/** @import { Selection } from "./places.js" */

import { isAbort, latestOnly } from "../lib/api.js";
import { emptyState, fill, h, messageOf } from "../lib/dom.js";
import { ownSections } from "./sections.js";

/**
 * @typedef {object} Section a part of the Selection tab
 * @property {number} [order] the page's own parts run from 0 to 30, and the default is 50
 * @property {boolean} [urgent] drawn without waiting for the panes' highlights
 * @property {(selection: Selection, signal: AbortSignal) => Child | Promise<Child>} render null for nothing to say
 */

// Old content stays this long while the new is fetched, so that stepping through lines does not flicker.
const STALE_FOR = 200;
const HEAD_START = 60;

export class SelectionTab {
  /** @type {Map<Section, HTMLElement>} */
  #slots = new Map();
  /** What each slot's content is about. @type {WeakMap<HTMLElement, Selection>} */
  #drawnFor = new WeakMap();
  #nextSignal = latestOnly();
  #signal = this.#nextSignal();
  #hint = emptyState(
    "Click any line",
    "The other panes show what it came from and what became of it. In Python, click an expression to follow just that.",
    ["Press ", h("kbd", null, "?"), " for the keys."],
  );
  #sections = h("div", { class: "sections" });

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.tab = explorer.inspector.add({
      id: "selection",
      title: "Selection",
      order: 10,
      show: () => this.#draw(),
    });
    this.tab.panel.append(this.#hint, this.#sections);
    for (const section of ownSections(explorer)) this.add(section);
    for (const event of [explorer.selected, explorer.linksChanged, explorer.panesChanged, explorer.annotated])
      event.listen(() => this.#draw());
  }

  /** Content below the sections, which stays whatever is selected. @param {HTMLElement} element @param {AbortSignal} signal */
  addFooter(element, signal) {
    if (!signal.aborted) this.tab.panel.append(element);
    signal.addEventListener("abort", () => element.remove());
    return this.tab;
  }

  /** @param {Section} section @param {AbortSignal} [signal] takes it away */
  add(section, signal) {
    if (signal?.aborted) return;
    const slot = h("section", { class: "stack tight", style: { order: section.order ?? 50 } });
    this.#slots.set(section, slot);
    this.#sections.append(slot);
    signal?.addEventListener("abort", () => {
      this.#slots.delete(section);
      slot.remove();
    });
    const { selection } = this.explorer;
    if (selection && this.tab.isVisible()) this.#drawSection(section, slot, selection);
  }

  #draw() {
    const { selection } = this.explorer;
    this.#signal = this.#nextSignal();
    this.#hint.hidden = selection !== null;
    for (const [section, slot] of this.#slots) {
      if (selection && this.tab.isVisible()) this.#drawSection(section, slot, selection);
      else fill(slot);
    }
  }

  /** The highlights in the panes matter most, so this tab's requests wait a moment for theirs. */
  async #panesFirst() {
    await null; // the panes hear of a selection after this tab does
    await Promise.race([
      this.explorer.linksDrawn(),
      new Promise((resolve) => setTimeout(resolve, HEAD_START)),
    ]);
  }

  /** @param {Section} section @param {HTMLElement} slot @param {Selection} selection */
  async #drawSection(section, slot, selection) {
    const signal = this.#signal;
    const isStale = () => !signal.aborted && this.#drawnFor.get(slot) !== selection;
    const stale = setTimeout(() => isStale() && fill(slot), STALE_FOR);
    /** @type {Child} */
    let content = null;
    try {
      if (!section.urgent) await this.#panesFirst();
      if (!signal.aborted) content = await section.render(selection, signal);
    } catch (error) {
      if (!isAbort(error)) content = h("p", { class: "error small" }, messageOf(error));
    }
    clearTimeout(stale);
    if (signal.aborted) return;
    this.#drawnFor.set(slot, selection);
    // Putting an element back would take the focus from a field that is being typed in.
    if (!content || content !== slot.firstChild) fill(slot, content);
  }
}
