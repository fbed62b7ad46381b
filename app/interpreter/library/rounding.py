"""Arithmetic with a chosen rounding, for floats of 32 bits or fewer. It works in float64."""

from collections.abc import Callable

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from app.interpreter.values import Array


def half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


# To whole numbers, by PTX's and libdevice's names for each direction.
DIRECTIONS: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rna": half_away,
    "rz": np.trunc,
    **dict.fromkeys(("rd", "rm"), np.floor),
    **dict.fromkeys(("ru", "rp"), np.ceil),
}


def rounded(
    x: Array, dtype: DTypeLike, direction: str = "rn", *, saturate: bool = False, fraction: int | None = None
) -> Array:
    """`fraction` keeps fewer bits than the type has, as tf32 does."""
    is_plain = direction == "rn" and not saturate and fraction is None
    if dtype == np.float64 or (is_plain and dtype == np.float32):
        return x.astype(dtype)
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    fraction = info.nmant if fraction is None else fraction
    to_whole, largest = DIRECTIONS[direction], float(info.max)
    step = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - 1, info.minexp) - fraction)
    last_step = 2.0 ** (np.frexp(largest)[1] - 1 - fraction)
    largest -= largest % last_step
    near = to_whole(x / step) * step
    # A rounding that goes towards zero stops at the largest number.
    stops = saturate | (np.isfinite(x) & (to_whole(np.copysign(0.75, x)) == 0))
    beyond = np.copysign(np.where(stops, largest, np.inf), x)
    return np.where(np.abs(near) > largest, beyond, near).astype(np.float32).astype(dtype)


def sticky_sum(a: Array, b: Array, direction: str = "rn") -> Array:
    """a + b, with its last bit set where bits were lost, so that it may be rounded once more."""
    total = np.asarray(-(-a - b) if DIRECTIONS[direction] is np.floor else a + b)  # there, x - x is -0
    part = total - a
    lost = (a - (total - part)) + (b - part)
    inexact = np.isfinite(total) & (lost != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(inexact, np.nextafter(total, np.copysign(np.inf, lost)), total)


def sticky_float(integers: Array) -> Array:
    """Integers of up to 64 bits, in the same way."""
    if integers.itemsize < 8:
        return integers.astype(np.float64)
    low = integers & integers.dtype.type(0xFFFFFFFF)
    return sticky_sum((integers - low).astype(np.float64), low.astype(np.float64))
