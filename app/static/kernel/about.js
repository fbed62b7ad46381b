/** What is known about the kernel itself: the strip of errors and warnings above the panes, and the Info tab. */

/** @import { Child } from "../lib/dom.js" */
/** @import { Diagnostic } from "../lib/schema.js" */
/** @import { Mark } from "./code-view.js" */
/** @import { Explorer } from "./explorer.js" */

import { constantText, trialText } from "../lib/builds.js";
import { attempt, badge, byId, fill, h, properties } from "../lib/dom.js";
import { plural, shortName, stageTitle } from "../lib/format.js";
import { iconButton } from "../lib/icons.js";
import { textIds } from "./places.js";

const WARNINGS_LISTED = 100;

export class About {
  /** What the parsers could not read, for each stage that has been on show. @type {Map<string, Mark[]>} */
  #unread = new Map();
  #strip = byId("notices");
  #dismissed = false;

  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
    this.tab = explorer.inspector.add({ id: "info", title: "Info", order: 100, show: () => this.#drawTab() });
    explorer.kernelChanged.listen(() => this.#reset());
    this.#reset();
  }

  /** Fetches the parser's warnings for a stage, once. @param {string} stage */
  async checkStage(stage) {
    const { kernel } = this.explorer;
    if (this.#unread.has(stage) || !kernel.stage_names.includes(stage)) return;
    this.#unread.set(stage, []);
    const warnings = await this.explorer
      .text(stage)
      .warnings()
      .catch(() => []);
    if (kernel !== this.explorer.kernel || !warnings.length) return;
    this.#unread.set(
      stage,
      warnings.map((warning) => ({ stage, severity: "warning", ...warning })),
    );
    this.#draw();
  }

  /** The first compiler error that points at a line of this kernel. */
  get firstError() {
    return this.#diagnosticMarks().find(({ severity }) => severity === "error");
  }

  #reset() {
    this.#unread.clear();
    this.#dismissed = false;
    this.#draw();
  }

  #draw() {
    const { explorer } = this;
    const { diagnostics, origin } = explorer.kernel;
    const warnings = this.#warnings();
    const errors = diagnostics.filter(({ severity }) => severity === "error");
    explorer.setMarks("kernel", [...this.#diagnosticMarks(), ...[...this.#unread.values()].flat()]);
    this.tab.setBadge(warnings.length + diagnostics.length || null, errors.length ? "error" : "warning");
    const [diagnostic] = [...errors, ...diagnostics];
    fill(
      this.#strip,
      diagnostic &&
        this.#notice(diagnostic.severity, this.#diagnosticLine(diagnostic), diagnostics.length - 1),
      origin && this.#notice("info", this.#originLine(), 0),
      warnings.length > 0 &&
        !this.#dismissed &&
        this.#notice("warning", warnings[0], warnings.length - 1, () => this.#dismiss()),
    );
    if (this.tab.isVisible()) this.#drawTab();
  }

  #dismiss() {
    this.#dismissed = true;
    this.#draw();
  }

  /** One line; the Info tab has it whole. @param {string} tone @param {Child} content @param {number} more @param {() => void} [dismiss] */
  #notice(tone, content, more, dismiss) {
    return h(
      "div",
      { class: `notice callout ${tone}` },
      h("span", { class: "truncate" }, content),
      h(
        "button",
        { type: "button", class: "link", onclick: () => this.tab.open() },
        more ? `and ${more} more` : "Details",
      ),
      dismiss && iconButton("close", "Dismiss", dismiss),
    );
  }

