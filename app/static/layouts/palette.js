/** The colours of a map: the theme's eight hues, each in four strengths, and those of values. */

export const HUES = 8;
export const COLOURS = 32;
/** The index of the colour for padding and unused memory. Adding `FADED` to an index dims it. */
export const UNUSED = COLOURS;
/** The colour of zero. Values run from `HEAT_STEPS` below it, in blue, to as many above, in orange. */
export const HEAT_STEPS = 24;
export const ZERO = UNUSED + 1 + HEAT_STEPS;
/** The colours of elements that are no plain number follow the last step. */
const SPECIAL_COLOURS = ["--value-nan", "--cat-2", "--border-strong", "--cat-7", "--cat-4"];
export const [NAN, INFINITE, MASKED, UNDEFINED, OUTSIDE, FADED] = Array.from(
  { length: SPECIAL_COLOURS.length + 1 },
  (_, index) => ZERO + HEAT_STEPS + 1 + index,
);

const STRENGTHS = [0.66, 0.34, 0.9, 0.5];
const FADED_STRENGTH = 0.1;

/** A colour of the theme, and how much of it is mixed into the background. @param {number} index @returns {[string, number]} */
function recipe(index) {
  if (index >= FADED) return [recipe(index - FADED)[0], FADED_STRENGTH];
  if (index < COLOURS) return [`--cat-${index % HUES}`, STRENGTHS[Math.floor(index / HUES)]];
  if (index === UNUSED || index === ZERO) return [index === ZERO ? "--bg-subtle" : "--bg-hover", 1];
  if (index >= NAN) return [SPECIAL_COLOURS[index - NAN], 1];
  return [index < ZERO ? "--cat-5" : "--cat-6", 0.06 + (0.8 * Math.abs(index - ZERO)) / HEAT_STEPS];
}

export const darkMode = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<boolean, ReturnType<typeof readPalette>>} */
const palettes = new Map();

export function palette() {
  const known = palettes.get(darkMode.matches) ?? readPalette();
  palettes.set(darkMode.matches, known);
  return known;
}

/** The same colour for CSS, which follows the theme by itself. @param {number} index */
export function cssColour(index) {
  const [name, strength] = recipe(index);
  return `color-mix(in srgb, var(${name}) ${strength * 100}%, var(--bg))`;
}

function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(name).trim();
  const channels = (/** @type {string} */ name) =>
    [1, 3, 5].map((start) => Number.parseInt(read(name).slice(start, start + 2), 16));
  const ground = channels("--bg");
  const colours = Array.from({ length: 2 * FADED }, (_, index) => {
    const [name, strength] = recipe(index);
    return channels(name).map((value, at) => Math.round(ground[at] + (value - ground[at]) * strength));
  });
  const [ink, paper, faint] = ["--fg", "--bg", "--fg-faint"].map(read);
  const isLight = (/** @type {number[]} */ [red, green, blue]) =>
    0.3 * red + 0.59 * green + 0.11 * blue > 128;
  return {
    pixels: new Uint32Array(Uint8Array.from(colours.flatMap((colour) => [...colour, 255])).buffer),
    text: colours.map((colour, index) =>
      index === UNUSED || index >= FADED ? faint : isLight(colour) === isLight(ground) ? ink : paper,
    ),
    ink,
    paper,
    faint,
    font: `${read("--text-xs")} ${read("--mono")}`,
  };
}
