"""A sweep in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from app.analysis.rules.finding import listed
from app.core.kernel import Kernel
from app.core.wording import counted
from app.launches import LaunchPlan
from app.running.results import OutputDifference
from app.tuning.sweep.records import Candidate, Tuning, Values
from app.tuning.sweep.space import Space

_LEFT_OUT = {"other-work": "that would do other work", "no-grid": "for which no grid was found"}
_ENDINGS = {"budget": " The budget ended the search.", "cancelled": " The search was cancelled."}


def label(values: Values, unlike: Values | None = None) -> str:
    return " ".join(
        f"{name}={value}" for name, value in values.items() if not unlike or unlike[name] != value
    )


def launch_notes(plan: LaunchPlan) -> Iterator[str]:
    guessed = ["the grid"] * (plan.grid_origin.basis == "proposed")
    guessed += [
        name
        for name, value in plan.scalars.items()
        if isinstance(value, int) and plan.origins[name].basis == "proposed"
    ]
    if guessed:
        yield f"Guessed: {listed(guessed, 8)}. The best config depends on the sizes: give real ones."


def baseline_notes(kernel: Kernel, build: Kernel) -> Iterator[str]:
    if build is not kernel and (origin := build.manifest.origin):
        yield (
            f"The original was compiled again, from its {origin.stage.upper()}: like the candidates, "
            f"for {build.target.plain} with Triton {build.manifest.triton_version}."
        )


def left_out_notes(left_out: Sequence[Candidate], original: Candidate) -> Iterator[str]:
    for status, why in _LEFT_OUT.items():
        if alike := [each for each in left_out if each.status == status]:
            example = f"{label(alike[0].values, original.values)}: {alike[0].error}"
            yield f"Left out: {counted(len(alike), 'config')} {why}. One is {example}"


def unchecked_notes(candidates: Sequence[Candidate]) -> Iterator[str]:
    for why, count in Counter(each.unchecked for each in candidates if each.unchecked).items():
        yield f"The outputs of {counted(count, 'config')} were not compared. {why}"


def config_notes(space: Space) -> Iterator[str]:
    if passed := [name for name in space.original() if name in space.autotuned.passed]:
        yield f"The configs leave out what the launch passes itself. Change it there: {listed(passed, 8)}."
    if lacking := [name for name in space.autotuned.keys if name not in space.autotuned_values()]:
        yield f"The autotuner's configs also set {listed(lacking, 8)}. Add the original's value of each."
    if space.autotuned.is_unread:
        yield "The autotuner's configs could not be read. Give a config here the same keys as they have."


def constexpr_notes(space: Space) -> Iterator[str]:
    constexprs = space.constexprs
    if constexprs.found:
        yield f"With {label(constexprs.found)}, which the dump does not tell, the Python gives its TTIR."
    if space.is_automatic:
        for name, reason in constexprs.others.items():
            yield f"{name} stays {constexprs.values[name]}: it {reason}."


def difference(buffer: str, found: OutputDifference) -> str:
    text = f"{found.beyond_tolerance:,} elements of {buffer} differ from the original's"
    if worst := found.largest_absolute:
        text += f". The worst, at {list(worst.index)}, is {worst.value} and not {worst.other_value}"
    return f"{text}." + " The original does not agree with itself either." * (found.verdict == "unstable")


def progress(tuning: Tuning, done: int, pending: int) -> str:
    text = f"{done} {'timed' if tuning.gpu else 'built'} and {pending} to come, after {tuning.seconds:.0f} s"
    best = tuning.candidates[0].median_us if tuning.candidates else None
    return f"{text}: {best:,.1f} us at best, from {tuning.original.median_us:,.1f}" if best else text


def conclusion(tuning: Tuning) -> str:
    others = [each for each in tuning.candidates if not each.is_original]
    sound = sum(not each.error for each in others)
    if winner := tuning.winner:
        text = (
            f"{label(winner.values, tuning.original.values)} is {winner.speedup:.2f} times as fast: "
            f"{winner.median_us:,.1f} us against {winner.original_us:,.1f} us, when both were timed again."
        )
    elif not sound:
        text = "No other config can run." if others else "No other config was built."
        if any(each.status == "no-grid" for each in others):
            text = "No other config has a launch that is known to do the same work."
    elif tuning.gpu is None:
        text = (
            f"With no GPU nothing was timed. {sound} of {len(others)} other configs can launch. "
            "They are in the order of the model's estimate."
        )
    elif tuning.ended in (None, "cancelled"):
        text = "No speed-up is claimed, since the fastest was not timed again."
    else:
        text = (
            f"No config is faster than the original by more than noise. {sound} of {len(others)} were timed."
        )
    if unchecked := sum(bool(each.unchecked) for each in others):
        text += f" {unchecked} of them may give other results, as their outputs were not compared."
    return text + _ENDINGS.get(tuning.ended or "", "")
