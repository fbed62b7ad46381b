"""Accesses that use only a small part of the sectors that their program fetches or writes."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from app.analysis.accesses import Access
from app.analysis.traffic import LARGEST_TILE, evaluator
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.evaluation.addresses import Launch
from parsers.mlir import integer_of
from parsers.targets import SECTOR_BYTES

_PROGRAMS = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)])  # the one that is judged, and its neighbours
_FEWEST_ADDRESSES = 32
_ITERATIONS = 32
_LARGE_SCALAR = 4096


def sparse_accesses(kernel: Kernel, suspects: list[Access]) -> list[tuple[Access, int]]:
    """Each sparse access, with how many bytes of a sector its program uses at most.

    A program is judged with all that it does to the same buffer in the same direction. So two loads that
    take the even and the odd elements, or a loop that walks along rows, are not sparse: the cache serves
    the rest of each sector. Real sizes are unknown, so it must be sparse for small and for large ones.
    """
    if not suspects or any(math.prod(site.shape) > LARGEST_TILE for site in evaluator(kernel).sites):
        return []
    try:
        large = _used_bytes(kernel, suspects, lambda unit: max(_LARGE_SCALAR, unit), masked=True)
        suspects = [access for access in suspects if _key(access) in large]
        small = _used_bytes(kernel, suspects, lambda unit: max(2, unit), masked=False) if suspects else {}
    except UserError:
        return []
    keys = (_key(access) for access in suspects)
    return [
        (access, max(small[key], large[key]))
        for access, key in zip(suspects, keys, strict=True)
        if key in small
    ]


def _key(access: Access) -> object:
    return access.place.line, access.buffer_index, access.direction


def _used_bytes(
    kernel: Kernel, suspects: list[Access], scalar: Callable[[int], int], masked: bool
) -> dict[object, int]:
    """By `_key`, for the sparse suspects. `scalar` picks an argument's value from its divisibility."""
    evaluate = evaluator(kernel)
    integers = [
        each for each in evaluate.entry.arguments if each.type.kind == "scalar" and not each.type.is_float
    ]
    scalars = {
        each.index: scalar(integer_of(each.attributes.get("tt.divisibility")) or 1) for each in integers
    }
    wanted = {(access.buffer_index, access.direction) for access in suspects}
    own: dict[object, list[NDArray[np.int64]]] = defaultdict(list)
    neighbours: dict[object, list[NDArray[np.int64]]] = defaultdict(list)
    addresses: dict[object, int] = {}
    for event in evaluate.accesses(Launch((2, 2, 1), scalars), _PROGRAMS, _ITERATIONS):
        if (event.buffer, event.kind) in wanted and (offsets := event.offsets) is not None:
            mask = event.mask if masked else None
            own[event.buffer, event.kind].append(
                np.unique(offsets[0] if mask is None else offsets[0][mask[0]])
            )
            neighbours[event.buffer, event.kind].append(offsets[1:].reshape(-1))
            addresses.setdefault(
                (event.op.line, event.buffer, event.kind), len(own[event.buffer, event.kind][-1])
            )
    used = {}
    for access in suspects:
        key = (access.buffer_index, access.direction)
        if addresses.get(_key(access), 0) >= _FEWEST_ADDRESSES:
            size = (access.element_bits or 8) // 8
            if per_sector := _sparse_use(np.unique(np.concatenate(own[key])), neighbours[key], size):
                used[_key(access)] = per_sector
    return used


def _sparse_use(offsets: NDArray[np.int64], neighbours: list[NDArray[np.int64]], size: int) -> int | None:
    """The bytes used of each sector, if that is a quarter or less, or a half whose rest the next program has.

    Otherwise a half-used sector is how the data lies, and no other block would do better.
    """
    sectors = np.unique(offsets // SECTOR_BYTES)
    used = math.ceil(len(offsets) * size / len(sectors))
    if used <= SECTOR_BYTES // 4:
        return used
    if used > SECTOR_BYTES // 2:
        return None
    others = np.setdiff1d(np.concatenate(neighbours), offsets) // SECTOR_BYTES
    return used if np.isin(sectors, others).mean() > 0.5 else None
