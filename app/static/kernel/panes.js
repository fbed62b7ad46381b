/** The row of one to four panes. Which ones there are is kept in the URL. */

/** @import { Explorer } from "./explorer.js" */

import { emptyState, fill, h, toast } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { Pane } from "./pane.js";
import { parseTextId, textIds } from "./places.js";

export const MAX_PANES = 4;
const MIN_WIDTH = 160;
const MEAN_GROWTH = 100; // of .pane
/** What stands in for a stage in a kernel that lacks it, such as a build for another vendor. @type {Record<string, string[] | undefined>} */
const COUNTERPARTS = Object.assign(Object.create(null), {
  ptx: ["amdgcn"],
  sass: ["amdgcn"],
  amdgcn: ["ptx", "sass"],
  ttir: ["glir"],
  glir: ["ttir"],
});

export class Panes {
  /** @type {Pane[]} */
  all = [];
  /** @type {Pane | null} */
  #active = null;
  /** How many panes the window has room for. */
  #held;
  #nothing = h(
    "div",
    { class: "grow" },
    emptyState("This kernel has no text to show", "The Info tab says what it holds."),
  );

  /** @param {Explorer} explorer @param {HTMLElement} element */
  constructor(explorer, element) {
    this.explorer = explorer;
    this.element = element;
    // Asked once: panes must not come and go as the window is dragged.
    this.#held = Number(getComputedStyle(element).getPropertyValue("--held"));
    element.addEventListener("focusin", ({ target }) => {
      this.activate(this.all.find((pane) => target instanceof Node && pane.element.contains(target)));
    });
  }

  get ids() {
    return this.all.map(({ id }) => id);
  }

  /** The pane that keys go to. @returns {Pane | undefined} */
  get active() {
    return this.all.find((pane) => pane === this.#active) ?? this.find("ttgir") ?? this.all[0];
  }

  /** The pane that has the whole width, if one has. */
  get wide() {
    return this.find(this.explorer.state.get("wide") ?? "");
  }

  /** Sends the keys to a pane. If one pane has the whole width, this one takes it over. @param {Pane | undefined} pane */
  activate(pane) {
    if (!pane) return;
    this.#active = pane;
    if (this.wide) this.explorer.state.set({ wide: pane.id });
    this.#markActive();
  }

  /** The keys go where the selection has gone, and so does a focus that is on code. @param {string} id */
  follow(id) {
    const pane = this.find(id);
    const isInFeature = !this.#active?.text && this.#active?.element.matches(":focus-within");
    if (pane === this.#active || isInFeature) return;
    if (document.activeElement?.matches(".code-scroll")) pane?.focus();
    else this.activate(pane);
  }

  /** @param {Pane | undefined} pane */
  toggleWide(pane) {
    if (!pane || this.narrow()) return;
    this.explorer.state.set({ wide: pane.id }, { push: true });
    pane.focus();
  }

  /** Brings the other panes back. True if one had the whole width. */
  narrow() {
    const { state } = this.explorer;
    const wasWide = this.wide !== undefined;
    state.set({ wide: null }, { push: wasWide && !state.isMidStep });
    this.#markActive();
    return wasWide;
  }

  /** @param {string} id */
  find(id) {
    return this.all.find((pane) => pane.id === id);
  }

  /** Makes the panes those that the URL names. Those that stay keep their scroll position and content. */
  sync() {
    const ids = this.#wanted();
    const before = this.all;
    const widths = before.map(({ element }) => getComputedStyle(element).flexGrow);
    const kept = this.#keepable(ids);
    for (const pane of before) if (!kept.includes(pane)) pane.dispose();
    this.all = ids.map((id) => kept.find((pane) => pane.id === id) ?? new Pane(this.explorer, this, id));
    const added = this.all.filter((pane) => !kept.includes(pane));
    this.#nothing.remove();
    for (const unused of this.element.querySelectorAll("[data-rank]")) unused.remove();
    for (const [index, pane] of this.all.entries()) {
      if (ids.length === before.length) pane.element.style.flexGrow = widths[index];
      if (!pane.element.isConnected)
        this.element.insertBefore(pane.element, this.element.children[index] ?? null);
      pane.closeButton.hidden = ids.length === 1;
    }
    if (!ids.length) this.element.append(this.#nothing);
    for (const pane of added) pane.open();
    this.refreshChoices();
    this.#markActive();
    if (added.length || kept.length < before.length) this.explorer.panesChanged.emit();
  }

  /** Call when features have added or taken away kinds of pane. */
  refreshChoices() {
    for (const pane of this.all) {
      pane.refreshChoices();
      pane.mountFeature();
    }
  }

  /** If another pane shows `id` already, the two change places. @param {string} old @param {string} id */
  replace(old, id) {
    const wasWide = this.explorer.state.get("wide") === old;
    this.#set(
      this.ids.map((each) => (each === old ? id : each === id ? old : each)),
      true,
    );
    if (wasWide) this.explorer.state.set({ wide: id });
    this.find(id)?.focus();
  }

  /** @param {string} id */
  close(id) {
    if (this.all.length === 1) return;
    this.#set(
      this.ids.filter((each) => each !== id),
      true,
    );
    this.active?.focus();
  }

  /** Opens the next stage that is not on show. */
  add() {
    const hidden = textIds(this.explorer.kernel).filter((id) => !this.ids.includes(id));
    const id =
      ["sass", "ttgir", "ptx", "python", "ttir"].find((each) => hidden.includes(each)) ?? hidden.at(-1);
    if (this.all.length >= MAX_PANES) toast("Four panes is the most. Close one first.");
    else if (id) this.show(id, { push: true })?.focus();
    else toast("Every stage of this kernel is on show.");
  }

  /**
   * Makes sure that a pane shows `id`. With no room left, it takes the pane of its nearest stage.
   * @param {string} id @param {{replace?: string, push?: boolean}} [options]
   */
  show(id, { replace, push = false } = {}) {
    const { ids } = this;
    if (ids.includes(id)) return this.find(id);
    const order = textIds(this.explorer.kernel);
    const later = order.includes(id) ? ids.findIndex((each) => order.indexOf(each) > order.indexOf(id)) : -1;
    const position = later < 0 ? ids.length : later;
    const otherFile = ids.find((each) => each.startsWith("python") && id.startsWith("python"));
    const given = ids.indexOf(replace ?? otherFile ?? "");
    if (given >= 0) ids[given] = id;
    else if (ids.length < MAX_PANES) ids.splice(position, 0, id);
    else ids[this.#spareIndex(position)] = id;
    this.#set(ids, push);
    return this.find(id);
  }

  /** Moves the edge between a pane and the one before it. @param {Pane} pane @param {number} pixels */
  shiftEdge(pane, pixels) {
    const widths = this.all.map(({ element }) => element.getBoundingClientRect().width);
    const index = this.all.indexOf(pane);
    const shift = Math.max(MIN_WIDTH - widths[index - 1], Math.min(widths[index] - MIN_WIDTH, pixels));
    widths[index - 1] += shift;
    widths[index] -= shift;
    const mean = this.element.clientWidth / widths.length;
    for (const [at, { element }] of this.all.entries())
      element.style.flexGrow = String((widths[at] / mean) * MEAN_GROWTH);
  }

  /** The code pane nearest to a position, sparing the one that is being worked in. @param {number} position */
  #spareIndex(position) {
    /** @param {number} index */
    const cost = (index) => {
      const pane = this.all[index];
      return Math.abs(index + 0.4 - position) + (pane === this.active || !pane.text ? MAX_PANES : 0);
    };
    return [...this.all.keys()].sort((a, b) => cost(a) - cost(b))[0];
  }

  /** Moving an element would reset its scrolling, so only panes that stay in order are kept. @param {string[]} ids */
  #keepable(ids) {
    let last = -1;
    return this.all.filter((pane) => {
      const index = ids.indexOf(pane.id);
      if (index <= last || (pane.text && pane.text !== this.explorer.text(pane.id))) return false;
      last = index;
      return true;
    });
  }

  #wanted() {
    const { kernel, state } = this.explorer;
    const held = textIds(kernel);
    const named = (state.get("panes") ?? "")
      .split(",")
      .map((id) => [id, ...(COUNTERPARTS[id] ?? [])].find((each) => held.includes(each)) ?? id);
    const possible = named.filter(
      (id) => held.includes(id) || (!parseTextId(id) && /^[a-z-]{1,30}$/.test(id)),
    );
    const fitting = kernel.default_panes.filter((id) => kernel.panes_by_use.indexOf(id) < this.#held);
    return (possible.length ? [...new Set(possible)] : fitting).slice(0, MAX_PANES);
  }

  /** @param {string[]} ids @param {boolean} push */
  #set(ids, push) {
    const { state } = this.explorer;
    const wide = ids.find((id) => id === state.get("wide")) ?? null;
    state.set({ panes: ids.join(","), wide }, { push });
    this.sync();
  }

  #markActive() {
    const { wide } = this;
    if (wide) this.#active = wide;
    this.element.parentElement?.classList.toggle("has-wide", wide !== undefined);
    for (const pane of this.all) {
      pane.element.classList.toggle("active", pane === this.active);
      if (pane.element.classList.contains("wide") === (pane === wide)) continue;
      pane.element.classList.toggle("wide");
      pane.wideButton.ariaPressed = String(pane === wide);
      fill(pane.wideButton, icon(pane === wide ? "shrink" : "expand"));
    }
  }
}
