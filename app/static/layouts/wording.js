/** How elements and their owners are named. */

/** @import { LayoutMap, Place } from "./map.js" */

import { formatNumber } from "../lib/format.js";

const MOST_OWNERS = 4096;
const MOST_NAMED_SINGLY = 8;

/** @param {number[]} shape */
export function extents(shape) {
  return shape.join(" × ");
}

/** @param {LayoutMap} map @param {number} element */
export function elementName(map, element) {
  return `[${map.point(element).join(", ")}]`;
}

/** "T5:r2", an offset, or "L5:c2"; with the CTA first where there are several. @param {LayoutMap} map @param {Place} place */
export function placeLabel(map, place) {
  const cta = map.size("block") > 1 ? `B${place.block}:` : "";
  if (map.data.space === "registers") return `${cta}T${map.thread(place)}:r${place.register}`;
  return cta + (map.data.space === "shared" ? map.padded(place.offset) : `L${place.row}:c${place.col}`);
}

/** All the owners of an element, in a sentence. @param {LayoutMap} map @param {number} element */
export function describeOwners(map, element, name = elementName(map, element)) {
  const owners = map.owners(element, MOST_OWNERS);
  const ctas =
    map.size("block") > 1
      ? ` of CTA ${ranges(
          owners.map((place) => place.block),
          "",
        )}`
      : "";
  if (map.data.space === "shared") {
    const { offset } = owners[0];
    const slot = map.padded(offset);
    return `${name} is at offset ${slot}${ctas}: byte ${slot * map.elementBytes}, bank ${map.bank(offset)}`;
  }
  if (map.data.space === "tensor_memory") {
    const { col } = owners[0];
    const word = map.data.element_bits
      ? ` (32-bit column ${Math.floor((col * map.data.element_bits) / 32)})`
      : "";
    return `${name} is in row ${ranges(
      owners.map((place) => place.row),
      "",
    )}, column ${col}${word}${ctas}`;
  }
  if (owners.length === 1) {
    return `${name} is held by ${placeLabel(map, owners[0])} (warp ${owners[0].warp}, lane ${owners[0].lane})`;
  }
  owners.sort((a, b) => a.block - b.block || map.thread(a) - map.thread(b) || a.register - b.register);
  const total = 2 ** map.copies.length;
  const listed =
    total <= MOST_NAMED_SINGLY
      ? owners.map((place) => placeLabel(map, place)).join(", ")
      : grouped(map, owners);
  const rest = total > owners.length ? `; and ${formatNumber(total - owners.length)} more` : "";
  return `${name} has ${formatNumber(total)} owners: ${listed}${rest}`;
}

/** "r2 of lanes 0–3 in warps 0–7" @param {LayoutMap} map @param {Place[]} owners */
function grouped(map, owners) {
  // Each step merges the groups that differ in just one input.
  /** @type {Record<string, string | number>[]} */
  let groups = owners;
  for (const name of ["register", "lane", "warp", "block"]) {
    /** @type {Map<string, typeof groups>} */
    const alike = new Map();
    for (const group of groups) {
      const key = JSON.stringify({ ...group, [name]: 0 });
      if (!alike.has(key)) alike.set(key, []);
      alike.get(key)?.push(group);
    }
    groups = [...alike.values()].map((same) => ({
      ...same[0],
      [name]: ranges(
        same.map((group) => Number(group[name])),
        name === "register" ? "r" : "",
      ),
    }));
  }
  const named = (/** @type {string} */ noun, /** @type {string | number} */ numbers) =>
    `${noun}${Number.isNaN(Number(numbers)) ? "s" : ""} ${numbers}`;
  return groups
    .map(({ register, lane, warp, block }) => {
      const ctas = map.size("block") > 1 ? ` of ${named("CTA", block)}` : "";
      return `${register} of ${named("lane", lane)} in ${named("warp", warp)}${ctas}`;
    })
    .join("; ");
}

/** "0–3, 8" @param {number[]} numbers @param {string} prefix */
export function ranges(numbers, prefix) {
  /** @type {[number, number][]} */
  const runs = [];
  for (const number of [...new Set(numbers)].sort((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last?.[1] === number - 1) last[1] = number;
    else runs.push([number, number]);
  }
  return runs
    .map(([from, to]) => (from === to ? `${prefix}${from}` : `${prefix}${from}–${prefix}${to}`))
    .join(", ");
}
