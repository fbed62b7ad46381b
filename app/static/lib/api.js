/** Calls to the REST API, and addresses that hold under a path prefix. */

/** @import { Reply } from "./replies.js" */

/** @typedef {Record<string, string | string[] | number | boolean | null | undefined>} Query */
/** @typedef {{query?: Query, signal?: AbortSignal}} CallOptions */

const POLL_PAUSE = 2000;
const ROOT = (document.documentElement.dataset.root ?? "/").replace(/\/$/, "");

/** Whether this visitor's token allows it. @param {"read" | "upload" | "execute"} scope */
export function isAllowed(scope) {
  return (document.documentElement.dataset.scopes ?? "").split(" ").includes(scope);
}

/** The sentence that says why this visitor's token does not allow it. @param {"upload" | "execute"} scope */
export function whyNot(scope) {
  return document.documentElement.getAttribute(`data-lacks-${scope}`);
}

/** A refusal or a failure. Its message is a sentence for the user; status 0 means no answer. */
export class ApiError extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const UNREACHABLE =
  "The server did not answer. Check that tritonscope is still running, then try again.";

/**
 * The address of a page. Null and undefined are left out of the query.
 * @param {string} path from the product's root, as in "/kernels/abc"
 * @param {Query} [query]
 */
export function url(path, query = {}) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) search.append(name, String(each));
  }
  return ROOT + path + (search.size ? `?${search}` : "");
}

/** @param {string} path under /api/v1 @param {Query} [query] */
export function apiUrl(path, query) {
  return url(`/api/v1${path}`, query);
}

/** The error for a response that is not a success. @param {number} status @param {string} body */
export function refusal(status, body) {
  if (status === 401) {
    // The server's own sentence is for programs, which can send a header.
    document.getElementById("signed-out")?.removeAttribute("hidden");
    return new ApiError("You are signed out. Sign in again to go on.", status);
  }
  try {
    const { detail } = JSON.parse(body);
    if (typeof detail === "string") return new ApiError(detail, status);
  } catch {
    // A proxy's error page is not JSON.
  }
  return new ApiError(`The server answered with status ${status}. Its log may say why.`, status);
}

/**
 * @param {string} method
 * @param {string} path under /api/v1
 * @param {unknown} body sent as JSON, unless it is a Blob or FormData
 * @param {CallOptions} [options]
 */
export async function send(method, path, body, { query, signal } = {}) {
  const raw = body === undefined || body instanceof Blob || body instanceof FormData;
  const response = await fetch(apiUrl(path, query), {
    method,
    signal,
    body: raw ? body : JSON.stringify(body),
    headers: raw ? {} : { "Content-Type": "application/json" },
  }).catch((error) => {
    throw signal?.aborted ? error : new ApiError(UNREACHABLE, 0);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** @param {Response} response @returns {Promise<any>} */
async function parsed(response) {
  return response.status === 204 ? null : response.json();
}

/**
 * @template {string} Path @param {Path} path @param {Query} [query] @param {AbortSignal} [signal]
 * @returns {Promise<Reply<"get", Path>>}
 */
export function get(path, query, signal) {
  return send("GET", path, undefined, { query, signal }).then(parsed);
}

/** @param {string} path @param {Query} [query] @param {AbortSignal} [signal] */
export function getText(path, query, signal) {
  return send("GET", path, undefined, { query, signal }).then((response) => response.text());
}

/**
 * @template {string} Path @param {Path} path @param {unknown} [body] @param {CallOptions} [options]
 * @returns {Promise<Reply<"post", Path>>}
 */
export function post(path, body, options) {
  return send("POST", path, body, options).then(parsed);
}

/**
 * @template {string} Path @param {Path} path @param {unknown} body
 * @returns {Promise<Reply<"patch", Path>>}
 */
export function patch(path, body) {
  return send("PATCH", path, body).then(parsed);
}

/** @param {string} path */
export function remove(path) {
  return send("DELETE", path, undefined).then(parsed);
}

/** True for the error of a call that its caller aborted. @param {unknown} error */
export function isAbort(error) {
  return error instanceof DOMException && error.name === "AbortError";
}

/** For calls of which only the latest matters: each new signal aborts the one before it. */
export function latestOnly() {
  let controller = new AbortController();
  return () => {
    controller.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

/** Repeats a cheap check for as long as the page is on show. @param {() => Promise<unknown>} check */
export async function keepAsking(check) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_PAUSE));
    // The server may be restarting. The page stays as it is, and the next turn asks again.
    if (!document.hidden) await check().catch(() => {});
  }
}
