/** The maps on show as one SVG image, each in the view, colours and slice that it has. */

/** @import { Viewer } from "./viewer.js" */

import { svg } from "../lib/dom.js";
import { CHARACTER_WIDTH } from "./painter.js";
import { FADED, palette, UNUSED } from "./palette.js";

const MOST_CELLS = 2 ** 15;
const LINE = 18;
const MARGIN = 12;
const CAPTION_CHARACTERS = 90;

/** @param {Element | null} parent @param {string} tag @param {Record<string, string | number>} attributes */
function add(parent, tag, attributes, text = "") {
  const element = svg(tag, attributes, text.replace(/\p{Cc}/gu, " "));
  parent?.append(element);
  return element;
}

/** @param {string[]} paragraphs @param {number} [width] in characters */
function wrapped(paragraphs, width = CAPTION_CHARACTERS) {
  return paragraphs.flatMap(
    (text) => text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "g")) ?? [],
  );
}

/** @param {Element} parent @param {string[]} lines @param {number} top */
function addLines(parent, lines, top) {
  for (const [index, line] of lines.entries()) add(parent, "text", { y: top + index * LINE + 13 }, line);
}

/** @param {number} index */
function colourOf(index) {
  const channels = new Uint8Array(palette().pixels.buffer, 4 * index, 3);
  return `#${[...channels].map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** What is to be drawn of one map. A large one is cut to its top left corner. @param {Viewer} viewer */
function measured(viewer) {
  const { sheet, map, colouring, title, at } = viewer;
  let { rows, columns } = sheet;
  while (rows * columns > MOST_CELLS) {
    if (rows >= columns) rows = Math.ceil(rows / 2);
    else columns = Math.ceil(columns / 2);
  }
  const { view, thread, warp } = viewer.state;
  const caption = wrapped(
    [
      `${title ? `${title}: ` : ""}${map.shape.join("x")}, ${map.data.encoding}`,
      map.data.summary,
      ...map.data.notes,
      sheet.caption,
      !view && at.length > 2 && `This is the slice through [${at.join(", ")}].`,
      (thread ?? warp) && `${thread ? "Thread" : "Warp"} ${thread ?? warp} is lit.`,
      viewer.alarmedCells.length > 0 && "Framed elements collide in a bank.",
      (rows < sheet.rows || columns < sheet.columns) &&
        `Only the first ${rows} rows and ${columns} columns are shown.`,
      `The colour is the ${colouring.title.toLowerCase()}:`,
    ].filter((paragraph) => typeof paragraph === "string"),
  );
  return { viewer, rows, columns, caption };
}

/** Gives the size that it took. @param {Element} group @param {ReturnType<typeof measured>} drawn @param {number} top */
function addMap(group, { viewer, rows, columns }, top) {
  const { sheet, isLit, colouring } = viewer;
  const { ink, paper, faint, text } = palette();
  let right = 0;
  for (const [index, name] of colouring.legend.entries()) {
    add(group, "rect", { x: right, y: top + 4, width: 10, height: 10, fill: colourOf(index) });
    add(group, "text", { x: right + 13, y: top + 13 }, name);
    right += Math.ceil(name.length * CHARACTER_WIDTH) + 22;
  }
  const cells = Array.from({ length: rows * columns }, (_, index) => {
    const [row, column] = [Math.floor(index / columns), index % columns];
    const element = sheet.elementAt(row, column);
    if (element < 0) return { row, column, label: "", colour: UNUSED };
    const colour = sheet.colourAt(row, column, element) + (isLit && !isLit(element) ? FADED : 0);
    return { row, column, label: sheet.label(element), colour };
  });
  const longest = cells.reduce((most, { label }) => Math.max(most, label.length), `r${columns}`.length);
  const width = Math.round(longest * CHARACTER_WIDTH) + 8;
  const left = Math.round(sheet.rowTitle(rows - 1).length * CHARACTER_WIDTH) + 6;
  const grid = add(group, "g", {
    transform: `translate(${left} ${top + 2 * LINE})`,
    "text-anchor": "middle",
  });
  const box = (/** @type {number[]} */ [row, column]) => ({
    x: column * width,
    y: row * LINE,
    width,
    height: LINE,
  });
  const [boxes, labels, axes] = [{ stroke: paper }, { class: "labels" }, { fill: faint }].map((attributes) =>
    add(grid, "g", /** @type {{}} */ (attributes)),
  );
  for (const { row, column, label, colour } of cells) {
    const [x, y] = [(column + 0.5) * width, row * LINE + 13];
    add(boxes, "rect", { ...box([row, column]), fill: colourOf(colour) });
    add(labels, "text", { x, y, fill: text[colour] }, label);
    if (!row) add(axes, "text", { x, y: -5 }, sheet.columnTitle(column));
    if (!column) add(axes, "text", { x: -6, y, "text-anchor": "end" }, sheet.rowTitle(row));
  }
  let d = "";
  for (let row = 0; row <= rows; row += sheet.major[0]) d += `M0 ${row * LINE}h${columns * width}`;
  for (let at = 0; at <= columns; at += sheet.major[1]) d += `M${at * width} 0v${rows * LINE}`;
  add(grid, "path", { d, stroke: ink });
  const alarm = getComputedStyle(viewer.element).getPropertyValue("--error");
  for (const cell of viewer.alarmedCells.filter(([row, column]) => row < rows && column < columns))
    add(grid, "rect", { ...box(cell), fill: "none", stroke: alarm, "stroke-width": 2 });
  return [Math.max(right, left + columns * width, CAPTION_CHARACTERS * CHARACTER_WIDTH), (rows + 2) * LINE];
}

/** @param {Viewer[]} viewers @param {string[]} heading what is said of them together */
export function svgOf(viewers, heading) {
  const image = add(null, "svg", { "font-family": "monospace", "font-size": 11, fill: palette().ink });
  add(image, "rect", { width: "100%", height: "100%", fill: palette().paper });
  const [maps, lines] = [viewers.map(measured), wrapped(heading)];
  addLines(add(image, "g", { transform: `translate(${MARGIN} 0)` }), lines, MARGIN);
  const top = MARGIN + (lines.length && (lines.length + 1) * LINE);
  const mapTop = top + Math.max(...maps.map(({ caption }) => caption.length)) * LINE;
  let [width, height] = [MARGIN, 0];
  for (const drawn of maps) {
    const group = add(image, "g", { transform: `translate(${width} 0)` });
    addLines(group, drawn.caption, mapTop - drawn.caption.length * LINE);
    const [across, down] = addMap(group, drawn, mapTop);
    [width, height] = [width + Math.ceil(across) + 2 * MARGIN, Math.max(height, mapTop + down + MARGIN)];
  }
  for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }))
    image.setAttribute(name, String(value));
  return new Blob([new XMLSerializer().serializeToString(image)], { type: "image/svg+xml" });
}
