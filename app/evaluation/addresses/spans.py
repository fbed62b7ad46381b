"""The evaluator's values: tensors that are known exactly, or between two bounds.

An array's first axis is the program, and the tile's axes follow. Any axis may have length 1, and
trailing axes may be missing, so a splat or a broadcast costs nothing. Pointers are byte offsets.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.core.budget import NUMBERS_PER_STEP, check_array

Array: TypeAlias = NDArray[Any]
Elementwise: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True, slots=True)
class Span:
    """When exact, `low` is `high`. Otherwise both are float64 and may be infinite, and `doubt` says why."""

    low: Array
    high: Array
    doubt: str | None = None
    buffers: frozenset[int] = frozenset()  # the pointer arguments that this is an offset from

    @property
    def is_exact(self) -> bool:
        return self.doubt is None

    @property
    def numbers(self) -> int:
        return self.low.size if self.doubt is None else 2 * self.low.size

    def map(self, change: Callable[[Array], Array]) -> "Span":
        """Apply a function that keeps the order of values."""
        low = change(self.low)
        return Span(low, low if self.is_exact else change(self.high), self.doubt, self.buffers)


def exact(values: Any, buffers: frozenset[int] = frozenset()) -> Span:
    array = np.asarray(values)
    return Span(array, array, None, buffers)


def between(low: Any, high: Any, doubt: str | None, buffers: frozenset[int] = frozenset()) -> Span:
    low, high = np.broadcast_arrays(*align(np.asarray(low, np.float64), np.asarray(high, np.float64)))
    return Span(low, high, doubt or "is not known", buffers)


def unknown(doubt: str | None, bits: int | None = None, buffers: frozenset[int] = frozenset()) -> Span:
    return between(0, 1, doubt) if bits == 1 else between(-np.inf, np.inf, doubt, buffers)


TRUE = exact(True)


def pad(array: Array, dimensions: int) -> Array:
    missing = dimensions - array.ndim
    return array.reshape(array.shape + (1,) * missing) if missing > 0 else array


def align(*arrays: Array) -> list[Array]:
    """Ready to broadcast together, which must fit the budget."""
    dimensions = max([array.ndim for array in arrays])
    padded = [pad(array, dimensions) for array in arrays]
    if math.prod([array.size for array in arrays]) > NUMBERS_PER_STEP:
        check_array(math.prod(map(max, zip(*[array.shape for array in padded], strict=True))))
    return padded


def bounds(*spans: Span) -> list[Array]:
    """Each span's low and high, as floats that broadcast together."""
    return align(*(np.asarray(end, np.float64) for span in spans for end in (span.low, span.high)))


def _exactly(function: Elementwise, a: Span, b: Span) -> Span:
    x, y = a.low, b.low
    if x.ndim and y.ndim and x.shape != y.shape:  # NumPy would pad the shorter shape in front
        x, y = align(x, y)
    return exact(function(x, y), a.buffers | b.buffers)


def _bounded(low: Array, high: Array, a: Span, b: Span) -> Span:
    low = np.where(np.isnan(low), -np.inf, low)
    high = np.where(np.isnan(high), np.inf, high)
    return between(low, high, a.doubt or b.doubt, a.buffers | b.buffers)


def rising(function: Elementwise) -> Callable[[Span, Span], Span]:
    """Lift a function that never falls as either operand rises."""

    def lifted(a: Span, b: Span) -> Span:
        if a.is_exact and b.is_exact:
            return _exactly(function, a, b)
        a_low, a_high, b_low, b_high = bounds(a, b)
        return _bounded(function(a_low, b_low), function(a_high, b_high), a, b)

    return lifted


add = rising(np.add)
minimum = rising(np.minimum)
maximum = rising(np.maximum)


def negate(a: Span) -> Span:
    return exact(-1 * a.low) if a.is_exact else between(-a.high, -a.low, a.doubt)


def subtract(a: Span, b: Span) -> Span:
    return add(a, negate(b))


def _at_corners(function: Elementwise, a: Span, b: Span) -> tuple[Array, Array]:
    a_low, a_high, b_low, b_high = bounds(a, b)
    corners = [function(x, y) for x in (a_low, a_high) for y in (b_low, b_high)]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)


def multiply(a: Span, b: Span) -> Span:
    if a.is_exact and b.is_exact:
        return _exactly(np.multiply, a, b)
    return _bounded(*_at_corners(lambda x, y: np.where((x == 0) | (y == 0), 0, x * y), a, b), a, b)


