"""A bisection for a terminal: the answer, each release that was tried, the cause, and its diff."""

from collections.abc import Iterator
from itertools import islice

from rich.console import Console
from rich.text import Text

from app.cli.text.diff import diff_lines
from app.core.wording import printable
from app.diffing.figures import shown
from app.diffing.kernels import view_stage
from app.diffing.options import DEFAULT_OPTIONS
from app.tuning.bisecting.results import Bisected, Bisection, TriedRelease

_CONTEXT, _MOST_LINES = 2, 60


def print_bisection(found: Bisected, *, is_opened: bool) -> None:
    headline, *rest = (Text(printable(line)) for line in _lines(found.result))
    headline.stylize("bold")
    Console(soft_wrap=True, highlight=False).print(
        headline, *rest, *(() if is_opened else _diff(found)), sep="\n"
    )


def _lines(result: Bisection) -> Iterator[str]:
    yield result.message
    if cause := result.cause:
        yield cause.message
        yield from (f"  {each}" for each in cause.differences)
    yield ""
    yield f"Built from {result.start}" + (f", and run on {result.gpu}:" if result.gpu else ":")
    width = max((len(each.release) for each in result.releases), default=0)
    for each in result.releases:
        yield f"  {each.release:<{width}}  {each.state:<7}  {_summary(each)}"
    if cause and cause.experiments:
        yield ""
        yield from (each.message for each in cause.experiments)
    if result.notes:
        yield ""
        yield from (f"Note: {each}" for each in result.notes)


def _summary(row: TriedRelease) -> str:
    if row.figures is None:
        return row.reason or " ".join(each.message for each in row.symptoms)
    amounts = {
        "us": row.median_us,
        "registers": row.figures.registers,
        "spill bytes": row.figures.spill_bytes,
        "shared bytes": row.figures.shared_bytes,
    }
    known = ", ".join(f"{shown(amount)} {unit}" for unit, amount in amounts.items() if amount is not None)
    return known + "".join(f"  [{rule}]" for rule in dict.fromkeys(each.rule for each in row.symptoms))


def _diff(found: Bisected) -> Iterator[Text]:
    result = found.result
    if not (found.sides and result.cause and result.cause.stage):
        return
    stage = result.cause.stage
    lines = diff_lines(view_stage(*found.sides, stage, DEFAULT_OPTIONS), _CONTEXT)
    yield Text()
    yield Text(printable(f"--- {stage} of {result.last_good}"), "bold")
    yield Text(printable(f"+++ {stage} of {result.first_bad}"), "bold")
    yield from islice(lines, _MOST_LINES)
    if next(lines, None):
        yield Text("The diff goes on. Add --open to see all of it in a browser.", "dim")
