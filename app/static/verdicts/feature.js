/** The head of the Overview: the verdict, the launch that it is for, and the figures behind it. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Verdict } from "../lib/schema.js" */

import { findingList } from "../findings/cards.js";
import { LaunchForm } from "../findings/launch-form.js";
import { note, pythonPlace, section } from "../findings/parts.js";
import { isAbort, latestOnly, post } from "../lib/api.js";
import { badge, failedState, fill, h, loadingState, loadStyles, prose } from "../lib/dom.js";
import { figures, formatTime } from "./figures.js";

const styles = loadStyles(new URL("verdicts.css", import.meta.url));
const MOST_GUESSES = 3;

/** @param {KernelPage} page @param {Verdict} verdict */
function placeLinks(page, { places, frames }) {
  const python = frames.flatMap((source) => pythonPlace(page, { source }) ?? []);
  const own = python.length ? python : places.map(({ stage, line }) => ({ stage, line }));
  return own.map((place) => page.placeLink(place));
}

/** @param {Verdict} verdict */
function guesses({ guessed, grid, scalars }) {
  const named = guessed.map((name) => {
    const value = name in scalars ? scalars[name] : name === "grid" && grid?.join(" × ");
    return value === false ? `what ${name} holds` : `${name} ${value}`;
  });
  const rest = named.length - MOST_GUESSES;
  const shown = named.slice(0, MOST_GUESSES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
  return named.length > 0 && `Guessed: ${shown}. See Launch, below.`;
}

/** @param {KernelPage} page @param {Verdict} verdict */
function card(page, verdict) {
  const { cause, is_flaw: isFlaw, estimated_us: estimate, floor_us: floor, gpu } = verdict;
  const tone = isFlaw ? "warning" : cause === "unknown" ? "" : "info";
  const help = "From a model of the GPU. Nothing was run.";
  return h(
    "article",
    { class: `verdict finding callout ${tone}`, "data-cause": cause },
    h(
      "div",
      { class: "fact-head" },
      h("strong", { class: "grow" }, cause === "unknown" ? "Limit unknown" : cause),
      badge(gpu ? `estimated for ${gpu}` : "estimated", undefined, help),
    ),
    h("p", null, prose(verdict.message)),
    h("div", { class: "finding-links small" }, placeLinks(page, verdict)),
    (estimate !== null || floor !== null) &&
      h(
        "p",
        { class: "small" },
        estimate !== null && `About ${formatTime(estimate)}. `,
        floor !== null && ["No build of this work beats ", h("strong", null, formatTime(floor)), "."],
      ),
    note(guesses(verdict)),
  );
}

/** @param {KernelPage} page */
export async function install(page) {
  const base = /** @type {const} */ (`/kernels/${page.kernel.id}`);
  const head = page.addOverview({ id: "verdict", order: 10 }).element;
  const behind = page.addOverview({ id: "verdict-figures", order: 20 }).element;
  const [form, nextSignal] = [new LaunchForm(), latestOnly()];
  /** @type {string | null} */
  let gpu = null;

  /** @param {Verdict} verdict */
  function launchSection(verdict) {
    const options = verdict.gpus.map((name) => h("option", { selected: name === verdict.gpu }, name));
    const choice = h("select", { name: "gpu" }, verdict.gpu ? null : h("option"), options);
    choice.addEventListener("change", () => {
      gpu = choice.value || null;
      judge();
    });
    const gist = [verdict.gpu, verdict.grid && `grid ${verdict.grid.join(" × ")}`].filter(Boolean).join(", ");
    return section("Launch", gist, () => [
      form.draw(verdict, "Judge", judge, h("label", { class: "field" }, h("span", null, "GPU"), choice)),
      verdict.assumptions.length > 0 && note(`Assumed: ${verdict.assumptions.join(" ")}`),
    ]);
  }

  async function judge() {
    const signal = AbortSignal.any([nextSignal(), page.signal]);
    head.setAttribute("aria-busy", "true");
    try {
      const launch = form.overrides();
      const verdict = await post(`${base}/verdict`, { ...launch, gpu }, { signal });
      const focused = behind.contains(document.activeElement) && document.activeElement?.getAttribute("name");
      fill(head, card(page, verdict));
      fill(behind, launchSection(verdict), figures(verdict));
      if (focused)
        /** @type {HTMLElement?} */ (behind.querySelector(`[name="${CSS.escape(focused)}"]`))?.focus();
      findingList(page).setVerdict(verdict);
      head.removeAttribute("aria-busy");
      // Only sizes that somebody gave can show that an access is out of bounds.
      const isReal = verdict.grid !== null && !verdict.guessed.includes("grid");
      const plan = isReal ? await post(`${base}/launch-plan`, launch, { signal }) : null;
      findingList(page).setLaunchFaults(plan?.findings ?? []);
    } catch (error) {
      if (isAbort(error)) return;
      head.removeAttribute("aria-busy");
      fill(head, failedState("There is no verdict.", error, judge));
    }
  }

  fill(head, loadingState("Working out what limits it…"));
  page.onLinksChange(judge); // a matching recompile brings a dump's shared-memory size
  await styles;
  judge();
}
