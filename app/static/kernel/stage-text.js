/** One stage's text on the server, fetched a block of lines at a time. */

/** @import { Outline } from "../lib/schema.js" */
/** @import { Token } from "../lib/tokens.js" */
/** @import { Place, Selection } from "./places.js" */

import { apiUrl, get, getText } from "../lib/api.js";
import { textOf } from "../lib/tokens.js";
import { display } from "./display.js";
import { Emitter } from "./emitter.js";
import { textId } from "./places.js";
import { baseKind } from "./shown-line.js";

const BLOCK = 32;
const BLOCKS_PER_REQUEST = 16;

export class StageText {
  /** @type {Emitter<[]>} */
  arrived = new Emitter();
  /** @type {Map<number, Token[]>} */
  #lines = new Map();
  /** @type {Map<number, Promise<void>>} */
  #blocks = new Map();
  /** @type {Promise<Outline> | null} */
  #outline = null;

  /** @param {string} kernelId @param {string} stage @param {number} file @param {number} [pass] for the IR after it */
  constructor(kernelId, stage, file, pass) {
    this.stage = stage;
    this.file = file;
    this.id = textId(this);
    this.route = /** @type {const} */ (`/kernels/${kernelId}/stages/${stage}`);
    this.viewRoute =
      pass === undefined ? this.route : /** @type {const} */ (`/kernels/${kernelId}/passes/${pass}`);
    this.query = stage === "python" ? { file } : {};
  }

  outline() {
    this.#outline ??= get(`${this.viewRoute}/outline`, this.query).catch((error) => {
      this.#outline = null;
      throw error;
    });
    return this.#outline;
  }

  /** Undefined until its block has come. @param {number} line */
  tokens(line) {
    return this.#lines.get(line);
  }

  /** Fetches the lines from `first` to `last` that have not been asked for yet, in as few requests as it can. @param {number} first @param {number} [last] */
  load(first, last = first) {
    const [low, high] = [first, last].map((line) => Math.floor((line - 1) / BLOCK));
    const pending = new Set();
    for (let block = low; block <= high; block++) {
      if (!this.#blocks.has(block)) {
        let count = 1;
        while (block + count <= high && count < BLOCKS_PER_REQUEST && !this.#blocks.has(block + count))
          count++;
        this.#fetch(block, count);
      }
      pending.add(this.#blocks.get(block));
    }
    return Promise.all(pending);
  }

  /** Takes lines that came with another answer. @param {Record<number, Token[]>} lines */
  receive(lines) {
    for (const [line, tokens] of Object.entries(lines)) this.#lines.set(Number(line), tokens);
    this.arrived.emit();
  }

  get loadedCount() {
    return this.#lines.size;
  }

  /** @param {number} line */
  isRequested(line) {
    return this.#lines.has(line) || this.#blocks.has(Math.floor((line - 1) / BLOCK));
  }

  /** @param {number} block @param {number} count */
  #fetch(block, count) {
    const start = block * BLOCK + 1;
    const blocks = Array.from({ length: count }, (_, index) => block + index);
    const loading = get(`${this.viewRoute}/window`, { ...this.query, start, count: count * BLOCK }).then(
      ({ lines }) => {
        for (const [index, tokens] of lines.entries()) this.#lines.set(start + index, tokens);
        this.arrived.emit();
      },
    );
    for (const each of blocks) this.#blocks.set(each, loading);
    loading.catch(() => blocks.map((each) => this.#blocks.delete(each)));
  }

  /** The tokens of a loaded line, each with its column. @param {number} line */
  placedTokens(line) {
    let next = 1;
    return (this.tokens(line) ?? []).map(([kind, text]) => {
      const column = next;
      next += text.length;
      return { kind: baseKind(kind), text, column };
    });
  }

  /** Null if the text has no such line. @param {Place} place @returns {Promise<Selection | null>} */
  async selectionAt({ line, column = null }) {
    if (line > (await this.outline()).lines) return null;
    if (!this.tokens(line)) await this.load(line);
    const token = (column && this.placedTokens(line).findLast((each) => each.column <= column)) || null;
    return { stage: this.stage, file: this.file, line, column, token, text: textOf(this.tokens(line) ?? []) };
  }

  /** By line, from 0. */
  bands() {
    return get(`${this.route}/bands`, this.query);
  }

  warnings() {
    return get(`${this.route}/warnings`, this.query);
  }

  /** @param {string} text @param {boolean} noise @param {AbortSignal} signal */
  find(text, noise, signal) {
    return get(`${this.viewRoute}/find`, { ...this.query, text, noise, compact: display.compact }, signal);
  }

  /** @param {number} line @param {string} name */
  symbol(line, name) {
    return get(`${this.route}/lines/${line}/symbol`, { name });
  }

  /** @param {number} first @param {number} last @param {boolean} noise @param {number[]} shownNoise */
  excerpt(first, last, noise, shownNoise) {
    const revealed = shownNoise.map(String);
    return getText(`${this.route}/excerpt`, { ...this.query, first, last, noise, revealed });
  }

  get downloadUrl() {
    return apiUrl(`${this.route}/text`, { ...this.query, download: true });
  }
}
