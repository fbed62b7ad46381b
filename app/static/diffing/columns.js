/** The two columns. Unchanged runs are folded, and rows are fetched as they come near the window. */

/** @import { ColouredRow, Diff } from "../lib/schema.js" */

import { isAbort } from "../lib/api.js";
import { failedState, fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";

/** @typedef {"left" | "right"} SideName */

/** @typedef {ColouredRow["left_tokens"][number]} MarkedToken */

const CONTEXT = 3;
const PAGE = 100;
const SMALLEST_FOLD = 3;

/**
 * @typedef {object} Options
 * @property {(start: number, limit: number) => Promise<ColouredRow[]>} fetchRows
 * @property {(side: SideName, line: number) => string | null} lineUrl
 * @property {(row: ColouredRow, alias: string | null) => void} onClick `alias` is a marked layout that was clicked
 * @property {() => void} onDrawn
 */

/** @typedef {{start: number, end: number, element: HTMLElement, drawn?: Promise<void>}} Stretch */

export class Columns {
  /** @type {Map<number, Promise<ColouredRow[]>>} */
  #pages = new Map();
  /** @type {Map<Element, Stretch>} */
  #stretches = new Map();
  #observer;
  #options;
  #host;

  /** @param {HTMLElement} host scrolls @param {Diff} diff @param {Options} options */
  constructor(host, diff, options) {
    this.#host = host;
    this.#options = options;
    this.#observer = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) if (isIntersecting) this.#draw(target);
      },
      { root: host, rootMargin: "600px 0px" },
    );
    const parts = document.createDocumentFragment();
    let shown = 0;
    for (const [start, end] of visibleRanges(diff)) {
      if (start > shown) parts.append(this.#fold(shown, start));
      parts.append(...this.#unfolded(start, end));
      shown = end;
    }
    if (shown < diff.row_count) parts.append(this.#fold(shown, diff.row_count));
    fill(host, parts);
    host.scrollTop = 0;
  }

  dispose() {
    this.#observer.disconnect();
  }

  /** Marks a row as the current one. @param {number} index @param {boolean} scroll */
  async select(index, scroll) {
    const element = await this.#reveal(index);
    this.#host.querySelector(".current")?.classList.remove("current");
    element?.classList.add("current");
    if (scroll) await this.scrollTo(index, this.#host.clientHeight / 4);
    return (await this.#page(Math.floor(index / PAGE)))[index % PAGE];
  }

  /** @param {number} index @param {number} offset pixels from the top of the window */
  async scrollTo(index, offset) {
    const element = await this.#reveal(index);
    if (element) this.#host.scrollTop += this.#offsetOf(element) - offset;
  }

  /** The first row in view, and how far it is from the top. None while at the very top. */
  get top() {
    if (!this.#host.scrollTop) return null;
    /** @param {Element} element */
    const isReached = (element) => this.#offsetOf(element) + element.clientHeight > 0;
    const stretch = [...this.#host.children].find(
      (each) => each.querySelector(".diff-row") && isReached(each),
    );
    const row = [...(stretch?.children ?? [])].find(isReached);
    return row ? { row, offset: Math.round(this.#offsetOf(row)) } : null;
  }

  /** @param {Element} element */
  #offsetOf(element) {
    return element.getBoundingClientRect().top - this.#host.getBoundingClientRect().top;
  }

  /** A row's element, unfolded and fetched if need be. @param {number} index */
  async #reveal(index) {
    let stretch = this.#holding(index);
    if (stretch?.element.matches(".fold")) {
      this.#unfold(stretch);
      stretch = this.#holding(index);
    }
    if (stretch) await this.#draw(stretch.element);
    return stretch?.element.querySelector(`[data-row="${index}"]`);
  }

  /** @param {number} index */
  #holding(index) {
    return [...this.#stretches.values()].find(({ start, end }) => start <= index && index < end);
  }

  /** @param {number} start @param {number} end */
  #fold(start, end) {
    const element = h("button", { type: "button", class: "fold" }, plural(end - start, "unchanged line"));
    const stretch = { start, end, element };
    element.addEventListener("click", () => this.#unfold(stretch));
    this.#stretches.set(element, stretch);
    return element;
  }

  /** @param {Stretch} fold */
  #unfold({ start, end, element }) {
    this.#stretches.delete(element);
    element.replaceWith(...this.#unfolded(start, end));
  }

  /** Empty stretches of about the right height, each within one page. @param {number} first @param {number} last */
  #unfolded(first, last) {
    const elements = [];
    for (let start = first; start < last; ) {
      const end = Math.min(last, (Math.floor(start / PAGE) + 1) * PAGE);
      const element = h("div", { style: { minHeight: `calc(${end - start} * var(--code-line))` } });
      this.#stretches.set(element, { start, end, element });
      this.#observer.observe(element);
      elements.push(element);
      start = end;
    }
    return elements;
  }

  /** @param {number} number */
  #page(number) {
    const page = this.#pages.get(number) ?? this.#options.fetchRows(number * PAGE, PAGE);
    this.#pages.set(number, page);
    page.catch(() => this.#pages.delete(number));
    return page;
  }

  /** @param {Element} element */
  #draw(element) {
    const stretch = this.#stretches.get(element);
    if (!stretch) return;
    const { start, end } = stretch;
    this.#observer.unobserve(element);
    stretch.drawn ??= this.#page(Math.floor(start / PAGE)).then(
      (rows) => {
        const own = rows.filter(({ index }) => start <= index && index < end);
        fill(
          element,
          own.map((row) => this.#row(row)),
        );
        this.#options.onDrawn();
      },
      (error) => {
        stretch.drawn = undefined;
        if (isAbort(error)) return;
        fill(
          element,
          failedState("These lines cannot be loaded", error, () => this.#draw(element)),
        );
      },
    );
    return stretch.drawn;
  }

  /** @param {ColouredRow} row */
  #row(row) {
    /** @param {MouseEvent} event */
    const onclick = ({ target }) => {
      if (!(target instanceof Element) || target.closest("a") || !getSelection()?.isCollapsed) return;
      this.#options.onClick(row, target.closest("mark.t-alias")?.textContent ?? null);
    };
    const kind = `diff-row ${row.kind} ${row.only_layouts ? "only-layouts" : ""}`;
    return h(
      "div",
      { class: kind, "data-row": row.index, "data-elsewhere": row.elsewhere, onclick },
      this.#cell(row, "left"),
      this.#cell(row, "right"),
    );
  }

  /** @param {ColouredRow} row @param {SideName} side */
  #cell(row, side) {
    const cell = row[side];
    if (!cell) return h("div", { class: `diff-cell ${side} absent` });
    const href = this.#options.lineUrl(side, cell.line);
    return h(
      "div",
      { class: `diff-cell ${side}`, "data-line": cell.line },
      h(
        "a",
        { class: "diff-number", href, tabindex: -1, title: href && "Open this line with its links" },
        cell.line,
      ),
      h("code", null, row[`${side}_tokens`].map(token)),
    );
  }
}

/** @param {MarkedToken} token */
function token([kind, text, changed]) {
  return kind || changed ? h(changed ? "mark" : "span", { class: kind ? `t-${kind}` : null }, text) : text;
}

/** The changes with their context, joined where too little lies between them to be worth a fold. @param {Diff} diff */
function visibleRanges({ changes, row_count }) {
  /** @type {[number, number][]} */
  const ranges = [];
  for (const [first, last] of changes) {
    const start = first - CONTEXT < SMALLEST_FOLD ? 0 : first - CONTEXT;
    const end = row_count - (last + CONTEXT) < SMALLEST_FOLD ? row_count : last + CONTEXT;
    const previous = ranges.at(-1);
    if (previous && start - previous[1] < SMALLEST_FOLD) previous[1] = end;
    else ranges.push([start, end]);
  }
  return ranges;
}
