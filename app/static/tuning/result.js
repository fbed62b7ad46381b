/** One sweep: its conclusion, the config to paste, the plot and the table. */

/** @import { Tuning } from "../lib/schema.js" */

import { note } from "../findings/parts.js";
import { fill, h } from "../lib/dom.js";
import { CandidatePlot } from "./plot.js";
import { CandidateTable, copyButton } from "./table.js";

export class TuningView {
  element = h("div", { class: "stack tuning" });
  /** @type {Tuning | undefined} */
  tuning;
  #head = h("div", { class: "stack tight" });
  #notes = h("div", { class: "stack tight" });

  /** @param {string} kernelId */
  constructor(kernelId) {
    this.table = new CandidateTable(kernelId);
    this.plot = new CandidatePlot((row) => this.table.reveal(row));
    fill(this.element, this.#head, this.plot.element, this.table.element, this.#notes);
    this.element.hidden = true;
  }

  /** @param {Tuning | undefined} tuning */
  show(tuning) {
    // A poll often brings nothing new, and drawing again would lose a click that is under way.
    const gist = (/** @type {Tuning | undefined} */ each) =>
      `${each?.id} ${each?.ended} ${each?.candidates.length}`;
    const isNew = gist(tuning) !== gist(this.tuning);
    this.tuning = tuning;
    this.element.hidden = !tuning;
    if (!tuning || !isNew) return;
    const { winner, message, ended, original } = tuning;
    fill(
      this.#head,
      ended && h("p", { class: `callout ${winner ? "good" : ""}`, role: "status" }, message),
      winner?.config &&
        h(
          "div",
          { class: "tune-config" },
          h("pre", { class: "grow" }, winner.config),
          copyButton(winner.config),
        ),
      winner &&
        !winner.config &&
        note("No config gives these layouts. Open its kernel to use it in your program."),
      winner && `${winner.grid}` !== `${original.grid}` && note(`Its grid is ${winner.grid.join(" × ")}.`),
    );
    this.plot.show(tuning);
    this.table.show(tuning);
    fill(this.#notes, note(launchOf(tuning)), tuning.notes.map(note));
  }
}

/** @param {Tuning} tuning */
function launchOf({ target, gpu, scalars, original }) {
  const values = Object.entries(scalars).map(([name, value]) => `${name}=${value}`);
  const launch = [original.grid && `a grid of ${original.grid.join(" × ")}`, ...values].filter(Boolean);
  return `Built for ${target}${gpu ? `, and timed on ${gpu}` : ""}. The original's launch has ${launch.join(", ")}.`;
}
