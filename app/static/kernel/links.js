/** Asks the server which lines belong with a place, and remembers the answers. */

/** @import { Tone } from "../lib/dom.js" */
/** @import { LinkedLines } from "../lib/schema.js" */
/** @import { CodeView } from "./code-view.js" */
/** @import { Place } from "./places.js" */

import { get } from "../lib/api.js";
import { badge } from "../lib/dom.js";
import { OVERSCAN } from "../lib/virtual-list.js";
import { formatPlace } from "./places.js";

const REMEMBERED = 2000;
const MOST_ROWS = 512;
// A third of a screen's rows lie above the line, and those must cover the overscan too.
const SPARE_ROWS = 3 * OVERSCAN + 2;

/** @satisfies {Record<string, [string, Tone | null, string]>} */
const BASES = {
  exact: ["exact", "good", "Exact: the compiler or the assembler names the very line that made this code."],
  location: [
    "by location",
    null,
    "By location: these lines share a call stack and column. Several ops can share one.",
  ],
  inferred: [
    "inferred",
    "warning",
    "Inferred: no location ties these lines together, so they were matched by kind, size and order.",
  ],
  none: ["no links", null, "Nothing ties this line to that stage."],
};

/** @param {LinkedLines["basis"]} basis @param {string | null} [reason] */
export function basisBadge(basis, reason) {
  const [label, tone, meaning] = BASES[basis];
  return badge(label, tone, reason ?? meaning);
}

/** @param {LinkedLines} linked @param {{stage: string, file: number}} text */
export function linesIn(linked, { stage, file }) {
  if (stage !== "python") return linked.lines;
  const lines = linked.positions.filter((position) => position.file === file).map(({ line }) => line);
  return [...new Set(lines)].sort((a, b) => a - b);
}

export class Links {
  /** @type {Map<string, Promise<LinkedLines>>} */
  #answers = new Map();
  /** The pairs of stages that the server has linked before, and so answers at once. @type {Set<string>} */
  #warm = new Set();
  /** Requests that have yet to leave, by place. @type {Map<string, {to: string[], reply: Promise<Record<string, LinkedLines>>}>} */
  #gathering = new Map();

  /** @param {string} kernelId @param {() => CodeView[]} views those on show */
  constructor(kernelId, views) {
    this.kernelId = kernelId;
    this.views = views;
  }

  /** @param {Place} place @param {string} to a stage */
  from(place, to) {
    const key = `${formatPlace(this.#narrowed(place))} ${to}`;
    let answer = this.#answers.get(key);
    if (!answer) {
      if (this.#answers.size >= REMEMBERED) this.#answers.clear();
      answer = this.#ask(this.#narrowed(place), to);
      answer.catch(() => this.#answers.delete(key));
      this.#answers.set(key, answer);
    }
    return answer;
  }

  /** Only in Python does the column matter. @param {Place} place */
  #narrowed(place) {
    return place.stage === "python" ? place : { stage: place.stage, line: place.line };
  }

  /** The panes share one request, except that a stage which may be slow never holds up the others. @param {Place} place @param {string} to */
  async #ask(place, to) {
    const pair = `${place.stage} ${to}`;
    const reply = await (this.#warm.has(pair) ? this.#gather(place, to) : this.#request(place, [to]));
    this.#warm.add(pair);
    return reply[to];
  }

  /** @param {Place} place @param {string} to */
  #gather(place, to) {
    const key = formatPlace(place);
    let request = this.#gathering.get(key);
    if (!request) {
      const stages = /** @type {string[]} */ ([]);
      const reply = Promise.resolve().then(() => {
        this.#gathering.delete(key);
        return this.#request(place, stages);
      });
      request = { to: stages, reply };
      this.#gathering.set(key, request);
    }
    request.to.push(to);
    return request.reply;
  }

  /**
   * The lines that a pane would jump to come with the links, which spares a second round trip.
   * @param {Place} place @param {string[]} to @returns {Promise<Record<string, LinkedLines>>}
   */
  async #request({ stage, line, file, column }, to) {
    const jumping = this.views().filter(
      ({ text, outline }) =>
        to.includes(text.stage) &&
        ![stage, "python"].includes(text.stage) &&
        text.loadedCount < outline.lines,
    );
    const screen = jumping.map(({ text }) => text.stage);
    const rows = Math.min(
      MOST_ROWS,
      Math.max(1, ...jumping.map(({ list }) => list.visibleCount + SPARE_ROWS)),
    );
    const query = { to, file, column, screen, rows };
    const reply = await get(`/kernels/${this.kernelId}/stages/${stage}/lines/${line}/linked`, query);
    for (const { text } of jumping) {
      text.receive(reply[text.stage].screen);
      reply[text.stage].screen = {}; // answers are remembered, and these lines are held already
    }
    return reply;
  }
}
