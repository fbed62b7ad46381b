"""The special functions that NumPy lacks, in float64."""

import math
from collections.abc import Callable
from functools import reduce
from statistics import NormalDist

import numpy as np

from app.interpreter.ops.floats import erf
from app.interpreter.values import Array

_FAR = 25.0  # from here on the asymptotic series are exact to float64


def each(function: Callable[..., float], failed: float = math.nan) -> Callable[..., Array]:
    """A function of `math` on arrays. Where that raises, C gives a NaN or an infinity."""

    def guarded(*numbers: float) -> float:
        try:
            return function(*numbers)
        except OverflowError:
            return math.inf
        except ValueError:
            return failed

    return np.vectorize(guarded, otypes=[np.float64])


erfc = each(math.erfc)


def normal_quantile(p: Array) -> Array:
    return np.select([p == 0, p == 1], [-np.inf, np.inf], each(NormalDist().inv_cdf)(p))


def erfcinv(y: Array) -> Array:
    return 0 - normal_quantile(y / 2) / math.sqrt(2)


def erfinv(y: Array) -> Array:
    x = np.copysign(erfcinv(1 - np.abs(y)), y)
    # `1 - y` lost the digits of a small y. One Newton step brings them back.
    return np.where(np.abs(y) < 0.5, x - (erf(x) - y) * np.exp(x * x) * math.sqrt(math.pi) / 2, x)


def erfcx(x: Array) -> Array:
    series = sum(math.prod(range(1, 2 * k, 2)) / (-2 * x * x) ** k for k in range(8))
    return np.where(x < _FAR, np.exp(x * x) * erfc(x), series / (x * math.sqrt(math.pi)))


def gamma(x: Array) -> Array:
    return np.where(x == 0, 1 / x, each(math.gamma)(x))


def sinpi(x: Array) -> Array:
    whole = np.rint(x)
    return np.where(x == whole, 0 * x, np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2)))


def bessel_i(order: int, x: Array) -> Array:
    term = total = (x / 2) ** order
    for k in range(1, 30 + int(np.abs(x[np.abs(x) < 720]).max(initial=0))):
        term = term * (x * x / (4 * k * (k + order)))
        total = total + term
    return np.where(np.abs(x) >= 720, np.sign(x) ** order * np.inf, total)


def bessel_j(order: int, x: Array) -> Array:
    size = np.abs(x)
    near = _integral(lambda t: np.cos(order * t - size * np.sin(t)), np.pi) / np.pi
    value = np.where(size < _FAR, near, _hankel(order, size).real) * np.sign(x) ** order
    return np.asarray(np.where(size < 1e-4, (x / 2) ** order * (1 - x * x / (4 + 4 * order)), value))


def bessel_y(order: int, x: Array) -> Array:
    def decaying(t: Array) -> Array:
        return np.asarray((np.exp(order * t) + (-1) ** order * np.exp(-order * t)) * np.exp(-x * np.sinh(t)))

    waves = _integral(lambda t: np.sin(x * np.sin(t) - order * t), np.pi)
    near = (waves - _integral(decaying, np.arcsinh(40 / x))) / np.pi
    return np.select([x < 0, x == 0, x < _FAR], [np.nan, -np.inf, near], _hankel(order, x).imag)


def _integral(function: Callable[[Array], Array], end: Array | float) -> Array:
    """From 0, by Gauss and Legendre."""
    points, weights = np.polynomial.legendre.leggauss(160)
    terms = (w * function(np.asarray((p + 1) * end / 2)) for p, w in zip(points, weights, strict=True))
    return np.asarray(reduce(np.add, terms) * end / 2)


def _hankel(order: int, x: Array) -> Array:
    """J + iY, for a large x."""
    term = total = np.ones_like(x, np.complex128)
    for k in range(1, 20):
        term = term * 1j * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * x)
        total = total + term
    phase = np.exp(1j * x) * np.exp(-1j * np.pi * (2 * order + 1) / 4)
    return np.where(np.isinf(x), 0, np.sqrt(2 / (np.pi * x)) * phase * total)
