/** The tabs beside the code. Which one is open, and whether it fills the page, is kept in the URL. */

/** @import { Tone } from "../lib/dom.js" */
/** @import { UrlState } from "../lib/url-state.js" */

import { badge, failedState, fill, h } from "../lib/dom.js";
import { icon, iconButton } from "../lib/icons.js";
import { Emitter } from "./emitter.js";
import { insertInOrder } from "./ordered.js";
import { splitter } from "./splitter.js";

/**
 * @typedef {object} TabOptions
 * @property {string} id stands in the URL
 * @property {string} title
 * @property {number} [order] Overview is 0, Selection 10, and the default is 50
 * @property {(panel: HTMLElement) => unknown} show called each time the tab comes into view, with the same panel
 * @property {() => void} [hide]
 */

/**
 * @typedef {object} Tab
 * @property {HTMLElement} panel scrolls, and is padded
 * @property {() => boolean} isVisible
 * @property {(options?: {expanded?: boolean}) => void} open
 * @property {(text: string | number | null, tone?: Tone) => void} setBadge
 */

/** @typedef {TabOptions & {button: HTMLButtonElement, panel: HTMLElement}} Entry */

/** Names that older addresses have, and the tab that holds their content. @type {Record<string, string>} */
const MERGED_INTO = { findings: "overview", layout: "selection" };
const CLOSED = "none";
const MIN_WIDTH = 260;

export class Inspector {
  /** The reader has asked for a tab, or to hide it. @type {Emitter<[]>} */
  asked = new Emitter();
  /** @type {Map<string, Entry>} */
  #tabs = new Map();
  /** @type {Entry | null} */
  #shown = null;
  #strip = h("div", { class: "tabs grow", role: "tablist", "aria-label": "Inspector" });
  #expandButton = iconButton("expand", "Fill the page", () => this.toggleExpanded(), "f");
  /** The tab to come back to when the inspector is opened again. @type {string | null} */
  #last = null;

  /** @param {UrlState} state @param {HTMLElement} element */
  constructor(state, element) {
    this.state = state;
    this.element = element;
    const resize = splitter("Resize the inspector", (pixels) => {
      element.style.width = `${Math.max(MIN_WIDTH, Math.min(innerWidth * 0.7, element.offsetWidth - pixels))}px`;
    });
    element.append(resize, h("header", { class: "pane-header" }, this.#strip, this.#expandButton));
  }

  /** @param {TabOptions} options @param {AbortSignal} [signal] takes the tab away @returns {Tab} */
  add(options, signal) {
    const { id, title, order } = options;
    const count = h("span");
    const button = h("button", { type: "button", role: "tab", onclick: () => this.open(id) }, title, count);
    const panel = h("div", {
      class: "tab-panel",
      role: "tabpanel",
      "aria-label": title,
      "data-tab": id,
      hidden: true,
    });
    const entry = { ...options, button, panel };
    if (!signal?.aborted) {
      this.#tabs.set(id, entry);
      insertInOrder(this.#strip, button, order);
      this.element.append(panel);
      signal?.addEventListener("abort", () => this.#remove(entry));
      this.sync();
    }
    return {
      panel,
      isVisible: () => this.#shown === entry,
      open: ({ expanded } = {}) => this.open(id, expanded),
      setBadge: (text, tone) => fill(count, text !== null && badge(text, tone)),
    };
  }

  /** @param {string} id @param {boolean} [expanded] */
  open(id, expanded = this.#isExpanded) {
    this.#set({ tab: id === this.#natural ? null : id, expand: expanded ? "1" : null });
  }

  toggle() {
    const isClosed = this.state.get("tab") === CLOSED;
    if (!isClosed) this.#last = this.state.get("tab");
    this.#set({ tab: isClosed ? this.#last : CLOSED, expand: null });
  }

  toggleExpanded() {
    this.open(this.#shown?.id ?? this.#natural, !this.#isExpanded);
  }

  /** Gives the page back to the code. True if the inspector had it. */
  shrink() {
    const wasExpanded = this.#isExpanded;
    if (wasExpanded) this.#set({ expand: null });
    return wasExpanded;
  }

  /**
   * The address's tab once something is selected. A click on code leaves the Overview; a link in it does not.
   * @param {boolean} byUser
   */
  tabAfterSelecting(byUser) {
    if (this.#shown?.id !== "overview") return this.state.get("tab");
    return byUser ? null : "overview";
  }

  /** @param {number} direction */
  step(direction) {
    const buttons = [...this.#strip.querySelectorAll("button")];
    const index = this.#shown ? buttons.indexOf(this.#shown.button) : -direction;
    buttons.at((index + direction) % buttons.length)?.click();
  }

  /** Shows what the URL names. A feature's tab may come later, and another stands in until then. */
  sync() {
    const id = this.state.get("tab") ?? this.#natural;
    const named = this.#tabs.get(MERGED_INTO[id] ?? id) ?? this.#tabs.get(this.#natural);
    const wanted = id === CLOSED ? null : (named ?? null);
    this.element.hidden = !wanted;
    this.element.classList.toggle("expanded", this.#isExpanded);
    fill(this.#expandButton, icon(this.#isExpanded ? "shrink" : "expand"));
    this.#expandButton.ariaPressed = String(this.#isExpanded);
    for (const entry of this.#tabs.values()) {
      entry.button.ariaSelected = String(entry === wanted);
      entry.panel.hidden = entry !== wanted;
    }
    if (wanted === this.#shown) return;
    this.#shown?.hide?.();
    this.#shown = wanted;
    // Not at once: `show` may use the tab that `add` has yet to return.
    if (wanted) queueMicrotask(() => this.#show(wanted));
  }

  /** The tab that shows when the address names none. */
  get #natural() {
    return this.state.get("at") ? "selection" : "overview";
  }

  get #isExpanded() {
    return this.state.get("expand") === "1";
  }

  /** @param {Entry} entry */
  async #show(entry) {
    try {
      await entry.show(entry.panel);
    } catch (error) {
      fill(
        entry.panel,
        failedState(`${entry.title} cannot be shown`, error, () => this.#show(entry)),
      );
    }
  }

  /** @param {Record<string, string | null>} changes */
  #set(changes) {
    // A tab that opens because of a click on code belongs to the same step of the history.
    const push = !this.state.isMidStep;
    this.state.set(changes, { push });
    this.sync();
    if (push) this.asked.emit();
  }

  /** @param {Entry} entry */
  #remove(entry) {
    this.#tabs.delete(entry.id);
    entry.button.remove();
    entry.panel.remove();
    this.sync();
  }
}
