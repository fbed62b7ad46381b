"""PTX's instructions on integers and bits."""

from collections.abc import Callable

import numpy as np

from app.interpreter.library import bits
from app.interpreter.library.bits import U, low_bits
from app.interpreter.library.ptx.types import Numbers
from app.interpreter.values import Array


def _width(x: Array) -> int:
    return 8 * int(x.itemsize)


def _counted(function: Callable[[Array, int], Array]) -> Numbers:
    return lambda x: function(low_bits(x, _width(x)), _width(x))


def _left(x: Array, by: Array) -> Array:
    return np.where(by >= _width(x), x ^ x, x << (by % _width(x)).astype(x.dtype))


def _right(x: Array, by: Array) -> Array:
    most = x >> np.minimum(by, _width(x) - 1).astype(x.dtype)
    return np.asarray(np.where(by >= _width(x), most >> x.dtype.type(1), most))


def _ones(like: Array, count: Array) -> Array:
    return np.asarray(~_left(~(like ^ like), count))


def _extract(x: Array, start: Array, length: Array) -> Array:
    kept = _ones(x, length & 255)
    field = _right(x, start & 255) & kept
    is_negative = (x.dtype.kind == "i") & (field & ~_ones(x, (length & 255) - 1) != 0)
    return np.where(is_negative, field | ~kept, field)


def _insert(field: Array, x: Array, start: Array, length: Array) -> Array:
    kept = _left(_ones(x, length & 255), start & 255)
    return np.asarray(x & ~kept | _left(field, start & 255) & kept)


def _lookup(a: Array, b: Array, c: Array, table: Array) -> Array:
    rows = ((a if n & 4 else ~a) & (b if n & 2 else ~b) & (c if n & 1 else ~c) for n in range(8))
    return np.asarray(sum(row * (table >> n & 1) for n, row in enumerate(rows)))


def _remainder(a: Array, b: Array) -> Array | None:
    return np.fmod(a, b) if b.all() else None


def _widened(x: Array) -> Array:
    return x.astype(f"{x.dtype.kind}8")


def _joined(low: Array, high: Array) -> Array:
    return low.astype(U) | high.astype(U) << U(32)


# The types of the result and of each source: the instruction's own (t), twice as wide (w), or u32 (u).
INTEGERS: dict[str, tuple[str, Numbers]] = {
    "add": ("ttt", np.add),
    "sub": ("ttt", np.subtract),
    "mul.lo": ("ttt", np.multiply),
    "mul.hi": ("ttt", bits.high_product),
    "mul.wide": ("wtt", lambda a, b: _widened(a) * _widened(b)),
    "mad.lo": ("tttt", lambda a, b, c: a * b + c),
    "mad.hi": ("tttt", lambda a, b, c: bits.high_product(a, b) + c),
    "mad.wide": ("wttw", lambda a, b, c: _widened(a) * _widened(b) + _widened(c)),
    "div": ("ttt", lambda a, b: (a - np.fmod(a, b)) // b if b.all() else None),
    "rem": ("ttt", _remainder),
    "abs": ("tt", np.abs),
    "neg": ("tt", np.negative),
    "min": ("ttt", np.minimum),
    "max": ("ttt", np.maximum),
    "and": ("ttt", np.bitwise_and),
    "or": ("ttt", np.bitwise_or),
    "xor": ("ttt", np.bitwise_xor),
    "not": ("tt", np.invert),
    "cnot": ("tt", np.logical_not),
    "lop3": ("ttttu", _lookup),
    "shl": ("ttu", _left),
    "shr": ("ttu", _right),
    "shf.l.wrap": ("tttu", lambda a, b, by: _joined(a, b) << (by & 31) >> U(32)),
    "shf.r.wrap": ("tttu", lambda a, b, by: _joined(a, b) >> (by & 31)),
    "shf.l.clamp": ("tttu", lambda a, b, by: _joined(a, b) << np.minimum(by, 32) >> U(32)),
    "shf.r.clamp": ("tttu", lambda a, b, by: _joined(a, b) >> np.minimum(by, 32)),
    "prmt": ("tttt", lambda *words: bits.permute_bytes(*(each.astype(U) for each in words))),
    "bfe": ("ttuu", _extract),
    "bfi": ("tttuu", _insert),
    "popc": ("ut", _counted(bits.count)),
    "clz": ("ut", _counted(bits.leading_zeros)),
    "brev": ("tt", _counted(bits.reverse)),
    "bfind": (
        "ut",
        lambda x: U(_width(x) - 1) - bits.leading_zeros(np.where(x < 0, ~x, x).astype(U), _width(x)),
    ),
}
