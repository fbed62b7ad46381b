/** Chooses two releases, follows the job, and shows the release and the pass that it found. */

/** @import { KernelPage } from "../kernel/feature-host.js" */
/** @import { Bisection, BisectionCause, TriedRelease } from "../lib/schema.js" */
/** @import { RunContext } from "../running/slots.js" */

import { note, smallTable } from "../findings/parts.js";
import { get, isAllowed, post, url, whyNot } from "../lib/api.js";
import { badge, fill, h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { formatNumber, stageTitle } from "../lib/format.js";
import { showJob } from "../lib/jobs.js";

const OUTCOME_TONES = {
  found: "info",
  "bad-is-not-bad": "good",
  "good-is-not-good": "warning",
  undecided: "warning",
};
const STATE_TONES = /** @type {const} */ ({ good: "good", bad: "error", skipped: null });

/** @param {KernelPage} page @param {HTMLElement} body @param {RunContext} context */
export async function mountBisect(page, body, context) {
  const toolchains = await get("/toolchains", {}, page.signal);
  const names = toolchains
    .sort((one, other) => one.version.localeCompare(other.version, "en", { numeric: true }))
    .map(({ name }) => name);
  if (names.length < 2) {
    const needs = `This needs two Triton releases, and the server has ${names[0] ?? "none"}.`;
    const how = "Add one with `tritonscope toolchain add VERSION`, or let `tritonscope bisect` add them.";
    return fill(body, note(`${needs} ${how}`));
  }
  /** The last job, so that it is still there after a look at its diff. @type {Draft<{job: string, good: string, bad: string, rules: string}>} */
  const draft = new Draft(`bisect.${page.kernel.id}`);
  const last = draft.load();
  const older = toolchains.filter(({ version }) => version !== toolchains.at(-1)?.version);
  const own = older.find(({ version }) => version === page.kernel.triton_version);
  const good = choice(names, last?.good, (own ?? older.at(-1))?.name, names[0]);
  const bad = choice(names, last?.bad, names.at(-1));
  const rules = h(
    "textarea",
    { rows: 3, "aria-label": "Rules", placeholder: "[thresholds]\nregisters = 8", spellcheck: "false" },
    last?.rules,
  );
  const button = h("button", { class: "primary", disabled: !isAllowed("execute") }, "Bisect");
  const [progress, result] = [h("div"), h("div", { class: "stack" })];

  /** @param {Promise<import("../lib/jobs.js").Job>} starting */
  async function follow(starting) {
    button.disabled = true;
    fill(result);
    const job = await showJob(progress, starting, "Bisecting", ({ releases }) =>
      fill(result, releaseTable(releases)),
    );
    if (job?.state === "done") fill(result, bisectionView(job.result));
    button.disabled = !isAllowed("execute");
  }

  async function start() {
    const chosen = { good: good.value, bad: bad.value, rules: rules.value };
    const job = await post(`/kernels/${page.kernel.id}/bisect`, { ...context.overrides(), ...chosen });
    draft.save({ ...chosen, job: job.id });
    return job;
  }

  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    follow(start());
  };
  fill(
    body,
    h(
      "form",
      { class: "stack tight", onsubmit },
      h("div", { class: "run-controls" }, field("Good release", good), field("Bad release", bad), button),
      h(
        "details",
        { open: Boolean(last?.rules) },
        h("summary", { class: "muted small" }, "Rules, as for tritonscope check"),
        h("div", { class: "stack" }, rules),
      ),
      note(whyNot("execute")),
    ),
    progress,
    result,
  );
  const earlier = last && (await get(`/jobs/${last.job}`).catch(() => null)); // old jobs are dropped
  if (earlier) follow(Promise.resolve(earlier));
}

/** @param {string[]} names @param {...(string | undefined)} wanted the first that is there */
function choice(names, ...wanted) {
  const chosen = wanted.find((name) => name && names.includes(name));
  const options = names.map((name) => h("option", { selected: name === chosen }, name));
  return h("select", null, options);
}

/** @param {string} label @param {HTMLElement} control */
function field(label, control) {
  return h("label", { class: "field grow" }, h("span", null, label), control);
}

/** @param {Bisection} found */
function bisectionView(found) {
  const ran = found.gpu ? `, and run on ${found.gpu}` : ". Nothing was run";
  return [
    h("p", { class: `callout ${OUTCOME_TONES[found.outcome]}`, role: "status" }, found.message),
    found.cause && causeView(found.cause),
    releaseTable(found.releases),
    note(`Built from the ${stageTitle(found.start)}${ran}.`),
    ...found.notes.map(note),
  ];
}

/** @param {BisectionCause} cause */
function causeView({ message, differences, experiments, stage, left_id: left, right_id: right }) {
  return h(
    "div",
    { class: "card stack tight" },
    h("p", null, message),
    differences.map((text) => h("code", null, text)),
    stage &&
      h("a", { href: url("/diff", { left, right, stage }) }, `Open the diff of the ${stageTitle(stage)}`),
    experiments.length > 0 &&
      h(
        "details",
        null,
        h("summary", { class: "muted small" }, "How this is known"),
        experiments.map((each) => note(each.message)),
      ),
  );
}

/** @param {TriedRelease[]} releases */
function releaseTable(releases) {
  const isTimed = releases.some((row) => row.median_us !== null);
  const heads = ["Release", "", ">Registers", ">Spills", ">Shared", ...(isTimed ? [">µs"] : [])];
  const rows = releases.map(({ release, state, symptoms, reason, figures, median_us, kernel_id }) => {
    const why = reason ?? symptoms.map((each) => each.message).join(" ");
    const amounts = [figures?.registers, figures?.spill_bytes, figures?.shared_bytes, median_us];
    return [
      kernel_id ? h("a", { href: url(`/kernels/${kernel_id}`) }, release) : release,
      badge(state, STATE_TONES[state], why),
      ...amounts
        .slice(0, heads.length - 2)
        .map((each) => (typeof each === "number" ? formatNumber(each) : "")),
    ];
  });
  const skipped = releases.filter(({ state }) => state === "skipped");
  return h(
    "div",
    { class: "stack tight" },
    smallTable(heads, rows),
    skipped.map(({ release, reason }) => note(`${release} was skipped. ${reason}`)),
  );
}
