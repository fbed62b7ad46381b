/** Sends files in one request. XMLHttpRequest, since fetch cannot tell how much has gone. */

/** @import { Chosen } from "./dropped-files.js" */

import { ApiError, apiUrl, refusal, UNREACHABLE } from "../lib/api.js";

const CUT_OFF = `${UNREACHABLE} The browser also gives up if a file changes while it is being sent.`;

/**
 * @template {string} Path @param {Path} route
 * @param {Chosen[]} files
 * @param {(fraction: number) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<import("../lib/replies.js").Reply<"post", Path>>}
 */
export function sendFiles(route, files, onProgress, signal) {
  signal.throwIfAborted();
  if (!files.length) throw new Error("There are no files in that. Choose the folder that holds the kernels.");
  const form = new FormData();
  for (const { path, file } of files.toSorted((a, b) => (a.path < b.path ? -1 : 1)))
    form.append("files", file, path);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", apiUrl(route));
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.upload.onload = () => onProgress(1);
    request.onload = () => {
      if (request.status < 300) resolve(JSON.parse(request.responseText));
      else reject(refusal(request.status, request.responseText));
    };
    request.onerror = () => reject(new ApiError(CUT_OFF, 0));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(form);
  });
}
