/** How every view of the page sets its lines. The explorer keeps this in step with the address. */

import { Emitter } from "./emitter.js";

export const display = {
  wrap: true,
  /** MLIR's types read `64x64 f16 #mma`. */
  compact: true,
  /** @type {Emitter<[]>} */
  changed: new Emitter(),
};

/** The parameter of the address that turns each off, and its value then. */
export const TURNED_OFF_BY = /** @type {const} */ ({ wrap: ["wrap", "0"], compact: ["types", "full"] });
