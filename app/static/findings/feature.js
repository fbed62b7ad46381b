/** The Overview's findings and details, the header's resource figures, the signs at lines and the cost gutter. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Selection } from "../kernel/places.js" */
/** @import { Report } from "../lib/schema.js" */

import { get, isAbort } from "../lib/api.js";
import { failedState, fill, h, loadingState, loadStyles, prose } from "../lib/dom.js";
import { loopStyles, loopsSection } from "../loops/section.js";
import { findingList } from "./cards.js";
import { CostView } from "./costs.js";
import { accessRow, conversionRow, dotRow, factSections, loopRow } from "./facts.js";
import { factList, factRow, note, section } from "./parts.js";
import { addResourceFacts, occupancySection, resourcesSection, sharedMemorySection } from "./resources.js";
import { trafficSection } from "./traffic.js";

const styles = loadStyles(new URL("findings.css", import.meta.url));

/** @param {KernelPage} page @param {Report} report @param {CostView} costs */
function detailSections(page, report, costs) {
  const numerics = report.findings.find(({ rule }) => rule === "numerics");
  const { accesses, others } = factSections(page, report);
  const notes = numerics?.parts.length ? numerics.parts : numerics ? [numerics] : [];
  const exact = "No tf32, fused, approximate or flush-to-zero arithmetic.";
  return h(
    "div",
    null,
    resourcesSection(report.resources),
    occupancySection(report.resources),
    sharedMemorySection(page, report.shared_memory),
    accesses,
    trafficSection(page),
    others,
    section("Numerics", numerics?.subject ?? (report.numerics.unknown ? "unknown" : "none"), () =>
      factList({ items: notes, unknown: report.numerics.unknown }, exact, (each) =>
        factRow(page, each.places[0], prose(each.message), null, note(each.advice)),
      ),
    ),
    costs.section(),
  );
}

/** What the report knows of the selected op. @param {KernelPage} page @param {Report} report @param {Selection} at */
function factsAt(page, report, at) {
  /** @param {{place: {stage: string, line: number}}} fact */
  const here = ({ place }) => place.stage === at.stage && place.line === at.line;
  const rows = [
    ...report.accesses.items.filter(here).map((each) => accessRow(page, each)),
    ...report.conversions.items.filter(here).map((each) => conversionRow(page, each)),
    ...report.dots.items.filter(here).map((each) => dotRow(page, each)),
    ...report.loops.items.filter(here).map((each) => loopRow(page, each)),
  ];
  if (!rows.length) return null;
  return h("div", { class: "stack tight" }, h("h3", null, "Cost"), h("ul", { class: "fact-list" }, rows));
}

/** @param {KernelPage} page */
export async function install(page) {
  const base = /** @type {const} */ (`/kernels/${page.kernel.id}`);
  const costs = new CostView(page);
  /** @type {Promise<Report | null>} */
  let loading = Promise.resolve(null);
  const cards = findingList(page);
  const loops = page.addOverview({ id: "loops", order: 40 });
  const details = page.addOverview({ id: "details", order: 60 });
  details.element.classList.add("findings");
  fill(cards.section.element, loadingState("Examining the kernel…"));

  async function loadReport() {
    try {
      addResourceFacts(page, await get(`${base}/resources`, {}, page.signal), details.open);
      const report = await get(`${base}/analysis`, {}, page.signal);
      cards.setReport(report);
      return report;
    } catch (error) {
      if (!isAbort(error))
        fill(cards.section.element, failedState("The kernel could not be examined.", error, refresh));
      return null;
    }
  }

  let drawn = "";
  async function refresh() {
    loading = loadReport();
    const report = await loading;
    if (page.signal.aborted) return;
    costs.load();
    // Drawing again would lose what the user has typed, so do it only for news.
    const news = report ? JSON.stringify(report.resources) : "";
    if (report && news !== drawn) {
      fill(loops.element, loopsSection(page, report.loops));
      fill(details.element, detailSections(page, report, costs));
    }
    drawn = news;
  }

  page.addSection({
    order: 40,
    render: async (selection) => {
      const report = await loading;
      return report && factsAt(page, report, selection);
    },
  });
  page.addSection({ order: 41, render: (selection) => costs.describe(selection) });
  if (costs.stages.length)
    page.addKey({ key: "m", description: "Show or hide instruction counts", run: () => costs.toggle() });
  page.state.onChange(() => costs.drawGutters());
  page.onLinksChange(refresh); // a matching recompile brings exact costs, and a dump's shared-memory size
  await Promise.all([styles, loopStyles]);
  refresh();
}
