"""Which slot of which shared-memory ring a value names, in each pass of a loop."""

from typing import NamedTuple

from app.evaluation.addresses.operations import RULES
from app.evaluation.addresses.spans import Span, exact
from parsers.mlir import Op, Value

_LONGEST_CHAIN = 150  # of values that are made from each other


class Slot(NamedTuple):
    ring: Value  # the allocation
    number: int | None = None  # None: all of it, or a slot that cannot be told

    @property
    def depth(self) -> int:
        """How many tiles the allocation holds."""
        return self.ring.type.shape[0] if len(self.ring.type.shape) > 2 else 1

    def may_be(self, other: "Slot") -> bool:
        numbers = (self.number, other.number)
        return self.ring is other.ring and (None in numbers or self.number == other.number)


class Rings:
    """Runs the few integer ops that turn a loop's rings, from the loop's first pass on."""

    def __init__(self, loop: Op) -> None:
        self._loop = loop
        self._numbers: dict[tuple[Value, int], Span | None] = {}

    def slot(self, value: Value, turn: int) -> Slot:
        """`turn` counts the passes from 0."""
        number = None
        for _ in range(_LONGEST_CHAIN):
            if value.sources:
                value, turn = self._source(value, turn)
                continue
            op = value.producer
            viewed = self._viewed(op, value) if op else None
            if op is None or viewed is None:
                break
            if op.has("slice") and op.operands[1:]:  # the view nearest to the allocation picks the slot
                number = self.number(op.operands[1], turn)
            value = viewed
        return Slot(value, number)

    def number(self, value: Value, turn: int) -> int | None:
        span = self._span(value, turn, _LONGEST_CHAIN)
        return int(span.low.item()) if span and span.is_exact and span.low.size == 1 else None

    @staticmethod
    def _viewed(op: Op, value: Value) -> Value | None:
        if op.has("wgmma_wait"):  # it hands on the buffers of the dots that it waits for
            return op.operands[value.index] if value.index < len(op.operands) else None
        return op.operand("buffer") or (op.operands[0] if op.kind == "tt.trans" and op.operands else None)

    def _source(self, value: Value, turn: int) -> tuple[Value, int]:
        if value.is_argument and value.owner is self._loop and turn > 0:
            return value.sources[-1], turn - 1
        return value.sources[0], turn

    def _span(self, value: Value, turn: int, patience: int) -> Span | None:
        if (value, turn) not in self._numbers:
            is_wanted = patience and value.type.kind == "scalar"
            self._numbers[value, turn] = self._compute(value, turn, patience - 1) if is_wanted else None
        return self._numbers[value, turn]

    def _compute(self, value: Value, turn: int, patience: int) -> Span | None:
        op = value.owner
        if op is None:
            return None
        if value.is_argument and value.sources:
            return self._span(*self._source(value, turn), patience)
        if value.is_argument:
            bounds = [self._span(each, 0, patience) for each in op.operands_as("lower", "step")]
            if len(bounds) != 2 or bounds[0] is None or bounds[1] is None:
                return None
            return exact(bounds[0].low + bounds[1].low * (turn if op is self._loop else 0))
        if op.kind not in RULES or not (op.has("elementwise") or value.constant is not None):
            return None
        operands = [self._span(each, turn, patience) for each in op.operands]
        try:
            return RULES[op.kind](op, *operands) if all(operands) else None
        except TypeError:  # damaged IR, with another number of operands
            return None
