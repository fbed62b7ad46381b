/** The picture of one pass of a loop: its steps from top to bottom, and each load's flight to its wait beside them. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Loop, Step } from "../lib/schema.js" */

import { note, pythonPlace } from "../findings/parts.js";
import { h } from "../lib/dom.js";
import { plural, stageTitle } from "../lib/format.js";
import { groupBy } from "../lib/group.js";

const MOST_TRACKS = 6;

/** @typedef {{issues: number[], wait: number, laps: number, tone: string}} Track rows, and passes until the wait */

/** @param {Step} step */
function toneOf({ overlaps }) {
  return overlaps === null ? "" : overlaps ? "hidden-load" : "exposed-load";
}

/** Loads with one wait share a track. Those that the loop stands still for come first. @param {Step[]} steps */
function tracksOf(steps) {
  /** @type {Map<string, Track>} */
  const tracks = new Map();
  steps.forEach((step, row) => {
    const { waited_step: wait, waited_after: laps } = step;
    if (wait === null || laps === null) return;
    const key = `${wait} ${laps} ${step.overlaps}`;
    const track = tracks.get(key) ?? { issues: [], wait, laps, tone: toneOf(step) };
    track.issues.push(row);
    tracks.set(key, track);
  });
  const isExposed = (/** @type {Track} */ track) => Number(track.tone === "exposed-load");
  return [...tracks.values()].sort((one, other) => isExposed(other) - isExposed(one)).slice(0, MOST_TRACKS);
}

/** Whether a load is in flight at a height in rows, from this pass or an earlier one. @param {Track} track @param {number} at */
function isInFlight({ issues: [issue], wait, laps }, at) {
  if (laps === 0) return issue < at && at < wait;
  return laps > 1 || issue < at || at < wait;
}

/** @param {Track} track @param {number} row */
function trackCell(track, row) {
  const parts = [
    isInFlight(track, row - 0.5) && "above",
    isInFlight(track, row + 0.5) && "below",
    track.issues.includes(row) && "issue",
    track.wait === row && "awaited",
  ];
  return h(
    "span",
    { class: `track ${track.tone}` },
    parts.map((part) => part && h("i", { class: part })),
  );
}

/** @param {KernelPage} page @param {Step} step */
function stepLinks(page, step) {
  const { stage, line } = step.place;
  const python = pythonPlace(page, step.place);
  const title = page.placeLink({ stage, line }, step.title);
  title.title = `${stageTitle(stage)} ${step.lines.join(", ")}`;
  title.classList.add("step-title");
  const source = python && page.placeLink(python, `line ${python.line}`);
  if (source) source.title = `${step.place.source?.file}:${python.line}`;
  return { title, source };
}

/** @param {KernelPage} page @param {Step} step @param {HTMLElement[]} cells */
function stepRow(page, step, cells) {
  const { title, source } = stepLinks(page, step);
  const wait = step.waited_at;
  const detail = [step.detail, step.conditional && "in a branch"].filter(Boolean).join(", ");
  return h(
    "li",
    { class: `step ${toneOf(step)}`, "data-kind": step.kind },
    h("span", { class: "tracks", "aria-hidden": true }, cells),
    h(
      "span",
      { class: "step-words" },
      title,
      h(
        "span",
        { class: "step-detail" },
        detail && step.kind !== "load" && " · ",
        detail,
        // A wait in other warps has no track to show it.
        wait && step.waited_step === null && [". ", page.placeLink(wait, "Go to its wait")],
      ),
    ),
    source,
  );
}

/** @param {KernelPage} page @param {Loop} loop */
export function passPicture(page, loop) {
  const tracks = tracksOf(loop.steps);
  const cells = (/** @type {number} */ row) => tracks.map((track) => trackCell(track, row));
  return [
    note(loop.per_pass && `Each pass: ${loop.per_pass}.`),
    h(
      "ol",
      { class: "pass small", "aria-label": "The steps of one pass" },
      loop.steps.map((step, row) => stepRow(page, step, cells(row))),
    ),
    note(loop.steps_left_out > 0 && `${plural(loop.steps_left_out, "more step")} left out.`),
    tracks.length > 0 &&
      note(
        "A line runs from a load (●) to its wait (━), off the bottom into the next pass. " +
          "Dotted: no compute overlaps it.",
      ),
    [...groupBy(loop.stalled, ({ reason }) => reason)].map(([reason, loads]) => {
      const names = new Set(loads.map(({ buffer }) => (buffer ? `\`${buffer}\`` : "a load")));
      return note(`No overlap for ${[...names].join(", ")}. ${reason}`);
    }),
  ].flat();
}
