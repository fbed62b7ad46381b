"""What a run on the CPU found, in a sentence or two. It reads as clean only where the run was."""

from collections.abc import Iterator, Mapping

import numpy as np

from app.core.wording import counted
from app.running.cpu.execution import Execution
from app.running.cpu.results import CpuRunResult, NonFinite
from app.running.results import Output


def made_in(ours: Execution, outputs: Mapping[str, Output]) -> Iterator[NonFinite]:
    """What the outputs hold and no input did."""
    launch = ours.launch

    def is_given(test: np.ufunc) -> bool:
        scalars = (each for each in launch.plan.scalars.values() if isinstance(each, float))
        return any(test(each).any() for each in (*scalars, *launch.contents().values()))

    if ours.first_nan or (any(each.nan for each in outputs.values()) and not is_given(np.isnan)):
        yield "nan"
    if any(each.infinite for each in outputs.values()) and not is_given(np.isinf):
        yield "infinity"


def below_notes(ours: Execution) -> Iterator[str]:
    for name, place in ours.below.items():
        yield (
            f"The access at {place} is below the start of {name}. That is a bug, unless {name} starts inside "
            f"a larger tensor or a proposed value led there. Give the size or the file of {name} to check it."
        )


def summary_of(result: CpuRunResult, ours: Execution) -> str:
    differing = (each.name for each in result.output_checks if not each.passed)
    said = [*(f"The output differs from that of {name}." for name in differing), *_non_finite(result)]
    return " ".join([*said, _found(result, ours)])


def _non_finite(result: CpuRunResult) -> Iterator[str]:
    def held(field: str, one: str, many: str) -> str:
        counts = {name: getattr(each, field) for name, each in result.outputs.items()}
        return ", ".join(f"{name} holds {n:,} {many if n > 1 else one}" for name, n in counts.items() if n)

    if "nan" in result.made:
        where = f" at {result.first_nan.place}" if result.first_nan else ""
        yield ": ".join(filter(None, (f"A NaN was made{where}", held("nan", "NaN", "NaNs")))) + "."
    if "infinity" in result.made:
        yield f"No input has an infinity, but {held('infinite', 'one', 'infinities')}."


def _found(result: CpuRunResult, ours: Execution) -> str:
    ran, problems = counted(result.programs, "program"), result.problems
    if ours.stopped and ours.stopped.kind == "assert":
        ran = f"a launch of {ran}"
    elif ours.stopped:
        ran = f"a partial run, {result.programs_run:,} of {ran}"
    if not result.checked:
        return f"Ran {ran}, with the checks off."
    if problems:
        doubted = all(each.caveat for each in problems)
        return f"{counted(len(problems), 'problem')} in {ran}{', with proposed values' * doubted}."
    if ours.below:
        return f"Not known: the kernel reaches below the start of {', '.join(ours.below)}, in {ran}."
    nothing = "nothing else" if result.made else "nothing"
    if ours.stopped:
        return f"Not known: {nothing} was found in {ran}."
    if result.unchecked:
        return f"{nothing.capitalize()} was found in {ran}, but not all could be checked."
    clean = "Nothing else was found" if result.made else "No problem found"
    return f"{clean} in {ran}{', with buffer sizes that nobody gave' * ('reach' in result.bounds.values())}."
