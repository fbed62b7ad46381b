"""Integer arithmetic, which wraps."""

from collections.abc import Callable

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import signed, unsigned, wrapped
from app.interpreter.table import Rule, decoded, runs
from app.interpreter.values import Array
from parsers.mlir import Op


def _divide(a: Array, b: Array) -> Array:
    """Toward zero. The GPU does not trap on a zero divisor, and gives all ones."""
    quotient: Array = a // b
    if b.min() > 0 and a.min() >= 0:
        return quotient
    quotient += (quotient * b != a) & ((a < 0) != (b < 0))
    return np.where(b == 0, ~np.zeros(1, a.dtype), quotient)


def _remainder(a: Array, b: Array) -> Array:
    remainder: Array = a - _divide(a, b) * b
    return remainder


def _divide_up(a: Array, b: Array) -> Array:
    quotient: Array = a // b
    quotient += quotient * b != a
    return quotient


def multiply_high(a: Array, b: Array) -> Array:
    """The upper half of the product, signed if the operands are."""
    high: Array
    if a.itemsize < 8:
        high = np.multiply(a, b, dtype=f"{a.dtype.kind}8") >> 8 * a.itemsize
        return high.astype(a.dtype)
    half, low_bits = np.uint64(32), np.uint64(0xFFFFFFFF)
    (a_high, a_low), (b_high, b_low) = ((unsigned(x) >> half, unsigned(x) & low_bits) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> half)
    high = a_high * b_high + (middle >> half) + (a_low * b_high + (middle & low_bits) >> half)
    return high.view(a.dtype) - (a < 0) * b - (b < 0) * a  # type: ignore[no-any-return]


def _on(read: Callable[[Array], Array], function: Callable[..., Array]) -> Rule:
    def rule(frame: Frame, op: Op, *operands: Array) -> Array:
        dtype = operands[0].dtype
        if read is signed and dtype.kind != "b":
            return function(*operands)
        return wrapped(function(*map(read, operands)), dtype)

    return rule


_SIGNED: dict[str, Callable[..., Array]] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": _divide,
    "arith.remsi": _remainder,
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": _divide_up,
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "math.absi": np.abs,
}
_UNSIGNED: dict[str, Callable[..., Array]] = {
    "arith.divui": _divide,
    "arith.remui": _remainder,
    "arith.ceildivui": _divide_up,
    "arith.minui": np.minimum,
    "arith.maxui": np.maximum,
    "tt.mulhiui": multiply_high,
}
_BITWISE = {"arith.andi": np.bitwise_and, "arith.ori": np.bitwise_or, "arith.xori": np.bitwise_xor}
SHIFTS = {
    "arith.shli": (unsigned, np.left_shift),
    "arith.shrui": (unsigned, np.right_shift),
    "arith.shrsi": (signed, np.right_shift),
}
RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}

for _read, _functions in ((signed, _SIGNED), (unsigned, _UNSIGNED)):
    for _kind, _function in _functions.items():
        runs(_kind)(_on(_read, _function))


@runs(*_BITWISE)
def _bitwise(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    return _BITWISE[op.kind](a, b)


@runs(*SHIFTS)
def _shift(frame: Frame, op: Op, a: Array, count: Array) -> Array:
    """Past the width, NVIDIA's GPUs shift every bit out, as NumPy does. AMD's take the count's low bits."""
    read, shift = SHIFTS[op.kind]
    if frame.run.target.vendor == "amd":
        count = count & max(8 * a.itemsize, 16) - 1
    return wrapped(shift(read(a), read(count)), a.dtype)


@runs("arith.mului_extended", "arith.mulsi_extended")
def _multiply_extended(frame: Frame, op: Op, a: Array, b: Array) -> list[Array]:
    read = unsigned if op.kind == "arith.mului_extended" else signed
    return [a * b, wrapped(multiply_high(read(a), read(b)), a.dtype)]


@decoded
def predicate_of(op: Op) -> str:
    predicate = op.keyword("predicate")
    if predicate is None:
        raise ValueError("its predicate is not known")
    return predicate


@runs("arith.cmpi")
def _compare(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    predicate = predicate_of(op)
    read = unsigned if predicate[0] == "u" else signed
    return RELATIONS[predicate[-2:]](read(a), read(b))
