"""From an opcode to its function. A modifier that is not known makes the whole instruction unknown."""

import operator
import re
from collections.abc import Iterator

import numpy as np

from app.interpreter.library.bits import U
from app.interpreter.library.ptx.floats import FLOATS, conversion, float_form, flushed
from app.interpreter.library.ptx.integers import INTEGERS
from app.interpreter.library.ptx.types import PRED, U32, Decoded, PtxType, is_type, on_numbers
from app.interpreter.values import Array

_FLOAT_FORM = re.compile(r"(\w+)(?:\.(?:r[nzmp]|approx|full|ftz|sat|relu|NaN))*")
_RELATIONS = {
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    **{"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge},
    "ne": lambda a, b: (a < b) | (a > b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMPARISON = re.compile(rf"setp\.({'|'.join(_RELATIONS)})(u)?(?:\.(and|or|xor))?(\.ftz)?")


def decode(opcode: str, count: int) -> Decoded | None:
    """`count` is the number of sources."""
    name, *words = opcode.split(".")
    types = [PtxType(word) for word in words if is_type(word)]
    modifiers = [word for word in words if not is_type(word)]
    if name == "cvt" and len(types) == 2:
        found = conversion(types[0], types[1], set(modifiers))
    elif len(types) == 1:
        key = ".".join([name, *modifiers])
        found = next(_forms(key, types[0]), None)
    else:
        return None
    return found if found and len(found.sources) == count else None


def _forms(key: str, type: PtxType) -> Iterator[Decoded]:
    """`key` is the opcode without its type."""
    if key == "mov":
        yield Decoded(np.asarray, type, (type,))
    elif key == "selp":
        yield Decoded(
            lambda a, b, chosen: np.where(chosen != 0, np.asarray(a), np.asarray(b)), type, (type, type, PRED)
        )
    elif found := _COMPARISON.fullmatch(key):
        yield _comparison(type, *found.groups())
    elif type.is_float and (found := _FLOAT_FORM.fullmatch(key)) and found[1] in FLOATS:
        yield float_form(type, found[1], set(key.split(".")[1:]))
    elif not type.is_float and key in INTEGERS:
        signature, function = INTEGERS[key]
        wide = PtxType(f"{type.name[0]}{min(2 * type.width, 64)}")
        named = {"t": type, "w": wide, "u": U32}
        yield on_numbers(function, *(named[letter] for letter in signature))


def _comparison(type: PtxType, relation: str, unordered: str, joined: str, ftz: str) -> Decoded:
    """Bit 0 is for the first predicate. Bit 1 is for the second: the other lane's, or the opposite."""

    def compare(left: Array, right: Array, other: Array | None = None) -> Array:
        a, b = (flushed(type.numbers(each), bool(ftz)) for each in (left, right))
        holds = _RELATIONS[relation](a, b) | (bool(unordered) & _RELATIONS["nan"](a, b))
        both = (holds if type.lanes == 2 else np.concatenate([holds, ~holds])).astype(U)
        if joined:
            both = np.asarray(INTEGERS[joined][1](both, other))
        return np.asarray(both[0] | both[1] << U(1))

    return Decoded(compare, PRED, (type, type, PRED) if joined else (type, type))
