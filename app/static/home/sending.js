/** Sends files as one upload. XMLHttpRequest, since fetch cannot tell how much has gone. */

/** @import { Chosen } from "./dropped-files.js" */

import { ApiError, apiUrl, refusal, UNREACHABLE } from "../lib/api.js";

const CUT_OFF = `${UNREACHABLE} The browser also gives up if a file changes while it is being sent.`;

/**
 * @param {Chosen[]} files
 * @param {(fraction: number) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<import("../lib/schema.js").UploadReply>}
 */
export function sendFiles(files, onProgress, signal) {
  signal.throwIfAborted();
  const form = new FormData();
  for (const { path, file } of files.toSorted((a, b) => (a.path < b.path ? -1 : 1)))
    form.append("files", file, path);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", apiUrl("/uploads"));
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.upload.onload = () => onProgress(1);
    request.onload = () => {
      if (request.status === 201) resolve(JSON.parse(request.responseText));
      else reject(refusal(request.status, request.responseText));
    };
    request.onerror = () => reject(new ApiError(CUT_OFF, 0));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}
