"""For each loop that loads or multiplies: one pass of it, and whether its loads overlap its arithmetic."""

from typing import Literal, TypeAlias

from app.analysis.accesses import accesses_by_op
from app.analysis.barriers import barrier_lines
from app.analysis.costs import instruction_mix
from app.analysis.ir import NO_TTGIR, gpu_ir, in_shared_memory, loop_depth, ops_of, own_ops, trip_count
from app.analysis.loop_steps import Step, passes, steps_of
from app.analysis.machine_code import assembly_stage
from app.analysis.overlap import load_flights
from app.analysis.partitions import Partition, partitions_around
from app.analysis.stalls import SMALL_SHARE, StalledLoad, moved_bytes, stalled_loads
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.core.wording import byte_size, counted
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import enclosing_loop, reachable

Method: TypeAlias = Literal["async copies", "TMA", "registers", "another warp"]
Overlap: TypeAlias = Literal["full", "partial", "none", "unknown", "no loads"]

_MOST_STEPS = 150


class Loop(Record):
    place: Place
    pipelined: bool  # `overlap` is "full"
    method: Method | None
    loads: int  # that are not asynchronous
    async_copies: int
    buffers: int | None  # the deepest ring of shared-memory buffers that it uses
    waits: int
    mbarrier_ops: int
    barriers: int | None  # of the whole block, from the assembly
    dots: int
    stalled: tuple[StalledLoad, ...] = ()
    overlap: Overlap = "unknown"  # of the loads that feed its dots, or else of all its loads
    headline: str = ""  # `overlap` in words
    per_pass: str = ""  # the figures below in words
    depth: int = 1  # 1 for a loop that is in no other
    passes: int | None = None  # where its bounds are constants
    # For one pass of one block, with all branches taken and all masks true, and without the loops inside it.
    load_bytes: int = 0
    store_bytes: int = 0
    dot_operations: int = 0  # a multiply and an add are two
    float_operations: int = 0  # outside dots: one for each element of each op
    steps: tuple[Step, ...] = ()
    steps_left_out: int = 0
    partitions: tuple[Partition, ...] = ()  # all that run side by side, if it is in one of them
    partition: int | None = None  # its own, as an index of `partitions`


def loops(kernel: Kernel) -> Facts[Loop]:
    return kernel.memo("loops", lambda: _loops(kernel))


def _loops(kernel: Kernel) -> Facts[Loop]:
    module = gpu_ir(kernel)
    if module is None:
        return Facts[Loop](unknown=NO_TTGIR)
    working = {enclosing_loop(op) for op in ops_of(kernel, "reads", "dot", "mbarrier")}
    return Facts[Loop](
        items=tuple(_loop(kernel, module, op) for op in ops_of(kernel, "loop") if op in working)
    )


def _loop(kernel: Kernel, module: Module, loop: Op) -> Loop:
    body = own_ops(loop)
    loads = [op for op in body if op in load_flights(kernel)]
    copies = [op for op in loads if op.has("asynchronous")]
    mattering = _loads_that_matter(kernel, loop)
    overlap = _overlap(kernel, mattering)
    method = _method(kernel, loop, mattering) if overlap == "full" else None
    barriers = barrier_lines(kernel, loop)
    steps = steps_of(kernel, loop, barriers or [])
    partitions, partition = partitions_around(kernel, loop)
    found = Loop(
        place=place_at(kernel, "ttgir", loop.line),
        pipelined=method is not None,
        method=method,
        loads=len(loads) - len(copies),
        async_copies=len(copies),
        buffers=_ring_depth(module, body),
        waits=sum(op.has("waits") for op in body),
        mbarrier_ops=sum(op.has("mbarrier") for op in body),
        barriers=None if barriers is None else len(barriers),
        dots=sum(op.has("dot") for op in body),
        stalled=tuple(stalled_loads(kernel, loop)),
        overlap=overlap,
        headline=_headline(kernel, loop, overlap, method, mattering),
        depth=loop_depth(loop),
        passes=trip_count(loop),
        load_bytes=sum(map(moved_bytes, loads)),
        store_bytes=sum(moved_bytes(op) for op in body if op.has("writes")),
        dot_operations=sum(each.operations for each in steps if each.kind == "dot"),
        float_operations=sum(each.operations for each in steps if each.kind != "dot"),
        steps=tuple(steps[:_MOST_STEPS]),
        steps_left_out=len(steps[_MOST_STEPS:]),
        partitions=partitions,
        partition=partition,
    )
    return found.model_copy(update={"per_pass": _per_pass(found)})


