"""What a run watches besides bugs: the clock, the room below the buffers, and who writes each element."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.interpreter import Access, Frame, Listener, StopRun
from app.launches import BufferPlan
from app.launches.plan import MAX_PROGRAMS
from app.running.cpu.child import report_step
from parsers.dtypes import item_bytes
from parsers.mlir import Block, Op

_SETTLED_SECONDS = 1.0  # by then, the cost of the first batch no longer rules the pace
_STEP_SECONDS = 0.5
_PROGRAM_BITS = MAX_PROGRAMS.bit_length()


class Pace(Listener):
    """Stops a run at its time limit, or as soon as its pace shows that it would outlast the patience."""

    def __init__(self, programs: int, limit: float, patience: float) -> None:
        self._programs, self._limit, self._patience = programs, limit, patience
        self._start = self._reported = time.monotonic()
        self._worked = time.thread_time()
        self.done = 0
        self.projected: float | None = None  # seconds for all programs, if that stopped it
        self.late: tuple[Op, int] | None = None  # the loop and the pass in which time ran out

    def wants(self, op: Op) -> bool:
        return False

    def start_batch(self, frame: Frame) -> None:
        now = time.monotonic()
        # Patience is for work, so that a busy machine does not cut a run short. The limit is by the clock.
        spent, worked = now - self._start, time.thread_time() - self._worked
        for seconds, most in ((spent, self._limit), (worked, self._patience)):
            is_settled = self.done and (worked > _SETTLED_SECONDS or seconds > most)
            if is_settled and (projected := seconds * self._programs / self.done) > most:
                self.projected = projected
                raise StopRun
        if now > self._reported + _STEP_SECONDS:
            self._reported = now
            report_step(f"Running program {self.done:,} of {self._programs:,}")

    def end_batch(self, frame: Frame) -> None:
        self.done += frame.count

    def enter_block(self, frame: Frame, block: Block) -> None:
        if frame.passes and time.monotonic() > self._start + self._limit:
            self.late = max(frame.passes, key=lambda each: each[1])
            raise StopRun


class Below(Listener):
    """The first access to the room that a plan leaves below a buffer."""

    def __init__(self, buffers: Mapping[str, BufferPlan]) -> None:
        self._rooms = {name: each.bytes_before for name, each in buffers.items() if each.bytes_before}
        self.ops: dict[str, Op] = {}

    def wants(self, op: Op) -> bool:
        return False

    def access(self, frame: Frame, access: Access) -> None:
        for buffer, index, _ in access.parts if self._rooms else ():
            if np.any(index * access.size < self._rooms.get(buffer.name, 0)):
                self.ops.setdefault(buffer.name, access.op)
                del self._rooms[buffer.name]


class Writers(Listener):
    """Which elements were written and, if `names_them`, by what."""

    def __init__(self, buffers: Mapping[str, BufferPlan], *, names_them: bool) -> None:
        self._buffers = {name: each for name, each in buffers.items() if each.is_written}
        self._ops: dict[Op, int] = {}
        # 0 where nothing wrote; else the op's number above the program's.
        self._marks: dict[str, NDArray[Any]] = {
            name: np.zeros(
                (each.bytes_before + (each.bytes or 0)) // item_bytes(each.element),
                np.int64 if names_them else np.bool_,
            )
            for name, each in self._buffers.items()
        }
        self._names_them = names_them

    def wants(self, op: Op) -> bool:
        return False

    def access(self, frame: Frame, access: Access) -> None:
        if access.kind == "load":
            return
        mark: Any = True
        if self._names_them:
            number = self._ops.setdefault(access.op, len(self._ops) + 1)
            rows = frame.programs.reshape(-1, *[1] * (access.addresses.ndim - 1))
            mark = np.broadcast_to(rows + (number << _PROGRAM_BITS), access.addresses.shape)
        for buffer, index, chosen in access.parts:
            if (marks := self._marks.get(buffer.name)) is None:
                continue
            own = mark[chosen] if self._names_them and chosen is not None else mark
            width = item_bytes(self._buffers[buffer.name].element)
            if width == access.size:
                marks[index] = own
            else:  # through a pointer of another type
                for byte in range(0, access.size, width):
                    marks[(index * access.size + byte) // width] = own

    def _own(self, name: str) -> NDArray[Any]:
        buffer = self._buffers[name]
        return self._marks[name][buffer.bytes_before // item_bytes(buffer.element) :]

    def unwritten(self, name: str) -> NDArray[np.bool_]:
        return ~self._own(name).astype(bool, copy=False)

    def last(self, name: str, position: int) -> tuple[Op, int] | None:
        """The op, and the program's number."""
        number, program = divmod(int(self._own(name)[position]), 1 << _PROGRAM_BITS)
        return (list(self._ops)[number - 1], program) if number else None
