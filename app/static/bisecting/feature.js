/** The Bisect section of the Run tab. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { addRunSection } from "../running/slots.js";

/** @param {KernelPage} page */
export function install(page) {
  addRunSection(page, {
    id: "bisect",
    title: "Bisect",
    gist: "find the release that made it worse",
    order: 20,
    mount: async (body, context) => (await import("./panel.js")).mountBisect(page, body, context),
  });
}
