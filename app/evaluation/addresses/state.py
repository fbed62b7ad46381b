"""The values of one evaluation, and how a single op without regions changes them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from app.core.budget import NUMBERS_PER_STEP, Budget, check_memory, current_budget
from app.evaluation.addresses import spans
from app.evaluation.addresses.flow import Flow
from app.evaluation.addresses.launch import Launch, Ramp
from app.evaluation.addresses.operations import OVERFLOWING, RULES, axis_of
from app.evaluation.addresses.sites import Site
from app.evaluation.addresses.spans import Array, Span, exact
from app.evaluation.addresses.windows import Window, WindowParts, element_bytes, window_parts
from parsers.mlir.ir import Block, Op, Value

Held: TypeAlias = Span | Window
MAX_TILE_ELEMENTS = 1 << 20  # Triton's own limit on a tensor
_SMALL_NUMBERS = 64
_MOST_FIXED = 1024  # values that outlive an evaluation, each of one step's numbers at most


@dataclass
class State:
    flow: Flow
    relevant: Mapping[Block, Sequence[Op]]  # the ops to run
    needed: set[Value]
    launch: Launch
    programs: Array
    corners_only: bool
    overflow: bool
    fixed: dict[Value, Held]  # what no launch changes; shared with later evaluations of this kind
    values: dict[Value, Held] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    budget: Budget = field(default_factory=current_budget)
    _large: dict[Value, int] = field(default_factory=dict)  # the bytes of the values that count as memory
    _held_bytes: int = 0

    def bind(self, value: Value, held: Held) -> None:
        self.values[value] = held
        if (numbers := held.numbers) > _SMALL_NUMBERS:
            self._held_bytes += 8 * numbers - self._large.get(value, 0)
            self._large[value] = 8 * numbers
            check_memory(self._held_bytes)
            self.budget.spend(numbers=numbers)

    def release(self, values: Iterable[Value]) -> None:
        for value in values:
            if value in self._large:
                self._held_bytes -= self._large.pop(value)
                del self.values[value]

    def bind_arguments(self, entry: Op) -> None:
        for position, argument in enumerate(entry.arguments):
            self.names[position] = argument.source_name or argument.name.lstrip("%")
            if argument.type.kind in ("pointer", "tensordesc"):
                self.values[argument] = exact(0, frozenset([position]))
            elif position in self.launch.varied:
                self.values[argument] = exact(self.launch.varied[position])
            elif position in self.launch.scalars:
                self.values[argument] = exact(self.launch.scalars[position])
        for argument in entry.arguments:
            if parts := window_parts(argument):
                self.values[argument] = self._window(argument, parts)

    def held(self, value: Value) -> Held:
        found = self.values.get(value)
        return found or spans.unknown(f"depends on {value.name}, whose value is not known", value.type.bits)

    def span(self, value: Value) -> Span:
        found = self.held(value)
        return found if isinstance(found, Span) else spans.unknown("goes through a descriptor")

    def compute(self, op: Op) -> None:
        result = op.result
        if result in self.fixed:
            self.bind(result, self.fixed[result])
            return
        computed: Held | None
        try:
            computed = self._computed(op, result) if result and len(op.results) == 1 else None
        except (
            ValueError,
            TypeError,
            IndexError,
            OverflowError,
        ):  # damaged IR, or a reshape of a tile's corners
            computed = None
        if computed and result:
            self.bind(result, computed)
            has_room = computed.numbers <= NUMBERS_PER_STEP and len(self.fixed) < _MOST_FIXED
            if has_room and not op.has("grid") and all(each in self.fixed for each in op.operands):
                self.fixed[result] = computed
            return
        doubt = f"depends on {op.name} on line {op.line}, which is not evaluated"
        self.values.update((each, spans.unknown(doubt, each.type.bits)) for each in op.results)

    def _computed(self, op: Op, result: Value) -> Held | None:
        if (size := result.type.size) > MAX_TILE_ELEMENTS:
            return None
        if rule := RULES.get(op.kind):
            if not op.regions and any(each.type.size > size for each in op.operands):
                return None  # damaged IR: only a reduction makes a tile smaller
            span = rule(op, *map(self.span, op.operands))
            if span and span.is_exact and result.type.is_float:
                return exact(span.low.astype(np.float64 if result.type.bits == 64 else np.float32))
            wraps = span and op.kind in OVERFLOWING and (self.overflow or result.type.bits == 1)
            return spans.wrap(span, result.type.bits or 64) if span and wraps else span
        if op.kind == "tt.get_program_id":
            return exact(self.programs[:, axis_of(op)])
        if op.kind == "tt.get_num_programs":
            return exact(self.launch.grid[axis_of(op)])
        if op.kind == "tt.make_range":
            return spans.add(exact(op.integer("start") or 0), self._range(result.type.size, 0))
        if (moved := op.operand("window")) and isinstance(window := self.held(moved), Window):
            steps = op.operands_as("steps", "add_offsets")
            if op.operand("set_bounds") or (op.operand("add_offsets") and not op.attribute("clamp_bounds")):
                return spans.unknown(f"has its bounds set on line {op.line}", None, window.base.buffers)
            return window.advanced([self.span(step) for step in steps]) if steps else window
        parts = window_parts(result)
        return self._window(result, parts) if parts else None

    def _range(self, length: int, axis: int) -> Span:
        steps = np.array([0, length - 1]) if self.corners_only and length > 2 else np.arange(length)
        return exact(steps.reshape((1,) * (axis + 1) + (-1,)))

    def _window(self, value: Value, parts: WindowParts) -> Window:
        element = exact(element_bytes(value.type))
        unit = exact(1) if parts.strides_in_bytes else element
        strides = [spans.multiply(self.span(stride), unit) for stride in parts.strides]
        strides += [element] * (len(parts.shape) - len(strides))
        shape, start = tuple(map(self.span, parts.shape)), tuple(map(self.span, parts.start))
        return Window(self.span(parts.base), shape, tuple(strides), start)

    def locate(self, site: Site) -> tuple[Span, Span]:
        """The addresses that a site touches now, and its mask."""
        mask = self.span(site.mask) if site.mask else spans.TRUE
        pointer = self.held(site.pointer)
        indices = [self.span(index) for index in site.indices]
        try:
            if isinstance(pointer, Window):
                start = [*indices, *pointer.start[len(indices) :]]
                address, inside = self._through_window(site, pointer, start)
                mask = spans.both(mask, inside)
            elif site.form != "pointers":
                address = spans.unknown(pointer.doubt or "goes through a descriptor", None, pointer.buffers)
            elif indices:
                address = spans.add(pointer, spans.multiply(indices[0], exact(site.element_bytes)))
            else:
                address = pointer
            self._check_shapes(site, address, mask)
        except (ValueError, IndexError):
            doubt = f"cannot be evaluated: the shapes on line {site.op.line} do not agree"
            return spans.unknown(doubt), spans.unknown(doubt, 1)
        return address, mask

    def _check_shapes(self, site: Site, address: Span, mask: Span) -> None:
        tile = tuple(min(length, 2) for length in site.shape) if self.corners_only else site.shape
        for shape in (address.low.shape[1:], mask.low.shape[1:]):
            fits = all(length in (1, whole) for length, whole in zip(shape, tile, strict=False))
            if not fits or len(shape) > len(tile) or math.prod(tile) > MAX_TILE_ELEMENTS:
                raise ValueError

    def _through_window(self, site: Site, window: Window, start: list[Span]) -> tuple[Span, Span]:
        if len(start) != len(site.shape) or math.prod(site.shape) > MAX_TILE_ELEMENTS:
            raise ValueError
        indices = [
            first if first.low.ndim > 1 else spans.add(first, self._range(length, axis))
            for axis, (first, length) in enumerate(zip(start, site.shape, strict=True))
        ]
        return window.locate(indices, site.checked_axes)

    def load(self, site: Site) -> None:
        """Give a loaded value what its buffer is said to hold."""
        result = site.op.result
        if result is None or result not in self.needed:
            return
        pointer = self.held(site.pointer)
        buffers = sorted((pointer.base if isinstance(pointer, Window) else pointer).buffers)
        doubt = f"depends on values loaded from {', '.join(self.names[each] for each in buffers) or 'memory'}"
        ranges = [self.launch.contents.get(each) for each in buffers]
        known = [each for each in ranges if each]
        if not known or len(known) < len(ranges) or site.kind != "load" or result.type.is_float:
            self.values[result] = spans.unknown(doubt, result.type.bits)
            return
        other = site.op.operand("other")
        if len(known) == 1 and isinstance(known[0], Ramp):
            address, mask = self.locate(site)
            loaded = _from_ramp(known[0], address, site.element_bytes)
            loaded = spans.select(mask, loaded, self.span(other) if other else exact(0))
        else:
            loaded = spans.between(min(each[0] for each in known), max(each[1] for each in known), doubt)
            if site.mask and other:
                loaded = spans.select(self.span(site.mask), loaded, self.span(other))
        self.bind(result, loaded)


def _from_ramp(ramp: Ramp, address: Span, element: int) -> Span:
    if not ramp.step:
        return exact(ramp.low)
    if address.is_exact:
        return exact(ramp.at(address.low.astype(np.int64) // element))
    low, high = (ramp.low + np.floor(end / element) * ramp.step for end in (address.low, address.high))
    rises = (low >= ramp.low) & (high <= ramp.high)
    return spans.between(np.where(rises, low, ramp.low), np.where(rises, high, ramp.high), address.doubt)
