/** One layout: its sentence, its map, and the controls for both. */

/** @import { LayoutMap as LayoutData } from "../lib/schema.js" */
/** @import { Place } from "./map.js" */
/** @import { Cell, Colouring, Overlay } from "./sheets.js" */

import { fill, h, loadStyles } from "../lib/dom.js";
import { Grid } from "./grid.js";
import { LayoutMap } from "./map.js";
import { describeElement, legendOf, registerList } from "./readouts.js";
import { colourings, drawnDims, hardwareSheet, overlaid, tensorSheet } from "./sheets.js";

await loadStyles(new URL("layouts.css", import.meta.url));

const HARDWARE_TITLES = { registers: "Threads", shared: "Memory", tensor_memory: "Memory" };

/** The view that the user last chose holds for the next layout of its kind. @type {Map<string, {hardware: boolean, colouring: string}>} */
const preferences = new Map();

/** @param {string[]} notes */
export function noteList(notes) {
  return notes.map((note) => h("p", { class: "callout small" }, note));
}

/** The names that an address gives to the views of a first and a second map. @param {number} index */
export const viewPrefix = (index) => (index ? "against_" : "");

/** How some maps are shown, for the address of the layout page. @param {Viewer[]} viewers */
export function viewQuery(viewers) {
  const entries = viewers.flatMap(({ state }, index) =>
    Object.entries(state).map(([name, value]) => [viewPrefix(index) + name, value]),
  );
  return Object.fromEntries(entries);
}

