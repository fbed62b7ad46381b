/** A kernel's layouts, each with the types that have it and the lines where they stand. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { ListedLayout, ListedType } from "../lib/schema.js" */

import { get, isAbort } from "../lib/api.js";
import { badge, emptyState, failedState, fill, h, loadingState } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { extents } from "./wording.js";

/** @param {KernelPage} page @param {string} stage @param {HTMLElement} host @param {() => void} chosen */
export async function layoutList(page, stage, host, chosen) {
  /** @param {number} line @param {number} column @param {string} text */
  const chooser = (line, column, text) => {
    const onclick = () => page.select({ stage, line, column }).then(chosen);
    return h("button", { type: "button", class: "link mono", onclick }, text);
  };

  /** @param {ListedType} type */
  const typeRow = ({ shape, dtype, count, lines, column }) => {
    const links = h("div", { class: "row small" });
    const ontoggle = () =>
      fill(
        links,
        lines.map((line) => page.placeLink({ stage, line }, line)),
        count > lines.length && "…",
      );
    const uses = h(
      "details",
      { ontoggle },
      h("summary", { class: "small muted" }, plural(count, "line")),
      links,
    );
    return h("li", null, chooser(lines[0], column, `${extents(shape)} ${dtype}`), uses);
  };

  /** @param {ListedLayout} layout */
  const entry = ({ name, encoding, line, types }) => {
    const problem = types.find((type) => type.problem)?.problem;
    const [first] = types;
    const place = line ? [line, 1] : [first.lines[0], first.column];
    return h(
      "li",
      { class: "stack tight" },
      h(
        "div",
        { class: "row" },
        chooser(place[0], place[1], shortened(name)),
        problem && badge("cannot be drawn", "error", problem),
      ),
      line && h("code", { class: "muted small" }, shortened(encoding)),
      first
        ? h("ul", null, types.map(typeRow))
        : h("p", { class: "small muted" }, "No type has it directly."),
    );
  };

  fill(host, loadingState("Listing the layouts…"));
  try {
    const layouts = await get(`/kernels/${page.kernel.id}/layouts`, { stage }, page.signal);
    const heading = h("h3", null, `${plural(layouts.length, "layout")} in this kernel`);
    const none = emptyState("No type in this kernel has a layout", "It may work on scalars only.");
    fill(host, layouts.length ? [heading, h("ul", { class: "layout-list" }, layouts.map(entry))] : none);
  } catch (error) {
    if (!isAbort(error))
      fill(
        host,
        failedState("The layouts cannot be listed", error, () => layoutList(page, stage, host, chosen)),
      );
  }
}

/** An encoding without its dialect and brackets. @param {string} encoding */
function shortened(encoding) {
  return encoding
    .replace(/#\w+\.(\w+)<\{?/g, "$1 ")
    .replace(/\}?>/g, "")
    .replaceAll(" = ", "=");
}
