/** One request as a picture: the warp's lanes above, the 32-byte sectors that they touch below. */

/** @import { Request } from "../lib/schema.js" */

import { h, svg } from "../lib/dom.js";
import { formatNumber, plural } from "../lib/format.js";

const SECTOR = 32;
const [WIDTH, LANE_HEIGHT, SECTOR_TOP, SECTOR_HEIGHT, GAP] = [320, 10, 42, 14, 0.4];

/** Where each touched sector starts, in sector widths. Untouched ones shrink to a gap. @param {number[]} sectors */
function arrange(sectors) {
  let next = 0;
  const starts = new Map();
  sectors.forEach((sector, index) => {
    if (index > 0 && sector !== sectors[index - 1] + 1) next += GAP;
    starts.set(sector, next++);
  });
  return { starts, scale: WIDTH / Math.max(next, 4) };
}

/** @param {Request} request */
export function lanePicture({ offsets, bytes_per_lane: size, warp, program }) {
  const live = offsets.filter((offset) => offset !== null);
  const sectors = [...new Set(live.map((offset) => Math.floor(offset / SECTOR)))].sort((a, b) => a - b);
  const { starts, scale } = arrange(sectors);
  const laneWidth = WIDTH / offsets.length;
  const lanes = offsets.map((offset, lane) => {
    const box = svg("rect", { x: lane * laneWidth + 0.5, width: laneWidth - 1, height: LANE_HEIGHT });
    if (offset === null)
      return svg("g", { class: "lane idle" }, svg("title", {}, `Lane ${lane} is idle`), box);
    const sector = Math.floor(offset / SECTOR);
    const x = (starts.get(sector) + offset / SECTOR - sector) * scale;
    const width = (size / SECTOR) * scale;
    return svg(
      "g",
      { class: `lane cat-${lane >> 3}` },
      svg("title", {}, `Lane ${lane}: bytes ${formatNumber(offset)} to ${formatNumber(offset + size - 1)}`),
      box,
      svg("line", { x1: (lane + 0.5) * laneWidth, y1: LANE_HEIGHT, x2: x + width / 2, y2: SECTOR_TOP }),
      svg("rect", { x, y: SECTOR_TOP, width, height: SECTOR_HEIGHT }),
    );
  });
  const outlines = sectors.map((sector) =>
    svg("rect", {
      class: "sector",
      x: starts.get(sector) * scale,
      y: SECTOR_TOP,
      width: scale,
      height: SECTOR_HEIGHT,
    }),
  );
  const used = Math.round((100 * new Set(live).size * size) / (sectors.length * SECTOR));
  const caption = `${plural(live.length, "lane")} × ${size} B touch ${plural(sectors.length, "sector")}, and use ${used}% of them`;
  const viewBox = `-1 -1 ${WIDTH + 2} ${SECTOR_TOP + SECTOR_HEIGHT + 2}`;
  return h(
    "figure",
    { class: "lanes" },
    svg("svg", { viewBox, role: "img", "aria-label": caption }, ...lanes, ...outlines),
    h(
      "figcaption",
      { class: "muted small", title: `Warp ${warp} of program (${program.join(", ")})` },
      `First request: ${caption}.`,
    ),
  );
}
