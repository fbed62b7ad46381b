/** Pass by pass: a tab that lists the passes, a pane with the IR after each, and where a selected op came from. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { fill, h, loadStyles, messageOf } from "../lib/dom.js";
import { PANE, Passes } from "./model.js";
import { PassPane } from "./pane.js";
import { PassTab } from "./tab.js";

const MLIR_STAGES = ["source", "ttir", "glir", "ttgir"];
/** @type {Promise<unknown> | undefined} */
let styles;

/** @param {KernelPage} page */
export async function install(page) {
  const { stage_names: stages, pass_count: uploaded, origin } = page.kernel;
  if (!uploaded && !stages.some((stage) => MLIR_STAGES.includes(stage))) return;
  styles ??= loadStyles(new URL("passes.css", import.meta.url));
  await styles;
  const passes = new Passes(page);
  const tab = new PassTab(passes);
  const listed = page.addTab({ id: "passes", title: "Passes", order: 80, show: (panel) => tab.show(panel) });
  page.addPaneKind({
    id: PANE,
    title: "Passes",
    mount(body) {
      const pane = new PassPane(passes, body);
      return () => pane.dispose();
    },
  });
  const isOnlyALog = uploaded && !stages.includes("ptx") && !stages.includes("amdgcn");
  if (isOnlyALog && ["panes", "tab", "at"].every((name) => page.state.get(name) === null)) {
    // Written to the URL first, so that this is no step for Back.
    const shown = page.shownPanes();
    const replace = shown.length > 1 ? shown[shown.length > 2 ? 1 : 0] : undefined;
    const panes = replace ? shown.with(shown.indexOf(replace), PANE) : [...shown, PANE];
    page.state.set({ panes: panes.join(","), tab: "passes" });
    page.showPane(PANE, { replace });
    listed.open();
  }
  if (!uploaded && !(origin && ["python", ...MLIR_STAGES].includes(origin.stage))) return;
  page.addSection({
    order: 60,
    async render({ stage, line }, signal) {
      if (!MLIR_STAGES.includes(stage)) return null;
      const answer = h("div", { class: "stack tight" });
      const ask = async () => {
        const origins = await passes.origins({ stage, line }, signal);
        fill(
          answer,
          origins.length ? origins : h("p", { class: "muted" }, "This line has no op or layout to follow."),
        );
        return origins.length;
      };
      const section = h("div", { class: "stack tight" }, h("h3", null, "Passes"), answer);
      if (uploaded || passes.list) return (await ask()) ? section : null;
      // Collecting them compiles the kernel again, which a click on a line should not start by itself.
      const onclick = () => {
        fill(answer, h("p", { class: "muted", role: "status" }, "Collecting the passes…"));
        ask().catch((error) => fill(answer, h("p", { class: "error" }, messageOf(error))));
      };
      // The section is drawn again when exact links arrive, which must not lose the question.
      if (passes.isAskedFor) onclick();
      else
        fill(answer, h("button", { type: "button", class: "link", onclick }, "Which pass brought this in?"));
      return section;
    },
  });
}
