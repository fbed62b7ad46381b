"""How far a launch reaches into each buffer."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from app.evaluation.addresses import Access, Assertion, Evaluator, Launch, Site
from app.evaluation.addresses.spans import Array, align
from parsers.mlir import Op

ITERATIONS = 64
_CORNER_ITERATIONS = 16  # that pass only picks programs, which are then followed through all of the above
_EXHAUSTIVE_ELEMENTS = 4_000_000  # a launch that computes more addresses than this is sampled
_CHUNK_ELEMENTS = 1 << 19
_CORNER_BUDGET = 400_000  # programs times accesses, in the pass over the tiles' corners


@dataclass
class Reach:
    """In bytes from the pointer. `doubt` is set if some address has no bound."""

    start: int = 0
    end: int = 0
    read: float = 0
    written: float = 0
    doubt: str | None = None


@dataclass
class Survey:
    buffers: defaultdict[int, Reach] = field(default_factory=lambda: defaultdict(Reach))
    failing: set[Op] = field(default_factory=set)  # asserts that may fail
    stray: dict[Site, str] = field(default_factory=dict)  # accesses that start from no argument
    live: set[Site] = field(default_factory=set)  # accesses that may happen
    iterations: int = ITERATIONS
    exhaustive: bool = True
    corners_only: bool = False
    accesses: int = 0
    elements: int = 0

    @property
    def total_bytes(self) -> int:
        return sum(reach.end - reach.start for reach in self.buffers.values())

    def extend_to(self, other: "Survey") -> None:
        """Take in how far another reaches, and its asserts."""
        self.failing |= other.failing
        for position, theirs in other.buffers.items():
            reach = self.buffers[position]
            reach.start, reach.end = min(reach.start, theirs.start), max(reach.end, theirs.end)
            reach.doubt = reach.doubt or theirs.doubt

    def visit(self, evaluator: Evaluator, launch: Launch, numbers: Array, stands_for: ArrayLike = 0) -> None:
        """Add these programs, each of which counts `stands_for` times in the bytes moved."""
        chunk = max(1, _CHUNK_ELEMENTS // max((math.prod(site.shape) for site in evaluator.sites), default=1))
        chunk = len(numbers) if self.corners_only else chunk
        shares, iterations = np.full(len(numbers), stands_for), _shared_out(self.iterations, evaluator)
        for first in range(0, len(numbers), chunk):
            programs = launch.programs(numbers[first:][:chunk])
            for event in evaluator.events(launch, programs, iterations, corners_only=self.corners_only):
                if isinstance(event, Access):
                    self._add(event, shares[first:][:chunk])
                elif event.may_fail:
                    self.failing.add(event.op)

    def _add(self, access: Access, stands_for: Array) -> None:
        low, high, live, weight = align(
            access.address.low, access.address.high, access.live.high > 0, access.weight
        )
        size = np.broadcast(low, live, weight).size
        self.accesses += 1
        self.elements += size
        if not (lanes := np.count_nonzero(live)):
            return
        self.live.add(access.site)
        if not access.address.buffers:
            self.stray[access.site] = access.address.doubt or "is not an offset from an argument"
        if lanes == live.size:
            start, end = low.min(), high.max()
        else:
            lows, highs, chosen = np.broadcast_arrays(low, high, live)
            start, end = lows[chosen].min(), highs[chosen].max()
        moved = 0.0
        if stands_for.any():  # an axis that the mask lacks repeats it
            counts = per_program(live).sum(1) * (size // len(weight) // live[0].size)
            moved = access.element_bytes * float((counts * access.weight * stands_for).sum())
        for position in access.address.buffers:
            reach = self.buffers[position]
            reach.read += moved * (access.kind != "store")
            reach.written += moved * (access.kind != "load")
            if max(abs(float(start)), abs(float(end))) < 2.0**62:
                reach.start = min(reach.start, int(start))
                reach.end = max(reach.end, int(end) + access.element_bytes)
            else:
                reach.doubt = access.address.doubt or "is beyond any memory"


def _shared_out(iterations: int, evaluator: Evaluator) -> int:
    """The passes of a nest multiply, so a deep one gets fewer. Both ends of each loop are among them."""
    return iterations >> 2 * max(max(evaluator.flow.loop_depths.values(), default=0) - 2, 0)


def live_addresses(access: Access) -> tuple[Array, ...]:
    """The least and the greatest address of each element, and whether it may be touched, in one shape."""
    arrays = align(access.address.low, access.address.high, access.live.high > 0, access.weight)
    return tuple(np.broadcast_arrays(*arrays)[:3])


def per_program(values: Array) -> Array:
    return values.reshape(len(values), -1)


def ends_of(launch: Launch) -> Array:
    """The numbers of the programs at the corners of the grid."""
    width, height, depth = launch.grid
    corners = itertools.product((0, width - 1), (0, height - 1), (0, depth - 1))
    return np.unique([x + width * (y + height * z) for x, y, z in corners])


def rough_survey(evaluator: Evaluator, launch: Launch) -> Survey:
    """Only the corners of the grid, and the ends of each loop."""
    found = Survey(iterations=8, exhaustive=False)
    found.visit(evaluator, launch, ends_of(launch))
    return found


def corner_survey(evaluator: Evaluator, launch: Launch) -> Survey:
    """Rougher still: only the corners of the tiles. It misses the far end of a tile that is partly masked."""
    found = Survey(iterations=4, exhaustive=False, corners_only=True)
    found.visit(evaluator, launch, ends_of(launch))
    return found


def spread_survey(evaluator: Evaluator, launch: Launch) -> Survey:
    """The corners of the grid and a few programs of its last row, through whole loops."""
    found = Survey(exhaustive=False)
    last_row = launch.program_count - 1 - _evenly(0, launch.grid[0] - 1, 16)
    found.visit(evaluator, launch, np.union1d(ends_of(launch), last_row))
    return found


def survey(evaluator: Evaluator, launch: Launch) -> Survey:
    """Every program if that is cheap. Else an even spread, and those that a rough pass finds extreme."""
    found = Survey()
    found.visit(evaluator, launch, ends_of(launch))
    count = launch.program_count
    affordable = max(4, _EXHAUSTIVE_ELEMENTS * len(ends_of(launch)) // max(found.elements, 1))
    if count <= affordable:
        found.visit(evaluator, launch, np.arange(count), stands_for=1)
        return found
    found.exhaustive = False
    corner_count = min(max(_CORNER_BUDGET // max(found.accesses, 1), 256), 65536)
    extremes = extreme_programs(evaluator, launch, corner_count)
    # A fixed random draw, because even steps can fall in with the grid's own period.
    edges = np.linspace(0, count - 1, min(affordable // 4 + 2, 257))
    spread = edges[:-1] + np.random.default_rng(0).random(len(edges) - 1) * np.diff(edges)
    extremes = np.setdiff1d(extremes, ends_of(launch))
    shares = np.repeat([count / len(spread), 0], [len(spread), len(extremes)])
    found.visit(evaluator, launch, np.concatenate([spread.astype(np.int64), extremes]), shares)
    return found


def _evenly(first: int, last: int, count: int) -> Array:
    if last - first < count:
        return np.arange(first, last + 1)
    return np.append(np.arange(first, last, (last - first) // count + 1), last)


def extreme_programs(evaluator: Evaluator, launch: Launch, budget: int) -> Array:
    """Looks at the corners of each tile, over the whole grid and then ever closer to the best programs."""
    last = launch.program_count - 1
    numbers, gap = _evenly(0, last, budget), last // budget
    while True:
        best = _best_by_corners(evaluator, launch, numbers)
        if gap == 0 or not best:
            return np.array(best, dtype=np.int64)
        share = max(budget // len(best), 16)
        near = [_evenly(max(each - gap - 1, 0), min(each + gap + 1, last), share) for each in best]
        numbers, gap = np.unique(np.concatenate([best, *near])), (2 * gap + 2) // share


def _best_by_corners(evaluator: Evaluator, launch: Launch, numbers: Array) -> list[int]:
    best: dict[tuple[frozenset[int], int], tuple[float, int]] = {}
    iterations = _shared_out(_CORNER_ITERATIONS, evaluator)
    for event in evaluator.events(launch, launch.programs(numbers), iterations, corners_only=True):
        if not isinstance(event, Assertion):
            for measure, scores in enumerate(_scores(event)):
                key, winner = (event.address.buffers, measure), int(scores.argmax())
                best[key] = max(best.get(key, (-np.inf, 0)), (float(scores[winner]), int(numbers[winner])))
    return sorted({number for _, number in best.values()})


def _scores(access: Access) -> Iterator[Array]:
    """A partly masked tile may end anywhere up to its far corner, so that corner is a measure too."""
    low, high, live = map(per_program, live_addresses(access))
    yield np.where(live, high, -np.inf).max(1)
    yield np.where(live.any(1), high.max(1), -np.inf)
    yield np.where(live.any(1), -low.min(1), -np.inf)
