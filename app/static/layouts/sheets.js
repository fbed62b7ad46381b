/** The ways to lay a layout out on a grid, and to colour it. */

/** @import { LayoutMap, Place } from "./map.js" */

import { BANK_BYTES, BANKS, tabulated } from "./map.js";
import { COLOURS, HUES } from "./palette.js";
import { extents, placeLabel } from "./wording.js";

/** @typedef {[row: number, column: number]} Cell */

/**
 * @typedef {object} Colouring
 * @property {string} id
 * @property {string} title
 * @property {(element: number) => number} of an index into the palette
 * @property {string[]} legend the names of the first colours
 */

/**
 * One way to lay a layout out in rows and columns. An element is its row-major index in the tensor.
 * @typedef {object} Sheet
 * @property {number} rows
 * @property {number} columns
 * @property {(row: number, column: number) => number} elementAt -1 where there is none
 * @property {(element: number) => Cell[]} cellsOf
 * @property {(row: number, column: number, element: number) => number} colourAt
 * @property {(element: number, room?: number) => string} label `room` is in characters
 * @property {[least: number, most: number]} [labelLengths] where the corners do not tell them
 * @property {(element: number) => string} [sublabel] a second line, for cells that are tall enough
 * @property {(row: number) => string} rowTitle
 * @property {(column: number) => string} columnTitle
 * @property {Cell} major the period of the strong lines
 * @property {Cell} minor the period of the faint ones
 * @property {boolean} marksCopies
 * @property {string} caption
 * @property {(row: number, column: number) => Place} [placeAt] where a cell stands for one owner
 */

/**
 * What the elements hold, to lay over a map.
 * @typedef {object} Overlay
 * @property {Colouring} colouring
 * @property {(element: number, room?: number) => string} label
 * @property {[least: number, most: number]} labelLengths the room that labels need, and that they can use
 * @property {(element: number) => string} text in full, where the label is rounded
 * @property {number} [line] the elements in a line of a vector
 * @property {(element: number) => string} describe what follows an element's name: "= 1.5, masked off"
 * @property {number[]} alarmed elements to frame, so that they show however small their cells are
 */

const VECTOR_LINE = 32;
const MOST_OUTLINES = 1024;
const MOST_ROWS = 2 ** 24;

/** The two dimensions that are drawn: the last two that are longer than 1. @param {number[]} shape */
export function drawnDims(shape) {
  const dims = [...shape.keys()];
  const byPreference = [...dims.filter((dim) => shape[dim] === 1), ...dims.filter((dim) => shape[dim] > 1)];
  return byPreference.slice(-2).sort((a, b) => a - b);
}

/** @param {LayoutMap} map @returns {Colouring[]} */
export function colourings(map) {
  if (map.isBare) return [];
  /** @param {string} id @param {string} title @returns {Colouring} */
  const byInput = (id, title) => {
    const input = map.ownerInput(id);
    const legend = Array.from({ length: Math.min(map.size(id), COLOURS) }, (_, value) => String(value));
    return { id, title, of: (element) => input(element) % COLOURS, legend };
  };
  const ctas = map.size("block") > 1 ? [byInput("block", "CTA")] : [];
  if (map.data.space === "registers") {
    const [warp, lane] = [byInput("warp", "Warp"), byInput("lane", "Lane")];
    return [
      ...(map.steps.warp.some(Boolean) ? [warp, lane] : [lane, warp]),
      byInput("register", "Register"),
      ...ctas,
    ];
  }
  if (map.data.space === "tensor_memory") return [byInput("row", "Row"), byInput("col", "Column"), ...ctas];
  const offset = map.ownerInput("offset");
  // One hue for each 16 bytes, the unit in which most swizzles move.
  const bankColour = (/** @type {number} */ bank) => (bank >> 2) + (bank & 3) * HUES;
  const legend = Array.from({ length: HUES }, (_, hue) => `${4 * hue}–${4 * hue + 3}`);
  /** @type {Colouring} */
  const bank = { id: "bank", title: "Bank", of: (element) => bankColour(map.bank(offset(element))), legend };
  return [bank, unswizzledColouring(map), ...ctas];
}

