"""Float arithmetic. Narrow floats are computed as f32, and rounded back."""

import math
from collections.abc import Callable

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, unsigned, widened
from app.interpreter.ops.integers import RELATIONS, predicate_of
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array
from parsers.mlir import Op
from parsers.release import Quirk


def fma(a: Array, b: Array, c: Array) -> Array:
    """The product of two f32 is exact as an f64. For f64, what the product and the sum lose is added back."""
    product = np.multiply(a, b, dtype=np.float64)
    total: Array = product + c
    if a.itemsize < 8:
        return total.astype(a.dtype)
    (a_high, a_low), (b_high, b_low), of_c = _halves(a), _halves(b), total - product
    lost = (a_high * b_high - product + a_high * b_low + a_low * b_high) + a_low * b_low
    lost = lost + ((product - (total - of_c)) + (c - of_c))
    return np.where(np.isfinite(lost) & (lost != 0), total + lost, total)


def _halves(x: Array) -> tuple[Array, Array]:
    """Veltkamp's split, into parts whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def _remainder_by_quotient(a: Array, b: Array) -> Array:
    """Not exact, once the quotient is rounded."""
    return np.where(np.isinf(b), a, fma(-np.trunc(a / b), b, a))


def _zeros_in_order(extreme: np.ufunc, of_signs: np.ufunc) -> Callable[[Array, Array], Array]:
    """On a GPU -0 is less than 0, where NumPy takes either."""

    def function(a: Array, b: Array) -> Array:
        result: Array = extreme(a, b)
        if (equal := a == b).any():
            return np.where(equal, of_signs(unsigned(a), unsigned(b)).view(a.dtype), result)
        return result

    return function


_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt floor ceil trunc copysign"
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    **dict.fromkeys(("arith.divf", "tt.precise_divf", "tt.approx_divf"), np.divide),
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    **dict.fromkeys(("arith.maxnumf", "arith.maxf"), np.fmax),
    **dict.fromkeys(("arith.minnumf", "arith.minf"), np.fmin),
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    **dict.fromkeys(("math.absf", "math.abs"), np.abs),
    **dict.fromkeys(("math.sqrt", "tt.precise_sqrt"), np.sqrt),
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.fma": fma,
    "math.erf": erf,
    **dict.fromkeys(("math.powf", "math.fpowi"), np.power),
    "math.roundeven": np.rint,
    **{f"math.{name}": getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{f"math.{name}": getattr(np, f"arc{name[1:]}") for name in ("asin", "acos", "atan", "atan2")},
}
_IN_ORDER: dict[object, Callable[..., Array]] = {
    **{larger: _zeros_in_order(larger, np.bitwise_and) for larger in (np.fmax, np.maximum)},
    **{smaller: _zeros_in_order(smaller, np.bitwise_or) for smaller in (np.fmin, np.minimum)},
}
_NAN_IGNORING = {"arith.maximumf": np.fmax, "arith.minimumf": np.fmin}
_TESTS = {"math.isnan": np.isnan, "math.isinf": np.isinf, "math.isfinite": np.isfinite}


def function_of(frame: Frame, kind: str) -> Callable[..., Array]:
    if kind == "arith.remf" and not frame.run.target.is_amd:
        return _remainder_by_quotient
    if kind in _NAN_IGNORING and Quirk.MAXIMUM_IGNORES_NAN.holds(frame.run.release.newest):
        return _NAN_IGNORING[kind]
    return FUNCTIONS[kind]


@runs(*FUNCTIONS)
def _function(frame: Frame, op: Op, *operands: Array) -> Array:
    function = function_of(frame, op.kind)
    return convert(_IN_ORDER.get(function, function)(*map(widened, operands)), operands[0].dtype)


@runs(*_TESTS)
def _test(frame: Frame, op: Op, x: Array) -> Array:
    return _TESTS[op.kind](widened(x))


@decoded
def _propagates_nan(op: Op) -> bool:
    return op.keyword("propagateNan") == "all"


@runs("tt.clampf")
def _clamp(frame: Frame, op: Op, x: Array, low: Array, high: Array) -> Array:
    larger, smaller = (np.maximum, np.minimum) if _propagates_nan(op) else (np.fmax, np.fmin)
    return convert(smaller(larger(widened(x), widened(low)), widened(high)), x.dtype)


@runs("arith.cmpf")
def _compare(frame: Frame, op: Op, a: Array, b: Array) -> Array:
    predicate, a, b = predicate_of(op), widened(a), widened(b)
    if predicate in ("oeq", "olt", "ole", "ogt", "oge", "une"):
        return RELATIONS[predicate[1:]](a, b)
    unordered: Array = np.isnan(a) | np.isnan(b)
    if predicate in ("true", "false"):
        return np.full_like(unordered, predicate == "true")
    if predicate in ("ord", "uno"):
        return unordered == (predicate == "uno")  # type: ignore[no-any-return]
    return np.where(unordered, predicate[0] == "u", RELATIONS[predicate[1:]](a, b))
