/** The ways out of the page: an edit into the user's program, and a kernel into a bug report. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { addRunSection } from "../running/slots.js";

/** @param {KernelPage} page */
export function install(page) {
  const { id, parent, origin } = page.kernel;
  if (parent && origin && origin.stage !== "python")
    addRunSection(page, {
      id: "override",
      title: "Override",
      gist: "use it in your program",
      order: 30,
      mount: async (body) => (await import("./override.js")).showOverride(body, id),
    });
  addRunSection(page, {
    id: "reproduce",
    title: "Reproduce",
    gist: "a script for a bug report",
    order: 40,
    mount: async (body, context) => (await import("./reproducer.js")).mountReproduce(body, page, context),
  });
}