/** Colours each 16 bytes of a row by where they lie in that row, so that memory shows the swizzle. @param {LayoutMap} map @returns {Colouring} */
function unswizzledColouring(map) {
  const dim = Math.max(
    0,
    map.data.bases.offset.find((basis) => basis.some(Boolean))?.findIndex(Boolean) ?? 0,
  );
  const stride = map.index(map.shape.map((_, axis) => Number(axis === dim)));
  const chunk = Math.max(1, Math.min(16 / map.elementBytes, map.shape[dim] / 2));
  const count = Math.min(HUES, map.shape[dim] / chunk);
  return {
    id: "position",
    title: map.shape.length === 2 ? ["Tensor row", "Tensor column"][dim] : `Dimension ${dim}`,
    of: (element) => Math.floor(element / stride / chunk) % count,
    legend: Array.from({ length: count }, (_, n) =>
      chunk > 1 ? `${n * chunk}–${(n + 1) * chunk - 1}` : `${n}`,
    ),
  };
}

/**
 * The tensor itself. A vector is wrapped into lines.
 * @param {LayoutMap} map @param {Colouring} colouring @param {number[]} at indices of the dimensions not drawn
 * @param {number} [line] the elements in a line of a vector
 * @returns {Sheet}
 */
export function tensorSheet(map, colouring, at, line) {
  const { shape, data } = map;
  const wrapped = shape.length === 1;
  const [down, across] = drawnDims(shape);
  const columns = wrapped
    ? Math.min(shape[0], line ?? Math.max(VECTOR_LINE, 2 ** Math.ceil(Math.log2(shape[0]) / 2)))
    : shape[across];
  const rows = wrapped ? shape[0] / columns : shape[down];
  const strideOf = (/** @type {number} */ dim) => map.index(shape.map((_, axis) => Number(axis === dim)));
  const [rowStride, columnStride] = wrapped ? [columns, 1] : [strideOf(down), strideOf(across)];
  const origin = map.index(shape.map((_, dim) => (dim === down || dim === across ? 0 : at[dim])));
  const inRegisters = data.space === "registers";
  /** @param {number[]} tile @returns {Cell} */
  const period = (tile) => (wrapped ? [Math.max(1, tile[0] / columns), tile[0]] : [tile[down], tile[across]]);
  const marksCopies = inRegisters && map.copies.length > 0;
  const sentences = [
    wrapped && rows > 1 && `Wrapped at ${columns} elements.`,
    data.tile.some((extent, dim) => extent < shape[dim]) &&
      `Strong lines bound the ${extents(data.tile)} tile.`,
    marksCopies && "Colour and label are the first owner's; a large cell's corner marks its copies.",
    data.space === "shared" && "Labels are offsets, in elements.",
  ];
  return {
    rows,
    columns,
    elementAt: (row, column) => origin + row * rowStride + column * columnStride,
    cellsOf(element) {
      const [row, column] = [
        Math.floor(element / rowStride) % rows,
        Math.floor(element / columnStride) % columns,
      ];
      return this.elementAt(row, column) === element ? [[row, column]] : [];
    },
    colourAt: (_row, _column, element) => colouring.of(element),
    label: (element) => placeLabel(map, map.owner(element)),
    rowTitle: (row) => String(wrapped ? row * columns : row),
    columnTitle: String,
    major: period(data.tile),
    minor: period(data.warp_tile),
    marksCopies,
    caption: sentences.filter(Boolean).join(" "),
  };
}

/** The values become the labels, and those of the layout go under them. @param {Sheet} sheet @param {LayoutMap} map @param {Overlay} overlay @returns {Sheet} */
export function overlaid(sheet, map, { label, labelLengths }) {
  const caption = sheet.caption.replace(/\b(Labels|Colour and label) are\b/, "Second labels are");
  return { ...sheet, label, labelLengths, sublabel: map.isBare ? undefined : sheet.label, caption };
}

/** The reverse: a row for each thread, or for each line of memory. Null if it has too many rows to draw.
 * @param {LayoutMap} map @param {Colouring} colouring @returns {Sheet | null} */
