"""Exact contents for the buffers that have a structure: every segment is as long as the next."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from app.evaluation.addresses import Access, Launch, Ramp, Site
from app.evaluation.addresses.spans import Array
from app.launches.plan import Argument, Reason
from app.launches.roles import Roles
from app.launches.structure import Meaning, Structure
from app.launches.survey import ends_of, live_addresses
from parsers.dtypes import integer_limits

LARGEST_TRIP_COUNT = 63
_SEGMENT = 256
BOUNDS: tuple[Meaning, ...] = ("count", "lengths", "offsets", "starts", "ends")

_TEXTS: dict[Meaning, str] = {
    "count": "A count that bounds the programs' indices: sized to give each of them work.",
    "lengths": "Lengths, all equal. Real ones may differ.",
    "offsets": "Sorted offsets, of segments that are equally long. Real ones may differ.",
    "starts": "Where each segment starts, so that none overlaps the next.",
    "ends": "Where each segment ends.",
    "pages": "A table of pages, in which no page is shared.",
    "targets": "They say where values are stored, so each one differs.",
}
REASONS = {meaning: Reason(basis="proposed", text=text) for meaning, text in _TEXTS.items()}


def constant(value: int) -> Ramp:
    return Ramp(value, value, 0)


def proposed_ramps(
    structures: Mapping[int, Structure],
    arguments: Sequence[Argument],
    given: Mapping[int, tuple[int, ...]],
    grid: Sequence[int] | None,
    shrink: int,
) -> dict[int, Ramp]:
    """For all but counts, which are sized with the scalars, and plain indices, which are random."""
    segments = [each for each in structures.values() if each.meaning in BOUNDS[1:]]
    # One length for all, because offsets and lengths in different buffers describe the same segments.
    lanes = max((each.lanes for each in segments), default=0)
    length = max(_SEGMENT, 4 * lanes) if lanes > 1 else LARGEST_TRIP_COUNT + 1
    walked = [grid[each.axis] * each.lanes for each in segments if grid and each.axis is not None]
    length = max(
        min([max(walked, default=length), *(each.tile for each in segments if each.tile)]) // shrink, 1
    )
    ramps = {}
    for position, each in structures.items():
        _, largest = integer_limits(arguments[position].dtype or "int32")
        if position in given or each.meaning in ("count", "indices"):
            continue
        if each.meaning == "lengths":
            own = length - (lanes <= 1 < length)
            ramps[position] = constant(min(2 * own if each.includes_another else own, largest))
        else:
            step = min(length, largest) if each.meaning in BOUNDS else 1
            ramps[position] = Ramp(step if each.meaning == "ends" else 0, largest, step)
    return ramps


def halved(ramp: Ramp) -> Ramp:
    if not ramp.step:
        return constant(max(ramp.low // 2, 1))
    step = max(ramp.step // 2, 1)
    return Ramp(step if ramp.low else 0, ramp.high, step)


def spacing(roles: Roles, launch: Launch, position: int) -> int:
    """How far apart an index's values must lie for their accesses not to meet. Above 1, it is a start."""
    sites = [
        site
        for site in roles.evaluator.sites
        if position in roles.of([site.pointer, *site.indices]).loaded_from
    ]
    programs = launch.programs(ends_of(launch))

    def accesses(value: int) -> list[Access]:
        held = replace(launch, contents={**launch.contents, position: constant(value)})
        return [each for each in roles.evaluator_for(sites).accesses(held, programs, 4) if each.site in sites]

    passes: dict[Site, list[tuple[Array, Array, int]]] = {}
    for here, moved in zip(accesses(0), accesses(1), strict=False):
        if here.site is not moved.site or not (here.address.is_exact and moved.address.is_exact):
            continue
        (before, _, live), (after, _, _) = live_addresses(here), live_addresses(moved)
        if before.shape != after.shape or not live.any() or (unit := int((after - before).max())) <= 0:
            continue
        passes.setdefault(here.site, []).append((before[live], after[live], unit))
    least = 1
    for found in passes.values():
        before, after = (np.concatenate([each[side] for each in found]) for side in (0, 1))
        if np.isin(after, before).any():
            least = max(least, int(np.ptp(before)) // found[0][2] + 1)
    return least
