/** A verdict as a card, whether it was estimated or measured. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Verdict } from "../lib/schema.js" */

import { note, pythonPlace } from "../findings/parts.js";
import { tryButtons } from "../findings/trials.js";
import { badge, h, prose } from "../lib/dom.js";
import { formatTime } from "./figures.js";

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

/** @param {KernelPage} page @param {Verdict} verdict @param {...Child} more */
export function verdictCard(page, verdict, ...more) {
  const { cause, is_flaw: isFlaw, estimated_us: estimate, floor_us: floor, gpu } = verdict;
  const tone = isFlaw ? "warning" : cause === "unknown" ? "" : "info";
  const label =
    verdict.basis === "measured"
      ? badge("measured", "good", "From Nsight Compute's counters and samples.")
      : badge(
          gpu ? `estimated for ${gpu}` : "estimated",
          undefined,
          "From a model of the GPU. Nothing was run.",
        );
  return h(
    "article",
    { class: `verdict finding callout ${tone}`, "data-cause": cause, "data-basis": verdict.basis },
    h(
      "div",
      { class: "fact-head" },
      h("strong", { class: "grow" }, cause === "unknown" ? "Limit unknown" : cause),
      label,
    ),
    h("p", null, prose(verdict.message)),
    tryButtons(page, verdict.trials),
    h("div", { class: "finding-links small" }, placeLinks(page, verdict)),
    (estimate !== null || floor !== null) &&
      h(
        "p",
        { class: "small" },
        estimate !== null && `About ${formatTime(estimate)}. `,
        floor !== null && ["No build of this work beats ", h("strong", null, formatTime(floor)), "."],
      ),
    verdict.measured_us !== null &&
      h("p", { class: "small" }, h("strong", null, formatTime(verdict.measured_us)), gpu && ` on ${gpu}.`),
    note(guesses(verdict)),
    ...more,
  );
}
