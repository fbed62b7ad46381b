"""The least value of a stride at which no two rows overlap."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.evaluation.addresses import Access, Launch, Ramp, Site
from app.evaluation.addresses.spans import Array, align
from app.launches.contents import LARGEST_INDEX
from app.launches.ramps import LARGEST_TRIP_COUNT
from app.launches.roles import Roles

# Half of these passes are a loop's last ones. A pipeline masks as many of those as it has stages.
_ITERATIONS, _MORE_ITERATIONS = 4, 16
_DENSE_ITERATIONS = 64
_SMALL_INDICES = (1, 2, 4, 8, 16, 32, 64)


class _Shift(NamedTuple):
    unit: int  # every address moves by a multiple of this many bytes
    extent: int  # the bytes that the stride has to step over
    element_bytes: int


def least_stride(
    roles: Roles, launch: Launch, position: int, indices: Collection[int], is_hasty: bool = False
) -> int | None:
    """0 for a plain offset, and None if the addresses do not move with it.

    The launch's `contents` are those that are settled, and `indices` the buffers whose values bound nothing.
    """
    probe, last = _Probe(roles, position), np.subtract(launch.grid, 1)
    diagonal = np.unique(np.minimum(np.array([[0] * 3, [1] * 3, last]), last), axis=0)
    few = diagonal if is_hasty else _sample(launch.grid, 2)
    buffers = range(len(roles.evaluator.entry.arguments))
    bounds = {
        at: held for at, held in launch.contents.items() if isinstance(held, Ramp) and at not in indices
    }
    # A loaded index must step by one to show the stride's unit. Under a division that takes a larger one.
    for largest in _SMALL_INDICES if probe.indices and roles.has("divide") else _SMALL_INDICES[:1]:
        small = replace(launch, contents=dict.fromkeys(buffers, (0, largest)) | bounds)
        if shifts := probe.shifts(small, few, corners_only=False):
            break
    if not any(shift.extent for shift in shifts):
        return 0 if shifts else None
    element = shifts[-1].element_bytes
    # Between those programs, a quotient such as `pid // heads` may step by less, or go further.
    if _unit(shifts) > element or roles.has("divide"):
        near = _sample(launch.grid, 256)
        edges = np.vstack([near, last - near])
        shifts += probe.shifts(small, edges, corners_only=True)
    unit = _unit(shifts)
    # A row is as long as the longest sequence, or the greatest index into it, needs.
    usual = dict.fromkeys(probe.loaded_from, LARGEST_INDEX) | dict.fromkeys(
        roles.steering, LARGEST_TRIP_COUNT
    )
    if lengths := {at: launch.contents.get(at, (0, most)) for at, most in usual.items()}:
        longest = replace(launch, contents={**small.contents, **lengths})
        shifts += probe.shifts(longest, few, corners_only=False)
    if unit > element and probe.divides_a_counter:  # as `k // group`, which steps seldom
        probe.iterations = _DENSE_ITERATIONS
        unit = math.gcd(unit, _unit(probe.shifts(small, few, corners_only=True)))
    return -(-max(shift.extent for shift in shifts) // unit)


def _unit(shifts: list[_Shift]) -> int:
    return math.gcd(*(shift.unit for shift in shifts))


class _Probe:
    """Evaluates the accesses with one scalar at 0 and at 1, side by side."""

    def __init__(self, roles: Roles, position: int) -> None:
        self._position = position
        self._sites = roles.sites_moved_by(position)
        self._evaluator = roles.evaluator_for(self._sites)
        # The buffers whose values go into these addresses, and those that go into them or their masks.
        self.indices = roles.of(
            value for site in self._sites for value in (site.pointer, *site.indices)
        ).loaded_from
        self.loaded_from = roles.of(value for site in self._sites for value in site.inputs).loaded_from
        made_by = (value.producer for value in self._evaluator.needed)
        self.divides_a_counter = any(
            op and op.has("divide", "shr") and roles.of(op.operands[:1]).looped for op in made_by
        )
        self.iterations = _MORE_ITERATIONS if self.divides_a_counter else _ITERATIONS

    def shifts(self, launch: Launch, programs: Array, *, corners_only: bool) -> list[_Shift]:
        both = replace(launch, varied={self._position: np.repeat([0, 1], len(programs))})
        events = self._evaluator.events(
            both, np.tile(programs, (2, 1)), self.iterations, corners_only=corners_only
        )
        shifts: list[_Shift] = []
        last: dict[Site, Access] = {}
        for event in events:
            if isinstance(event, Access) and event.site in self._sites:
                shifts += _shift_of(event)
                last[event.site] = event
        ends_masked = any(each.iteration and not each.live.high.any() for each in last.values())
        if ends_masked and self.iterations < _MORE_ITERATIONS:
            self.iterations = _MORE_ITERATIONS
            return self.shifts(launch, programs, corners_only=corners_only)
        return shifts


def _shift_of(access: Access) -> Iterator[_Shift]:
    high, live, _ = align(access.address.high, access.live.high, access.weight)
    if not (count := len(high) // 2):
        return
    with np.errstate(invalid="ignore"):
        moves = (high[count:] - high[:count]).ravel()
    least, most = float(moves.min()), float(moves.max())
    if math.isfinite(least) and math.isfinite(most) and (least or most):
        # An offset moves all addresses alike, also the least and the greatest that a loaded index gives.
        is_offset = least == most and not any(access.iteration) and _keeps_its_width(access, count)
        extent = 0 if is_offset else _highest(high[:count], live[:count]) + access.element_bytes
        yield _Shift(_common_factor(moves.astype(np.int64, copy=False)), extent, access.element_bytes)


def _keeps_its_width(access: Access, count: int) -> bool:
    if access.address.is_exact:
        return True
    width = access.address.high - access.address.low
    return np.array_equal(width[:count], width[count:])


def _highest(addresses: Array, live: Array) -> int:
    if not live.all():
        addresses = np.where(live > 0, addresses, 0)
    return int(addresses.max(initial=0))


def _common_factor(values: Array) -> int:
    """Few differ from the one before, and finding those is much quicker than a gcd over all."""
    return int(np.gcd.reduce(values[np.flatnonzero(values[1:] != values[:-1])], initial=abs(values[-1])))


def _sample(grid: tuple[int, int, int], per_axis: int) -> Array:
    """Programs 0 and 1 and an even spread along each axis, and the grid's far corner."""
    last = np.subtract(grid, 1)
    along = [
        np.outer([1, *np.linspace(0, length - 1, per_axis)], unit)
        for length, unit in zip(grid, np.eye(3), strict=True)
    ]
    return np.unique(np.minimum(np.vstack([*along, last]), last).astype(np.int64), axis=0)
