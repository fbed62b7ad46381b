"""What PTX's instructions compute. A modifier that is not known makes the whole instruction unknown."""

import operator
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from app.interpreter.library import bits
from app.interpreter.library.bits import U, low_bits
from app.interpreter.library.libdevice import arithmetic, converted
from app.interpreter.library.rounding import DIRECTIONS, Array, rounded
from parsers.dtypes import PTX_DTYPES, numpy_dtype

_INTEGER = re.compile(r"[sub](?:8|16|32|64)")
_ONLY_IN_PAIRS = {"e2m1x2": ml_dtypes.float4_e2m1fn, "ue8m0x2": ml_dtypes.float8_e8m0fnu}
# 0x7f    -3    0f3F800000    1.5e3
_LITERAL = re.compile(r"(-?(?:0x[\da-f]+|0b[01]+|[1-9]\d*|0))u?|0[fd]([\da-f]+)|(-?\d*\.?\d*(?:e[-+]?\d+)?)")


class UnknownAssemblyError(Exception):
    """The message is a clause that says what is not known."""


class PtxType(NamedTuple):
    name: str

    @property
    def dtype(self) -> np.dtype[Any]:
        if self.name == "pred":
            return np.dtype(bool)
        if _INTEGER.fullmatch(self.name):
            return np.dtype(f"{'i' if self.name[0] == 's' else 'u'}{int(self.name[1:]) // 8}")
        return np.dtype(_ONLY_IN_PAIRS.get(self.name) or numpy_dtype(PTX_DTYPES[self.name]))

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "iub"

    @property
    def lanes(self) -> int:
        return 2 if self.name.endswith("x2") else 1

    @property
    def width(self) -> int:
        return 8 if self.name == "e2m1x2" else 8 * self.dtype.itemsize * self.lanes

    def numbers(self, register: Array) -> Array:
        """With the lanes along a new first axis."""
        width = self.width // self.lanes
        lanes = np.stack([low_bits(register >> U(width * lane), width) for lane in range(self.lanes)])
        return lanes.astype(f"u{self.dtype.itemsize}").view(self.dtype)

    def register(self, numbers: Array) -> Array:
        lanes = numbers.astype(self.dtype)
        if self.is_float:
            lanes = lanes.view(f"u{lanes.itemsize}")
        return np.asarray(
            sum(lane.astype(U) << U(self.width // self.lanes * at) for at, lane in enumerate(lanes))
        )

    def literal(self, text: str) -> Array:
        found = _LITERAL.fullmatch(text.lower())
        if found and found[2] and 4 * len(found[2]) == self.width:
            return np.array([int(found[2], 16)], U)
        if found and found[1] and not self.is_float:
            return np.array([int(found[1], 0) % (1 << self.width)], U)
        if found and self.name in ("f32", "f64") and found[3] and re.search(r"\d", found[3]):
            return self.register(np.array([[float(text)]]))
        raise UnknownAssemblyError(f"the value of `{text[:40]}` is not known")


class Decoded(NamedTuple):
    function: Callable[..., Array | None]  # from the sources' bits to the result's
    result: PtxType
    sources: tuple[PtxType, ...]


Numbers: TypeAlias = Callable[..., Array | None]
_U32, _PRED = PtxType("u32"), PtxType("pred")


def decode(opcode: str, count: int) -> Decoded | None:
    """`count` is the number of sources."""
    name, *words = opcode.split(".")
    types = [PtxType(word) for word in words if _is_type(word)]
    modifiers = [word for word in words if not _is_type(word)]
    if name == "cvt" and len(types) == 2:
        found = _conversion(types[0], types[1], set(modifiers))
    elif len(types) == 1:
        key = ".".join([name, *modifiers])
        found = next(_forms(key, types[0]), None)
    else:
        return None
    return found if found and len(found.sources) == count else None


def _is_type(word: str) -> bool:
    is_float = word in PTX_DTYPES and word[0] not in "su" and not re.match(r"b\d", word)
    return word == "pred" or word in _ONLY_IN_PAIRS or is_float or bool(_INTEGER.fullmatch(word))


def _on_numbers(function: Numbers, result: PtxType, *sources: PtxType) -> Decoded:
    def on_bits(*registers: Array) -> Array | None:
        numbers = function(*np.broadcast_arrays(*map(PtxType.numbers, sources, registers)))
        return None if numbers is None else result.register(numbers)

    return Decoded(on_bits, result, sources)


def _forms(key: str, type: PtxType) -> Iterator[Decoded]:
    """`key` is the opcode without its type."""
    if key == "mov":
        yield Decoded(np.asarray, type, (type,))
    elif key == "selp":
        yield Decoded(lambda a, b, chosen: np.where(chosen, a, b), type, (type, type, _PRED))
    elif found := _COMPARISON.fullmatch(key):
        yield _comparison(type, *found.groups())
    elif type.is_float and (found := _FLOAT_FORM.fullmatch(key)) and found[1] in _FLOATS:
        yield _float_form(type, found[1], set(key.split(".")[1:]))
    elif not type.is_float and key in _INTEGERS:
        signature, function = _INTEGERS[key]
        wide = PtxType(f"{type.name[0]}{min(2 * type.width, 64)}")
        named = {"t": type, "w": wide, "u": _U32}
        yield _on_numbers(function, *(named[letter] for letter in signature))


# Integers


def _width(x: Array) -> int:
    return 8 * x.itemsize


def _counted(function: Callable[[Array, int], Array]) -> Numbers:
    return lambda x: function(low_bits(x, _width(x)), _width(x))


def _left(x: Array, by: Array) -> Array:
    return np.where(by >= _width(x), x ^ x, x << (by % _width(x)).astype(x.dtype))


def _right(x: Array, by: Array) -> Array:
    most = x >> np.minimum(by, _width(x) - 1).astype(x.dtype)
    return np.where(by >= _width(x), most >> x.dtype.type(1), most)


def _ones(like: Array, count: Array) -> Array:
    return ~_left(~(like ^ like), count)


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
_INTEGERS: dict[str, tuple[str, Numbers]] = {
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

# Comparisons

_RELATIONS = {
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    **{"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge},
    "ne": lambda a, b: (a < b) | (a > b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMPARISON = re.compile(rf"setp\.({'|'.join(_RELATIONS)})(u)?(?:\.(and|or|xor))?(\.ftz)?")


def _comparison(type: PtxType, relation: str, unordered: str, joined: str, ftz: str) -> Decoded:
    """Bit 0 is for the first predicate. Bit 1 is for the second: the other lane's, or the opposite."""

    def compare(left: Array, right: Array, other: Array | None = None) -> Array:
        a, b = (_flushed(type.numbers(each), bool(ftz)) for each in (left, right))
        holds = _RELATIONS[relation](a, b) | (bool(unordered) & _RELATIONS["nan"](a, b))
        both = (holds if type.lanes == 2 else np.concatenate([holds, ~holds])).astype(U)
        if joined:
            both = np.asarray(_INTEGERS[joined][1](both, other))
        return np.asarray(both[0] | both[1] << U(1))

    return Decoded(compare, _PRED, (type, type, _PRED) if joined else (type, type))


# Floats


def _extreme(choose: Numbers, sign: int) -> Numbers:
    """Here -0 is less than 0."""
    return lambda a, b: np.where(a == b, np.where(np.copysign(1, a) == sign, a, b), np.asarray(choose(a, b)))


# The number of sources, and the function. An approximation is given as the true value, which it is close to.
_FLOATS: dict[str, tuple[int, Numbers | str]] = {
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
_FLOAT_FORM = re.compile(r"(\w+)(?:\.(?:r[nzmp]|approx|full|ftz|sat|relu|NaN))*")


def _flushed(x: Array, ftz: bool) -> Array:
    return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).tiny, x * x.dtype.type(0), x) if ftz else x


def _clamped(x: Array, modifiers: set[str]) -> Array:
    if "sat" in modifiers:
        return np.where(x > 0, np.minimum(x, 1), 0).astype(x.dtype)
    return np.where(x <= 0, 0, x).astype(x.dtype) if "relu" in modifiers else x


def _float_form(type: PtxType, name: str, modifiers: set[str]) -> Decoded:
    count, function = _FLOATS[name]
    direction, ftz = next(iter(modifiers & DIRECTIONS.keys()), "rn"), "ftz" in modifiers

    def compute(*numbers: Array) -> Array | None:
        wide = [_flushed(each, ftz).astype(np.float64) for each in numbers]
        if isinstance(function, str):
            result = arithmetic(function, direction, type.dtype, *wide)
        else:
            spoilt = np.isnan(wide).any(axis=0) & ("NaN" in modifiers)
            result = rounded(np.where(spoilt, np.nan, np.asarray(function(*wide))), type.dtype)
        return None if result is None else _flushed(_clamped(result, modifiers), ftz)

    return _on_numbers(compute, type, *[type] * count)


def _conversion(result: PtxType, source: PtxType, modifiers: set[str]) -> Decoded | None:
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
            return converted(_flushed(x, "ftz" in modifiers and source.is_float), result.dtype, direction)
        x = _clamped(_flushed(x, "ftz" in modifiers and source.name == "f32").astype(np.float64), modifiers)
        if result.name == "ue8m0x2":
            power = np.clip(DIRECTIONS["rm" if direction == "rz" else "rp"](np.log2(np.abs(x))), -127, 128)
            return np.asarray(2 ** np.minimum(power, 127 if "satfinite" in modifiers else 128))
        if result.name == "e2m1x2":
            x = np.where(np.isnan(x), np.inf, x)
        x = DIRECTIONS[to_whole](x) if to_whole else x
        fraction = 10 if result.name == "tf32" else None
        return rounded(x, result.dtype, direction, saturate="satfinite" in modifiers, fraction=fraction)

    return _on_numbers(convert, result, *[source] * (result.lanes // source.lanes))
