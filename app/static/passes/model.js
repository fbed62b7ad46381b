/** A kernel's passes, and which of them is on show. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Pass } from "../lib/schema.js" */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";

export const PANE = "passes";
const BASES = {
  exact: "Followed through the passes by its text.",
  location: "Followed through the passes by its kind and its source location.",
  inferred: "It has no location, so it is followed by its kind alone.",
};

/** @param {Pass} pass */
export function passTitle({ index, name, within }) {
  if (!index && name === "input") return "Input";
  return within ? `${within} › ${name}` : name;
}

export class Passes extends EventTarget {
  /** @type {Pass[] | null} */
  list = null;
  /** A line of the pass on show, to bring into view. @type {number | null} */
  line = null;
  /** @type {Promise<Pass[]> | null} */
  #loading = null;

  /** @param {KernelPage} page */
  constructor(page) {
    super();
    this.page = page;
    this.route = /** @type {const} */ (`/kernels/${page.kernel.id}/passes`);
    page.state.onChange(() => this.dispatchEvent(new Event("change")));
    page.onNoiseChange(() => this.dispatchEvent(new Event("noise")));
  }

  get isAskedFor() {
    return this.#loading !== null;
  }

  /** The first time, the server may have to replay the compile. */
  load() {
    this.#loading ??= get(this.route, {}, this.page.signal).then(
      (list) => {
        this.list = list;
        return list;
      },
      (error) => {
        this.#loading = null;
        throw error;
      },
    );
    return this.#loading;
  }

  /** The one that the URL names, or else the first that changed anything. */
  get current() {
    const list = this.list ?? [];
    return (
      list[Number(this.page.state.get("pass") ?? Number.NaN)] ??
      list.find(({ changed }) => changed) ??
      list[0]
    );
  }

  /** @param {number} index @param {number | null} [line] */
  show(index, line = null) {
    const { page } = this;
    this.line = line;
    page.state.set({ pass: String(index) }, { push: true });
    const panes = page.shownPanes();
    // Two panes are a laptop's, which has no room for a third.
    const spare = panes.filter((id) => id !== "edit").at(panes.length > 2 ? -1 : 0);
    page.showPane(PANE, { replace: panes.length > 1 ? spare : undefined });
    this.dispatchEvent(new Event("change"));
  }

  /** Answers "which pass brought this in?" @param {Record<string, string | number>} query @param {AbortSignal} [signal] */
  async origins(query, signal) {
    const list = await this.load();
    const found = await get(`${this.route}/origin`, query, signal);
    /** @param {number} index @param {number | null} line */
    const link = (index, line) =>
      h(
        "button",
        { type: "button", class: "link", onclick: () => this.show(index, line) },
        passTitle(list[index]),
      );
    return found.map(({ subject, text, index, line, basis, later }) => {
      const what = subject === "types" ? "Its result type" : h("code", null, text);
      const others = later.flatMap((each, at) => [at ? ", " : "", link(each, null)]);
      return h(
        "p",
        { class: "pass-origin", title: BASES[/** @type {keyof typeof BASES} */ (basis)] },
        what,
        index ? [" came in with ", link(index, line), "."] : [" was in the ", link(0, line), " already."],
        others.length > 0 && h("span", { class: "muted" }, " More just like it came with ", others, "."),
      );
    });
  }
}
