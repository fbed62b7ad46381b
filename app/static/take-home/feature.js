/** The ways out of the page: an edit into the user's program, and a kernel into a bug report. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { addRunSection } from "../running/slots.js";

/** @param {KernelPage} page */
export function install(page) {
  const { id, parent, origin } = page.kernel;
  if (parent && origin && origin.stage !== "python")
    page.addAction({
      id: "override",
      label: "Override",
      title: "Make your own program run this kernel in place of the original",
      order: 35,
      run: async () => (await import("./override.js")).openOverride(id),
    });
  addRunSection(page, {
    id: "reproduce",
    title: "Reproduce",
    gist: "a script for a bug report",
    order: 40,
    mount: async (body, context) => (await import("./reproducer.js")).mountReproduce(body, page, context),
  });
}
