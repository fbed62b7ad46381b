/** The Overview's section on registers, and the strip of live registers beside the machine code. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Holder, Pressure } from "../lib/schema.js" */

import { note, placeLinks, shareBar } from "../findings/parts.js";
import { get, isAbort } from "../lib/api.js";
import { failedState, fill, h, loadStyles, prose } from "../lib/dom.js";
import { formatNumber } from "../lib/format.js";
import { profile, strip } from "./strip.js";

const styles = loadStyles(new URL("registers.css", import.meta.url));

/** @param {KernelPage} page @param {Holder} holder @param {number} index */
function holderRow(page, { label, place, registers, spilled }, index) {
  return h(
    "li",
    { class: "fact-row" },
    h(
      "div",
      { class: "fact-head" },
      h("span", { class: "grow" }, h("span", { class: `share-key cat-${index}` }), prose(label)),
      h("strong", null, formatNumber(registers)),
    ),
    h(
      "div",
      { class: "fact-head" },
      h("span", { class: "grow" }, placeLinks(page, place)),
      spilled > 0 && h("span", { class: "muted small" }, `${formatNumber(spilled)} on the stack`),
    ),
  );
}

/** @param {KernelPage} page @param {Pressure["peak"]} peak */
function holderList(page, { holders, other, basis, unknown }) {
  if (unknown) return note(`The values that hold them are unknown. ${unknown}`);
  if (!holders.length) return note("None of them could be traced to a tensor.");
  const rest = "scalars, copies and untraced";
  const parts = holders.map(({ registers, label }, index) => ({
    size: registers,
    kind: `cat-${index}`,
    title: label,
  }));
  const key = h("span", { class: "share-key unaccounted" });
  return [
    shareBar([...parts, { size: other, kind: "unaccounted", title: rest }]),
    h(
      "ul",
      { class: "fact-list" },
      holders.map((holder, index) => holderRow(page, holder, index)),
      other > 0 &&
        h("li", { class: "fact-head muted" }, h("span", { class: "grow" }, key, rest), formatNumber(other)),
    ),
    note(basis === "inferred" && "The names rest on inferred links, and may be wrong."),
  ];
}

/** @param {KernelPage} page @param {Pressure} pressure */
function registerSection(page, pressure) {
  const { place, summary, unknown } = pressure.peak;
  if (!place) return note(unknown);
  return [
    h("p", null, summary),
    pressure.stage && profile(page, pressure),
    h("div", { class: "fact-head small" }, h("span", { class: "muted" }, "Peak"), placeLinks(page, place)),
    holderList(page, pressure.peak),
  ];
}

/** @param {KernelPage} page */
export async function install(page) {
  // Resources says why a kernel that is only IR has no registers.
  if (!["ptx", "sass", "amdgcn"].some((stage) => page.kernel.stage_names.includes(stage))) return;
  const { element } = page.addOverview({ id: "registers", order: 50 });

  async function refresh() {
    try {
      const pressure = await get(`/kernels/${page.kernel.id}/registers`, {}, page.signal);
      const content = registerSection(page, pressure);
      fill(element, h("div", { class: "registers stack tight" }, h("h3", null, "Registers"), content));
      if (pressure.stage) page.setGutter(pressure.stage, strip(pressure));
    } catch (error) {
      if (!isAbort(error)) fill(element, failedState("The registers could not be counted.", error, refresh));
    }
  }

  page.onLinksChange(refresh);
  await styles;
  refresh();
}
