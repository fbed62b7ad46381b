"""Matrix products."""

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, unsigned, widened
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, spread
from parsers.dtypes import numpy_dtype
from parsers.mlir import Op

_TF32_BITS = np.uint32(0xFFFFE000)


@decoded
def _stated_precision(op: Op) -> str | None:
    return "tf32" if op.attribute("allowTF32") is True else op.keyword("inputPrecision")


def _has_tf32(frame: Frame, op: Op) -> bool:
    """In TTGIR, a product in a blocked layout is one that no tensor core makes."""
    layout = op.results[0].type.encoding if op.kind == "tt.dot" else None
    if layout and frame.run.module.resolve(layout).partition("<")[0].endswith(".blocked"):
        return False
    target = frame.run.target
    return not target.name or target.capability >= 80 or target.name == "gfx942"


def _product_of_f32(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    """The precisions that are not named here, such as tf32x3, are as good as f32 but for the last bits."""
    product: Array
    if _stated_precision(op) == "bf16x3":
        high_a, high_b = _as_bf16(a), _as_bf16(b)
        product = _as_bf16(a - high_a) @ high_b + high_a @ _as_bf16(b - high_b)
        return np.nan_to_num(product, posinf=np.inf, neginf=-np.inf) + high_a @ high_b  # type: ignore[no-any-return]
    if _stated_precision(op) == "tf32" and _has_tf32(frame, op):
        a, b = ((unsigned(each) & _TF32_BITS).view(np.float32) for each in (a, b))
    product = a @ b
    return product


def _as_bf16(floats: Array) -> Array:
    return widened(convert(floats, numpy_dtype("bfloat16")))


def dot(frame: Frame, op: Op, a: Array, b: Array, c: Array) -> Array:
    """`a @ b + c`, in the type of `c` and the op's precision. `a` and `b` have all their elements."""
    if c.dtype.kind == "i":
        # BLAS has only floats. An f64 is exact for sums of products of narrow integers.
        exact = np.float64 if a.itemsize <= 2 else np.int64
        product = np.matmul(a.astype(exact), b.astype(exact))
        return product.astype(np.int64).astype(c.dtype) + c  # type: ignore[no-any-return]
    left, right = (np.ascontiguousarray(widened(each)) for each in (a, b))
    product = _product_of_f32(frame, op, left, right) if a.dtype == np.float32 else left @ right
    return convert(product + widened(c), c.dtype)


@runs("tt.dot")
def _dot(frame: Frame, op: Op, a: Array, b: Array, c: Array) -> Array:
    a, b = spread(a, op.operands[0].type.shape), spread(b, op.operands[1].type.shape)
    flips_a, flips_b = _flips(op)
    return dot(frame, op, a.swapaxes(-1, -2) if flips_a else a, b.swapaxes(-1, -2) if flips_b else b, c)


@decoded
def _flips(op: Op) -> tuple[bool, bool]:
    """Before `tt.trans` there were attributes for it."""
    return op.attribute("transA") is True, op.attribute("transB") is True
