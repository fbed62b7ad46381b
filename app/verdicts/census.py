"""How often each op runs in a launch, and where its programs' tiles lie, from the tiles' corners."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from app.evaluation.addresses import Access, Evaluator, Launch, Site
from app.evaluation.addresses.execution import Scope
from app.evaluation.addresses.spans import Array
from app.launches.survey import live_addresses, per_program
from parsers.mlir.ir import Block, Op
from parsers.mlir.regions import control_values, reachable

_DRAWN, _LARGEST_WAVE = 768, 1536
_ITERATIONS = 4
_ENDLESS_PASSES = 64  # what a loop of unknown length may add


class Runs(NamedTuple):
    """How often something happens in the whole launch, if all that is in doubt does."""

    most: float = 0
    doubtful: float = 0  # the share of that

    def times(self, factor: float) -> "Runs":
        return Runs(self.most * factor, self.doubtful)

    @property
    def least(self) -> float:
        return self.most * (1 - self.doubtful)


@dataclass
class Tiles:
    """One access's, in the sampled programs."""

    live_runs: float = 0  # those in which some element may be touched
    origins: Array | None = None  # by program, in its first run
    has_origin: Array | None = None
    reach: list[tuple[float, float]] = field(default_factory=list)  # of the elements that are touched
    wave_reach: list[tuple[float, float]] = field(default_factory=list)  # of the first wave's tiles


class Census:
    def __init__(self, evaluator: Evaluator, launch: Launch, wave: int) -> None:
        """The first wave shows what L2 can share, and a seeded draw stands for the whole grid."""
        self.evaluator, self.launch = evaluator, launch
        count = launch.program_count
        self._wave = min(wave, count, _LARGEST_WAVE)
        if count <= self._wave + _DRAWN:
            numbers, self._drawn = np.arange(count), slice(None)
        else:
            drawn = np.random.default_rng(0).choice(count, _DRAWN, replace=False)
            numbers = np.concatenate([np.arange(self._wave), drawn, [count - 1]])
            self._drawn = slice(self._wave, -1)
        self._programs, self._shares = launch.programs(numbers), np.zeros(len(numbers))
        self._shares[self._drawn] = count / len(numbers[self._drawn])
        self._work = np.zeros(len(numbers))
        self._counts: dict[Block, Array] = defaultdict(lambda: np.zeros(2))
        self.tiles: dict[Site, Tiles] = defaultdict(Tiles)
        self.doubts: list[str] = []
        self.sharing = cache(self._sharing)
        run = evaluator.counting.events
        for event in run(launch, self._programs, _ITERATIONS, corners_only=True, on_block=self._enter):
            if isinstance(event, Access):
                self._locate(event)

    def _enter(self, block: Block, scope: Scope) -> None:
        least, most = (np.reshape(each, -1) * scope.weight for each in (scope.active.low, scope.active.high))
        self._counts[block] += [(least * self._shares).sum(), (most * self._shares).sum()]
        self._work += most * len(block.ops)
        if scope.active.doubt and (least < most).any():
            self.doubts.append(scope.active.doubt)

    def _locate(self, event: Access) -> None:
        tiles = self.tiles[event.site]
        low, high, live = map(per_program, live_addresses(event))
        runs = np.asarray(live.any(axis=1))
        tiles.live_runs += float((runs * event.weight) @ self._shares)
        if not runs.any():
            return
        if event.address.is_exact and tiles.origins is None:
            tiles.origins, tiles.has_origin = low[:, 0].astype(np.int64), runs
        if event.address.is_exact or not tiles.reach:
            tiles.reach.append((float(low[live].min()), float(high[live].max())))
        if event.address.is_exact and len(wave := low[: self._wave][runs[: self._wave]]):
            tiles.wave_reach.append((float(wave.min()), float(wave.max())))

    @cached_property
    def runs(self) -> dict[Op, Runs]:
        """Also of a loop's last op, which is how often its body runs. What is left out never runs."""
        found: dict[Op, Runs] = {}
        owners = {
            block: op for op in self.evaluator.flow.ops for region in op.regions for block in region.blocks
        }
        stretch: dict[Op | None, float] = {}
        for block, (least, most) in self._counts.items():  # each after the block that holds it
            owner = owners[block]
            around = stretch.get(owner.parent, 1)
            is_endless = owner.has("loop") and least == 0 and found.get(owner, Runs()).least > 0
            stretch[owner] = around * (_ENDLESS_PASSES if is_endless else 1)
            if most := most * stretch[owner]:
                found.update(dict.fromkeys(block.ops, Runs(most, 1 - least / most)))
        return found

    def passes(self, loop: Op) -> Runs:
        body = loop.regions[-1].ops[:1]
        return self.runs.get(body[0], Runs()) if body else Runs()

    @property
    def skew(self) -> float:
        return float(self._work.max() / self._work[self._drawn].mean())

    @property
    def typical_program(self) -> Array:
        """One whose work is that of the program in which a random op runs, from the middle of the grid."""
        work = self._work[self._drawn]
        near = np.flatnonzero((gaps := abs(work - (work**2).sum() / work.sum())) == gaps.min())
        return np.asarray(self._programs[self._drawn][near[(len(near) - 1) // 2]])

    def _sharing(self, site: Site, unit: int = 1, *, in_wave: bool = False) -> float:
        """How many programs start an access in the same `unit` bytes as a given one, itself included."""
        tiles, chosen = self.tiles[site], slice(self._wave) if in_wave else self._drawn
        if tiles.origins is None or tiles.has_origin is None:
            return 1
        sampled = len(tiles.origins[chosen])
        _, counts = np.unique(tiles.origins[chosen][tiles.has_origin[chosen]] // unit, return_counts=True)
        if in_wave or sampled == self.launch.program_count or not len(counts):
            return max(1, counts.sum() / max(len(counts), 1))
        pairs = float((counts * (counts - 1)).sum() / counts.sum())  # that the draw happened to hold
        return 1 + pairs * (self.launch.program_count - 1) / (sampled - 1)

    @property
    def waves(self) -> float:
        return self.launch.program_count / self._wave

    @cached_property
    def steered(self) -> set[Op]:
        """The accesses, loops and branches that depend on what a buffer holds."""
        flow, onward = self.evaluator.flow, defaultdict(list)
        for value, inputs in flow.inputs.items():
            for each in inputs:
                onward[each].append(value)
        loaded = set(reachable((value for op in flow.sites for value in op.results), onward.__getitem__))
        inputs_of = (
            (op, flow.sites[op].inputs if op in flow.sites else control_values(op)) for op in flow.ops
        )
        return {op for op, inputs in inputs_of if not loaded.isdisjoint(inputs)}


def extent(reaches: list[tuple[float, float]]) -> float:
    """From the lowest address to the highest."""
    return max(high for _, high in reaches) - min(low for low, _ in reaches) if reaches else math.inf
