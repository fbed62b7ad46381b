/** Marks stretches of characters in drawn lines, without touching their elements. */

/** @typedef {"match" | "expression" | "symbol" | "token"} HighlightName */

/** @param {HighlightName} name */
function highlightNamed(name) {
  const highlight = CSS.highlights.get(name) ?? new Highlight();
  CSS.highlights.set(name, highlight);
  return highlight;
}

/** @param {Element} code a line's tokens @param {number} offset @returns {[Node, number]} */
export function pointAt(code, offset) {
  let left = offset;
  for (const token of code.childNodes) {
    const length = token.textContent?.length ?? 0;
    if (left < length) return [token.firstChild ?? token, left];
    left -= length;
  }
  return [code, code.childNodes.length];
}

/** The stretches that one view has marked. */
export class Highlights {
  /** @type {[Highlight, AbstractRange, Element][]} */
  #marked = [];

  clear() {
    for (const [highlight, range, code] of this.#marked.splice(0)) {
      highlight.delete(range);
      code.classList.remove("highlighted");
    }
  }

  /** @param {HighlightName} name @param {Element} code @param {number} first @param {number} end from 0 */
  add(name, code, first, end) {
    if (!CSS.highlights) return;
    const [startContainer, startOffset] = pointAt(code, first);
    const [endContainer, endOffset] = pointAt(code, end);
    const range = new StaticRange({ startContainer, startOffset, endContainer, endOffset });
    const highlight = highlightNamed(name);
    highlight.add(range);
    code.classList.add("highlighted");
    this.#marked.push([highlight, range, code]);
  }
}
