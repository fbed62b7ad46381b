"""Where a kernel's shared memory goes.

Triton reuses the space of a buffer once it is dead, so the size is set by the buffers that are alive
together at the worst moment. What those leave unexplained is reported, never spread over them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from app.analysis.conversions import conversion_kind, register_conversions
from app.analysis.ir import NO_TTGIR, describe, gpu_ir, in_shared_memory, ops_of, partition_warps
from app.analysis.resources import shared_size
from app.analysis.scratch import conversion_scratch, element_bytes, op_scratch
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.layouts.values import layout_of
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.ir import Region
from parsers.mlir.ops import Trait, Work
from parsers.mlir.regions import CONTROL, reachable

_ALLOCATORS: tuple[Work | Trait, ...] = ("allocates", "convert_layout")  # up to 2.3, a conversion can
_REARRANGING = ("tt.trans", "ttg.convert_layout")
_SCRATCH_HOLDS: dict[Work, str] = {"tensor_map": "a tensor map", "partition": "the partitions' arguments"}
_DEEPEST_CALL = 100


class Buffer(Record):
    place: Place
    op: str
    kind: Literal["buffer", "scratch"]  # a buffer's size is in its type; that of scratch is estimated
    holds: str  # "128x64 f16"
    bytes: int | None
    copies: int = 1  # the pipeline's multiplier; `bytes` has it counted
    at_peak: bool = False
    note: str | None = None


class SharedLimit(Record):
    architecture: str
    gpus: str
    bytes: int  # the most that one block may have
    fits: bool | None
    is_target: bool


class SharedMemory(Record):
    total_bytes: int | None
    unknown: str | None = None  # why there is no total, or no breakdown
    buffers: tuple[Buffer, ...] = ()
    peak_bytes: int | None = None  # the sum of the buffers at the peak
    peak: Place | None = None
    unaccounted_bytes: int | None = None  # total less peak: alignment, gaps, and errors in the estimates
    limits: tuple[SharedLimit, ...] = ()


class _Lifetime(NamedTuple):
    buffers: tuple[Buffer, ...]  # several for a call or a partition: those alive at its own peak
    first: int  # positions of ops, both included
    last: int


def shared_memory(kernel: Kernel) -> SharedMemory:
    total, note = shared_size(kernel)
    limits = tuple(
        SharedLimit(
            architecture=each.name,
            gpus=each.gpus,
            bytes=each.shared_bytes_per_block,
            fits=None if total is None else total <= each.shared_bytes_per_block,
            is_target=each is kernel.target.architecture,
        )
        for each in kernel.target.comparable()
    )
    module = gpu_ir(kernel)
    if module is None:
        return SharedMemory(total_bytes=total, unknown=NO_TTGIR, limits=limits)
    buffers, peak_line = kernel.memo("shared buffers", lambda: _breakdown(kernel, module))
    peak_bytes = sum(buffer.bytes or 0 for buffer in buffers if buffer.at_peak)
    return SharedMemory(
        total_bytes=total,
        unknown=note if total is None else None,
        buffers=buffers,
        peak_bytes=peak_bytes,
        peak=place_at(kernel, "ttgir", peak_line) if buffers else None,
        unaccounted_bytes=None if total is None else total - peak_bytes,
        limits=limits,
    )


def _breakdown(kernel: Kernel, module: Module) -> tuple[tuple[Buffer, ...], int]:
    held = sorted([*_buffers(kernel, module), *_scratch(kernel, module)], key=lambda each: each[0].position)
    by_scope: dict[Region | None, list[_Lifetime]] = defaultdict(list)
    for op, lifetime in held:
        by_scope[_scope(op)].append(lifetime)
    peaks: dict[Region, _Lifetime] = {}
    nested = defaultdict(list)
    for op in ops_of(kernel, "call", "partition"):
        nested[_scope(op)].append(op)

    def peak_of(scope: Region, depth: int) -> _Lifetime:
        """A call takes all that its function needs. Partitions run side by side, so they share nothing."""
        if scope not in peaks:
            peaks[scope], lifetimes = _Lifetime((), 0, 0), by_scope[scope]
            for op in nested[scope] if depth < _DEEPEST_CALL else ():
                inner = (peak_of(region, depth + 1) for region in (op.callee or op).regions)
                # What is passed to the partitions is dead once they run, so it keeps the op's own position.
                lifetimes += [
                    each._replace(first=min(op.position + 1, op.end_position), last=op.end_position)
                    for each in inner
                ]
            peaks[scope] = _peak(lifetimes)
        return peaks[scope]

    peak = (
        peak_of(module.entry.regions[0], 0) if module.entry and module.entry.regions else _Lifetime((), 0, 0)
    )
    at_peak = set(map(id, peak.buffers))
    buffers = (buffer for _, lifetime in held for buffer in lifetime.buffers)
    line = next((op.line for op in module.kernel_ops if op.position == peak.first), 0)
    return tuple(each.model_copy(update={"at_peak": id(each) in at_peak}) for each in buffers), line


def _scope(op: Op) -> Region | None:
    """The body of the function or partition that an op is in; for a function, its own."""
    owner = next((each for each in op.ancestors() if each.has("function", "partition")), None)
    regions = op.regions if op.has("function") else owner.regions if owner else []
    begun = (region for region in reversed(regions) if region.ops and region.ops[0].position <= op.position)
    return next(begun, regions[0] if regions else None)


def _peak(lifetimes: Sequence[_Lifetime]) -> _Lifetime:
    changes: Counter[int] = Counter()
    for buffers, first, last in lifetimes:
        size = sum(buffer.bytes or 0 for buffer in buffers)
        changes[first] += size
        changes[last + 1] -= size
    positions = sorted(changes)
    in_use = dict(zip(positions, accumulate(changes[position] for position in positions), strict=True))
    position = max(positions, key=in_use.__getitem__, default=0)
    alive = (buffer for each in lifetimes if each.first <= position <= each.last for buffer in each.buffers)
    return _Lifetime(tuple({id(buffer): buffer for buffer in alive}.values()), position, position)


def _buffers(kernel: Kernel, module: Module) -> Iterator[tuple[Op, _Lifetime]]:
    first_copies: dict[Value, tuple[Op, bool]] = {}
    for op in ops_of(kernel, *_ALLOCATORS):
        if not op.results or not in_shared_memory(module, op.results[0].type):
            continue
        value, note = op.results[0], None
        if op.operands:
            original, transposed = _original(op.operands[0])
            first, first_transposed = first_copies.setdefault(original, (op, transposed))
            if first is not op:
                how = "transposed" if transposed != first_transposed else "in another layout"
                note = f"A second copy of the tensor of line {first.line}, {how}."
        size, copies = _size(kernel, value)
        one_copy = describe(value.type).removeprefix(f"{copies}x") if copies > 1 else describe(value.type)
        place = place_at(kernel, "ttgir", op.line)
        buffer = Buffer(
            place=place, op=op.name, kind="buffer", holds=one_copy, bytes=size, copies=copies, note=note
        )
        yield op, _Lifetime((buffer,), *_span(module, op))


def _original(value: Value) -> tuple[Value, bool]:
    """The tensor before any transposes and conversions, and whether the value is its transpose."""
    chain = list(reachable([value], _rearranged_from))
    return chain[-1], sum(bool(each.producer and each.producer.kind == "tt.trans") for each in chain) % 2 == 1


def _rearranged_from(value: Value) -> list[Value]:
    return value.producer.operands[:1] if value.producer and value.producer.kind in _REARRANGING else []


def _size(kernel: Kernel, value: Value) -> tuple[int | None, int]:
    try:
        layout = layout_of(kernel, value.type)
    except UserError:
        known = value.type.bits and min(value.type.shape, default=0) > 0
        return value.type.size * element_bytes(value.type) if known else None, 1
    return layout.shared_bytes, layout.buffers or 1


def _span(module: Module, allocation: Op) -> tuple[int, int]:
    """A buffer lives while any view of it is used, and all through a loop or branch that uses one.

    One that is handed to a loop's next pass is alive from the start of that loop.
    """

    def views(value: Value) -> Iterator[Value]:
        yield from (each for each in value.receivers if not (each.owner and each.owner.has("function")))
        for user in value.uses:
            if not user.has(*_ALLOCATORS, *CONTROL):
                yield from (each for each in user.results if in_shared_memory(module, each.type))

    around, first, last = set(allocation.ancestors()), allocation.position, allocation.position
    for value in reachable(allocation.results[:1], views):
        if value.is_argument and value.uses and value.owner in around and value.owner:
            first = min(first, value.owner.position)
        for user in value.uses:
            last = max(
                last, user.end_position, *(op.end_position for op in user.ancestors() if op not in around)
            )
    return first, last


def _scratch(kernel: Kernel, module: Module) -> Iterator[tuple[Op, _Lifetime]]:
    def borrowed(op: Op, holds: str, size: int | None) -> tuple[Buffer]:
        place = place_at(kernel, "ttgir", op.line)
        return (Buffer(place=place, op=op.name, kind="scratch", holds=holds, bytes=size),)

    sizes = {op: op_scratch(kernel, op) for op in ops_of(kernel, "borrows", "partition")}
    for op in register_conversions(kernel, module):
        kind, _ = conversion_kind(kernel, op)
        sizes[op] = conversion_scratch(kernel, op) if kind == "shared" else 0 if kind else None
    for op, size in sizes.items():
        if size != 0:
            named = (holds for work, holds in _SCRATCH_HOLDS.items() if op.has(work))
            holds = next(named, None) or describe((op.results if op.has("atomic") else op.operands)[0].type)
            yield op, _Lifetime(borrowed(op, holds, size), op.position, op.position)
    warps = {op: partition_warps(op) for op in ops_of(kernel, "ttg.warp_specialize")}
    if warps and module.entry:
        widest = max(warps, key=warps.__getitem__)
        states = borrowed(widest, "a state for each added warp", warps[widest])
        yield module.entry, _Lifetime(states, module.entry.position, module.entry.end_position)
