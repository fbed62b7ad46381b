"""Loops that spend their time in shared memory on bank conflicts."""

from collections import defaultdict
from collections.abc import Iterator

from app.analysis.accesses import accesses_by_op
from app.analysis.advice import Advice, warps_times
from app.analysis.bank_conflicts import SharedAccess, shared_accesses
from app.analysis.ir import describe, is_unfinished, ops_of
from app.analysis.rules.finding import Finding, finding, listed
from app.core.kernel import Kernel
from app.linking.places import place_at
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop
from parsers.release import Quirk

_WORTH_MENDING = 2  # times the wavefronts that the same pass needs with no conflicts


def bank_findings(kernel: Kernel) -> Iterator[Finding]:
    if not ops_of(kernel, "loop") or is_unfinished(kernel):
        return
    by_loop: dict[Op, list[SharedAccess]] = defaultdict(list)
    for access in shared_accesses(kernel):
        if access.ways and (loop := enclosing_loop(access.op)):
            by_loop[loop].append(access)
    for group in by_loop.values():
        actual = sum(each.wavefronts or 0 for each in group)
        free = sum((each.wavefronts or 0) // (each.ways or 1) for each in group)
        if actual < _WORTH_MENDING * free:
            continue
        conflicting = sorted(
            (each for each in group if each.ways != 1), key=lambda each: -(each.wavefronts or 0)
        )
        worst = conflicting[0]
        if _is_transposing_copy(kernel, worst):
            continue
        message = (
            f"Bank conflicts make each pass of the loop take {actual:,} wavefronts of shared memory, where "
            f"{free:,} would do: {listed([_phrase(each) for each in conflicting])}."
        )
        places = [
            place_at(kernel, "ttgir", line) for line in dict.fromkeys(each.op.line for each in conflicting)
        ]
        yield finding("bank-conflicts", "warning", places, message, _advice(kernel, worst), _tensor(worst))


def _is_transposing_copy(kernel: Kernel, access: SharedAccess) -> bool:
    """`vector-width` already names that cause, and the cure."""
    copy = accesses_by_op(kernel).get(access.op)
    return copy is not None and any(limit.kind == "transposed" for limit in copy.limits)


def _tensor(access: SharedAccess) -> str:
    """The last, since a copy's first operand holds pointers."""
    values = (*access.op.operands[:2], *access.op.results)
    return [describe(each.type) for each in values if each.type.shape][-1]


def _phrase(access: SharedAccess) -> str:
    return f"{access.ways}-way in the {'load' if access.loads else 'store'} of {_tensor(access)}"


def _advice(kernel: Kernel, worst: SharedAccess) -> Advice | str:
    if worst.op.has("convert_layout"):
        if Quirk.UNSWIZZLED_SCRATCH.holds(kernel.release.newest):
            return "Use Triton 3.5 or later, which swizzles the buffer of a layout conversion."
        text = "Try another num_warps or block shape, which changes the layouts that are converted."
        return Advice(text, warps_times(kernel, 0.5, 2))
    is_gluon = kernel.has("glir") or (kernel.has("source") and not kernel.has("ttir"))
    if ops_of(kernel, "dot") and not is_gluon:
        return (
            "Pass the dot's operand transposed, so that its other dimension is the contiguous one. "
            "It lies in shared memory as it does in global memory."
        )
    in_gluon = "give the buffer a swizzled or padded layout, so that its rows start in different banks."
    return in_gluon.capitalize() if is_gluon else f"Try another block shape or, in Gluon, {in_gluon}"
