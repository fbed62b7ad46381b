"""The listener that follows one value of one program."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from app.core.kernel import Kernel
from app.interpreter import Access, Frame, Listener, StopRun
from app.interpreter.values import Held
from app.running.values.route import Route
from app.running.values.snapshots import Snapshot, Unknowns, snapshot_of
from parsers.mlir import Block, Op
from parsers.mlir.regions import CONTROL

Passes: TypeAlias = tuple[int, ...]

_KEPT_BYTES = 16 << 20  # of the passes next to the one asked for, which are the likeliest to be asked next
_COUNTING_SECONDS = 1.0  # spent on the rest of its loops, once the value is found


@dataclass
class Trace:
    """What one program did on its way to one value."""

    # By a gate's index and the passes in which it was entered: a counted loop's variable, or None.
    entered: dict[tuple[int, Passes], int | None] = field(default_factory=dict)
    computed: list[Passes] = field(default_factory=list)
    snapshots: dict[Passes, Snapshot] = field(default_factory=dict)  # of some of those
    first_nan: Passes | None = None
    stray_read: Op | None = None  # the first load from outside a buffer
    is_whole: bool = False  # the program has gone past the last place where it could compute the value
    failure: str | None = None  # what ended the run before that

    def find(self, asked: Passes) -> Passes | None:
        return next((each for each in self.computed if each[: len(asked)] == asked), None)

    def answers(self, asked: Passes) -> bool:
        found = self.find(asked)
        return self.is_whole if found is None else found in self.snapshots


class Watch(Listener):
    """Stops the run once the value can come no more or, if `to_the_end`, when its program ends."""

    def __init__(
        self, kernel: Kernel, route: Route, program: int, asked: Passes, *, to_the_end: bool
    ) -> None:
        self.trace = Trace()
        self.undefined = Unknowns(kernel)  # must hear each event before this listener does
        self._route, self._program, self._asked, self._to_the_end = route, program, asked, to_the_end
        self._op, self._value = route.subject
        self._is_argument = self._value.is_argument and not route.subject.is_operand
        # Other operands are taken after the op, with its mask and with what it wrote to a buffer.
        self._is_taken_before = route.subject.is_operand and self._op.has(*CONTROL)
        self._outermost = route.gates[0].op if route.gates else self._op
        self._gates = {gate.region.blocks[0]: index for index, gate in enumerate(route.gates)}
        self._access: tuple[Access, int] | None = None  # the op's own, with the program's row in it
        self._kept_bytes = 0
        self._found: Passes | None = None
        self._deadline = math.inf

    def wants(self, op: Op) -> bool:
        return op is self._op or op is self._outermost

    def enter_block(self, frame: Frame, block: Block) -> None:
        if time.monotonic() > self._deadline:
            raise StopRun
        index = self._gates.get(block)
        is_defined_here = self._is_argument and self._value in block.arguments
        if (index is None and not is_defined_here) or (row := self._row(frame)) is None:
            return
        if index is not None and frame.calls == (gate := self._route.gates[index]).calls:
            counter = frame.full(frame[block.arguments[0]], ())[row] if gate.op.operand("step") else None
            self.trace.entered[index, _passes(frame)] = None if counter is None else int(counter)
        if is_defined_here:
            self._take(frame)
            if self._outermost.has("function") and block is self._outermost.regions[0].blocks[0]:
                self._leave()

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        if op is self._op and self._is_taken_before:
            self._take(frame)

    def access(self, frame: Frame, access: Access) -> None:
        is_stray = access.kind != "store" and access.outside is not None
        if (access.op is not self._op and not is_stray) or (row := self._row(frame)) is None:
            return
        if is_stray and access.outside is not None and access.outside[row].any() and self._found is None:
            self.trace.stray_read = self.trace.stray_read or access.op
        if access.op is self._op and frame.calls == self._route.calls:
            self._access = access, row

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        if self._row(frame) is None:
            return
        if op is self._op and not self._is_taken_before and not self._is_argument:
            self._take(frame)
        if op is self._outermost and not frame.calls:
            self._leave()

    def end_batch(self, frame: Frame) -> None:
        if self._row(frame) is not None:
            self.trace.is_whole = True
            raise StopRun

    def _row(self, frame: Frame) -> int | None:
        rows = np.flatnonzero(frame.programs == self._program)
        return int(rows[0]) if len(rows) else None

    def _take(self, frame: Frame) -> None:
        trace, passes = self.trace, _passes(frame)
        if (row := self._row(frame)) is None or frame.calls != self._route.calls:
            return
        if trace.computed[-1:] == [passes]:  # a jump back between blocks, which has no passes to tell apart
            return
        snapshot = trace.snapshots[passes] = snapshot_of(frame, self._value, row, self.undefined)
        if self._access and self._value is not self._op.operand("mask"):
            snapshot.note_access(*self._access, is_result=self._value in self._op.results)
        self._access = None
        trace.computed.append(passes)
        if trace.first_nan is None and snapshot.has_nan:
            trace.first_nan = passes
        self._kept_bytes += snapshot.weight
        self._keep_few(passes)

    def _keep_few(self, passes: Passes) -> None:
        """Up to half of the room is for passes before the one asked for."""
        trace = self.trace
        if self._found is None:
            while self._kept_bytes > _KEPT_BYTES // 2 and len(trace.snapshots) > 1:
                self._drop(next(iter(trace.snapshots)))
            if passes[: len(self._asked)] == self._asked:
                self._deadline, self._found = time.monotonic() + _COUNTING_SECONDS, passes
        elif self._kept_bytes > _KEPT_BYTES:
            self._drop(passes)

    def _drop(self, passes: Passes) -> None:
        self._kept_bytes -= self.trace.snapshots.pop(passes).weight

    def _leave(self) -> None:
        self.trace.is_whole = True
        if not self._to_the_end:
            raise StopRun


def _passes(frame: Frame) -> Passes:
    return tuple(number for _, number in frame.passes)
