/** The launch plan as a form. It is built once, so that a new plan never takes the focus away. */

/** @import { Argument, BufferPlan, PlanReply } from "../lib/schema.js" */
/** @import { Overrides } from "./panel.js" */

import { send } from "../lib/api.js";
import { fill, h, messageOf, toast } from "../lib/dom.js";
import { formatBytes } from "../lib/format.js";
import { originLine, parseBetween, parseGrid, parseNumber, parseScalar, valueField } from "./fields.js";

/** @typedef {{element: HTMLElement, show: (plan: PlanReply) => void}} Row */
/** @typedef {{kernelId: string, overrides: Overrides, changed: () => void}} Context */

const FILLS = {
  normal: "Random, normal",
  uniform: "Random in a range",
  ascending: "Ascending",
  zeros: "Zeros",
  file: ".npy file…",
};

/** @param {string} name @param {import("../lib/dom.js").Child} kind @param {...import("../lib/dom.js").Child} controls */
function row(name, kind, ...controls) {
  const head = h(
    "div",
    { class: "run-name" },
    h("code", null, name),
    h("span", { class: "muted small" }, kind),
  );
  return h(
    "div",
    { class: "run-row", "data-name": name },
    head,
    h("div", { class: "stack tight" }, ...controls),
  );
}

/** @param {Context} context @returns {Row} */
function gridRow({ overrides, changed }) {
  const origin = originLine();
  const onChange = (/** @type {number[] | undefined} */ grid) => {
    overrides.grid = grid;
    changed();
  };
  const field = valueField("Grid", parseGrid, onChange, "x, y, z");
  return {
    element: row("grid", "programs", field.input, origin.element),
    show(plan) {
      field.show(plan.grid);
      origin.show(plan.grid_origin);
    },
  };
}

/** @param {Argument} argument @param {Context} context @returns {Row} */
function scalarRow({ name, dtype, divisibility }, { overrides, changed }) {
  const origin = originLine();
  const field = valueField(name, parseScalar, (value) => {
    overrides.scalars[name] = value;
    changed();
  });
  const kind = [dtype, divisibility > 1 && `multiple of ${divisibility}`].filter(Boolean).join(", ");
  return {
    element: row(name, kind, field.input, origin.element),
    show(plan) {
      field.show(plan.scalars[name]);
      origin.show(plan.origins[name]);
    },
  };
}

/** A hidden input that uploads the .npy file chosen. @param {string} label @param {string} kernelId @param {(id: string) => void} onStored */
function filePicker(label, kernelId, onStored) {
  const picker = h("input", { type: "file", accept: ".npy", hidden: true, "aria-label": label });
  picker.onchange = async () => {
    const [file] = picker.files ?? [];
    if (!file) return;
    try {
      const body = file.slice(0, file.size, "application/octet-stream");
      onStored((await (await send("POST", `/kernels/${kernelId}/inputs`, body)).json()).id);
    } catch (error) {
      toast(`${file.name}: ${messageOf(error)}`, "error");
    }
    picker.value = "";
  };
  return picker;
}

/** The file that an output should equal. @param {string} name @param {Context} context */
function expectedControl(name, { kernelId, overrides, changed }) {
  const isSet = () => Object.hasOwn(overrides.expected ?? {}, name);
  /** @param {string} [id] */
  function set(id) {
    const others = Object.entries(overrides.expected ?? {}).filter(([output]) => output !== name);
    overrides.expected = Object.fromEntries(id ? [...others, [name, id]] : others);
    label();
    changed();
  }
  function label() {
    button.textContent = isSet() ? "Remove the expected file" : "Compare with a .npy file…";
  }
  const picker = filePicker(`${name} expected`, kernelId, set);
  const button = h("button", {
    type: "button",
    class: "link small",
    onclick: () => (isSet() ? set() : picker.click()),
  });
  label();
  return h("div", null, button, picker);
}

/**
 * @param {string} name @param {string} kernelId
 * @param {(changes: Partial<BufferPlan>) => void} set
 */
function contentsControls(name, kernelId, set) {
  /** @type {BufferPlan} */
  let shown;
  const cleared = { fill: undefined, low: undefined, high: undefined, step: undefined, input: undefined };
  const [low, high, step] = /** @type {const} */ (["low", "high", "step"]).map((field) =>
    valueField(`${name} ${field}`, field === "step" ? parseBetween(1, Infinity) : parseNumber, (value) => {
      // Ascending values rise to the buffer's end, unless it is their greatest that is set.
      const kept = shown.step ? { low: shown.low, step: shown.step } : { low: shown.low, high: shown.high };
      set(value === undefined ? cleared : { ...cleared, ...kept, [field]: value });
    }),
  );
  const range = h("span", { class: "run-range" }, low.input, "to", high.input);
  const steps = h("span", { class: "run-range" }, "in steps of", step.input);
  const picker = filePicker(`${name} file`, kernelId, (input) =>
    set({ ...cleared, input, bytes: undefined }),
  );
  const choice = h("select", { "aria-label": `${name} contents` });
  choice.onchange = () => {
    if (choice.value !== "file")
      return set({ ...cleared, fill: /** @type {BufferPlan["fill"]} */ (choice.value || undefined) });
    choice.value = shown.fill;
    picker.click();
  };
  const another = h("button", { type: "button", class: "link", onclick: () => picker.click() }, "Replace");
  const origin = h("p", { class: "muted small" });
  return {
    element: [h("div", { class: "run-line" }, choice, range, steps, another, picker), origin],
    /** @param {BufferPlan} buffer */
    show(buffer) {
      shown = buffer;
      const unsuited = buffer.dtype?.includes("float") ? "ascending" : "normal";
      const offered = Object.entries(FILLS).filter(([id]) => id !== unsuited);
      const isOwn = buffer.fill_origin.basis === "user";
      const options = [...offered, ...(isOwn ? [["", "As planned"]] : [])];
      fill(
        choice,
        options.map(([value, label]) => h("option", { value }, label)),
      );
      choice.value = buffer.fill;
      steps.hidden = buffer.fill !== "ascending";
      range.hidden = buffer.fill !== "uniform" && steps.hidden;
      another.hidden = buffer.fill !== "file";
      low.show(buffer.low);
      high.show(buffer.high);
      step.show(buffer.step);
      origin.textContent = buffer.fill_origin.text;
      origin.hidden = !isOwn && buffer.fill === "normal";
    },
  };
}

