"""NVIDIA's libdevice, and AMD's OCML and OCKL. A float result is computed in float64 and then rounded."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from app.interpreter.library import bits, special
from app.interpreter.library.rounding import (
    DIRECTIONS,
    half_away,
    rounded,
    sticky_float,
    sticky_sum,
)
from app.interpreter.numbers import to_integer, unsigned
from app.interpreter.ops.floats import erf
from app.interpreter.values import Array


def _norm(*sides: Array) -> Array:
    return np.asarray(reduce(np.hypot, sides))


def _exponent(x: Array) -> Array:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log2(np.abs(x)))


_SAME_IN_NUMPY = "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt hypot"
_SAME_IN_NUMPY += " floor ceil trunc rint fabs fmod fmax fmin copysign signbit isnan isinf isfinite"
_OF_FLOATS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _SAME_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("pow", "powi", "pown"), np.power),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, n: np.ldexp(x, np.clip(n, -9999, 9999).astype(np.int32))),
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("round", "llround"), half_away),
    **dict.fromkeys(("norm3d", "norm4d"), _norm),
    **dict.fromkeys(("rhypot", "rnorm3d", "rnorm4d"), lambda *sides: 1 / _norm(*sides)),
    "finite": np.isfinite,
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "fdivide": np.divide,
    "fdim": lambda x, y: np.where(x <= y, 0, x - y),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "remainder": special.each(math.remainder),
    "logb": _exponent,
    "ilogb": lambda x: np.where(np.isnan(x), -np.inf, _exponent(x)),
    "sinpi": special.sinpi,
    "cospi": lambda x: special.sinpi(0.5 - np.abs(np.fmod(x, 2))) + 0,
    "erf": erf,
    "erfc": special.erfc,
    "erfcx": special.erfcx,
    "erfinv": special.erfinv,
    "erfcinv": special.erfcinv,
    "normcdf": lambda x: special.erfc(x / -math.sqrt(2)) / 2,
    "normcdfinv": special.normal_quantile,
    "lgamma": special.each(math.lgamma, math.inf),
    "tgamma": special.gamma,
    **{f"{prefix}i{n}": partial(special.bessel_i, n) for n in (0, 1) for prefix in ("", "cyl_bessel_")},
    **{f"j{n}": partial(special.bessel_j, n) for n in (0, 1)},
    **{f"y{n}": partial(special.bessel_y, n) for n in (0, 1)},
}
# Those that are exact before their one rounding. They take its direction first.
_ROUNDED_ONCE: dict[str, Callable[..., Array]] = {
    "add": lambda direction, a, b: sticky_sum(a, b, direction),
    "sub": lambda direction, a, b: sticky_sum(a, -b, direction),
    "fma": lambda direction, a, b, c: sticky_sum(a * b, c, direction),
    "mul": lambda _, a, b: a * b,
    "div": lambda _, a, b: a / b,
    "rcp": lambda _, a: 1 / a,
    "sqrt": lambda _, a: np.sqrt(a),
    "rsqrt": lambda _, a: 1 / np.sqrt(a),
}
_OF_DOUBLES: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "fma": special.each(
        lambda a, b, c: (
            float(Fraction(a) * Fraction(b) + Fraction(c)) if math.isfinite(a * b + c) else a * b + c
        )
    ),
}


def _on_bits(function: Callable[[Array, int], Array]) -> Callable[[Array], Array]:
    return lambda x: function(unsigned(x).astype(np.uint64), 8 * x.itemsize)


def _wide(*numbers: Array) -> list[Array]:
    return [each.astype(np.int64) for each in numbers]


# These take their arguments in their own types. A `u` before the name makes them unsigned.
_OF_BITS: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(("abs", "llabs", "iabs"), np.abs),
    **dict.fromkeys(("min", "llmin"), np.minimum),
    **dict.fromkeys(("max", "llmax"), np.maximum),
    **dict.fromkeys(("mulhi", "mul64hi"), bits.high_product),
    **dict.fromkeys(("popc", "popcount"), _on_bits(bits.count)),
    "clz": _on_bits(bits.leading_zeros),
    "brev": _on_bits(bits.reverse),
    "ffs": lambda x: np.where(x == 0, 0, _on_bits(bits.count)(x ^ (x - x.dtype.type(1)))),
    "byte_perm": lambda a, b, chosen: bits.permute_bytes(
        *(bits.low_bits(x, 32) for x in (a, b, chosen & 0x7777))
    ),
    "mul24": lambda a, b: (a << 8 >> 8) * (b << 8 >> 8),
    "hadd": lambda a, b: np.add(*_wide(a, b)) >> 1,
    "rhadd": lambda a, b: np.add(*_wide(a, b)) + 1 >> 1,
    "sad": lambda a, b, c: np.abs(np.subtract(*_wide(a, b))) + c,
    "nextafter": np.nextafter,
    "double2hiint": lambda x: x.view(np.int64) >> 32,
    "double2loint": lambda x: x.view(np.int64),
    "hiloint2double": lambda high, low: np.asarray(_wide(high)[0] << 32 | unsigned(low)).view(np.float64),
}

# __nv_fast_expf    __ocml_exp_f32    __triton_hip_fabs    llvm.exp2.f32
_SYMBOL = re.compile(
    r"(?:__nv_|__ocml_|__ockl_|__triton_hip_|llvm\.)(?:fast_|native_)?(\w+?)(?:[_.][fu]\d\d)?"
)
_ARITHMETIC = re.compile(rf"[fd]?({'|'.join(_ROUNDED_ONCE)})f?_(r[nzdu])|(fma)f?")  # fadd_rz, fmaf
_CONVERSION = re.compile(r"(\w+)2(\w+)_(r[nzdu])")  # float2uint_rd


def arithmetic(name: str, direction: str, dtype: np.dtype[Any], *numbers: Array) -> Array | None:
    """One correctly rounded operation. None for a directed rounding in float64."""
    wide = [each.astype(np.float64) for each in numbers]
    if dtype == np.float64 and direction != "rn":
        return None
    if dtype == np.float64 and name in _OF_DOUBLES:
        return _OF_DOUBLES[name](*wide)
    return rounded(_ROUNDED_ONCE[name](direction, *wide), dtype, direction)


def converted(x: Array, dtype: np.dtype[Any], direction: str) -> Array | None:
    """To or from a float. None for a directed rounding from 64 bits to float64."""
    if dtype.kind in "iu":
        return to_integer(DIRECTIONS[direction](x.astype(np.float64)).astype(x.dtype), dtype)
    if dtype == np.float64:
        return x.astype(dtype) if direction == "rn" or x.itemsize < 8 else None
    return rounded(sticky_float(x) if x.dtype.kind in "iu" else x.astype(np.float64), dtype, direction)


def _convert(source: str, target: str, direction: str, dtype: np.dtype[Any], x: Array) -> Array | None:
    exact = np.dtype(f"u{dtype.itemsize}") if target[0] == "u" else dtype
    result = converted(unsigned(x) if source[0] == "u" else x, exact, direction)
    return None if result is None else result.view(dtype)


def _of_floats(function: Callable[..., Array], dtype: np.dtype[Any], *numbers: Array) -> Array:
    result = np.asarray(function(*(each.astype(np.float64) for each in numbers)), np.float64)
    if dtype.kind == "b":
        return result.astype(bool)
    return to_integer(result, dtype) if dtype.kind in "iu" else rounded(result, dtype)


@lru_cache(maxsize=1024)
def function_named(symbol: str) -> Callable[..., Array | None] | None:
    """It takes the result's type and then the arguments, and gives None where it cannot be exact."""
    name = found[1] if (found := _SYMBOL.fullmatch(symbol)) else ""
    if found := _ARITHMETIC.fullmatch(name):
        return partial(arithmetic, found[1] or found[3], found[2] or "rn")
    if found := _CONVERSION.fullmatch(name):
        return partial(_convert, found[1], found[2], found[3])
    if symbol == "__nv_fast_powf":  # unlike `pow`, it has no special cases
        return partial(_of_floats, lambda x, y: np.exp2(y * np.log2(x)))
    if "_as_" in name:
        return lambda dtype, x: x.view(dtype)
    for stem in (name, name.removesuffix("f"), name.removesuffix("d"), name.removesuffix("ll")):
        if stem in _OF_FLOATS:
            return partial(_of_floats, _OF_FLOATS[stem])
        if function := _OF_BITS.get(stem.removeprefix("u")):
            read = unsigned if stem[0] == "u" else np.asarray
            return lambda dtype, *numbers: np.asarray(function(*map(read, numbers))).astype(dtype)
    return None
