"""Ranges for integers that the kernel loads and then uses in addresses, loop bounds or asserts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from app.evaluation.addresses import Launch
from app.launches.plan import Argument, Reason
from app.launches.roles import Roles
from app.launches.survey import Reach, Survey, rough_survey
from parsers.dtypes import integer_limits, is_float

_LARGEST_ASSERTED = 1 << 24
LARGEST_INDEX = 1023
LARGEST_TRIP_COUNT = 63
_GROWTH_BYTES = 256 << 20  # how far an index that nothing bounds may spread a buffer

_WITHIN_ASSERTS = Reason(basis="derived", text="The widest range that passes the kernel's asserts.")
_WITHIN_BUFFERS = Reason(basis="derived", text="Indices: the widest range that stays inside the buffers.")
_INDICES = Reason(basis="proposed", text="They steer addresses or asserts; the buffers cover this range.")
_TRIP_COUNTS = Reason(basis="proposed", text="They decide how much work is done; real data may differ.")


class Contents:
    """`sizes` are those buffers' sizes that are already settled."""

    def __init__(self, roles: Roles, arguments: Sequence[Argument], sizes: Mapping[int, int]) -> None:
        self._roles, self._arguments, self._sizes = roles, arguments, sizes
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

    def settle(self, launch: Launch) -> tuple[Launch, dict[int, Reason]]:
        """Start each range that is not given from a single harmless value, then widen them in turn."""
        free = [position for position in self.chosen if position not in launch.contents]
        if not free:
            return launch, {}
        starts = (
            replace(launch, contents={**launch.contents, **dict.fromkeys(free, (n, n))}) for n in (0, 1)
        )
        launch = min(starts, key=lambda each: len(self._faults(each, self._survey(each))))
        reasons = {}
        for position in free:
            launch, reasons[position] = self._widen(launch, position)
        return launch, reasons

    def _survey(self, launch: Launch) -> Survey:
        """Widening comes back to the same ranges again and again."""
        key = (launch.grid, *sorted(launch.scalars.items()), *sorted(launch.contents.items()))
        if key not in self._surveys:
            self._surveys[key] = rough_survey(self._roles.evaluator, launch)
        return self._surveys[key]

    def _faults(self, launch: Launch, before: Survey, *, may_grow: bool = False) -> set[Hashable]:
        found = self._survey(launch)
        faults: set[Hashable] = set(found.failing)
        for position, reach in found.buffers.items():
            earlier = before.buffers.get(position, Reach())
            room = reach.end if may_grow else earlier.end + _GROWTH_BYTES
            beyond = reach.end > max(self._sizes.get(position, room), earlier.end)
            kinds = {"above": beyond, "below": reach.start < 0, "unbounded": reach.doubt}
            faults.update((position, kind) for kind, present in kinds.items() if present)
        return faults

    def _widen(self, launch: Launch, position: int) -> tuple[Launch, Reason]:
        low, _ = launch.contents[position]
        before = self._survey(launch)
        tolerated = self._faults(launch, before)

        def up_to(high: int) -> Launch:
            return replace(launch, contents={**launch.contents, position: (low, high)})

        def is_safe(high: int) -> bool:
            return self._faults(up_to(high), before, may_grow=asserted) <= tolerated

        _, largest = integer_limits(self._arguments[position].dtype or "int32")
        widest = up_to(min(_LARGEST_ASSERTED, largest))
        asserted = position in self.asserted and not self._survey(widest).failing <= tolerated
        usual = LARGEST_TRIP_COUNT if position in self.steering else LARGEST_INDEX
        ceiling = min(_LARGEST_ASSERTED if asserted and position not in self.steering else usual, largest)
        if is_safe(ceiling):
            return up_to(ceiling), _TRIP_COUNTS if position in self.steering else _INDICES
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
