"""PTX's types: how a register's bits are read as numbers."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from app.interpreter.library.bits import U, low_bits
from app.interpreter.values import Array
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
            is_nan, lanes = np.isnan(lanes), lanes.view(f"u{lanes.itemsize}")
            if self.name not in (
                "f64",
                *_ONLY_IN_PAIRS,
            ):  # every NaN comes out the same: all ones, but the sign
                lanes = np.where(is_nan, np.iinfo(lanes.dtype).max >> 1, lanes)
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
U32, PRED = PtxType("u32"), PtxType("pred")


def is_type(word: str) -> bool:
    is_float = word in PTX_DTYPES and word[0] not in "su" and not re.match(r"b\d", word)
    return word == "pred" or word in _ONLY_IN_PAIRS or is_float or bool(_INTEGER.fullmatch(word))


def on_numbers(function: Numbers, result: PtxType, *sources: PtxType) -> Decoded:
    def on_bits(*registers: Array) -> Array | None:
        numbers = function(*np.broadcast_arrays(*map(PtxType.numbers, sources, registers)))
        return None if numbers is None else result.register(numbers)

    return Decoded(on_bits, result, sources)
