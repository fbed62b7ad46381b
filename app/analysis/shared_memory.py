"""Where a kernel's shared memory goes.

Triton reuses the space of a buffer once it is dead, so the size is set by the buffers that are alive
together at the worst moment. What those leave unexplained is reported, never spread over them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from app.analysis.conversions import conversion_kind, register_conversions
from app.analysis.ir import NO_TTGIR, describe, gpu_ir, in_shared_memory, ops_of
from app.analysis.resources import shared_size
from app.analysis.scratch import conversion_scratch, element_bytes, op_scratch
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.layouts.values import layout_of
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.ops import Trait, Work
from parsers.mlir.regions import CONTROL, reachable

_ALLOCATORS: tuple[Work | Trait, ...] = ("allocates", "convert_layout")  # up to 2.3, a conversion can
_REARRANGING = ("tt.trans", "ttg.convert_layout")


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


@dataclass(frozen=True)
class _Lifetime:
    buffer: Buffer
    first: int  # TTGIR lines, both included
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
    lifetimes = sorted([*_buffers(kernel, module), *_scratch(kernel, module)], key=lambda each: each.first)
    changes = [0] * (module.line_count + 2)
    for lifetime in lifetimes:
        changes[lifetime.first] += lifetime.buffer.bytes or 0
        changes[lifetime.last + 1] -= lifetime.buffer.bytes or 0
    in_use = list(accumulate(changes))
    peak = in_use.index(max(in_use))
    marked = (
        each.buffer.model_copy(update={"at_peak": each.first <= peak <= each.last}) for each in lifetimes
    )
    return tuple(marked), peak


def _buffers(kernel: Kernel, module: Module) -> Iterator[_Lifetime]:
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
        yield _Lifetime(buffer, op.line, _last_use(module, op))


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


def _last_use(module: Module, allocation: Op) -> int:
    """A buffer lives while any view of it is used, and all through a loop that it was made outside of."""

    def views(value: Value) -> Iterator[Value]:
        yield from value.receivers
        for user in value.uses:
            if not user.has(*_ALLOCATORS, *CONTROL):
                yield from (each for each in user.results if in_shared_memory(module, each.type))

    around, last = set(allocation.ancestors()), allocation.line
    for value in reachable(allocation.results[:1], views):
        for user in value.uses:
            spans = (op for op in user.ancestors() if op not in around and op.has("loop"))
            last = max(last, user.end_line, *(op.end_line for op in spans))
    return min(last, module.line_count)


def _scratch(kernel: Kernel, module: Module) -> Iterator[_Lifetime]:
    sizes = {op: op_scratch(kernel, op) for op in ops_of(kernel, "borrows")}
    for op in register_conversions(kernel, module):
        kind, _ = conversion_kind(kernel, op)
        sizes[op] = conversion_scratch(kernel, op) if kind == "shared" else 0 if kind else None
    for op, size in sizes.items():
        if size != 0:
            is_map = op.has("tensor_map")
            holds = "a tensor map" if is_map else describe(op.operands[0].type)
            place = place_at(kernel, "ttgir", op.line)
            yield _Lifetime(
                Buffer(place=place, op=op.name, kind="scratch", holds=holds, bytes=size), op.line, op.line
            )
