/** What to compare with, and which GPU to use. */

/** @import { KernelSummary } from "../lib/schema.js" */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural, shortName } from "../lib/format.js";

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

/** Shown only where there is a choice. */
export function gpuChoice() {
  const select = h("select", { "aria-label": "GPU" });
  const element = h("label", { class: "field grow", hidden: true }, h("span", null, "GPU"), select);
  get("/gpus").then(
    (/** @type {{name: string}[]} */ gpus) => {
      select.append(...gpus.map(({ name }) => h("option", null, name)));
      element.hidden = gpus.length < 2;
    },
    () => {}, // the server then chooses
  );
  return { element, value: () => select.value || null };
}
