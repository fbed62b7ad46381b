/** The page for a typed encoding, or a pair of them. Its whole state is in the address. */

/** @import { LayoutMap as LayoutData } from "../lib/schema.js" */

import { ApiError, isAbort, latestOnly, post, url } from "../lib/api.js";
import { byId, copyText, debounced, emptyState, fill, h, messageOf, toast } from "../lib/dom.js";
import { conflictsView } from "./conflicts.js";
import { svgOf } from "./export.js";
import { conversionView, linked } from "./pair.js";
import { PRESETS } from "./presets.js";
import { clearSlip, showSlip } from "./slip.js";
import { noteList, Viewer, viewPrefix, viewQuery } from "./viewer.js";

const FIELDS = [
  "encoding",
  "shape",
  "dtype",
  "triton_version",
  "against",
  "against_shape",
  "against_version",
  "target",
];
const TYPING_PAUSE_MS = 120;
/** A type in an encoding's box brings what these fields would otherwise override. */
const BROUGHT_BY_A_TYPE = { encoding: ["shape", "dtype"], against: ["against_shape"] };

const form = byId("layout-form", HTMLFormElement);
const result = byId("layout-result");
const presetMenu = byId("preset", HTMLSelectElement);
const svgButton = byId("svg", HTMLButtonElement);
const nextSignal = latestOnly();
/** @type {Viewer[]} */
let viewers = [];
/** The shape and element type that each box last held. @type {Record<string, string | undefined>} */
const lastTypes = {};

/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
const typed = (/** @type {string} */ name) => field(name).value.trim() || null;

const typeIn = (/** @type {string} */ name) =>
  field(name)
    .value.match(/(?:tensor|memdesc)\s*<\s*\d+x[^,]*/g)
    ?.at(-1);

/** @param {string} name */
function typedShape(name) {
  const text = typed(name);
  if (text === null) return null;
  if (!/^[[(]?\s*\d{1,9}([\sx×,]+\d{1,9})*[\s,]*[\])]?$/.test(text))
    throw new Error(`'${text}' is not a shape. One looks like 64x8.`);
  return text.match(/\d+/g)?.map(Number) ?? null;
}

function asked() {
  return { shape: typedShape("shape"), dtype: typed("dtype"), triton_version: typed("triton_version") };
}

/** The text goes as it is, so that a refusal's line and column count in the box.
 * @param {string} box @param {object} request @param {AbortSignal} signal */
function layoutIn(box, request, signal) {
  return post("/layouts", { ...request, encoding: field(box).value }, { signal }).catch((error) => {
    throw error instanceof ApiError ? Object.assign(error, { box }) : error;
  });
}

/** @param {AbortSignal} signal @returns {Promise<{element: HTMLElement, viewers: Viewer[]}>} */
async function view(signal) {
  const first = await layoutIn("encoding", asked(), signal);
  field("shape").placeholder = first.shape.join("x");
  field("dtype").placeholder = typeIn("encoding")?.replace(/^.*?(\d+x)+/, "") ?? "any";
  if (!typed("against")) {
    const viewer = new Viewer(first);
    return { element: viewer.element, viewers: [viewer] };
  }
  const shared = {
    ...asked(),
    shape: first.shape,
    dtype: typed("dtype") ?? (first.element_bits && `i${first.element_bits}`),
  };
  const other = {
    shape: typedShape("against_shape") ?? (typeIn("against") ? null : first.shape),
    triton_version: typed("against_version") ?? typed("triton_version"),
  };
  const second = await layoutIn("against", { ...shared, ...other }, signal);
  return pairView(first, second, shared, signal);
}

/** Two layouts of registers make a conversion, and one of each kind makes a load or a store.
 * @param {LayoutData} first @param {LayoutData} second @param {object} request @param {AbortSignal} signal */
async function pairView(first, second, request, signal) {
  const [registers, memory] = first.space === "registers" ? [first, second] : [second, first];
  const notes = [];
  try {
    const comparable = registers.space === "registers" && !typed("against_version");
    if (comparable && memory.space === "shared") {
      const pair = {
        distributed: registers.encoding,
        shared: memory.encoding,
        shape: registers.shape,
        shared_shape: memory.shape,
      };
      return conflictsView(await post("/layouts/bank-conflicts", { ...request, ...pair }, { signal }));
    }
    if (comparable && memory.space === "registers" && String(first.shape) === String(second.shape)) {
      const pair = { src: first.encoding, dst: second.encoding, target: typed("target") };
      return conversionView(await post("/layouts/conversion", { ...request, ...pair }, { signal }));
    }
    if (comparable && memory.space === "registers")
      notes.push("The shapes differ, so this is no conversion.");
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 422) throw error;
    notes.push(error.message);
  }
  const both = [new Viewer(first, { title: "First" }), new Viewer(second, { title: "Second" })];
  return { element: h("div", { class: "stack" }, noteList(notes), linked(both[0], both[1])), viewers: both };
}

