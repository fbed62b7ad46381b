"""Another rounding of the same kernel, to learn how much of its result hangs on the last bits."""

from collections.abc import Sequence

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.listener import Listener
from app.interpreter.numbers import convert, widened
from app.interpreter.values import Array, Held
from parsers.dtypes import dtype_named, epsilon
from parsers.mlir import Op, Value
from parsers.mlir.ops import Work
from parsers.mlir.regions import reachable

_APPROXIMATE: tuple[Work, ...] = ("fdiv", "exp", "exp2", "root", "library", "assembly")


def _is_sum(op: Op) -> bool:
    """Whose order is the GPU's to choose. A product in tensor memory is first seen when it is loaded."""
    if op.has("combines"):
        return any(each.has("fadd", "fmul") for each in op.walk())
    return op.has("dot", "tensor_memory")


def _may_be_fused(op: Op) -> bool:
    """A product that is added to something is not rounded in between."""

    def renamed(value: Value) -> list[Value]:
        return [
            each for use in value.uses if use.has("none", "convert_layout", "fsign") for each in use.results
        ]

    products = reachable(op.results if op.has("fmul") else [], renamed)
    return any(use.has("fadd", "fsub", "combines") for value in products for use in value.uses)


class Nudges(Listener):
    """Moves each float that a GPU may round otherwise up or down by its last bits, at random."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def wants(self, op: Op) -> bool:
        return op.has(*_APPROXIMATE) or _is_sum(op) or _may_be_fused(op)

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        for value, result in zip(op.results, results, strict=True):
            if value.type.is_float and isinstance(result, np.ndarray) and result.itemsize > 1:
                frame.scope[value] = self._nudged(result, _is_sum(op))

    def _nudged(self, result: Array, is_sum: bool) -> Array:
        step, floats = epsilon(dtype_named(result.dtype.name) or "float32"), widened(result)
        size = np.abs(floats)
        # Small whole numbers are most likely exact, and may be counts or indices.
        stays = ~np.isfinite(floats) | ((floats == np.rint(floats)) & (size * step < 1 / 16))
        if is_sum and result.ndim > 2:  # where terms cancel, the error is that of the sums nearby
            size = size + np.median(size, axis=-1, keepdims=True)
        shares = self._random.uniform(-1, 1, result.shape).astype(floats.dtype)
        moved = floats + shares * size * step * (1 if result.itemsize == 2 else 2)
        return np.where(stays | np.isnan(moved), result, convert(moved, result.dtype))
