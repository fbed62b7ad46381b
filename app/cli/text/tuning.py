"""A tuning as a table."""

from collections.abc import Iterator

from app.core.wording import printable
from app.tuning.sweep.records import Candidate, Tuning


def tuning_lines(tuning: Tuning) -> Iterator[str]:
    return map(printable, _lines(tuning))


def _lines(tuning: Tuning) -> Iterator[str]:
    scalars = "".join(f" {name}={value}" for name, value in tuning.scalars.items())
    place = tuning.gpu or tuning.target
    yield f"{tuning.name} on {place}{scalars and ', with'}{scalars} ({tuning.seconds:g} s)"
    listed = (
        tuning.candidates if tuning.original in tuning.candidates else (tuning.original, *tuning.candidates)
    )
    figures = ["grid", *["us"] * bool(tuning.gpu), "registers", "spills", "shared", "occupancy"]
    rows = [[*tuning.varied, *figures, "estimated verdict"], *(_cells(each, tuning) for each in listed)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        yield "  " + "  ".join([*map(str.rjust, cells, widths), last])
    yield from (f"Note: {note}" for note in tuning.notes)
    yield tuning.message
    if (winner := tuning.winner) and winner.config:
        yield f"  {winner.config}  # grid={winner.grid}"
    elif winner:
        yield "No config sets a layout. Write the build with --out, and give it to `tritonscope override`."


def _cells(candidate: Candidate, tuning: Tuning) -> list[str]:
    def shown(number: float | None, form: str = "{:,}") -> str:
        return "-" if number is None else form.format(number)

    told = f"{candidate.status}: {candidate.error}" if candidate.error else candidate.cause or ""
    return [
        *("none" if each is None else str(each) for each in candidate.values.values()),
        "x".join(map(str, candidate.grid or "-")),
        *[shown(candidate.median_us, "{:,.1f}")] * bool(tuning.gpu),
        *map(shown, (candidate.registers, candidate.spill_store_bytes, candidate.shared_bytes)),
        shown(candidate.occupancy_percent, "{:.0f}%"),
        told
        + " (the original)" * candidate.is_original
        + " (outputs not compared)" * bool(candidate.unchecked),
    ]
