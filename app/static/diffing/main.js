/** The diff page. The stage, the toggles, the current row and the scroll position live in the URL. */

/** @import { ColouredRow, Diff } from "../lib/schema.js" */
/** @import { SideName } from "./columns.js" */
/** @import { Subject } from "./places.js" */

import { get, isAbort, latestOnly, url } from "../lib/api.js";
import {
  attempt,
  badge,
  byId,
  emptyState,
  failedState,
  fill,
  h,
  isTyping,
  loadingState,
} from "../lib/dom.js";
import { formatNumber, plural, stageTitle } from "../lib/format.js";
import { UrlState } from "../lib/url-state.js";
import { Columns } from "./columns.js";
import { layoutButton, lineUrl, openLayouts, sourceLink } from "./places.js";
import { summaryView, verdict } from "./summary.js";

const host = byId("columns");
/** @type {Subject} */
const subject = JSON.parse(host.dataset.subject ?? "");
const pair = { left: subject.left.id, right: subject.right.id };
const state = new UrlState(() => show());
const toggles = [...byId("toggles").querySelectorAll("input")];
const nextSignal = latestOnly();

/** @type {{diff: Diff, columns: Columns} | null} */
let shown = null;
let currentRow = -1;
let isRestored = false;

/** @param {string | null} stage */
function query(stage) {
  const options = { strict: state.get("strict"), ignore_layouts: state.get("ignore_layouts") };
  return { ...pair, ...options, ...(subject.pass === null ? { stage } : { pass: subject.pass }) };
}

async function show() {
  const signal = nextSignal();
  shown?.columns.dispose();
  shown = null;
  currentRow = -1;
  isRestored = false;
  drawControls(state.get("stage"));
  fill(byId("details"));
  fill(host, loadingState("Comparing…"));
  try {
    const diff = await get("/diffs", { ...query(state.get("stage")), limit: 0 }, signal);
    const asked = query(diff.stage);
    const columns = new Columns(host, diff, {
      fetchRows: (start, limit) => get("/diffs/rows", { ...asked, start, limit }, signal),
      lineUrl: (side, line) => (subject.pass === null ? lineUrl(subject[side], diff.stage, line) : null),
      onClick: (row, alias) => attempt(() => clicked(row, alias)),
      onDrawn: noteTop,
    });
    shown = { diff, columns };
    if (diff.identical) host.prepend(sameState());
    drawControls(diff.stage);
    countStages(signal);
    await restorePlace(columns, asked, signal);
    if (!signal.aborted) isRestored = true;
  } catch (error) {
    if (!isAbort(error)) fill(host, failedState("This diff cannot be shown", error, show));
  }
}

function sameState() {
  const ignored = toggles
    .filter((toggle) => toggle.checked)
    .map((toggle) => toggle.parentElement?.textContent?.trim());
  const apart = ignored.length
    ? `Ignored: ${ignored.join(", ").toLowerCase()}. Untick one above to see it.`
    : "";
  return emptyState(
    subject.pass === null ? "No differences in this stage" : "This pass changed nothing",
    apart,
  );
}

/**
 * Rows are numbered anew with each toggle, so a place that must outlast one is a line: "12" on the right, or "left:12".
 * @param {Element | null | undefined} row @param {boolean} swapped
 */
function lineOf(row, swapped) {
  const cell = row?.querySelector(".right[data-line]") ?? row?.querySelector(".left[data-line]");
  return cell ? `${cell.matches(".left") === swapped ? "" : "left:"}${cell.getAttribute("data-line")}` : null;
}

/** The reader's place, for an address. @param {boolean} [swapped] */
function place(swapped = false) {
  const top = shown?.columns.top;
  return {
    row: null,
    line: lineOf(host.querySelector(".current"), swapped),
    top: top ? `${lineOf(top.row, swapped)},${top.offset}` : null,
  };
}

function noteTop() {
  if (isRestored) state.set({ top: place().top });
}

/** @param {Columns} columns @param {Record<string, any>} asked @param {AbortSignal} signal */
async function restorePlace(columns, asked, signal) {
  /** @param {string | null} named @param {boolean} nearest */
  async function rowOf(named, nearest) {
    if (!named) return undefined;
    const [line, side] = named.split(":").reverse();
    return (await get("/diffs/row-of-line", { ...asked, line, side, nearest }, signal).catch(() => null))
      ?.index;
  }
  const [topLine, offset] = (state.get("top") ?? "").split(",");
  const [found, top] = await Promise.all([rowOf(state.get("line"), false), rowOf(topLine, true)]);
  const row = found ?? Number(state.get("row") ?? -1);
  signal.throwIfAborted();
  if (shown && Number.isInteger(row) && row >= 0 && row < shown.diff.row_count)
    await select(row, top === undefined);
  if (top !== undefined) await columns.scrollTo(top, Number(offset) || 0);
}

/** @param {string | null} stage */
function drawControls(stage) {
  const strict = (state.get("strict") ?? "").split(",");
  for (const toggle of toggles) {
    toggle.checked =
      toggle.value === "layouts" ? state.get("ignore_layouts") === "true" : !strict.includes(toggle.value);
  }
  for (const tab of tabs()) tab.ariaSelected = String(tab.dataset.stage === stage);
  host.dataset.ignores = toggles.flatMap((toggle) => (toggle.checked ? toggle.value : [])).join(" ");
  const layouts = shown?.diff.layouts.map((change) => layoutButton(subject, change)) ?? [];
  fill(
    byId("layouts"),
    layouts.length > 0 && [h("span", { class: "muted" }, "Changed layouts:"), ...layouts],
  );
  drawPosition();
}

