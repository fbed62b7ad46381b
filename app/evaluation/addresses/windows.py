"""Block pointers and tensor descriptors: a base, a shape and strides, through which tiles are read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.evaluation.addresses import spans
from app.evaluation.addresses.spans import Span, exact
from parsers.mlir.ir import Op, Type, Value


@dataclass(frozen=True, slots=True)
class Window:
    base: Span
    shape: tuple[Span, ...]
    strides: tuple[Span, ...]  # in bytes
    start: tuple[Span, ...] = ()  # where a block pointer stands

    @property
    def numbers(self) -> int:
        return sum(each.numbers for each in (self.base, *self.shape, *self.strides, *self.start))

    def combine(self, other: "Window", function: Callable[[Span, Span], Span]) -> "Window":
        return Window(
            function(self.base, other.base),
            tuple(map(function, self.shape, other.shape)),
            tuple(map(function, self.strides, other.strides)),
            tuple(map(function, self.start, other.start)),
        )

    def advanced(self, steps: Sequence[Span]) -> "Window":
        return replace(self, start=tuple(map(spans.add, self.start, steps)) if self.start else tuple(steps))

    def locate(self, indices: Sequence[Span], checked: Sequence[int]) -> tuple[Span, Span]:
        """The addresses at these indices, and which of them lie inside the shape along the checked axes."""
        address, inside = self.base, spans.TRUE
        for axis, index in enumerate(indices):
            address = spans.add(address, spans.multiply(index, self.strides[axis]))
            if axis in checked:
                within = spans.both(spans.less(exact(-1), index), spans.less(index, self.shape[axis]))
                inside = spans.both(inside, within)
        return address, inside


class WindowParts(NamedTuple):
    """The values that define a window, outermost axis first. A missing innermost stride is one element."""

    base: Value
    shape: Sequence[Value]
    strides: Sequence[Value]
    start: Sequence[Value] = ()
    strides_in_bytes: bool = False


def tile_type(window: Type) -> Type:
    """`tensor<64x32xf16>` for a block pointer or descriptor of that tile, however the release spells it."""
    while not window.shape and window.element is not None:
        window = window.element
    return window


def element_bytes(window: Type) -> int:
    return ((tile_type(window).bits or 8) + 7) // 8


def window_parts(value: Value) -> WindowParts | None:
    """How `value` is made, if it is a new window."""
    op = value.owner
    if op is None:
        return None
    if value.is_argument:
        return _host_descriptor(value, op)
    if op.has("descriptor_cast") and op.operands:
        return next((tensor_map_parts(use) for use in op.operands[0].uses if use.operand("base")), None)
    if "base" in op.row.operands and (base := op.operand("base")):
        return WindowParts(base, op.operands_as("shape"), op.operands_as("strides"), op.operands_as("start"))
    return None


def _host_descriptor(value: Value, function: Op) -> WindowParts | None:
    """A descriptor argument is followed by its shape and its strides, as arguments of their own."""
    if not function.has("function") or value.type.kind != "tensordesc":
        return None
    rank = len(tile_type(value.type).shape)
    following = function.arguments[value.index + 1 : value.index + 1 + 2 * rank]
    if [each.type.text for each in following] != ["i32"] * rank + ["i64"] * rank:
        return None
    return WindowParts(value, following[:rank], following[rank:])


def tensor_map_parts(op: Op) -> WindowParts:
    """A tensor map lists its axes innermost first."""
    shape, strides = op.operands_as("shape"), op.operands_as("strides")
    return WindowParts(op.operands_as("base")[0], shape[::-1], strides[::-1], (), True)