def _truncating_divide(x: Array, y: Array) -> Array:
    return np.asarray((x - np.fmod(x, y)) // y)


def divide(a: Span, b: Span, whole: bool = True) -> Span:
    """Whole numbers round towards zero. Division by zero, which the IR leaves undefined, gives 0."""
    if a.is_exact and b.is_exact:
        return _exactly(_truncating_divide if whole else np.divide, a, b)
    low, high = _at_corners(np.divide, a, b)
    if whole:
        low, high = np.trunc(low), np.trunc(high)
    _, _, b_low, b_high = bounds(a, b)
    may_be_zero = (b_low <= 0) & (b_high >= 0)
    return _bounded(np.where(may_be_zero, -np.inf, low), np.where(may_be_zero, np.inf, high), a, b)


def remainder(a: Span, b: Span) -> Span:
    if a.is_exact and b.is_exact:
        return _exactly(np.fmod, a, b)
    a_low, a_high, b_low, b_high = bounds(a, b)
    largest = np.maximum(np.maximum(abs(b_low), abs(b_high)) - 1, 0)
    unchanged = (a_low >= 0) & (a_high < b_low)
    low = np.where(unchanged, a_low, np.clip(a_low, -largest, 0))
    return _bounded(low, np.clip(a_high, 0, largest), a, b)


def bitwise(function: Elementwise, a: Span, b: Span) -> Span:
    """And, or and xor of whole numbers."""
    if a.is_exact and b.is_exact:
        return _exactly(function, a, b)
    a_low, a_high, b_low, b_high = bounds(a, b)
    if function is np.bitwise_and:
        high = np.minimum(np.where(a_low >= 0, a_high, np.inf), np.where(b_low >= 0, b_high, np.inf))
        natural = (a_low >= 0) | (b_low >= 0)
    else:
        high, natural = a_high + b_high, (a_low >= 0) & (b_low >= 0)
    return _bounded(np.where(natural, 0, -np.inf), np.where(natural, high, np.inf), a, b)


def less(a: Span, b: Span) -> Span:
    if a.is_exact and b.is_exact:
        return exact(np.less(*align(a.low, b.low)))
    a_low, a_high, b_low, b_high = bounds(a, b)
    return between(a_high < b_low, a_low < b_high, a.doubt or b.doubt)


def invert(a: Span) -> Span:
    return exact(np.logical_not(a.low)) if a.is_exact else between(1 - a.high, 1 - a.low, a.doubt)


def both(a: Span, b: Span) -> Span:
    return b if a is TRUE else a if b is TRUE else minimum(a, b)


def differ(a: Span, b: Span) -> Span:
    return maximum(less(a, b), less(b, a))


def select(condition: Span, a: Span, b: Span) -> Span:
    if condition.is_exact and condition.low.all():
        return a
    if condition.is_exact and not condition.low.any():
        return b
    buffers = a.buffers | b.buffers
    if condition.is_exact and a.is_exact and b.is_exact:
        chosen, first, second = align(condition.low, a.low, b.low)
        return exact(np.where(chosen, first, second), buffers)
    surely, maybe, a_low, a_high, b_low, b_high = bounds(condition, a, b)
    low = np.where(surely > 0, a_low, np.where(maybe > 0, np.minimum(a_low, b_low), b_low))
    high = np.where(surely > 0, a_high, np.where(maybe > 0, np.maximum(a_high, b_high), b_high))
    return between(low, high, condition.doubt or a.doubt or b.doubt, buffers)


def wrap(a: Span, bits: int) -> Span:
    """Keep the low bits, as a signed number. A bounded value that may overflow could be anything."""
    if bits >= 64 or a.buffers:
        return a
    half = 1 << (bits - 1)
    if bits == 1:
        return exact(a.low.astype(np.int64) & 1 == 1) if a.is_exact else unknown(a.doubt, 1)
    if not a.is_exact:
        overflows = (a.low < -half) | (a.high >= half)
        return replace(a, low=np.where(overflows, -np.inf, a.low), high=np.where(overflows, np.inf, a.high))
    least, greatest = (a.low.min(), a.low.max()) if a.low.ndim else (int(a.low), int(a.low))
    if -half <= least and greatest < half:
        return a
    return exact(((a.low + half) & (2 * half - 1)) - half)


def as_unsigned(a: Span, bits: int) -> Span:
    """A 64-bit value with its top bit set does not fit, and becomes the largest that does."""
    if a.low.min() >= 0:
        return a.map(lambda values: values + 0)
    top = min((1 << bits) - 1, np.iinfo(np.int64).max)
    if a.is_exact:
        return exact(a.low & top if bits < 64 else np.where(a.low < 0, top, a.low))
    return between(np.maximum(a.low, 0), np.where(a.low < 0, float(top), a.high), a.doubt)
