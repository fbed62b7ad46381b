"""One launch in the child process, with its checks and its outputs."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app.core.wording import counted
from app.interpreter import HangError, RefusedError
from app.interpreter.checks import Checks, FirstNan, Problem
from app.linking.places import place_at
from app.running import arrays
from app.running.cpu.caveats import proposed_arguments
from app.running.cpu.launch import CpuLaunch
from app.running.cpu.listeners import Below, Pace, Writers
from app.running.outputs import Captured
from app.running.results import Fault, OutputCheck, Writer
from parsers.dtypes import item_bytes
from parsers.mlir import Op

_LAST_PROGRAMS = 4
_MORE_TIME = "Use smaller sizes, or a higher time limit (--time-limit, TRITONSCOPE_CPU_SECONDS)."


@dataclass(frozen=True)
class Terms:
    checks: bool
    seconds: float
    patience: float  # a launch that would take longer runs in part
    compares: bool


class Execution:
    def __init__(self, launch: CpuLaunch, terms: Terms) -> None:
        self.launch, self._terms = launch, terms
        self.programs, self.programs_run = math.prod(launch.grid), 0
        self.problems: list[Problem] = []
        self.first_nan: FirstNan | None = None
        self.printed = ""
        self.unchecked: dict[str, None] = {}
        self.remarks: dict[str, None] = {}
        self.skipped: tuple[int, int] | None = None
        self.stopped: Fault | None = None  # why not all of it ran
        self.refused: Op | None = None
        self.is_sample = False  # cut short, although all of it would fit in the time limit
        self._contents = launch.contents()
        self._writers = Writers(launch.plan.buffers, names_them=terms.compares)
        self._below = Below(launch.plan.buffers)
        try:
            self._run_what_time_allows()
        except (RefusedError, HangError) as error:
            place = place_at(launch.kernel, launch.stage, error.op.line)
            message = str(error) + f" That is at {place.source}." * bool(place.source)
            kind = "hang" if isinstance(error, HangError) else "unsupported"
            self.stopped = Fault.model_validate({"kind": kind, "message": message, "places": [place]})
            self.refused = error.op if kind == "unsupported" else None
        self.below = {
            name: place_at(launch.kernel, launch.stage, op.line) for name, op in self._below.ops.items()
        }

    def _run_what_time_allows(self) -> None:
        terms = self._terms
        pace = Pace(self.programs, terms.seconds, terms.patience)
        was_stopped = self._run(pace, None)
        if pace.late:
            self.stopped, self.skipped = self._late(*pace.late), (pace.done, self.programs)
        elif pace.projected:
            ran = f"the first {pace.done:,}"
            # Masks matter most at the end of the grid. Those programs may wait for ones that have not run.
            last = range(max(pace.done, self.programs - _LAST_PROGRAMS), self.programs)
            self.skipped = pace.done, last.start
            with suppress(HangError):
                if not self._run(Pace(len(last), terms.seconds, math.inf), last):
                    ran += f" and the last {len(last):,}"
            self.is_sample = pace.projected <= terms.seconds and self.programs_run < self.programs
            advice = "Run it at full size (--full-size) for the rest." if self.is_sample else _MORE_TIME
            message = (
                f"Of {counted(self.programs, 'program')}, only {ran} ran: all would take about "
                f"{pace.projected:,.0f} seconds. {advice}"
            )
            self.stopped = (
                Fault(kind="timeout", message=message) if self.programs_run < self.programs else None
            )
        elif was_stopped:
            self.stopped = Fault(kind="assert", message="The run ended at a problem, as a GPU's does.")

    def _run(self, pace: Pace, programs: range | None) -> bool:
        """Whether a listener stopped it."""
        launch = self.launch
        checks = (
            Checks(launch.kernel, launch.stage, proposed_arguments(launch.plan))
            if self._terms.checks
            else None
        )
        listeners = [pace, self._writers, *((self._below, *checks.listeners) if checks else ())]
        try:
            outcome = self.launch.run(self._contents, listeners, programs)
        finally:
            self.programs_run += pace.done
            if checks:
                known = {(each.kind, each.place) for each in self.problems}
                self.problems += [each for each in checks.problems if (each.kind, each.place) not in known]
                self.first_nan = self.first_nan or checks.first_nan
                self.unchecked |= dict.fromkeys(checks.notes)
                self.remarks |= dict.fromkeys(checks.remarks)
        self.printed += "".join(f"{line}\n" for line in outcome.printed)
        return outcome.stopped

    def _late(self, loop: Op, number: int) -> Fault:
        place = place_at(self.launch.kernel, self.launch.stage, loop.line)
        message = (
            f"The time limit of {self._terms.seconds:g} seconds ran out in pass {number:,} of the loop "
            f"at {place}, with {self.programs_run:,} of {counted(self.programs, 'program')} done. "
            f"That loop may never end. If it does: {_MORE_TIME[0].lower()}{_MORE_TIME[1:]}"
        )
        return Fault(kind="timeout", message=message, places=(place,))

    def outputs(self) -> dict[str, Captured]:
        captured = {}
        for name, buffer in self.launch.plan.buffers.items():
            if buffer.is_written:
                values = self._contents[name][buffer.bytes_before // item_bytes(buffer.element) :]
                unwritten = self._writers.unwritten(name) if buffer.role == "output" else None
                captured[name] = Captured(
                    buffer.element, values, arrays.shaped(values, buffer).shape, unwritten
                )
        return captured

    def with_writers(self, check: OutputCheck) -> OutputCheck:
        """Names what wrote each output's first wrong element."""
        outputs = dict(check.outputs)
        for name, difference in check.outputs.items():
            wrong = difference.first_wrong
            if wrong and (last := self._writers.last(name, wrong.position)):
                z, y, x = map(int, np.unravel_index(last[1], self.launch.grid[::-1]))
                place = place_at(self.launch.kernel, self.launch.stage, last[0].line)
                outputs[name] = difference.model_copy(
                    update={"writer": Writer(place=place, program=(x, y, z))}
                )
        return check.model_copy(update={"outputs": outputs})