  /** @param {Diagnostic} diagnostic */
  #placeOf({ stage, line }) {
    return stage && line && textIds(this.explorer.kernel).includes(stage) ? { stage, line } : null;
  }

  /** @returns {Mark[]} */
  #diagnosticMarks() {
    return this.explorer.kernel.diagnostics.flatMap((diagnostic) => {
      const place = this.#placeOf(diagnostic);
      return place ? { ...place, severity: diagnostic.severity, message: diagnostic.message } : [];
    });
  }

  /** @returns {Child[]} */
  #warnings() {
    const unread = [...this.#unread.values()]
      .flat()
      .map((mark) => h("span", null, this.explorer.placeLink(mark), `: ${mark.message}`));
    return [...this.explorer.kernel.warnings, ...unread];
  }

  /** @param {Diagnostic} diagnostic */
  #diagnosticLine(diagnostic) {
    const { severity, message, failing_pass, file, line } = diagnostic;
    const place = this.#placeOf(diagnostic);
    const where = place
      ? this.explorer.placeLink(place)
      : file && [shortName(file), line].filter(Boolean).join(":");
    return h(
      "span",
      null,
      h("strong", null, `Compiler ${severity}`),
      failing_pass && [" in ", h("code", null, failing_pass)],
      where && [" at ", where],
      `: ${message}`,
    );
  }

  #originLine() {
    const { id, origin, parent } = this.explorer.kernel;
    if (!origin) return null;
    const onclick = () => attempt(async () => (await import("../take-home/override.js")).openOverride(id));
    const override = h("button", { type: "button", class: "link", onclick }, "Use it in your program");
    const from = parent
      ? [
          "Recompiled from the ",
          stageTitle(origin.stage),
          " of ",
          this.explorer.kernelLink(parent.id, "its parent"),
        ]
      : `Compiled from ${stageTitle(origin.stage)}`;
    const toolchain = /^\d/.test(origin.toolchain) ? `Triton ${origin.toolchain}` : origin.toolchain;
    return h(
      "span",
      null,
      from,
      ` with ${toolchain}`,
      origin.changes.length > 0 && `: ${origin.changes.join("; ")}`,
      parent && origin.stage !== "python" && [" · ", override],
    );
  }

  #drawTab() {
    const { kernel } = this.explorer;
    const warnings = this.#warnings();
    const unlisted = warnings.length - WARNINGS_LISTED;
    /** @param {string} title @param {Child[]} items */
    const part = (title, items) =>
      items.length > 0 && h("section", { class: "stack tight" }, h("h3", null, title), ...items);
    const diagnostics = kernel.diagnostics.map((diagnostic) =>
      h(
        "div",
        { class: `callout small stack tight ${diagnostic.severity}` },
        h("p", { class: "as-written" }, this.#diagnosticLine(diagnostic)),
        diagnostic.options &&
          h("details", null, h("summary", null, "Options"), h("code", null, diagnostic.options)),
      ),
    );
    const sections = [
      part("From the compiler", diagnostics),
      part("Warnings", [
        ...warnings
          .slice(0, WARNINGS_LISTED)
          .map((warning) => h("p", { class: "callout warning small" }, warning)),
        ...(unlisted > 0 ? [`and ${plural(unlisted, "more warning")}`] : []),
      ]),
      part("Kernel", [h("code", null, kernel.name), this.#facts()]),
      part(
        "Files",
        [kernel.path && h("code", null, kernel.path), kernel.file_names.join(", ")]
          .filter(Boolean)
          .map((each) => h("p", { class: "small" }, each)),
      ),
      part("Origin", kernel.origin ? [this.#originLine()] : []),
      part(
        "Recompiled as",
        kernel.children.map((child) =>
          this.explorer.kernelLink(child.id, child.changes.join("; ") || "unchanged"),
        ),
      ),
      part(
        "Notes",
        kernel.notices.map((notice) => h("p", { class: "muted" }, notice)),
      ),
      part(
        "Python files",
        kernel.sources.map(({ path, available }) =>
          h("p", null, h("code", null, path), !available && [" ", badge("missing")]),
        ),
      ),
      part("Compiler options", Object.keys(kernel.metadata).length ? [metadataList(kernel.metadata)] : []),
    ];
    fill(this.tab.panel, h("div", { class: "sections" }, sections));
  }

  #facts() {
    const { kernel } = this.explorer;
    const constants = Object.entries(kernel.constants ?? {}).map(
      ([name, value]) => `${name}=${constantText(value)}`,
    );
    const trials = kernel.autotune_trials.map((each) =>
      [trialText(each), each.key].filter(Boolean).join(" for "),
    );
    return properties([
      ["Target", kernel.target ?? "not stated"],
      ["Triton", kernel.triton_version ?? "not stated"],
      ["Warps", kernel.num_warps],
      ["Pipeline stages", kernel.num_stages],
      ["Tile shapes", kernel.tile_shapes.join(", ") || null],
      ["Constexprs", constants.join(", ") || null],
      ["Launches", kernel.launch_count],
      [
        "Autotuning",
        [kernel.autotune_winner && "this build won", ...trials].filter(Boolean).join("; ") || null,
      ],
      ["Stages held", kernel.stage_names.map(stageTitle).join(", ")],
    ]);
  }
}

/** @param {Record<string, unknown>} metadata */
function metadataList(metadata) {
  const { tritonscope: _shownElsewhere, ...options } = metadata;
  const rows = Object.entries(options).map(([name, value]) =>
    h("li", null, h("span", { class: "muted" }, `${name}: `), JSON.stringify(value)),
  );
  return h(
    "details",
    null,
    h("summary", null, plural(rows.length, "option")),
    h("ul", { class: "metadata mono" }, rows),
  );
}
