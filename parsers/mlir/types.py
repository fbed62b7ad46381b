"""Types, from their text."""

import re
from functools import lru_cache

from parsers.mlir.ir import UNKNOWN_TYPE, Type, TypeKind
from parsers.mlir.syntax import split_list

MAX_RANK = 16
_MAX_DEPTH = 8
_LONGEST_CACHED = 1000

_SCALAR = re.compile(r"index|(?:[su]?i|b?f|tf)\d+\w*")
# tensor<64x8xf32, #blocked>    !ttg.memdesc<...>    <64x32xf16, #shared, #smem> (prefix left out)
_PARAMETRIC = re.compile(r"(tensor|vector|memref|![\w.]+|)<(.*)>", re.DOTALL)
_EXTENTS = re.compile(r"(?:(?:\d++|\?)x)*+")
_KINDS: dict[str, TypeKind] = {
    "tensor": "tensor",
    "vector": "tensor",
    "memref": "memdesc",
    "!tt.memdesc": "memdesc",
    "!ttg.memdesc": "memdesc",
    "!triton_gpu.memdesc": "memdesc",
    "": "memdesc",
    "!tt.tensordesc": "tensordesc",
    "!tt.ptr": "pointer",
    "!llvm.ptr": "pointer",
}


def parse_type(text: str) -> Type:
    """Never fails: what it does not know has the kind "other"."""
    return _cached(text) if len(text) <= _LONGEST_CACHED else _parse(text, 0)


@lru_cache(maxsize=4096)
def _cached(text: str) -> Type:
    return _parse(text, 0)


def with_element(shaped: Type, element: Type) -> Type:
    """The same shape and encoding around another element. For a scalar, that is the element itself."""
    if shaped.kind != "tensor":
        return element
    extents = "".join("?x" if extent < 0 else f"{extent}x" for extent in shaped.shape)
    encoding = f", {shaped.encoding}" if shaped.encoding else ""
    return parse_type(f"{shaped.text.partition('<')[0]}<{extents}{element.text}{encoding}>")


def _parse(text: str, depth: int) -> Type:
    text = text.strip()
    if not text:
        return UNKNOWN_TYPE
    if _SCALAR.fullmatch(text):
        return Type(text, "scalar")
    if text == "!llvm.ptr":
        return Type(text, "pointer")
    parametric = _PARAMETRIC.fullmatch(text)
    kind = _KINDS.get(parametric[1]) if parametric and depth < _MAX_DEPTH else None
    parts = split_list(parametric[2]) if parametric and kind else []
    if kind is None or not parts:
        return Type(text, "other")
    if kind != "pointer":
        return _shaped(text, kind, parts, depth)
    if parts[0].isdigit():  # !llvm.ptr<1> names only an address space
        return Type(text, kind, parameters=tuple(parts))
    return Type(text, kind, element=_parse(parts[0], depth + 1), parameters=tuple(parts[1:]))


def _shaped(text: str, kind: TypeKind, parts: list[str], depth: int) -> Type:
    prefix = _EXTENTS.match(parts[0])
    end = prefix.end() if prefix else 0
    extents = parts[0][:end].split("x")[:-1]
    if len(extents) > MAX_RANK or any(len(extent) > 18 for extent in extents):
        return Type(text, "other")
    element = _parse(parts[0][end:], depth + 1)
    if kind == "tensordesc" and element.kind == "tensor":  # before 3.8 it wraps a whole tensor type
        return Type(text, kind, element.shape, element.element, element.encoding)
    shape = tuple(-1 if extent == "?" else int(extent) for extent in extents)
    return Type(text, kind, shape, element, parts[1] if len(parts) > 1 else None, tuple(parts[2:]))
