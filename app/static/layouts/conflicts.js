/** A load or store between registers and shared memory: its bank conflicts, lane by lane. */

/** @import { ConflictsReply, LaneAccess } from "../lib/schema.js" */

import { badge, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { linked } from "./pair.js";
import { noteList, Viewer } from "./viewer.js";
import { ranges } from "./wording.js";

/** @param {ConflictsReply} conflicts */
export function conflictsView(conflicts) {
  const { ways, word_ways, vector_bytes, wavefront_lanes, lanes, instruction, unknown } = conflicts;
  const viewers = [
    new Viewer(conflicts.distributed, { title: "Registers" }),
    new Viewer(conflicts.shared, { title: "Shared memory" }),
  ];
  const colliding = lanes.filter((access) => access.collides_with.length).map((access) => access.element);
  for (const viewer of viewers) viewer.alarm(colliding);
  const worst = Math.max(ways, word_ways);
  const known =
    worst > 1 ? badge(`${worst}-way bank conflict`, "warning") : badge("No bank conflicts", "good");
  const element = h(
    "div",
    { class: "stack layout-conflicts" },
    h(
      "div",
      { class: "stack tight layout-verdict" },
      h("div", { class: "row" }, unknown ? badge("Bank conflicts unknown") : known),
      h(
        "p",
        null,
        unknown && `${unknown} `,
        `As ${instruction ?? "a plain ld.shared or st.shared"}, each lane moves ${plural(vector_bytes, "byte")}, and each wavefront of `,
        `${wavefront_lanes} lanes takes ${plural(worst, "pass", "passes")}.`,
      ),
      noteList(conflicts.notes),
      h(
        "details",
        { open: worst > 1 },
        h("summary", { class: "small muted" }, "Each lane's bank in the first access"),
        laneTable(conflicts, viewers),
      ),
    ),
    linked(viewers[0], viewers[1]),
  );
  return { element, viewers };
}

/** @param {ConflictsReply} conflicts @param {Viewer[]} viewers */
function laneTable({ lanes, wavefront_lanes }, viewers) {
  const readout = h(
    "p",
    { class: "layout-readout mono", role: "status" },
    "Point at a lane for those that it collides with.",
  );
  /** @param {LaneAccess} access */
  const show = ({ lane, element, address, bank, collides_with }) => {
    const others = collides_with.length ? `collides with ${ranges(collides_with, "L")}` : "no collision";
    readout.textContent = `L${lane}: [${element.join(", ")}] at byte ${address}, bank ${bank}; ${others}`;
    for (const [other, chip] of chips.entries()) {
      chip.classList.toggle("related", other === lane || collides_with.includes(other));
    }
    for (const viewer of viewers) viewer.pointAt(element);
  };
  const chips = lanes.map((access) => {
    const collides = access.collides_with.length > 0;
    const enter = () => show(access);
    const label = `Lane ${access.lane}, bank ${access.bank}${collides ? ", collides" : ""}`;
    return h(
      "button",
      {
        type: "button",
        class: collides && "collides",
        "aria-label": label,
        onpointerenter: enter,
        onfocus: enter,
      },
      h("span", { class: "muted" }, `L${access.lane}`),
      `b${access.bank}`,
    );
  });
  const wavefronts = Array.from({ length: Math.ceil(chips.length / wavefront_lanes) }, (_, index) =>
    h(
      "div",
      { class: "layout-wavefront mono" },
      chips.slice(index * wavefront_lanes, (index + 1) * wavefront_lanes),
    ),
  );
  return h("div", { class: "stack tight" }, h("div", { class: "layout-lanes" }, wavefronts), readout);
}
