/** The IR as one pass left it, with the lines that the pass wrote marked. */

/** @import { Passes } from "./model.js" */

import { Colours } from "../compiling/colours.js";
import { get, getText, isAbort, latestOnly, url } from "../lib/api.js";
import { failedState, fill, h, loadingState, messageOf } from "../lib/dom.js";
import { iconButton } from "../lib/icons.js";
import { renderTokens } from "../lib/tokens.js";
import { VirtualList } from "../lib/virtual-list.js";
import { PassFinder } from "./finder.js";
import { passTitle } from "./model.js";
import { noPasses } from "./tab.js";

const ROW_HEIGHT = 18; // --code-line

export class PassPane {
  /** The lines on show, without the table of locations. @type {{line: number, text: string}[]} */
  #rows = [];
  /** @type {Set<number>} */
  #newLines = new Set();
  /** @type {number | null} */
  #selected = null;
  #chooser = h("select", { class: "grow", "aria-label": "Pass", onchange: () => this.#choose() });
  #counts = h("a", { class: "pass-counts", title: "Compare with the pass before, side by side" });
  #origins = h("div", { class: "pass-origins", hidden: true });
  #scroller = h("div", {
    class: "code-scroll",
    tabindex: 0,
    role: "group",
    "aria-label": "The IR after the pass",
  });
  #code = h("div", { class: "code pass-code" }, this.#scroller);
  #list = new VirtualList(this.#scroller, {
    rowHeight: ROW_HEIGHT,
    renderRow: (row) => this.#renderRow(row),
  });
  #finder = new PassFinder(this.#list, () => this.#rows);
  #colours = new Colours("ttgir", () => this.#list.refresh());
  #textSignal = latestOnly();
  #originSignal = latestOnly();
  #leaving = new AbortController();

  /** @param {Passes} passes @param {HTMLElement} body */
  constructor(passes, body) {
    this.passes = passes;
    this.body = body;
    this.previous = iconButton("up", "The previous pass that changed the IR", () => this.#step(-1));
    this.next = iconButton("down", "The next pass that changed the IR", () => this.#step(1));
    this.toolbar = h(
      "div",
      { class: "toolbar pass-toolbar" },
      this.#chooser,
      this.previous,
      this.next,
      iconButton("find", "Find in this pass", () => this.#finder.open(), "/"),
      this.#counts,
    );
    this.#scroller.addEventListener("click", (event) => this.#onClick(event));
    this.#scroller.addEventListener("keydown", (event) => this.#finder.onCodeKey(event));
    passes.addEventListener("change", () => this.#open(), { signal: this.#leaving.signal });
    this.#open();
  }

  dispose() {
    this.#leaving.abort();
    this.#textSignal();
    this.#list.dispose();
  }

  async #open() {
    const { passes, body } = this;
    const signal = this.#textSignal();
    try {
      if (!passes.list) fill(body, loadingState("Collecting the passes…"));
      const list = await passes.load();
      if (!list.length) return fill(body, noPasses(passes.page));
      const { index } = passes.current;
      const route = /** @type {const} */ (`${passes.route}/${index}`);
      const [text, changes] = await Promise.all([
        getText(`${route}/text`, {}, signal),
        get(`${route}/changes`, {}, signal),
      ]);
      if (!this.#code.isConnected) fill(body, this.toolbar, this.#finder.element, this.#code, this.#origins);
      this.#drawToolbar(changes);
      this.#drawText(text, changes.new_lines);
    } catch (error) {
      if (!isAbort(error))
        fill(
          body,
          failedState("The passes cannot be shown", error, () => this.#open()),
        );
    }
  }

  /** @param {{added: number, removed: number}} changes */
  #drawToolbar({ added, removed }) {
    const { list, current, page } = this.passes;
    fill(
      this.#chooser,
      list?.map((pass) => {
        const label = `${pass.index} ${passTitle(pass)}${pass.changed || !pass.index ? "" : " (no change)"}`;
        return h("option", { value: pass.index, selected: pass === current }, label);
      }),
    );
    this.previous.disabled = !this.#neighbour(-1);
    this.next.disabled = !this.#neighbour(1);
    const { id } = page.kernel;
    this.#counts.hidden = !current.changed;
    this.#counts.href = url("/diff", { left: id, right: id, pass: current.index });
    const counts = [
      h("span", { class: "pass-added" }, `+${added}`),
      h("span", { class: "pass-removed" }, `−${removed}`),
    ];
    fill(this.#counts, added || removed ? counts : "only names or locations", " Diff");
  }

  /** @param {string} text @param {number[]} newLines */
  #drawText(text, newLines) {
    const lines = text.trimEnd().split("\n");
    this.#rows = lines
      .map((text, at) => ({ line: at + 1, text }))
      .filter(({ text }) => !text.startsWith("#loc"));
    this.#newLines = new Set(newLines);
    this.#selected = this.passes.line;
    this.#origins.hidden = true;
    this.#code.style.setProperty("--digits", String(Math.max(2, String(lines.length).length)));
    this.#list.setCount(this.#rows.length);
    const wanted = this.#selected ?? newLines[0];
    const row = this.#rows.findIndex(({ line }) => line === wanted);
    if (row >= 0) this.#list.scrollTo(row);
    this.#finder.search();
  }

  /** @param {number} row */
  #renderRow(row) {
    const { line, text } = this.#rows[row];
    const classes = [
      "line",
      this.#newLines.has(line) && "pass-new",
      line === this.#selected && "selected",
      this.#finder.classOf(row),
    ];
    return h(
      "div",
      { class: classes.filter(Boolean).join(" "), "data-line": line },
      h("span", { class: "line-margin" }, h("span", { class: "line-number" }, line)),
      h("span", { class: "line-code" }, renderTokens(this.#colours.known(text) ?? [["", text]])),
    );
  }

  /** @param {number} direction */
  #neighbour(direction) {
    const { list, current } = this.passes;
    const stops = (list ?? []).filter(
      ({ index, changed }) => (changed || !index) && (index - current.index) * direction > 0,
    );
    return stops.at(direction > 0 ? 0 : -1);
  }

  /** @param {number} direction */
  #step(direction) {
    const pass = this.#neighbour(direction);
    if (pass) this.passes.show(pass.index);
  }

  #choose() {
    this.passes.show(Number(this.#chooser.value));
  }

  /** @param {MouseEvent} event */
  async #onClick({ target }) {
    const row = target instanceof Element ? target.closest(".line") : null;
    if (!(row instanceof HTMLElement) || getSelection()?.isCollapsed === false) return;
    const line = Number(row.dataset.line);
    this.#selected = line;
    this.#list.refresh();
    try {
      const origins = await this.passes.origins(
        { index: this.passes.current.index, line },
        this.#originSignal(),
      );
      this.#origins.hidden = !origins.length;
      fill(this.#origins, origins);
    } catch (error) {
      if (isAbort(error)) return;
      this.#origins.hidden = false;
      fill(this.#origins, h("p", { class: "error" }, messageOf(error)));
    }
  }
}