/** @param {Argument} argument @param {boolean} typeIsInferred @param {Context} context @returns {Row} */
function bufferRow({ name }, typeIsInferred, { kernelId, overrides, changed }) {
  /** @param {Partial<BufferPlan>} changes */
  function set(changes) {
    overrides.buffers[name] = { ...overrides.buffers[name], ...changes };
    changed();
  }
  const origin = originLine();
  const kind = h("span");
  const size = valueField(`${name} bytes`, parseBetween(0, 2 ** 40), (bytes) => set({ bytes }), "bytes");
  const readable = h("span", { class: "muted small" });
  const dtype = h("select", {
    "aria-label": `${name} type`,
    onchange: () => set({ dtype: /** @type {BufferPlan["dtype"]} */ (dtype.value) || undefined }),
  });
  const typeOrigin = originLine("Set by you, or by your file.");
  const contents = contentsControls(name, kernelId, set);
  const expected = expectedControl(name, { kernelId, overrides, changed });
  const sizeLine = h("div", { class: "run-line" }, size.input, readable);
  return {
    element: row(
      name,
      kind,
      sizeLine,
      origin.element,
      typeIsInferred && [dtype, typeOrigin.element],
      contents.element,
      expected,
    ),
    show(plan) {
      const buffer = plan.buffers[name];
      kind.textContent = [buffer.dtype, buffer.role].filter(Boolean).join(", ");
      size.show(buffer.bytes);
      readable.textContent = buffer.bytes === null ? "" : formatBytes(buffer.bytes);
      origin.show(plan.origins[name]);
      if (buffer.dtype_origin) {
        const unset = buffer.dtype ? "As planned" : "Choose a type…";
        const offersUnset = !buffer.dtype || overrides.buffers[name]?.dtype;
        const types = plan.dtypes.map((each) => h("option", null, each));
        fill(dtype, offersUnset && h("option", { value: "" }, unset), types);
        dtype.value = buffer.dtype ?? "";
        typeOrigin.show(buffer.dtype_origin);
      }
      contents.show(buffer);
      expected.hidden = buffer.role !== "output" && buffer.role !== "in-place";
      const isRead = buffer.role === "input" || buffer.role === "in-place";
      const [controls] = contents.element;
      controls.hidden = !isRead && buffer.fill_origin.basis !== "user";
      if (controls.hidden || !buffer.dtype) contents.element[1].hidden = true;
    },
  };
}

/** @param {PlanReply} plan @param {Context} context */
function optionFields(plan, { overrides, changed }) {
  const last = plan.recorded_launches - 1;
  const options = /** @type {const} */ ([
    ["seed", "Seed", "0", parseBetween(0, 2 ** 32 - 1)],
    [
      "recorded_launch",
      `Recorded launch, 0 to ${last}`,
      String(plan.recorded_launch ?? ""),
      parseBetween(0, last),
    ],
    ["time_limit_seconds", "Time limit in seconds", "the server's", parseBetween(0.001, Infinity, "number")],
    ["shared_bytes", "Shared memory in bytes", "the kernel's", parseBetween(0, 2 ** 20)],
    ["tolerance", "Tolerance when comparing", "by type", parseBetween(0, Infinity, "number")],
    ["against_grid", "The other kernel's grid", "to match", parseGrid],
  ]);
  const fields = options
    .filter(([key]) => key !== "recorded_launch" || last > 0)
    .map(([key, label, placeholder, parse]) => {
      const onChange = (/** @type {unknown} */ value) => {
        Object.assign(overrides, { [key]: value });
        changed();
      };
      const field = valueField(
        label,
        /** @type {(text: string) => number | number[]} */ (parse),
        onChange,
        placeholder,
      );
      field.show(overrides[key]);
      return h("label", { class: "field" }, h("span", null, label), field.input);
    });
  return h(
    "details",
    { open: options.some(([key]) => overrides[key] !== undefined) },
    h("summary", { class: "muted" }, "More options"),
    h("div", { class: "run-options" }, fields),
  );
}

/** @param {PlanReply} plan @param {Context} context @returns {Row} */
export function planForm(plan, context) {
  const scalars = plan.arguments.filter(({ kind }) => kind === "scalar");
  const buffers = plan.arguments.filter(({ kind }) => kind !== "scalar");
  const rows = [
    gridRow(context),
    ...scalars.map((argument) => scalarRow(argument, context)),
    ...buffers.map((argument) => bufferRow(argument, plan.stage === "ptx", context)),
  ];
  return {
    element: h(
      "div",
      { class: "stack" },
      h(
        "div",
        null,
        rows.map(({ element }) => element),
      ),
      optionFields(plan, context),
    ),
    show(current) {
      for (const each of rows) each.show(current);
    },
  };
}
