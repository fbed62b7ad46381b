/** The Run tab: controls, the result, the profile, the launch plan and earlier runs. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { BufferPlan, CpuRunReply, Place, PlanReply, RunReply, RunRequest } from "../lib/schema.js" */

import { placeLinks } from "../findings/parts.js";
import { get, isAbort, isAllowed, latestOnly, post, url } from "../lib/api.js";
import { failedState, fill, h, loadingState, messageOf } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { stageTitle } from "../lib/format.js";
import { showJob } from "../lib/jobs.js";
import { hottestList, measuredCard } from "../profiling/parts.js";
import { profileStore } from "../profiling/store.js";
import { againstChoice, cpuChoices, deviceChoice } from "./choices.js";
import { cpuResult, marksOf } from "./cpu-result.js";
import { planForm } from "./plan-form.js";
import { printedText, runList, runResult } from "./results.js";
import { sectionsHost } from "./slots.js";

/** In a failed job's result. @typedef {{kind: string, places: Place[], in_other_kernel: boolean, printed: string}} Fault */

/**
 * What the user has set.
 * @typedef {Omit<Partial<RunRequest>, "scalars" | "buffers"> &
 *   {scalars: Record<string, import("./fields.js").Scalar | undefined>, buffers: Record<string, Partial<BufferPlan>>}} Overrides
 */

const NOT_ALLOWED = "Running needs a token with the execute scope.";
const FOUND_ON_CPU = ["out-of-bounds", "illegal-address", "assert"];
const PROFILE_HELP = "Measure each line with Nsight Compute";

/** A name such as `constructor` must not find a member of Object. @param {Overrides | null} [saved] @returns {Overrides} */
function overridesFrom(saved) {
  const [scalars, buffers] = [saved?.scalars, saved?.buffers].map((held) =>
    Object.assign(Object.create(null), held),
  );
  return { ...saved, scalars, buffers };
}

