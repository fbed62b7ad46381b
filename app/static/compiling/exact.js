/** Gets exact links in the background when a kernel is opened, and says in the header how that went. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { ExactStatus } from "../lib/schema.js" */

import { get, isAllowed, post } from "../lib/api.js";
import { h, openDialog } from "../lib/dom.js";
import { waitForJob } from "../lib/jobs.js";

// Someone who is stepping through kernels, or compiling again and again, has no use for each one's links.
const SETTLING_TIME = 400;

/** @param {KernelPage} page */
export function install(page) {
  const stages = page.kernel.stage_names;
  if (!stages.includes("ttgir") || !(stages.includes("ptx") || stages.includes("amdgcn"))) return;
  // The page works without them, so a busy or absent server is not worth a message.
  follow(page).catch(() => {});
}

/** @param {KernelPage} page */
async function follow(page) {
  const route = /** @type {const} */ (`/kernels/${page.kernel.id}/exact-links`);
  const status = await get(route, {}, page.signal);
  if (status.state !== "possible") return describe(page, status);
  if (!isAllowed("execute")) return;
  await new Promise((resolve) => setTimeout(resolve, SETTLING_TIME));
  const started = await post(route, undefined, { signal: page.signal });
  const title = `Recompiling with Triton ${status.toolchain}, to link each instruction to its one op`;
  page.addFact({ id: "exact", text: "linking…", title, order: 95 });
  const job = await waitForJob(started, { signal: page.signal });
  const reason = job.error ?? "The recompile was cancelled.";
  describe(page, job.state === "done" ? job.result : { state: "failed", reason });
  if (job.result?.state === "exact") page.refreshLinks();
}

/** @param {KernelPage} page @param {ExactStatus} status */
function describe(page, { state, toolchain, reason }) {
  if (state === "exact") {
    const title = `Triton ${toolchain} gave the same instructions again, so each links to the one op that made it.`;
    return page.addFact({ id: "exact", text: "exact links", title, tone: "good", order: 95 });
  }
  const effect = "So an instruction links to every op of its source location, or to the ops inferred for it.";
  page.addFact({
    id: "exact",
    text: "links not exact",
    title: reason ?? "",
    order: 95,
    run: () =>
      openDialog("The links are not exact", h("p", null, reason), h("p", { class: "muted" }, effect)),
  });
}
