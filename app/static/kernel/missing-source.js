/** What a Python pane says when the upload lacks the file, and how it takes one. */

/** @import { Chosen } from "../home/dropped-files.js" */
/** @import { Explorer } from "./explorer.js" */

import { droppedFiles, pickedFiles } from "../home/dropped-files.js";
import { ApiError, isAllowed, send, whyNot } from "../lib/api.js";
import { fill, h, messageOf, toast } from "../lib/dom.js";
import { onDrop } from "../lib/drop.js";
import { baseName, plural } from "../lib/format.js";

const MOST_TRIED = 30;
const REFUSALS = [400, 413, 422];

/** How many parts two paths share at their ends. @param {string} a @param {string} b */
function likeness(a, b) {
  const [left, right] = [a, b].map((path) => path.split(/[\\/]/).reverse());
  const index = left.findIndex((part, at) => part !== right[at]);
  return index < 0 ? left.length : index;
}

/**
 * Offers files for one source, the likeliest first, until the server takes one.
 * @param {Explorer} explorer @param {number} source its id @param {Chosen[]} files
 * @returns {Promise<{taken?: string, refusals: string[]}>}
 */
async function offer({ kernel }, source, files) {
  const { path: wanted } = kernel.sources[source];
  const refusals = [];
  const likeliest = files.toSorted((a, b) => likeness(b.path, wanted) - likeness(a.path, wanted));
  for (const { path, file } of likeliest.slice(0, MOST_TRIED)) {
    // Or else the request would fail, as if the server were gone.
    await file
      .slice(0, 1)
      .text()
      .catch((cause) => {
        throw new Error(`The browser could not read ${path}.`, { cause });
      });
    try {
      await send("PUT", `/kernels/${kernel.id}/sources/${source}`, file, { query: { name: path } });
      return { taken: path, refusals };
    } catch (error) {
      if (!(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
      refusals.push(error.message);
    }
  }
  return { refusals };
}

/** Gives the names of the files that were kept. @param {Explorer} explorer @param {number} source @param {Chosen[]} chosen */
async function attachAll(explorer, source, chosen) {
  const { sources } = explorer.kernel;
  const python = chosen.length === 1 ? chosen : chosen.filter(({ path }) => path.endsWith(".py"));
  /** @param {number} id */
  const namedAs = (id) => python.filter(({ path }) => likeness(path, sources[id].path));
  // Among many, only the kernel's own file may go by another name: its `def` line confirms it.
  const likely = source === 0 || chosen.length === 1 ? python : namedAs(source);
  if (!likely.length) {
    const wanted = source === 0 ? "a .py file" : baseName(sources[source].path);
    throw new Error(`Found ${plural(chosen.length, "file")} there, and none is ${wanted}.`);
  }
  const own = await offer(explorer, source, likely);
  const taken = own.taken ? [own.taken] : [];
  // The kernel's other missing files may have come along.
  for (const { id, available } of sources) {
    if (available || id === source) continue;
    const other = await offer(explorer, id, namedAs(id));
    if (other.taken) taken.push(other.taken);
  }
  if (taken.length) return taken;
  const tried = own.refusals.length;
  const untried = tried < likely.length ? ` that were tried, of ${likely.length},` : "";
  throw new Error(
    `${tried > 1 ? `None of the ${tried} Python files${untried} fits. ` : ""}${own.refusals[0]}`,
  );
}

/** @param {Explorer} explorer @param {number} file a source's id @param {HTMLElement} dropZone */
export function missingSourceNotice(explorer, file, dropZone) {
  const { path, problem } = explorer.kernel.sources[file];
  const outcome = h("p", { class: "error", role: "alert" });

  /** @param {Promise<Chosen[]> | Chosen[]} chosen */
  async function attach(chosen) {
    fill(outcome);
    try {
      const taken = await attachAll(explorer, file, await chosen);
      await explorer.reload();
      toast(`Attached ${taken.join(", ")}.`, "good");
    } catch (error) {
      fill(outcome, messageOf(error));
    }
  }

  const picker = h("input", {
    type: "file",
    accept: ".py,text/*",
    multiple: true,
    hidden: true,
    onchange: () => attach(pickedFiles(picker)),
  });
  onDrop(dropZone, (transfer) => attach(droppedFiles(transfer, () => {}, new AbortController().signal)));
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
          "Drop the file or its folder here, or ",
          h("button", { type: "button", class: "link", onclick: () => picker.click() }, "choose it"),
          ".",
        )
      : h("p", { class: "muted" }, `You cannot add it. ${whyNot("upload")}`),
    outcome,
    picker,
  );
}
