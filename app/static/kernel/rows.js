/** Which line of the file each row of a view shows. */

/** @import { Outline } from "../lib/schema.js" */

export class Rows {
  /** A line's number, or its negative for the note that follows it. @type {number[]} */
  #entries = [];
  #noise;

  /**
   * @param {Outline} outline
   * @param {boolean} showNoise
   * @param {Set<number>} revealed lines that show even though they are noise
   * @param {Set<number>} noted lines with a note under them
   */
  constructor(outline, showNoise, revealed, noted) {
    const hidden = new Uint8Array(outline.lines + 1);
    if (!showNoise || !outline.available)
      for (const [first, last] of outline.noise) hidden.fill(1, first, last + 1);
    this.#noise = hidden;
    for (let line = 1; line <= outline.lines; line++) {
      if (!hidden[line] || revealed.has(line) || noted.has(line)) this.#entries.push(line);
      if (noted.has(line)) this.#entries.push(-line);
    }
  }

  get count() {
    return this.#entries.length;
  }

  /** The line of the nearest row that exists. @param {number} row */
  lineAt(row) {
    return Math.abs(this.#entries[Math.max(0, Math.min(this.count - 1, row))] ?? 1);
  }

  /** Whether the line is hidden unless something reveals it. @param {number} line */
  isNoise(line) {
    return this.#noise[line] === 1;
  }

  /** @param {number} row */
  isNote(row) {
    return this.#entries[row] < 0;
  }

  /** The row of a line, or of the next line that shows. @param {number} line */
  rowOf(line) {
    let [low, high] = [0, this.count - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (Math.abs(this.#entries[middle]) < line) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {number} line */
  shows(line) {
    return this.#entries[this.rowOf(line)] === line;
  }

  /** The line that is some rows away. @param {number} line @param {number} distance */
  step(line, distance) {
    const row = this.rowOf(line) + distance;
    return this.lineAt(distance > 0 && this.isNote(row) ? row + 1 : row);
  }
}
