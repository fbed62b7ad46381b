/** The Value section of the Selection tab, and its keys. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Selection } from "../kernel/places.js" */

import { get } from "../lib/api.js";
import { h, loadStyles, toast } from "../lib/dom.js";

const IR_STAGES = ["source", "ttir", "glir", "ttgir"];

/** @param {KernelPage} page */
export function install(page) {
  if (!page.kernel.stage_names.some((stage) => IR_STAGES.includes(stage))) return;
  // The footer is only the way to the tab.
  const tab = page.addSelectionFooter(h("div", { hidden: true }));
  /** @type {Promise<import("./section.js").ValueSection> | undefined} */
  let loading;
  function section() {
    loading ??= Promise.all([
      import("./section.js"),
      loadStyles(new URL("values.css", import.meta.url)),
    ]).then(([{ ValueSection }]) => new ValueSection(page, tab));
    return loading;
  }

  page.addSection({
    order: 12,
    async render(selection, signal) {
      if (!hasValues(selection)) return null;
      const { stage, line, file, column } = selection;
      const path = /** @type {const} */ (`/kernels/${page.kernel.id}/stages/${stage}/lines/${line}/values`);
      const [offered, shown] = await Promise.all([get(path, { file, column }, signal), section()]);
      return shown.offer(offered, signal);
    },
  });
  // What was chosen among one selection's values means nothing for the next.
  page.onSelect((_, byUser) => byUser && page.state.set({ value: null, element: null }));
  document.addEventListener(
    "cpu-run",
    async (event) => (await section()).useRun(/** @type {CustomEvent} */ (event).detail),
    { signal: page.signal },
  );

  /** @param {string} key @param {string} description @param {(shown: import("./section.js").ValueSection) => unknown} act */
  function addKey(key, description, act) {
    async function run() {
      if (!hasValues(page.selection())) return toast("Select a value in the IR or the Python first.");
      if (!tab.isVisible()) tab.open();
      return act(await section());
    }
    page.addKey({ key, description, run });
  }
  addKey("v", "Go to the value's map, or run on the CPU for it", (shown) => shown.focus());
  addKey("[", "The value in the pass before", (shown) => shown.stepPass(-1));
  addKey("]", "The value in the next pass", (shown) => shown.stepPass(1));
  addKey("{", "The value in the program before", (shown) => shown.stepProgram(-1));
  addKey("}", "The value in the next program", (shown) => shown.stepProgram(1));
}

/** @param {Selection | null} selection */
function hasValues(selection) {
  return selection !== null && [...IR_STAGES, "python"].includes(selection.stage);
}
