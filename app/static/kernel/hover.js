/** Tooltips in a code pane: what an alias stands for, a value's type, and what an op does. */

/** @import { Child } from "../lib/dom.js" */
/** @import { CodeView } from "./code-view.js" */
/** @import { SelectedToken } from "./places.js" */
/** @import { StageText } from "./stage-text.js" */

import { get } from "../lib/api.js";
import { h, prose } from "../lib/dom.js";
import { hideTooltip, showTooltip } from "../lib/floating.js";

/** How long the pointer must rest, by kind of token. @type {Record<string, number>} */
const DELAYS = { alias: 150, keyword: 500, value: 500 };

/** @param {StageText} text @param {number} line @param {SelectedToken} token @returns {Promise<Child>} */
async function explain(text, line, token) {
  if (token.kind === "keyword") {
    const { explanation } = await get(`${text.route}/explanation`, { op: token.text });
    return explanation && prose(explanation);
  }
  const { name, type, expansion } = await text.symbol(line, token.text);
  if (expansion) return h("code", null, h("span", { class: "t-alias" }, name), ` = ${expansion}`);
  return type && h("code", null, h("span", { class: "t-value" }, name), ` : ${type}`);
}

/** @param {CodeView} view */
export function explainOnHover(view) {
  if (view.text.stage === "python") return;
  let timer = 0;

  function cancel() {
    clearTimeout(timer);
    timer = 0;
    hideTooltip();
  }

  view.scroller.addEventListener("mouseover", (event) => {
    cancel();
    const { line, token, target } = view.hit(event) ?? {};
    if (!line || !target || !token || !(token.kind in DELAYS)) return;
    const mine = setTimeout(async () => {
      const content = await explain(view.text, line, token).catch(() => null);
      if (content && timer === mine && target.isConnected) showTooltip(target, content);
    }, DELAYS[token.kind]);
    timer = mine;
  });
  for (const type of ["mouseleave", "mousedown", "scroll", "keydown"])
    view.scroller.addEventListener(type, cancel);
}
