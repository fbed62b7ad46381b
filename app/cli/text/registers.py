"""The peak of live registers, and the values that hold them, as plain text."""

from collections.abc import Iterator

from app.analysis.pressure import Peak


def register_lines(peak: Peak) -> Iterator[tuple[int, str]]:
    """Each with its level of indentation. A kernel with no machine code has none."""
    if not peak.place:
        return
    yield 1, "Registers:"
    yield 2, f"{peak.place.with_stage}: {peak.summary}"
    for each in peak.holders:
        spilled = f", {each.spilled} on the stack" * bool(each.spilled)
        yield 3, f"{each.place.with_stage}: {each.registers} in {each.label}{spilled}"
    if peak.holders and peak.other:
        yield 3, f"{peak.other} in scalars, small values, copies and what could not be traced"
    if peak.unknown:
        yield 3, f"The values that hold them are unknown. {peak.unknown}"
