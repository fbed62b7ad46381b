/** What to compare with, and where to run. */

/** @import { KernelSummary, PlanReply, RunRequest } from "../lib/schema.js" */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural, shortName, stageTitle } from "../lib/format.js";

const ANOTHER = "?";

/** @typedef {Pick<KernelSummary, "id" | "path" | "target" | "triton_version" | "num_warps" | "num_stages">} Build */

/** @param {Build} build */
function describe({ path, target, triton_version, num_warps, num_stages }) {
  const traits = [
    target,
    triton_version && `Triton ${triton_version}`,
    num_warps && plural(num_warps, "warp"),
    num_stages && plural(num_stages, "stage"),
    shortName(path).slice(0, 24),
  ];
  return traits.filter(Boolean).join(" · ");
}

/** An edit is compared with its parent unless the user says otherwise. @param {KernelSummary} kernel */
export function againstChoice(kernel) {
  const select = h(
    "select",
    { "aria-label": "Compare with" },
    h("option", { value: "" }, "Nothing"),
    kernel.parent && h("option", { value: kernel.parent.id, selected: true }, "Its parent"),
    kernel.children.map(({ id, changes }) =>
      h("option", { value: id }, changes.join(" · ") || "A recompile"),
    ),
    h("option", { value: ANOTHER }, "Another kernel…"),
  );
  const address = h("input", {
    "aria-label": "The other kernel",
    placeholder: "Paste its address",
    required: true,
  });
  select.onchange = () => {
    address.disabled = address.hidden = select.value !== ANOTHER;
  };
  address.disabled = address.hidden = true;
  const listed = new Set([kernel.id, ...[...select.options].map(({ value }) => value)]);
  get("/kernels", { query: kernel.name.slice(0, 300) }).then(
    (/** @type {{items: Build[]}} */ { items }) => {
      const others = items.filter(({ id }) => !listed.has(id));
      select.lastChild?.before(...others.map((build) => h("option", { value: build.id }, describe(build))));
    },
    () => {}, // a pasted address still works
  );
  return {
    element: h("label", { class: "field grow" }, h("span", null, "Compare with"), select, address),
    value() {
      const pasted = address.value.trim();
      return (
        (select.value === ANOTHER ? (pasted.match(/kernels\/([^/?#]+)/)?.[1] ?? pasted) : select.value) ||
        null
      );
    },
  };
}

/**
 * The CPU comes first where no GPU could run the kernel.
 * @param {KernelSummary} kernel @param {() => void} onchange
 */
export function deviceChoice(kernel, onchange) {
  const select = h("select", { "aria-label": "Device", onchange }, h("option", { value: "cpu" }, "CPU"));
  const ready = get("/gpus")
    .catch(() => []) // the server then says what it cannot do
    .then((/** @type {{name: string}[]} */ gpus) => {
      const own = gpus.map(({ name }) => h("option", { value: "gpu", "data-gpu": name }, name));
      select.prepend(...(own.length ? own : [h("option", { value: "gpu" }, "GPU")]));
      if (own.length) select.append(h("option", { value: "both" }, "GPU against CPU"));
      select.value = own.length && !kernel.target?.startsWith("gfx") ? "gpu" : "cpu";
    });
  return {
    element: h("label", { class: "field" }, h("span", null, "On"), select),
    select,
    ready,
    value: () => ({
      device: /** @type {RunRequest["device"]} */ (select.value),
      gpu: select.selectedOptions[0]?.dataset.gpu ?? null,
    }),
  };
}

/** What only a run on the CPU is asked. @param {() => void} onSizeChange */
export function cpuChoices(onSizeChange) {
  const stage = h("select", { "aria-label": "Stage to run" });
  const checks = h("input", { type: "checkbox", checked: true });
  const fullSize = h("input", { type: "checkbox", onchange: onSizeChange });
  const element = h(
    "div",
    { class: "run-line small", hidden: true },
    h("label", null, "Run the ", stage),
    h("label", null, checks, " Look for bugs"),
    h("label", { title: "The launch that a GPU would get, and all of it" }, fullSize, " Full size"),
  );
  return {
    element,
    fullSize,
    /** @param {PlanReply} plan @param {boolean} isOnCpu */
    show({ cpu_stages }, isOnCpu) {
      element.hidden = !isOnCpu || !cpu_stages.length;
      if (stage.length) return;
      stage.append(...cpu_stages.map((each, at) => h("option", { value: at ? each : "" }, stageTitle(each))));
    },
    value: () => ({
      stage: /** @type {RunRequest["stage"]} */ (stage.value || null),
      checks: checks.checked,
      full_size: fullSize.checked,
    }),
  };
}
