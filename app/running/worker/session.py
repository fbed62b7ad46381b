"""One run: fill the buffers, launch and check, then time."""

import ctypes
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.running import arrays, outputs
from app.running.outputs import Captured, bits
from app.running.results import Output
from app.running.rounding import compare_builds
from app.running.tasks import STEP_FILE, Outcome, RunFailure, Task, input_file, output_file
from app.running.worker.driver import DriverError, call, cuda
from app.running.worker.flush import FLUSH_BYTES
from app.running.worker.launching import LoadedProgram
from app.running.worker.memory import GuardedBuffer
from app.running.worker.stopwatch import Stopwatch
from parsers.dtypes import numpy_dtype

_UNWRITTEN_BYTE = 0xA5


class StoppedError(Exception):
    def __init__(self, failure: RunFailure) -> None:
        self.failure = failure


class Session:
    _task: Task
    _folder: Path

    def __init__(self) -> None:
        self.current = 0  # the program to blame for a fault
        self._buffers: dict[str, GuardedBuffer] = {}
        self._initial: dict[str, NDArray[Any] | int] = {}

    def run(self, task: Task, folder: Path) -> Outcome:
        self._task, self._folder = task, folder
        self._set_up()
        captured = []
        for number, program in enumerate(self._task.programs):
            self.current = number
            self._step("Launching the other kernel" if self.current else "Launching")
            loaded = LoadedProgram(program, self._folder, self._buffers)
            if self._task.purpose == "run":
                captured.append(self._capture(loaded))
                continue
            self._restore("output", "in-place")
            self._launch_guarded(loaded)
            _silence_prints()
            if self._task.purpose == "profile":
                self._profile(loaded)
        if self._task.purpose == "profile":
            return Outcome()
        self._step("Timing")
        self.current = 0
        samples = Stopwatch(task, self._buffers, self._wait).samples(task.programs, folder)
        if not captured:
            return Outcome(samples_us=samples)
        self._step("Reading the outputs")
        differences = {
            name: compare_builds(captured[0][name], theirs, task.tolerance, task.inner_epsilon)
            for other in captured[1:]
            for name, theirs in other.items()
        }
        return Outcome(samples_us=samples, outputs=self._keep(captured[0]), differences=differences)

    def _set_up(self) -> None:
        self._step("Filling the buffers")
        call(cuda.cuInit, 0)
        device = call(cuda.cuDeviceGet, self._task.gpu_index)
        call(cuda.cuCtxSetCurrent, call(cuda.cuDevicePrimaryCtxRetain, device))
        self._allocate(device)
        self._fill()

    def _step(self, description: str) -> None:
        (self._folder / STEP_FILE).write_text(description)

    def _allocate(self, device: Any) -> None:
        plans = self._task.buffers
        copies = sum(plan.bytes or 0 for plan in plans.values() if plan.role == "in-place")
        needed = sum((plan.bytes or 0) + plan.bytes_before for plan in plans.values()) + copies + FLUSH_BYTES
        free, total = call(cuda.cuMemGetInfo)
        if needed > free:
            detail = (
                f"it needs {needed / 2**30:,.1f} GiB, and {free / 2**30:.1f} of {total / 2**30:.1f} are free"
            )
            raise StoppedError(RunFailure(kind="memory", detail=detail))
        for position, (name, plan) in enumerate(plans.items()):
            self._buffers[name] = GuardedBuffer(device, name, position, plan.bytes or 0, plan.bytes_before)

    def _fill(self) -> None:
        for position, (name, plan) in enumerate(self._task.buffers.items()):
            buffer, file = self._buffers[name], self._folder / input_file(position)
            if plan.fill == "zeros":
                self._initial[name] = 0
                buffer.fill(0)
                continue
            given = file.read_bytes() if plan.fill == "file" else None
            contents = arrays.initial_contents(name, plan, self._task.seed, given)
            buffer.upload(contents)
            if plan.is_written:
                self._initial[name] = bits(contents)
                buffer.save()

    def _wait(self, launches: int = 1) -> None:
        deadline = time.monotonic() + self._task.launch_seconds * launches
        while (status := cuda.cuStreamQuery(0)[0]) == cuda.CUresult.CUDA_ERROR_NOT_READY:
            if time.monotonic() > deadline:
                raise StoppedError(RunFailure(kind="timeout", program=self.current))
            time.sleep(0.0005)
        try:
            call(cuda.cuCtxSynchronize)  # this is what hands over a kernel's prints and asserts
        except DriverError:
            if status == cuda.CUresult.CUDA_SUCCESS:
                raise
        if status != cuda.CUresult.CUDA_SUCCESS:
            raise DriverError("The kernel", status)

    def _profile(self, program: LoadedProgram) -> None:
        """The profiler is off but for this launch, which it repeats, each time from cold caches."""
        self._step("Profiling")
        self._restore("output", "in-place")
        call(cuda.cuCtxSynchronize)
        call(cuda.cuProfilerStart)
        program.launch()
        self._wait()
        call(cuda.cuProfilerStop)

    def _launch_guarded(self, program: LoadedProgram) -> None:
        program.launch()
        self._wait()
        if breaches := [breach for buffer in self._buffers.values() for breach in buffer.breaches()]:
            raise StoppedError(
                RunFailure(kind="out-of-bounds", program=self.current, breaches=tuple(breaches))
            )

    def _launch_once(self, program: LoadedProgram) -> dict[str, NDArray[Any]]:
        self._launch_guarded(program)
        written = {name: plan for name, plan in self._task.buffers.items() if plan.is_written}
        return {
            name: self._buffers[name].download().view(numpy_dtype(plan.element))
            for name, plan in written.items()
        }

    def _launch_over_marks(self, program: LoadedProgram) -> dict[str, NDArray[Any]]:
        self._restore("in-place")
        for name, plan in self._task.buffers.items():
            if plan.role == "output":
                self._buffers[name].fill(_UNWRITTEN_BYTE)
        return self._launch_once(program)

    def _capture(self, program: LoadedProgram) -> dict[str, Captured]:
        """Launches twice, over different contents. An element that keeps both was not written."""
        self._restore("output", "in-place")
        results = self._launch_once(program)
        _silence_prints()
        captured = {}
        for name, again in self._launch_over_marks(program).items():
            plan, values = self._task.buffers[name], results[name]
            same, unwritten = bits(values) == bits(again), None
            if plan.role == "output":
                marker = bits(np.full(again.itemsize, _UNWRITTEN_BYTE, np.uint8).view(again.dtype))
                unwritten = (bits(again) == marker) & (bits(values) == self._initial[name])
                same |= unwritten
            shape = arrays.shaped(values, plan).shape
            repeated = None if same.all() else np.where(same, bits(values), bits(again)).view(values.dtype)
            captured[name] = Captured(plan.element, values, shape, unwritten, repeated)
        return captured

    def _restore(self, *roles: str) -> None:
        for name, plan in self._task.buffers.items():
            if plan.role in roles:
                self._buffers[name].restore()

    def _keep(self, captured: dict[str, Captured]) -> dict[str, Output]:
        room, summaries = self._task.keep_bytes, {}
        for name, output in captured.items():
            kept = output.values.nbytes <= room
            if kept:
                room -= output.values.nbytes
                with (self._folder / output_file(list(self._task.buffers).index(name))).open("wb") as file:
                    arrays.write_npy(file, output.values.reshape(output.shape))
            summaries[name] = outputs.summarize(output, kept)
        return summaries


def flush_prints() -> None:
    """The driver prints through C's own buffers."""
    ctypes.CDLL(None).fflush(None)


def _silence_prints() -> None:
    """What the first launch printed is shown. The others would only repeat it."""
    flush_prints()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
