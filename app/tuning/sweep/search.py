"""Which values to try next: leaps that the verdict suggests, then steps around the best so far."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from app.tuning.sweep.candidates import Entry
from app.tuning.sweep.records import Values
from app.tuning.sweep.space import Space
from app.tuning.sweep.tiles import tensor_sizes
from app.verdicts.demands import Limit

Change = Mapping[str, bool | int | float | str | None]
_GAIN = 1.015  # less than this is not worth another round of steps
_PLATEAU, _ON_A_PLATEAU = 1.05, 3
_MOST_WARPS, _USUAL_STAGES, _MOST_STAGES = 32, 3, 6
_LEAST_DOT_SIDE = 16
# Elements of the largest tensor for each thread. Beyond these, a build spills and takes long to assemble.
_MOST_SUMS, _MOST_ELEMENTS = 128, 64
# M, N, K, warps and stages that suit tensor cores, for large problems first.
_PRODUCTS = (
    (128, 256, 64, 8, 3), (128, 128, 64, 8, 3), (128, 128, 64, 4, 4), (128, 64, 64, 4, 3),
    (256, 128, 64, 8, 4), (64, 128, 64, 4, 4), (128, 128, 32, 4, 3), (64, 64, 64, 4, 3),
    (64, 32, 128, 4, 4), (32, 32, 128, 2, 4),
)  # fmt: skip
# Warps, and elements for each thread, that keep memory busy.
_STREAMS = ((8, 16), (16, 16), (4, 8), (16, 32), (8, 32), (4, 32), (8, 4))
# Which way each kind of value should go, for a cause.
_REMEDIES: dict[str, dict[str, int]] = {
    "spills": {"grid tile": -1, "loop tile": -1, "num_warps": 1},
    "small-tile": {"grid tile": 1, "loop tile": 1},
    "not-pipelined": {"num_stages": 1, "loop tile": 1},
    "too-few-blocks": {"grid tile": -1, "loop tile": 1, "num_warps": 1},
    "uncoalesced": {"loop tile": 1, "num_warps": -1},
    "launch-overhead": {"grid tile": -1},
    "no-tensor-cores": {"grid tile": 1},
    "atomics": {"grid tile": 1},
    "shared-memory": {"grid tile": 1},
}


def _key(values: Values) -> tuple[object, ...]:
    return tuple(values.values())


class Search:
    def __init__(self, space: Space, original: Entry) -> None:
        self._space, self._original, self._centre = space, original, original
        self._tiles = space.constexprs.tiles if space.is_automatic else {}
        self._sizes = tensor_sizes(space.kernel) if space.is_portable else {}
        self._has_dot = any(kind.startswith("tt.dot") for kind, _ in self._sizes)
        self._tried = {_key(original.candidate.values)}
        self._costs: dict[tuple[object, ...], float] = {}
        self._cost = math.inf  # of the centre
        self._leaps = self._allowed(self._leaps_from(original), original) if space.is_automatic else []
        self._wanted = self._around(original)

    def next(self) -> Values | None:
        values = next((each for each in self._wanted if _key(each) not in self._tried), None)
        if values is not None:
            self._tried.add(_key(values))
        return values

    def is_over(self, pending: Collection[Values]) -> bool:
        """Steps from a centre that has been left are not waited for."""
        return all(_key(each) in self._tried and each not in pending for each in self._wanted)

    def tell(self, entry: Entry) -> None:
        """Also of the original, once that has been timed."""
        self._costs[_key(entry.candidate.values)] = entry.cost
        if is_better := entry.cost * _GAIN < self._cost:
            self._centre, self._cost = entry, entry.cost
        if is_better or entry.candidate.values in self._leaps:
            self._wanted = self._around(self._centre)

    def _around(self, centre: Entry) -> list[Values]:
        space, values = self._space, centre.candidate.values
        if not space.is_automatic:  # all of them, so the order only matters if the budget ends first
            return sorted(
                space.product(), key=lambda each: (-self._promise(centre, each), _distance(values, each))
            )
        if self._original.verdict is None or self._original.verdict.is_flaw:
            # Small steps from a flawed build are a waste of time.
            if any(_key(each) not in self._costs for each in self._leaps):
                return self._leaps
            if self._is_at_a_limit(centre):
                return []
        steps = self._allowed(self._steps_from(centre), centre)
        return sorted(steps, key=lambda each: -self._promise(centre, each)) + self._leaps

    def _is_at_a_limit(self, centre: Entry) -> bool:
        """The verdict says that the hardware holds it back, and quite different builds take as long."""
        alike = sum(cost < centre.cost * _PLATEAU for cost in self._costs.values())
        is_mended = centre.candidate.median_us and centre.candidate.cause in get_args(Limit)
        return bool(is_mended) and alike >= _ON_A_PLATEAU

    def _promise(self, centre: Entry, values: Values) -> int:
        """How many of the changes go the way that the verdict points, less those that go against it."""
        remedy = _REMEDIES.get(centre.candidate.cause or "", {})
        total = 0
        for name, old in centre.candidate.values.items():
            tile, new = self._space.constexprs.tiles.get(name), values[name]
            kind = ("grid tile" if tile.splits_grid else "loop tile") if tile else name
            if isinstance(old, int) and isinstance(new, int):
                total += remedy.get(kind, 0) * ((new > old) - (new < old))
        return total

    def _allowed(self, changes: Iterator[Change], start: Entry) -> list[Values]:
        own = start.candidate.values
        usual: Values = {self._space.cap: None, "num_stages": _stages(own)}  # a cap suits one build
        moved = ({name: {**own, **usual, **each}[name] for name in own} for each in changes)
        return [self._space.settled(each) for each in moved if self._may_fit(each, self._per_thread(own))]

    def _may_fit(self, values: Values, before: float) -> bool:
        """A build that has too much for each thread may still get less, or keep what it has."""
        warps, now = self._warps(values), self._per_thread(values)
        if not 1 <= warps <= _MOST_WARPS or any(
            _number(values, name) < self._least(name) for name in self._tiles
        ):
            return False
        most = (
            _MOST_SUMS / max(warps / 8, 1) if self._has_dot else _MOST_ELEMENTS
        )  # more warps get fewer registers
        return now <= most or now < before or (now == before and (not self._tiles or now <= 2 * most))

    def _least(self, name: str) -> int:
        is_in_dot = self._tiles[name].dot_axis is not None
        return min(_LEAST_DOT_SIDE, _number(self._original.candidate.values, name)) if is_in_dot else 1

    def _warps(self, values: Values) -> int:
        return _number(self._space.options | values, "num_warps")

    def _per_thread(self, values: Values) -> float:
        own = self._original.candidate.values
        growth = {name: _number(values, name) / _number(own, name) for name in self._tiles}
        sizes = (
            size * math.prod(growth[name] for name, tile in self._tiles.items() if which in tile.scales)
            for which, size in self._sizes.items()
            if which[0].startswith("tt.dot") or not self._has_dot
        )
        return max(sizes, default=0) / (max(self._warps(values), 1) * self._space.target.warp_size)

    def _leaps_from(self, start: Entry) -> Iterator[Change]:
        if start.candidate.cause == "not-pipelined":
            yield from ({"num_stages": stages} for stages in (3, 4))
        if sides := {name: tile.dot_axis for name, tile in self._tiles.items() if tile.dot_axis is not None}:
            for *shape, warps, stages in _PRODUCTS:
                yield {name: shape[axis] for name, axis in sides.items()} | {
                    "num_warps": warps,
                    "num_stages": stages,
                }
        elif self._tiles:
            yield from self._streams(start)
        layouts = self._space.layouts
        for model in layouts.values():  # with one layout for all, nothing is converted
            yield {name: str(model) for name, each in layouts.items() if each.order == model.order}

    def _streams(self, start: Entry) -> Iterator[Values]:
        """A grid that fills the GPU, and tiles that give each thread enough to load."""
        values = dict(start.candidate.values)
        across = [name for name, tile in self._tiles.items() if tile.splits_grid]
        along = [name for name in self._tiles if name not in across]
        waves = start.verdict and start.verdict.waves
        blocks = waves.blocks if waves else 0
        while waves and blocks < 2 * waves.sms and (name := _largest(values, across)):
            values[name], blocks = _number(values, name) // 2, 2 * blocks
        free = along or across
        for warps, elements in _STREAMS:
            sized = values | {"num_warps": warps}
            for _ in range(20):
                if self._per_thread(sized) > elements and (name := _largest(sized, free)):
                    sized[name] = _number(sized, name) // 2
                elif 2 * self._per_thread(sized) <= elements:
                    name = min(reversed(free), key=lambda each: _number(sized, each))
                    sized[name] = _number(sized, name) * 2
            yield sized

    def _steps_from(self, centre: Entry) -> Iterator[Change]:
        values = centre.candidate.values

        def scaled(*pairs: tuple[str, float]) -> Values:
            return {name: int(_number(values, name) * factor) for name, factor in pairs}

        warps = ["num_warps"] * ("num_warps" in values)
        for name, factor in itertools.product([*self._tiles, *warps], (2, 0.5)):
            yield scaled((name, factor))
        if "num_stages" in values:
            stages = _stages(values)
            yield from ({"num_stages": stages + by} for by in (1, -1, 2) if 1 <= stages + by <= _MOST_STAGES)
        for name, other, factor in itertools.product(self._tiles, warps, (2, 0.5)):
            yield scaled((name, factor), (other, factor))
        for name, other in itertools.permutations(self._tiles, 2):
            yield scaled((name, 2), (other, 0.5))
        if not self._tiles:  # there is little else to try
            yield from (scaled((name, factor)) for name in warps for factor in (4, 0.25))
        yield from self._other_layouts(values)
        yield from self._caps(centre)

    def _other_layouts(self, values: Values) -> Iterator[Values]:
        now = {name: each.respelled(str(values[name])) for name, each in self._space.layouts.items()}
        for layout in now.values():
            alike = [other for other, each in now.items() if str(each) == str(layout)]
            models = [each for each in now.values() if each.order == layout.order]
            for model in (*models, *layout.alternatives()):
                yield dict.fromkeys(alike, str(model))

    def _caps(self, centre: Entry) -> Iterator[Change]:
        """None, and those that let more blocks share an SM."""
        yield {}
        space, registers = self._space, centre.candidate.registers
        waves, architecture = centre.verdict and centre.verdict.waves, space.target.architecture
        if space.target.is_amd:
            yield from ({space.cap: each} for each in (2, 3, 4))
        elif waves and registers and architecture:
            warps = self._warps(centre.candidate.values)
            for blocks in (waves.blocks_per_sm + 1, architecture.warps // warps):
                cap = architecture.registers // (blocks * warps * architecture.warp_size) // 8 * 8
                if blocks * warps <= architecture.warps and 0.7 * registers <= cap < registers:
                    yield {space.cap: cap}


def _number(values: Values, name: str) -> int:
    return int(values[name] or 0)


def _stages(values: Values) -> int:
    """A dump folder does not state the original's."""
    return _USUAL_STAGES if values.get("num_stages") is None else _number(values, "num_stages")


def _largest(values: Values, names: list[str]) -> str | None:
    """Of those that can be halved."""
    return max(
        (each for each in names if _number(values, each) > 1),
        key=lambda each: _number(values, each),
        default=None,
    )


def _distance(one: Values, other: Values) -> int:
    return sum(value != other[name] for name, value in one.items())
