"""For each loop that loads or multiplies: whether its loads run ahead of its arithmetic."""

import re
from typing import Literal, TypeAlias

from app.analysis.accesses import Access, accesses_by_op
from app.analysis.costs import instruction_mix
from app.analysis.ir import NO_TTGIR, gpu_ir, in_shared_memory, ops_of
from app.analysis.machine_code import ByLocation, assembly_stage
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import enclosing_loop, reachable
from parsers.opcodes import Role

Method: TypeAlias = Literal["async copies", "TMA", "registers", "another warp"]
StallCause: TypeAlias = Literal["narrow", "stages", "hardware", "unknown"]

_NOT_OF_THE_BLOCK = re.compile("warp|cluster|arrive")
_SMALLEST_ASYNC_BITS = 32


class StalledLoad(Record):
    """A load that a dot has to wait for in the same pass of the loop."""

    place: Place
    buffer: str | None
    cause: StallCause
    reason: str


class Loop(Record):
    place: Place
    pipelined: bool
    method: Method | None
    loads: int  # that are not asynchronous
    async_copies: int
    buffers: int | None  # the deepest ring of shared-memory buffers that it uses
    waits: int
    mbarrier_ops: int
    barriers: int | None  # of the whole block; they are added after TTGIR, so only the assembly shows them
    dots: int
    stalled: tuple[StalledLoad, ...] = ()


def loops(kernel: Kernel) -> Facts[Loop]:
    return kernel.memo("loops", lambda: _loops(kernel))


def _loops(kernel: Kernel) -> Facts[Loop]:
    module = gpu_ir(kernel)
    if module is None:
        return Facts[Loop](unknown=NO_TTGIR)
    by_op = accesses_by_op(kernel)
    found = (_loop(kernel, module, op, by_op) for op in ops_of(kernel, "loop"))
    return Facts[Loop](items=tuple(loop for loop in found if loop.loads or loop.async_copies or loop.dots))


def _loop(kernel: Kernel, module: Module, loop: Op, by_op: dict[Op, Access]) -> Loop:
    body = _own_ops(loop)
    reads = {op: by_op[op] for op in body if op in by_op and by_op[op].direction == "load"}
    copies = [access for access in reads.values() if access.asynchronous]
    blocking = {op: access for op, access in reads.items() if not access.asynchronous}
    products = [op for op in body if op.has("dot")]
    awaited = _feeding(products, set(body))
    buffers = _ring_depth(module, body)
    stages_in_shared = any(op.has("local_store") and not op.has("allocates") for op in body)
    mbarriers = [op for op in body if op.has("mbarrier")]
    method: Method | None = None
    if copies and buffers and not _only_starts_inner_loop(loop, reads, by_op):
        method = "TMA" if copies[0].basis == "descriptor" else _copy_method(kernel)
    elif products and blocking and awaited.isdisjoint(blocking) and stages_in_shared:
        method = "registers"
    elif products and not reads and any(op.has("waits") for op in mbarriers) and buffers:
        method = "another warp"
    return Loop(
        place=place_at(kernel, "ttgir", loop.line),
        pipelined=method is not None,
        method=method,
        loads=len(blocking),
        async_copies=len(copies),
        buffers=buffers,
        waits=sum(op.has("waits") for op in body),
        mbarrier_ops=len(mbarriers),
        barriers=_barriers(kernel, loop, body),
        dots=len(products),
        stalled=tuple(_stalled(kernel, loop, access) for op, access in blocking.items() if op in awaited),
    )


def _only_starts_inner_loop(loop: Op, reads: dict[Op, Access], by_op: dict[Op, Access]) -> bool:
    """Whether its asynchronous copies are the prologue of a pipelined loop inside it."""
    nested = (by_op.get(op) for op in loop.walk() if enclosing_loop(op) is not loop)
    inner = {(each.buffer_index, each.shape) for each in nested if each and each.asynchronous}
    return all((each.buffer_index, each.shape) in inner for each in reads.values() if each.asynchronous)


def _copy_method(kernel: Kernel) -> Method:
    """Triton 2 writes an asynchronous copy for any GPU, and splits it later where there is none."""
    stage = assembly_stage(kernel)
    return "registers" if stage and not instruction_mix(kernel, stage).async_copies else "async copies"


