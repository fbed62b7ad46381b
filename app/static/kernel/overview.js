/** The inspector's tab for the kernel as a whole. Features supply all that it holds. */

/** @import { Inspector, Tab } from "./inspector.js" */

import { h } from "../lib/dom.js";
import { insertInOrder } from "./ordered.js";

/**
 * @typedef {object} OverviewOptions
 * @property {string} id the element's `data-section`
 * @property {number} order the verdict is 10, its figures 20, findings 30, loops 40, registers 50, details from 60
 */

/**
 * @typedef {object} OverviewSection
 * @property {HTMLElement} element the feature's to fill, at any time; takes no room while it is empty
 * @property {() => void} open shows the Overview, scrolled to this section
 * @property {Tab["setBadge"]} setBadge the count on the tab, which is that of the findings
 */

export class Overview {
  #sections = h("div", { class: "overview" });

  /** @param {Inspector} inspector */
  constructor(inspector) {
    this.tab = inspector.add({ id: "overview", title: "Overview", order: 0, show: () => {} });
    this.tab.panel.append(this.#sections);
  }

  /** @param {OverviewOptions} options @param {AbortSignal} signal takes it away @returns {OverviewSection} */
  add({ id, order }, signal) {
    const element = h("section", { "data-section": id });
    if (!signal.aborted) insertInOrder(this.#sections, element, order);
    signal.addEventListener("abort", () => {
      element.remove();
      this.tab.setBadge(null);
    });
    return {
      element,
      open: () => {
        this.tab.open();
        element.scrollIntoView({ block: "nearest" });
      },
      setBadge: (text, tone) => signal.aborted || this.tab.setBadge(text, tone),
    };
  }
}
