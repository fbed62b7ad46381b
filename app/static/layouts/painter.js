/** Paints the visible part of a sheet. Cells become the pixels of an image, which the canvas then scales. */

/** @import { Cell, Sheet } from "./sheets.js" */

import { FADED, palette, UNUSED } from "./palette.js";

/**
 * Where the cells are. `left` and `top` are the margins for the axes; `x` and `y` are the first column and row.
 * @typedef {{left: number, top: number, width: number, height: number, cellWidth: number, cellHeight: number, x: number, y: number}} View
 */
/** @typedef {{row: number, column: number, rows: number, columns: number}} Window */

export const CHARACTER_WIDTH = 6.7;
const LABEL_HEIGHT = 12;
const LINE_OF_TWO = 10.5; // of a label and the one below it
const LABEL_SQUEEZE = 0.78; // a label may be narrowed this far to fit
const MOST_PIXELS = 2 ** 20;
const LONGEST_SIDE = 8192;

export class Painter {
  #image = document.createElement("canvas");
  #imageKey = "";

  /** @param {Sheet} sheet @param {((element: number) => boolean) | null} isLit null lights all */
  constructor(sheet, isLit) {
    this.sheet = sheet;
    this.isLit = isLit;
    const [lastRow, lastColumn] = [sheet.rows - 1, sheet.columns - 1];
    const corners = [
      sheet.elementAt(lastRow, lastColumn),
      sheet.elementAt(lastRow, 0),
      sheet.elementAt(0, lastColumn),
    ];
    const regular = sheet.sublabel ?? sheet.label;
    const lengths = corners.map((element) => regular(Math.max(0, element)).length);
    const longest = Math.max(sheet.labelLengths?.[1] ?? 0, ...lengths);
    this.labelWidth = longest * CHARACTER_WIDTH + 3;
    this.leastLabelWidth = (sheet.labelLengths?.[0] ?? longest) * CHARACTER_WIDTH + 3;
  }

  /** @param {CanvasRenderingContext2D} context @param {View} view */
  paint(context, view) {
    const { left, top, width, height } = view;
    const seen = this.#visible(view);
    context.clearRect(0, 0, left + width + 1, top + height + 1);
    context.font = palette().font;
    context.textBaseline = "middle";
    this.#paintAxes(context, view, seen);
    context.save();
    context.translate(left, top);
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    this.#paintColours(context, view, seen);
    paintLines(context, view, seen, [1, 1], palette().paper, 0.55, 5);
    paintLines(context, view, seen, this.sheet.minor, palette().ink, 0.3, 12);
    paintLines(context, view, seen, this.sheet.major, palette().ink, 0.9, 8);
    if (Math.min(view.cellWidth, view.cellHeight) >= LABEL_HEIGHT) this.#paintDetails(context, view, seen);
    context.restore();
  }

