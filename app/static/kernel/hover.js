/** Tooltips in a code pane: a compact type in full, what an alias stands for, a value's type, and what an op does. */

/** @import { Child } from "../lib/dom.js" */
/** @import { CodeView } from "./code-view.js" */
/** @import { SelectedToken } from "./places.js" */
/** @import { StageText } from "./stage-text.js" */

import { get } from "../lib/api.js";
import { h, prose } from "../lib/dom.js";
import { hideTooltip, showTooltip } from "../lib/floating.js";
import { display } from "./display.js";
import { typeAt } from "./shown-line.js";

/** How long the pointer must rest, by kind of token. @type {Record<string, number>} */
const DELAYS = { alias: 150, keyword: 500, value: 500 };
const TYPE_DELAY = 250;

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
    if (!line || !target || !token) return;
    const type = display.compact && typeAt(view.text.tokens(line) ?? [], token.column);
    // The server explains names in a kernel's stages, and not in the IR after a pass.
    const isNamed = token.kind in DELAYS && view.text.viewRoute === view.text.route;
    if (!type && !isNamed) return;
    const mine = setTimeout(async () => {
      const meaning = isNamed && (await explain(view.text, line, token).catch(() => null));
      if ((type || meaning) && timer === mine && target.isConnected)
        showTooltip(target, type && h("code", null, type), meaning);
    }, DELAYS[token.kind] ?? TYPE_DELAY);
    timer = mine;
  });
  for (const type of ["mouseleave", "mousedown", "scroll", "keydown"])
    view.scroller.addEventListener(type, cancel);
}