export class RunPanel {
  #latest = latestOnly();
  /** @type {ReturnType<typeof planForm> | undefined} */
  #form;
  /** @type {(RunReply | CpuRunReply)[]} */
  #runs = [];
  #isRunnable = false;
  #isRunning = false;
  #button = h("button", { class: "primary", disabled: true }, "Run");
  #profileButton = h("button", { type: "button", disabled: true, title: PROFILE_HELP }, "Profile");
  #profile = h("section", { class: "stack", "aria-label": "Profile" });
  #status = h("div", { class: "stack tight" });
  #job = h("div", { class: "stack tight" });
  #result = h("div");
  #history = h("section", { class: "stack tight" });
  #source = h("h3", { class: "grow" }, "Launch plan");
  #notes = h("div", { class: "stack tight" });
  #plan = h("div", null, loadingState("Working out a launch plan…"));
  #cpu = cpuChoices(() => this.#changed());
  /** @type {RunReply | CpuRunReply | undefined} */
  #shownRun;
  /** @type {PlanReply | undefined} */
  #shownPlan;
  /** @type {import("./slots.js").RunContext} */
  context = { overrides: () => ({ ...this.overrides, expected: undefined }), plan: () => this.#planned() };

  /** @param {KernelPage} page @param {HTMLElement} host */
  constructor(page, host) {
    this.page = page;
    this.route = /** @type {const} */ (`/kernels/${page.kernel.id}`);
    /** By upload and name, so that an edit starts from the sizes given for its parent. @type {Draft<Overrides>} */
    this.draft = new Draft(`run.${page.kernel.upload_id}/${page.kernel.name}`);
    this.overrides = overridesFrom(this.draft.load());
    this.against = againstChoice(page.kernel);
    this.device = deviceChoice(page.kernel, () => this.#changed());
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.run();
    };
    const reset = h("button", { type: "button", class: "link small", onclick: () => this.#reset() }, "Reset");
    const controls = h(
      "form",
      { class: "run-controls", onsubmit },
      this.device.element,
      this.against.element,
      this.#button,
      this.#profileButton,
    );
    fill(
      host,
      h(
        "div",
        { class: "run-panel" },
        h(
          "div",
          { class: "stack" },
          controls,
          this.#status,
          this.#job,
          this.#result,
          this.#profile,
          this.#history,
          sectionsHost,
        ),
        h(
          "section",
          { class: "stack tight" },
          h("div", { class: "row" }, this.#source, reset),
          this.#cpu.element,
          this.#notes,
          this.#plan,
        ),
      ),
    );
    this.planning = this.#replan();
    this.#loadRuns();
    document.addEventListener("cpu-run", (event) => this.#adopt(event), { signal: page.signal });
    this.#profileButton.onclick = () => this.profile();
    const profiles = profileStore(page);
    profiles.onChange(() => {
      const { profile, isOwn } = profiles;
      fill(this.#profile, profile && [measuredCard(page, profile), isOwn && hottestList(page, profile, 3)]);
    });
  }

  async run() {
    const job = await this.#start("runs", "Running");
    if (job === undefined) return;
    if (job?.state === "done") this.#runs.unshift(job.result);
    this.#show(job?.state === "done" ? job.result : undefined);
    if (job?.result?.fault) this.#showFault(job.result.fault);
  }

  async profile() {
    const job = await this.#start("profile", "Profiling");
    if (job?.result?.fault) this.#showFault(job.result.fault);
    if (job?.state !== "done" || this.page.signal.aborted) return;
    this.#show(undefined);
    this.page.state.set({ launch: null });
    const { kernel_id: right, against_id: left } = job.result;
    if (left && left !== right)
      fill(
        this.#result,
        h("a", { href: url("/diff", { left, right }) }, "See which lines gained or lost time"),
      );
    // A kernel with no code for the GPU was built first, and the profile's lines are that build's.
    if (right === this.page.kernel.id) await profileStore(this.page).load();
    else await this.page.switchKernel(right);
  }

  async #planned() {
    // Leaving a field starts a new plan, and a click on Run is one way to leave it.
    let awaited;
    do {
      awaited = this.planning;
      await awaited;
    } while (awaited !== this.planning);
    return this.#shownPlan;
  }

  /** Gives undefined where the plan is not ready to run. @param {"runs" | "profile"} route @param {string} title */
  async #start(route, title) {
    await this.#planned();
    const isMistyped = this.#plan.querySelector("[aria-invalid=true]");
    isMistyped?.closest("details")?.setAttribute("open", "");
    if (isMistyped instanceof HTMLInputElement) return void isMistyped.focus();
    if (!this.#isRunnable || this.#isRunning) return;
    this.#setRunning(true);
    fill(this.#result);
    const job = await showJob(this.#job, post(`${this.route}/${route}`, this.#request()), title);
    this.#setRunning(false);
    return job;
  }

  #request() {
    const where = this.device.value();
    const against = where.device === "both" ? null : this.against.value();
    return { ...this.overrides, ...where, ...(where.device !== "gpu" && this.#cpu.value()), against };
  }

  #changed() {
    this.planning = this.#replan();
  }

  /** On the CPU, with the launch that a GPU gets, and all of its programs. */
  #runInFull() {
    this.device.select.value = "cpu";
    this.#cpu.fullSize.checked = true;
    this.#changed();
    this.run();
  }

  /** A run that another feature has started. @param {Event} event */
  #adopt(event) {
    const run = /** @type {CustomEvent<CpuRunReply>} */ (event).detail;
    if (run.id === this.#shownRun?.id) return;
    if (!this.#runs.some(({ id }) => id === run.id)) this.#runs.unshift(run);
    this.#show(run);
  }

  #reset() {
    this.overrides = overridesFrom();
    this.#form = undefined;
    this.#changed();
  }

  /** @param {boolean} isRunning */
  #setRunning(isRunning) {
    this.#isRunning = isRunning;
    this.#button.disabled = this.#profileButton.disabled = isRunning || !this.#isRunnable;
    this.#profileButton.hidden = this.device.value().device !== "gpu";
    this.against.element.hidden = this.device.value().device === "both";
  }

  async #replan() {
    this.#plan.setAttribute("aria-busy", "true");
    try {
      await this.device.ready;
      const signal = AbortSignal.any([this.#latest(), this.page.signal]);
      this.#showPlan(await post(`${this.route}/launch-plan`, this.#request(), { signal }));
      // Only what gave a plan is kept: with no plan, there would be no form to correct it in.
      this.draft.save(
        JSON.stringify(this.overrides) === JSON.stringify(overridesFrom()) ? null : this.overrides,
      );
    } catch (error) {
      if (isAbort(error)) return;
      this.#isRunnable = false;
      fill(this.#status, this.#form && h("p", { class: "callout error", role: "alert" }, messageOf(error)));
      if (!this.#form)
        fill(
          this.#plan,
          failedState("No launch plan could be made", error, () => this.#reset()),
        );
      this.#status.scrollIntoView({ block: "nearest" });
    }
    this.#plan.removeAttribute("aria-busy");
    this.#setRunning(this.#isRunning);
  }

  /** @param {PlanReply} plan */
  #showPlan(plan) {
    if (!this.#form) {
      const changed = () => this.#changed();
      this.#form = planForm(plan, { kernelId: this.page.kernel.id, overrides: this.overrides, changed });
      fill(this.#plan, this.#form.element);
    }
    this.#form.show(plan);
    this.#shownPlan = plan;
    this.#cpu.show(plan, this.device.value().device !== "gpu");
    this.#source.textContent = `Launch plan from the ${stageTitle(plan.stage)}`;
    const obstacle = plan.cannot_run ?? (isAllowed("execute") ? null : NOT_ALLOWED);
    this.#isRunnable = !obstacle && !plan.needs.length;
    fill(
      this.#status,
      obstacle && h("p", { class: "callout warning" }, obstacle, " You can still see and change the plan."),
      plan.needs.length > 0 && h("p", { class: "callout warning" }, plan.needs.join(" ")),
    );
    fill(
      this.#notes,
      plan.notes.map((note) => h("p", { class: "callout small" }, note)),
    );
  }

  async #loadRuns() {
    try {
      const { items } = await get(`${this.route}/runs`, {}, this.page.signal);
      this.#runs = items;
      const named = items.find(({ id }) => id === this.page.state.get("run"));
      this.#show(this.#isRunning ? undefined : (named ?? items[0]));
    } catch (error) {
      if (!isAbort(error)) fill(this.#history, failedState("Earlier runs could not be read", error));
    }
  }

  /** @param {RunReply | CpuRunReply | undefined} run */
  #show(run) {
    this.#shownRun = run;
    this.page.setMarks("cpu-run", run?.device === "cpu" ? marksOf(this.page, run) : []);
    if (run?.device === "cpu") {
      fill(
        this.#result,
        cpuResult(this.page, run, () => this.#runInFull()),
      );
      this.page.state.set({ run: run.id });
      document.dispatchEvent(new CustomEvent("cpu-run", { detail: run }));
    } else fill(this.#result, run && runResult(this.page, run));
    const hasOthers = this.#runs.some((each) => each !== run);
    fill(
      this.#history,
      hasOthers && [h("h3", null, "Runs"), runList(this.#runs, run, (each) => this.#show(each))],
    );
  }

  /** @param {Fault} fault */
  #showFault({ kind, places, in_other_kernel, printed }) {
    const here = places.filter(
      ({ stage }) => !in_other_kernel && this.page.kernel.stage_names.includes(stage),
    );
    const links = here.map((place) => placeLinks(this.page, place));
    const find =
      FOUND_ON_CPU.includes(kind) &&
      !in_other_kernel &&
      this.device.value().device === "gpu" &&
      !!this.#shownPlan?.cpu_stages.length &&
      h(
        "p",
        null,
        h("button", { type: "button", onclick: () => this.#runInFull() }, "Find the line on the CPU"),
      );
    fill(this.#result, h("div", { class: "stack tight" }, links, find, printedText(printed)));
  }
}
