/** A linear layout, worked from its bases. An element is its row-major index, which keeps XOR. */

/** @import { LayoutMap as LayoutData } from "../lib/schema.js" */

/** @typedef {Record<string, number>} Place a value for each input: `{register: 2, lane: 5, warp: 0, block: 0}` */

const TABLE_BITS = 12; // two such tables cover the 24 bits of the largest tensor
export const BANKS = 32;
export const BANK_BYTES = 4;

/** The XOR of the vectors whose bit is set in `chosen`. @param {number[]} vectors @param {number} chosen */
export function combine(vectors, chosen) {
  return vectors.reduce((total, vector, bit) => ((chosen >> bit) & 1 ? total ^ vector : total), 0);
}

/** `combine` as two look-ups, fast enough to call for a million cells a frame. @param {number[]} vectors */
export function tabulated(vectors) {
  const [low, high] = [vectors.slice(0, TABLE_BITS), vectors.slice(TABLE_BITS)].map((part) => {
    const table = new Int32Array(1 << part.length);
    for (const [bit, vector] of part.entries()) {
      for (let index = 0; index < 1 << bit; index++) table[(1 << bit) + index] = table[index] ^ vector;
    }
    return table;
  });
  const mask = (1 << TABLE_BITS) - 1;
  return (/** @type {number} */ chosen) => low[chosen & mask] ^ high[chosen >> TABLE_BITS];
}

/** Gaussian elimination that remembers which input bits make each vector. */
class Span {
  /** @type {{vector: number, made: number[]}[]} kept with the highest leading bit first */
  rows = [];
  /** @type {number[][]} the ways to make zero */
  kernel = [];

  /** @param {number[][]} inputs the vectors of each input */
  constructor(inputs) {
    this.width = inputs.length;
    for (const [input, vectors] of inputs.entries()) {
      for (const [bit, vector] of vectors.entries()) {
        const reduced = this.reduce(vector);
        reduced.made[input] ^= 1 << bit;
        if (reduced.vector) this.rows.push(reduced);
        else this.kernel.push(reduced.made);
        this.rows.sort((a, b) => b.vector - a.vector);
      }
    }
  }

  /** What is left of a vector outside the span, and the inputs that make the rest. @param {number} vector */
  reduce(vector) {
    const made = Array(this.width).fill(0);
    for (const row of this.rows) {
      if ((vector ^ row.vector) > vector) continue;
      vector ^= row.vector;
      for (const [input, bits] of row.made.entries()) made[input] ^= bits;
    }
    return { vector, made };
  }
}

/** Stands in for the layout of a tensor that has none, as in TTIR. @param {number[]} shape @returns {LayoutData} */
export function bareLayout(shape) {
  return {
    ...{ encoding: "", family: "", space: "registers", shape, bases: {}, tile: shape, warp_tile: shape },
    ...{
      element_bits: null,
      buffers: null,
      padding: [],
      shared_bytes: null,
      read_as: "",
      summary: "",
      notes: [],
    },
  };
}

export class LayoutMap {
  /** @param {LayoutData} data */
  constructor(data) {
    this.data = data;
    this.shape = data.shape;
    this.elements = data.shape.reduce((product, extent) => product * extent, 1);
    this.inputs = Object.keys(data.bases);
    this.isBare = this.inputs.length === 0;
    this.hasThreads = data.space === "registers" && !this.isBare;
    /** @type {Record<string, number[]>} */
    this.steps = {};
    for (const name of this.inputs) this.steps[name] = data.bases[name].map((basis) => this.index(basis));
    this.units = Array.from({ length: Math.log2(this.elements) }, (_, bit) => 1 << bit);
    this.span = new Span(Object.values(this.steps));
    this.copies = this.span.kernel.filter((made) => !this.#isGap(this.#named(made)));
    this.elementBytes = data.element_bits ? Math.max(1, data.element_bits / 8) : BANK_BYTES;
  }

  /** @param {string} name */
  size(name) {
    return 2 ** (this.steps[name]?.length ?? 0);
  }

  /** @param {number[]} point */
  index(point) {
    return point.reduce((index, coordinate, dim) => index * this.shape[dim] + coordinate, 0);
  }

  /** @param {number} element */
  point(element) {
    let stride = this.elements;
    return this.shape.map((extent) => {
      stride /= extent;
      return Math.floor(element / stride) % extent;
    });
  }

  /** @param {number[]} point */
  contains(point) {
    return (
      point.length === this.shape.length && point.every((coordinate, dim) => coordinate < this.shape[dim])
    );
  }

  /** @param {Place} place inputs that are left out are 0 */
  element(place) {
    return this.inputs.reduce((element, name) => element ^ combine(this.steps[name], place[name] ?? 0), 0);
  }

  /** The first owner. @param {number} element */
  owner(element) {
    return this.#named(this.span.reduce(element).made);
  }

  /** @param {number} element @param {number} limit */
  owners(element, limit) {
    const found = [this.span.reduce(element).made];
    for (const copy of this.copies) {
      if (found.length >= limit) break;
      found.push(...found.map((made) => made.map((bits, input) => bits ^ copy[input])));
    }
    return found.map((made) => this.#named(made));
  }

  /** From an element to one input of its first owner. @param {string} name */
  ownerInput(name) {
    return tabulated(this.units.map((unit) => this.owner(unit)[name] ?? 0));
  }

  /** Equal for two elements if some values of these inputs lead from one to the other. @param {string[]} names */
  classifier(names) {
    const span = new Span(names.map((name) => this.steps[name] ?? []));
    return tabulated(this.units.map((unit) => span.reduce(unit).vector));
  }

  /** Whether an element is held at `place`, with any values of the inputs that it leaves out. @param {Place} place */
  heldAt(place) {
    const classOf = this.classifier(this.inputs.filter((name) => !(name in place)));
    const wanted = classOf(this.element(place));
    return (/** @type {number} */ element) => classOf(element) === wanted;
  }

  /** A thread's number within its CTA. @param {Place} place */
  thread(place) {
    return place.warp * this.size("lane") + place.lane;
  }

  /** Where an offset is stored, in elements, once the padding before it is counted. @param {number} offset */
  padded(offset) {
    return this.data.padding.reduce((slot, [every, pad]) => slot + Math.floor(offset / every) * pad, offset);
  }

  /** @param {number} offset */
  bank(offset) {
    return Math.floor((this.padded(offset) * this.elementBytes) / BANK_BYTES) % BANKS;
  }

  /** The bits of an input that lead to unused memory, where in registers they would lead to a copy. @param {string} name */
  gapBits(name) {
    if (this.data.space === "registers" || name === "block") return 0;
    // Each warp reads its own 32 rows of tensor memory, so those are true copies.
    const steps = name === "row" ? this.steps.row.slice(0, 5) : this.steps[name];
    return steps.reduce((bits, step, bit) => (step ? bits : bits | (1 << bit)), 0);
  }

  /** @param {Place} place */
  #isGap(place) {
    return this.inputs.some((name) => place[name] & this.gapBits(name));
  }

  /** @param {number[]} made @returns {Place} */
  #named(made) {
    return Object.fromEntries(this.inputs.map((name, input) => [name, made[input]]));
  }
}
