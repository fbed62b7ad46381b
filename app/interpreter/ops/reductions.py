"""Reductions, scans and maps. A region runs on many elements at once, as if each were a program."""

from collections.abc import Sequence

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.execution import run_region
from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, unsigned, widened
from app.interpreter.ops.floats import FUNCTIONS, function_of
from app.interpreter.ops.shapes import axis_in, whole
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, plain
from parsers.mlir import Op
from parsers.mlir.enums import OLD_REDUCTIONS
from parsers.mlir.ops import row_of
from parsers.mlir.regions import handed_back
from parsers.release import Quirk

# Combiners of one op that NumPy can apply along an axis.
_ON_FLOATS = {kind for kind in FUNCTIONS if row_of(kind).work in ("fadd", "fmul", "fextreme")}
_ON_INTEGERS = {
    "arith.addi": np.add,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    **dict.fromkeys(("arith.maxsi", "arith.maxui"), np.maximum),
    **dict.fromkeys(("arith.minsi", "arith.minui"), np.minimum),
}


@decoded
def _simple_combiner(op: Op) -> str | None:
    returned = handed_back(op.regions[0])
    step = returned[0].producer if len(op.body) == 2 and len(returned) == 1 else None
    if step is None or set(step.operands) != set(op.arguments):
        return None
    if returned[0].type.bits == 1 and not step.has("and", "or", "xor"):
        return None
    return step.kind if step.kind in _ON_FLOATS or step.kind in _ON_INTEGERS else None


def _along(frame: Frame, kind: str, method: str, array: Array, axis: int) -> Array:
    if kind in _ON_FLOATS:
        # NumPy's order of addition follows the order in memory, which must not depend on the batch.
        floats = np.ascontiguousarray(widened(array))
        return convert(getattr(function_of(frame, kind), method)(floats, axis), array.dtype)
    integers = unsigned(array) if kind.endswith("ui") else array
    combined: Array = getattr(_ON_INTEGERS[kind], method)(integers, axis, integers.dtype)
    return combined.view(array.dtype)


def _each_element(frame: Frame, op: Op, arguments: Sequence[Array]) -> list[Array]:
    """The region's results for arrays of one shape."""
    shape = arguments[0].shape
    rows = np.arange(shape[0]).repeat(arguments[0].size // shape[0])
    running = run_region(frame.child(rows, combining=True), op.regions[0], [a.ravel() for a in arguments])
    try:
        raise RefusedError(next(running), "it waits inside a function of elements")
    except StopIteration as end:
        return [np.broadcast_to(plain(each), len(rows)).reshape(shape) for each in end.value]


def _for_all_programs(frame: Frame, op: Op, operands: Sequence[Array]) -> list[Array]:
    """Even where the operands are the same, as the region may use other values."""
    return [frame.full(array, value.type) for array, value in zip(operands, op.operands, strict=True)]


@runs("tt.reduce")
def _reduce(frame: Frame, op: Op, *operands: Array) -> list[Array]:
    axis = axis_in(op)
    if kind := _simple_combiner(op):
        return [_along(frame, kind, "reduce", whole(op, *operands)[0], axis)]
    arrays = [np.moveaxis(each, axis, -1) for each in _for_all_programs(frame, op, operands)]
    while (length := arrays[0].shape[-1]) > 1:
        halves = [each[..., first : length - 1 + first : 2] for first in (0, 1) for each in arrays]
        paired = _each_element(frame, op, halves)
        left_over = [each[..., length - length % 2 :] for each in arrays]
        arrays = [np.concatenate(pair, -1) for pair in zip(paired, left_over, strict=True)]
    return [each[..., 0] for each in arrays]


@runs("tt.reduce", when=lambda op: not op.regions)
def _reduce_by_name(frame: Frame, op: Op, *operands: Array) -> Array:
    """Triton 2.0 has a number in place of the region."""
    [array], name = whole(op, *operands), OLD_REDUCTIONS[op.integer("redOp") or 0]
    if not name.startswith("arg"):
        return _along(frame, f"arith.{name}", "reduce", array, axis_in(op))
    numbers = unsigned(array) if name.endswith("ui") else array
    places: Array = (np.argmin if "min" in name else np.argmax)(numbers, axis_in(op))
    return places.astype(np.int32)


@runs("tt.scan")
def _scan(frame: Frame, op: Op, *operands: Array) -> list[Array]:
    axis, direction = axis_in(op), -1 if op.attribute("reverse") else 1
    arrays = [
        np.moveaxis(each, axis, -1)[..., ::direction] for each in _for_all_programs(frame, op, operands)
    ]
    if kind := _simple_combiner(op):
        arrays = [_along(frame, kind, "accumulate", arrays[0], -1)]
    else:
        reach = 1
        while reach < arrays[0].shape[-1]:
            pairs = [*(each[..., :-reach] for each in arrays), *(each[..., reach:] for each in arrays)]
            later = _each_element(frame, op, pairs)
            arrays = [np.concatenate([a[..., :reach], b], -1) for a, b in zip(arrays, later, strict=True)]
            reach *= 2
    return [np.moveaxis(each[..., ::direction], -1, axis) for each in arrays]


@runs("tt.map_elementwise")
def _map(frame: Frame, op: Op, *operands: Array) -> list[Array]:
    """The region takes `pack` neighbours of each operand, and gives as many for each result."""
    pack, arrays = op.integer("pack") or 1, _for_all_programs(frame, op, operands)
    packs = [each.reshape(frame.count, -1, pack) for each in arrays]
    results = _each_element(frame, op, [each[..., place] for each in packs for place in range(pack)])
    starts = range(0, len(results), pack)
    return [np.stack(results[start : start + pack], -1).reshape(arrays[0].shape) for start in starts]


@runs("tt.histogram")
def _histogram(frame: Frame, op: Op, *operands: Array) -> Array:
    numbers, *mask = whole(op, *operands)
    bins, programs = op.results[0].type.size, len(numbers)
    if Quirk.HISTOGRAM_WRAPS.holds(frame.run.release.newest):
        numbers = numbers & max(bins, frame.run.target.warp_size) - 1
    counted = (numbers >= 0) & (numbers < bins) & (mask[0] if mask else True)
    cells = numbers.reshape(programs, -1) + np.arange(programs)[:, None] * bins
    return (
        np.bincount(cells[counted.reshape(cells.shape)], minlength=programs * bins)
        .reshape(-1, bins)
        .astype(np.int32)
    )
