"""PTX's arithmetic on floats, and its conversions."""

import ml_dtypes
import numpy as np

from app.interpreter.library.libdevice import arithmetic, converted
from app.interpreter.library.ptx.types import Decoded, Numbers, PtxType, on_numbers
from app.interpreter.library.rounding import DIRECTIONS, rounded
from app.interpreter.values import Array


def _extreme(choose: Numbers, sign: int) -> Numbers:
    """Here -0 is less than 0."""
    return lambda a, b: np.where(a == b, np.where(np.copysign(1, a) == sign, a, b), np.asarray(choose(a, b)))


# The number of sources, and the function. An approximation is given as the true value, which it is close to.
FLOATS: dict[str, tuple[int, Numbers | str]] = {
    **{name: (1, name) for name in ("rcp", "sqrt", "rsqrt")},
    **{name: (2, name) for name in ("add", "sub", "mul", "div")},
    **dict.fromkeys(("fma", "mad"), (3, "fma")),
    **{name: (1, getattr(np, name)) for name in ("abs", "sin", "cos", "tanh")},
    "neg": (1, np.negative),
    "ex2": (1, np.exp2),
    "lg2": (1, np.log2),
    "min": (2, _extreme(np.fmin, -1)),
    "max": (2, _extreme(np.fmax, 1)),
    "copysign": (2, lambda sign, size: np.copysign(size, sign)),
}


def flushed(x: Array, ftz: bool) -> Array:
    if not ftz:
        return x
    smallest = ml_dtypes.finfo(x.dtype).tiny  # type: ignore[no-untyped-call]
    return np.where(np.abs(x) < smallest, x * x.dtype.type(0), x)


def _clamped(x: Array, modifiers: set[str]) -> Array:
    if "sat" in modifiers:
        return np.where(x > 0, np.minimum(x, 1), 0).astype(x.dtype)
    return np.where(x <= 0, 0, x).astype(x.dtype) if "relu" in modifiers else x


def float_form(type: PtxType, name: str, modifiers: set[str]) -> Decoded:
    count, function = FLOATS[name]
    direction, ftz = next(iter(modifiers & DIRECTIONS.keys()), "rn"), "ftz" in modifiers

    def compute(*numbers: Array) -> Array | None:
        wide = [flushed(each, ftz).astype(np.float64) for each in numbers]
        if isinstance(function, str):
            result = arithmetic(function, direction, type.dtype, *wide)
        else:
            spoilt = np.isnan(wide).any(axis=0) & ("NaN" in modifiers)
            result = rounded(np.where(spoilt, np.nan, np.asarray(function(*wide))), type.dtype)
        return None if result is None else flushed(_clamped(result, modifiers), ftz)

    return on_numbers(compute, type, *[type] * count)


def conversion(result: PtxType, source: PtxType, modifiers: set[str]) -> Decoded | None:
    to_whole = next((word[:2] for word in modifiers & {"rni", "rzi", "rmi", "rpi"}), None)
    direction = next(iter(modifiers & DIRECTIONS.keys()), to_whole or "rn")
    if modifiers - {direction, f"{direction}i", "ftz", "sat", "satfinite", "relu"}:
        return None

    def convert(*numbers: Array) -> Array | None:
        x = np.concatenate(numbers[::-1])  # of two sources, the first is the upper lane
        if not (source.is_float or result.is_float):
            limits = np.iinfo(result.dtype)
            return np.clip(x.astype(object), limits.min, limits.max) if "sat" in modifiers else x
        if not (source.is_float and result.is_float):
            return converted(flushed(x, "ftz" in modifiers and source.is_float), result.dtype, direction)
        x = _clamped(flushed(x, "ftz" in modifiers and source.name == "f32").astype(np.float64), modifiers)
        if result.name == "ue8m0x2":
            power = np.clip(DIRECTIONS["rm" if direction == "rz" else "rp"](np.log2(np.abs(x))), -127, 128)
            return np.asarray(2 ** np.minimum(power, 127 if "satfinite" in modifiers else 128))
        if result.name == "e2m1x2":
            x = np.where(np.isnan(x), np.inf, x)
        x = DIRECTIONS[to_whole](x) if to_whole else x
        fraction = 10 if result.name == "tf32" else None
        return rounded(x, result.dtype, direction, saturate="satfinite" in modifiers, fraction=fraction)

    return on_numbers(convert, result, *[source] * (result.lanes // source.lanes))