export function hardwareSheet(map, colouring) {
  if (map.isBare) return null;
  if (map.data.space === "shared") return memorySheet(map, colouring);
  const inRegisters = map.data.space === "registers";
  const [rowInputs, columnInput] = inRegisters
    ? [["lane", "warp", "block"], "register"]
    : [["row", "block"], "col"];
  const rows = rowInputs.reduce((product, name) => product * map.size(name), 1);
  if (rows > MOST_ROWS) return null;
  const rowPart = tabulated(rowInputs.flatMap((name) => map.steps[name] ?? []));
  const columnPart = tabulated(map.steps[columnInput]);
  const [rowGaps, columnGaps] = [map.gapBits(rowInputs[0]), map.gapBits(columnInput)];
  /** @param {number} row @param {number} column */
  const placeAt = (row, column) => {
    const place = { [columnInput]: column };
    let rest = row;
    for (const name of rowInputs)
      [place[name], rest] = [rest % map.size(name), Math.floor(rest / map.size(name))];
    return place;
  };
  const rowOf = (/** @type {Place} */ place) =>
    rowInputs.reduceRight((row, name) => row * map.size(name) + (place[name] ?? 0), 0);
  // Here each copy has a cell of its own, so it takes its own owner's colour and not the first one's.
  const [below, count] = [rowOf({ [colouring.id]: 1 }), Math.min(COLOURS, map.size(colouring.id))];
  return {
    rows,
    columns: map.size(columnInput),
    elementAt: (row, column) =>
      row & rowGaps || column & columnGaps ? -1 : rowPart(row) ^ columnPart(column),
    cellsOf: (element) =>
      map.owners(element, MOST_OUTLINES).map((place) => [rowOf(place), place[columnInput]]),
    colourAt(row, column, element) {
      if (colouring.id === columnInput) return column % COLOURS;
      return below ? Math.floor(row / below) % count : colouring.of(element);
    },
    label: (element) => map.point(element).join(","),
    rowTitle: (row) => placeLabel(map, placeAt(row, 0)).replace(/:\w+$/, ""),
    columnTitle: (column) => `${columnInput[0]}${column}`,
    major: [inRegisters ? map.size("lane") : 32, Infinity],
    minor: [Infinity, Infinity],
    marksCopies: false,
    caption: inRegisters
      ? "A row for each thread and a column for each register. Labels are elements."
      : "Rows and columns of tensor memory. Labels are elements, and grey is unused.",
    placeAt,
  };
}

/** One CTA's shared memory, in lines of 128 bytes, so that a bank is a column. @param {LayoutMap} map @param {Colouring} colouring @returns {Sheet} */
function memorySheet(map, colouring) {
  const columns = (BANKS * BANK_BYTES) / map.elementBytes;
  const [offsets, gaps] = [map.size("offset"), map.gapBits("offset")];
  const elementOf = tabulated(map.steps.offset);
  /** The offset stored in a slot, or -1 for padding. @param {number} slot */
  const offsetIn = (slot) => {
    if (!map.data.padding.length) return slot < offsets ? slot : -1;
    let offset = 0;
    for (let step = offsets >> 1; step; step >>= 1) if (map.padded(offset + step) <= slot) offset += step;
    return map.padded(offset) === slot ? offset : -1;
  };
  const perBank = BANK_BYTES / map.elementBytes;
  return {
    rows: Math.floor(map.padded(offsets - 1) / columns) + 1,
    columns,
    elementAt(row, column) {
      const offset = offsetIn(row * columns + column);
      return offset < 0 || offset & gaps ? -1 : elementOf(offset);
    },
    cellsOf(element) {
      const { offset, block } = map.owner(element);
      const slot = map.padded(offset);
      return block ? [] : [[Math.floor(slot / columns), slot % columns]];
    },
    colourAt: (_row, _column, element) => colouring.of(element),
    label: (element) => map.point(element).join(","),
    rowTitle: (row) => String(row * BANKS * BANK_BYTES),
    columnTitle: (column) => (column % perBank ? "" : String(column / perBank)),
    major: [Infinity, Infinity],
    minor: [Infinity, Math.max(1, 4 * perBank)],
    marksCopies: false,
    caption: `Byte addresses down, banks across${map.size("block") > 1 ? ", in CTA 0" : ""}. Labels are elements${
      map.data.padding.length || gaps ? ", and grey is padding" : ""
    }.`,
  };
}
