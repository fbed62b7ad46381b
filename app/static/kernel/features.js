/** The features of the kernel page. Each module exports `install`; see feature-host.js. */

/** @type {(() => Promise<import("./feature-host.js").Feature>)[]} */
export const FEATURES = [
  () => import("../findings/feature.js"),
  () => import("../verdicts/feature.js"),
  () => import("../profiling/feature.js"),
  () => import("../registers/feature.js"),
  () => import("../layouts/feature.js"),
  () => import("../compiling/feature.js"),
  () => import("../compiling/exact.js"),
  () => import("../compiling/lower.js"),
  () => import("../passes/feature.js"),
  () => import("../running/feature.js"),
  () => import("../values/feature.js"),
  () => import("../tuning/feature.js"),
  () => import("../bisecting/feature.js"),
  () => import("../take-home/feature.js"),
  () => import("../diffing/feature.js"),
];
