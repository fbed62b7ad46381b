/** The kernel page's Diff action. The open kernel is the newer side, except against its own child. */

/** @import { KernelPage } from "../kernel/feature-host.js" */

import { get, url } from "../lib/api.js";
import { buildLabels, nameDrawer } from "../lib/builds.js";
import { badge } from "../lib/dom.js";
import { formatAge } from "../lib/format.js";
import { groupBy } from "../lib/group.js";
import { openPicker } from "./picker.js";

/** @param {KernelPage} page */
export function install(page) {
  const { id, parent } = page.kernel;

  /** @param {string} typed @param {AbortSignal} signal */
  async function find(typed, signal) {
    const route = /** @type {const} */ (`/kernels/${id}/counterparts`);
    const likely = typed ? [] : await get(route, {}, signal);
    const found = likely.length ? likely : await get(route, { query: typed }, signal);
    const labels = new Map(
      [...groupBy(found, (other) => other.upload.id).values()].flatMap((rows) => [...buildLabels(rows)]),
    );
    const drawName = nameDrawer(found);
    return found.map((other) => ({
      href: url(
        "/diff",
        other.relation === "child" ? { left: id, right: other.id } : { left: other.id, right: id },
      ),
      name: other.name,
      drawn: drawName(other.name),
      label: [other.autotune_winner && badge("winner", "good"), other.relation && badge(other.relation)],
      about: [
        labels.get(other.id) || other.configuration,
        other.upload.label,
        other.upload.ref,
        other.upload.commit?.slice(0, 8),
        formatAge(other.upload.created_at),
      ]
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