def _barriers(kernel: Kernel, loop: Op, body: list[Op]) -> int | None:
    stage = assembly_stage(kernel)
    if stage is None:
        return None
    listing = kernel.listing(stage)

    def find() -> dict[int, int]:
        found = (
            at
            for at in listing.lines_with(Role.BARRIER)
            if not _NOT_OF_THE_BLOCK.search(listing.op_at(at) or "")
        )
        return {line: depth for line in found if (depth := listing.flow.loop_depth(line))}

    depths, every_loop = kernel.memo("barriers in loops", find), ops_of(kernel, "loop")
    if not depths or len(every_loop) == 1:
        return len(depths)
    frames = {op.stack[0] for op in body if op.stack}
    if not frames or any(other is not loop and other.stack[:1] == loop.stack[:1] for other in every_loop):
        return None  # it has no locations, or was inlined twice
    located = kernel.memo("barriers by location", lambda: ByLocation(listing, depths))
    lines = [line for frame in frames for line in located.at((frame,))]
    # A pipeline's prologue has the locations of its loop, and so has a helper that two loops call.
    sharing = {
        other
        for other in every_loop
        if other is not loop
        for op in _own_ops(other)
        if op.stack and op.stack[0] in frames and located.at(op.stack)
    }
    if not sharing:
        return len(lines)
    unrolled = max(depths.values()) != max(map(_depth, every_loop))
    if unrolled or _depth(loop) in map(_depth, sharing):
        return None
    return sum(depths[line] == _depth(loop) for line in lines)


def _own_ops(loop: Op) -> list[Op]:
    return [op for op in loop.walk() if enclosing_loop(op) is loop]


def _depth(loop: Op) -> int:
    return 1 + sum(parent.has("loop") for parent in loop.ancestors())


def _feeding(products: list[Op], body: set[Op]) -> set[Op]:
    """The ops whose values become a dot's operand within one pass, only moved or cast on the way."""

    def earlier(value: Value) -> list[Value]:
        op = value.producer
        if op is None or op not in body or op.has("dot", "load") or op.kind == "tt.broadcast":
            return []
        return [operand for operand in op.operands if operand.type.shape]

    operands = (operand for op in products for operand in op.operands_as("a", "b"))
    return {value.producer for value in reachable(operands, earlier) if value.producer}


def _ring_depth(module: Module, body: list[Op]) -> int | None:
    """The leading extent of the deepest buffer of which the loop uses one slice at a time."""

    def whole(value: Value) -> list[Value]:
        op = value.producer
        if op is None or value.sources:
            return value.sources
        return [operand for operand in op.operands if in_shared_memory(module, operand.type)]

    used = [
        value for op in body for value in (*op.operands, *op.results) if in_shared_memory(module, value.type)
    ]
    data = [value for value in used if value.type.scalar.text != "i64"]  # barriers are rings too
    rank = min((len(value.type.shape) for value in data), default=0)
    allocated = (each for each in reachable(data, whole) if each.producer and each.producer.has("allocates"))
    rings = [each for each in allocated if not (each.producer and each.producer.operands)]
    deep = [each.type.shape[0] for each in rings if len(each.type.shape) > min(rank, 2)]
    return max(deep, default=None)


def _stalled(kernel: Kernel, loop: Op, access: Access) -> StalledLoad:
    target = kernel.target
    stages = loop.integer("tt.num_stages") or kernel.manifest.num_stages
    cause: StallCause
    if target.capability and target.lacks("cp.async"):
        cause, reason = "hardware", f"{target.name} has no asynchronous copy."
    elif stages is not None and stages < 2:
        cause, reason = "stages", f"num_stages is {stages}."
    elif target.capability and access.width_bits and access.width_bits < _SMALLEST_ASYNC_BITS:
        cause = "narrow"
        reason = (
            f"A thread loads {access.width_bits} bits at a time, and an asynchronous copy needs 32 or more."
        )
    else:
        cause, reason = "unknown", "The IR does not show why."
    return StalledLoad(place=access.place, buffer=access.buffer, cause=cause, reason=reason)
