/** The Overview's findings and details, the header's resource figures, the signs at lines and the cost gutter. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Selection } from "../kernel/places.js" */
/** @import { LinkedFinding, Report } from "../lib/schema.js" */

import { get, isAbort } from "../lib/api.js";
import { badge, failedState, fill, h, loadingState, loadStyles, prose } from "../lib/dom.js";
import { plural, stageTitle } from "../lib/format.js";
import { CostView } from "./costs.js";
import { accessRow, conversionRow, dotRow, factSections, loopRow } from "./facts.js";
import { note, pythonPlace, section } from "./parts.js";
import { addResourceFacts, occupancySection, resourcesSection, sharedMemorySection } from "./resources.js";
import { trafficSection } from "./traffic.js";

const MOST_SOURCE_LINKS = 4;
const styles = loadStyles(new URL("findings.css", import.meta.url));

/** Each line of Python that a finding is about, once. @param {KernelPage} page @param {LinkedFinding} finding */
function pythonPlaces(page, finding) {
  const places = finding.places.flatMap((place) => pythonPlace(page, place) ?? []);
  return [...new Map(places.map((place) => [`${place.file}/${place.line}`, place])).values()];
}

/** @param {KernelPage} page @param {LinkedFinding} finding */
function findingCard(page, finding) {
  const first = finding.places[0];
  const stages = Object.entries(finding.lines).map(([stage, lines]) => {
    const line = stage === first?.stage ? first.line : lines[0];
    return page.placeLink({ stage, line }, `${stageTitle(stage)} ${line}`);
  });
  const sources = pythonPlaces(page, finding).slice(0, MOST_SOURCE_LINKS);
  return h(
    "article",
    { class: `finding callout ${finding.severity}`, "data-rule": finding.rule },
    h(
      "div",
      { class: "fact-head" },
      h("strong", { class: "grow" }, finding.rule),
      badge(finding.severity, finding.severity),
    ),
    h("p", null, prose(finding.message)),
    finding.advice &&
      h("p", { class: "muted" }, finding.severity === "info" ? "" : "Try: ", prose(finding.advice)),
    h(
      "div",
      { class: "finding-links small" },
      sources.map((place) => page.placeLink(place)),
      stages,
    ),
  );
}

/** What is wrong with the input itself, which no rule looks at. @param {KernelPage} page @param {Report} report */
function inputDoubt({ kernel }, { damaged }) {
  const errors = kernel.diagnostics.filter(({ severity }) => severity === "error").length;
  const problems = [
    errors > 0 && plural(errors, "compiler error"),
    kernel.warnings.length > 0 && `${plural(kernel.warnings.length, "warning")} about its files`,
    damaged.length > 0 && `lines that could not be read in ${damaged.map(stageTitle).join(", ")}`,
  ].filter(Boolean);
  if (!problems.length) return null;
  return `This kernel has ${problems.join(" and ")}, so the findings may be incomplete. The Info tab has details.`;
}

/** @param {KernelPage} page @param {Report} report */
function findingCards(page, report) {
  const shown = report.findings.filter(({ rule }) => rule !== "numerics");
  const doubts = [report.unchecked, inputDoubt(page, report)].filter((doubt) => doubt !== null);
  const isHealthy = !doubts.length && shown.every(({ severity }) => severity === "info");
  return h(
    "div",
    { class: "stack tight finding-cards" },
    isHealthy && h("p", { class: "callout good" }, "No warnings: no rule finds anything costly here."),
    shown.map((finding) => findingCard(page, finding)),
    doubts.map((doubt) => h("p", { class: "callout info" }, doubt)),
  );
}

/** @param {KernelPage} page @param {Report} report @param {CostView} costs */
function detailSections(page, report, costs) {
  const numerics = report.findings.filter(({ rule }) => rule === "numerics");
  const { accesses, others } = factSections(page, report);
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
    section("Numerics", report.numerics.unknown ? "unknown" : plural(numerics.length, "note"), () =>
      numerics.length
        ? numerics.map((each) => findingCard(page, each))
        : note(report.numerics.unknown ?? exact),
    ),
    costs.section(),
  );
}

/** @param {KernelPage} page @param {LinkedFinding[]} findings */
function marksOf(page, findings) {
  return findings.flatMap((finding) => {
    const places = [...finding.places, ...pythonPlaces(page, finding)];
    return places.map((place) => ({ ...place, severity: finding.severity, message: finding.message }));
  });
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
  const cards = page.addOverview({ id: "findings", order: 30 });
  const details = page.addOverview({ id: "details", order: 60 });
  for (const { element } of [cards, details]) element.classList.add("findings");
  fill(cards.element, loadingState("Examining the kernel…"));

  async function loadReport() {
    try {
      addResourceFacts(page, await get(`${base}/resources`, {}, page.signal), details.open);
      const report = await get(`${base}/analysis`, {}, page.signal);
      const serious = report.findings.filter(({ severity }) => severity !== "info");
      cards.setBadge(serious.length || null, serious[0]?.severity);
      page.setMarks("findings", marksOf(page, serious));
      return report;
    } catch (error) {
      if (!isAbort(error))
        fill(cards.element, failedState("The kernel could not be examined.", error, refresh));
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
      fill(cards.element, findingCards(page, report));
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
  await styles;
  refresh();
}
