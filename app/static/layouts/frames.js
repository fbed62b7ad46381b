/** Frames around cells. They are SVG over the canvas, so that moving one repaints only its own corner. */

/** @import { View } from "./painter.js" */
/** @import { Cell } from "./sheets.js" */

const SMALLEST = 5;

export class Frames {
  element = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  /** A halo, and the frame on top of it. */
  #paths = [0, 1].map(() => document.createElementNS("http://www.w3.org/2000/svg", "path"));
  /** @type {Cell[]} */
  cells = [];

  /** @param {string} tone a class that gives the colour */
  constructor(tone) {
    this.element.setAttribute("class", `layout-frames ${tone}`);
    this.element.append(...this.#paths);
  }

  /** A frame stays visible however small its cell is. @param {View} view */
  draw({ x, y, cellWidth, cellHeight }) {
    const [width, height] = [Math.max(SMALLEST, cellWidth), Math.max(SMALLEST, cellHeight)];
    const boxes = this.cells.map(([row, column]) => {
      const [left, top] = [
        (column + 0.5 - x) * cellWidth - width / 2,
        (row + 0.5 - y) * cellHeight - height / 2,
      ];
      return `M${left} ${top}h${width}v${height}h${-width}z`;
    });
    for (const path of this.#paths) path.setAttribute("d", boxes.join(""));
  }
}
