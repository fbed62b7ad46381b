"""How many programs along each axis have work of their own to do."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from app.evaluation.addresses import Access, Launch, Ramp, Site
from app.evaluation.addresses.operations import axis_of
from app.evaluation.addresses.spans import Array
from app.launches.plan import MAX_GRID
from app.launches.roles import Roles
from app.launches.survey import live_addresses, per_program

RESIDENT_PROGRAMS = 512  # for a kernel that shares out its work by the size of the grid
_DENSE_PROBES = 2048


def used_axes(roles: Roles) -> list[int]:
    return sorted({axis for site in roles.evaluator.sites for axis in roles.around(site).axes})


def _counted_axes(roles: Roles) -> set[int]:
    return {axis_of(op) for op in roles.evaluator.flow.ops if op.kind == "tt.get_num_programs"}


def sharing_axes(roles: Roles) -> set[int]:
    """Those along which any number of programs share out all the work."""
    return _counted_axes(roles) if roles.strides_over_work else set()


def axis_limits(roles: Roles, given: Launch) -> list[int | None]:
    """For each axis, the most programs that are of use. None where nothing in the kernel bounds it.

    The grid of `given` does not matter.
    """
    sharing = sharing_axes(roles)
    x, y, z = (RESIDENT_PROGRAMS if axis in sharing else MAX_GRID[axis] for axis in range(3))
    launch = replace(given, grid=(x, y, z))
    limits = [_limit(roles, launch, axis) for axis in range(3)]
    for axis in _counted_axes(roles) - sharing:
        # An end that moves with the grid's own, as that of `pid != num_programs - 1`, is no bound.
        shorter = replace(launch, grid=(x // 3, y // 3, z // 3))
        if (limit := limits[axis]) and limit > _DENSE_PROBES and limit != _limit(roles, shorter, axis):
            limits[axis] = None
    return [limit or RESIDENT_PROGRAMS if axis in sharing else limit for axis, limit in enumerate(limits)]


def _witnesses(roles: Roles, axis: int) -> list[Site]:
    """The accesses that show whether a program along this axis does anything new."""
    along = [site for site in roles.evaluator.sites if axis in roles.around(site).axes]
    writes = [site for site in along if site.kind != "load"]
    # Where only the loads' addresses follow the axis, its programs add to one sum, or race for it.
    moves = any(axis in roles.of([site.pointer, *site.indices]).axes for site in writes)
    return writes if moves else along


def _masked_loads(roles: Roles, axis: int) -> list[Site]:
    """Those that a size masks, where it masks no store. They end the grid, if nothing else does."""

    def is_sized(site: Site) -> bool:
        traits = roles.of([site.mask] if site.mask else [])
        return axis in traits.axes and any(roles.role(at) == "grid" for at in traits.arguments)

    if any(is_sized(site) for site in _witnesses(roles, axis)):
        return []
    return [site for site in roles.evaluator.sites if site.kind == "load" and is_sized(site)]


def _along(roles: Roles, launch: Launch, axis: int, ids: Array, *, corners_only: bool) -> list[Access]:
    programs = np.zeros((len(ids), 3), dtype=np.int64)
    programs[:, axis] = ids
    return _witnessed(roles, launch, axis, programs, corners_only=corners_only)


def _witnessed(
    roles: Roles, launch: Launch, axis: int, programs: Array, *, corners_only: bool
) -> list[Access]:
    iterations = 4 if corners_only else 16
    witnesses = list(dict.fromkeys([*_witnesses(roles, axis), *_masked_loads(roles, axis)]))
    evaluator = roles.evaluator_for(witnesses)
    events = evaluator.events(launch, programs, iterations, corners_only=corners_only, overflow=False)
    return [event for event in events if isinstance(event, Access) and event.site in witnesses]


def _limit(roles: Roles, launch: Launch, axis: int) -> int | None:
    if not (witnesses := _witnesses(roles, axis)):
        return 1
    most = launch.grid[axis]
    ids = np.unique(np.minimum([*range(_DENSE_PROBES), *(1 << shift for shift in range(32))], most - 1))
    accesses = _along(roles, launch, axis, ids, corners_only=True)
    own = [access for access in accesses if access.site in witnesses]
    ends = [_first_repeat(roles, launch, axis, ids, own), _end_of_masks(roles, launch, axis, ids, own)]
    if any(ends) or len(own) == len(accesses):
        return min(filter(None, ends), default=None)
    return _end_of_masks(roles, launch, axis, ids, accesses)


def _liveness(accesses: Sequence[Access]) -> dict[Site, Array]:
    live: dict[Site, Array] = {}
    for access in accesses:
        here = np.asarray(per_program(live_addresses(access)[2]).any(1))
        live[access.site] = here | live.get(access.site, False)
    return live


def _end_of_masks(roles: Roles, launch: Launch, axis: int, ids: Array, accesses: list[Access]) -> int | None:
    liveness = _liveness(accesses)
    ending = [site for site, live in liveness.items() if not live[-1] and live.any()]
    if any(live[-1] for live in liveness.values()):  # then `if pid == 0` is no bound
        ending = [site for site in ending if liveness[site][1:].any()]
    while ending:
        live = np.atleast_1d(np.any([liveness[site] for site in ending if site in liveness], axis=0))
        if not live.any() or live[-1]:
            break
        at = int(np.flatnonzero(live)[-1])
        last_live, first_dead = int(ids[at]), int(ids[at + 1])
        if first_dead == last_live + 1:
            return first_dead
        ids = np.unique(np.linspace(last_live, first_dead, _DENSE_PROBES).astype(np.int64))
        liveness = _liveness(_along(roles, launch, axis, ids, corners_only=True))
    return None


def _first_repeat(roles: Roles, launch: Launch, axis: int, ids: Array, accesses: list[Access]) -> int | None:
    """The first program that goes where program 0 does, or its neighbour along another axis.

    A row then runs into the next, or a slice of a split sum into the first one's second pass.
    """
    others = [each for each in used_axes(roles) if each != axis]
    firsts = np.vstack([np.zeros(3, dtype=np.int64), *np.eye(3, dtype=np.int64)[others]])
    visited: dict[Hashable, list[Array]] = {}
    # Indices that only count up may yet be spread further apart.
    counting = {at for at, held in launch.contents.items() if isinstance(held, Ramp) and held.step == 1}
    accesses = [each for each in accesses if not roles.of([each.site.pointer]).loaded_from & counting]
    for access in _witnessed(roles, launch, axis, firsts, corners_only=False):
        if access.kind != "atomic" and access.address.is_exact:
            addresses, _, live = live_addresses(access)
            # Programs along another axis may well read what these do, but not write it.
            counted = slice(None if access.kind == "store" else 1)
            visited.setdefault(_stream(access), []).append(addresses[counted][live[counted]])
    repeats = []
    for first in {each.site: each for each in reversed(accesses) if each.address.is_exact}.values():
        if taken := visited.get(_stream(first)):
            addresses, _, live = (per_program(each)[1:, 0] for each in live_addresses(first))
            repeated = live & _is_among(addresses, np.concatenate(taken))
            repeats.append(int(ids[1:][repeated][0]) if repeated.any() else None)
    return None if None in repeats else max(filter(None, repeats), default=None)


def _is_among(few: Array, many: Array) -> Array:
    """As `np.isin`, which spends its time on finding the distinct values among the many."""
    many = np.sort(many)
    return np.searchsorted(many, few, "right") > np.searchsorted(many, few, "left")


def _stream(access: Access) -> Hashable:
    """A buffer's loads count together, since a pipeline makes several of each."""
    return access.address.buffers if access.kind == "load" else access.site


def step_along(roles: Roles, launch: Launch, axis: int) -> dict[int, int]:
    """By buffer: the bytes between what neighbouring programs write."""
    steps: dict[int, int] = {}
    for access in _along(roles, launch, axis, np.arange(2), corners_only=True):
        first, second = per_program(live_addresses(access)[0])[:, 0]
        if access.buffer is not None and access.address.is_exact and second > first:
            steps.setdefault(access.buffer, int(second - first))
    return steps


def block_length(roles: Roles, axis: int, reduces: bool) -> int:
    """Inductor's XBLOCK: the constant that scales the program id, if a tile is that long.

    A reduction's last axis does not count. With XBLOCK = 1, its length is what scales the id.
    """
    shapes = [site.shape[:-1] if reduces else site.shape for site in roles.evaluator.sites]
    lengths = {length for shape in shapes for length in shape}
    for op in roles.evaluator.flow.ops:
        traits = roles.of(op.results)
        if op.kind == "arith.muli" and axis in traits.axes and not traits.lanes:
            for factor in (operand.constant for operand in op.operands):
                if factor and factor in lengths:
                    return int(factor)
    return 1
