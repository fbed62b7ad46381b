/** A sheet on a canvas, with zoom, panning, and a cursor for the mouse and the keyboard. */

/** @import { View } from "./painter.js" */
/** @import { Cell, Sheet } from "./sheets.js" */

import { h } from "../lib/dom.js";
import { Frames } from "./frames.js";
import { CHARACTER_WIDTH, Painter } from "./painter.js";
import { darkMode } from "./palette.js";

const AXIS_HEIGHT = 16;
const TALLEST_CELL = 22;
const TALLEST_CELL_OF_TWO_LINES = 30;
const NARROWEST_MAP = 320;
const DRAG_THRESHOLD = 4;
/** @type {Record<string, Cell>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const clamp = (/** @type {number} */ value, /** @type {number} */ low, /** @type {number} */ high) =>
  Math.max(low, Math.min(high, value));

// One listener serves the grids that are on the page, so that those taken off it can be collected.
/** @type {WeakMap<Element, () => void>} */
const refitters = new WeakMap();
function refitAll() {
  for (const element of document.querySelectorAll(".layout-grid")) refitters.get(element)?.();
}
darkMode.addEventListener("change", refitAll);
addEventListener("resize", refitAll);

export class Grid {
  #picture = h("canvas", { "aria-hidden": true });
  #alarmed = new Frames("alarmed");
  #framed = new Frames("pointed");
  #surface = h(
    "div",
    {
      class: "layout-cells",
      tabindex: 0,
      role: "application",
      "aria-label": "Layout map. Arrow keys move, Enter chooses a thread, plus and minus zoom.",
    },
    this.#alarmed.element,
    this.#framed.element,
  );
  element = h("div", { class: "layout-grid" }, this.#picture, this.#surface);
  /** @type {View} */
  #view = { left: 0, top: AXIS_HEIGHT, width: 0, height: 0, cellWidth: 1, cellHeight: 1, x: 0, y: 0 };
  #fitted = { width: 1, height: 1 };
  #zoom = 1;
  #frame = 0;
  /** @type {Cell | null} */
  #cursor = null;
  #painter;

  /**
   * @param {Sheet} sheet
   * @param {{hover: (cell: Cell | null) => void, choose: (cell: Cell | null) => void}} listeners
   */
  constructor(sheet, listeners) {
    this.#painter = new Painter(sheet, null);
    this.listeners = listeners;
    // The grid sets its own height, so it watches a line that has only its width.
    const ruler = h("div");
    this.element.append(ruler);
    new ResizeObserver(() => this.#fit()).observe(ruler);
    refitters.set(this.element, () => this.#fit());
    this.#listen();
  }

  /** The zoom stays if the size does. @param {Sheet} sheet @param {((element: number) => boolean) | null} isLit @param {Cell[]} alarmed */
  show(sheet, isLit, alarmed) {
    const { rows, columns } = this.#painter.sheet;
    if (rows !== sheet.rows || columns !== sheet.columns) [this.#zoom, this.#cursor] = [1, null];
    [this.#painter, this.#alarmed.cells, this.#framed.cells] = [new Painter(sheet, isLit), alarmed, []];
    this.#fit();
  }

  /** Frames cells, and brings the first into view. @param {Cell[]} cells @param {boolean} reveal */
  frame(cells, reveal) {
    this.#framed.cells = cells;
    if (reveal && cells.length) this.#reveal(cells[0]);
    this.#framed.draw(this.#view);
  }

  /** Keeps the cell under a point of the map still; by default its top left. @param {number} factor @param {number} [px] @param {number} [py] */
  zoomBy(factor, px = 0, py = 0) {
    const view = this.#view;
    const [column, row] = [view.x + px / view.cellWidth, view.y + py / view.cellHeight];
    const before = this.#zoom;
    const widest = Math.max(this.#fitted.width, this.#painter.labelWidth + 10);
    const deepest = Math.max(widest / this.#fitted.width, this.#tallestCell / this.#fitted.height);
    this.#zoom = clamp(before * factor, 1, deepest);
    view.cellWidth = Math.min(widest, this.#fitted.width * this.#zoom);
    view.cellHeight = Math.min(this.#tallestCell, this.#fitted.height * this.#zoom);
    view.width = Math.min(this.element.clientWidth - view.left, view.cellWidth * this.#painter.sheet.columns);
    this.#scrollTo(column - px / view.cellWidth, row - py / view.cellHeight);
    return this.#zoom !== before;
  }

  /** Gives the keyboard to the map, with its cursor on a cell. @param {Cell} [cell] by default, where it was */
  focus(cell) {
    this.#surface.focus();
    this.#moveCursor(cell ?? this.#cursor ?? [Math.ceil(this.#view.y), Math.ceil(this.#view.x)]);
  }

  get #tallestCell() {
    return this.#painter.sheet.sublabel ? TALLEST_CELL_OF_TWO_LINES : TALLEST_CELL;
  }

  #repaint() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const view = this.#view;
    if (view.width <= 0) return;
    for (const side of /** @type {const} */ (["left", "top", "width", "height"]))
      this.#surface.style[side] = `${view[side]}px`;
    this.#painter.paint(sized(this.#picture, view.left + view.width, view.top + view.height), view);
    for (const frames of [this.#alarmed, this.#framed]) frames.draw(view);
    this.element.dataset.zoom = this.#zoom.toFixed(2);
  }

  /** Cells stretch to fill the room, so that a narrow tensor is not a sliver. */
  #fit() {
    const { sheet, labelWidth } = this.#painter;
    const view = this.#view;
    view.left = Math.ceil(sheet.rowTitle(sheet.rows - 1).length * CHARACTER_WIDTH) + 6;
    const room = this.element.clientWidth - view.left;
    if (room <= 0) return;
    const tallest = Number.parseFloat(getComputedStyle(this.element).maxHeight) - AXIS_HEIGHT;
    const height = Math.min(this.#tallestCell, tallest / sheet.rows);
    const natural = Math.max((labelWidth / 10) * height, NARROWEST_MAP / sheet.columns);
    this.#fitted = { width: Math.min(room / sheet.columns, labelWidth + 16, natural), height };
    view.height = height * sheet.rows;
    this.element.style.height = `${Math.ceil(view.top + view.height)}px`;
    this.zoomBy(1);
    this.#repaint();
  }

  /** @param {number} x @param {number} y */
  #scrollTo(x, y) {
    const [view, { rows, columns }] = [this.#view, this.#painter.sheet];
    view.x = clamp(x, 0, columns - view.width / view.cellWidth);
    view.y = clamp(y, 0, rows - view.height / view.cellHeight);
    this.#frame ||= requestAnimationFrame(() => this.#repaint());
  }

  /** @param {Cell} cell */
  #reveal([row, column]) {
    const { x, y, width, height, cellWidth, cellHeight } = this.#view;
    const toX = clamp(x, column + 1 - width / cellWidth, column);
    const toY = clamp(y, row + 1 - height / cellHeight, row);
    if (Math.abs(toX - x) + Math.abs(toY - y) > 1e-6) this.#scrollTo(toX, toY);
  }

  /** @param {Cell | null} cell */
  #moveCursor(cell) {
    if (String(cell) === String(this.#cursor)) return;
    const { rows, columns } = this.#painter.sheet;
    this.#cursor = cell && [clamp(cell[0], 0, rows - 1), clamp(cell[1], 0, columns - 1)];
    this.listeners.hover(this.#cursor);
  }

  /** @param {MouseEvent} event */
  #pointAt({ offsetX, offsetY }) {
    const { x, y, cellWidth, cellHeight } = this.#view;
    this.#moveCursor([Math.floor(y + offsetY / cellHeight), Math.floor(x + offsetX / cellWidth)]);
  }

  #listen() {
    const surface = this.#surface;
    /** @type {{clientX: number, clientY: number, x: number, y: number, moved: boolean} | null} */
    let drag = null;
    surface.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      drag = {
        clientX: event.clientX,
        clientY: event.clientY,
        x: this.#view.x,
        y: this.#view.y,
        moved: false,
      };
      surface.setPointerCapture(event.pointerId);
      this.#pointAt(event);
    });
    surface.addEventListener("pointermove", (event) => {
      if (!drag) return this.#pointAt(event);
      const [dx, dy] = [event.clientX - drag.clientX, event.clientY - drag.clientY];
      drag.moved ||= Math.hypot(dx, dy) > DRAG_THRESHOLD;
      if (drag.moved) this.#scrollTo(drag.x - dx / this.#view.cellWidth, drag.y - dy / this.#view.cellHeight);
    });
    surface.addEventListener("pointerup", () => drag && !drag.moved && this.listeners.choose(this.#cursor));
    surface.addEventListener("lostpointercapture", () => {
      drag = null;
    });
    surface.addEventListener("pointerleave", () => this.#moveCursor(null));
    const wheel = (/** @type {WheelEvent} */ event) => {
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * 30;
      // Where there is nothing further to zoom out, the wheel scrolls the page as usual.
      const zoomed = this.zoomBy(2 ** (-pixels / (event.ctrlKey ? 60 : 240)), event.offsetX, event.offsetY);
      if (zoomed || event.ctrlKey || this.#zoom > 1) event.preventDefault();
    };
    surface.addEventListener("wheel", wheel, { passive: false });
    surface.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || !this.#press(event.key)) return;
      event.preventDefault();
      event.stopPropagation();
    });
  }

  /** True if the key is the grid's. @param {string} key */
  #press(key) {
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[key];
    if (key in ARROWS) {
      const [row, column] = this.#cursor ?? [Math.ceil(this.#view.y), Math.ceil(this.#view.x)];
      const [down, across] = this.#cursor ? ARROWS[key] : [0, 0];
      this.#moveCursor([row + down, column + across]);
    } else if (factor !== undefined) this.zoomBy(factor);
    else if (key === "Enter" || key === " ") this.listeners.choose(this.#cursor);
    else return false;
    if (this.#cursor) this.#reveal(this.#cursor);
    return true;
  }
}

/** A canvas's context, drawing in CSS pixels at the screen's resolution. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function sized(canvas, width, height) {
  const [across, down] = [width, height].map((length) => Math.ceil(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down || !canvas.style.width) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, {
      width: `${across / devicePixelRatio}px`,
      height: `${down / devicePixelRatio}px`,
    });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  return context;
}
