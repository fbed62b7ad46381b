"""The loads that a loop's dots wait for with nothing else to do, and why the compiler left them so."""

import math
from collections.abc import Iterator
from typing import Literal, TypeAlias

from app.analysis.accesses import Access, accesses_by_op
from app.analysis.advice import Trials
from app.analysis.dots import strided_operands
from app.analysis.ir import ops_of, own_ops
from app.analysis.overlap import load_flights
from app.analysis.ptxas import wgmma_serialized
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.evaluation.addresses.sites import site_of
from app.linking.places import Place
from parsers.mlir import Op, Value
from parsers.mlir.regions import enclosing_loop, reachable

StallCause: TypeAlias = Literal[
    "narrow",
    "stages",
    "hardware",
    "unknown",
    "blocked",
    "operand order",
    "indirect",
    "two layouts",
    "written",
    "remainder",
]

SMALL_SHARE = 1 / 8  # of the bytes that a pass loads: scales and indices, and not a tile
_SMALLEST_ASYNC_BITS = 32
_INDIRECT_STAGES = 5  # the pipeliner halves num_stages - 1 between two loads, and each needs two passes
_USUAL_STAGES = 3
_LEAST_STAGES: dict[StallCause, int] = {"stages": _USUAL_STAGES, "indirect": _INDIRECT_STAGES}
_WIDEN = (
    "Make the tensor contiguous along one side of the tile, and pad its other stride and its masked size "
    "to multiples of 16."
)
_BLOCKERS = {
    "tt.assert": ("an assertion", "Compile without debug, or move tl.device_assert out of the loop."),
    "tt.print": ("a print", "Remove tl.device_print from the loop."),
    "barrier": ("a barrier", "Remove tl.debug_barrier from the loop, if its threads do not need it."),
}


class StalledLoad(Record):
    """A load for a dot, with no dot between the load and the wait for it."""

    place: Place
    buffer: str | None
    cause: StallCause
    reason: str
    advice: str | None = None
    trials: Trials = ()
    bytes: int = 0


def moved_bytes(op: Op) -> int:
    site = site_of(op)
    return math.prod(site.shape) * site.element_bytes if site else 0


def stages_of(kernel: Kernel, loop: Op) -> int | None:
    return loop.integer("tt.num_stages") or kernel.manifest.num_stages


def more_stages(kernel: Kernel, loop: Op | None, least: int = _USUAL_STAGES) -> Trials:
    """Nothing for a loop that states its own number, on which the option has no effect.

    Nor where the operands' copies alone, of which all stages but one have their own, would not fit.
    """
    if loop and loop.integer("tt.num_stages") is not None:
        return ()
    stages, architecture = max(least, (kernel.manifest.num_stages or 0) + 1), kernel.target.architecture
    flown = load_flights(kernel)
    stage = sum(moved_bytes(op) for op in (own_ops(loop) if loop else ()) if op in flown and flown[op].dot)
    if architecture and (stages - 1) * stage > architecture.shared_bytes_per_block:
        return ()
    return ({"num_stages": stages},)


def stalled_loads(kernel: Kernel, loop: Op) -> Iterator[StalledLoad]:
    body, flown = own_ops(loop), load_flights(kernel)
    is_innermost = not any(op.has("loop") for op in body)  # or else its copies start an inner loop's pipeline
    for op in body:
        flight = flown.get(op)
        access = accesses_by_op(kernel).get(op)  # which a damaged load lacks
        if flight is None or access is None or flight.overlaps is not False or flight.dot is None:
            continue
        if enclosing_loop(flight.dot) is loop and (is_innermost or not op.has("asynchronous")):
            cause, reason, advice = _cause(kernel, loop, op, access)
            yield StalledLoad(
                place=access.place,
                buffer=access.buffer,
                cause=cause,
                reason=reason,
                advice=advice,
                trials=more_stages(kernel, loop, _LEAST_STAGES[cause]) if cause in _LEAST_STAGES else (),
                bytes=moved_bytes(op),
            )


