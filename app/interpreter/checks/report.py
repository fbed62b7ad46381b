"""Collects what the checks find, and says where each thing happened."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.evaluation.addresses.flow import Flow
from app.interpreter.checks.records import FirstNan, Problem, ProblemKind, Site
from app.interpreter.checks.threads import Threads
from app.interpreter.frame import Frame
from app.interpreter.values import Array
from app.linking import stack_at
from app.linking.places import Place, SourceLine, place_at
from parsers.mlir import Op

Details: TypeAlias = tuple[Site, dict[str, Any]]  # where a problem is, and its other fields
_MOST_PROBLEMS = 100


class Tile(NamedTuple):
    """An op, as reached through some calls, with the shape that it works on."""

    op: Op
    calls: tuple[Op, ...]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def place(self) -> Hashable:
        """The same for the copies of an op that pipelining and unrolling make."""
        return tuple(each.stack or each.line for each in (self.op, *self.calls))


class Slots:
    """Numbers the elements of tiles, so that one integer in an array can name an op and its element."""

    def __init__(self) -> None:
        self.count = 0
        self._firsts: dict[Tile, int] = {}
        self.starts: list[int] = []
        self.tiles: list[Tile] = []

    def __contains__(self, tile: Tile) -> bool:
        return tile in self._firsts

    def of(self, tile: Tile) -> Array:
        if tile not in self._firsts:
            self._firsts[tile] = self.count
            self.starts.append(self.count)
            self.tiles.append(tile)
            self.count += tile.size
        first = self._firsts[tile]
        return np.arange(first, first + tile.size, dtype=np.int64).reshape(1, *tile.shape)

    def __getitem__(self, slot: int) -> tuple[Tile, int]:
        """The tile, and the row-major index of the element in it."""
        number = bisect_right(self.starts, slot) - 1
        return self.tiles[number], slot - self.starts[number]


def passes_of(frame: Frame) -> tuple[int, ...]:
    return tuple(number for _, number in frame.passes)


def first_true(chosen: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(chosen.argmax(), chosen.shape)))


def location(frame: Frame, address: int) -> dict[str, Any]:
    """A problem's fields for an address."""
    found = frame.memory.locate(address)
    return {"buffer": found[0].name, "byte_offset": int(address) - found[0].start} if found else {}


class Report:
    def __init__(self, kernel: Kernel, stage: Stage, proposed: Collection[int]) -> None:
        self.kernel, self.stage, self.proposed = kernel, stage, proposed
        self.threads = Threads(kernel, stage)
        self.first_nan: FirstNan | None = None
        self.notes: dict[str, None] = {}  # a set that keeps its order
        self.remarks: dict[Op, str] = {}
        self._problems: dict[Hashable, Problem] = {}
        self._counts: Counter[Hashable] = Counter()

    @cached_property
    def flow(self) -> Flow:
        entry = self.kernel.mlir(self.stage).entry
        assert entry is not None  # or else nothing would run
        return Flow(entry)

    @property
    def problems(self) -> tuple[Problem, ...]:
        found = self._problems.items()
        return tuple(problem.model_copy(update={"count": self._counts[key]}) for key, problem in found)

    def note(self, sentence: str) -> None:
        self.notes[sentence] = None

    def add(self, kind: ProblemKind, tile: Tile, count: int, describe: Callable[[], Details]) -> None:
        """Counts elements against a place. Only the first time are its site and other fields asked for."""
        key = kind, tile.place
        if key not in self._problems:
            if len(self._problems) == _MOST_PROBLEMS:
                self.note(f"Only the first {_MOST_PROBLEMS} problems are listed.")
                return
            site, fields = describe()
            self._problems[key] = Problem(kind=kind, **dict(site), **fields)
        self._counts[key] += count

    def place(self, op: Op) -> Place:
        return place_at(self.kernel, self.stage, op.line)

    def site(
        self, frame: Frame, tile: Tile, program: int, element: int, passes: tuple[int, ...] = ()
    ) -> Site:
        """`element` is a row-major index."""
        stacks = (
            op.stack or stack_at(self.kernel, self.stage, op.line) for op in (tile.op, *tile.calls[::-1])
        )
        return Site(
            frames=tuple(SourceLine(**each._asdict()) for stack in stacks for each in stack),
            place=self.place(tile.op),
            program=frame.run.coordinates(int(program)),
            element=tuple(map(int, np.unravel_index(element, tile.shape))),
            thread=self.threads.thread(tile.op, tile.shape, element),
            passes=passes,
            calls=tuple(call.line for call in tile.calls),
        )

    def site_now(self, frame: Frame, tile: Tile, at: tuple[int, ...]) -> Site:
        """Of the op that is running. `at` is a row of the frame, and then an element."""
        element = int(np.ravel_multi_index(at, (frame.count, *tile.shape))) % tile.size
        return self.site(frame, tile, frame.programs[at[0]], element, passes_of(frame))

    def add_now(
        self, kind: ProblemKind, frame: Frame, op: Op, chosen: Array, fields: Callable[[Any], dict[str, Any]]
    ) -> None:
        """For the chosen elements of the op that is running. `fields` gets the index of the first."""
        tile, at = Tile(op, frame.calls, chosen.shape[1:]), first_true(chosen)
        self.add(kind, tile, int(chosen.sum()), lambda: (self.site_now(frame, tile, at), fields(at)))
