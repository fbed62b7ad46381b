/** A scrolling list of which only the rows in view are in the DOM. */

import { h } from "./dom.js";

export const OVERSCAN = 6;
// Browsers cap an element's height. Past this, a pixel of scrolling stands for several of the list.
const MAX_HEIGHT = 15_000_000;
const MOST_PASSES = 4;

/** A row, and how far its top is below that of the view. It stays there while others change height. @typedef {{index: number, y: number}} Anchor */

export class VirtualList {
  count = 0;
  /** The rows now in the DOM, by index. @type {Map<number, HTMLElement>} */
  rows = new Map();
  /** How far to draw beyond each edge, in rows of the least height. */
  overscan = OVERSCAN;
  /** Set this where rows take the height that they need. It should guess low. @type {((index: number) => number) | null} */
  estimate = null;
  #window = h("div");
  #space = h("div", { class: "virtual-space" }, this.#window);
  #resizes = new ResizeObserver(() => this.#onResize());
  /** As measured, or 0. */
  #heights = new Float32Array();
  /** Of each row and of the end. A row that has not been measured counts as `rowHeight`. */
  #tops = new Float64Array(1);
  /** @type {Anchor} */
  #anchor = { index: 0, y: 0 };
  /** Where the list was left by the last drawing: any other place is the reader's doing. */
  #scrollTop = 0;
  // The view's size is kept too: asking for it would make the browser lay out rows that are about to go.
  width = 0;
  #height = 0;

