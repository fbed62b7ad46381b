/** The page for a typed encoding, or a pair of them. Its whole state is in the address. */

/** @import { LayoutMap as LayoutData } from "../lib/schema.js" */

import { ApiError, isAbort, latestOnly, post, send, url } from "../lib/api.js";
import { byId, copyText, debounced, emptyState, failedState, fill, h, messageOf, toast } from "../lib/dom.js";
import { conflictsView } from "./conflicts.js";
import { conversionView, linked } from "./pair.js";
import { PRESETS } from "./presets.js";
import { noteList, Viewer } from "./viewer.js";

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

const form = byId("layout-form", HTMLFormElement);
const [result, problem] = [byId("layout-result"), byId("layout-problem")];
const presetMenu = byId("preset", HTMLSelectElement);
const svgButton = byId("svg", HTMLButtonElement);
const nextSignal = latestOnly();
/** @type {Viewer[]} */
let viewers = [];

/** @param {string} name */
const field = (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
const typed = (/** @type {string} */ name) => field(name).value.trim() || null;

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

/** @param {AbortSignal} signal @returns {Promise<{element: HTMLElement, viewers: Viewer[]}>} */
async function view(signal) {
  const first = await post("/layouts", { ...asked(), encoding: typed("encoding") }, { signal });
  field("shape").placeholder = first.shape.join("x");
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
    shape: typedShape("against_shape") ?? first.shape,
    triton_version: typed("against_version") ?? typed("triton_version"),
  };
  const second = await post("/layouts", { ...shared, ...other, encoding: typed("against") }, { signal });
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
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 422) throw error;
    notes.push(error.message);
  }
  const both = [new Viewer(first, { title: "First" }), new Viewer(second, { title: "Second" })];
  return { element: h("div", { class: "stack" }, noteList(notes), linked(both[0], both[1])), viewers: both };
}

async function draw() {
  const signal = nextSignal();
  fill(problem);
  svgButton.disabled = true;
  if (!typed("encoding")) {
    result.classList.remove("stale");
    return fill(result, emptyState("No encoding yet", "Paste one from a TTGIR file, or choose a preset."));
  }
  try {
    const shown = await view(signal);
    const colour = new URLSearchParams(location.search).get("color");
    viewers = shown.viewers;
    if (colour) viewers[0].colourBy(colour);
    fill(result, shown.element);
    result.classList.remove("stale");
    svgButton.disabled = false;
  } catch (error) {
    if (isAbort(error)) return;
    // A half-typed encoding leaves the last map in place, dimmed.
    const hasMap = result.querySelector("canvas") !== null;
    result.classList.toggle("stale", hasMap);
    if (hasMap) fill(problem, h("p", { class: "callout error", role: "alert" }, messageOf(error)));
    else fill(result, failedState("This layout cannot be drawn", error));
  }
}

/** @param {"pushState" | "replaceState"} how @param {string | null} [color] */
function writeAddress(how, color = new URLSearchParams(location.search).get("color")) {
  history[how](
    null,
    "",
    url("/layout", { ...Object.fromEntries(FIELDS.map((name) => [name, typed(name)])), color }),
  );
}

/** @param {Record<string, string | undefined>} values */
function load(values) {
  for (const name of FIELDS) field(name).value = values[name] ?? "";
  byId("second", HTMLDetailsElement).open = Boolean(values.against);
  draw();
}

function loadAddress() {
  const values = Object.fromEntries(new URLSearchParams(location.search));
  load(values.encoding ? values : PRESETS.Registers.Blocked);
}

async function downloadSvg() {
  const { map, colouring, at } = viewers[0];
  const color = colouring.id === "position" ? null : colouring.id;
  const request = { ...asked(), encoding: typed("encoding"), color, slice: at.slice(0, -2) };
  const href = URL.createObjectURL(await (await send("POST", "/layouts/svg", request)).blob());
  h("a", { href, download: `${map.data.family}-${map.shape.join("x")}.svg` }).click();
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
  writeAddress("pushState", null);
});
const redraw = debounced(() => {
  writeAddress("replaceState");
  draw();
}, TYPING_PAUSE_MS);
form.addEventListener("input", (event) => {
  if (event.target === presetMenu) return;
  presetMenu.value = "";
  redraw();
});
// A pasted type brings its own shape and element type, which the fields must not override.
field("encoding").addEventListener("paste", (event) => {
  if (!/<\d+x/.test(event.clipboardData?.getData("text") ?? "")) return;
  for (const name of ["shape", "dtype"]) field(name).value = "";
});
form.addEventListener("submit", (event) => event.preventDefault());
result.addEventListener("change", () => writeAddress("replaceState", viewers[0].colouring.id));
svgButton.addEventListener("click", () => downloadSvg().catch((error) => toast(messageOf(error), "error")));
byId("copy-link").addEventListener("click", async () => {
  writeAddress("replaceState");
  await copyText(location.href);
  toast("The link is copied.");
});
addEventListener("popstate", loadAddress);
loadAddress();
