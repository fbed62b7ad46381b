/** What a view shows of a line, and where the file's columns stand in that. */

/** @import { Token } from "../lib/tokens.js" */

/**
 * @typedef {object} Piece a token as it is drawn
 * @property {string} kind
 * @property {string} text
 * @property {number} column in the file, from 1
 * @property {number} width in the file
 */

/** @typedef {{quiet: boolean, compact: boolean, indent: number}} Setting `quiet` hides noise and `indent` spaces */

const DEEPEST_HANG = 6; // of code.css
/** @type {Record<string, string>} */
const QUIETENED = { noise: "", padding: " ", repeat: ", …" };

/** @param {string} text */
const leadingSpaces = (text) => text.search(/[^ ]|$/);

/** A kind may have further words: see app/web/views/compacting.py. @param {string} kind */
export const baseKind = (kind) => kind.split(" ", 1)[0];

/** Tokens that do not show are left out. @param {Token[]} tokens @param {Setting} setting */
export function piecesOf(tokens, { quiet, compact, indent }) {
  /** @type {Piece[]} */
  const pieces = [];
  let next = 1;
  for (const [kind, written] of tokens) {
    const cut = quiet && next === 1 ? Math.min(indent, leadingSpaces(written)) : 0;
    let text = (quiet ? QUIETENED[kind] : null) ?? written.slice(cut);
    if (compact && kind.includes(" fold")) text = "";
    else if (compact && kind.includes(" gap")) text = " ";
    if (text) pieces.push({ kind: baseKind(kind), text, column: next + cut, width: written.length - cut });
    next += written.length;
  }
  return pieces;
}

/** The pieces that start within so many columns. @param {Piece[]} pieces @param {number} columns */
export function beginning(pieces, columns) {
  let [count, width] = [0, 0];
  for (; count < pieces.length && width < columns; count++) width += pieces[count].text.length;
  return pieces.slice(0, count);
}

/** How far the further rows of a wrapped line are indented, in steps. @param {Piece[]} pieces */
export function hangOf(pieces) {
  return Math.min(DEEPEST_HANG, Math.ceil(leadingSpaces(pieces[0]?.text ?? "") / 2));
}

/** Among the shown characters, from first to end. @param {Piece[]} pieces @param {RegExp} pattern */
export function matchesIn(pieces, pattern) {
  const shown = pieces.map(({ text }) => text).join("");
  return Array.from(shown.matchAll(pattern), ({ 0: match, index }) => [index, index + match.length]);
}

/** How many shown characters stand before a column of the file. @param {Piece[]} pieces @param {number} column */
export function offsetOf(pieces, column) {
  let offset = 0;
  for (const { text, column: start, width } of pieces) {
    if (column < start + width) return offset + Math.max(0, Math.min(column - start, text.length));
    offset += text.length;
  }
  return offset;
}

/** The reverse. @param {Piece[]} pieces @param {number} offset */
export function columnOf(pieces, offset) {
  let left = offset;
  for (const { text, column } of pieces) {
    if (left < text.length) return column + left;
    left -= text.length;
  }
  return Infinity;
}

/** The whole text of the compacted type at a column, if there is one. @param {Token[]} tokens @param {number} column */
export function typeAt(tokens, column) {
  let next = 1;
  let type = null;
  let wasClosing = false;
  for (const [index, [kind, text]] of tokens.entries()) {
    if (wasClosing && !kind.endsWith(" closes")) {
      if (next > column) break;
      type = null;
    }
    if (type === null && next > column) break;
    if (kind.endsWith(" opens") && !tokens[index - 1]?.[0].endsWith(" opens")) type = "";
    if (type !== null) type += text;
    wasClosing = kind.endsWith(" closes");
    next += text.length;
  }
  return type;
}
