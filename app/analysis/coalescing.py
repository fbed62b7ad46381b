"""Accesses that use only a small part of the sectors that their program fetches or writes."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from app.analysis.accesses import Access
from app.analysis.traffic import distinct, evaluator
from app.core.budget import check_memory, current_budget, one_analysis
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.evaluation.addresses import Launch
from parsers.mlir import integer_of
from parsers.targets import SECTOR_BYTES

_PROGRAMS = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)])  # the one that is judged, and its neighbours
_FEWEST_ADDRESSES = 32
_ITERATIONS = 32
_LARGE_SCALAR = 4096
_SORTING_PASSES = 10  # what the sorts of an address cost, against the budget


def sparse_accesses(kernel: Kernel, suspects: list[Access]) -> list[tuple[Access, int]]:
    """Each sparse access, with how many bytes of a sector its program uses at most.

    A program is judged with all that it does to the same buffer in the same direction. So two loads that
    take the even and the odd elements, or a loop that walks along rows, are not sparse: the cache serves
    the rest of each sector. Real sizes are unknown, so it must be sparse for small and for large ones.
    """
    if not suspects:
        return []
    try:
        with one_analysis():
            large = _used_bytes(kernel, suspects, lambda unit: max(_LARGE_SCALAR, unit), masked=True)
            suspects = [access for access in suspects if _key(access) in large]
            small = _used_bytes(kernel, suspects, lambda unit: max(2, unit), masked=False) if suspects else {}
    except UserError as error:
        unjudged(kernel).update(dict.fromkeys((access.place.line for access in suspects), str(error)))
        return []
    keys = (_key(access) for access in suspects)
    return [
        (access, max(small[key], large[key]))
        for access, key in zip(suspects, keys, strict=True)
        if key in small
    ]


def unjudged(kernel: Kernel) -> dict[int, str]:
    """By line, why `sparse_accesses` could not tell. It is whole once the findings have been made."""
    return kernel.memo("unjudged accesses", dict)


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
    held = 0
    for event in evaluate.accesses(Launch((2, 2, 1), scalars), _PROGRAMS, _ITERATIONS):
        if (stream := (event.buffer, event.kind)) in wanted and (offsets := event.offsets) is not None:
            held += offsets.nbytes
            check_memory(3 * held)  # they are joined and sorted
            current_budget().spend(numbers=_SORTING_PASSES * offsets.size)
            mask = event.mask if masked else None
            own[stream].append(offsets[0].reshape(-1) if mask is None else offsets[0][mask[0]])
            neighbours[stream].append(offsets[1:])
            if (event.op.line, *stream) not in addresses:
                addresses[(event.op.line, *stream)] = len(distinct(own[stream][-1]))

    @cache
    def use(stream: object, size: int) -> int | None:
        return _sparse_use(distinct(np.concatenate(own[stream])), neighbours[stream], size)

    judged = (access for access in suspects if addresses.get(_key(access), 0) >= _FEWEST_ADDRESSES)
    uses = {
        _key(each): use((each.buffer_index, each.direction), (each.element_bits or 8) // 8) for each in judged
    }
    return {key: used for key, used in uses.items() if used}


def _sparse_use(offsets: NDArray[np.int64], neighbours: list[NDArray[np.int64]], size: int) -> int | None:
    """The bytes used of each sector, if that is a quarter or less, or a half whose rest the next program has.

    Otherwise a half-used sector is how the data lies, and no other block would do better.
    """
    sectors = distinct(offsets // SECTOR_BYTES)
    used = math.ceil(len(offsets) * size / len(sectors))
    if used <= SECTOR_BYTES // 4:
        return used
    if used > SECTOR_BYTES // 2:
        return None
    others = np.setdiff1d(distinct(np.concatenate(neighbours, axis=None)), offsets, assume_unique=True)
    shared = np.isin(sectors, distinct(others // SECTOR_BYTES), assume_unique=True)
    return used if shared.mean() > 0.5 else None
