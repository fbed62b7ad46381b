/** Where values come from: a run on the CPU, and the server's answers about it. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { CpuRunReply, ValueChoice, ValueReply } from "../lib/schema.js" */

/** @typedef {CpuRunReply} Run */

import { get, isAllowed, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { showJob } from "../lib/jobs.js";

const KEPT_ELEMENTS = 2 ** 21;

export class ValueSource {
  /** By the id in the address, and under null the latest. @type {Map<string | null, Promise<Run | null>>} */
  #runs = new Map();
  /** @type {Map<string, ValueReply>} */
  #replies = new Map();
  #kept = 0;
  #warmed = "";
  /** @type {HTMLElement | undefined} */
  #invitation;

  /** @param {KernelPage} page */
  constructor(page) {
    this.page = page;
  }

  /** The run that the address names, or else the kernel's latest on the CPU. */
  run(id = this.page.state.get("run")) {
    const known = this.#runs.get(id) ?? this.#find(id);
    known.catch(() => this.#runs.delete(id));
    this.#runs.set(id, known);
    return known;
  }

  /** A run that the reader has just seen, and whose values may well be asked for next. @param {Run} run */
  use(run) {
    // Any value starts the server's process for this run. If it fails, the first real one says why.
    if (isAllowed("execute") && run.id !== this.#warmed)
      get(`/runs/${run.id}/values`, { stage: run.stage }, this.page.signal).catch(() => {});
    this.#warmed = run.id;
    for (const id of [null, run.id]) this.#runs.set(id, Promise.resolve(run));
  }

  /** @param {string | null} id @returns {Promise<Run | null>} */
  async #find(id) {
    const { kernel, signal } = this.page;
    if (id === null) {
      const { items } = await get(`/kernels/${kernel.id}/runs`, { device: "cpu", limit: 1 }, signal);
      return items.find((run) => run.device === "cpu") ?? null;
    }
    const run = await get(`/runs/${encodeURIComponent(id)}`, {}, signal).catch((error) => {
      if (error.status !== 404) throw error; // a run can be deleted, or left out of a copied store
    });
    return run?.device === "cpu" && run.kernel_id === kernel.id ? run : this.run(null);
  }

  /**
   * @param {Run} run @param {ValueChoice} choice
   * @param {{program: number[], passes: number[], calls: number[]}} when @param {AbortSignal} signal
   */
  async value(run, { place: { stage, line }, name }, { program, passes, calls }, signal) {
    const lists = { program: program.map(String), pass: passes.map(String), call: calls.map(String) };
    const query = { stage, line, name, ...lists };
    const key = JSON.stringify([run.id, query]);
    const known = this.#replies.get(key);
    if (known) return known;
    const reply = await get(`/runs/${run.id}/values`, query, signal);
    const weight = 256 + (reply.tensor?.elements.length ?? 0);
    if (this.#kept + weight > KEPT_ELEMENTS) [this.#replies, this.#kept] = [new Map(), 0];
    this.#kept += weight;
    this.#replies.set(key, reply);
    return reply;
  }

  /** The one click that makes a run. It is the same element each time, so that a run under way stays on show. */
  invitation() {
    const progress = h("div");
    const start = async () => {
      button.disabled = true;
      const starting = post(`/kernels/${this.page.kernel.id}/runs`, { device: "cpu" });
      const job = await showJob(progress, starting, "Running on the CPU");
      button.disabled = false;
      if (job?.state !== "done" || this.page.signal.aborted) return;
      this.page.state.set({ run: job.result.id });
      document.dispatchEvent(new CustomEvent("cpu-run", { detail: job.result }));
    };
    const button = h("button", { type: "button", onclick: start }, "Run on the CPU");
    const hint = h("span", { class: "muted small" }, "to see what it holds");
    this.#invitation ??= h(
      "div",
      { class: "stack tight" },
      h("div", { class: "row" }, button, hint),
      progress,
    );
    return this.#invitation;
  }
}
