/** The way to what a failed compile did make. */

/** @import { Job } from "../lib/jobs.js" */

import { url } from "../lib/api.js";
import { h } from "../lib/dom.js";

/** @param {Job | null} job */
export function partialLink(job) {
  const id = job?.result?.partial_kernel_id;
  return id
    ? h("p", {}, h("a", { href: url(`/kernels/${id}`) }, "Open the stages made before the failure"))
    : null;
}
