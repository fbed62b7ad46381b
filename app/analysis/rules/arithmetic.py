"""Work on each element that costs far more than it looks: f64, division, and atomics on one address."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from app.analysis.accesses import accesses_by_op, names_of_arguments
from app.analysis.arithmetic import divides_at_run_time, in_float64
from app.analysis.ir import gpu_ir, ops_of
from app.analysis.rules.finding import Finding, finding, listed
from app.analysis.traffic import evaluator
from app.core.budget import one_analysis
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.wording import counted
from app.evaluation.addresses import Launch
from app.linking.places import Place, place_at
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop

# A smaller block than these, such as a tile's row numbers, is cheap.
_MINOR_SHARE, _FEWEST_ELEMENTS = 1 / 8, 32
_MANY_DIVISIONS = 3
_CROWDED = 8  # updates of one address by one op


def _on_each_element(kernel: Kernel, ops: Sequence[Op]) -> list[Op]:
    largest = max((math.prod(each.shape or ()) for each in accesses_by_op(kernel).values()), default=0)
    least = max(largest * _MINOR_SHARE, _FEWEST_ELEMENTS)
    return [op for op in ops if op.result and op.result.type.size >= least]


def _places(kernel: Kernel, ops: Sequence[Op]) -> list[Place]:
    return [place_at(kernel, "ttgir", line) for line in dict.fromkeys(op.line for op in ops)]


def float64_findings(kernel: Kernel) -> Iterator[Finding]:
    """Only where no tensor in memory is f64, so that the precision is thrown away again."""
    if gpu_ir(kernel) is None or "f64" not in kernel.text("ttgir"):
        return
    ops = [op for op in ops_of(kernel, "elementwise") if in_float64(op) and not op.has("fconvert", "select")]
    types = {value: value.type for value in names_of_arguments(kernel)}
    if any(each.pointee and each.pointee.scalar.text == "f64" for each in types.values()):
        return
    if ops := _on_each_element(kernel, ops):
        scalars = [
            f"`{name}`" for each, name in names_of_arguments(kernel).items() if each.type.text == "f64"
        ]
        message = (
            f"The kernel has {counted(len(ops), 'op')} on blocks of f64, though none of its tensors is f64."
        )
        cast = f"Cast {listed(scalars)}" if scalars else "Cast the operands"
        advice = (
            f"{cast} with .to(tl.float32), unless the precision is needed: one f64 operand widens the rest."
        )
        yield finding("float64", "warning", _places(kernel, ops), message, advice)


def division_findings(kernel: Kernel) -> Iterator[Finding]:
    """One division of 32 bits hides behind a load, and is only a note."""
    if not (ops := list(filter(divides_at_run_time, ops_of(kernel, "divide")))):
        return
    if ops := _on_each_element(kernel, ops):
        is_wide = any(op.operands[0].type.scalar.bits == 64 for op in ops)
        is_many = len({tuple(op.operands) for op in ops}) >= _MANY_DIVISIONS
        is_costly = is_wide or is_many or any(map(enclosing_loop, ops))
        message = (
            "Each element is divided by an integer that is known only at run time. A GPU has no instruction "
            f"for that, and takes {'50 to 90 in 64 bits' if is_wide else '10 to 20'}."
        )
        advice = "Make the divisor a tl.constexpr, or give each dimension its own index."
        advice += " Keep the operands in 32 bits, if they fit." * is_wide
        yield finding(
            "integer-division", "warning" if is_costly else "info", _places(kernel, ops), message, advice
        )


def contention_findings(kernel: Kernel) -> Iterator[Finding]:
    """Collisions within one block that hold for any arguments. A verdict also counts those between blocks."""
    if not any(op.result and op.result.type.shape for op in ops_of(kernel, "atomic")):
        return
    crowds: dict[Op, tuple[int, int]] = {}
    try:
        with one_analysis():
            whole = evaluator(kernel)
            atomics = whole.only(site for site in whole.sites if site.kind == "atomic")
            for event in atomics.accesses(Launch((1, 1, 1)), np.zeros(3), 4):
                if event.kind == "atomic" and (offsets := event.offsets) is not None:
                    live = offsets[event.may_be_live]
                    crowds.setdefault(event.op, (len(live), len(np.unique(live))))
    except UserError:  # the accesses' own rules say what could not be evaluated
        return
    for op, (updates, addresses) in crowds.items():
        if updates >= max(_CROWDED * addresses, _FEWEST_ELEMENTS):
            access = accesses_by_op(kernel)[op]
            where = f"{addresses:,} address{'es' * (addresses > 1)}" + f" of `{access.buffer}`" * bool(
                access.buffer
            )
            message = f"A block makes {updates:,} atomic updates of only {where}, and they take turns."
            advice = (
                "Combine the values within the block first, as with tl.sum, and update each address once."
            )
            yield finding(
                "contended-atomics", "warning", [access.place], message, advice, access.buffer or ""
            )
