"""A screen of the new assembly, for a page to show while the assembler runs and the kernel is stored."""

import re
from itertools import islice

from app.core.kernel import parse_stage
from app.core.manifest import Record, Stage

_ROWS = 64
_LINES_READ = 1000  # beyond the first; most of them may be noise
_COLUMNS = 2000


class Preview(Record):
    stage: Stage
    lines: list[tuple[int, str]]


def preview_of(stage: Stage, text: str, top: int) -> Preview:
    """The lines from `top` on that are not noise, with their numbers."""
    lines = text.split("\n", top + _LINES_READ)[: top + _LINES_READ]
    noise = parse_stage(stage, "\n".join(lines)).noise_lines
    quiet = (
        (number, re.sub(r"\s+", " ", line[:_COLUMNS]) + "…" * (len(line) > _COLUMNS))
        for number, line in enumerate(lines[top - 1 :], top)
        if number not in noise and line.strip()
    )
    return Preview(stage=stage, lines=list(islice(quiet, _ROWS)))
