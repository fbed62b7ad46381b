/** Edits one text and compiles it: in a pane of the kernel page, and on the page for a new kernel. */

/** @import { CompileDefaults, Diagnostic } from "../lib/schema.js" */

import { post } from "../lib/api.js";
import { attempt, debounced, fill, h } from "../lib/dom.js";
import { Draft, forgetOldDrafts } from "../lib/drafts.js";
import { showJob } from "../lib/jobs.js";
import { Choices } from "./choices.js";
import { CodeArea } from "./code-area.js";
import { Parameters } from "./parameters.js";
import { afterFailure } from "./partial.js";

/**
 * @typedef {object} Subject
 * @property {string | null} kernelId the parent of what is compiled; null for a new kernel
 * @property {string} stage
 * @property {number} file which source, for Python
 * @property {string} text as it was before any edit
 * @property {string} draftKey
 * @property {CompileDefaults} defaults
 * @property {Record<string, string>} [offered] types and values for parameters of which the text tells none
 * @property {number | null} [topLine]
 * @property {OtherFile[]} [otherFiles] the kernel's other Python files, whose drafts are compiled with this one
 */

/** @typedef {{file: number, title: string, draftKey: string}} OtherFile */
/** @typedef {{text: string | null, choices: Record<string, string>, parameters: Record<string, string>}} State */

const SAVE_PAUSE = 150;
const READ_PAUSE = 400;

export class Editor {
  area = new CodeArea(() => this.#onEdit());
  #choices = new Choices(() => this.#onEdit());
  #parameters = new Parameters(
    () => this.#onEdit(),
    () => this.#showFileOptions(),
  );
  #others = h("p", { class: "muted", hidden: true });
  /** As they were when this text was opened: every compile from here has one parent, and needs them all.
   * @type {(OtherFile & {draft: Draft<State>, state: State})[]} */
  #otherDrafts = [];
  #advice = h("div");
  #job = h("div");
  #problems = h("div", { class: "stack tight" });
  /** @type {Subject | null} */
  #subject = null;
  /** @type {Draft<State> | null} */
  #draft = null;
  /** The state that needs no draft: the one opened, or last compiled. */
  #settled = "";
  #isCompiling = false;
  #compilesAgain = false;
  #leaving = new AbortController();

