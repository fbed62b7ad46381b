/** Layouts on the kernel page: the map of whatever is clicked in the IR, and a list of them all. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Place, Selection } from "../kernel/places.js" */
/** @import { LayoutMap as LayoutData, PlaceLayout } from "../lib/schema.js" */

import { get, url } from "../lib/api.js";
import { emptyState, h } from "../lib/dom.js";
import { conflictsView } from "./conflicts.js";
import { layoutList } from "./list.js";
import { conversionView } from "./pair.js";
import { noteList, Viewer, viewQuery } from "./viewer.js";
import { extents } from "./wording.js";

const STAGES = ["ttgir", "glir", "source"];
const REMEMBERED = 500;

/** @param {KernelPage} page */
export function install(page) {
  const stage = STAGES.slice(0, 2).find((name) => page.kernel.stage_names.includes(name));
  const fetchPlace = remembering(page);
  /** @param {Selection | null} selection */
  async function placeAt(selection) {
    if (!selection || !STAGES.includes(selection.stage)) return null;
    if (selection.stage === "source" && !selection.text.includes(", #")) return null; // only Gluon's has layouts
    return fetchPlace(selection);
  }
  const list = h("div", { class: "stack tight" }, !stage && withoutLayouts());
  const ontoggle = () =>
    stage && !list.hasChildNodes() && layoutList(page, stage, list, () => tab.panel.scrollTo(0, 0));
  const open = page.state.get("tab") === "layout";
  const tab = page.addSelectionFooter(
    h("details", { open, ontoggle }, h("summary", null, "All layouts"), list),
  );
  if (!stage) return;

  // The map is then there by the time of the click.
  page.onHover((place) => place?.stage === stage && fetchPlace(place));
  // The Selection tab redraws when links improve, which must not undo a zoom.
  /** @type {{place: PlaceLayout, element: HTMLElement} | null} */
  let section = null;
  page.addSection({
    order: 15,
    urgent: true,
    async render(selection) {
      const place = await placeAt(selection);
      if (place && place !== section?.place) {
        const enlarge = h(
          "button",
          { type: "button", class: "link", onclick: () => tab.open({ expanded: true }) },
          "Enlarge",
        );
        const parts = [h("h3", null, "Layout"), placeView(page, place, enlarge)];
        const element = h("div", { class: "stack tight layout-section layout-shown" }, parts);
        // A map of the same value's numbers can stand in for one that shows no more than the layout.
        const showsMore = place.problem || place.conversion || place.bank_conflicts || place.notes.length;
        element.classList.toggle("plain", !showsMore);
        section = { place, element };
      }
      return place && section?.element;
    },
  });
}

/** A hover and the Selection tab ask about one place, and share a request. @param {KernelPage} page */
function remembering(page) {
  /** @type {Map<string, Promise<PlaceLayout | null>>} */
  const answers = new Map();
  return (/** @type {Place} */ { stage, line, column = null }) => {
    const key = `${stage} ${line} ${column}`;
    let answer = answers.get(key);
    if (!answer) {
      const path = /** @type {const} */ (`/kernels/${page.kernel.id}/stages/${stage}/lines/${line}/layout`);
      answer = get(path, { column }, page.signal).then((found) =>
        found.layout || found.problem ? found : null,
      );
      answer.catch(() => answers.delete(key)); // so that trying again asks again
      if (answers.size >= REMEMBERED) answers.clear();
      answers.set(key, answer);
    }
    return answer;
  };
}

/** @param {KernelPage} page @param {PlaceLayout} place @param {HTMLElement} action */
function placeView(page, place, action) {
  const { layout } = place;
  const shape = place.shape ?? layout?.shape;
  const kind = [shape && `${extents(shape)} ${place.dtype ?? ""}`.trim(), layout?.family]
    .filter(Boolean)
    .join(", ");
  const title = h(
    "p",
    { class: "grow truncate", title: layout?.encoding },
    h("code", null, place.name),
    " ",
    h("span", { class: "muted" }, kind),
  );
  if (!layout) {
    return h(
      "div",
      { class: "stack tight" },
      title,
      h("p", { class: "callout error", role: "alert" }, place.problem),
    );
  }
  const { element, viewers } = viewOf(place, layout);
  const [first, second] = viewers.map((viewer) => viewer.map.data);
  const address = () =>
    url("/layout", {
      encoding: first.encoding,
      shape: first.shape.join("x"),
      dtype: place.dtype,
      triton_version: layout.read_as,
      against: second?.encoding,
      against_shape: second && String(second.shape) !== String(first.shape) ? second.shape.join("x") : null,
      target: place.conversion && page.kernel.target,
      ...(place.bank_conflicts && second && { dtype: `i${second.element_bits}` }), // the registers may hold pointers
      ...viewQuery(viewers),
    });
  const edit = h(
    "a",
    { href: address(), title: "Change it, share it or export it on a page of its own" },
    "Edit",
  );
  return h(
    "div",
    { class: "stack tight", onview: () => edit.setAttribute("href", address()) },
    h("div", { class: "row" }, title, action, edit),
    noteList(place.notes),
    element,
  );
}

/** What the op moves, if the layout is one side of that; else the layout alone. @param {PlaceLayout} place @param {LayoutData} layout */
function viewOf({ conversion, bank_conflicts: conflicts }, layout) {
  if (conversion) return conversionView(conversion);
  if (
    conflicts &&
    [conflicts.distributed, conflicts.shared].some((side) => side.encoding === layout.encoding)
  ) {
    return conflictsView(conflicts);
  }
  const viewer = new Viewer(layout);
  return { element: viewer.element, viewers: [viewer] };
}

function withoutLayouts() {
  const link = h("a", { href: url("/layout") }, "draw one from its encoding");
  return emptyState("This kernel has no TTGIR", "Layouts are chosen when TTIR becomes TTGIR.", [
    "Recompile the kernel, or ",
    link,
    ".",
  ]);
}
