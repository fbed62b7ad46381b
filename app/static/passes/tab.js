/** The inspector's list of passes, with a search for the one that brought in an op or a layout. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Passes } from "./model.js" */

import { isAbort, isAllowed, latestOnly, post, whyNot } from "../lib/api.js";
import { debounced, emptyState, failedState, fill, h, loadingState, messageOf } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { showJob } from "../lib/jobs.js";
import { passTitle } from "./model.js";

const SEARCH_PAUSE = 250;

/** @param {KernelPage} page */
export function noPasses(page) {
  const { id, stage_names: stages, origin } = page.kernel;
  const hasMlir = stages.some((stage) => ["source", "ttir", "glir", "ttgir"].includes(stage));
  const howToLog = [
    "For the passes of your own run, upload what it prints with ",
    h("code", null, "MLIR_ENABLE_DUMP=1"),
    ".",
  ];
  if (origin)
    return emptyState("This compile ran no MLIR passes", "Compile from Python, TTIR or TTGIR to see them.");
  if (!hasMlir) return emptyState("This dump does not hold its passes", howToLog);
  if (!isAllowed("execute"))
    return emptyState("This dump does not hold its passes", [
      `A recompile would show them. ${whyNot("execute")} `,
      ...howToLog,
    ]);
  const status = h("div");
  const recompile = async () => {
    button.disabled = true;
    const job = await showJob(status, post(`/kernels/${id}/compile`, {}), "Compiling");
    button.disabled = false;
    if (job?.state === "done" && !page.signal.aborted) await page.switchKernel(job.result.kernel_id);
  };
  const button = h(
    "button",
    { type: "button", class: "primary", onclick: recompile },
    "Recompile to see them",
  );
  return emptyState("This dump does not hold its passes", button, status, howToLog);
}

export class PassTab {
  #list = h("ol", { class: "pass-list" });
  #answer = h("div", { class: "stack tight", role: "status" });
  #showsAll = false;
  #signal = latestOnly();

  /** @param {Passes} passes */
  constructor(passes) {
    this.passes = passes;
    passes.addEventListener("change", () => this.#drawList());
    passes.page.onPanesChange(() => this.#drawList());
  }

  /** @param {HTMLElement} panel */
  async show(panel) {
    if (this.#list.isConnected) return;
    fill(panel, loadingState("Collecting the passes…"));
    try {
      const list = await this.passes.load();
      fill(
        panel,
        list.length
          ? this.#content(list.length - 1, list.filter(({ changed }) => changed).length)
          : noPasses(this.passes.page),
      );
      this.#drawList();
    } catch (error) {
      if (!isAbort(error))
        fill(
          panel,
          failedState("The passes cannot be shown", error, () => this.show(panel)),
        );
    }
  }

  /** @param {number} count @param {number} changed */
  #content(count, changed) {
    const search = h("input", {
      type: "search",
      placeholder: "Which pass brought in… (op, layout or text)",
      "aria-label": "An op, a layout, an alias or any text",
      oninput: debounced(() => this.#search(search.value.trim()), SEARCH_PAUSE),
    });
    const toggle = () => {
      this.#showsAll = all.checked;
      this.#drawList();
    };
    const all = h("input", { type: "checkbox", onchange: toggle });
    return h(
      "div",
      { class: "stack" },
      search,
      this.#answer,
      h(
        "div",
        { class: "row" },
        h("span", { class: "grow muted" }, `${changed} of ${plural(count, "pass", "passes")} changed the IR`),
        h("label", { class: "check" }, all, "Show all"),
      ),
      this.#list,
    );
  }

  /** @param {string} text */
  async #search(text) {
    const signal = this.#signal();
    try {
      const found = text ? await this.passes.origins({ text }, signal) : [];
      fill(
        this.#answer,
        found,
        text && !found.length && h("p", { class: "muted" }, "No pass has such an op, layout or text."),
      );
    } catch (error) {
      if (!isAbort(error)) fill(this.#answer, h("p", { class: "error" }, messageOf(error)));
    }
  }

  #drawList() {
    const { list, current, page } = this.passes;
    const isOnShow = page.shownPanes().includes("passes");
    const hadFocus = this.#list.contains(document.activeElement);
    const listed = (list ?? []).filter(({ index, changed }) => this.#showsAll || changed || !index);
    fill(
      this.#list,
      listed.map((pass) => {
        const attributes = {
          type: "button",
          class: `menu-item ${pass.changed ? "pass-changed" : "muted"}`,
          title: [passTitle(pass), pass.options].filter(Boolean).join("\n"),
          "aria-current": isOnShow && pass === current ? "true" : null,
          onclick: () => this.passes.show(pass.index),
        };
        const name = h("span", { class: "grow truncate" }, passTitle(pass));
        const mark = this.#showsAll && pass.changed && h("span", { class: "badge info" }, "changed");
        return h(
          "li",
          null,
          h("button", attributes, h("span", { class: "number muted" }, pass.index), name, mark),
        );
      }),
    );
    const shown = this.#list.querySelector("[aria-current]");
    if (hadFocus && shown instanceof HTMLElement) shown.focus();
  }
}
