/** One pane: a header with the choice of what it shows, over a stage's code or a feature's content. */

/** @import { Explorer } from "./explorer.js" */
/** @import { Panes } from "./panes.js" */

import { emptyState, failedState, fill, h, loadingState } from "../lib/dom.js";
import { iconButton } from "../lib/icons.js";
import { OVERSCAN } from "../lib/virtual-list.js";
import { CodePane } from "./code-pane.js";
import { parseTextId, textIds, textTitle } from "./places.js";
import { splitter } from "./splitter.js";

const FIRST_LINES = 96;

/** The page comes with its first panes, and the code in them. Others are made here. @param {HTMLElement} row @param {string} id */
function frameFor(row, id) {
  const sent = [...row.querySelectorAll("section")].find((each) => each.dataset.pane === id);
  const parts = [h("header", { class: "pane-header" }), h("div", { class: "pane-body" })];
  return sent ?? h("section", { class: "pane", "data-pane": id }, parts);
}

export class Pane {
  /** @type {CodePane | null} */
  code = null;
  forgetScroll = false;
  #tools = h("div", { class: "pane-tools" });
  #body;
  /** What the feature's `mount` returned. @type {unknown} */
  #unmount = null;
  #mounted = false;
  #disposed = false;

  /** @param {Explorer} explorer @param {Panes} panes @param {string} id */
  constructor(explorer, panes, id) {
    this.explorer = explorer;
    this.id = id;
    this.text = parseTextId(id) && explorer.text(id);
    this.chooser = h("select", {
      class: "pane-choice",
      "aria-label": "What this pane shows",
      onchange: () => panes.replace(this.id, this.chooser.value),
    });
    this.closeButton = iconButton("close", "Close this pane", () => panes.close(id), "x");
    this.wideButton = iconButton(
      "expand",
      "Give this pane the whole width",
      () => panes.toggleWide(this),
      "z",
    );
    this.element = frameFor(panes.element, id);
    delete this.element.dataset.rank;
    const [header, body] = /** @type {HTMLCollectionOf<HTMLElement>} */ (this.element.children);
    header.append(this.chooser, this.#tools, this.wideButton, this.closeButton);
    this.element.prepend(splitter("Resize the panes", (pixels) => panes.shiftEdge(this, pixels)));
    this.#body = body;
    /** Settles once the content is on screen, or has failed. */
    this.ready = Promise.resolve();
  }

  /** Call once the element is in the page. */
  open() {
    if (this.text) this.ready = this.#openText();
    else this.mountFeature();
  }

  /** Lists what the pane could show. */
  refreshChoices() {
    const { kernel, paneKinds } = this.explorer;
    const choices = new Map(textIds(kernel).map((id) => [id, textTitle(kernel, id)]));
    for (const { id, title } of paneKinds.values()) choices.set(id, title);
    if (!choices.has(this.id)) choices.set(this.id, this.id);
    fill(
      this.chooser,
      [...choices].map(([value, title]) => h("option", { value, selected: value === this.id }, title)),
    );
  }

  /** Brings the content in line with the kinds of pane that features offer now. */
  mountFeature() {
    const kind = this.explorer.paneKinds.get(this.id);
    if (this.text || (kind && this.#mounted)) return;
    this.#unmountFeature();
    fill(this.#tools);
    if (kind) {
      fill(this.#body);
      this.#mounted = true;
      this.#unmount = kind.mount(this.#body, this.#tools);
    } else if (this.explorer.featuresInstalled) {
      fill(this.#body, emptyState("This kernel has no such view", "Choose another from the menu above."));
    } else fill(this.#body, loadingState("Loading…"));
  }

  async focus() {
    this.explorer.panes.activate(this);
    await this.ready;
    (this.code?.view.scroller ?? this.#body.querySelector("textarea") ?? this.chooser).focus();
  }

  dispose() {
    this.#disposed = true;
    if (this.code && !this.forgetScroll) this.explorer.topLines.set(this.id, this.code.view.topLine);
    this.code?.dispose();
    this.#unmountFeature();
    this.element.remove();
  }

  #unmountFeature() {
    Promise.resolve(this.#unmount).then((unmount) => typeof unmount === "function" && unmount());
    this.#unmount = null;
    this.#mounted = false;
  }

  async #openText() {
    if (!this.text) return;
    const title = textTitle(this.explorer.kernel, this.id);
    if (!this.#body.querySelector(".first-screen"))
      fill(this.#body, loadingState(this.id === "sass" ? "Disassembling the cubin…" : `Reading ${title}…`));
    try {
      const top = this.explorer.topLines.get(this.id);
      // Where the place is known, as after a recompile, its lines need not wait for the outline.
      const early = top && this.text.load(Math.max(1, top - OVERSCAN), top + FIRST_LINES);
      const [outline] = await Promise.all([this.text.outline(), early]);
      // Before the lines that came with the page give way. They fill a tall window, unless much of them is noise.
      const start = top ?? outline.start;
      await this.text.load(
        Math.max(1, Math.min(start - OVERSCAN, outline.lines - FIRST_LINES)),
        start + FIRST_LINES,
      );
      if (this.#disposed) return;
      this.code = new CodePane(this.explorer, this.text, outline, this.#body, this.#tools);
      await this.code.open(top);
    } catch (error) {
      this.code?.dispose();
      this.code = null;
      fill(
        this.#body,
        failedState(`${title} cannot be shown`, error, () => this.#retry()),
      );
    }
  }

  async #retry() {
    this.open();
    await this.ready;
    this.code?.decorate();
  }
}