def _loads_that_matter(kernel: Kernel, loop: Op) -> list[Op]:
    """With those that other warps make for it."""
    flown = load_flights(kernel)
    supplied = [op for op, each in flown.items() if loop in map(enclosing_loop, each.readers)]
    found = list(dict.fromkeys([*_own_loads(kernel, loop), *supplied]))
    return [op for op in found if flown[op].dot] or found


def _own_loads(kernel: Kernel, loop: Op) -> list[Op]:
    """Without the copies that fill the pipeline of a loop inside it."""
    loads = (op for op in own_ops(loop) if op in load_flights(kernel))
    return [op for op in loads if not _starts_inner_loop(kernel, loop, op)]


def _starts_inner_loop(kernel: Kernel, loop: Op, load: Op) -> bool:
    if not load.has("asynchronous"):
        return False
    inner = (op for op in load_flights(kernel) if loop in op.ancestors() and enclosing_loop(op) is not loop)
    by_op = accesses_by_op(kernel)
    kinds = {op: (op.kind, by_op[op].buffer_index, by_op[op].shape) for op in (load, *inner) if op in by_op}
    return kinds.pop(load, None) in kinds.values()


def _overlap(kernel: Kernel, loads: list[Op]) -> Overlap:
    if not loads:
        return "no loads"
    sizes: dict[bool | None, int] = {True: 0, False: 0, None: 0}
    for op in loads:
        sizes[load_flights(kernel)[op].overlaps] += moved_bytes(op)
    small = sum(sizes.values()) * SMALL_SHARE
    if sizes[True] and sizes[False] + sizes[None] < small:
        return "full"
    if sizes[False] < small:
        return "unknown"
    return "partial" if sizes[True] else "unknown" if sizes[None] else "none"


def _method(kernel: Kernel, loop: Op, loads: list[Op]) -> Method:
    largest = max((op for op in loads if load_flights(kernel)[op].overlaps), key=moved_bytes)
    if enclosing_loop(largest) is not loop:
        return "another warp"
    if not largest.has("asynchronous"):
        return "registers"
    return "TMA" if largest.has("tile_copy") else _copy_method(kernel)


def _headline(kernel: Kernel, loop: Op, overlap: Overlap, method: Method | None, loads: list[Op]) -> str:
    flown = load_flights(kernel)
    if overlap == "full":
        ahead = min(flown[op].ahead or 1 for op in loads if flown[op].overlaps)
        bound = "up to " * any(flown[op].by_other_warps for op in loads)
        exposed = [op for op in _own_loads(kernel, loop) if flown[op].overlaps is False]
        but = f", but for {counted(len(exposed), 'load')} of {byte_size(sum(map(moved_bytes, exposed)))}"
        return f"Pipelined ({method}), {bound}{passes(ahead)} ahead{but * bool(exposed)}"
    if overlap == "partial":
        waiting = sum(moved_bytes(op) for op in loads if flown[op].overlaps is False)
        total = sum(map(moved_bytes, loads))
        return f"Partly pipelined: {byte_size(waiting)} of {byte_size(total)} have no overlap"
    if overlap == "no loads":
        return "Runs an inner loop" if any(op.has("loop") for op in own_ops(loop)) else "Loads nothing itself"
    return "Not pipelined" if overlap == "none" else "Whether its loads overlap is unknown"


def _per_pass(loop: Loop) -> str:
    other = "other " * bool(loop.dots)
    figures = {
        f"{byte_size(loop.load_bytes)} loaded": loop.load_bytes,
        f"{byte_size(loop.store_bytes)} stored": loop.store_bytes,
        f"{loop.dot_operations:,} operations in dots": loop.dot_operations,
        counted(loop.float_operations, f"{other}float operation"): loop.float_operations,
        counted(loop.barriers or 0, "barrier"): loop.barriers,
    }
    return ", ".join(words for words, figure in figures.items() if figure)


def _copy_method(kernel: Kernel) -> Method:
    """Triton 2 writes an asynchronous copy for any GPU, and splits it later where there is none."""
    stage = assembly_stage(kernel)
    return "registers" if stage and not instruction_mix(kernel, stage).async_copies else "async copies"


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
