/** One click from a kernel that is only IR, as in most bug reports, to its machine code. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { post, url } from "../lib/api.js";
import { h, openDialog } from "../lib/dom.js";
import { showJob } from "../lib/jobs.js";
import { afterFailure } from "./partial.js";

/** @param {KernelPage} page */
export function install(page) {
  const { id, target, stage_names: stages } = page.kernel;
  if (stages.includes("ptx") || stages.includes("amdgcn") || stages.every((stage) => stage === "sass"))
    return;
  const label = `Get ${target?.startsWith("gfx") ? "AMDGCN" : "PTX"}`;
  page.addAction({
    id: "lower",
    label,
    title: "Compile this IR as it is, to see its machine code and registers",
    needs: "execute",
    order: 25,
    async run() {
      const status = h("div");
      const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
      const advice = h("p", { class: "muted" }, "Use Edit to choose another target or Triton release.");
      const dialog = openDialog(label, status, advice, h("div", { class: "row" }, close));
      const job = await showJob(status, post(`/kernels/${id}/compile`, {}), "Compiling");
      status.append(afterFailure(job, id, {}) ?? "");
      if (job?.state === "done" && dialog.open) {
        // Closed first, since Back may bring this page back as it was left.
        dialog.close();
        location.assign(url(`/kernels/${job.result.kernel_id}`));
      }
    },
  });
}