function drawPosition() {
  const changes = shown?.diff.changes ?? [];
  const at = changes.findIndex(([start, end]) => start <= currentRow && currentRow < end);
  const total = plural(changes.length, "change");
  fill(byId("position"), shown && (at < 0 ? total : `${formatNumber(at + 1)} of ${total}`));
  for (const id of ["previous", "next"]) byId(id, HTMLButtonElement).disabled = !changes.length;
}

function tabs() {
  return [...byId("stages").querySelectorAll("button")];
}

/** One stage at a time, so that the rows on screen are not kept waiting. @param {AbortSignal} signal */
async function countStages(signal) {
  for (const tab of tabs()) {
    const stage = tab.dataset.stage ?? "";
    const count = await get("/diffs", { ...query(stage), limit: 0 }, signal).then(
      (/** @type {Diff} */ { identical, added, removed }) =>
        identical ? badge("same") : badge(`+${formatNumber(added)} −${formatNumber(removed)}`, "info"),
      (error) => badge("failed", "error", error.message),
    );
    if (signal.aborted) return;
    fill(tab, stageTitle(stage), count);
  }
}

/** @param {number} index @param {boolean} scroll */
async function select(index, scroll) {
  const own = shown;
  if (!own) return;
  currentRow = index;
  state.set({ stage: subject.pass === null ? own.diff.stage : null, row: String(index), line: null });
  drawPosition();
  const row = await own.columns.select(index, scroll);
  if (own === shown && index === currentRow)
    fill(byId("details"), details(row, "left", own.diff.stage), details(row, "right", own.diff.stage));
}

/** @param {ColouredRow} row @param {string | null} alias */
async function clicked(row, alias) {
  await select(row.index, false);
  const known = [...row.layouts, ...(shown?.diff.layouts ?? [])];
  const change = alias && known.find(({ left, right }) => [left.written, right.written].includes(alias));
  if (alias && (change || row.layouts.length)) await openLayouts(subject, change || row.layouts[0]);
}

/** Where one side of the current row came from. @param {ColouredRow} row @param {SideName} side @param {string} stage */
function details(row, side, stage) {
  const [cell, kernel] = [row[side], subject[side]];
  if (!cell)
    return h(
      "div",
      { class: "diff-origin muted" },
      `This line is only on the ${side === "left" ? "right" : "left"}.`,
    );
  const href = subject.pass === null ? lineUrl(kernel, stage, cell.line) : undefined;
  return h(
    "div",
    { class: "diff-origin" },
    cell.source
      ? sourceLink(kernel, cell.source, href)
      : h("a", { href }, `${stageTitle(stage)} line ${cell.line}`),
    h("code", { class: "grow truncate" }, cell.source?.text),
    side === "right" && row.layouts.map((change) => layoutButton(subject, change)),
  );
}

/** Goes round at either end. @param {1 | -1} direction */
function step(direction) {
  const starts = shown?.diff.changes.map(([start]) => start) ?? [];
  const target =
    direction > 0
      ? (starts.find((start) => start > currentRow) ?? starts[0])
      : (starts.findLast((start) => start < currentRow) ?? starts.at(-1));
  if (target !== undefined) attempt(() => select(target, true));
}

/** @param {Record<string, string | null>} changes */
function go(changes) {
  state.set({ row: null, line: null, top: null, ...changes }, { push: true });
  show();
}

function toggled() {
  const strict = toggles
    .filter(({ value, checked }) => value !== "layouts" && !checked)
    .map(({ value }) => value);
  const ignoresLayouts = toggles.some(({ value, checked }) => value === "layouts" && checked);
  const stage = subject.pass === null ? (shown?.diff.stage ?? state.get("stage")) : null;
  go({
    ...(isRestored ? place() : { line: state.get("line"), top: state.get("top") }),
    stage,
    strict: strict.join(",") || null,
    ignore_layouts: ignoresLayouts ? "true" : null,
  });
}

async function summarize() {
  const panel = byId("summary");
  try {
    const summary = await get("/diffs/summary", pair);
    fill(byId("verdict"), verdict(summary));
    fill(panel, summaryView(subject, summary));
  } catch (error) {
    fill(byId("verdict"), "Summary");
    fill(panel, failedState("The summary cannot be made", error, summarize));
  }
}

for (const tab of tabs()) {
  fill(tab, stageTitle(tab.dataset.stage ?? ""));
  tab.addEventListener("click", () => go({ stage: tab.dataset.stage ?? null }));
}
host.addEventListener("scroll", noteTop, { passive: true });
byId("toggles").addEventListener("change", toggled);
byId("next").addEventListener("click", () => step(1));
byId("previous").addEventListener("click", () => step(-1));
addEventListener("keydown", (event) => {
  if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (["n", "j"].includes(event.key)) step(1);
  if (["N", "p", "k"].includes(event.key)) step(-1);
});
if (subject.pass === null) {
  byId("swap").addEventListener("click", () => {
    const sides = { left: pair.right, right: pair.left };
    location.href = url("/diff", {
      ...query(shown?.diff.stage ?? state.get("stage")),
      ...sides,
      ...place(true),
    });
  });
  summarize();
}
show();
