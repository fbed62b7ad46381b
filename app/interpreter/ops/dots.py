"""Matrix products."""

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, unsigned, widened
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, spread
from parsers.mlir import Op

_TF32_BITS = np.uint32(0xFFFFE000)


@decoded
def _allows_tf32(op: Op) -> bool:
    """The other precisions, such as tf32x3, are about as good as f32."""
    return op.attribute("allowTF32") is True or op.keyword("inputPrecision") == "tf32"


def _truncates(frame: Frame, op: Op) -> bool:
    target = frame.run.target
    return _allows_tf32(op) and (not target or target.capability >= 80 or target.name == "gfx942")


def dot(frame: Frame, op: Op, a: Array, b: Array, c: Array) -> Array:
    """`a @ b + c`, in the type of `c` and the op's precision. `a` and `b` have all their elements."""
    if c.dtype.kind == "i":
        # BLAS has only floats. An f64 is exact for sums of products of narrow integers.
        exact = np.float64 if a.itemsize <= 2 else np.int64
        product = np.matmul(a.astype(exact), b.astype(exact))
        return product.astype(np.int64).astype(c.dtype) + c  # type: ignore[no-any-return]
    if a.dtype == np.float32 and _truncates(frame, op):
        a, b = ((unsigned(each) & _TF32_BITS).view(np.float32) for each in (a, b))
    a, b = (np.ascontiguousarray(widened(each)) for each in (a, b))
    return convert(np.matmul(a, b) + widened(c), c.dtype)


@runs("tt.dot")
def _dot(frame: Frame, op: Op, a: Array, b: Array, c: Array) -> Array:
    a, b = spread(a, op.operands[0].type.shape), spread(b, op.operands[1].type.shape)
    flips_a, flips_b = _flips(op)
    return dot(frame, op, a.swapaxes(-1, -2) if flips_a else a, b.swapaxes(-1, -2) if flips_b else b, c)


@decoded
def _flips(op: Op) -> tuple[bool, bool]:
    """Before `tt.trans` there were attributes for it."""
    return op.attribute("transA") is True, op.attribute("transB") is True
