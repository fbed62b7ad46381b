"""Microscaled formats: 4-bit floats, and blocks of elements that share a scale."""

import ml_dtypes
import numpy as np

from app.analysis.dot_formats import stated_formats
from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import Pending, tensor_of
from app.interpreter.numbers import convert, unsigned
from app.interpreter.table import runs
from app.interpreter.values import Array, Held, dtype_for, spread
from parsers.dtypes import PTX_DTYPES, dtype_named, numpy_dtype
from parsers.mlir import Op, Value

_FP4 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


def _unpacked(pairs: Array, axis: int) -> Array:
    """The low half of each byte comes first."""
    axis %= pairs.ndim
    both = np.stack([_FP4[unsigned(pairs) & 15], _FP4[unsigned(pairs) >> 4]], axis + 1)
    return both.reshape(*pairs.shape[:axis], -1, *pairs.shape[axis + 1 :])


def _decoded(op: Op, stored: Array, name: str | None, packed_along: int) -> Array:
    if name == "e2m1":
        return _unpacked(stored, packed_along)
    dtype = PTX_DTYPES.get(name or "") or dtype_named(name or "")
    if dtype is None:
        raise RefusedError(op, f"the format {name or 'of an operand'} is not known here")
    return (stored.view(numpy_dtype(dtype)) if stored.dtype.kind == "i" else stored).astype(np.float32)


def _scaled(values: Array, scales: Array) -> Array:
    """An integer is an exponent alone. Each scale is for as many elements as there are to each."""
    factors = (scales.view(ml_dtypes.float8_e8m0fnu) if scales.dtype.kind == "i" else scales).astype(
        np.float32
    )
    for axis in range(1, values.ndim):
        factors = np.repeat(factors, values.shape[axis] // factors.shape[axis], axis)
    return np.asarray(values * factors)


def unchunked(scales: Array, rows: int) -> Array:
    """In shared memory, scales lie in chunks for 128 rows and 4 columns. This gives them by row."""
    chunks = scales.reshape(len(scales), rows // 128, -1, 32, 4, 4)
    return chunks.transpose(0, 1, 4, 3, 2, 5).reshape(len(scales), rows, -1)


def scaled_product(frame: Frame, op: Op, scales: list[Value | None], pending: Pending | None = None) -> Array:
    """In f32. Each operand's scales have k as their last axis."""
    stored = [tensor_of(frame, op, value, pending) for value in op.operands_as("a", "b")]
    stored[1] = stored[1].swapaxes(-1, -2)
    sums = op.operands_as("c")[0].type.shape[-2:]
    sides = []
    for each, name, scale, extent in zip(
        stored, stated_formats(op) or (None, None), scales, sums, strict=True
    ):
        values = _decoded(op, each, name, -1 if each.shape[-2] == extent else -2)
        if scale:
            factors = tensor_of(frame, op, scale, pending)
            by_row = factors.shape[1:-1] == values.shape[1:-1]
            values = _scaled(values, factors if by_row else unchunked(factors, extent))
        sides.append(values)
    return np.asarray(sides[0] @ sides[1].swapaxes(-1, -2))


@runs("tt.dot_scaled")
def _dot(frame: Frame, op: Op, *_: Array) -> Array:
    """A scale follows its operand."""
    scales, c = op.operands_as("scale"), frame.operand(op, "c")
    if scales and op.syntax.startswith("("):
        raise RefusedError(op, "in the generic form, its scales are not told apart here")
    first = scales.pop(0) if op.operands[1] in scales else None
    return convert(scaled_product(frame, op, [first, next(iter(scales), None)]) + c, c.dtype)


@runs("ttg.fp4_to_fp", "amdg.scaled_upcast_fp4", "amdg.scaled_upcast_fp8", "ttg.upcast_mxfp")
def _widen(frame: Frame, op: Op, *operands: Held) -> Array:
    stored, *scales = (
        spread(each, value.type.shape) for each, value in zip(operands, op.operands, strict=True)
    )
    shaped = op.results[0].type
    doubled = [axis for axis, extent in enumerate(shaped.shape, 1) if extent != stored.shape[axis]]
    name = "e2m1" if doubled else op.attributes.get("fp_type") or stored.dtype.name
    values = _decoded(op, stored, name, doubled[0] if doubled else 0)
    for scale in scales:
        is_for_b = op.kind == "ttg.upcast_mxfp" and "opIdx = 1" in frame.run.module.resolve(shaped.text)
        values = _scaled(values, scale.swapaxes(-1, -2) if is_for_b else scale)
    return convert(values, dtype_for(shaped))
