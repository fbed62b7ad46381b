/** Starts the upload page, and keeps it in step with a watched folder. */

/** @import { Child } from "../lib/dom.js" */
/** @import { KernelRow } from "../lib/schema.js" */
/** @import { Column } from "./columns.js" */
/** @import { TableAction } from "./table.js" */

import { get, isAllowed, keepAsking } from "../lib/api.js";
import { attempt, byId, failedState, fill, loadingState } from "../lib/dom.js";
import { formatAge } from "../lib/format.js";
import { FEATURES } from "./features.js";
import { wireManaging } from "./managing.js";
import { showReport } from "./report.js";
import { KernelTable } from "./table.js";

/**
 * @typedef {object} UploadTable
 * @property {{id: string, label: string, project?: string | null, ref?: string | null}} upload
 * @property {() => KernelRow[]} rows
 * @property {(listener: (rows: KernelRow[]) => void) => void} onRows called at once, and when a watched folder changes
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
    listener(table.rows);
  },
  addColumn: (column) => table.addColumn(column),
  addAction: (action) => table.addAction(action),
  refresh: () => table.refresh(),
  setStatus: (content) => fill(byId("status"), content),
};

async function load() {
  const { kernels, ...report } = await get(`/uploads/${upload.id}/table`);
  table.setRows(kernels);
  showReport(report);
  for (const listener of rowListeners) listener(table.rows);
}

/** Kernels are only ever added, so the newest one tells whether the table is behind. */
async function catchUp() {
  const { items } = await get("/kernels", { upload: upload.id, limit: 1 });
  if (items.length && !table.rows.some(({ id }) => id === items[0].id)) await load();
}

async function start() {
  fill(byId("table-state"), loadingState("Listing the kernels…"));
  try {
    await load();
  } catch (error) {
    return fill(byId("table-state"), failedState("The kernels cannot be listed", error, start));
  }
  for (const loadFeature of FEATURES) attempt(async () => (await loadFeature()).install(offered));
  keepAsking(catchUp);
}

byId("about").textContent = [upload.ref, upload.commit, `added ${formatAge(upload.created_at)}`]
  .filter(Boolean)
  .join(" · ");
if (isAllowed("upload")) wireManaging(upload);
start();
