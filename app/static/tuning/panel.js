/** Starts a sweep, follows it, and shows the ones that are kept with the kernel. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Job } from "../lib/jobs.js" */
/** @import { Tuning } from "../lib/schema.js" */
/** @import { RunContext } from "../running/slots.js" */

import { note } from "../findings/parts.js";
import { get, isAllowed, post, whyNot } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { formatAge, plural } from "../lib/format.js";
import { showJob } from "../lib/jobs.js";
import { draftOf, runningSweep } from "./draft.js";
import { TuningView } from "./result.js";

const SPACE_HELP =
  "One `NAME=A,B` on each line: an option, a constexpr or a layout. Left empty, the sweep chooses.";

export class TunePanel {
  #space = h("textarea", {
    rows: 3,
    spellcheck: "false",
    "aria-label": "What to vary",
    placeholder: "num_warps=4,8\nBLOCK=512,1024",
  });
  #budget = h("input", { type: "number", min: 1, max: 3600, step: "any", placeholder: "60" });
  #button = h("button", { class: "primary", disabled: !isAllowed("execute") }, "Tune");
  #job = h("div");
  #history = h("select", { "aria-label": "Earlier sweeps", hidden: true });
  /** @type {Tuning[]} */
  #tunings = [];

  /** @param {KernelPage} page @param {HTMLElement} body @param {RunContext} context */
  constructor(page, body, context) {
    this.page = page;
    this.context = context;
    this.route = /** @type {const} */ (`/kernels/${page.kernel.id}`);
    this.view = new TuningView(page.kernel.id);
    this.draft = draftOf(page);
    const { space = "", budget = "" } = this.draft.load() ?? {};
    [this.#space.value, this.#budget.value] = [space, budget];
    this.#history.onchange = () => this.view.show(this.#tunings[this.#history.selectedIndex]);
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#follow(this.#start());
    };
    const choices = h(
      "details",
      { class: "grow", open: Boolean(space || budget) },
      h("summary", { class: "muted" }, "Space and budget"),
      h(
        "div",
        { class: "stack tight" },
        this.#space,
        note(SPACE_HELP),
        h("label", { class: "field" }, h("span", null, "Budget in seconds"), this.#budget),
      ),
    );
    fill(
      body,
      h("form", { class: "tune-form", onsubmit }, choices, this.#button),
      note(whyNot("execute")),
      this.#job,
      this.#history,
      this.view.element,
    );
  }

  async load() {
    const job = await runningSweep(this.page);
    await this.#loadTunings();
    if (job) this.#follow(Promise.resolve(job));
  }

  /** The header's button shows a result that there is, since a sweep takes the GPU for a while. */
  async startIfUntuned() {
    if (!this.#tunings.length && !this.#button.disabled) await this.#follow(this.#start());
  }

  async #start() {
    const [space, budget] = [this.#space.value, this.#budget.value];
    const request = { vary: spaceOf(space), budget_seconds: budget ? Number(budget) : undefined };
    await this.context.plan();
    const job = await post(`${this.route}/tune`, { ...this.context.overrides(), ...request });
    this.draft.save({ space, budget, job: job.id });
    return job;
  }

  /** @param {Promise<Job>} starting */
  async #follow(starting) {
    this.#button.disabled = this.#history.disabled = true;
    this.view.show(undefined);
    const job = await showJob(this.#job, starting, "Tuning", (tuning) => this.view.show(tuning));
    this.#button.disabled = this.#history.disabled = false;
    const found = this.view.tuning;
    if (!job || !found || job.state === "failed") return this.#showTunings();
    if (job.state === "cancelled") fill(this.#job); // the result says so
    // A cancelled sweep is stored a moment later, with what it had found by then.
    const message = `${found.message} The search was cancelled.`;
    const ended = found.ended ? found : { ...found, ended: /** @type {const} */ ("cancelled"), message };
    this.#tunings = [ended, ...this.#tunings.filter(({ id }) => id !== found.id)];
    this.#showTunings();
  }

  async #loadTunings() {
    this.#tunings = (await get(`${this.route}/tunings`, {}, this.page.signal)).items;
    this.#showTunings();
  }

  #showTunings() {
    const options = this.#tunings.map(({ created_at: time, candidates, gpu }) =>
      h("option", null, `${formatAge(time)}: ${plural(candidates.length, "config")}, ${gpu ?? "not timed"}`),
    );
    fill(this.#history, options);
    this.#history.hidden = options.length < 2;
    this.view.show(this.#tunings[0]);
  }
}

/** The server reads each value, as it does those of `--vary`. @param {string} text */
function spaceOf(text) {
  /** @type {Map<string, string[]>} */
  const space = new Map();
  for (const line of text.split("\n").filter((each) => each.trim())) {
    const [, name, list] = line.match(/^\s*(?:--vary\s+)?([^=\s]+)\s*=([^=]*)$/) ?? [];
    const values = (list ?? "")
      .replace(/^[\s[]+|[\s\]]+$/g, "")
      .split(/,(?![^()]*\))/)
      .flatMap((value) => value.trim() || []);
    if (!values.length) throw new Error(`Each line takes one NAME=A,B, unlike “${line.trim()}”.`);
    space.set(name, [...(space.get(name) ?? []), ...values]);
  }
  return Object.fromEntries(space);
}
