/** Follows a job on the server, and shows its progress, its log and a way to cancel it. */

import { get, remove } from "./api.js";
import { fill, h, messageOf, toast } from "./dom.js";

/** The schema leaves a result open, since each kind of job has its own. @typedef {import("./schema.js").Job & {result: any}} Job */

const SHORT_JOB = 3000;
const POLL_PAUSE = 300;

/** @param {Job} job */
export function isFinished(job) {
  return job.state !== "queued" && job.state !== "running";
}

/**
 * Resolves with the job once it is done, failed or cancelled.
 * @param {Job} job
 * @param {{onUpdate?: (job: Job) => void, signal?: AbortSignal}} [options]
 */
export async function waitForJob(job, { onUpdate, signal } = {}) {
  const started = performance.now();
  onUpdate?.(job);
  while (!isFinished(job)) {
    // A short job is waited for on the server. A long one must not hold one of the browser's six connections.
    const isShort = performance.now() - started < SHORT_JOB;
    if (!isShort) await new Promise((resolve) => setTimeout(resolve, POLL_PAUSE));
    job = await get(`/jobs/${job.id}`, { wait: isShort ? 1 : 0 }, signal);
    onUpdate?.(job);
  }
  return job;
}

/**
 * Shows a job in `host` until it ends. A failure stays on show with its log; a success leaves `host` empty.
 * @param {HTMLElement} host
 * @param {Job | Promise<Job>} starting the job, or the call that starts it
 * @param {string} title as in "Compiling"
 * @param {(result: any) => void} [onResult] also gets a part of it that the job offers early
 * @returns {Promise<Job | null>} null if it could not be started or followed
 */
export async function showJob(host, starting, title, onResult) {
  const status = h("span", { class: "grow truncate", role: "status" }, `${title}…`);
  const cancel = h("button", { type: "button", disabled: true }, "Cancel");
  const logText = h("pre", { class: "job-log" });
  const log = h("details", { hidden: true }, h("summary", { class: "muted" }, "Log"), logText);
  const progress = h("div", { class: "row" }, h("span", { class: "spinner" }), status, cancel);
  fill(host, h("div", { class: "job stack tight" }, progress, log));

  /** @param {Job} job */
  function onUpdate(job) {
    status.textContent =
      job.step || (job.state === "queued" ? `${title}: waiting for a worker…` : `${title}…`);
    if (job.result && job.state !== "failed") onResult?.(job.result);
    log.hidden = !job.log;
    if (logText.textContent !== (job.log ?? "")) logText.textContent = job.log ?? "";
  }

  /** @param {string} message */
  function showFailure(message) {
    progress.replaceWith(h("div", { class: "callout error job-error", role: "alert" }, message));
  }

  try {
    const started = await starting;
    cancel.disabled = false;
    cancel.onclick = () => remove(`/jobs/${started.id}`).catch((error) => toast(messageOf(error), "error"));
    const job = await waitForJob(started, { onUpdate });
    if (job.state === "done") progress.parentElement?.remove();
    else if (job.state === "cancelled") progress.replaceWith(h("div", { class: "callout" }, "Cancelled."));
    else showFailure(job.error ?? `${title} failed.`);
    return job;
  } catch (error) {
    showFailure(messageOf(error));
    return null;
  }
}
