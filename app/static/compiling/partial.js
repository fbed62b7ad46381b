/** The ways on from a failed compile: to what it did make, and to a bug report. */

/** @import { Job } from "../lib/jobs.js" */

import { url } from "../lib/api.js";
import { attempt, h } from "../lib/dom.js";

/** @param {Job | null} job @param {string | null} kernelId its parent @param {object} request what it compiled */
export function afterFailure(job, kernelId, request) {
  const { partial_kernel_id: id, failed_stage: stage } = job?.result ?? {};
  const isFromCode = "stage" in request && ["llir", "ptx", "amdgcn"].includes(String(request.stage));
  const title = "A zip with the least IR on which the compiler fails so, and a script that shows it";
  const onclick = () =>
    attempt(async () => (await import("../take-home/reproducer.js")).reportFailure(kernelId, request));
  const ways = [
    id && h("a", { href: url(`/kernels/${id}`) }, "Open the stages made before the failure"),
    stage && !isFromCode && h("button", { type: "button", title, onclick }, "Reproducer for a bug report"),
  ];
  return ways.some(Boolean) ? h("p", { class: "row" }, ways) : null;
}