  /**
   * @param {(kernelId: string, text: string) => unknown} onCompiled gets the new kernel, and the text that made it
   * @param {import("./preview.js").Preview} [preview]
   */
  constructor(onCompiled, preview) {
    this.preview = preview;
    this.onCompiled = onCompiled;
    const title = "Drop the draft, and start again";
    this.revertButton = h(
      "button",
      { type: "button", class: "quiet", title, onclick: () => this.#revert() },
      "Revert",
    );
    this.compileButton = h(
      "button",
      { type: "button", class: "primary", title: "Compile (Ctrl+Enter)", onclick: () => this.compile() },
      "Compile",
    );
    this.element = h(
      "div",
      { class: "editor" },
      this.#choices.element,
      this.#parameters.element,
      this.area.element,
      h("div", { class: "editor-outcome" }, this.#others, this.#advice, this.#job, this.#problems),
    );
    const { signal } = this.#leaving;
    addEventListener("pagehide", () => this.#save(), { signal });
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    forgetOldDrafts();
  }

  /** Shows the subject's draft if there is one. @param {Subject} subject */
  open(subject) {
    this.#save();
    this.preview?.remove();
    this.#subject = subject;
    const untouched = { text: subject.text, choices: {}, parameters: {} };
    this.#draft = new Draft(subject.draftKey);
    const draft = this.#draft.load() ?? untouched;
    this.#settled = JSON.stringify(untouched);
    this.#loadOtherDrafts(subject.otherFiles ?? []);
    this.area.show(draft.text ?? subject.text, subject.stage, subject.topLine);
    this.#choices.show(subject.defaults, subject.stage, draft.choices);
    this.#parameters.offered = subject.offered ?? {};
    this.#parameters.reset(draft.parameters, subject.stage === "python" && subject.file === 0);
    this.#parameters.read(this.area.text, subject.kernelId);
    const { problem, advice } = subject.defaults;
    fill(
      this.#advice,
      (problem ?? advice) && h("p", { class: problem ? "callout error" : "muted" }, problem ?? advice),
    );
    fill(this.#job);
    fill(this.#problems);
    this.revertButton.hidden = !this.#isDraft;
  }

  /** @param {OtherFile[]} files */
  #loadOtherDrafts(files) {
    this.#otherDrafts = files.flatMap((each) => {
      const draft = /** @type {Draft<State>} */ (new Draft(each.draftKey));
      const state = draft.load();
      return state ? [{ ...each, draft, state }] : [];
    });
    const titles = this.#otherDrafts.map(({ title }) => title).join(", ");
    this.#others.hidden = !titles;
    fill(this.#others, `Compiled with your edits to ${titles}.`);
  }

  /** From now on the draft belongs to another page. @param {string} draftKey */
  moveDraft(draftKey) {
    if (!this.#subject) return;
    this.#draft?.save(null);
    this.#draft = new Draft(draftKey);
    this.#subject = { ...this.#subject, draftKey };
    this.#save();
  }

  async compile() {
    const subject = this.#subject;
    this.#compilesAgain = this.#isCompiling;
    if (!subject || this.#isCompiling) return;
    this.#isCompiling = this.compileButton.disabled = true;
    this.preview?.remove();
    fill(this.#advice);
    fill(this.#problems);
    this.area.mark([]);
    const { text } = this.area;
    await this.#parameters.read(text, subject.kernelId);
    const state = JSON.stringify({ ...this.#state, text });
    const isLeft = () => this.#leaving.signal.aborted || subject.draftKey !== this.#subject?.draftKey;
    const request = this.#request(subject, text);
    const job = await showJob(
      this.#job,
      request.then((body) =>
        post(subject.kernelId ? `/kernels/${subject.kernelId}/compile` : "/compile", body),
      ),
      "Compiling",
      ({ preview }) => preview && !isLeft() && this.preview?.show(preview),
    );
    this.#isCompiling = this.compileButton.disabled = false;
    if (isLeft()) return;
    if (job?.state === "done") {
      if (subject.kernelId) this.#settled = state;
      for (const { draft } of this.#otherDrafts) draft.save(null);
      this.#save();
      await attempt(() => this.onCompiled(job.result.kernel_id, text));
    }
    this.preview?.remove();
    if (text === this.area.text) this.#showProblems(job?.result?.diagnostics ?? [], job?.error ?? "");
    const notices = /** @type {string[]} */ (job?.result?.notices ?? []);
    fill(
      this.#advice,
      notices.map((notice) => h("p", { class: "muted" }, notice)),
      afterFailure(job, subject.kernelId, await request.catch(() => ({}))),
    );
    if (this.#compilesAgain && state !== JSON.stringify(this.#state)) this.compile();
  }

  dispose() {
    this.#save();
    this.#leaving.abort();
    this.preview?.remove();
    this.area.dispose();
  }

  /** @param {Subject} subject @param {string} text */
  async #request({ kernelId, stage, file, text: untouched, defaults }, text) {
    const texts = Object.fromEntries(
      this.#otherDrafts.flatMap(({ file, state }) => (state.text === null ? [] : [[file, state.text]])),
    );
    const python = stage === "python" ? { file, texts, ...(await this.#parametersFor(kernelId)) } : {};
    const choices = this.#choices.request();
    choices.options = { ...this.#fileOptions, ...choices.options };
    // With no edit, another GPU may need an earlier start, which the server chooses.
    const isRetarget = choices.target && text === untouched && stage === defaults.stage;
    const request = isRetarget ? choices : { stage, text, ...choices, ...python };
    return { ...request, preview_from: this.preview?.top };
  }

  /** They are typed beside the kernel's own file, which may not be the one on show. @param {string | null} kernelId */
  async #parametersFor(kernelId) {
    const own = this.#otherDrafts.find(({ file }) => file === 0)?.state;
    if (!own?.text) return this.#parameters.request();
    const unseen = new Parameters(
      () => {},
      () => {},
    );
    unseen.reset(own.parameters, true);
    await unseen.read(own.text, kernelId);
    return unseen.request();
  }

  /** @param {Diagnostic[]} diagnostics @param {string} headline what the job's own message says already */
  #showProblems(diagnostics, headline) {
    const isOwnFile = this.#subject?.stage !== "python" || this.#subject.file === 0;
    const placed = diagnostics.filter(({ line }) => line && isOwnFile);
    this.area.mark(placed);
    const first = placed.find(({ severity }) => severity === "error");
    if (first?.line) this.area.goTo(first.line, first.column);
    const others = diagnostics.filter(({ message }) => !headline.includes(message.replace(/\.$/, "")));
    fill(
      this.#problems,
      others.map(({ line, column, message, severity }) =>
        h(
          "div",
          { class: `callout ${severity}` },
          line &&
            isOwnFile && [
              h(
                "button",
                { type: "button", class: "link", onclick: () => this.area.goTo(line, column) },
                `Line ${line}`,
              ),
              ": ",
            ],
          message,
        ),
      ),
    );
  }

  /** Until there is a build to inherit from, the text's own options are the defaults. */
  get #fileOptions() {
    return this.#subject?.defaults.stage ? {} : this.#parameters.options;
  }

  #showFileOptions() {
    if (!this.#subject || this.#subject.defaults.stage) return;
    const { defaults, stage } = this.#subject;
    this.#choices.show({ ...defaults, options: this.#fileOptions }, stage, this.#choices.changed);
  }

  get #state() {
    return { text: this.area.text, choices: this.#choices.changed, parameters: this.#parameters.typed };
  }

  get #isDraft() {
    return JSON.stringify(this.#state) !== this.#settled;
  }

  #onEdit() {
    this.#saveSoon();
    this.#readSoon();
  }

  #saveSoon = debounced(() => this.#save(), SAVE_PAUSE);
  #readSoon = debounced(
    () => this.#parameters.read(this.area.text, this.#subject?.kernelId ?? null),
    READ_PAUSE,
  );

  #save() {
    if (!this.#subject || this.#leaving.signal.aborted) return;
    const isDraft = this.#isDraft;
    this.revertButton.hidden = !isDraft;
    if (!this.#draft?.save(isDraft ? this.#state : null) && isDraft) {
      const warning = "This browser has no room for the draft. A reload would lose it, so compile it first.";
      fill(this.#advice, h("p", { class: "callout warning" }, warning));
    }
  }

  #revert() {
    if (!this.#subject) return;
    const { text, choices, parameters } = JSON.parse(this.#settled);
    const { stage, defaults, kernelId } = this.#subject;
    this.area.replaceAll(text);
    this.#choices.show(defaults, stage, choices);
    this.#parameters.reset(parameters, !this.#parameters.element.hidden);
    this.#parameters.read(text, kernelId);
    fill(this.#job);
    fill(this.#problems);
    this.#save();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]"))
      return;
    const elsewhere = event.target instanceof HTMLTextAreaElement && event.target !== this.area.input;
    if (elsewhere || event.defaultPrevented || !this.element.checkVisibility()) return;
    event.preventDefault();
    this.compile();
  }
}
