/** The tab's sections on accesses, spills, conversions and dots. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Access, Anchor, Conversion, Dot, Loop, Report, SpillSite } from "../lib/schema.js" */
/** @import { Facts } from "./parts.js" */

import { badge, h, prose } from "../lib/dom.js";
import { formatBytes, plural } from "../lib/format.js";
import { passPicture } from "../loops/pass.js";
import { overlapBadge } from "../loops/section.js";
import { exactBytes, factList, factRow, note, section } from "./parts.js";

const CONVERSION_KINDS = { registers: "registers", shuffle: "shuffles", shared: "shared memory" };

/** @param {{in_loop: boolean}} fact */
const inLoop = (fact) => fact.in_loop && h("span", { class: "muted" }, " in a loop");

/** "load `x`" @param {{direction: string, buffer: string | null}} access */
export function accessName({ direction, buffer }) {
  return prose(buffer ? `${direction} \`${buffer}\`` : direction);
}

/** @param {KernelPage} page @param {Access} access */
export function accessRow(page, access) {
  const { width_bits: width, possible_bits: possible } = access;
  const isNarrow = width !== null && possible !== null && width < possible;
  const text = access.basis === "descriptor" ? "TMA tile" : width ? `${width} bits` : "unknown";
  const basis = access.basis === "predicted" ? "Predicted from TTGIR" : "Per thread and instruction";
  return factRow(
    page,
    access.place,
    [access.asynchronous && "async ", accessName(access), inLoop(access)],
    badge(isNarrow ? `${width} of ${possible} bits` : text, isNarrow ? "warning" : null, basis),
    access.limits.map(({ message, line }) =>
      h(
        "p",
        { class: "muted small" },
        prose(message),
        " ",
        line !== null && page.placeLink({ stage: "ttgir", line }),
      ),
    ),
    note(access.unknown),
  );
}

/** @param {KernelPage} page @param {SpillSite} spill */
function spillRow(page, spill) {
  const what = [`${plural(spill.stores, "store")}, ${plural(spill.loads, "load")}`, inLoop(spill)];
  const bytes = exactBytes(spill.store_bytes + spill.load_bytes);
  return factRow(page, spill.place, what, badge(bytes, spill.in_loop ? "warning" : null));
}

/** @param {KernelPage} page @param {Conversion} conversion */
export function conversionRow(page, conversion) {
  const { kind, bytes, scratch_bytes: scratch } = conversion;
  /** @param {string} start @param {string} layout @param {Anchor | null} anchor */
  const side = (start, layout, anchor) =>
    h(
      "p",
      { class: "muted small" },
      prose(`${start} \`${layout}\`${anchor ? `, which \`${anchor.op}\` fixes: ` : ""}`),
      anchor && page.placeLink({ stage: anchor.place.stage, line: anchor.place.line }),
    );
  const through = scratch ? `, through ${formatBytes(scratch)} of scratch` : "";
  return factRow(
    page,
    conversion.place,
    [conversion.tensor, inLoop(conversion)],
    badge(
      kind ? CONVERSION_KINDS[kind] : "unknown",
      kind === "shared" && conversion.in_loop ? "warning" : null,
    ),
    side("From", conversion.from_layout, conversion.producer),
    side("To", conversion.to_layout, conversion.consumer),
    note(kind === "shared" && bytes !== null && `Writes and reads ${formatBytes(bytes)}${through}.`),
    note(conversion.unknown),
  );
}

/** @param {KernelPage} page @param {Dot} dot */
export function dotRow(page, dot) {
  const unit = dot.tensor_cores ? badge("tensor cores", "good") : badge("FMA", "warning");
  return factRow(
    page,
    dot.place,
    dot.shape ? `${dot.shape.join("x")} ${dot.dtype}` : "dot",
    dot.tensor_cores === null ? badge("unknown") : unit,
    note(dot.tensor_cores && `\`${dot.instruction}\``),
    note(dot.reason),
  );
}

/** @param {KernelPage} page @param {Loop} loop */
export function loopRow(page, loop) {
  return factRow(
    page,
    loop.place,
    "loop",
    overlapBadge(loop),
    note(`${loop.headline}.`),
    passPicture(page, loop),
  );
}

/** @param {KernelPage} page @param {Report} report */
export function factSections(page, report) {
  /**
   * @template Item
   * @param {string} title @param {Facts<Item>} facts @param {string} none
   * @param {(page: KernelPage, item: Item) => HTMLElement} row
   */
  const listing = (title, facts, none, row) =>
    section(title, facts.unknown ? "unknown" : String(facts.items.length || "none"), () =>
      factList(facts, none, (item) => row(page, item)),
    );
  const frame = report.resources.stack_bytes ? " The stack is a frame that the program itself uses." : "";
  return {
    accesses: listing("Global accesses", report.accesses, "The kernel touches no global memory.", accessRow),
    others: [
      listing("Spills", report.spills, `No register spills.${frame}`, spillRow),
      listing("Layout conversions", report.conversions, "No tensor changes its layout.", conversionRow),
      listing("Dots", report.dots, "No matrix product is to be seen.", dotRow),
    ],
  };
}
