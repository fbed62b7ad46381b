/** Small line icons, drawn on a 16 x 16 grid. */

import { h } from "./dom.js";

const PATHS = {
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  close: "M4 4l8 8M12 4l-8 8",
  add: "M8 3v10M3 8h10",
  find: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5L14 14",
  more: "M3 8h.5M7.75 8h.5M12.5 8h.5",
  expand: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9 7M2.5 13.5L7 9",
  shrink: "M13 7H9V3M3 9h4v4M9 7l5-5M7 9l-5 5",
  wrap: "M2 4h12M2 8h9.5a2 2 0 0 1 0 4H8M9.5 10.5L8 12l1.5 1.5M2 12h3",
  types: "M5.5 4L2 8l3.5 4M10.5 4L14 8l-3.5 4",
  sidebar: "M2 3h12v10H2zM10 3v10",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  path.setAttribute("d", PATHS[name]);
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

/** @param {keyof typeof PATHS} name @param {string} label @param {(event: MouseEvent) => unknown} onclick @param {string} [key] */
export function iconButton(name, label, onclick, key) {
  const title = key ? `${label} (${key})` : label;
  return h("button", { type: "button", class: "quiet", "aria-label": label, title, onclick }, icon(name));
}
