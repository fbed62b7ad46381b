/** The upload page's actions: diff two ticked kernels, or compare the whole upload with another. */

/** @import { UploadTable } from "../upload/main.js" */

import { get, url } from "../lib/api.js";
import { formatAge, plural } from "../lib/format.js";
import { openPicker } from "./picker.js";

/** @param {UploadTable} table */
export function install(table) {
  const { id, project } = table.upload;

  /** Uploads of the same project come first. @param {string} typed @param {AbortSignal} signal */
  async function find(typed, signal) {
    const { items } = await get("/uploads", { limit: 200 }, signal);
    return items
      .filter((other) => other.id !== id)
      .sort((a, b) => Number(b.project === project) - Number(a.project === project))
      .map((other) => ({
        href: url("/compare", { base: other.id, head: id }),
        name: other.label,
        about: [
          other.project,
          other.ref,
          other.commit?.slice(0, 8),
          plural(other.kernel_count, "kernel"),
          formatAge(other.created_at),
        ]
          .filter(Boolean)
          .join(" · "),
      }))
      .filter(({ name, about }) => `${name} ${about}`.toLowerCase().includes(typed.toLowerCase()));
  }

  table.addAction({
    label: "Diff",
    title: "Tick two kernels to diff them",
    ticks: 2,
    run: ([left, right]) => location.assign(url("/diff", { left: left.id, right: right.id })),
  });
  table.addAction({
    label: "Compare…",
    title: "Compare all these kernels with those of another upload",
    run: () => openPicker("Compare with…", "Filter uploads", find, "Upload the earlier run first."),
  });
}
