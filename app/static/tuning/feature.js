/** The Tune button, and its section of the Run tab. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { loadStyles } from "../lib/dom.js";
import { addRunSection } from "../running/slots.js";
import { runningSweep } from "./draft.js";

/** @param {KernelPage} page */
export function install(page) {
  /** @type {import("./panel.js").TunePanel | undefined} */
  let panel;
  const section = addRunSection(page, {
    id: "tune",
    title: "Tune",
    gist: "find a faster config",
    order: 10,
    async mount(body, context) {
      const [{ TunePanel }] = await Promise.all([
        import("./panel.js"),
        loadStyles(new URL("tuning.css", import.meta.url)),
      ]);
      panel = new TunePanel(page, body, context);
      await panel.load();
    },
  });
  runningSweep(page).then((job) => {
    if (job && !page.signal.aborted) section.unfold();
  });
  page.addAction({
    id: "tune",
    label: "Tune",
    title: "Build other configs, and rank them",
    order: 45,
    async run() {
      await section.open();
      await panel?.startIfUntuned();
    },
  });
}
