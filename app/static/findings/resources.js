/** What the kernel uses: in the header, and as the tab's sections on resources and shared memory. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Buffer, Resources, SharedMemory } from "../lib/schema.js" */

import { badge, h, properties } from "../lib/dom.js";
import { formatBytes, formatNumber, plural } from "../lib/format.js";
import { exactBytes, factList, factRow, note, percent, section, shareBar, smallTable } from "./parts.js";

/** @param {Resources} used */
const sharedName = (used) => (used.sgprs === null ? "shared" : "LDS");

/** @param {KernelPage} page @param {Resources} used @param {() => void} run opens the tab */
export function addResourceFacts(page, used, run) {
  const { registers, spill_store_bytes: spilled, shared_bytes: shared, occupancy, basis } = used;
  if (registers !== null) {
    const text = `${registers} ${used.sgprs === null ? "regs" : "VGPRs"}`;
    page.addFact({ id: "registers", order: 30, text, title: `Per thread, from ${basis.registers}`, run });
  }
  if (spilled) {
    const title = "Bytes that each thread stores to local memory";
    page.addFact({
      id: "spills",
      order: 31,
      text: `${formatBytes(spilled)} spills`,
      title,
      tone: "warning",
      run,
    });
  }
  if (shared !== null) {
    const text = `${formatBytes(shared)} ${sharedName(used)}`;
    page.addFact({
      id: "shared",
      order: 32,
      text,
      title: `${exactBytes(shared)}, from ${basis.shared_bytes}`,
      run,
    });
  }
  if (occupancy) {
    const text = occupancy.blocks ? `${percent(occupancy.percent)} occupancy` : "cannot launch";
    const title = `${plural(occupancy.blocks, "block")} per SM, limited by ${occupancy.limited_by.join(" and ")}`;
    page.addFact({
      id: "occupancy",
      order: 33,
      text,
      title,
      tone: occupancy.blocks ? undefined : "error",
      run,
    });
  }
}

/** @param {Resources} used */
export function resourcesSection(used) {
  /** @param {string} field @param {number | null} value @param {(value: number) => string} format */
  const figure = (field, value, format) =>
    value === null
      ? h("span", { class: "muted", title: used.unknown[field] }, "unknown")
      : h("span", { title: used.basis[field] && `From ${used.basis[field]}` }, format(value));
  const { occupancy, occupancy_ceiling_percent: ceiling, tensor_memory_columns: columns } = used;
  const isAmd = used.sgprs !== null;
  const spills = (/** @type {number} */ stored) =>
    stored ? `${exactBytes(stored)} stored, ${exactBytes(used.spill_load_bytes ?? 0)} loaded` : "none";
  const reasons = ["registers", "spill_store_bytes", "shared_bytes"].map((field) => used.unknown[field]);
  return section("Resources", "", () => [
    properties([
      [isAmd ? "VGPRs" : "Registers", figure("registers", used.registers, formatNumber)],
      ["of them AGPRs", used.agprs || null],
      ["SGPRs", used.sgprs],
      ["Stack", figure("stack_bytes", used.stack_bytes, exactBytes)],
      ["Spills", figure("spill_store_bytes", used.spill_store_bytes, spills)],
      [isAmd ? "LDS" : "Shared memory", figure("shared_bytes", used.shared_bytes, exactBytes)],
      ["Tensor memory", columns ? `${columns} columns, ${formatBytes(used.tensor_memory_bytes ?? 0)}` : null],
      [
        "Occupancy",
        occupancy
          ? `${percent(occupancy.percent)}, limited by ${occupancy.limited_by.join(" and ")}`
          : h(
              "span",
              { class: "muted", title: used.unknown.occupancy_percent },
              ceiling === null ? "unknown" : `unknown, at most ${percent(ceiling)}`,
            ),
      ],
    ]),
    note(used.basis.registers && `Registers are from ${used.basis.registers}.`),
    [...new Set(reasons.some(Boolean) ? reasons : [used.unknown.occupancy_percent])].map(note),
  ]);
}

/** @param {Resources} used */
export function occupancySection({ architectures, occupancy }) {
  if (!occupancy || !architectures.length) return null;
  const rows = architectures.map((each) => [
    h(
      each.architecture === occupancy.architecture ? "strong" : "span",
      { title: each.gpus },
      each.architecture,
    ),
    each.blocks ? percent(each.percent) : badge("no launch", "error"),
    each.blocks,
    each.limited_by.join(", "),
  ]);
  return section("Occupancy", `${percent(occupancy.percent)} on ${occupancy.architecture}`, () => [
    smallTable(["GPU", ">Warps", ">Blocks", "Limited by"], rows),
    note("These are the GPUs that can run this code as it was compiled."),
  ]);
}

/** @param {KernelPage} page @param {SharedMemory} shared */
export function sharedMemorySection(page, shared) {
  const { total_bytes: total, peak_bytes: peak, unaccounted_bytes: rest, buffers } = shared;
  const atPeak = buffers.filter((each) => each.at_peak);
  const colour = (/** @type {Buffer} */ each) => `cat-${atPeak.indexOf(each) % 8}`;
  const parts = atPeak.map((each) => ({ size: each.bytes ?? 0, kind: colour(each), title: each.holds }));
  /** @param {Buffer} each */
  const row = (each) =>
    factRow(
      page,
      each.place,
      [
        each.at_peak && h("span", { class: `share-key ${colour(each)}` }),
        each.copies > 1 ? `${each.copies} × ${each.holds}` : each.holds,
      ],
      each.bytes === null ? "unknown" : `${each.kind === "scratch" ? "≈ " : ""}${exactBytes(each.bytes)}`,
      note(each.kind === "scratch" ? `Scratch for \`${each.op}\`.` : each.note),
    );
  const reusing = buffers.filter((each) => !each.at_peak);
  const limits = shared.limits.map(({ architecture, gpus, bytes, fits, is_target: isTarget }) => [
    h(isTarget ? "strong" : "span", null, `${gpus} (${architecture})`),
    exactBytes(bytes),
    fits === false ? badge("over", isTarget ? "error" : "warning") : "",
  ]);
  const gist = total === null ? (peak ? `≈ ${formatBytes(peak)}` : "unknown") : formatBytes(total);
  return section("Shared memory", gist, () => [
    note(shared.unknown),
    atPeak.length > 0 && [
      shareBar([...parts, { size: rest ?? 0, kind: "unaccounted", title: "Not accounted for" }]),
      h("h3", null, `Alive at the peak: ${exactBytes(peak ?? 0)}`),
      factList({ items: atPeak, unknown: null }, "", row),
    ],
    peak === 0 && !total && note("No op needs shared memory."),
    note(
      rest !== null &&
        rest > 0 &&
        `${exactBytes(rest)} more are not accounted for: alignment, gaps, or scratch.`,
    ),
    note(rest !== null && rest < 0 && `The estimates are ${exactBytes(-rest)} above the stated total.`),
    reusing.length > 0 && [
      h("h3", null, "At other times, in the same space"),
      factList({ items: reusing, unknown: null }, "", row),
    ],
    Boolean(total ?? peak) && smallTable(["GPU", ">Limit per block", ""], limits),
  ]);
}
