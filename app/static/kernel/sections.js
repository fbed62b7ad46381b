/** The parts of the Selection tab that the page itself supplies. */

/** @import { Child } from "../lib/dom.js" */
/** @import { Caller, LinkedLines } from "../lib/schema.js" */
/** @import { Explorer } from "./explorer.js" */
/** @import { Selection } from "./places.js" */
/** @import { Section } from "./selection-tab.js" */

import { get } from "../lib/api.js";
import { badge, fill, h, messageOf, prose } from "../lib/dom.js";
import { formatNumber, plural, shortName, stageTitle } from "../lib/format.js";
import { basisBadge } from "./links.js";
import { placeTitle, textId } from "./places.js";

// Above this many lines on show, stages that are not on show are parsed only when someone asks for them.
const SMALL_KERNEL = 20_000;
const MENTIONS_SHOWN = 8;

/** @param {Explorer} explorer @returns {Section[]} */
export function ownSections(explorer) {
  return [
    { order: 0, render: (selection, signal) => whatItIs(explorer, selection, signal) },
    { order: 10, render: (selection) => marksAt(explorer, selection) },
    { order: 20, render: (selection, signal) => linkCounts(explorer, selection, signal) },
    { order: 30, render: (selection) => definitionsAndUses(explorer, selection) },
  ];
}

/** @param {Child} name @param {Child} where */
function heading(name, where) {
  return h(
    "div",
    { class: "selection-heading" },
    h("code", null, name),
    h("span", { class: "muted small" }, where),
  );
}

/** @param {Explorer} explorer @param {Selection} selection @param {AbortSignal} signal */
async function whatItIs(explorer, selection, signal) {
  const { stage, line, text, file } = selection;
  const where = placeTitle(explorer.kernel, selection);
  if (stage === "python") {
    if (!explorer.kernel.sources[file].available) return heading(where, "");
    const { span } = await explorer.links.from(selection, "python");
    return heading((span ? text.slice(span[0] - 1, span[1]) : text.trim()) || "An empty line", where);
  }
  const { op, explanation, frames, basis } = await get(
    `${explorer.text(stage).route}/lines/${line}/description`,
    {},
    signal,
  );
  return [
    op ? heading(op, where) : heading(where, "no op starts here"),
    explanation && h("p", { class: "muted" }, prose(explanation)),
    frames.length > 0 &&
      h(
        "ol",
        { class: "call-stack" },
        frames.map((frame, depth) => callerItem(explorer, frame, depth, basis)),
      ),
  ];
}

/** @param {Explorer} explorer @param {Caller} frame @param {number} depth @param {LinkedLines["basis"]} basis */
function callerItem(explorer, { file, line, column, source, text }, depth, basis) {
  const label = [shortName(file), line, column].filter((part) => part !== null).join(":");
  const link = source === null ? label : explorer.placeLink({ stage: "python", file: source, line }, label);
  return h(
    "li",
    { title: file },
    h("span", { class: "muted" }, depth ? "called from " : "from "),
    link,
    !depth && basis === "inferred" && [" ", basisBadge(basis)],
    text && h("code", { class: "truncate", title: text }, text),
  );
}

/** @param {Explorer} explorer @param {Selection} selection */
function marksAt(explorer, selection) {
  const here = [...explorer.marks.values()]
    .flat()
    .filter((mark) => textId(mark) === textId(selection) && mark.line === selection.line);
  return here.map(({ severity, message }) => h("p", { class: `callout small ${severity}` }, prose(message)));
}

/** @param {Explorer} explorer @param {Selection} selection @param {AbortSignal} signal */
function linkCounts(explorer, selection, signal) {
  /** @type {string[]} */
  const others = explorer.kernel.stage_names.filter((stage) => stage !== selection.stage);
  const cells = new Map(others.map((stage) => [stage, h("td", { class: "muted" }, "…")]));
  /** @param {string} stage */
  const isShown = (stage) => explorer.panes.ids.includes(stage);

  /** @param {string} stage */
  async function count(stage) {
    const cell = /** @type {HTMLElement} */ (cells.get(stage));
    try {
      const { lines, basis, reason } = await explorer.links.from(selection, stage);
      fill(
        cell,
        lines.length
          ? [h("span", { class: "line-count" }, plural(lines.length, "line")), basisBadge(basis, reason)]
          : basisBadge("none", reason),
      );
    } catch (error) {
      fill(cell, badge("unknown", "warning", messageOf(error)));
    }
  }

  /** The stages on show come first, so that the others never hold them up. */
  async function countAll() {
    await Promise.all(others.filter(isShown).map(count));
    const linesOnShow = explorer.panes.all.reduce(
      (sum, pane) => sum + (pane.code?.view.outline.lines ?? 0),
      0,
    );
    for (const [stage, cell] of cells) {
      if (isShown(stage) || signal.aborted) continue;
      if (linesOnShow < SMALL_KERNEL) await count(stage);
      else fill(cell, h("button", { type: "button", class: "link", onclick: () => count(stage) }, "count"));
    }
  }

  /** @param {string} stage */
  const row = (stage) => {
    const show = () => explorer.panes.show(stage, { push: true })?.focus();
    const name = h(
      "button",
      { type: "button", class: "link", title: "Show this stage", onclick: show },
      stageTitle(stage),
    );
    return h("tr", { "data-stage": stage }, h("th", { scope: "row" }, name), cells.get(stage));
  };
  countAll();
  return (
    others.length > 0 && [
      h("h3", null, "Linked lines"),
      h("table", { class: "link-counts" }, others.map(row)),
    ]
  );
}

/** @param {Explorer} explorer @param {Selection} selection */
async function definitionsAndUses(explorer, { stage, line: selected }) {
  const symbol = await explorer.symbol;
  if (!symbol) return null;
  const { name, type, expansion, note } = symbol;

  /** @param {{line: number, text: string}} mention */
  const item = ({ line, text }) => {
    const link = explorer.placeLink(
      { stage, line },
      [h("span", { class: "number muted" }, line), h("span", { class: "truncate" }, text)],
      name,
    );
    link.title = text;
    if (line === selected) link.ariaCurrent = "true";
    return link;
  };

  /** @param {string} title @param {{line: number, text: string}[]} mentions @param {number} total */
  const list = (title, mentions, total) => {
    const nearest = Math.max(0, mentions.findLastIndex(({ line }) => line <= selected) - MENTIONS_SHOWN / 2);
    const start = Math.max(0, Math.min(nearest, mentions.length - MENTIONS_SHOWN));
    const box = h("div", { class: "mentions mono" }, mentions.slice(start, start + MENTIONS_SHOWN).map(item));
    const label = total > mentions.length ? `Show the nearest ${formatNumber(mentions.length)}` : "Show all";
    if (total > MENTIONS_SHOWN)
      box.append(
        h("button", { type: "button", class: "link", onclick: () => fill(box, mentions.map(item)) }, label),
      );
    return [h("h3", null, title), box];
  };

  const { definition_count: definitions, use_count: uses } = symbol;
  return [
    h(
      "code",
      { class: "symbol-heading" },
      h("strong", null, name),
      type && ` : ${type}`,
      expansion && ` = ${expansion}`,
    ),
    definitions
      ? list(
          definitions > 1 ? `Written ${plural(definitions, "time")}` : "Definition",
          symbol.definitions,
          definitions,
        )
      : h("p", { class: "muted small" }, "Nothing in this text defines it."),
    uses
      ? list(plural(uses, "use"), symbol.uses, uses)
      : h("p", { class: "muted small" }, "Nothing in this text uses it."),
    note && h("p", { class: "muted small" }, note),
  ];
}
