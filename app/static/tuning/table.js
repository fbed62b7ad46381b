/** The candidates, in their ranking or sorted by a column. Those that cannot win stay at the end. */

/** @import { Child, Tone } from "../lib/dom.js" */
/** @import { Candidate, Tuning } from "../lib/schema.js" */
/** @import { Measure } from "./measures.js" */

import { url } from "../lib/api.js";
import { attempt, badge, copyText, fill, h, toast } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { changesOf, figuresOf, isWinner, rowsOf } from "./measures.js";

const PAGE_OF_ROWS = 50;
/** @type {Partial<Record<Candidate["status"], [string, Tone]>>} */
const FAILURES = {
  differs: ["output differs", "error"],
  fault: ["faults", "error"],
  "other-work": ["dropped: other work", "warning"],
  "no-grid": ["dropped: no grid found", "warning"],
  "cannot-launch": ["dropped: cannot launch", "warning"],
  "cannot-compile": ["dropped: does not compile", "warning"],
};

/** @param {string} config @param {string} [kind] */
export function copyButton(config, kind) {
  async function copy() {
    await copyText(config);
    toast("Copied the config.");
  }
  return h("button", { type: "button", class: kind, title: config, onclick: () => attempt(copy) }, "Copy");
}

export class CandidateTable {
  element = h("div", { class: "stack tight tune-table" });
  /** @type {Tuning | undefined} */
  #tuning;
  #sortedBy = "Rank";
  #isDescending = false;
  #shown = PAGE_OF_ROWS;
  /** @type {Map<Candidate, HTMLElement>} */
  #rows = new Map();

  /** @param {string} kernelId */
  constructor(kernelId) {
    this.kernelId = kernelId;
  }

  /** @param {Tuning} tuning */
  show(tuning) {
    this.#tuning = tuning;
    const [measures, rows] = [figuresOf(tuning), this.#sorted(tuning)];
    this.#rows = new Map(rows.slice(0, this.#shown).map((row) => [row, this.#row(row, tuning, measures)]));
    const heads = [{ title: "Rank", head: "#" }, ...measures].map((each) => this.#head(each, tuning));
    const left = rows.length - this.#rows.size;
    const showAll = () => {
      this.#shown = Infinity;
      this.show(tuning);
    };
    fill(
      this.element,
      h("table", { class: "table small" }, h("thead", null, h("tr", null, heads)), [...this.#rows.values()]),
      left > 0 &&
        h("button", { type: "button", class: "link", onclick: showAll }, `Show ${formatNumber(left)} more`),
    );
  }

  /** @param {Candidate} row */
  reveal(row) {
    if (!this.#rows.has(row) && this.#tuning) {
      this.#shown = Infinity;
      this.show(this.#tuning);
    }
    for (const [each, element] of this.#rows) element.ariaCurrent = each === row ? "true" : null;
    this.#rows.get(row)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Tuning} tuning */
  #sorted(tuning) {
    const [rows, sign] = [rowsOf(tuning), this.#isDescending ? -1 : 1];
    const measure = figuresOf(tuning).find(({ title }) => title === this.#sortedBy);
    const keyed = rows.map((row, rank) => ({ row, key: measure ? measure.of(row) : rank }));
    const last = (/** @type {(typeof keyed)[0]} */ { row, key }) =>
      Number(key === null) + Number(!!row.error);
    keyed.sort((one, other) => last(one) - last(other) || sign * ((one.key ?? 0) - (other.key ?? 0)));
    return keyed.map(({ row }) => row);
  }

  /** @param {{title: string, head?: string}} column @param {Tuning} tuning */
  #head({ title, head }, tuning) {
    const isSorted = title === this.#sortedBy;
    const onclick = () => {
      [this.#sortedBy, this.#isDescending] = [title, isSorted && !this.#isDescending];
      this.show(tuning);
      /** @type {HTMLElement | null} */ (this.element.querySelector("[aria-sort] button"))?.focus();
    };
    const order = this.#isDescending ? "descending" : "ascending";
    const help = `Sort by ${title.toLowerCase()}`;
    return h(
      "th",
      { class: title !== "Rank" && "number", "aria-sort": isSorted ? order : null },
      h("button", { type: "button", class: "link", title: help, onclick }, head ?? title),
    );
  }

  /** Its config, its figures, and what it is. @param {Candidate} row @param {Tuning} tuning @param {Measure[]} measures */
  #row(row, tuning, measures) {
    const [failure, right] = [FAILURES[row.status], row.kernel_id];
    const left = tuning.original.kernel_id ?? this.kernelId;
    const figures = measures.map(({ of, format }) => {
      const value = of(row);
      return h("td", { class: "number" }, value === null ? "–" : format(value));
    });
    const about = h(
      "div",
      { class: "row" },
      isWinner(row, tuning) && badge("winner", "good"),
      row.is_original && badge("original", "info"),
      failure && badge(...failure),
      row.outputs === "close" &&
        badge("outputs close", null, "Its outputs are the original's within the tolerance."),
      row.unchecked && badge("outputs not compared", "warning", row.unchecked),
      row.grid && h("span", { class: "muted" }, `grid ${row.grid.join(" × ")}`),
      row.cause && h("span", { class: "muted", title: row.verdict }, `estimated: ${row.cause}`),
      right &&
        !row.is_original && [
          h("a", { href: url(`/kernels/${right}`) }, "Open"),
          h("a", { href: url("/diff", { left, right }) }, "Diff"),
        ],
      row.config && !row.error && copyButton(row.config, "link"),
    );
    const across = (/** @type {Child[]} */ ...content) =>
      h("tr", null, h("td", { colspan: measures.length + 1 }, ...content));
    const rank = row.error ? 0 : tuning.candidates.indexOf(row) + 1;
    return h(
      "tbody",
      { "data-status": row.status },
      across(h("code", null, changesOf(row, tuning).join(" "))),
      h("tr", null, h("td", { class: "muted" }, rank > 0 && rank), figures),
      across(about, row.error && h("p", { class: "muted" }, row.error)),
    );
  }
}
