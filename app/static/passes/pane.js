/** The IR as one pass left it, with the lines that the pass wrote marked. */

/** @import { Passes } from "./model.js" */

import { CodeView } from "../kernel/code-view.js";
import { Finder } from "../kernel/finder.js";
import { StageText } from "../kernel/stage-text.js";
import { get, isAbort, latestOnly, url } from "../lib/api.js";
import { failedState, fill, h, loadingState, messageOf } from "../lib/dom.js";
import { iconButton } from "../lib/icons.js";
import { passTitle } from "./model.js";
import { noPasses } from "./tab.js";

// Fetched on each side of the line to show before the last pass's text goes, so that the pane never blinks.
const LINES_AROUND = 64;

export class PassPane {
  /** It stays from pass to pass, so that one op can be followed. Its `view` is the one on show. @type {Finder | null} */
  #finder = null;
  #chooser = h("select", { class: "grow", "aria-label": "Pass", onchange: () => this.#choose() });
  #counts = h("a", { class: "pass-counts truncate" });
  #origins = h("div", { class: "pass-origins", hidden: true });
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
      this.#counts, // its width varies, so it stands before the buttons, which must stay under the pointer
      this.previous,
      this.next,
      iconButton("find", "Find in this pass", () => this.#finder?.open(), "/"),
    );
    const { signal } = this.#leaving;
    passes.addEventListener("change", () => this.#open(), { signal });
    passes.addEventListener("noise", () => this.#showNoise(), { signal });
    this.#open();
  }

  dispose() {
    this.#leaving.abort();
    this.#textSignal();
    this.#finder?.view.dispose();
  }

  async #open() {
    const { passes, body } = this;
    const signal = this.#textSignal();
    try {
      if (!passes.list) fill(body, loadingState("Collecting the passes…"));
      const list = await passes.load();
      if (!list.length) return fill(body, noPasses(passes.page));
      const { index } = passes.current;
      const text = new StageText(passes.page.kernel.id, "ttgir", 0, index);
      const [outline, changes] = await Promise.all([
        text.outline(),
        get(`${passes.route}/${index}/changes`, {}, signal),
      ]);
      const top = this.#finder?.view.topLine ?? 1;
      const wanted = passes.line ?? changes.new_lines.at(0);
      await text.load(Math.max(1, (wanted ?? top) - LINES_AROUND), (wanted ?? top) + LINES_AROUND);
      signal.throwIfAborted();
      const view = new CodeView(text, outline, "The IR after the pass", passes.page.showsNoise());
      view.emphasize({ added: new Set(changes.new_lines), selected: passes.line });
      this.#drawToolbar(changes);
      await this.#show(view, top, wanted);
    } catch (error) {
      if (!signal.aborted)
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
    this.#counts.href = url("/diff", {
      left: id,
      right: id,
      pass: current.index,
      strict: added || removed ? null : "all",
    });
    this.#counts.title = `${added || removed ? "" : "Only names or locations changed. "}Compare with the pass before, side by side.`;
    const counts = [
      h("span", { class: "pass-added" }, `+${added}`),
      h("span", { class: "pass-removed" }, `−${removed}`),
    ];
    fill(this.#counts, added || removed ? counts : "names only", " Diff");
  }

  /** Puts a view in the last one's place. @param {CodeView} view @param {number} top @param {number} [wanted] a line */
  #show(view, top, wanted) {
    const last = this.#finder?.view;
    const [hadFocus, scrollLeft] = [last?.scroller.matches(":focus"), last?.scroller.scrollLeft ?? 0];
    this.#finder ??= new Finder(view, this.passes.page.showsNoise, (line) => this.#select(line));
    this.#finder.view = view;
    last?.dispose();
    if (last?.element.isConnected) last.element.replaceWith(view.element);
    else fill(this.body, this.toolbar, this.#finder.element, view.element, this.#origins);
    this.#originSignal();
    this.#origins.hidden = true;
    view.scroller.addEventListener("keydown", (event) => this.#onKey(event));
    view.scroller.addEventListener("click", (event) => {
      const hit = view.hit(event);
      if (hit && getSelection()?.isCollapsed !== false) this.#select(hit.line);
    });
    const opening = view.open(top);
    if (wanted) view.reveal(wanted);
    view.scroller.scrollLeft = scrollLeft;
    if (hadFocus) view.scroller.focus();
    this.#finder.search();
    return opening;
  }

  #showNoise() {
    this.#finder?.view.setNoise(this.passes.page.showsNoise());
    this.#finder?.search();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (!(event.ctrlKey || event.metaKey ? ["f"] : ["/", "g"]).includes(event.key)) return;
    event.preventDefault();
    this.#finder?.open(event.key === "g" ? ":" : undefined);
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

  /** @param {number} line */
  async #select(line) {
    this.#finder?.view.emphasize({ selected: line });
    this.#finder?.view.reveal(line, "nearest");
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
