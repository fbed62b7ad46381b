"""One pass of each loop, as plain text."""

from collections.abc import Iterator, Sequence

from app.analysis.loop_steps import Step
from app.analysis.loops import Loop


def loop_lines(loops: Sequence[Loop]) -> Iterator[tuple[int, str]]:
    """Each with its level of indentation."""
    if loops:
        yield 1, "Loops:"
    for loop in loops:
        lane = loop.partitions[loop.partition] if loop.partition is not None else None
        where = f" in {lane.name} ({lane.resources})" if lane else ""
        yield (
            2,
            f"{loop.place.with_stage}{where}: {loop.headline}."
            + f" Each pass: {loop.per_pass}." * bool(loop.per_pass),
        )
        yield from ((3, _step(step)) for step in loop.steps)
        if loop.steps_left_out:
            yield 3, f"and {loop.steps_left_out:,} more steps"


def _step(step: Step) -> str:
    wait = f"waited for at {step.waited_at.stage}:{step.waited_at.line}" if step.waited_at else ""
    details = ", ".join(filter(None, [step.detail, wait, "in a branch" * step.conditional]))
    return f"{step.place.stage}:{step.place.line} {step.title}" + f": {details}" * bool(details)
