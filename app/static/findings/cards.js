/** The Overview's list of findings: a card for each, with one link for each stage. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Finding, LinkedFinding, Report, Verdict } from "../lib/schema.js" */

import { badge, fill, h, prose } from "../lib/dom.js";
import { formatNumber, plural, stageTitle } from "../lib/format.js";
import { pythonPlace } from "./parts.js";
import { tryButtons } from "./trials.js";

/** Each line of Python that a finding is about, once. @param {KernelPage} page @param {LinkedFinding} finding */
function pythonPlaces(page, finding) {
  const places = finding.places.flatMap((place) => pythonPlace(page, place) ?? []);
  return [...new Map(places.map((place) => [`${place.file}/${place.line}`, place])).values()];
}

/** @param {KernelPage} page @param {LinkedFinding} finding */
function findingCard(page, finding) {
  const [python] = pythonPlaces(page, finding);
  const saved = Number(finding.saved_us?.toPrecision(2));
  return h(
    "article",
    { class: `finding callout ${finding.severity}`, "data-rule": finding.rule },
    h(
      "div",
      { class: "fact-head" },
      h("strong", { class: "grow" }, finding.rule),
      saved > 0
        ? h(
            "span",
            { class: "finding-cost small", title: "Estimated: what mending it would save this launch" },
            `costs ≈ ${formatNumber(saved)} µs`,
          )
        : badge(finding.severity, finding.severity),
    ),
    h("p", null, prose(finding.message)),
    finding.advice &&
      h("p", { class: "muted" }, finding.severity === "info" ? "" : "Try: ", prose(finding.advice)),
    tryButtons(page, finding.trials),
    h(
      "div",
      { class: "finding-links small" },
      python && page.placeLink(python),
      Object.entries(finding.links).map(([stage, line]) =>
        page.placeLink({ stage, line }, `${stageTitle(stage)} ${line}`),
      ),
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

/** @param {KernelPage} page @param {LinkedFinding[]} findings */
function marksOf(page, findings) {
  return findings.flatMap((finding) => {
    const places = [...finding.places, ...pythonPlaces(page, finding)];
    return places.map((place) => ({ ...place, severity: finding.severity, message: finding.message }));
  });
}

/** The cards, the count on the tab and the signs at lines. They wait for the report, which says what was checked. */
class FindingList {
  /** @type {Report | null} */
  #report = null;
  /** @type {LinkedFinding[] | null} */
  #replacement = null;
  /** @type {LinkedFinding[]} */
  #faults = [];
  #hasFlaw = false;

  /** @param {KernelPage} page */
  constructor(page) {
    this.page = page;
    this.section = page.addOverview({ id: "findings", order: 30 });
    this.section.element.classList.add("findings");
  }

  /** @param {Report} report */
  setReport(report) {
    this.#report = report;
    this.#draw();
  }

  /** Shows a launch's findings, in their order, in place of the report's. @param {Verdict} verdict */
  setVerdict({ findings, is_flaw: hasFlaw }) {
    this.#hasFlaw = hasFlaw;
    this.#replacement = findings.length ? findings : null;
    this.#draw();
  }

  /** Accesses that leave their buffers in a launch, which come first. @param {Finding[]} findings */
  setLaunchFaults(findings) {
    this.#faults = findings.map((each) => {
      const links = each.stage && each.line ? { [each.stage]: each.line } : {};
      return { ...each, lines: {}, links };
    });
    this.#draw();
  }

  #draw() {
    const [page, report] = [this.page, this.#report];
    if (!report) return;
    const shown = [...this.#faults, ...(this.#replacement ?? report.findings)].filter(
      ({ rule }) => rule !== "numerics",
    );
    const serious = shown.filter(({ severity }) => severity !== "info");
    const doubts = [report.unchecked, inputDoubt(page, report)].filter((doubt) => doubt !== null);
    const isHealthy = !doubts.length && !serious.length && !this.#hasFlaw;
    const hasError = serious.some(({ severity }) => severity === "error");
    this.section.setBadge(serious.length || null, hasError ? "error" : "warning");
    page.setMarks("findings", marksOf(page, serious));
    fill(
      this.section.element,
      h(
        "div",
        { class: "stack tight finding-cards" },
        isHealthy && h("p", { class: "callout good" }, "No warnings: no rule finds anything costly here."),
        shown.map((finding) => findingCard(page, finding)),
        doubts.map((doubt) => h("p", { class: "callout info" }, doubt)),
      ),
    );
  }
}

/** @type {WeakMap<AbortSignal, FindingList>} */
const lists = new WeakMap();

/** The one list of the kernel that is shown, whose features all have the same signal. @param {KernelPage} page */
export function findingList(page) {
  const list = lists.get(page.signal) ?? new FindingList(page);
  lists.set(page.signal, list);
  return list;
}
