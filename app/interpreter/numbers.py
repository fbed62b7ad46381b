"""Conversions between number types, as the GPU rounds them."""

import ml_dtypes
import numpy as np

from app.interpreter.values import Array, Dtype


def unsigned(array: Array) -> Array:
    """The same bits. True is 1."""
    return array.view(f"u{array.itemsize}")


def signed(array: Array) -> Array:
    """True is -1."""
    return -array.view(np.int8) if array.dtype.kind == "b" else array.view(f"i{array.itemsize}")


def wrapped(integers: Array, dtype: Dtype) -> Array:
    """The low bits."""
    return (integers & 1 if dtype.kind == "b" else integers).astype(dtype, copy=False)


def widened(floats: Array) -> Array:
    """Narrow floats as f32, which holds them exactly."""
    return floats if floats.itemsize >= 4 else floats.astype(np.float32)


def convert(floats: Array, dtype: Dtype, rounding: str = "rtne") -> Array:
    """To another float type: to the nearest, or with "rtz" toward zero. 8-bit floats saturate."""
    if floats.dtype == dtype:
        return floats
    floats = widened(floats)
    if floats.itemsize == 8 and dtype.itemsize < 4:
        # ml_dtypes goes by way of f32. With an odd last bit for what is lost there, it rounds only once.
        cut = convert(floats, np.dtype(np.float32), "rtz")
        floats = (unsigned(cut) | (cut != floats)).view(np.float32)
    if dtype.itemsize == 1 and (rounding, dtype.name) != ("rtz", "float8_e5m2"):
        largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        floats = np.clip(floats, -largest, largest)
    nearest = floats.astype(dtype, copy=False)
    if rounding != "rtz":
        return nearest
    # Floats are a sign and a magnitude, so the next toward zero has the next lower bits.
    bits = unsigned(nearest) - (np.abs(widened(nearest)) > np.abs(floats))
    lower: Array = bits.view(dtype)
    # A type with no negative zero has its NaN there.
    return np.where(np.isnan(lower) & ~np.isnan(floats), np.zeros(1, dtype), lower)


def to_integer(floats: Array, dtype: Dtype) -> Array:
    """Toward zero, and no further than the limits of `dtype`, which may be unsigned."""
    whole = np.trunc(floats.astype(np.float64))
    limits = np.iinfo(dtype)
    # PTX gives a NaN the top bit alone where either type has 64 bits.
    for_nan = 1 << limits.bits - 1 if 8 in (floats.itemsize, dtype.itemsize) else 0
    integers: Array = np.clip(whole, limits.min, limits.max).astype(dtype)
    integers[whole >= float(limits.max)] = limits.max
    unsigned(integers)[np.isnan(whole)] = for_nan
    return integers
