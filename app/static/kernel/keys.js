/** Every shortcut of the kernel page, in the tables that also make its help. */

/** @import { CodePane } from "./code-pane.js" */
/** @import { Explorer } from "./explorer.js" */

import { attempt, h, isTyping, openDialog, toast } from "../lib/dom.js";

/** @typedef {{key: string, description: string, run: () => unknown}} Shortcut `key` as in KeyboardEvent.key */

/** `run` gets the index of the key that was pressed. @typedef {[keys: string[], description: string, run: (index: number) => unknown]} Binding */

/** @type {Record<string, string>} */
const KEY_NAMES = {
  ArrowUp: "↑",
  ArrowDown: "↓",
  ArrowLeft: "←",
  ArrowRight: "→",
  Escape: "Esc",
  PageUp: "PgUp",
  PageDown: "PgDn",
};
const WHOLE_TEXT = 1e9;

/** Keys come in pairs of back and forth. @param {number} index */
const direction = (index) => (index % 2 ? 1 : -1);

/** @param {KeyboardEvent} event */
function keyOf(event) {
  const isNamed = event.key.length > 1;
  return `${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.shiftKey && isNamed ? "Shift+" : ""}${event.key}`;
}

export class Keys {
  /** @type {Set<Binding>} */
  #added = new Set();

