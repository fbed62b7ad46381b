/** The table of an upload's kernels. Only the rows in view are in the DOM. */

/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "./columns.js" */

import { buildLabels, familyOf } from "../lib/builds.js";
import { attempt, byId, emptyState, fill, h, isTyping } from "../lib/dom.js";
import { formatNumber, plural } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { UrlState } from "../lib/url-state.js";
import { VirtualList } from "../lib/virtual-list.js";
import { filtered, sorted } from "./arranging.js";
import { ownColumns } from "./columns.js";

/**
 * @typedef {object} TableAction a button above the table
 * @property {string} label
 * @property {string} [title]
 * @property {number} [ticks] it is enabled only while this many rows are ticked
 * @property {(ticked: KernelRow[]) => unknown} run gets the rows in the order that they were ticked
 */

const ROW_HEIGHT = 28;
const TICK_WIDTH = 36;
/** How the spare width is shared. @type {Record<string, number>} */
const STRETCH = { name: 3, build: 2 };

export class KernelTable {
  /** @type {KernelRow[]} */
  rows = [];
  /** @type {KernelRow[]} */
  #shown = [];
  /** @type {Map<string, string>} */
  #labels = new Map();
  /** In the order of ticking. @type {Set<string>} */
  #ticked = new Set();
  /** @type {Map<TableAction, HTMLButtonElement>} */
  #actions = new Map();
  #columns = ownColumns((row) => this.#labels.get(row.id) ?? "");
  #element = byId("table");
  #filter = byId("filter", HTMLInputElement);
  #head = h("div", { class: "kernel-row table-head", role: "row" });
  #state = new UrlState(() => {});

  constructor() {
    this.#element.append(this.#head);
    this.list = new VirtualList(this.#element, {
      rowHeight: ROW_HEIGHT,
      headerHeight: ROW_HEIGHT,
      renderRow: (index) => this.#renderRow(index),
    });
    this.#filter.value = this.#state.get("filter") ?? "";
    this.#filter.addEventListener("input", () => this.#rearrange({ filter: this.#filter.value || null }));
    document.addEventListener("keydown", (event) => this.#onKey(event));
    this.#drawHead();
  }

  /** @param {KernelRow[]} rows */
  setRows(rows) {
    this.#labels = buildLabels(rows);
    // Sorting is stable, so this is the order wherever the chosen column ties.
    this.rows = sorted(sorted(rows, this.#column("build"), false), this.#column("name"), false);
    this.refresh();
  }

  /** @param {Column} column */
  addColumn(column) {
    this.#columns = [...this.#columns.filter(({ id }) => id !== column.id), column].sort(
      (a, b) => (a.order ?? 50) - (b.order ?? 50),
    );
    this.#drawHead();
    this.refresh();
  }

  /** @param {TableAction} action */
  addAction(action) {
    const onclick = () => attempt(() => action.run(this.#tickedRows));
    const button = h("button", { type: "button", title: action.title, onclick }, action.label);
    this.#actions.set(action, button);
    byId("table-actions").append(button);
    this.#enableActions();
    return button;
  }

  /** @param {number} [top] the row to scroll to */
  refresh(top) {
    const { column, descending } = this.#sorting;
    this.#shown = sorted(filtered(this.rows, this.#filter.value, this.#columns), column, descending);
    const focused = this.#focusedPlace;
    this.list.setCount(this.#shown.length, top);
    if (focused)
      this.#focus(
        this.#shown.findIndex(({ id }) => id === focused.id),
        focused.tag,
      );
    this.#element.ariaRowCount = String(this.#shown.length + 1);
    const all = plural(this.rows.length, "kernel");
    byId("count").textContent =
      this.#shown.length === this.rows.length ? all : `${formatNumber(this.#shown.length)} of ${all}`;
    const noMatch = this.rows.length > 0 && !this.#shown.length;
    fill(
      byId("table-state"),
      noMatch &&
        emptyState("No kernel matches", "Every word must occur in a row. Shorten the filter, or clear it."),
    );
    this.#enableActions();
  }

  /** @param {string} id */
  #column(id) {
    return this.#columns.find((column) => column.id === id) ?? this.#columns[0];
  }

  get #sorting() {
    const sort = this.#state.get("sort") ?? "name";
    const column = this.#column(sort.replace(/^-/, ""));
    return { column, descending: sort === `-${column.id}` };
  }

  get #tickedRows() {
    return [...this.#ticked].flatMap((id) => this.rows.find((row) => row.id === id) ?? []);
  }

  /** Rows are drawn anew while figures arrive, and the keyboard must not lose its place. */
  get #focusedPlace() {
    const { activeElement } = document;
    const id = activeElement?.closest("[data-kernel]")?.getAttribute("data-kernel");
    return id && activeElement ? { id, tag: activeElement.localName } : null;
  }

