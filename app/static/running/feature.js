/** The Run button and its tab. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { loadStyles } from "../lib/dom.js";
import { setRunTab } from "./slots.js";

/** @param {KernelPage} page */
export function install(page) {
  /** @type {Promise<import("./panel.js").RunPanel> | undefined} */
  let opening;
  function panel() {
    opening ??= Promise.all([import("./panel.js"), loadStyles(new URL("running.css", import.meta.url))]).then(
      ([{ RunPanel }]) => new RunPanel(page, tab.panel),
    );
    return opening;
  }
  const tab = page.addTab({ id: "run", title: "Run", order: 70, show: panel });
  setRunTab({
    context: async () => (await panel()).context,
    async open() {
      tab.open();
      return (await panel()).context;
    },
  });
  page.addAction({
    id: "run",
    label: "Run",
    title: "Time it on the GPU, or look for bugs on the CPU",
    key: "r",
    order: 40,
    async run() {
      tab.open();
      await (await panel()).run();
    },
  });
}