  /** @param {View} view @returns {Window} */
  #visible({ x, y, width, height, cellWidth, cellHeight }) {
    const [row, column] = [Math.floor(y), Math.floor(x)];
    return {
      row,
      column,
      rows: Math.min(this.sheet.rows, Math.ceil(y + height / cellHeight)) - row,
      columns: Math.min(this.sheet.columns, Math.ceil(x + width / cellWidth)) - column,
    };
  }

  /** @param {number} row @param {number} column */
  #colourAt(row, column) {
    const element = this.sheet.elementAt(row, column);
    if (element < 0) return UNUSED;
    const colour = this.sheet.colourAt(row, column, element);
    return this.isLit && !this.isLit(element) ? colour + FADED : colour;
  }

  /** @param {CanvasRenderingContext2D} context @param {View} view @param {Window} seen */
  #paintColours(context, view, seen) {
    const { rows, columns } = this.sheet;
    // An image of the whole sheet serves every zoom. A larger sheet is sampled where it is seen.
    const fits = rows * columns <= MOST_PIXELS && Math.max(rows, columns) <= LONGEST_SIDE;
    const held = fits ? { row: 0, column: 0, rows, columns } : seen;
    const key = `${palette().paper} ${Object.values(held)}`;
    if (key !== this.#imageKey) this.#render(held, fits ? LONGEST_SIDE : Math.sqrt(MOST_PIXELS));
    this.#imageKey = key;
    const [across, down] = [this.#image.width / held.columns, this.#image.height / held.rows];
    context.imageSmoothingEnabled = Math.max(view.cellWidth, view.cellHeight) * devicePixelRatio < 1;
    context.drawImage(
      this.#image,
      (seen.column - held.column) * across,
      (seen.row - held.row) * down,
      seen.columns * across,
      seen.rows * down,
      (seen.column - view.x) * view.cellWidth,
      (seen.row - view.y) * view.cellHeight,
      seen.columns * view.cellWidth,
      seen.rows * view.cellHeight,
    );
  }

  /** @param {Window} held @param {number} side the most pixels in each direction */
  #render(held, side) {
    // An odd stride, since patterns repeat at powers of two and an even one would miss whole warps.
    const [down, across] = [held.rows, held.columns].map((count) => Math.ceil(count / side) | 1);
    const image = new ImageData(Math.ceil(held.columns / across), Math.ceil(held.rows / down));
    const [pixels, colours] = [new Uint32Array(image.data.buffer), palette().pixels];
    let at = 0;
    for (let row = held.row; row < held.row + held.rows; row += down) {
      for (let column = held.column; column < held.column + held.columns; column += across) {
        pixels[at++] = colours[this.#colourAt(row, column)];
      }
    }
    Object.assign(this.#image, { width: image.width, height: image.height });
    this.#image.getContext("2d")?.putImageData(image, 0, 0);
  }

  /** Labels once they fit, and the corner that marks a copy. @param {CanvasRenderingContext2D} context @param {View} view @param {Window} seen */
  #paintDetails(context, { x, y, cellWidth, cellHeight }, seen) {
    const { sheet } = this;
    const labelled = cellWidth >= this.leastLabelWidth * LABEL_SQUEEZE;
    if (!labelled && !sheet.marksCopies) return;
    const corners = new Path2D();
    const holdsTwo = cellHeight >= 2 * LINE_OF_TWO && cellWidth >= this.labelWidth * LABEL_SQUEEZE;
    const sublabel = holdsTwo ? sheet.sublabel : undefined;
    const room = Math.round((cellWidth - 3) / CHARACTER_WIDTH);
    const { text, ink } = palette();
    context.textAlign = "center";
    for (let row = seen.row; row < seen.row + seen.rows; row++) {
      for (let column = seen.column; column < seen.column + seen.columns; column++) {
        const [right, top] = [(column + 1 - x) * cellWidth, (row - y) * cellHeight];
        const element = sheet.elementAt(row, column);
        if (sheet.marksCopies) {
          corners.moveTo(right - 4, top);
          corners.lineTo(right, top);
          corners.lineTo(right, top + 4);
        }
        if (!labelled || element < 0) continue;
        context.fillStyle = text[this.#colourAt(row, column)];
        const [centre, middle] = [right - cellWidth / 2, top + cellHeight / 2 + 1];
        const shift = sublabel ? LINE_OF_TWO / 2 : 0;
        context.fillText(sheet.label(element, room), centre, middle - shift, cellWidth - 2);
        if (!sublabel) continue;
        context.globalAlpha = 0.65;
        context.fillText(sublabel(element), centre, middle + shift, cellWidth - 2);
        context.globalAlpha = 1;
      }
    }
    context.globalAlpha = 0.6;
    context.fillStyle = ink;
    context.fill(corners);
  }

  /** @param {CanvasRenderingContext2D} context @param {View} view @param {Window} seen */
  #paintAxes(context, { left, top, width, height, x, y, cellWidth, cellHeight }, seen) {
    const { sheet } = this;
    context.fillStyle = palette().faint;
    context.textAlign = "right";
    for (const row of ticks(seen.row, seen.rows, (LABEL_HEIGHT + 2) / cellHeight)) {
      const middle = (row + 0.5 - y) * cellHeight;
      if (middle >= 0 && middle < height - 4)
        context.fillText(sheet.rowTitle(row), left - 4, top + Math.max(5, middle));
    }
    context.textAlign = "center";
    const titleWidth = (String(sheet.columns).length + 1) * CHARACTER_WIDTH + 6;
    for (const column of ticks(seen.column, seen.columns, titleWidth / cellWidth)) {
      const middle = (column + 0.5 - x) * cellWidth;
      if (middle >= 0 && middle < width - 4)
        context.fillText(sheet.columnTitle(column), left + middle, top / 2);
    }
  }
}

/** Multiples of the first power of two that is at least `apart`. @param {number} first @param {number} count @param {number} apart */
function* ticks(first, count, apart) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(apart)));
  for (let tick = Math.ceil(first / step) * step; tick < first + count; tick += step) yield tick;
}

/**
 * Lines between blocks of cells, left out where they would be closer than `closest` pixels.
 * @param {CanvasRenderingContext2D} context @param {View} view @param {Window} seen @param {Cell} period
 * @param {string} colour @param {number} opacity @param {number} closest
 */
function paintLines(context, view, seen, [rows, columns], colour, opacity, closest) {
  context.fillStyle = colour;
  context.globalAlpha = opacity;
  if (rows * view.cellHeight >= closest) {
    for (const row of ticks(seen.row, seen.rows, rows)) {
      if (row) context.fillRect(0, Math.round((row - view.y) * view.cellHeight - 0.5), view.width, 1);
    }
  }
  if (columns * view.cellWidth >= closest) {
    for (const column of ticks(seen.column, seen.columns, columns)) {
      if (column) context.fillRect(Math.round((column - view.x) * view.cellWidth - 0.5), 0, 1, view.height);
    }
  }
  context.globalAlpha = 1;
}
