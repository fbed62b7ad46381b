/** The kernel page's Diff action. The open kernel is the newer side, except against its own child. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { get, url } from "../lib/api.js";
import { badge } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { openPicker } from "./picker.js";

/** @param {KernelPage} page */
export function install(page) {
  const { id, parent } = page.kernel;

  /** @param {string} typed @param {AbortSignal} signal */
  async function find(typed, signal) {
    const likely = typed ? [] : await get(`/kernels/${id}/counterparts`, {}, signal);
    if (likely.length) {
      return likely.map((other) => ({
        href: url(
          "/diff",
          other.relation === "child" ? { left: id, right: other.id } : { left: other.id, right: id },
        ),
        name: other.name,
        label: other.relation && badge(other.relation),
        about: [other.upload.label, other.upload.ref, other.upload.commit?.slice(0, 8), other.configuration]
          .filter(Boolean)
          .join(" · "),
      }));
    }
    const { items } = await get("/kernels", { query: typed, limit: 50 }, signal);
    return items
      .filter((other) => other.id !== id)
      .map((other) => ({
        href: url("/diff", { left: other.id, right: id }),
        name: other.name,
        about: [other.target, other.num_warps && plural(other.num_warps, "warp"), other.path]
          .filter(Boolean)
          .join(" · "),
      }));
  }

  const advice = "Upload the other version first, or recompile this one with other options.";
  page.addAction({
    id: "diff",
    label: "Diff",
    title: "Compare with another kernel",
    key: "d",
    order: 10,
    run: () => openPicker("Diff against…", "Search all kernels by name", find, advice),
  });
  if (parent) {
    page.addAction({
      id: "diff-parent",
      label: "Diff with parent",
      title: "What the recompile changed",
      key: "D",
      order: 11,
      run: () => location.assign(url("/diff", { left: parent.id, right: id })),
    });
  }
}
