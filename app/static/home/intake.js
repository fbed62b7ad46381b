/** The ways in: dropping, choosing, pasting, and the examples. */

/** @import { UploadReply } from "../lib/schema.js" */
/** @import { Chosen } from "./dropped-files.js" */

import { isAbort, post } from "../lib/api.js";
import { byId, fill, messageOf, prose, toast } from "../lib/dom.js";
import { onDrop } from "../lib/drop.js";
import { formatBytes, plural } from "../lib/format.js";
import { droppedFiles, pickedFiles } from "./dropped-files.js";
import { sendFiles } from "./sending.js";

/** @type {AbortController | null} */
let running = null;

/** @param {string} step @param {string} [detail] @param {number} [fraction] left out when it cannot be known */
function showProgress(step, detail = "", fraction = undefined) {
  const bar = byId("progress-bar", HTMLProgressElement);
  byId("progress-step").textContent = step;
  byId("progress-detail").textContent = detail;
  if (fraction === undefined) bar.removeAttribute("value");
  else bar.value = fraction;
}

/** @param {AbortController | null} controller */
function setRunning(controller) {
  running = controller;
  byId("progress").hidden = !running;
  byId("drop-prompt").hidden = Boolean(running);
  byId("cancel").hidden = false;
}

/** Makes an upload and opens it: at its kernel, if that is all there is to see. @param {(signal: AbortSignal) => Promise<UploadReply>} create */
async function open(create) {
  if (running) return toast("One upload is under way. Wait for it, or cancel it.");
  const failure = byId("failure");
  const controller = new AbortController();
  failure.hidden = true;
  setRunning(controller);
  try {
    const { url, kernels, warnings, skipped } = await create(controller.signal);
    location.assign(kernels.length === 1 && !warnings.length && !skipped.length ? kernels[0].url : url);
  } catch (error) {
    fill(failure, prose(messageOf(error)));
    failure.hidden = isAbort(error);
    setRunning(null);
  }
}

/** From here on the server finishes the upload whatever the page does. @param {string} detail */
function showReading(detail) {
  showProgress("Reading the kernels…", detail);
  byId("cancel").hidden = true;
}

/** @param {Chosen[]} files @param {AbortSignal} signal */
function upload(files, signal) {
  const { maxFiles, maxBytes } = byId("drop-zone").dataset;
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  const amount = `${plural(files.length, "file")}, ${formatBytes(bytes)}`;
  if (files.length > Number(maxFiles) || bytes > Number(maxBytes)) {
    const limits = `${plural(Number(maxFiles), "file")} and ${formatBytes(Number(maxBytes))}`;
    throw new Error(
      `That is ${amount}, and this server takes at most ${limits} at a time. Send a part of it.`,
    );
  }
  showProgress("Uploading…", amount, 0);
  return sendFiles(
    "/uploads",
    files,
    (done) => (done < 1 ? showProgress("Uploading…", amount, done) : showReading(amount)),
    signal,
  );
}

/** @param {string} buttonId @param {string} pickerId */
function wirePicker(buttonId, pickerId) {
  const picker = byId(pickerId, HTMLInputElement);
  byId(buttonId).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    const files = pickedFiles(picker);
    open(async (signal) => upload(files, signal));
  });
}

function wirePasting() {
  const form = byId("paste-form", HTMLFormElement);
  const box = byId("paste", HTMLTextAreaElement);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    open(() => {
      showReading("Pasted text");
      return post("/uploads", new Blob([box.value]));
    });
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  document.addEventListener("paste", (event) => {
    if (event.target instanceof HTMLInputElement || event.target === box) return;
    event.preventDefault();
    const text = event.clipboardData?.getData("text");
    if (text) box.value += /[^\n]$/.test(box.value) ? `\n${text}` : text;
    box.focus();
  });
}

export function wireIntake() {
  wirePicker("choose-folder", "folder-picker");
  wirePicker("choose-files", "file-picker");
  wirePasting();
  // The whole page takes a drop: one that missed the zone would make the browser leave for the file.
  onDrop(document.body, (transfer) =>
    open(async (signal) => {
      showProgress("Listing the files…");
      const files = await droppedFiles(
        transfer,
        (count) => showProgress("Listing the files…", plural(count, "file")),
        signal,
      );
      return upload(files, signal);
    }),
  );
  byId("examples").addEventListener("click", () =>
    open(() => {
      showReading("The examples");
      return post("/examples");
    }),
  );
  byId("cancel").addEventListener("click", () => running?.abort());
  addEventListener("pageshow", ({ persisted }) => persisted && setRunning(null));
}