  /** @param {number} index @param {string} tag */
  #focus(index, tag) {
    const control = this.list.rows.get(index)?.querySelector(tag);
    if (control instanceof HTMLElement) control.focus({ preventScroll: true });
  }

  /** @param {Record<string, string | null>} changes */
  #rearrange(changes) {
    this.#state.set(changes);
    this.refresh(0);
  }

  /** @param {Column} column */
  #sortBy(column) {
    const now = this.#sorting;
    const descending = now.column === column ? !now.descending : Boolean(column.numeric);
    this.#rearrange({ sort: `${descending ? "-" : ""}${column.id}` });
    this.#drawHead();
    this.#head.querySelector(/** @type {"button"} */ ("[aria-sort] button"))?.focus();
  }

  #drawHead() {
    const { column: sortedBy, descending } = this.#sorting;
    const tracks = this.#columns.map(({ id, width }) =>
      id in STRETCH ? `minmax(${width}px, ${STRETCH[id]}fr)` : `${width}px`,
    );
    this.#element.style.setProperty("--columns", [`${TICK_WIDTH}px`, ...tracks].join(" "));
    this.#element.style.setProperty(
      "--least-width",
      `${this.#columns.reduce((sum, { width }) => sum + width, TICK_WIDTH)}px`,
    );
    const cells = this.#columns.map((column) => {
      const isSorted = column === sortedBy;
      const button = h(
        "button",
        { type: "button", title: column.help, onclick: () => this.#sortBy(column) },
        column.title,
        isSorted && icon(descending ? "down" : "up"),
      );
      const order = descending ? "descending" : "ascending";
      return h(
        "div",
        { role: "columnheader", class: column.numeric && "number", "aria-sort": isSorted ? order : null },
        button,
      );
    });
    fill(this.#head, h("div", { role: "columnheader", "aria-label": "Ticked" }), cells);
  }

  /** @param {number} index */
  #renderRow(index) {
    const row = this.#shown[index];
    const tick = h("input", {
      type: "checkbox",
      "aria-label": `Tick ${row.name}`,
      checked: this.#ticked.has(row.id),
    });
    tick.addEventListener("change", () => {
      if (tick.checked) this.#ticked.add(row.id);
      else this.#ticked.delete(row.id);
      this.#enableActions();
    });
    const cells = this.#columns.map((column) => {
      const content = column.cell
        ? column.cell(row)
        : (column.value(row) ?? h("span", { class: "muted", title: "Not known" }, "–"));
      return h("div", { role: "cell", class: column.numeric && "number", "data-column": column.id }, content);
    });
    const classes = [
      "kernel-row",
      index > 0 && familyOf(this.#shown[index - 1]) === familyOf(row) && "further-build",
    ]
      .filter(Boolean)
      .join(" ");
    return h(
      "div",
      { role: "row", class: classes, "data-kernel": row.id, "aria-rowindex": index + 2 },
      h("label", { role: "cell" }, tick),
      cells,
    );
  }

  #enableActions() {
    for (const [{ ticks }, button] of this.#actions)
      button.disabled = ticks !== undefined && ticks !== this.#tickedRows.length;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const focused = this.#focusedPlace;
    if (event.key === "/" && !isTyping(event)) this.#filter.focus();
    else if (event.key === " " && focused?.tag === "a")
      document.activeElement?.closest("[data-kernel]")?.querySelector("input")?.click();
    else if (step && (!isTyping(event) || event.target === this.#filter)) {
      const index = focused
        ? this.#shown.findIndex(({ id }) => id === focused.id) + step
        : this.list.firstVisible;
      this.list.scrollTo(Math.max(0, index), "nearest");
      this.#focus(index, "a");
    } else return;
    event.preventDefault();
  }
}
