"""One pass of a loop, as the steps that move data, wait or compute. Address arithmetic is left out."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, TypeAlias

from app.analysis.accesses import accesses_by_op
from app.analysis.barriers import barriers_before
from app.analysis.conversions import conversions_by_op
from app.analysis.dots import dots_by_op
from app.analysis.ir import describe, in_shared_memory, own_ops
from app.analysis.machine_code import assembly_stage
from app.analysis.overlap import Flight, load_flights
from app.analysis.partitions import partition_name
from app.analysis.rules.finding import listed
from app.analysis.signals import is_signal, other_ends
from app.analysis.stalls import moved_bytes
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.core.wording import byte_size, counted
from app.linking.places import Place, place_at
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop

StepKind: TypeAlias = Literal[
    "load", "store", "wait", "signal", "barrier", "on chip", "conversion",
    "dot", "arithmetic", "reduction", "loop", "call",
]  # fmt: skip

_MERGED: tuple[StepKind, ...] = ("arithmetic", "on chip", "signal", "barrier")  # when alike and in a row
_WAYS = {"shared": "through shared memory", "shuffle": "by shuffles", None: "by unknown means"}


class Step(Record):
    kind: StepKind
    place: Place
    lines: tuple[int, ...]  # of the place's stage
    title: str
    detail: str = ""
    conditional: bool = False  # it is in a branch
    bytes: int = 0
    operations: int = 0
    asynchronous: bool = False
    # Of a load. See `overlap.Flight`.
    overlaps: bool | None = None
    passes_ahead: int | None = None
    waited_at: Place | None = None
    waited_after: int | None = None  # passes; None if other warps wait for it
    waited_step: int | None = None  # as an index of the loop's steps; None likewise
    feeds_dot: bool = False


def passes(count: int) -> str:
    return "1 pass" if count == 1 else f"{count} passes"


def steps_of(kernel: Kernel, loop: Op, barriers: list[int]) -> list[Step]:
    """`barriers` are lines of the assembly."""
    body = [op for op in own_ops(loop) if not (op.parent and op.parent.has("combines"))]
    placed = barriers_before(kernel, body, barriers)
    steps = (
        (op, each) for op in body for each in _with_barriers(kernel, op, placed.get(op, []), bool(placed))
    )
    merged: list[tuple[Op, Step]] = []
    for (kind, *_), run in groupby(steps, lambda pair: (pair[1].kind, pair[1].title, pair[1].conditional)):
        alike = list(run)
        merged += [(alike[0][0], _merged([step for _, step in alike]))] if kind in _MERGED else alike
    return [_with_wait(step, load_flights(kernel).get(op), merged) for op, step in merged]


def _with_wait(step: Step, flight: Flight | None, steps: list[tuple[Op, Step]]) -> Step:
    """A wait in an inner loop, or among merged steps, is part of the step that starts before it."""
    if flight is None or flight.wait is None or step.waited_after is None:
        return step
    wait = flight.wait.position
    earlier = (
        at for at, (op, each) in enumerate(steps) if each.place.stage == "ttgir" and op.position <= wait
    )
    return step.model_copy(update={"waited_step": max(earlier, default=None)})


def _merged(steps: list[Step]) -> Step:
    lines = tuple(line for each in steps for line in each.lines)
    size, operations = sum(each.bytes for each in steps), sum(each.operations for each in steps)
    times = f"{len(lines)} times" * (len(lines) > 1)
    detail = counted(operations, "operation") if operations else byte_size(size) if size else times
    figures = {"lines": lines, "bytes": size, "operations": operations, "detail": detail}
    return steps[0].model_copy(update=figures)


def _with_barriers(kernel: Kernel, op: Op, lines: list[int], are_placed: bool) -> Iterator[Step]:
    step, stage = _step(kernel, op), assembly_stage(kernel)
    if step is None and op in _loads_by_wait(kernel):  # such as address arithmetic on a loaded index
        step = _wait(kernel, op)
    if step and lines and step.kind in ("conversion", "reduction"):
        step = step.model_copy(update={"detail": f"{step.detail}, {counted(len(lines), 'barrier')}"})
    elif stage and lines:
        yield Step(
            kind="barrier", place=place_at(kernel, stage, lines[0]), lines=tuple(lines), title="Barrier"
        )
    if step and not (are_placed and op.kind in ("ttg.barrier", "gpu.barrier")):
        yield step


def _made(kernel: Kernel, op: Op, kind: StepKind, title: str, detail: str = "", **figures: Any) -> Step:
    return Step(
        kind=kind,
        place=place_at(kernel, "ttgir", op.line),
        lines=(op.line,),
        title=title,
        detail=detail,
        conditional=op.parent is not enclosing_loop(op),
        **figures,
    )


def _step(kernel: Kernel, op: Op) -> Step | None:
    if op.has("reads", "writes"):
        return _access(kernel, op)
    if op.has("dot"):
        return _dot(kernel, op)
    if op.has("waits"):
        return _wait(kernel, op)
    if op.has("local_load", "local_store", "tensor_memory", "convert_layout"):
        return _on_chip(kernel, op) or _conversion(kernel, op)
    if op.has("combines") and op.operands:
        title = f"{'Scan' if op.kind == 'tt.scan' else 'Reduce'} {describe(op.operands[0].type)}"
        size = sum(each.type.size for each in op.operands if each.type.is_float)
        return _made(kernel, op, "reduction", title, f"along axis {op.integer('axis') or 0}", operations=size)
    if op.has("barrier"):
        return _made(kernel, op, "barrier", "Barrier")
    if is_signal(op):
        return _made(kernel, op, "signal", f"Signal {_other_end(kernel, op)}")
    if op.has("loop"):
        return _made(kernel, op, "loop", "Inner loop")
    if op.has("call"):
        return _made(kernel, op, "call", f"Call {op.symbol}" if op.symbol else op.kind)
    computes = op.has("elementwise", "fconvert", "library", "assembly") and not op.has("none")
    if computes and op.result and op.result.type.is_float and op.result.type.shape:
        return _made(kernel, op, "arithmetic", "Arithmetic", operations=op.result.type.size)
    return None


def _access(kernel: Kernel, op: Op) -> Step:
    size, flight, is_async = moved_bytes(op), load_flights(kernel).get(op), op.has("asynchronous")
    is_tma = op.has("tile_copy") and op.kind.startswith("ttng")
    how = f"{byte_size(size)}, {'TMA' if is_tma else 'asynchronous' if is_async else 'synchronous'}"
    what = _buffer(kernel, op) or ("a tile" if op.has("tile_copy") else "through a pointer")
    if flight is None:
        verb = "Atomic on" if op.has("atomic", "reads") else "Store"
        return _made(kernel, op, "store", f"{verb} {what}", how, bytes=size, asynchronous=is_async)
    return _made(
        kernel,
        op,
        "load",
        f"Load {what}",
        f"{how}, {_timing(flight)}",
        bytes=size,
        asynchronous=is_async,
        overlaps=flight.overlaps,
        passes_ahead=flight.ahead,
        waited_at=place_at(kernel, "ttgir", flight.wait.line) if flight.wait else None,
        waited_after=flight.wait_passes,
        feeds_dot=flight.dot is not None,
    )


def _buffer(kernel: Kernel, op: Op) -> str | None:
    access = accesses_by_op(kernel).get(op)
    return access.buffer if access else None


def _timing(flight: Flight) -> str:
    if flight.overlaps is None:
        return "overlap unknown"
    if not flight.overlaps:
        return "for a later pass, but no overlap" if flight.passes else "no overlap"
    if flight.passes is None:
        return "overlaps the compute"
    if flight.passes == 0:
        return "overlaps a dot of the same pass"
    return f"{'up to ' * flight.by_other_warps}{passes(flight.passes)} ahead"


def _dot(kernel: Kernel, op: Op) -> Step:
    dot = dots_by_op(kernel).get(op)
    if dot is None or dot.shape is None:
        return _made(kernel, op, "dot", "Dot")
    title = f"Dot {'x'.join(map(str, dot.shape))} {dot.dtype or ''}".strip()
    operations = 2 * math.prod(op.operands[0].type.shape[:-2]) * math.prod(dot.shape)
    family = (dot.instruction or "unknown instruction").split(".")[0]
    family += f", emulated in {dot.emulated_in}" * bool(dot.emulated_in)
    return _made(kernel, op, "dot", title, family, operations=operations)


def _loads_by_wait(kernel: Kernel) -> dict[Op | None, list[Op]]:
    def group() -> dict[Op | None, list[Op]]:
        found: dict[Op | None, list[Op]] = {}
        for load, flight in load_flights(kernel).items():
            found.setdefault(flight.wait, []).append(load)
        return found

    return kernel.memo("loads by wait", group)


def _wait(kernel: Kernel, op: Op) -> Step:
    names = [_buffer(kernel, load) for load in _loads_by_wait(kernel).get(op, ())]
    if names:
        awaited = listed(list(filter(None, names))) if all(names) else counted(len(names), "load")
    elif op.has("wgmma_wait", "mbarrier"):
        awaited = _other_end(kernel, op) if op.has("mbarrier") else "dots"
    else:
        awaited = "stores" if "store" in op.kind else "copies"
    pending = op.integer("num") or op.integer("pendings")
    detail = f"leaves {counted(pending, 'group')} in flight" if pending else ""
    return _made(kernel, op, "wait", f"Wait for {awaited}", detail)


def _other_end(kernel: Kernel, op: Op) -> str:
    def name(other: Op) -> str | None:
        partition = partition_name(other)
        where = partition if partition != partition_name(op) else None
        where = "the default warps" if where == "default" else where
        what = "a dot" if other.has("tcgen05") else "a copy" if other.has("tile_copy") else None
        return " of ".join(filter(None, [what, where]))

    return listed(list(filter(None, map(name, other_ends(kernel, op))))) or "an mbarrier"


def _on_chip(kernel: Kernel, op: Op) -> Step | None:
    """A move between registers and shared or tensor memory. Up to 2.3, `convert_layout` made those too."""
    module = kernel.mlir("ttgir")
    values = [each for each in (*op.operands, *op.results) if each.type.shape]
    held = [each for each in values if each.type.kind == "memdesc" or in_shared_memory(module, each.type)]
    tensor = next((each for each in values if each not in held), None)
    if not held or tensor is None:
        return None
    memory = "shared" if in_shared_memory(module, held[0].type) else "tensor"
    title = f"{'Read' if tensor in op.results else 'Write'} {memory} memory"
    return _made(kernel, op, "on chip", title, bytes=tensor.type.size * (tensor.type.bits or 8) // 8)


def _conversion(kernel: Kernel, op: Op) -> Step | None:
    found = conversions_by_op(kernel).get(op)
    if found is None or found.kind == "registers":
        return None
    return _made(
        kernel, op, "conversion", f"Convert {found.tensor}", _WAYS[found.kind], bytes=found.bytes or 0
    )
