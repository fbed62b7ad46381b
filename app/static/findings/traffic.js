/** Requests and sectors of each access, for a launch that the user can change. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { AccessTraffic } from "../lib/schema.js" */

import { isAbort, latestOnly, post } from "../lib/api.js";
import { badge, failedState, fill, h, loadingState } from "../lib/dom.js";
import { formatNumber, plural } from "../lib/format.js";
import { accessName } from "./facts.js";
import { lanePicture } from "./lanes.js";
import { LaunchForm } from "./launch-form.js";
import { factList, factRow, note, section, smallTable } from "./parts.js";

const WASTEFUL = 2;

/** @param {KernelPage} page @param {AccessTraffic} access */
function trafficRow(page, access) {
  const { requests, sectors, ideal_requests: idealRequests, ideal_sectors: idealSectors } = access;
  if (requests === null || sectors === null)
    return factRow(page, access.place, accessName(access), badge("unknown"), note(access.unknown));
  const excess = sectors / (idealSectors || 1);
  const verdict = excess < 1.005 ? "coalesced" : `${Number(excess.toFixed(2))}× the ideal`;
  const counts = [
    ["Requests", formatNumber(requests), formatNumber(idealRequests ?? 0)],
    ["Sectors", formatNumber(sectors), formatNumber(idealSectors ?? 0)],
  ];
  return factRow(
    page,
    access.place,
    accessName(access),
    requests ? badge(verdict, excess >= WASTEFUL ? "warning" : "good") : badge("never runs"),
    smallTable(["", ">Predicted", ">Ideal"], counts),
    access.first_request && lanePicture(access.first_request),
  );
}

/** @param {KernelPage} page */
export function trafficSection(page) {
  return section("Coalescing", "for a launch", () => {
    const [form, result] = [h("div"), h("div", { class: "stack tight" })];
    const launch = new LaunchForm();
    const nextSignal = latestOnly();
    async function predict() {
      fill(result, loadingState("Working out the addresses…"));
      try {
        const plan = await post(`/kernels/${page.kernel.id}/launch-plan`, launch.overrides(), {
          signal: nextSignal(),
        });
        const { accesses, unknown, basis, programs_evaluated: programs } = plan.traffic;
        const origin = plan.recorded_launch === null ? "proposed" : "from a recorded launch";
        const sample =
          basis === "sampled" ? ` Counts are scaled up from a sample of ${plural(programs, "program")}.` : "";
        if (basis !== "unknown") fill(form, launch.draw(plan, "Predict", predict));
        fill(
          result,
          note(basis !== "unknown" && `Grey values are ${origin}; type your own.${sample}`),
          factList({ items: accesses, unknown }, "The kernel touches no global memory.", (each) =>
            trafficRow(page, each),
          ),
        );
      } catch (error) {
        if (!isAbort(error)) fill(result, failedState("The traffic could not be predicted.", error, predict));
      }
    }
    predict();
    return [form, result];
  });
}
