"""The formats and the order in memory that a program gave a dot's operands, which its types may not show."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from app.analysis.accesses import laid_out
from app.analysis.ir import ops_of
from app.core.kernel import Kernel
from app.evaluation.addresses.sites import Site, site_of
from parsers.mlir import Module, Op, Value
from parsers.mlir.enums import SCALED_FORMATS
from parsers.mlir.regions import reachable

_PACKED = "e2m1"  # two to a byte
_BLOCKED = re.compile(r"#\w+\.blocked<\{sizePerThread = \[([\d, ]+)\].*?\border = \[(\d)")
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
    unpackers = kernel.memo("fp4 unpackers", lambda: set(ops_of(kernel, "unpacks")))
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


def strided_load(module: Module, operand: Value, k_axis: int) -> Op | None:
    """The load that an operand comes from unchanged, if its memory is contiguous along M or N, and not K.

    Axes count from the end, as a ring of buffers has one more in front.
    """

    def earlier(held: tuple[Value, int]) -> Iterator[tuple[Value, int]]:
        value, axis = held
        op = value.producer
        yield from ((each, axis) for each in value.sources)
        if op and op.operands and op.kind.endswith("trans"):
            order = op.integers("order") or [1, 0]
            if len(order) >= -axis:
                yield op.operands[0], order[axis] - len(order)
        elif op and op.operands and (op.has("moves", "slice") or op.kind == "tt.bitcast"):
            yield op.operands[0], axis
        elif op and op.has("allocates", "copy"):
            yield from ((stored, axis) for each in _fillers(value) for stored in each.operands_as("value"))

    for value, axis in reachable([(operand, k_axis)], earlier):
        op = value.producer
        for load in _fillers(value) if op and op.has("allocates") else [op]:
            site = site_of(load) if load and load.has("reads") else None
            if site and site.element_bytes == 1 and _contiguous_axis(module, site) not in (None, axis):
                return load
    return None


def _fillers(buffer: Value) -> list[Op]:
    """The ops that write into a buffer or into a slot of it."""

    def views(value: Value) -> list[Value]:
        slices = (op for op in value.uses if op.has("slice"))
        return [*value.receivers, *(each for op in slices for each in op.results)]

    return [op for each in reachable([buffer], views) for op in each.uses if op.has("reads", "local_store")]


def _contiguous_axis(module: Module, site: Site) -> int | None:
    """Triton lays a load out along its contiguous axis. Where it knows of none, a thread gets one element."""
    if site.form == "descriptor":
        return -1
    layout = _BLOCKED.match(module.resolve(laid_out(site).type.encoding or ""))
    if layout is None:
        return None
    sizes, axis = layout[1].split(", "), int(layout[2])
    return axis - len(sizes) if axis < len(sizes) and sizes[axis] != "1" else None
