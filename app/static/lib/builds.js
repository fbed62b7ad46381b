/** Tells apart the builds of one kernel by what differs between them, since hash folders say nothing. */

/** @import { KernelRow } from "./schema.js" */

import { plural, shortName } from "./format.js";
import { groupBy } from "./group.js";

const SHAPES_NAMED = 2;

/** @param {KernelRow} row @returns {Record<string, string | null>} */
function traits(row) {
  return {
    target: row.target,
    release: row.triton_version && `Triton ${row.triton_version}`,
    warps: row.num_warps === null ? null : plural(row.num_warps, "warp"),
    stages: row.num_stages === null ? null : plural(row.num_stages, "stage"),
    ...Object.fromEntries(Object.entries(row.options).map(([name, value]) => [name, `${name}=${value}`])),
  };
}

/** @param {KernelRow[]} builds of one name @returns {string[][]} */
function differences(builds) {
  const all = builds.map(traits);
  const names = new Set(all.flatMap(Object.keys));
  const differing = [...names].filter(
    (name) => new Set(all.map((each) => each[name]).filter(Boolean)).size > 1,
  );
  const common = builds[0].tile_shapes.filter((shape) =>
    builds.every((row) => row.tile_shapes.includes(shape)),
  );
  return builds.map((row, index) => [
    ...differing.flatMap((name) => all[index][name] ?? []),
    ...row.tile_shapes
      .filter((shape) => !common.includes(shape))
      .slice(0, SHAPES_NAMED)
      .map((shape, at) => (at ? shape : `tile ${shape}`)),
  ]);
}

/** Triton names files after the kernel. Any other name was chosen by a person, and so says something. @param {KernelRow} row */
function ownFileName({ name, file_names: [file] }) {
  const stem = file?.replace(/\.[^.]*$/, "");
  return stem && !name.startsWith(stem) ? [shortName(file)] : [];
}

/** The last resort: the folder, with any hash in its path cut short. @param {string} path */
function folderLabel(path) {
  const folders = path.split("/").map((part) => (/^[\w-]{32,}$/.test(part) ? `${part.slice(0, 8)}…` : part));
  return folders.slice(-2).join("/");
}

/** Adds a part to labels that are equal, if it differs between them. @param {string[][]} labels @param {(index: number) => string} partOf */
function extendAlike(labels, partOf) {
  for (const alike of groupBy(labels.keys(), (index) => String(labels[index])).values()) {
    if (new Set(alike.map(partOf)).size < 2) continue;
    for (const index of alike) if (partOf(index)) labels[index].push(partOf(index));
  }
}

/** Equal for the builds of one kernel. Inductor gives one name to unrelated kernels in different files. @param {KernelRow} row */
export function familyOf(row) {
  return `${row.name}\n${row.source_path}`;
}

/** Each kernel's label, by id. The only build of a name needs none. @param {KernelRow[]} rows */
export function buildLabels(rows) {
  /** @type {Map<string, string>} */
  const labels = new Map();
  const uploaded = rows.filter((row) => !row.parent_id);
  for (const builds of groupBy(uploaded, (row) => row.name).values()) {
    const parts = differences(builds).map((each, index) => [...ownFileName(builds[index]), ...each]);
    // What is still alike is told apart by its Python file, and failing that by its folder.
    extendAlike(parts, (index) => shortName(builds[index].source_path ?? ""));
    extendAlike(parts, (index) => folderLabel(builds[index].path));
    for (const [index, row] of builds.entries()) labels.set(row.id, parts[index].join(" · "));
  }
  for (const row of rows) if (row.parent_id) labels.set(row.id, row.changes.join(" · "));
  return labels;
}
