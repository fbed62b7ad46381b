"""Float arithmetic. Narrow floats are computed as f32, and rounded back."""

import math
from collections.abc import Callable

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import convert, widened
from app.interpreter.ops.integers import RELATIONS, predicate_of
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array
from parsers.mlir import Op
from parsers.release import Quirk


def fma(a: Array, b: Array, c: Array) -> Array:
    """The product of two f32 is exact as an f64."""
    wider = np.float64 if a.itemsize < 8 else np.longdouble
    fused: Array = np.multiply(a, b, dtype=wider) + c
    return fused.astype(a.dtype)


def erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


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
_NAN_IGNORING = {"arith.maximumf": np.fmax, "arith.minimumf": np.fmin}
_TESTS = {"math.isnan": np.isnan, "math.isinf": np.isinf, "math.isfinite": np.isfinite}


def function_of(frame: Frame, kind: str) -> Callable[..., Array]:
    if kind in _NAN_IGNORING and Quirk.MAXIMUM_IGNORES_NAN.holds(frame.run.release.newest):
        return _NAN_IGNORING[kind]
    return FUNCTIONS[kind]


@runs(*FUNCTIONS)
def _function(frame: Frame, op: Op, *operands: Array) -> Array:
    return convert(function_of(frame, op.kind)(*map(widened, operands)), operands[0].dtype)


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
