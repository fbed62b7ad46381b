"""Tries the options that an advice names: a sweep of one candidate, and what it changed."""

from collections.abc import Iterator
from typing import Annotated, cast

from pydantic import Field

from app.analysis.findings import Finding, findings
from app.analysis.rules.finding import listed
from app.compiling import Options
from app.compiling.recipe import default_target, prepare, recipe_for, toolchains_for
from app.compiling.texts import LineError
from app.compiling.toolchains import Toolchain, command_to_get
from app.core.errors import BadInputError, UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.core.progress import CancelledError
from app.diffing.figures import shown
from app.diffing.summary import gained_findings
from app.gate.check import is_same
from app.tuning.sweep.records import Candidate, Status, TuneRequest
from app.tuning.sweep.space import space_of
from app.tuning.sweep.sweeping import Means, Sweep, checked_plan
from app.tuning.sweep.wording import label

_FIGURES = {
    "spill_store_bytes": "spills {} to {} bytes",
    "registers": "registers {} to {}",
    "shared_bytes": "shared memory {} to {} bytes",
    "occupancy_percent": "occupancy {}% to {}%",
}
_LONGEST_SECONDS = 3600  # a compile has a time limit of its own


class TrialRequest(Record):
    options: dict[Annotated[str, Field(max_length=100)], int] = Field(
        min_length=1, max_length=8, description="One of a finding's `trials`", examples=[{"num_warps": 8}]
    )

    def as_sweep(self) -> TuneRequest:
        if unknown := sorted(self.options.keys() - Options.model_fields.keys()):
            raise BadInputError(f"{unknown[0]!r} is none of Triton's options. A sweep can vary a constexpr.")
        vary = {name: [value] for name, value in self.options.items()}
        return TuneRequest.model_validate({"vary": vary, "budget_seconds": _LONGEST_SECONDS})


class TrialResult(Record):
    options: dict[str, int]
    status: Status
    message: str
    findings_lost: tuple[str, ...] = ()  # by rule
    findings_gained: tuple[str, ...] = ()
    base_id: str | None = None  # what it was held against: the kernel, or its build by the same compiler
    kernel_id: str | None = None
    notes: tuple[str, ...] = ()


def check_trial(kernel: Kernel, request: TrialRequest, toolchains: list[Toolchain]) -> None:
    """Refuses, without compiling, what cannot be built."""
    sweep = request.as_sweep()
    checked_plan(kernel, sweep, lambda _: b"")  # a trial names no input file
    space = space_of(kernel, default_target(kernel), sweep)
    if (values := next(space.product())) == space.original():
        raise BadInputError(f"This kernel has {label(values)} already.")
    asked = space.request(values)
    text = asked.text or kernel.text(cast(Stage, space.stage))
    recipe = recipe_for(kernel, asked, space.stage, text, edited=bool(asked.text))
    try:
        prepare(recipe, toolchains_for(kernel, kernel.release, space.target, toolchains)[0])
    except LineError as error:
        advice = command_to_get(kernel.release, kernel.manifest.triton_version)
        raise UnavailableError(f"No Triton here reads this {space.stage}. {error} Run: {advice}") from None


def run_trial(kernel: Kernel, request: TrialRequest, means: Means) -> TrialResult:
    sweep = Sweep(kernel, request.as_sweep(), means)
    tuning = sweep.run()
    if not tuning.candidates:
        raise CancelledError
    original, [tried] = tuning.original, tuning.candidates
    before, after = sweep.build_of(original.values), sweep.build_of(tried.values)
    trial = TrialResult(
        options=request.options,
        status=tried.status,
        message=f"`{label({**request.options})}`",
        kernel_id=tried.kernel_id,
    )
    if before is None or after is None:
        return trial.model_copy(update={"message": f"{trial.message} does not compile. {tried.error}"})
    old, new = findings(before), findings(after)
    lost, gained = _rules(gained_findings(old, new)), _rules(gained_findings(new, old))
    changes = ", ".join(_changes(original, tried))
    if not changes:
        changes = (
            "the code is the same" if is_same(before, after) else "the code changes, but not its resources"
        )
    sentences = [
        f"{trial.message}: {changes}.",
        tried.error and f"It cannot launch. {tried.error}",
        lost and f"Findings gone: {listed(lost)}.",
        gained and f"New findings: {listed(gained)}.",
    ]
    notes = [f"Both were built with Triton {before.manifest.triton_version}."] * (before is not kernel)
    return trial.model_copy(
        update={
            "message": " ".join(each for each in sentences if isinstance(each, str)),
            "findings_lost": lost,
            "findings_gained": gained,
            "base_id": means.kernel_id if before is kernel else means.keep(before),
            "notes": (
                *notes,
                *(each for each in after.manifest.warnings if each not in kernel.manifest.warnings),
            ),
        }
    )


def _changes(original: Candidate, tried: Candidate) -> Iterator[str]:
    for name, words in _FIGURES.items():
        if (before := getattr(original, name)) != (after := getattr(tried, name)):
            yield words.format(shown(before), shown(after))


def _rules(found: list[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.rule for each in found))
