/** The value of the selection, in the run, program and pass that the address names. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Tab } from "../kernel/inspector.js" */
/** @import { Selection } from "../kernel/places.js" */
/** @import { ValueChoice, ValueChoices, ValueReply } from "../lib/schema.js" */
/** @import { Run } from "./source.js" */

import { isAbort, isAllowed, latestOnly, whyNot } from "../lib/api.js";
import { afterPaint, failedState, fill, h, loadingState, prose } from "../lib/dom.js";
import { formatAge, stageTitle } from "../lib/format.js";
import { numbersIn, written } from "./open.js";
import { Picture } from "./picture.js";
import { ValueSource } from "./source.js";
import { passFields, programFields, Steppers, stepped } from "./steppers.js";

// The last picture stays, dimmed, for this long before a spinner takes its place.
const SPINNER_AFTER = 400;
const LOADS_AHEAD =
  "If this loop is pipelined, its loads and addresses are those of a later pass of the Python.";

/** @param {ValueChoice} choice */
const idOf = ({ place, name }) => `${place.stage}:${place.line}:${name.slice(1)}`;

export class ValueSection {
  /** @type {ValueChoices} */
  #offered = { choices: [], note: null };
  /** @type {Selection | null} */
  #pointedFor = null;
  #nextSignal = latestOnly();
  #picture = new Picture();
  #menu = h("select", {
    class: "mono",
    "aria-label": "Value",
    onchange: () => this.#change({ value: this.#menu.value, element: null }),
  });
  #programs = new Steppers((axis, id) => {
    const program = this.#programs.fields.map(({ value }, at) => (at === axis ? id : value));
    this.#change({ program: written(program) });
  });
  #passes = new Steppers((depth, number) => {
    const passes = this.#passes.fields.map(({ value }, at) => (at === depth ? number : value));
    this.#change({ pass: written(passes) });
  });
  #calls = h("div", { class: "row small" });
  #controls = h(
    "div",
    { class: "value-controls", hidden: true },
    this.#menu,
    this.#programs.element,
    this.#passes.element,
    this.#calls,
  );
  #body = h("div", { class: "stack tight value-body" });
  #notes = h("div", { class: "stack tight" });

  /** @param {KernelPage} page @param {Tab} tab */
  constructor(page, tab) {
    this.page = page;
    this.source = new ValueSource(page);
    const onclick = () => tab.open({ expanded: true });
    this.enlarge = h("button", { type: "button", class: "link value-enlarge", onclick }, "Enlarge");
    this.element = h(
      "div",
      { class: "stack tight value-section layout-shown" },
      h("div", { class: "row" }, h("h3", { class: "grow" }, "Value"), this.enlarge),
      this.#controls,
      this.#body,
      this.#notes,
    );
    page.state.onChange(() => this.#refresh());
  }

  /** The section, for a new selection. The value itself follows. @param {ValueChoices} offered @param {AbortSignal} signal */
  async offer(offered, signal) {
    const run = await this.source.run();
    signal.throwIfAborted();
    this.#offered = offered;
    if (!offered.choices.length && !(offered.note && run)) return null;
    const stages = [...new Set(offered.choices.map(({ place }) => place.stage))];
    const groups = stages.map((stage) =>
      h(
        "optgroup",
        { label: stageTitle(stage) },
        offered.choices.filter(({ place }) => place.stage === stage).map(option),
      ),
    );
    fill(this.#menu, groups);
    this.#refresh();
    return this.element;
  }

  /** @param {Run} run */
  useRun(run) {
    this.source.use(run);
    this.#refresh();
  }

  focus() {
    if (this.#picture.element.isConnected && this.#picture.viewer) this.#picture.viewer.focus();
    else if (this.#controls.hidden) this.#body.querySelector("button")?.click();
    else this.#menu.focus();
  }

  /** @param {number} step */
  stepPass(step) {
    const loops = this.#passes.fields;
    // The address is ahead of the reply while a key is held.
    const asked = numbersIn(this.page.state.get("pass"));
    const numbers = loops.map(({ value, count }, depth) => Math.min(asked[depth] ?? value, count));
    const next = stepped(numbers.reverse(), loops.map(({ count }) => count).reverse(), step);
    if (next) this.#change({ pass: written(next.reverse()) });
  }

  /** @param {number} step */
  stepProgram(step) {
    const counts = this.#programs.fields.map(({ count }) => count);
    const next = stepped(numbersIn(this.page.state.get("program")), counts, step);
    if (next) this.#change({ program: written(next) });
  }

  /** @param {Record<string, string | null>} changes */
  #change(changes) {
    this.page.state.set(changes);
    this.#refresh();
  }

  get #choice() {
    const { choices } = this.#offered;
    const wanted = this.page.state.get("value");
    const isWanted = (/** @type {ValueChoice} */ choice) =>
      wanted === "pointer" ? choice.type.includes("*") : idOf(choice) === wanted;
    return choices.find(isWanted) ?? choices.at(0);
  }

  async #refresh() {
    const signal = this.#nextSignal();
    const waiting = setTimeout(
      () => signal.aborted || this.#say(loadingState("Running the program again…")),
      SPINNER_AFTER,
    );
    this.element.ariaBusy = "true";
    try {
      await this.#load(signal);
    } catch (error) {
      if (!isAbort(error) && !signal.aborted)
        this.#say(failedState("The value cannot be shown", error, () => this.#refresh()));
    }
    clearTimeout(waiting);
    if (!signal.aborted) this.element.ariaBusy = "false";
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const [choice, run] = [this.#choice, await this.source.run()];
    signal.throwIfAborted();
    const refusal = isAllowed("execute") ? null : whyNot("execute");
    this.#controls.hidden = !choice || !run || refusal !== null;
    if (!choice || refusal) return this.#say(h("p", { class: "muted small" }, refusal ?? this.#offered.note));
    if (!run) return this.#say(this.source.invitation());
    const [program, passes, calls] = ["program", "pass", "call"].map((name) =>
      numbersIn(this.page.state.get(name)),
    );
    this.#menu.value = idOf(choice);
    this.#programs.show(programFields(run.plan.grid ?? [], program.slice(0, 3)));
    const reply = await this.source.value(
      run,
      choice,
      { program: program.slice(0, 3), passes, calls },
      signal,
    );
    signal.throwIfAborted();
    this.#show(reply, run);
  }

  /** In place of the picture. @param {...(HTMLElement | null)} content */
  #say(...content) {
    fill(this.#body, content);
    fill(this.#notes);
    this.enlarge.hidden = true;
    this.element.classList.remove("with-layout");
  }

  /** @param {ValueReply} reply @param {Run} run */
  #show(reply, run) {
    const { tensor, layout, missing, description, choice } = reply;
    this.#passes.show(passFields(reply.loops));
    this.#showCalls(reply);
    if (tensor) {
      this.#picture.show(tensor, layout);
      if (!this.#body.contains(this.#picture.element)) fill(this.#body, this.#picture.element);
      this.#pointAtLinked();
      this.enlarge.hidden = !this.#picture.viewer;
      const isOfSelection = choice.place.stage === this.page.selection()?.stage;
      this.element.classList.toggle("with-layout", layout !== null && isOfSelection);
    } else if (missing) this.#say(h("p", { class: "callout", role: "status" }, prose(missing)));
    else this.#say(h("p", { class: "mono value-description" }, description));
    const mayLoadAhead =
      this.page.selection()?.stage === "python" && choice.place.stage === "ttgir" && reply.loops.length > 0;
    const isElsewhere = (/** @type {number[] | null} */ passes) =>
      passes !== null && written(passes) !== written(reply.loops.map(({ number }) => number));
    fill(
      this.#notes,
      missing && this.#passLink("It is first computed in pass", reply.first_computed),
      isElsewhere(reply.first_nan) && this.#passLink("It first holds a NaN in pass", reply.first_nan),
      [this.#offered.note ?? [], reply.notes, mayLoadAhead ? LOADS_AHEAD : []]
        .flat()
        .map((note) => h("p", { class: "muted small" }, prose(note))),
      h(
        "p",
        { class: "muted small" },
        this.page.placeLink(choice.place),
        `, in the run of ${formatAge(run.created_at)}`,
      ),
    );
  }

  /** Once for each selection. After that, the reader's own pointing holds from pass to pass. */
  #pointAtLinked() {
    const [element, selection] = [numbersIn(this.page.state.get("element")), this.page.selection()];
    if (element.length && selection !== this.#pointedFor) {
      this.#picture.viewer?.pointAt(element);
      afterPaint().then(() => this.#picture.element.scrollIntoView({ block: "nearest" }));
    }
    this.#pointedFor = selection;
  }

  /** @param {string} text @param {number[] | null} passes */
  #passLink(text, passes) {
    if (!passes?.length) return null;
    const onclick = () => this.#change({ pass: written(passes) });
    return h("button", { type: "button", class: "link small", onclick }, `${text} ${passes.join(", ")}`);
  }

  /** @param {ValueReply} reply */
  #showCalls({ call_paths: paths, calls, choice }) {
    if (paths.length < 2) return fill(this.#calls);
    const stage = stageTitle(choice.place.stage);
    const options = paths.map((path) =>
      h(
        "option",
        { value: written(path), selected: written(path) === written(calls) },
        `${stage} ${path.join(" › ")}`,
      ),
    );
    const menu =
      this.#calls.querySelector("select") ??
      h("select", { onchange: () => this.#change({ call: menu.value }) });
    fill(menu, options);
    if (!menu.isConnected) fill(this.#calls, h("label", { class: "check" }, "Called from", menu));
  }
}

/** @param {ValueChoice} choice */
function option(choice) {
  const { name, type, op, role, place } = choice;
  return h("option", { value: idOf(choice) }, `${name}: ${type}, ${role} of ${op}, line ${place.line}`);
}