/** Its element sends a bubbling `view` event when the way that it is shown changes. */
export class Viewer {
  /** Told of the user's own hovers and choices. @type {{hover?: (point: number[] | null) => void, choose?: (place: Place | null) => void}} */
  listeners = {};
  #showsHardware = false;
  /** A thread, or a warp. @type {Place | null} */
  #chosen = null;
  /** @type {number[]} */
  #alarmed = [];
  #readout = h("p", { class: "layout-readout mono", role: "status" });
  #legend = h("div", { class: "layout-legend small muted" });
  #registers = h("div", { class: "stack tight" });
  #colourMenu = h("select", {
    "aria-label": "Colour by",
    onchange: () => {
      this.colourBy(this.#colourMenu.value);
      this.#remember();
    },
  });
  /** @type {Record<string, HTMLInputElement>} */
  #choosers = {};
  /** @type {HTMLInputElement[]} by dimension */
  #slicers = [];
  /** @type {HTMLButtonElement[]} */
  #sheetButtons = [];
  #sheet;
  #grid;
  #overlay;
  #kind;
  /** The element that the readout is about. @type {number | null} */
  #described = null;

  /** @param {LayoutData} data @param {{title?: string, colouring?: (map: LayoutMap) => Colouring, overlay?: Overlay}} [options] */
  constructor(data, { title, colouring, overlay } = {}) {
    this.map = new LayoutMap(data);
    this.title = title;
    this.#overlay = overlay;
    this.#kind = overlay ? "values" : data.space;
    this.colourings = [overlay?.colouring ?? [], colourings(this.map), colouring?.(this.map) ?? []].flat();
    this.colouring = this.colourings[0];
    /** The slice that is shown: an index for each dimension, of which the drawn two do not count. */
    this.at = data.shape.map(() => 0);
    this.#sheet = tensorSheet(this.map, this.colouring, this.at);
    this.#grid = new Grid(this.#sheet, {
      hover: (cell) => this.#hover(cell),
      choose: (cell) => this.#click(cell),
    });
    this.#readout.classList.toggle(
      "tall",
      this.map.copies.length > 2 || Boolean(overlay && !this.map.isBare),
    );
    const hint = this.map.hasThreads
      ? "Hover for owners; click for a thread."
      : "Hover for an element's place.";
    this.#readout.textContent = overlay ? "Hover for an element; scroll to zoom." : hint;
    // Where room is short, a pair shows just its two maps until this is pressed.
    const more = h(
      "button",
      { type: "button", class: "link small layout-more", onclick: () => this.#unfold(more) },
      "Details",
    );
    const choosers = h("span", { class: "row" }, this.#chooserControls(), this.#sliceControls());
    this.element = h(
      "figure",
      { class: "layout-viewer" },
      h("div", { class: "row", hidden: !title }, h("h3", { class: "grow" }, title), more),
      h("figcaption", { class: "layout-detail" }, data.summary),
      h("div", { class: "row layout-controls layout-detail" }, this.#viewControls(), choosers),
      h(
        "div",
        { class: "stack tight" },
        this.#grid.element,
        this.#readout,
        this.#legend,
        this.#registers,
        noteList(data.notes),
      ),
    );
    const liked = preferences.get(this.#kind);
    this.#showsHardware = Boolean(liked?.hardware) && !this.#sheetButtons[1].disabled;
    this.colourBy(liked?.colouring ?? this.colouring.id);
  }

  get sheet() {
    return this.#sheet;
  }

  get isLit() {
    return this.#chosen && this.map.heldAt(this.#chosen);
  }

  get alarmedCells() {
    return (this.#overlay?.alarmed ?? this.#alarmed).flatMap((each) => this.#sheet.cellsOf(each));
  }

  /** Null stands for what a new map starts with. @returns {Record<string, string | null>} */
  get state() {
    const place = this.#chosen ?? {};
    return {
      view: this.#showsHardware ? HARDWARE_TITLES[this.map.data.space].toLowerCase() : null,
      color: this.colouring === this.colourings[0] ? null : this.colouring.id,
      slice: this.at.some(Boolean) ? this.at.join(",") : null,
      thread: "lane" in place ? String(this.map.thread(place)) : null,
      warp: "warp" in place && !("lane" in place) ? String(place.warp) : null,
      cta: place.block ? String(place.block) : null,
    };
  }

  /** Takes as much of a `state` as fits this map. @param {(name: string) => string | null} read */
  restore(read) {
    const { map } = this;
    const below = (/** @type {string | null} */ text, /** @type {number} */ count) =>
      /^\d+$/.test(text ?? "") && Number(text) < count ? Number(text) : null;
    const lanes = map.size("lane");
    const thread = below(read("thread"), lanes * map.size("warp"));
    const warp = thread === null ? below(read("warp"), map.size("warp")) : Math.floor(thread / lanes);
    const block = below(read("cta"), map.size("block"));
    const place = { ...(thread !== null && { lane: thread % lanes }), ...(warp !== null && { warp }) };
    const isChosen = map.hasThreads && (warp ?? block) !== null;
    this.#chosen = isChosen ? { ...place, block: block ?? 0 } : null;
    const slice = (read("slice") ?? "").split(",");
    this.at = map.shape.map((extent, dim) => (this.#slicers[dim] && below(slice[dim], extent)) ?? 0);
    this.#showsHardware = Boolean(read("view")) && !this.#sheetButtons[1].disabled;
    this.colouring = this.colourings[0];
    this.colourBy(read("color") ?? "");
  }

  /** @param {HTMLElement} button */
  #unfold(button) {
    button.ariaExpanded = String(this.element.classList.toggle("unfolded"));
  }

  #remember() {
    preferences.set(this.#kind, { hardware: this.#showsHardware, colouring: this.colouring.id });
  }

  /** @param {string} id */
  colourBy(id) {
    this.colouring = this.colourings.find((each) => each.id === id) ?? this.colouring;
    this.#update();
  }

  /** @param {boolean} hardware the threads or the memory, in place of the tensor */
  showHardware(hardware) {
    this.#showsHardware = hardware;
    // In memory a bank is a column, so colouring by it would show nothing.
    if (this.#kind === "shared") this.colourBy(hardware ? "position" : "bank");
    else this.#update();
    this.#remember();
  }

  /** Marks an element and names its owners, as a hover would. @param {number[] | null} point */
  pointAt(point) {
    if (!point || !this.map.contains(point)) return this.#grid.frame([], false);
    if (this.#slicers.some((_, dim) => this.at[dim] !== point[dim])) {
      this.at = [...point];
      this.#update();
    }
    this.#describe(this.map.index(point), true);
  }

  /** Lays other values of the same shape over the map, and keeps the view. @param {Overlay} overlay */
  showValues(overlay) {
    this.#overlay = overlay;
    this.colourings[0] = overlay.colouring;
    this.colourBy(this.colouring.id);
    if (this.#described !== null) this.#describe(this.#described, false);
  }

  /** Gives the keyboard to the map, at the element that was last pointed at. */
  focus() {
    this.#grid.focus(this.#described === null ? undefined : this.#sheet.cellsOf(this.#described)[0]);
  }

  /** Lights the elements of a thread or a warp. @param {Place | null} place */
  choose(place) {
    if (!this.map.hasThreads) return;
    this.#chosen = place;
    this.#update();
  }

  /** Frames elements in the colour of an error. @param {number[][]} points */
  alarm(points) {
    this.#alarmed = points.map((point) => this.map.index(point));
    this.#update();
  }

  #update() {
    const { map, colouring } = this;
    const plain =
      (this.#showsHardware && hardwareSheet(map, colouring)) ||
      tensorSheet(map, colouring, this.at, this.#overlay?.line);
    const sheet = this.#overlay ? overlaid(plain, map, this.#overlay) : plain;
    this.#sheet = sheet;
    this.#grid.show(sheet, this.isLit, this.alarmedCells);
    this.#colourMenu.value = colouring.id;
    for (const [index, button] of this.#sheetButtons.entries()) {
      button.ariaPressed = String(Boolean(index) === this.#showsHardware);
    }
    this.#slicers.forEach((input, dim) => {
      Object.assign(input, { value: this.at[dim], disabled: this.#showsHardware });
    });
    fill(this.#legend, legendOf(colouring), h("p", { class: "layout-detail" }, sheet.caption));
    this.#showChosen();
    this.element.dispatchEvent(new Event("view", { bubbles: true }));
  }

  /** @param {number} element @param {boolean} reveal */
  #describe(element, reveal) {
    this.#grid.frame(this.#sheet.cellsOf(element), reveal);
    this.#readout.textContent = describeElement(this.map, element, this.#overlay);
    this.#described = element;
  }

  /** @param {Cell | null} cell */
  #hover(cell) {
    const element = cell ? this.#sheet.elementAt(...cell) : -1;
    if (element >= 0) this.#describe(element, false);
    else this.#grid.frame(cell ? [cell] : [], false);
    if (cell && element < 0) this.#readout.textContent = "No element is stored here.";
    this.listeners.hover?.(element < 0 ? null : this.map.point(element));
  }

  /** A second click on the same thread lets it go. @param {Cell | null} cell */
  #click(cell) {
    if (!cell || !this.map.hasThreads) return;
    const { lane, warp, block } =
      this.#sheet.placeAt?.(...cell) ?? this.map.owner(this.#sheet.elementAt(...cell));
    const same = this.#chosen?.lane === lane && this.#chosen.warp === warp && this.#chosen.block === block;
    this.#chooseByUser(same ? null : { lane, warp, block });
  }

  /** @param {Place | null} place */
  #chooseByUser(place) {
    this.choose(place);
    this.listeners.choose?.(place);
  }

  #showChosen() {
    const [map, place] = [this.map, this.#chosen];
    const isThread = place !== null && "lane" in place;
    const shown = {
      Thread: isThread ? map.thread(place) : "",
      Warp: place?.warp ?? "",
      CTA: place?.block ?? "",
    };
    for (const [name, value] of Object.entries(shown)) {
      if (name in this.#choosers) this.#choosers[name].value = String(value);
    }
    fill(
      this.#registers,
      isThread && registerList(map, place, (point) => this.pointAt(point), this.#overlay),
    );
  }

  #viewControls() {
    this.#sheetButtons = ["Tensor", HARDWARE_TITLES[this.map.data.space]].map((title, index) =>
      h("button", { type: "button", class: "quiet", onclick: () => this.showHardware(index === 1) }, title),
    );
    this.#sheetButtons[1].disabled = !hardwareSheet(this.map, this.colouring);
    fill(
      this.#colourMenu,
      this.colourings.map(({ id, title }) =>
        h("option", { value: id }, `By ${title.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}`),
      ),
    );
    this.#colourMenu.title = "Colour by";
    /** @param {string} text @param {string} label @param {number} factor */
    const zoom = (text, label, factor) =>
      h(
        "button",
        {
          type: "button",
          class: "quiet",
          "aria-label": label,
          title: label,
          onclick: () => this.#grid.zoomBy(factor),
        },
        text,
      );
    const zooms = [
      zoom("−", "Zoom out", 0.5),
      zoom("+", "Zoom in", 2),
      zoom("Fit", "Show all", 0),
      zoom("Aa", "Zoom to the labels", Infinity),
    ];
    return [
      !this.map.isBare && h("span", { class: "layout-buttons" }, this.#sheetButtons),
      h("span", { class: "layout-buttons" }, zooms),
      !this.map.isBare && this.#colourMenu,
    ];
  }

  #chooserControls() {
    const { map } = this;
    if (!map.hasThreads) return [];
    const lanes = map.size("lane");
    const block = () => this.#chosen?.block ?? 0;
    /** @type {[string, number, (value: number) => Place][]} */
    const kinds = [
      [
        "Thread",
        lanes * map.size("warp"),
        (value) => ({ lane: value % lanes, warp: Math.floor(value / lanes), block: block() }),
      ],
      ["Warp", map.size("warp"), (warp) => ({ warp, block: block() })],
      ["CTA", map.size("block"), (value) => ({ ...this.#chosen, block: value })],
    ];
    return kinds
      .filter(([name, count]) => name !== "CTA" || count > 1)
      .map(([name, count, placeOf]) => {
        this.#choosers[name] = indexInput(count, (value) =>
          this.#chooseByUser(value === null ? null : placeOf(value)),
        );
        return h("label", { class: "check small layout-chooser" }, name, this.#choosers[name]);
      });
  }

  #sliceControls() {
    const drawn = drawnDims(this.map.shape);
    return this.map.shape.map((extent, dim) => {
      if (drawn.includes(dim) || extent === 1) return null;
      this.#slicers[dim] = indexInput(extent, (value) => {
        if (value === null) return;
        this.at[dim] = value;
        this.#update();
      });
      return h("label", { class: "check small" }, `Slice of dimension ${dim}`, this.#slicers[dim]);
    });
  }
}

/** A number below `count`; null once it is cleared. @param {number} count @param {(value: number | null) => void} changed */
function indexInput(count, changed) {
  const oninput = () =>
    changed(input.value === "" ? null : Math.max(0, Math.min(count - 1, Math.floor(input.valueAsNumber))));
  const input = h("input", {
    type: "number",
    min: 0,
    max: count - 1,
    placeholder: "all",
    title: `0 to ${count - 1}`,
    oninput,
  });
  return input;
}
