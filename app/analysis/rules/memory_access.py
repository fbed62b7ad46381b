"""Global accesses that are narrower than they could be, scattered, or ordered for nothing."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from app.analysis.accesses import Access, accesses, accesses_by_op
from app.analysis.advice import Advice, warps_times
from app.analysis.coalescing import sparse_accesses
from app.analysis.ir import ops_of, trip_count
from app.analysis.rules.finding import Finding, finding, listed
from app.core.kernel import Kernel
from parsers.targets import SECTOR_BYTES

# 64-bit accesses come within a few percent of full bandwidth, so only narrower ones are worth a warning.
_NARROW_BITS, _WIDE_BITS = 32, 64
_MINOR_SHARE = 1 / 8  # of the kernel's largest block: a smaller access is a side show
_SPARSE_STRIDE = 4
_WARP = 32
_MANY_PASSES = 8
_SCATTER_ADVICE = "Make the block cover neighbouring elements of the contiguous dimension, 32 bytes or more."


def access_findings(kernel: Kernel) -> Iterator[Finding]:
    # In IR that is cut or damaged, a missing hint or op may be all that holds a prediction down.
    is_whole = kernel.has("ttgir") and not kernel.mlir("ttgir").warnings
    sure = (
        each for each in accesses(kernel).items if each.width_bits and (is_whole or each.basis == "assembly")
    )
    tiles = [(math.prod(each.shape), each) for each in sure if each.shape]

    largest = max((math.prod(each.shape or ()) for each in accesses(kernel).items), default=0)
    scattered: dict[tuple[int, str, str | None], list[Access]] = defaultdict(list)
    narrow: dict[tuple[str, ...], list[Access]] = defaultdict(list)
    widest = {_role(each, each.in_loop) for _, each in tiles if each.width_bits == each.possible_bits}
    suspects = []
    major = [each for size, each in tiles if size >= max(largest * _MINOR_SHARE, _WARP)]
    far_apart = _far_apart(kernel, major)
    for access in major:
        limit = access.limits[0] if access.limits else None
        if limit and access in far_apart:
            used = max((access.element_bits or 8) // 8, SECTOR_BYTES // (limit.stride or 1))
            scattered[used, limit.message, limit.advice].append(access)
        elif _is_needlessly_narrow(access):
            if not (_is_tail(access, widest) or _is_shifted(access, widest)):
                narrow[tuple(limit.message for limit in access.limits)].append(access)
        elif _has_wide_stride(access):
            continue
        elif (limit and limit.kind in ("stride", "arithmetic")) or _has_short_rows(access):
            suspects.append(access)
    for access, used in sparse_accesses(kernel, suspects):
        scattered[used, _why_sparse(access), _SCATTER_ADVICE].append(access)
    for (used, cause, advice), group in scattered.items():
        waste = f"using at most {used} bytes of each {SECTOR_BYTES}-byte sector"
        message = f"{_subject(group)}: uncoalesced, {waste}. {cause}"
        yield finding(
            "uncoalesced", "warning", [each.place for each in group], message, advice, _buffers(group)
        )
    for group in narrow.values():
        if not all(_is_beside_the_work(kernel, each) for each in group):
            yield _narrow(kernel, group)


def ordering_findings(kernel: Kernel) -> Iterator[Finding]:
    """Atomics whose result is unused, with the ordering that Triton gives them when none is asked for."""
    ordered = [
        access
        for op, access in accesses_by_op(kernel).items()
        if "tt.atomic_rmw" in (op.kind, *op.row.origins)
        if op.keyword("sem") == "acq_rel" and not any(result.uses for result in op.results)
        if _only_accumulates(op.keyword("atomic_rmw_op"), access)
    ]
    if ordered and not kernel.mlir("ttgir").warnings:
        message = (
            f"{_subject(ordered)}: no result is used, yet the ordering is the default `acq_rel`, "
            "which puts a memory fence around each update."
        )
        advice = 'Pass sem="relaxed", unless the update tells other programs that earlier stores are done.'
        places = [each.place for each in ordered]
        yield finding("atomic-ordering", "warning", places, message, advice, _buffers(ordered))


def _only_accumulates(operation: str | None, access: Access) -> bool:
    """An exchange or a single integer may be a lock or a counter, which needs its ordering."""
    return operation == "fadd" or (operation != "exch" and math.prod(access.shape or ()) > 1)


def _is_beside_the_work(kernel: Kernel, access: Access) -> bool:
    """It runs once and fills its sectors, while a long loop works on as large a block."""
    if access.in_loop or access.width_bits != _NARROW_BITS or not access.lanes_adjacent:
        return False
    long_loops = (op for op in ops_of(kernel, "loop") if trip_count(op) not in range(_MANY_PASSES))
    blocks = (value.type.size for loop in long_loops for op in loop.walk() for value in op.results)
    return max(blocks, default=0) >= math.prod(access.shape or ())


def _has_wide_stride(access: Access) -> bool:
    return any(
        limit.kind == "stride" and limit.arguments and (limit.stride or 1) >= _SPARSE_STRIDE
        for limit in access.limits[:1]
    )


def _far_apart(kernel: Kernel, major: Sequence[Access]) -> set[Access]:
    """Those whose stride argument leaves gaps, which no later pass and no other access fills."""
    strided = list(filter(_has_wide_stride, major))
    siblings = Counter((each.buffer_index, each.direction) for each in strided)
    doubtful = [each for each in strided if each.in_loop or siblings[each.buffer_index, each.direction] > 1]
    proved = {each for each, _ in sparse_accesses(kernel, doubtful)}
    return (set(strided) - set(doubtful)) | proved


def _is_needlessly_narrow(access: Access) -> bool:
    if not (0 < (access.width_bits or 0) <= _NARROW_BITS and (access.possible_bits or 0) >= _WIDE_BITS):
        return False
    # A tensor-core result that is stored as it lies saves a conversion, and IR with no assembly may not
    # have had its layouts chosen yet. Neither is the user's doing.
    chosen_layout = access.layout == "blocked" and access.basis == "assembly"
    return any(
        limit.kind in ("mask", "alignment", "transposed")
        or (limit.kind == "stride" and limit.arguments)
        or (limit.kind == "layout" and chosen_layout)
        for limit in access.limits
    )


def _role(access: Access, in_loop: bool) -> object:
    return access.buffer_index, access.direction, access.shape, in_loop


def _is_tail(access: Access, widest: set[object]) -> bool:
    """A masked twin of a full-width access handles only the last block, which is the cure for a mask."""
    has_twin = _role(access, True) in widest or _role(access, access.in_loop) in widest
    return has_twin and access.buffer is not None and all(limit.kind == "mask" for limit in access.limits)


def _is_shifted(access: Access, widest: set[object]) -> bool:
    """A stencil reads its own block at full width and the neighbours one off, which no padding aligns."""
    has_twin = access.buffer is not None and _role(access, access.in_loop) in widest
    return has_twin and any(limit.offset is not None for limit in access.limits)


def _has_short_rows(access: Access) -> bool:
    shape = access.shape or ()
    return (
        sum(extent > 1 for extent in shape) > 1 and min(shape) * (access.element_bits or 0) < 8 * SECTOR_BYTES
    )


def _why_sparse(access: Access) -> str:
    if access.limits and access.limits[0].kind in ("stride", "arithmetic"):
        return access.limits[0].message
    return f"The block is {'x'.join(map(str, access.shape or ()))}, so its rows are shorter than a sector."


def _subject(group: Sequence[Access]) -> str:
    """`The load from `src` and the store to `dst``"""
    phrases = []
    for direction, preposition in (("load", "from"), ("store", "to"), ("atomic", "on")):
        own = [access for access in group if access.direction == direction]
        buffers = [f"`{access.buffer}`" for access in own if access.buffer]
        several = len({(access.buffer, str(access.place)) for access in own}) > 1
        if own:
            phrases.append(
                f"the {direction}{'s' * several}" + f" {preposition} {listed(buffers)}" * bool(buffers)
            )
    phrase = " and ".join(phrases)
    return phrase[0].upper() + phrase[1:]


def _buffers(group: Sequence[Access]) -> str:
    return ", ".join(sorted({access.buffer or access.direction for access in group}))


def _narrow(kernel: Kernel, group: list[Access]) -> Finding:
    widths = listed([str(width) for width in sorted({access.width_bits or 0 for access in group})])
    limits, possible = group[0].limits, max(access.possible_bits or 0 for access in group)
    causes = " ".join(limit.message for limit in limits)
    message = f"{_subject(group)}: {widths} bits per instruction, where {possible} are possible. {causes}"
    sentences = (each for limit in limits for each in re.split(r"(?<=\.) ", limit.advice or ""))
    is_spread_thin = any(limit.kind in ("layout", "block-size") and limit.advice for limit in limits)
    advice = Advice(
        " ".join(dict.fromkeys(filter(None, sentences))), warps_times(kernel, 0.5) * is_spread_thin
    )
    return finding(
        "vector-width", "warning", [each.place for each in group], message, advice, _buffers(group)
    )
