/** Gives an edited kernel's files, and the settings with which a program takes them. */

import { apiUrl, get } from "../lib/api.js";
import { fill, h, loadingState, messageOf, prose } from "../lib/dom.js";
import { stageTitle } from "../lib/format.js";
import { copyable, download, openWide } from "./parts.js";

/** @param {string} kernelId */
export function openOverride(kernelId) {
  const body = h("div", { class: "stack" }, loadingState("Checking the edit…"));
  openWide("Use this kernel in your program", body);
  return showOverride(body, kernelId);
}

/** @param {HTMLElement} body @param {string} kernelId @param {boolean} [hook] */
export async function showOverride(body, kernelId, hook = false) {
  body.classList.add("take-home");
  const query = hook ? { hook } : {};
  try {
    const override = await get(`/kernels/${kernelId}/override`, query);
    const exports = Object.entries(override.settings).map(([name, value]) => `export ${name}="${value}"`);
    const onchange = () => showOverride(body, kernelId, !hook);
    fill(
      body,
      h("p", null, `Your program takes this ${stageTitle(override.stage)}, with no change to its code.`),
      h("div", null, download(apiUrl(`/kernels/${kernelId}/override.zip`, query), "override.zip")),
      copyable("unzip override.zip\nsh override/run.sh python your_program.py", "the commands"),
      h(
        "p",
        null,
        prose("It prints `Overriding kernel with file` when it takes the edit."),
        " ",
        override.explanation,
      ),
      override.warnings.map((warning) => h("div", { class: "callout warning" }, prose(warning))),
      (hook || override.key) &&
        h(
          "label",
          { class: "check" },
          h("input", { type: "checkbox", checked: hook, onchange }),
          "Use the hook: only this build",
        ),
      h(
        "details",
        null,
        h("summary", null, "The settings that run.sh makes"),
        h(
          "div",
          { class: "stack tight" },
          copyable(["here=$(realpath override)", ...exports].join("\n"), "the settings"),
          override.notes.map((note) => h("p", { class: "muted" }, note)),
        ),
      ),
    );
  } catch (error) {
    fill(body, h("div", { class: "callout error", role: "alert" }, prose(messageOf(error))));
  }
}
