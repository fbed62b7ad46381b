"""What the checks found. Runs are stored: add fields with defaults only."""

from typing import Literal, TypeAlias

from app.core.manifest import Record
from app.linking.places import Place, SourceLine

ProblemKind: TypeAlias = Literal[
    "out-of-bounds", "race", "undefined-value", "overflow", "division-by-zero", "assert"
]


class Site(Record):
    """An op, and the element of it on which something first happened."""

    frames: tuple[SourceLine, ...]  # innermost first
    place: Place
    program: tuple[int, int, int] | None = None
    element: tuple[int, ...] | None = None  # in the op's tensor; empty for a scalar
    thread: int | None = None  # in its program. Only TTGIR says
    passes: tuple[int, ...] = ()  # of the loops around it, outermost first, where they are known
    calls: tuple[int, ...] = ()  # the lines of the calls that it is inside, outermost first


class Problem(Site):
    kind: ProblemKind
    message: str
    count: int = 1  # elements, over all programs and loop passes
    buffer: str | None = None
    byte_offset: int | None = None  # from the buffer's start
    other: Site | None = None  # a race's earlier access, or the op that a bad value came from or went to


class FirstNan(Site):
    message: str
