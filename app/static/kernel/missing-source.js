/** What a Python pane says when the upload lacks the file, and how it takes one. */

/** @import { Explorer } from "./explorer.js" */

import { isAllowed, send, whyNot } from "../lib/api.js";
import { fill, h, messageOf, toast } from "../lib/dom.js";
import { onDrop } from "../lib/drop.js";
import { baseName } from "../lib/format.js";

/** @param {Explorer} explorer @param {number} file a source's id @param {HTMLElement} dropZone */
export function missingSourceNotice(explorer, file, dropZone) {
  const { path, problem } = explorer.kernel.sources[file];
  const outcome = h("p", { class: "error", role: "alert" });

  /** @param {File | undefined} chosen */
  async function attach(chosen) {
    if (!chosen) return;
    try {
      await send("PUT", `/kernels/${explorer.kernel.id}/sources/${file}`, chosen);
      await explorer.reload();
      toast(`Attached ${chosen.name}.`, "good");
    } catch (error) {
      fill(outcome, messageOf(error));
    }
  }

  const picker = h("input", {
    type: "file",
    accept: ".py,text/*",
    hidden: true,
    onchange: () => attach(picker.files?.[0]),
  });
  onDrop(dropZone, (transfer) => attach(transfer.files[0]));
  return h(
    "div",
    { class: "missing-source stack tight small" },
    h("strong", { class: "truncate", title: path }, baseName(path)),
    h(
      "p",
      { class: "muted" },
      problem ?? "This file was not in the upload.",
      " The lines that the compiler names are listed by number.",
    ),
    isAllowed("upload")
      ? h(
          "p",
          null,
          "Drop the file here, or ",
          h("button", { type: "button", class: "link", onclick: () => picker.click() }, "choose it"),
          ".",
        )
      : h("p", { class: "muted" }, `You cannot add it. ${whyNot("upload")}`),
    outcome,
    picker,
  );
}
