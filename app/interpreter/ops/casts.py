"""Constants, and conversions between element types."""

import re

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, signed, to_integer, unsigned, wrapped
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Dtype, dtype_for, filled
from parsers.mlir import Op, parse_attribute

# dense<"0x0000803F...">: the bytes of every element
_BYTES = re.compile(r'dense<"0x([0-9A-Fa-f]*)">')


@decoded
def _result_dtype(op: Op) -> Dtype:
    return dtype_for(op.results[0].type)


@decoded
def _constant_of(op: Op) -> Array:
    shaped, text = op.results[0].type, op.attributes.get("value") or op.syntax
    dtype = dtype_for(shaped)
    if packed := _BYTES.search(text):
        elements = np.frombuffer(bytes.fromhex(packed[1]), dtype)
    else:
        numbers = np.array(parse_attribute(text), object).ravel()
        elements = np.concatenate([_element(each, dtype, shaped.is_float) for each in numbers])
    return elements.reshape(1, *(shaped.shape if len(elements) > 1 else [1] * len(shaped.shape)))


def _element(number: object, dtype: Dtype, is_float: bool) -> Array:
    if isinstance(number, float) and is_float:
        return np.array([number]).astype(dtype)
    if not isinstance(number, int):
        raise ValueError(f"{number} is not a number of its type")
    # An integer for a float is its bits, as infinities and NaNs are written.
    return (
        np.array([number % 2**64], np.uint64).astype(f"u{dtype.itemsize}" if is_float else dtype).view(dtype)
    )


@runs("arith.constant")
def _constant(frame: Frame, op: Op) -> Array:
    return _constant_of(op)


@runs("ub.poison")
def _poison(frame: Frame, op: Op) -> Array | None:
    shaped = op.results[0].type
    return filled(shaped) if shaped.kind in ("scalar", "tensor", "pointer") else None


@runs("arith.extsi", "arith.trunci", "arith.index_cast", "tt.int_to_ptr", "tt.ptr_to_int")
def _resize(frame: Frame, op: Op, a: Array) -> Array:
    return wrapped(signed(a), _result_dtype(op))


@runs("arith.extui", "arith.index_castui")
def _resize_unsigned(frame: Frame, op: Op, a: Array) -> Array:
    return wrapped(unsigned(a), _result_dtype(op))


@decoded
def _rounding(op: Op) -> str:
    return op.keyword("rounding") or "rtne"


@runs("arith.extf", "arith.truncf", "tt.fp_to_fp")
def _convert(frame: Frame, op: Op, a: Array) -> Array:
    return convert(a, _result_dtype(op), _rounding(op))


@runs("arith.sitofp", "arith.uitofp")
def _to_float(frame: Frame, op: Op, a: Array) -> Array:
    dtype, integers = _result_dtype(op), signed(a) if op.kind == "arith.sitofp" else unsigned(a)
    return convert(integers.astype(dtype if dtype.itemsize >= 4 else np.float64), dtype)


@runs("arith.fptosi", "arith.fptoui")
def _to_integer(frame: Frame, op: Op, a: Array) -> Array:
    # Registers have 16 bits or more, so a narrower integer is the low part of one.
    dtype, kind = _result_dtype(op), "i" if op.kind == "arith.fptosi" else "u"
    return wrapped(to_integer(a, np.dtype(f"{kind}{max(dtype.itemsize, 2)}")), dtype)


@runs("tt.bitcast", "arith.bitcast")
def _bitcast(frame: Frame, op: Op, a: Array) -> Array:
    if a.itemsize != _result_dtype(op).itemsize:
        raise ValueError("its types differ in width")
    return a.view(_result_dtype(op))
