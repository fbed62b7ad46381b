"""The formats that a program gave a dot's operands, which the types in TTGIR may no longer show."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from app.analysis.ir import ops_of
from app.core.kernel import Kernel
from parsers.mlir import Op, Value
from parsers.mlir.enums import SCALED_FORMATS
from parsers.mlir.regions import reachable

_PACKED = "e2m1"  # two to a byte
_UNPACKERS = ("ttg.fp4_to_fp", "amdg.scaled_upcast_fp4")
_FORMAT_ATTRIBUTES = {
    "lhs": ("a_elem_type", "a_type", "lhs_type"),
    "rhs": ("b_elem_type", "b_type", "rhs_type"),
}


class Formats(NamedTuple):
    left: str
    right: str

    def __str__(self) -> str:
        return self.left if self.left == self.right else f"{self.left} x {self.right}"


def stated_formats(dot: Op) -> Formats | None:
    """Those of a scaled dot: `lhs = e4m3 rhs = e2m1`, or numbers in the generic form."""
    words = dot.syntax.replace("=", " = ").replace(",", " ").split()
    found = []
    for keyword, attributes in _FORMAT_ATTRIBUTES.items():
        numbered = (
            SCALED_FORMATS.get(number) for number in map(dot.integer, attributes) if number is not None
        )
        written = (words[at + 2] for at, word in enumerate(words[:-2]) if word == keyword)
        found.append(next(numbered, None) or next(written, None))
    return Formats(found[0], found[1]) if found[0] and found[1] else None


def product_shape(dot: Op) -> tuple[int, int, int] | None:
    """M, N and K in elements. Packed operands may be packed along either dimension."""
    left, right = (value.type.shape[-2:] for value in dot.operands_as("a", "b"))
    if len(left) < 2 or len(right) < 2:
        return None
    formats, accumulator = stated_formats(dot), dot.operand("c")
    if formats is None or accumulator is None or min(sums := accumulator.type.shape[-2:], default=0) < 1:
        return left[0], right[1], left[1]
    return sums[0], sums[-1], math.prod(left) * (2 if formats.left == _PACKED else 1) // sums[0]


def emulated_formats(kernel: Kernel, dot: Op) -> Formats | None:
    """Where the compiler made a plain dot of a scaled one, by unpacking and scaling its operands first."""
    operands = dot.operands_as("a", "b")
    if stated_formats(dot) or (operands[0].type.scalar.bits or 0) < 16:
        return None
    written = kernel.memo("dots as written", lambda: _written_dots(kernel))
    candidates = {stated_formats(each) for each in written if each.stack == dot.stack}
    if len(candidates) == 1:
        formats = candidates.pop()
        return formats if formats and not all(each.endswith("16") for each in formats) else None
    unpackers = kernel.memo("fp4 unpackers", lambda: set(ops_of(kernel, *_UNPACKERS)))
    if not unpackers:
        return None
    makers = ((value.producer for value in reachable([each], _made_from)) for each in operands)
    unpacked = [not unpackers.isdisjoint(each) for each in makers]
    left, right = (
        _PACKED if is_packed else each.type.scalar.text
        for each, is_packed in zip(operands, unpacked, strict=True)
    )
    return Formats(left, right) if any(unpacked) else None


def _written_dots(kernel: Kernel) -> list[Op]:
    if not kernel.has("ttir") or "dot_scaled" not in kernel.text("ttir"):
        return []
    return [op for op in kernel.mlir("ttir").kernel_ops if op.has("dot")]


def _made_from(value: Value) -> Iterator[Value]:
    """Back through registers and buffers, as far as a load or another dot."""
    yield from value.sources
    if value.producer and not value.producer.has("dot", "reads"):
        yield from value.producer.operands
    if value.type.kind == "memdesc":
        yield from (stored for user in value.uses for stored in user.operands_as("value"))
