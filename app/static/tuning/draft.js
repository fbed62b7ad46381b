/** What this browser keeps of a kernel's last sweep, since a reload or a look at a row leaves the page. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { get } from "../lib/api.js";
import { Draft } from "../lib/drafts.js";
import { isFinished } from "../lib/jobs.js";

/** @param {KernelPage} page @returns {Draft<{space: string, budget: string, job: string}>} */
export function draftOf(page) {
  return new Draft(`tune.${page.kernel.id}`);
}

/** @param {KernelPage} page */
export async function runningSweep(page) {
  const id = draftOf(page).load()?.job;
  const job = id ? await get(`/jobs/${id}`).catch(() => null) : null; // old jobs are dropped
  return job && !isFinished(job) ? job : null;
}