async function draw() {
  const signal = nextSignal();
  clearSlip(form);
  svgButton.disabled = true;
  if (!typed("encoding")) {
    result.classList.remove("stale");
    return fill(result, emptyState("No encoding yet", "Paste one from a TTGIR file, or choose a preset."));
  }
  try {
    const shown = await view(signal);
    const query = new URLSearchParams(location.search);
    viewers = shown.viewers;
    for (const [index, viewer] of viewers.entries())
      viewer.restore((name) => query.get(viewPrefix(index) + name));
    fill(result, shown.element);
    result.classList.remove("stale");
    svgButton.disabled = false;
  } catch (error) {
    if (isAbort(error)) return;
    // A half-typed encoding leaves the last map in place, dimmed.
    const hasMap = result.querySelector("canvas") !== null;
    result.classList.toggle("stale", hasMap);
    if (!hasMap) fill(result, emptyState("This layout cannot be drawn", "The form says why."));
    const message = messageOf(error);
    const quoted = FIELDS.find((name) => message.startsWith(`'${typed(name)?.slice(0, 40)}`));
    showSlip(field(quoted ?? Object(error).box ?? "encoding"), message);
  }
}

/** @param {"pushState" | "replaceState"} how @param {Viewer[]} [shown] */
function writeAddress(how, shown = viewers) {
  const fields = Object.fromEntries(FIELDS.map((name) => [name, typed(name)]));
  history[how](null, "", url("/layout", { ...fields, ...viewQuery(shown) }));
}

/** @param {Record<string, string | undefined>} values */
function load(values) {
  for (const name of FIELDS) field(name).value = values[name] ?? "";
  for (const box of Object.keys(BROUGHT_BY_A_TYPE)) lastTypes[box] = typeIn(box);
  byId("second", HTMLDetailsElement).open = Boolean(values.against);
  draw();
}

function loadAddress() {
  const values = Object.fromEntries(new URLSearchParams(location.search));
  load(values.encoding ? values : PRESETS.Registers.Blocked);
}

function downloadSvg() {
  const heading = [...result.querySelectorAll(".layout-verdict :is(.badge, p:not([role]))")];
  const href = URL.createObjectURL(
    svgOf(
      viewers,
      heading.map(({ textContent }) => textContent ?? ""),
    ),
  );
  const name = viewers.map(({ map }) => map.data.family).join("-");
  h("a", { href, download: `${name}-${viewers[0].map.shape.join("x")}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const [label, group] of Object.entries(PRESETS)) {
  presetMenu.append(
    h(
      "optgroup",
      { label },
      Object.keys(group).map((name) => h("option", null, name)),
    ),
  );
}
presetMenu.addEventListener("change", () => {
  const preset = Object.values(PRESETS).find((group) => presetMenu.value in group)?.[presetMenu.value];
  if (!preset) return;
  load(preset);
  writeAddress("pushState", []);
});
const redraw = debounced(() => {
  writeAddress("replaceState");
  draw();
}, TYPING_PAUSE_MS);
form.addEventListener("input", (event) => {
  if (event.target === presetMenu) return;
  presetMenu.value = "";
  form.querySelector(".layout-copy")?.remove();
  for (const [box, brought] of Object.entries(BROUGHT_BY_A_TYPE)) {
    const type = typeIn(box);
    if (type && type !== lastTypes[box]) for (const name of brought) field(name).value = "";
    lastTypes[box] = type;
  }
  redraw();
});
form.addEventListener("submit", (event) => event.preventDefault());
result.addEventListener("view", () => writeAddress("replaceState"));
svgButton.addEventListener("click", downloadSvg);
byId("copy-link").addEventListener("click", async () => {
  writeAddress("replaceState");
  await copyText(location.href);
  toast("The link is copied.");
});
addEventListener("popstate", loadAddress);
loadAddress();
