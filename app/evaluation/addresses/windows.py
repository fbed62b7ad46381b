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

    def combine(self, other: "Window", function: Callable[[Span, Span], Span]) -> "Window":
        return Window(
            function(self.base, other.base),
            tuple(map(function, self.shape, other.shape)),
            tuple(map(function, self.strides, other.strides)),
            tuple(map(function, self.start, other.start)),
        )

    def advanced(self, steps: Sequence[Span]) -> "Window":
        return replace(self, start=tuple(map(spans.add, self.start, steps)))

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
    if op.kind in ("tt.make_tensor_ptr", "tt.make_tensor_descriptor") and op.operands:
        base, *rest = op.operands
        rank = len(rest) // (3 if op.kind == "tt.make_tensor_ptr" else 2)
        start = rest[2 * rank :] if op.kind == "tt.make_tensor_ptr" else []
        return WindowParts(base, rest[:rank], rest[rank : 2 * rank], start)
    if op.kind.endswith("reinterpret_tensor_descriptor") and op.operands:
        return next(map(_tensor_map, filter(_creates_tensor_map, op.operands[0].uses)), None)
    return None


def _host_descriptor(value: Value, function: Op) -> WindowParts | None:
    """A descriptor argument is followed by its shape and its strides, as arguments of their own."""
    if function.kind != "tt.func" or value.type.kind != "tensordesc":
        return None
    rank = len(tile_type(value.type).shape)
    following = function.arguments[value.index + 1 : value.index + 1 + 2 * rank]
    if [each.type.text for each in following] != ["i32"] * rank + ["i64"] * rank:
        return None
    return WindowParts(value, following[:rank], following[rank:])


def _creates_tensor_map(op: Op) -> bool:
    return op.kind.endswith("tensormap_create") and len(op.operands) >= 5


def _tensor_map(op: Op) -> WindowParts:
    # ttng.tensormap_create %map, %base, [box], [shape], [strides but the innermost], [steps]: innermost first
    _, base, *rest = op.operands
    rank = (len(rest) + 1) // 4
    return WindowParts(base, rest[rank : 2 * rank][::-1], rest[2 * rank : 3 * rank - 1][::-1], (), True)