  /**
   * @param {HTMLElement} element scrolls; its height must come from its parent
   * @param {object} options
   * @param {number} options.rowHeight in pixels; the least, if there is an `estimate`
   * @param {(index: number) => HTMLElement} options.renderRow
   * @param {(first: number, end: number) => void} [options.onRange] hears which rows are in the DOM, to fetch them
   * @param {number} [options.headerHeight] of a sticky header that `element` already holds
   */
  constructor(element, { rowHeight, renderRow, onRange, headerHeight = 0 }) {
    this.element = element;
    this.rowHeight = rowHeight;
    this.renderRow = renderRow;
    this.onRange = onRange;
    this.headerHeight = headerHeight;
    element.classList.add("virtual-list");
    element.append(this.#space);
    element.addEventListener("scroll", () => this.#catchUp(), { passive: true });
    this.#resizes.observe(element);
  }

  /** @param {number} count @param {number} [top] the row to scroll to, before anything is drawn @param {number} [y] its place in the view */
  setCount(count, top, y = 0) {
    const anchor = top === undefined ? this.#currentAnchor() : { index: top, y };
    this.count = count;
    this.#takeSize();
    this.#forgetHeights();
    for (const index of this.rows.keys()) this.#drop(index);
    this.draw(anchor);
  }

  /** Keeps the sideways scroll range steady while rows come and go. @param {string} width in CSS units */
  setWidth(width) {
    this.#space.style.minWidth = `max(100%, ${width})`;
  }

  /** Renders again the rows in the DOM, or those of them that are stale. @param {(index: number) => boolean} [isStale] */
  refresh(isStale = () => true) {
    const anchor = this.#currentAnchor();
    for (const index of this.rows.keys()) {
      if (!isStale(index)) continue;
      this.#drop(index);
      this.#heights[index] = 0;
    }
    this.draw(anchor);
  }

  /** The first row whose top is in view, unless one row fills the view. */
  get firstVisible() {
    const index = this.indexAt(this.#offset);
    return this.yOf(index) < -1 && this.yOf(index + 1) < this.#height ? index + 1 : index;
  }

  /** The row that stays where it is while others change height. */
  get anchor() {
    this.#catchUp();
    const anchor = this.#anchor;
    return anchor.index < this.count ? anchor : { index: this.count - 1, y: this.yOf(this.count - 1) };
  }

  /** How many rows of the least height the view holds. */
  get visibleCount() {
    return Math.max(1, Math.floor(this.#height / this.rowHeight));
  }

  /** How many it holds now. */
  get shownCount() {
    return Math.max(1, this.indexAt(this.#offset + this.#height) - this.firstVisible);
  }

  /** Where a row begins in the whole list; of `count`, where the list ends. @param {number} index */
  topOf(index) {
    return this.#tops[Math.max(0, Math.min(this.count, index))];
  }

  /** The same, from the top of the view. @param {number} index */
  yOf(index) {
    return this.topOf(index) - this.#offset;
  }

  /** @param {number} offset in the whole list */
  indexAt(offset) {
    let [low, high] = [0, this.count - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.#tops[middle] <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Wholly in view, or else too tall for that and well begun. @param {number} index */
  isVisible(index) {
    const [top, bottom] = [this.yOf(index), this.yOf(index + 1)];
    const isTall = bottom - top > this.#height;
    return top >= -1 && (isTall ? top <= this.#height / 2 : bottom <= this.#height + 1);
  }

  /**
   * "nearest" scrolls as little as it can; "center" does nothing if the row is in view already.
   * @param {number} index @param {"start" | "center" | "nearest"} [where]
   */
  scrollTo(index, where = "center") {
    if (where === "nearest") this.#catchUp();
    if (where !== "start" && this.isVisible(index)) return;
    if (where === "center") this.draw({ index, y: Math.floor(this.visibleCount / 3) * this.rowHeight });
    else if (where === "nearest" && this.yOf(index) > 0) this.draw({ index: index + 1, y: this.#height });
    else this.draw({ index, y: 0 });
    if (!this.isVisible(index)) this.draw({ index, y: 0 });
  }

  dispose() {
    this.#resizes.disconnect();
  }

  /** @param {Anchor} [anchor] */
  draw(anchor = this.#currentAnchor()) {
    const index = Math.max(0, Math.min(this.count, anchor.index));
    const height = this.#height;
    this.#anchor = { index, y: anchor.y };
    let span = this.#span(height);
    for (let pass = 1; ; pass++) {
      this.#render(span);
      if (!this.#measure(span.first, span.end) || pass === MOST_PASSES) break;
      span = this.#span(height);
    }
    const offset = this.topOf(index) - span.y;
    this.#space.style.height = `${Math.min(MAX_HEIGHT, this.topOf(this.count))}px`;
    // Setting it would cut short a smooth scroll, so only if rows above have changed.
    if (Math.abs(this.element.scrollTop - offset / this.#scale) >= 1)
      this.element.scrollTop = offset / this.#scale;
    this.#scrollTop = this.element.scrollTop;
    this.#window.style.transform = `translateY(${Math.round(this.topOf(span.first) - offset + this.#scrollTop)}px)`;
    this.onRange?.(span.first, span.end);
  }

  get #scale() {
    const whole = this.topOf(this.count);
    return whole > MAX_HEIGHT ? (whole - this.#height) / (MAX_HEIGHT - this.#height) : 1;
  }

  get #offset() {
    return this.#scrollTop * this.#scale;
  }

  /** @returns {Anchor} */
  #currentAnchor() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    if (scrollTop === this.#scrollTop) return this.#anchor;
    this.#anchor = this.#anchorAt(scrollTop, scrollTop + clientHeight >= scrollHeight - 1);
    return this.#anchor;
  }

  /** @param {number} scrollTop @param {boolean} isAtEnd */
  #anchorAt(scrollTop, isAtEnd) {
    this.#scrollTop = scrollTop;
    if (!scrollTop) return { index: 0, y: 0 };
    if (this.estimate && isAtEnd) return { index: this.count, y: this.#height };
    // A row that the reader can see already must move by just as much as was scrolled.
    const [first, last] = [this.indexAt(this.#offset), this.indexAt(this.#offset + this.#height)];
    let index = first;
    while (index <= last && !this.rows.has(index)) index++;
    if (index > last) index = first;
    return { index, y: this.yOf(index) };
  }

  /** The rows that fill the view around the anchor, which gives way at the list's ends. @param {number} height */
  #span(height) {
    /** @param {number} index */
    const heightOf = (index) => this.#heights[index] || this.estimate?.(index) || this.rowHeight;
    let { index: top, y } = this.#anchor;
    let [bottom, above, below] = [top, 0, 0];
    while (bottom < this.count && y + below < height) below += heightOf(bottom++);
    y = Math.max(y, height - below);
    while (top > 0 && above < y) above += heightOf(--top);
    y = Math.min(y, above);
    const spare = this.overscan * this.rowHeight;
    while (top > 0 && above < y + spare) above += heightOf(--top);
    while (bottom < this.count && y + below < height + spare) below += heightOf(bottom++);
    return { first: top, end: bottom, y };
  }

  /** @param {{first: number, end: number}} span */
  #render({ first, end }) {
    const leaving = [...this.rows.keys()].filter((index) => index < first || index >= end);
    if (leaving.length === this.rows.size) this.#window.replaceChildren(); // quicker than one by one
    for (const index of leaving) this.#drop(index);

    // Rows that stay are not touched, so that selected text and focus survive a scroll.
    let previous = null;
    for (let index = first; index < end; index++) {
      let row = this.rows.get(index);
      if (!row) {
        row = this.renderRow(index);
        if (!this.estimate) row.style.height = `${this.rowHeight}px`;
        this.rows.set(index, row);
        if (previous) previous.after(row);
        else this.#window.prepend(row);
      }
      previous = row;
    }
  }

  /** True if it measured any row. @param {number} first @param {number} end */
  #measure(first, end) {
    if (!this.estimate || !this.#heights.subarray(first, end).includes(0)) return false;
    for (const [index, row] of this.rows) this.#heights[index] ||= row.offsetHeight;
    this.#sum(first);
    return true;
  }

  /** @param {number} first */
  #sum(first) {
    for (let index = first; index < this.count; index++)
      this.#tops[index + 1] = this.#tops[index] + (this.#heights[index] || this.rowHeight);
  }

  #forgetHeights() {
    this.#heights = new Float32Array(this.count);
    this.#tops = new Float64Array(this.count + 1);
    this.#sum(0);
  }

  #catchUp() {
    if (this.element.scrollTop !== this.#scrollTop) this.draw();
  }

  #onResize() {
    const anchor = this.#currentAnchor();
    const { width } = this;
    this.#takeSize();
    if (this.estimate && width !== this.width) this.#forgetHeights();
    this.draw(anchor);
  }

  #takeSize() {
    this.width = this.element.clientWidth;
    this.#height = this.element.clientHeight - this.headerHeight;
  }

  /** @param {number} index */
  #drop(index) {
    this.rows.get(index)?.remove();
    this.rows.delete(index);
  }
}
