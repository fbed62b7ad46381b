/** Covers the assembly pane with the new code, from when the compiler has made it until the pane has it too. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { h } from "../lib/dom.js";

export class Preview {
  /** @type {HTMLElement | null} */
  #element = null;
  #stage = "";

  /** @param {KernelPage} page */
  constructor(page) {
    this.page = page;
  }

  /** The line to ask for; null if no pane shows assembly. */
  get top() {
    const stage = this.page.shownPanes().find((id) => id === "ptx" || id === "amdgcn");
    return stage ? this.page.topLine(stage) : null;
  }

  /** @param {{stage: string, lines: [number, string][]}} preview */
  show({ stage, lines }) {
    if (this.#element || !lines.length) return;
    const rows = lines.map(([number, text]) =>
      h(
        "div",
        { class: "line" },
        h("span", { class: "line-margin" }, h("span", { class: "line-number" }, number)),
        h("span", { class: "line-code hang-0" }, text),
      ),
    );
    this.#stage = stage;
    this.#element = h("div", { class: "code wrapped compile-preview", "aria-busy": true }, rows);
    this.#element.style.setProperty("--digits", String(String(lines.at(-1)?.[0]).length));
    this.place();
  }

  /** Call again when the panes were made anew. */
  place() {
    if (this.#element) document.querySelector(`.pane[data-pane=${this.#stage}]`)?.append(this.#element);
  }

  remove() {
    this.#element?.remove();
    this.#element = null;
  }
}
