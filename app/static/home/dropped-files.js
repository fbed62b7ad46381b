/** Lists all that was dropped, folders to any depth. */

/** @typedef {{path: string, file: File}} Chosen */

// Each file costs a round trip to the browser's own process, so many are asked for at once.
const AT_ONCE = 256;

/** @param {FileSystemDirectoryEntry} folder */
async function entriesOf(folder) {
  const reader = folder.createReader();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  for (;;) {
    // One call gives at most 100 entries.
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return entries;
    entries.push(...batch);
  }
}

/**
 * Call it from the drop event itself: the browser empties `transfer` afterwards.
 * @param {DataTransfer} transfer @param {(count: number) => void} onProgress @param {AbortSignal} signal
 */
export async function droppedFiles(transfer, onProgress, signal) {
  /** @type {Chosen[]} */
  const chosen = [];
  /** @type {FileSystemEntry[]} */
  const pending = [];
  for (const item of transfer.items) {
    const entry = item.webkitGetAsEntry();
    const file = entry?.isDirectory ? null : item.getAsFile();
    if (file) chosen.push({ path: file.name, file });
    else if (entry) pending.push(entry);
  }

  /** @param {FileSystemEntry} entry */
  async function visit(entry) {
    const path = entry.fullPath.replace(/^\//, "");
    try {
      if (entry.isDirectory) {
        for (const child of await entriesOf(/** @type {FileSystemDirectoryEntry} */ (entry)))
          pending.push(child);
      } else {
        const fileEntry = /** @type {FileSystemFileEntry} */ (entry);
        chosen.push({ path, file: await new Promise((resolve, reject) => fileEntry.file(resolve, reject)) });
      }
    } catch (cause) {
      throw new Error(
        `The browser could not read ${path}, so nothing was sent. Try an archive of the folder.`,
        { cause },
      );
    }
  }

  while (pending.length) {
    signal.throwIfAborted();
    await Promise.all(pending.splice(-AT_ONCE).map(visit));
    onProgress(chosen.length);
  }
  return chosen;
}

/** Takes the files out of a picker, so that the same ones can be chosen again. @param {HTMLInputElement} picker */
export function pickedFiles(picker) {
  const files = Array.from(picker.files ?? [], (file) => ({
    path: file.webkitRelativePath || file.name,
    file,
  }));
  picker.value = "";
  return files;
}