  /** @param {Explorer} explorer @param {() => void} chooseKernel */
  constructor(explorer, chooseKernel) {
    this.explorer = explorer;
    this.groups = { Code: this.#codeKeys(), Links: this.#linkKeys(), View: this.#viewKeys(chooseKernel) };
    document.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @param {Shortcut} shortcut @param {AbortSignal} signal takes it away */
  add({ key, description, run }, signal) {
    /** @type {Binding} */
    const binding = [[key], description, run];
    if (!signal.aborted) this.#added.add(binding);
    signal.addEventListener("abort", () => this.#added.delete(binding));
  }

  showHelp() {
    const { Code, Links, View } = this.groups;
    const columns = [
      { Code, Links },
      {
        View,
        ...(this.#added.size ? { Tools: [...this.#added].sort(([[a]], [[b]]) => a.localeCompare(b)) } : {}),
      },
    ];
    /** @param {Binding} binding */
    const row = ([keys, description]) => [
      h(
        "dt",
        null,
        keys.map((key) =>
          h(
            "kbd",
            null,
            key.replace(/\w+$/, (name) => KEY_NAMES[name] ?? name),
          ),
        ),
      ),
      h("dd", null, description),
    ];
    const lists = columns.map((groups) =>
      h(
        "div",
        { class: "stack" },
        Object.entries(groups).map(([title, bindings]) => [
          h("h3", null, title),
          h("dl", { class: "properties" }, bindings.map(row)),
        ]),
      ),
    );
    openDialog("Keys", h("div", { class: "key-help" }, lists)).classList.add("wide");
  }

  /** @param {(code: CodePane, index: number) => unknown} action @returns {Binding[2]} */
  #inPane(action) {
    return (index) => {
      const code = this.explorer.panes.active?.code;
      return code && action(code, index);
    };
  }

  /** @returns {Binding[]} */
  #codeKeys() {
    return [
      [
        ["ArrowUp", "ArrowDown", "k", "j"],
        "Select the line above or below",
        this.#inPane((code, index) => code.move(direction(index))),
      ],
      [
        ["ArrowLeft", "ArrowRight"],
        "Select a token of the line",
        this.#inPane((code, index) => code.moveToken(direction(index))),
      ],
      [
        ["PageUp", "PageDown"],
        "Move by a screen",
        this.#inPane((code, index) => code.move(direction(index) * code.view.list.shownCount)),
      ],
      [
        ["Home", "End"],
        "First or last line",
        this.#inPane((code, index) => code.move(direction(index) * WHOLE_TEXT)),
      ],
      [["/", "Ctrl+f"], "Find", this.#inPane((code) => code.finder.open())],
      [["g"], "Go to a line", this.#inPane((code) => code.finder.open(":"))],
      [
        ["Shift+ArrowUp", "Shift+ArrowDown"],
        "Extend a range (or Shift+click)",
        this.#inPane((code, index) => code.move(direction(index), true)),
      ],
      [["Ctrl+a"], "Make all lines the range", this.#inPane((code) => code.selectAll())],
      [["c", "Ctrl+c"], "Copy the range or the line", this.#inPane((code) => code.copy())],
      [["s"], "Download the stage", this.#inPane((code) => code.download())],
    ];
  }

  /** @returns {Binding[]} */
  #linkKeys() {
    return [
      [["N", "n"], "Previous or next linked line", (index) => this.#stepLinks(direction(index))],
      [["Enter"], "Select this pane's linked line", this.#inPane((code) => code.selectCursor())],
      [["o"], "Go to the token's definition", () => this.#visit("definitions", -1)],
      [["U", "u"], "Previous or next use of the token", (index) => this.#visit("uses", direction(index))],
      [
        ["Escape"],
        "Clear the selection",
        () =>
          this.explorer.inspector.shrink() || this.explorer.panes.narrow() || this.explorer.clearSelection(),
      ],
    ];
  }

  /** @param {() => void} chooseKernel @returns {Binding[]} */
  #viewKeys(chooseKernel) {
    const { explorer } = this;
    const { panes, inspector } = explorer;
    return [
      [["1", "2", "3", "4"], "Go to a pane", (index) => panes.all[index]?.focus()],
      [["p"], "Choose what the pane shows", () => panes.active?.chooser.showPicker()],
      [["+"], "Add a pane", () => panes.add()],
      [["x"], "Close the pane", () => panes.active && panes.close(panes.active.id)],
      [["z"], "Give the pane the whole width", () => panes.toggleWide(panes.active)],
      [["w"], "Wrap long lines, or not", () => explorer.toggle("wrap")],
      [["y"], "Show types compact or in full", () => explorer.toggle("compact")],
      [["l"], "Show or hide noise", () => explorer.setNoise(!explorer.showNoise)],
      [["i"], "Show or hide the inspector", () => inspector.toggle()],
      [["T", "t"], "Previous or next tab", (index) => inspector.step(direction(index))],
      [["f"], "Fill the page with the tab", () => inspector.toggleExpanded()],
      [["K"], "Choose another kernel", chooseKernel],
      [["?"], "This list", () => this.showHelp()],
    ];
  }

  /** Steps in the active pane, or in the last one that has links if the selection is there. @param {number} step */
  #stepLinks(step) {
    const { active, all } = this.explorer.panes;
    const followers = [active, ...all.toReversed()].flatMap((pane) => pane?.code ?? []);
    followers.find(({ links, view }) => links.hasLinks && view.emphasis.selected === null)?.links.step(step);
  }

  /** Selects the same name on the nearest line of a kind, going round at the ends. @param {"definitions" | "uses"} kind @param {number} step */
  async #visit(kind, step) {
    const { selection } = this.explorer;
    const symbol = await this.explorer.symbol;
    if (!selection || !symbol) return toast("Select a value or a register first: click it, or use ← and →.");
    const lines = symbol[kind].map(({ line }) => line);
    if (step < 0) lines.reverse();
    const line = lines.find((each) => (each - selection.line) * step > 0) ?? lines[0];
    if (line) await this.explorer.selectName({ stage: selection.stage, line }, symbol.name);
    else toast(`${symbol.name} has no ${kind} in this text.`);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.defaultPrevented || event.altKey || isTyping(event) || this.#belongsToBrowser(event)) return;
    const key = keyOf(event);
    const binding = [...Object.values(this.groups).flat(), ...this.#added].find(([keys]) =>
      keys.includes(key),
    );
    if (!binding) return;
    event.preventDefault();
    attempt(() => binding[2](binding[0].indexOf(key)));
  }

  /** Outside the code, keys such as Enter, the arrows and Ctrl+C keep their usual meaning. @param {KeyboardEvent} event */
  #belongsToBrowser(event) {
    const key = keyOf(event);
    if (key === "Ctrl+c" && getSelection()?.isCollapsed === false) return true;
    if (key.length === 1 || key === "Escape") return false;
    const inCode =
      event.target === document.body ||
      (event.target instanceof Element && event.target.matches(".code-scroll"));
    return !(inCode && this.explorer.panes.active?.code && this.explorer.state.get("expand") !== "1");
  }
}
