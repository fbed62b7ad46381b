/** Makes a reproducer: of the Run tab's launch, or of a compile that failed. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Job } from "../lib/jobs.js" */
/** @import { RunContext } from "../running/slots.js" */

import { apiUrl, post, remove, whyNot } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { stageTitle } from "../lib/format.js";
import { showJob } from "../lib/jobs.js";
import { copyable, download, openWide } from "./parts.js";

/** @param {HTMLElement} host @param {Promise<Job>} starting */
async function showReproducer(host, starting) {
  const job = await showJob(host, starting, "Making the reproducer");
  if (job?.state !== "done") return;
  const { id, summary, triton, command, notes, script } = job.result;
  fill(
    host,
    h("p", null, summary),
    h("div", null, download(apiUrl(`/reproducers/${id}`), "reproducer.zip")),
    h("p", null, `With Triton ${triton}, in its folder: `, h("code", null, command)),
    notes.map((/** @type {string} */ note) => h("p", { class: "muted" }, note)),
    h("details", null, h("summary", null, "reproduce.py"), copyable(script, "the script")),
  );
}

/** @param {HTMLElement} body @param {KernelPage} page @param {RunContext} context */
export function mountReproduce(body, { kernel }, context) {
  const stages = ["ttir", "ttgir", "ptx"].filter((each) => kernel.stage_names.includes(each));
  const stage = h(
    "select",
    { "aria-label": "What the script compiles" },
    h("option", { value: "" }, "From the best stage"),
    kernel.sources[0]?.available && h("option", { value: "python" }, "From the Python"),
    stages.map((value) => h("option", { value }, `From the ${stageTitle(value)}`)),
  );
  const result = h("div", { class: "stack tight take-home" });
  const obstacle = whyNot("execute");
  const make = h("button", { type: "button", disabled: Boolean(obstacle), onclick }, "Make a reproducer");
  async function onclick() {
    make.disabled = true;
    const request = { ...context.overrides(), stage: stage.value || null };
    await showReproducer(result, post(`/kernels/${kernel.id}/reproduce`, request));
    make.disabled = false;
  }
  const gist =
    "One script that compiles this kernel, launches it with what you set in the plan, and times it, with only Triton and PyTorch.";
  fill(body, h("p", { class: "muted" }, obstacle ?? gist), h("div", { class: "row" }, make, stage), result);
}

/** @param {string | null} kernelId the parent of what was compiled @param {object} compile */
export async function reportFailure(kernelId, compile) {
  const body = h("div", { class: "stack tight" });
  const dialog = openWide("Reproducer for a bug report", body);
  const starting = post(kernelId ? `/kernels/${kernelId}/reproduce` : "/reproduce", { compile });
  // Shrinking takes up to a minute, which nobody is waiting for once the dialog has gone.
  const cancel = () => starting.then((job) => remove(`/jobs/${job.id}`)).catch(() => {});
  dialog.addEventListener("close", cancel);
  await showReproducer(body, starting);
  dialog.removeEventListener("close", cancel);
}
