/** What other features have of the Run tab: sections of their own. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { PlanReply } from "../lib/schema.js" */
/** @import { Overrides } from "./panel.js" */

import { failedState, fill, h } from "../lib/dom.js";

/**
 * @typedef {object} RunContext the launch that the tab shows
 * @property {() => Overrides} overrides what the user has set, which is valid as any request's launch plan
 * @property {() => Promise<PlanReply | undefined>} plan once it is up to date
 */

/**
 * @typedef {object} RunSection folded until it is asked for
 * @property {string} id
 * @property {string} title
 * @property {string} gist a few words beside the title
 * @property {number} order
 * @property {(body: HTMLElement, context: RunContext) => unknown} mount called when it is first opened
 */

export const sectionsHost = h("div", { class: "run-sections" });

/** @type {{open: () => Promise<RunContext>, context: () => Promise<RunContext>}} */
let tab;

/** @param {typeof tab} installed */
export function setRunTab(installed) {
  tab = installed;
}

/** @param {KernelPage} page @param {RunSection} section */
export function addRunSection(page, { id, title, gist, order, mount }) {
  const body = h("div", { class: "stack" });
  /** @type {Promise<unknown> | undefined} */
  let mounting;
  function mounted() {
    mounting ??= tab
      .context()
      .then((context) => mount(body, context))
      .catch((error) => fill(body, failedState(`${title} could not be shown`, error)));
    return mounting;
  }
  const element = h(
    "details",
    { "data-section": id, "data-order": order, ontoggle: mounted },
    h("summary", null, h("strong", null, title), " ", h("span", { class: "muted" }, gist)),
    body,
  );
  const next = [...sectionsHost.children].find((each) => Number(each.getAttribute("data-order")) > order);
  sectionsHost.insertBefore(element, next ?? null);
  page.signal.addEventListener("abort", () => element.remove());
  /** Whichever tab is on show stays so. */
  async function unfold() {
    element.open = true;
    await mounted();
    element.scrollIntoView({ block: "start" });
  }
  return {
    unfold,
    /** Opens the tab and the section. */
    async open() {
      await tab.open();
      await unfold();
    },
  };
}