def _cause(kernel: Kernel, loop: Op, load: Op, access: Access) -> tuple[StallCause, str, str | None]:
    target, body, flown = kernel.target, own_ops(loop), load_flights(kernel)
    stages = stages_of(kernel, loop)
    raise_it = "Raise num_stages, if shared memory has room."
    if target.capability and target.lacks("cp.async"):
        return "hardware", f"{target.name} has no asynchronous copy.", None
    if kernel.has("source") and not kernel.has("ttir"):
        return "written", "In Gluon the program sets the order of loads and waits.", None
    if _is_remainder(kernel, loop):
        return "remainder", "This loop only runs the passes that unrolling left over.", None
    if stages is not None and stages < 2:
        return "stages", f"num_stages is {stages}.", raise_it
    if load.has("asynchronous"):
        copies = (op for op in body if op in flown and op.has("asynchronous"))
        if (stages or 0) < _INDIRECT_STAGES and any(_is_indirect(op, set(body)) for op in copies):
            reason = "An address comes from another load, which takes stages and leaves one buffer."
            advice = (
                f"Raise num_stages to {_INDIRECT_STAGES}. Or load the first indices before the loop, "
                "and the next pass's at the end of each pass."
            )
            return "indirect", reason, advice
        if wgmma_serialized(kernel):
            return (
                "stages",
                "ptxas has serialized the wgmma, so the dot is over before they start.",
                raise_it,
            )
        if stages in (2, None) and flown[load].passes == 1:
            one = "num_stages is 2, which gives one buffer, and it" if stages else "Its one buffer"
            return "stages", f"{one} is filled after the dot.", raise_it
        return "unknown", "It is waited for before any dot runs.", None
    module = kernel.mlir("ttgir")
    products = [op for op in body if op.has("dot")]
    if any(load in strided_operands(module, op).values() for op in products if op.has("wgmma")):
        return (
            "operand order",
            "Its bytes are transposed on the way, which an asynchronous copy cannot do.",
            None,
        )
    if target.capability and access.width_bits and access.width_bits < _SMALLEST_ASYNC_BITS:
        reason = (
            f"A thread loads {access.width_bits} bits at a time, and an asynchronous copy needs 32 or more."
        )
        return "narrow", reason, _WIDEN
    is_pipelined = any(flown[op].passes for op in body if op in flown)
    if not is_pipelined and (blocker := _blocker(loop, body, flown[load].dot)):
        return "blocked", *blocker
    if target.capability and _has_two_layouts(load):
        reason = "Dots need it in two layouts, and an asynchronous copy writes only one."
        return (
            "two layouts",
            reason,
            "Load it once for each use, in the shape that the dot takes, with no tl.trans.",
        )
    return (
        "unknown",
        "The IR does not show why." + " The dump does not state num_stages." * (not stages),
        None,
    )


def _is_remainder(kernel: Kernel, loop: Op) -> bool:
    return any(
        other.stack == loop.stack
        and other.operand("upper") is loop.operand("lower")
        and other.operand("step") is not loop.operand("step")
        for other in ops_of(kernel, "scf.for")
    )


def _blocker(loop: Op, body: list[Op], dot: Op | None) -> tuple[str, str] | None:
    """What makes Triton's pipeliner pass over a whole loop."""
    if loop.kind == "scf.while":
        return "Triton does not pipeline a while loop.", "Write it as a for loop over range or tl.range."
    if any(op.has("loop") for op in body):
        return None
    for op in body:
        if known := _BLOCKERS.get(op.kind) or _BLOCKERS.get(op.row.work):
            return f"Triton does not pipeline a loop with {known[0]} in it (TTGIR line {op.line}).", known[1]
    if dot and dot.parent is not loop:
        advice = "Take the loads and the dot out of the `if`: mask the loads, or change the loop's bounds."
        return "Triton does not pipeline the loads of a dot that is inside a branch.", advice
    return None


def _is_indirect(load: Op, body: set[Op]) -> bool:
    """Whether its address depends on another load of the loop."""

    def earlier(value: Value) -> list[Value]:
        op = value.producer
        if value.owner is None or (value.owner not in body and value.owner is not enclosing_loop(load)):
            return []
        return value.sources or (op.operands if op and not op.has("reads", "local_load") else [])

    site = site_of(load)
    makers = (each.producer for each in reachable([site.pointer, *site.indices] if site else [], earlier))
    return any(op in body and op.has("reads", "local_load") for op in makers if op)


def _has_two_layouts(load: Op) -> bool:
    """Whether it reaches dots both as it is and transposed, or as both operands."""

    def onward(held: tuple[Value, bool]) -> Iterator[tuple[Value, bool]]:
        for op in held[0].uses:
            if op.result and (op.has("moves") or op.kind.endswith("trans")):
                yield op.result, held[1] != op.kind.endswith("trans")

    reached = reachable([(each, False) for each in load.results], onward)
    roles = {
        (op.operands.index(value), flipped)
        for value, flipped in reached
        for op in value.uses
        if op.has("dot")
    }
    return len(roles) > 1
