"""How values are held.

A tensor or a scalar is an array with one axis more than its type: the first is for the programs. Any axis
may have length 1, and is then the same all along. Integers are signed, and a pointer is an int64 address.
Anything else is a tuple or a frozen dataclass, whose arrays have that first axis too.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import lru_cache
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from parsers.dtypes import NVIDIA_RESPELLED, dtype_of, numpy_dtype
from parsers.mlir import Type
from parsers.targets import Target

Array: TypeAlias = NDArray[Any]
Dtype: TypeAlias = np.dtype[Any]
Held: TypeAlias = Any

_RESPELLED: ContextVar[Mapping[str, str]] = ContextVar("respelled", default=MappingProxyType({}))


@dataclass(frozen=True, slots=True)
class Shadowed:
    """A value, with what listeners have noted of its elements. Rules and listeners get the value alone."""

    value: Held
    shadows: dict[str, Array]


def plain(held: Held) -> Held:
    return held.value if type(held) is Shadowed else held


def dtype_for(shaped: Type) -> Dtype:
    """The NumPy type that holds each element."""
    scalar = shaped.scalar
    name = "i64" if scalar.kind == "pointer" or scalar.text == "index" else scalar.text
    return _dtype_named(_RESPELLED.get().get(name, name))


@contextmanager
def types_of(target: Target) -> Iterator[None]:
    """Meanwhile, the names of types mean what they do on this GPU."""
    token = _RESPELLED.set({} if target.is_amd or not target else NVIDIA_RESPELLED)
    try:
        yield
    finally:
        _RESPELLED.reset(token)


@lru_cache(maxsize=64)
def _dtype_named(name: str) -> Dtype:
    dtype = dtype_of(name.removeprefix("u"))
    if dtype is None:
        raise TypeError(f"the element type {name or 'of a value'} is not known")
    return numpy_dtype(dtype)


def filled(shaped: Type, number: int | float = 0) -> Array:
    """The same number in every element and program. An integer wraps."""
    wrapped = (
        np.array(number % 2**64, np.uint64) if isinstance(number, int) and not shaped.is_float else number
    )
    return np.asarray(wrapped).astype(dtype_for(shaped)).reshape((1,) * (len(shaped.shape) + 1))


def spread(array: Array, shape: Sequence[int]) -> Array:
    """Every element of a tensor of this shape, for no more programs than `array` tells apart."""
    whole = (len(array), *shape)
    return array if array.shape == whole else np.broadcast_to(array, whole)


def take(held: Held, rows: Array) -> Held:
    """The value in some of its programs."""
    if isinstance(held, np.ndarray):
        return held if len(held) == 1 else held[rows]
    if isinstance(held, Shadowed):
        shadows = {name: take(each, rows) for name, each in held.shadows.items()}
        return Shadowed(take(held.value, rows), shadows)
    members = _members(held)
    return _rebuilt(held, [take(each, rows) for each in members]) if members else held


def merge(rows: Sequence[Array], parts: Sequence[Held]) -> Held:
    """One value out of those of several sets of programs, which between them are all programs."""
    first = parts[0]
    if any(isinstance(each, Shadowed) for each in parts):
        return Shadowed(merge(rows, [plain(each) for each in parts]), _merge_shadows(rows, parts))
    if isinstance(first, np.ndarray):
        if len(first) == 1 and all(each is first for each in parts):
            return first
        shape = np.broadcast_shapes(*{each.shape[1:] for each in parts})
        merged = np.empty((sum(map(len, rows)), *shape), first.dtype)
        for where, part in zip(rows, parts, strict=True):
            merged[where] = part
        return merged
    if _members(first):
        return _rebuilt(first, [merge(rows, each) for each in zip(*map(_members, parts), strict=True)])
    if any(each != first for each in parts):
        raise ValueError("programs that took different branches give values that cannot be held together")
    return first


def same(a: Held, b: Held) -> bool:
    """Bit for bit."""
    a, b = plain(a), plain(b)
    if isinstance(a, np.ndarray):
        return a is b or not (a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")).any()
    return all(map(same, _members(a), _members(b))) if _members(a) else bool(a == b)


def _merge_shadows(rows: Sequence[Array], parts: Sequence[Held]) -> dict[str, Array]:
    noted = [each.shadows if isinstance(each, Shadowed) else {} for each in parts]
    examples = {name: shadow for shadows in noted for name, shadow in shadows.items()}
    blanks = {name: np.zeros((1,) * shadow.ndim, shadow.dtype) for name, shadow in examples.items()}
    return {name: merge(rows, [each.get(name, blank) for each in noted]) for name, blank in blanks.items()}


def _members(held: Held) -> Sequence[Held]:
    if isinstance(held, tuple):
        return held
    return [getattr(held, each.name) for each in fields(held)] if is_dataclass(held) else ()


def _rebuilt(held: Held, members: Sequence[Held]) -> Held:
    if isinstance(held, tuple):
        return getattr(held, "_make", tuple)(members)
    return replace(held, **{each.name: member for each, member in zip(fields(held), members, strict=True)})
