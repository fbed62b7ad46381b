/** A tensor's elements as the colours, labels and sentences of a map. */

/** @import { Overlay } from "../layouts/sheets.js" */
/** @import { Tensor } from "../lib/schema.js" */

import {
  cssColour,
  HEAT_STEPS,
  INFINITE,
  MASKED,
  NAN,
  OUTSIDE,
  UNDEFINED,
  ZERO,
} from "../layouts/palette.js";
import { h } from "../lib/dom.js";

const OFFSET = /[+-][\d.]+$/;
/** @type {[number, number]} */
const FLOAT_LENGTHS = [5, 7];
const MOST_FRAMED = 64;

/** The kinds of element that are no plain number. Where an element is of several, the last gives its colour. */
export const ODDITIES = /** @type {const} */ ([
  { field: "infinite", colour: INFINITE, name: "infinite", remark: "" },
  { field: "nan", colour: NAN, name: "NaN", remark: "" },
  { field: "outside", colour: OUTSIDE, name: "outside", remark: "outside the buffer" },
  { field: "undefined", colour: UNDEFINED, name: "undefined", remark: "undefined: a GPU may hold anything" },
  { field: "masked", colour: MASKED, name: "masked", remark: "masked off" },
]);

/** The offset of `x_ptr+12`, or the number. @param {Tensor} tensor @param {string} text */
function magnitude({ kind }, text) {
  if (kind === "bool") return Number(text === "true");
  return Number(kind === "pointer" ? (OFFSET.exec(text)?.[0] ?? 0) : text);
}

/** Short enough for a cell. @param {Tensor} tensor @param {boolean} oneBuffer @param {string} text @param {number} room */
function shortened({ kind }, oneBuffer, text, room) {
  if (kind === "bool") return { true: "1", false: "0" }[text] ?? text;
  if (kind === "pointer") return oneBuffer ? (OFFSET.exec(text)?.[0] ?? text) : text;
  const number = Number(text);
  if (kind === "int" || !Number.isFinite(number)) return text;
  const roundings = [4, 3, 2, 1].flatMap((digits) => {
    const exponential = number.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
    const isWhole = Math.abs(number) >= 10 ** digits; // its digits up to the point are all true ones
    return [isWhole ? number.toFixed(0) : String(Number(exponential)), exponential];
  });
  return roundings.find((each) => each.length <= room) ?? roundings[roundings.length - 1];
}

/** The IR's integers have no sign, so a negative one may be meant as a large one. @param {Tensor} tensor @param {string} text */
function otherReading({ kind, bits }, text) {
  if (kind !== "int" || !text.startsWith("-")) return "";
  const unsigned = BigInt.asUintN(bits, BigInt(text));
  return ` (unsigned ${unsigned}, 0x${unsigned.toString(16)})`;
}

/** From a number to its colour: about zero where it has both signs, else from one end to the other. @param {number} low @param {number} high */
function scale(low, high) {
  if (low === high) return () => ZERO + Math.sign(low) * Math.round(HEAT_STEPS / 3);
  const origin = Math.max(low, Math.min(high, 0));
  const reach = Math.max(origin - low, high - origin);
  return (/** @type {number} */ number) =>
    ZERO + Math.round(HEAT_STEPS * Math.max(-1, Math.min(1, (number - origin) / reach || 0)));
}

/** @param {Tensor} tensor */
function endsOf(tensor) {
  return [tensor.minimum, tensor.maximum].map((text) => magnitude(tensor, text ?? "0"));
}

/** The lowest and the highest element, with the colours between. @param {Tensor} tensor */
export function rangeOf(tensor) {
  const { minimum, maximum } = tensor;
  const [low, high] = endsOf(tensor);
  const colourOf = scale(low, high);
  if (minimum === null) return null;
  if (minimum === maximum) return h("span", { class: "mono value-range" }, `Only ${minimum}`);
  const stops = Array.from({ length: 9 }, (_, at) =>
    cssColour(colourOf(low * (1 - at / 8) + (high * at) / 8)),
  );
  const bar = h("span", { class: "value-scale", style: { background: `linear-gradient(90deg, ${stops})` } });
  return h("span", { class: "mono value-range", title: "The range" }, minimum, bar, maximum);
}

/** @param {Tensor} tensor @returns {Overlay} */
export function overlayOf(tensor) {
  const { elements, kind } = tensor;
  const [low, high] = endsOf(tensor);
  const colourOf = scale(low, high);
  const colours = new Uint8Array(elements.length).map((_, at) => colourOf(magnitude(tensor, elements[at])));
  const oddities = new Uint8Array(elements.length);
  for (const [bit, { field, colour }] of ODDITIES.entries()) {
    for (const element of tensor[field]) {
      colours[element] = colour;
      oddities[element] |= 1 << bit;
    }
  }
  const buffer = elements[0].replace(OFFSET, "");
  const oneBuffer = kind === "pointer" && elements.every((text) => text.startsWith(buffer));
  const label = (/** @type {number} */ element, room = Infinity) =>
    shortened(tensor, oneBuffer, elements[element], Math.min(room, FLOAT_LENGTHS[1]));
  const longest =
    kind === "float" ? 0 : elements.reduce((most, _, at) => Math.max(most, label(at).length), 2);
  const alarming = [...tensor.nan, ...(kind === "pointer" ? [] : tensor.outside)];
  return {
    colouring: {
      id: "value",
      title: "Value",
      of: (element) => colours[element],
      legend: [],
    },
    label,
    labelLengths: kind === "float" ? FLOAT_LENGTHS : [longest, longest],
    text: (element) => elements[element],
    describe(element) {
      const remarks = ODDITIES.flatMap(({ remark }, bit) => ((oddities[element] >> bit) & 1 && remark) || []);
      return [`= ${elements[element]}${otherReading(tensor, elements[element])}`, ...remarks].join(", ");
    },
    // Short lines, so that a short vector shows its numbers with no zoom.
    line: elements.length <= 32 ? 4 : elements.length <= 128 ? 8 : undefined,
    alarmed: alarming.length <= MOST_FRAMED ? alarming : [],
  };
}
