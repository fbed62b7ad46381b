/** The row of choices above the editor: target, toolchain and Triton's options. */

/** @import { CompileDefaults } from "../lib/schema.js" */

import { fill, h } from "../lib/dom.js";
import { stageTitle } from "../lib/format.js";

const STAGES = ["python", "source", "ttir", "glir", "ttgir", "llir", "ptx", "amdgcn"];
const SWITCH = ["true", "false"];
/** @type {{name: string, label: string, values: (string | number)[], vendor?: string}[]} */
const OPTIONS = [
  { name: "num_warps", label: "Warps", values: [1, 2, 4, 8, 16, 32] },
  { name: "num_stages", label: "Stages", values: [1, 2, 3, 4, 5, 6, 7, 8] },
];
/** @type {typeof OPTIONS} */
const MORE_OPTIONS = [
  { name: "num_ctas", label: "Blocks in a cluster", values: [1, 2, 4, 8], vendor: "sm_" },
  {
    name: "maxnreg",
    label: "Most registers",
    values: [32, 40, 48, 64, 80, 96, 128, 168, 255],
    vendor: "sm_",
  },
  { name: "waves_per_eu", label: "Waves per EU", values: [0, 1, 2, 3, 4, 8], vendor: "gfx" },
  { name: "matrix_instr_nonkdim", label: "MFMA size", values: [0, 16, 32], vendor: "gfx" },
  { name: "enable_fp_fusion", label: "Fuse multiply-add", values: SWITCH },
  { name: "debug", label: "Device asserts", values: SWITCH },
];

export class Choices {
  /** What differs from the defaults. @type {Record<string, string>} */
  changed = {};
  element = h("div", { class: "editor-choices" });
  #showsMore = false;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {CompileDefaults} defaults @param {string} stage @param {Record<string, string>} changed */
  show(defaults, stage, changed) {
    this.changed = { ...changed };
    const redraw = () => this.show(defaults, stage, this.changed);
    const target = this.changed.target ?? defaults.target;
    /** @param {(typeof OPTIONS)[0]} option */
    const optionField = ({ name, label, values, vendor }) => {
      const last = defaults.last_effect[name] ?? "ttir";
      const isSettled = STAGES.indexOf(stage) > STAGES.indexOf(last);
      if (isSettled || !target.startsWith(vendor ?? "")) delete this.changed[name];
      if (!target.startsWith(vendor ?? "")) return null;
      const reason = isSettled ? `To change ${name}, edit ${stageTitle(last)}` : null;
      return this.#field(name, label, values, defaults.options[name], reason, redraw);
    };
    const toggle = () => {
      this.#showsMore = !this.#showsMore;
      redraw();
    };
    const names = defaults.toolchains.map(({ name }) => name);
    const more = MORE_OPTIONS.map(optionField);
    const showsMore = this.#showsMore || MORE_OPTIONS.some(({ name }) => name in this.changed);
    const focused =
      this.element.contains(document.activeElement) && document.activeElement?.getAttribute("name");
    fill(
      this.element,
      this.#field("target", "Target", defaults.targets, defaults.target, null, redraw),
      this.#field("toolchain", "Triton", names, defaults.toolchain, null, redraw),
      OPTIONS.map(optionField),
      showsMore && more,
      h(
        "button",
        { type: "button", name: "more", class: "quiet", "aria-expanded": showsMore, onclick: toggle },
        showsMore ? "Fewer" : "More",
      ),
    );
    const again = focused && this.element.querySelector(`[name="${focused}"]`);
    if (again instanceof HTMLElement) again.focus();
  }

  /** The fields of a compile request. */
  request() {
    const { target, toolchain, ...options } = this.changed;
    const parsed = Object.entries(options).map(([name, value]) => [name, JSON.parse(value)]);
    return { target, toolchain, options: Object.fromEntries(parsed) };
  }

  /**
   * @param {string} name @param {string} label @param {(string | number)[]} values @param {unknown} byDefault
   * @param {string | null} lockedBecause @param {() => void} redraw
   */
  #field(name, label, values, byDefault, lockedBecause, redraw) {
    const usual = String(byDefault ?? "");
    const chosen = this.changed[name] ?? usual;
    const offered = [...(name === "maxnreg" && byDefault ? [0] : []), ...values].map(String);
    const title = (/** @type {string} */ value) =>
      name === "maxnreg" && !Number(value) ? "no cap" : value || "default";
    const listed = [...new Set([...[usual, chosen].filter((each) => !offered.includes(each)), ...offered])];
    const onchange = () => {
      if (select.value === usual) delete this.changed[name];
      else this.changed[name] = select.value;
      this.onChange();
      redraw();
    };
    const select = h(
      "select",
      { name, class: name in this.changed && "changed", disabled: lockedBecause !== null, onchange },
      listed.map((value) => h("option", { value, selected: value === chosen }, title(value))),
    );
    return h("label", { title: lockedBecause ?? name }, h("span", { class: "muted" }, label), select);
  }
}
