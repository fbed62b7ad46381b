/** The list at the foot of the home page: recent uploads, or the kernels that a search finds. */

/** @import { Child } from "../lib/dom.js" */
/** @import { KernelEntry, UploadEntry } from "../lib/schema.js" */

import { get, isAbort, keepAsking, latestOnly } from "../lib/api.js";
import { attempt, badge, byId, debounced, emptyState, failedState, fill, h } from "../lib/dom.js";
import { formatAge, formatNumber } from "../lib/format.js";

/**
 * @template Item
 * @typedef {object} Listing
 * @property {string} title
 * @property {"/uploads" | "/kernels"} route
 * @property {[heading: string, className: string, cell: (item: Item) => Child][]} columns
 * @property {() => HTMLElement} empty
 */

const PAGE = 20;
const COMMIT_CHARACTERS = 8;

/** @type {Listing<UploadEntry>} */
const UPLOADS = {
  title: "Recent uploads",
  route: "/uploads",
  columns: [
    [
      "Name",
      "wide",
      ({ url, label, pinned }) => [
        h("a", { href: url, title: label }, label),
        pinned && [" ", badge("pinned")],
      ],
    ],
    [
      "Project",
      "muted",
      ({ project, ref, commit }) =>
        [project, ref, commit?.slice(0, COMMIT_CHARACTERS)].filter(Boolean).join(" · "),
    ],
    ["Kernels", "number narrow", ({ kernel_count }) => formatNumber(kernel_count)],
    [
      "Added",
      "number muted",
      ({ created_at }) => h("time", { title: new Date(created_at).toLocaleString() }, formatAge(created_at)),
    ],
  ],
  empty: () => emptyState("Nothing has been uploaded yet", "Uploads stay here, also after a restart."),
};

/** @type {Listing<KernelEntry>} */
const KERNELS = {
  title: "Kernels",
  route: "/kernels",
  columns: [
    ["Name", "wide", ({ url, name }) => h("a", { href: url, title: name }, name)],
    ["Target", "narrow", ({ target }) => target],
    ["Warps", "number narrow", ({ num_warps }) => num_warps],
    ["Folder", "muted", ({ path }) => h("span", { title: path }, path)],
  ],
  empty: () => emptyState("No kernel has that in its name", "Try a shorter part of the name."),
};

const nextSignal = latestOnly();
let newestShown = "";

/** @param {{id: string, kernel_count?: number} | undefined} item */
const versionOf = (item) => `${item?.id} ${item?.kernel_count}`;

/** @param {string} query */
async function show(query) {
  /** @type {Listing<any>} */
  const { title, route, columns, empty } = query ? KERNELS : UPLOADS;
  const signal = nextSignal();
  const body = h("tbody");
  const more = h("button", { type: "button", class: "quiet" }, "Show more");

  /** @param {string | null} cursor */
  async function addPage(cursor) {
    const { items, next } = await get(route, { query: query || null, limit: PAGE, cursor }, signal);
    body.append(
      ...items.map((item) =>
        h(
          "tr",
          null,
          columns.map(([, className, cell]) => h("td", { class: `truncate ${className}` }, cell(item))),
        ),
      ),
    );
    if (!cursor) newestShown = versionOf(items[0]);
    more.hidden = !next;
    more.onclick = () => {
      more.hidden = true;
      attempt(() => addPage(next));
    };
  }

  try {
    await addPage(null);
    const head = h(
      "thead",
      null,
      h(
        "tr",
        null,
        columns.map(([heading, className]) => h("th", { class: className }, heading)),
      ),
    );
    byId("list-title").textContent = title;
    fill(byId("list"), body.rows.length ? [h("table", { class: "table" }, head, body), more] : empty());
  } catch (error) {
    if (!isAbort(error))
      fill(
        byId("list"),
        failedState("The list did not load", error, () => show(query)),
      );
  }
}

export function wireLists() {
  const search = byId("search", HTMLInputElement);
  const refresh = () => show(search.value.trim());
  search.addEventListener("input", debounced(refresh, 120));
  // Also after Back, when the browser has put the search text back and an upload may be new.
  addEventListener("pageshow", refresh);
  // A watched folder that was empty at the start becomes an upload when its first kernel appears.
  keepAsking(async () => {
    if (search.value.trim()) return;
    const { items } = await get("/uploads", { limit: 1 });
    if (versionOf(items[0]) !== newestShown) await refresh();
  });
}
