/** Starts the upload page, and keeps it in step with a watched folder. */

/** @import { Child } from "../lib/dom.js" */
/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "./columns.js" */
/** @import { TableAction } from "./table.js" */

import { get, isAllowed, keepAsking } from "../lib/api.js";
import { afterPaint, attempt, byId, failedState, fill, loadingState } from "../lib/dom.js";
import { formatAge } from "../lib/format.js";
import { FEATURES } from "./features.js";
import { wireManaging } from "./managing.js";
import { KernelTable } from "./table.js";

/**
 * @typedef {object} UploadTable
 * @property {{id: string, label: string, project?: string | null, ref?: string | null}} upload
 * @property {() => KernelRow[]} rows
 * @property {(listener: (rows: KernelRow[]) => void) => void} onRows called once all rows are there, and when more come
 * @property {(column: Column) => void} addColumn
 * @property {(action: TableAction) => HTMLButtonElement} addAction
 * @property {() => void} refresh sorts and draws again, after a column's values have changed
 * @property {(content: Child) => void} setStatus shown above the table, for progress; null clears it
 */

/** @typedef {{install: (table: UploadTable) => unknown}} Feature */

const upload = JSON.parse(byId("table").dataset.upload ?? "{}");
const table = new KernelTable();
/** @type {((rows: KernelRow[]) => void)[]} */
const rowListeners = [];

/** @type {UploadTable} */
const offered = {
  upload,
  rows: () => table.rows,
  onRows(listener) {
    rowListeners.push(listener);
  },
  addColumn: (column) => table.addColumn(column),
  addAction: (action) => table.addAction(action),
  refresh: () => table.refresh(),
  setStatus: (content) => fill(byId("status"), content),
};

/** @param {Promise<unknown>} [columnsAdded] a filter or an order in the address may name any column */
async function load(columnsAdded) {
  const [{ kernels, ...report }, { showReport }] = await Promise.all([
    get(`/uploads/${upload.id}/table`),
    import("./report.js"),
    columnsAdded,
  ]);
  byId("count").hidden = false;
  table.setRows(kernels);
  showReport(report);
  for (const listener of rowListeners) listener(table.rows);
}

/** Kernels are only ever added, so the newest one tells whether the table is behind. */
async function catchUp() {
  const { items } = await get("/kernels", { upload: upload.id, limit: 1 });
  if (items.length && !table.rows.some(({ id }) => id === items[0].id)) await load();
}

/** @param {Promise<unknown>} [columnsAdded] */
async function follow(columnsAdded) {
  try {
    await load(columnsAdded);
  } catch (error) {
    table.setRows([]);
    return fill(
      byId("table-state"),
      failedState("The kernels cannot be listed", error, () => follow()),
    );
  }
  document.head.append(byId("next-modules", HTMLTemplateElement).content);
  keepAsking(catchUp);
}

/** The top of the table comes with the page, and is drawn before anything else is asked for. */
async function start() {
  const firstRows = JSON.parse(byId("table").dataset.firstRows ?? "[]");
  table.setRows(firstRows);
  if (firstRows.length) await afterPaint();
  else fill(byId("table-state"), loadingState("Listing the kernels…"));
  follow(Promise.all(FEATURES.map((feature) => attempt(async () => (await feature()).install(offered)))));
}

byId("about").textContent = [upload.ref, upload.commit, `added ${formatAge(upload.created_at)}`]
  .filter(Boolean)
  .join(" · ");
if (isAllowed("upload")) wireManaging(upload, load);
start();
