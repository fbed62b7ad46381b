/** A Try button for each option that an advice names, and in its place what the recompile changed. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { TrialResult } from "../lib/schema.js" */

import { isAllowed, post, url } from "../lib/api.js";
import { fill, h, prose } from "../lib/dom.js";
import { showJob } from "../lib/jobs.js";
import { note } from "./parts.js";

/** Cards are drawn again when a verdict comes, and a trial may be under way. @type {WeakMap<AbortSignal, Map<string, TrialView>>} */
const views = new WeakMap();

/** @param {KernelPage} page @param {Record<string, number>[]} [trials] */
export function tryButtons(page, trials = []) {
  const known = views.get(page.signal) ?? new Map();
  views.set(page.signal, known);
  return trials.map((options) => {
    const label = Object.entries(options)
      .map(([name, value]) => `${name}=${value}`)
      .join(" ");
    const view = known.get(label) ?? new TrialView(page, options, label);
    known.set(label, view);
    return view.place();
  });
}

/** One trial, in every card that names its options. */
class TrialView {
  /** @type {HTMLElement[]} */
  #hosts = [];
  /** @type {TrialResult | null} */
  #trial = null;
  #isOffered = false;
  #isRunning = false;

  /** @param {KernelPage} page @param {Record<string, number>} options @param {string} label */
  constructor(page, options, label) {
    this.route = /** @type {const} */ (`/kernels/${page.kernel.id}/trials`);
    this.options = options;
    this.label = label;
    post(`${this.route}/offer`, { options }, { signal: page.signal }).then(
      ({ problem, trial }) => {
        this.#isOffered = !problem && isAllowed("execute");
        this.#trial = trial;
        this.#draw();
      },
      () => {}, // the advice stands without its button
    );
  }

  place() {
    const host = h("div", { class: "trial stack tight" });
    this.#hosts.push(host);
    this.#drawIn(host);
    return host;
  }

  #draw() {
    for (const host of this.#hosts) this.#drawIn(host);
  }

  /** @param {HTMLElement} host */
  #drawIn(host) {
    const button = h(
      "button",
      {
        type: "button",
        disabled: this.#isRunning,
        title: "Recompile with it",
        onclick: () => this.#run(host),
      },
      "Try ",
      h("code", null, this.label),
    );
    const isOffered = this.#isOffered && !this.#trial?.kernel_id;
    fill(host, this.#trial && resultOf(this.#trial), isOffered && button);
    host.hidden = !host.hasChildNodes();
  }

  /** @param {HTMLElement} host */
  async #run(host) {
    this.#isRunning = true;
    this.#draw();
    const progress = h("div");
    host.append(progress);
    const job = await showJob(progress, post(this.route, { options: this.options }), "Compiling");
    this.#isRunning = false;
    this.#trial = job?.state === "done" ? job.result : null;
    this.#draw();
    if (!this.#trial) host.append(progress);
  }
}

/** @param {TrialResult} trial */
function resultOf({ message, notes, base_id: left, kernel_id: right }) {
  return [
    h("p", { role: "status" }, prose(message)),
    ...notes.map(note),
    right &&
      h(
        "div",
        { class: "finding-links small" },
        h("a", { href: url(`/kernels/${right}`) }, "Open the new kernel"),
        h("a", { href: url("/diff", { left, right }) }, "Diff"),
      ),
  ];
}
