/** Edits that are not on the server, kept in this browser so that a reload loses nothing. */

const PREFIX = "tritonscope.draft.";
const KEPT_MILLISECONDS = 30 * 24 * 60 * 60 * 1000;

/**
 * Tabs share the latest draft. A tab that has edited also has its own, which another's cannot replace.
 * @template {object} State
 */
export class Draft {
  /** What this tab last read or wrote, as JSON. */
  #known = "null";
  #key;

  /** @param {string} key */
  constructor(key) {
    this.#key = PREFIX + key;
  }

  /** @returns {State | null} */
  load() {
    try {
      this.#known = sessionStorage.getItem(this.#key) ?? this.#shared;
      return JSON.parse(this.#known);
    } catch {
      return null;
    }
  }

  /** False if the browser has no room, or keeps nothing. @param {State | null} state null removes it */
  save(state) {
    const text = JSON.stringify(state);
    if (text === this.#known) return true;
    try {
      sessionStorage.removeItem(this.#key);
      if (state) {
        localStorage.setItem(this.#key, JSON.stringify({ ...state, savedAt: Date.now() }));
        sessionStorage.setItem(this.#key, text);
      } else if (this.#shared === this.#known) localStorage.removeItem(this.#key);
      this.#known = text;
      return true;
    } catch {
      return false;
    }
  }

  get #shared() {
    const stored = JSON.parse(localStorage.getItem(this.#key) ?? "null");
    return JSON.stringify(stored && { ...stored, savedAt: undefined });
  }
}

export function forgetOldDrafts() {
  try {
    for (const key of Object.keys(localStorage).filter((name) => name.startsWith(PREFIX))) {
      const { savedAt = 0 } = JSON.parse(localStorage[key]);
      if (Date.now() - savedAt > KEPT_MILLISECONDS) localStorage.removeItem(key);
    }
  } catch {
    // Storage is turned off, so there are none.
  }
}
