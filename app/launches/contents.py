"""Fits the integers that the kernel loads, and then uses in addresses, bounds or asserts, to its buffers."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from app.evaluation.addresses import Evaluator, Launch, Ramp, Site
from app.launches import ramps
from app.launches.plan import Argument, Reason
from app.launches.roles import Roles
from app.launches.structure import Structure
from app.launches.survey import Reach, Survey, corner_survey, rough_survey, spread_survey
from parsers.dtypes import integer_limits, is_float

_LARGEST_ASSERTED = 1 << 24
LARGEST_INDEX = 1023
_GROWTH_BYTES = 256 << 20  # how far an index that nothing bounds may spread a buffer
_FEWEST_ROWS = 8  # however large they are; the plan is then made smaller
_WORTH_SPLITTING = range(3, 17)  # groups of accesses; each works out the arithmetic that they share again

_WITHIN_ASSERTS = Reason(basis="derived", text="The widest range that passes the kernel's asserts.")
_WITHIN_BUFFERS = Reason(basis="derived", text="Indices: the widest range that stays inside the buffers.")
_REPEATING = Reason(basis="proposed", text="Indices in order, which start again to stay inside the buffers.")
ANY_INDICES = Reason(basis="proposed", text="They steer addresses or asserts; the buffers cover this range.")
_TRIP_COUNTS = Reason(basis="proposed", text="They decide how much work is done; real data may differ.")


def _holding(launch: Launch, contents: Mapping[int, tuple[int, int] | Ramp]) -> Launch:
    return replace(launch, contents={**launch.contents, **contents})


class Contents:
    """`sizes` are those buffers' sizes that are already settled."""

    def __init__(
        self,
        roles: Roles,
        arguments: Sequence[Argument],
        sizes: Mapping[int, int],
        structures: Mapping[int, Structure],
    ) -> None:
        self._roles, self._arguments, self._sizes, self._structures = roles, arguments, sizes, structures
        self._growth = _GROWTH_BYTES
        self.is_hasty = False  # for a launch that is only modelled, where a stray index does no harm
        self._surveys: dict[Hashable, Survey] = {}
        evaluator = roles.evaluator
        self.asserted = roles.of(op.operands[0] for op in evaluator.asserts).loaded_from
        self.steering = roles.steering
        indices = roles.of(value for site in evaluator.sites for value in site.inputs).loaded_from
        counters = {at for site in evaluator.sites if site.kind == "atomic" for at in roles.buffers_of(site)}
        self.chosen = [
            position
            for position in sorted((self.asserted | self.steering | indices) - counters)
            if not is_float(arguments[position].dtype or "float32")
        ]

    def settle(self, launch: Launch, given: Collection[int], shrink: int) -> tuple[Launch, dict[int, Reason]]:
        """Start each index from one harmless value, shorten the segments to fit, and widen the indices."""
        self._growth = _GROWTH_BYTES // shrink
        proposed = {
            at: held for at, held in launch.contents.items() if isinstance(held, Ramp) and at not in given
        }
        bounds = {at: held for at, held in proposed.items() if self._structures[at].meaning in ramps.BOUNDS}
        free = [at for at in self.chosen if at not in given and at not in bounds]
        reasons = {at: ramps.REASONS[self._structures[at].meaning] for at in proposed}
        if free:
            starts = [_holding(launch, dict.fromkeys(free, (n, n))) for n in (0, 1)]
            launch = min(starts, key=lambda each: len(self._faults(each, self._survey(each))))
        if bounds and (self._sizes or self.asserted):
            launch = self._shorten(launch, bounds)
        for position in free:
            if position in proposed:
                launch, reasons[position] = self._distinct(launch, position, proposed[position])
            elif (start := self._as_starts(launch, position)) is not None:
                launch, reasons[position] = start, ramps.REASONS["starts"]
            else:
                launch, reasons[position] = self._widen(launch, position)
        return launch, reasons

    def _overruns(self, launch: Launch) -> set[Hashable]:
        found = self._survey(launch)
        beyond = (
            at for at, size in self._sizes.items() if at in found.buffers and found.buffers[at].end > size
        )
        return {*found.failing, *beyond}

    def _shorten(self, launch: Launch, bounds: Mapping[int, Ramp]) -> Launch:
        """Halves lengths and counts until they overrun nothing that the shortest ones would not."""
        trials = [launch]
        while self._overruns(trials[-1]):
            shorter = {at: ramps.halved(held) for at, held in bounds.items()}
            if shorter == bounds:
                break
            trials.append(_holding(launch, bounds := shorter))
        return min(trials, key=lambda each: len(self._overruns(each)))

    def _fits(self, launch: Launch, before: Launch) -> bool:
        earlier = self._survey(before)
        return self._faults(launch, earlier, may_grow=True) <= self._faults(before, earlier)

    def _as_starts(self, launch: Launch, position: int) -> Launch | None:
        """Where there are segments, an index from which a whole one is accessed says where it starts."""
        if not any(each.meaning == "lengths" for each in self._structures.values()):
            return None
        if position not in self._structures or (step := ramps.spacing(self._roles, launch, position)) == 1:
            return None
        _, largest = integer_limits(self._arguments[position].dtype or "int32")
        spread = _holding(launch, {position: Ramp(0, largest, step)})
        return spread if self._fits(spread, launch) else None

    def _distinct(self, launch: Launch, position: int, ramp: Ramp) -> tuple[Launch, Reason]:
        """Indices that all differ, unless a buffer of a settled size has too few rows for that."""
        if (start := self._as_starts(launch, position)) is not None:
            return start, ramps.REASONS["starts"]
        if self._fits(distinct := _holding(launch, {position: ramp}), launch):
            return distinct, ramps.REASONS[self._structures[position].meaning]

        def repeating(bits: int) -> Launch:
            return _holding(launch, {position: Ramp(0, (1 << bits) - 1, min(bits, 1))})

        tried = range(1, min(ramp.high, self._survey(distinct).buffers[position].end // 2).bit_length())
        bits = bisect_left(tried, True, key=lambda each: not self._fits(repeating(each), launch))
        return repeating(bits), _REPEATING

    def _survey(self, launch: Launch) -> Survey:
        """Widening comes back to the same ranges again and again."""
        # With ascending values, the grid's corners and the loops' ends need not reach furthest.
        ascends = any(isinstance(held, Ramp) and held.step for held in launch.contents.values())
        look = corner_survey if self.is_hasty else spread_survey if ascends and self._sizes else rough_survey
        whole = Survey(exhaustive=False)
        for part, reads in self._parts:
            held = sorted(each for each in launch.contents.items() if each[0] in reads)
            key = (part, look, launch.grid, *sorted(launch.scalars.items()), *held)
            if key not in self._surveys:
                self._surveys[key] = look(part, launch)
            whole.extend_to(self._surveys[key])
        return whole

    @cached_property
    def _parts(self) -> list[tuple[Evaluator, set[int]]]:
        """The accesses by the buffers that steer them, so a trial repeats only those that it moves."""
        roles = self._roles
        groups: defaultdict[frozenset[int], list[Site]] = defaultdict(list)
        for site in roles.evaluator.sites:
            groups[roles.around(site).loaded_from].append(site)
        splits = len(groups) in _WORTH_SPLITTING and not roles.evaluator.asserts
        parts = map(roles.evaluator_for, groups.values()) if splits else [roles.evaluator]
        return [
            (
                part,
                {at for site in part.sites if site.op.result in part.needed for at in roles.buffers_of(site)},
            )
            for part in parts
        ]

    def _faults(self, launch: Launch, before: Survey, *, may_grow: bool = False) -> set[Hashable]:
        found = self._survey(launch)
        faults: set[Hashable] = set(found.failing)
        for position, reach in found.buffers.items():
            earlier = before.buffers.get(position, Reach())
            room = reach.end if may_grow else max(earlier.end + self._growth, earlier.end * _FEWEST_ROWS)
            beyond = reach.end > max(self._sizes.get(position, room), earlier.end)
            kinds = {"above": beyond, "below": reach.start < 0, "unbounded": reach.doubt}
            faults.update((position, kind) for kind, present in kinds.items() if present)
        return faults

    def _widen(self, launch: Launch, position: int) -> tuple[Launch, Reason]:
        low = launch.contents[position][0]
        before = self._survey(launch)
        tolerated = self._faults(launch, before)

        def up_to(high: int) -> Launch:
            return _holding(launch, {position: (low, high)})

        def is_safe(high: int) -> bool:
            return self._faults(up_to(high), before, may_grow=asserted) <= tolerated

        _, largest = integer_limits(self._arguments[position].dtype or "int32")
        widest = up_to(min(_LARGEST_ASSERTED, largest))
        asserted = position in self.asserted and not self._survey(widest).failing <= tolerated
        usual = ramps.LARGEST_TRIP_COUNT if position in self.steering else LARGEST_INDEX
        ceiling = min(_LARGEST_ASSERTED if asserted and position not in self.steering else usual, largest)
        if is_safe(ceiling):
            return up_to(ceiling), _TRIP_COUNTS if position in self.steering else ANY_INDICES
        safe, unsafe = low, ceiling
        # The bound is nearly always one of the kernel's constants, so those are tried first.
        constants = {
            int(n) for value in self._roles.evaluator.flow.inputs if type(n := value.constant) is int
        }
        while unsafe - safe > 1:
            likely = sorted(n for each in constants for n in (each - 1, each) if safe < n < unsafe)
            middle = likely[len(likely) // 2] if likely else (safe + unsafe) // 2
            safe, unsafe = (middle, unsafe) if is_safe(middle) else (safe, middle)
        stopped_by_assert = not self._survey(up_to(unsafe)).failing <= tolerated
        return up_to(safe), _WITHIN_ASSERTS if stopped_by_assert else _WITHIN_BUFFERS
