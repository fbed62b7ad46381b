"""One sweep: builds in parallel, times in turn, and stops at its budget."""

import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime

from app.compiling import CompileRequest, compile_kernel
from app.compiling.recipe import default_target
from app.compiling.recompile import recipe_and_toolchains
from app.compiling.toolchains import Toolchain
from app.core.declarations import declared_parameters
from app.core.errors import BadInputError, ForbiddenError, UserError
from app.core.kernel import Kernel
from app.core.progress import CancelledError, Progress, Unreported
from app.core.settings import Settings
from app.running import devices
from app.running.binaries import unrunnable
from app.running.contest import open_contest
from app.running.inputs import ReadInput
from app.running.runner import Planned, Runner, Subject, plan_run
from app.tuning.sweep import wording
from app.tuning.sweep.candidates import Builder, Compile, Entry
from app.tuning.sweep.constexprs import Prober
from app.tuning.sweep.on_cpu import CpuComparer
from app.tuning.sweep.records import Candidate, Ending, TuneRequest, Tuning, Values, Winner
from app.tuning.sweep.search import Search
from app.tuning.sweep.space import Space, space_of
from app.tuning.sweep.timing import Timer
from app.verdicts.setting import chosen_gpu
from parsers.gpus import gpu_named
from parsers.targets import parse_target

_MOST_COMPILES = 16
_REPORT_SECONDS = 0.25
_Start = Callable[[Values], Future[Entry]]


def compiles_at_once(settings: Settings) -> int:
    """One for each core, unless the setting is given. On a large machine the timing keeps a core."""
    if "compile_jobs" in settings.model_fields_set:
        return settings.compile_jobs
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1  # only there is a Triton
    return min(cores - 2 * (cores > 4), _MOST_COMPILES)


@dataclass(frozen=True)
class Means:
    """What a server does in its own way."""

    settings: Settings
    progress: Progress
    read_input: ReadInput
    width: int  # how many compiles may run at once
    compile: Compile | None = None  # by default, on this machine
    keep: Callable[[Kernel], str | None] = lambda _: None  # stores a build, and gives its id
    kernel_id: str | None = None
    python_refusal: Callable[[Toolchain], str | None] = lambda _: None  # why it may not run Python
    has_gpu: bool = True  # False: do not look for one


class _UntilStopped(Unreported):
    """For the threads that compile."""

    def __init__(self, progress: Progress, deadline: float) -> None:
        super().__init__(progress)
        self.deadline, self.stopped = deadline, threading.Event()

    def cancelled(self) -> bool:
        return self.stopped.is_set() or time.monotonic() > self.deadline or super().cancelled()


def checked_plan(kernel: Kernel, request: TuneRequest, read_input: ReadInput) -> Planned:
    """Refuses, without compiling, what no sweep could do."""
    space_of(kernel, default_target(kernel), request)
    return plan_run(Subject(kernel, kernel), None, request, read_input)[0]


class Sweep:
    def __init__(self, kernel: Kernel, request: TuneRequest, means: Means) -> None:
        self._kernel, self._request, self._means = kernel, request, means
        self._started, self._created_at, self._id = time.monotonic(), datetime.now(UTC), secrets.token_hex(8)
        self._planned = checked_plan(kernel, request, means.read_input)
        self._plan = self._planned.plan
        can_run = means.has_gpu and request.device != "cpu" and not unrunnable(kernel) and devices.list_gpus()
        self._gpus = devices.candidates(request.gpu) if can_run else []
        if self._gpus:
            target, model = parse_target(self._gpus[0].arch), gpu_named(self._gpus[0].name)
        else:
            model = chosen_gpu(request.gpu, kernel.target) if request.gpu else None
            target = model.target if model else default_target(kernel)
        self._space: Space = space_of(kernel, target, request)
        self._model = model and model.name
        self._entries: list[Entry] = []  # the original first
        self._notes = list(wording.launch_notes(self._plan))
        self._pending: dict[Future[Entry], Values] = {}
        self._left_out: list[Candidate] = []
        self._winner: Winner | None = None
        self._reported = 0.0

    def run(self) -> Tuning:
        """After a cancel or Ctrl+C it gives what it has found, if it has got as far as the original."""
        ended: Ending = "cancelled"
        try:
            with ExitStack() as stack:
                ended = self._run(stack)
        except (CancelledError, KeyboardInterrupt):
            if not self._entries:
                raise
        return self._tuning(ended)

    def build_of(self, values: Values) -> Kernel | None:
        return next((each.build for each in self._entries if each.candidate.values == values), None)

    def _run(self, stack: ExitStack) -> Ending:
        means, kernel = self._means, self._kernel
        runner = Runner(means.settings, means.progress, means.read_input)
        contest = stack.enter_context(open_contest(runner, self._gpus)) if self._gpus else None
        quiet = _UntilStopped(means.progress, time.monotonic() + self._request.budget_seconds)
        pool, beside = ThreadPoolExecutor(means.width, "tune"), ThreadPoolExecutor(2, "tune-start")
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(beside.shutdown)
        stack.callback(quiet.stopped.set)
        means.progress.step("Finding what can be varied")
        probing = beside.submit(
            self._find_constexprs, Prober(kernel, self._plan, means.settings, quiet, pool)
        )
        builder = Builder(self._space, self._plan, means.compile or self._compile, quiet, self._model)
        build = builder.baseline(self._toolchain(), means.progress)
        self._notes += wording.baseline_notes(kernel, build)
        # The first candidates are built while the GPU is made ready.
        timer = beside.submit(Timer, contest, build, kernel, self._request) if contest else None
        probing.result()
        self._notes += wording.config_notes(self._space)
        original = builder.described(self._space.original(), build, builder.same_launch(build))
        original = original.amended(is_original=True, kernel_id=means.kernel_id)
        search = Search(self._space, original)

        def start(values: Values) -> Future[Entry]:
            return pool.submit(builder.entry, values)

        self._top_up(search, start)
        judge: Timer | CpuComparer
        if timer:
            judge = timer.result()
            original = original.amended(
                status="timed", error=None, median_us=judge.original_us, outputs="identical"
            )
        else:
            judge = stack.enter_context(closing(CpuComparer(runner, self._planned, self._request.tolerance)))
        self._entries.append(original)
        search.tell(original)
        ended = self._search(search, start, quiet.deadline, judge)
        quiet.stopped.set()
        if isinstance(judge, Timer):
            self._confirm(judge)
        return ended

    def _compile(self, request: CompileRequest, progress: Progress) -> Kernel:
        return compile_kernel(self._kernel, request, self._means.settings, progress)

    def _toolchain(self) -> Toolchain:
        return recipe_and_toolchains(self._kernel, self._space.request({}), self._means.settings)[1][0]

    def _find_constexprs(self, prober: Prober) -> None:
        space = self._space
        is_wanted = (
            not space.given
            or space.given_constexprs
            or space.autotuned_values().keys() != set(space.autotuned.keys)
            or space.given.keys() & declared_parameters(self._kernel)
        )
        if not space.is_portable or not is_wanted:
            return
        try:
            if refusal := self._means.python_refusal(self._toolchain()):
                raise ForbiddenError(refusal)
            given = {name: list(map(str, values)) for name, values in space.given.items()}
            space.constexprs = prober.constexprs(given)
            self._notes += wording.constexpr_notes(space)
        except CancelledError:
            if space.given_constexprs:
                raise BadInputError("The budget ended before the Python was compiled. Give more.") from None
            self._notes.append("Tile sizes are not varied: the budget ended before they were found.")
        except UserError as error:
            if space.given_constexprs:
                raise
            self._notes.append(f"Tile sizes are not varied. {error}")

    def _top_up(self, search: Search, start: _Start) -> None:
        """Builds may wait for the GPU, but not so many that they would all be from an old centre."""
        pending, width = self._pending, self._means.width
        while sum(not each.done() for each in pending) < width and len(pending) < 2 * width:
            if (values := search.next()) is None:
                return
            pending[start(values)] = values

    def _search(self, search: Search, start: _Start, deadline: float, judge: Timer | CpuComparer) -> Ending:
        pending = self._pending
        while not search.is_over(pending.values()):
            if time.monotonic() > deadline:
                return "budget"
            if self._means.progress.cancelled():
                raise CancelledError
            self._top_up(search, start)
            self._report()
            done = wait(pending, 0.1, FIRST_COMPLETED).done
            first = next((each for each in pending if each in done), None)
            if first and not isinstance(first.exception(), CancelledError):
                del pending[first]
                search.tell(self._take(first.result(), judge))
        return "finished"

    def _take(self, entry: Entry, judge: Timer | CpuComparer) -> Entry:
        values = entry.candidate.values
        if not entry.candidate.error and isinstance(judge, Timer):
            entry = judge.timed(entry)
        elif (
            not entry.candidate.error
            and isinstance(judge, CpuComparer)
            and self._space.changed_constexprs(values)
        ):
            entry = judge.compared(entry)
        if entry.candidate.status in ("other-work", "no-grid") and self._space.is_automatic:
            self._left_out.append(entry.candidate)
            return entry
        if build := entry.build:
            entry = entry.amended(kernel_id=self._means.keep(build))
            build.forget()
        self._entries.append(entry)
        return entry

    def _confirm(self, timer: Timer) -> None:
        """The fastest of many times is a lucky one, so it does not count."""
        while (best := min(self._entries, key=lambda each: each.cost)) is not self._entries[0]:
            self._means.progress.step("Timing the fastest again, in turns with the original")
            checked, self._winner = timer.duel(best)
            if not checked.candidate.error:
                return
            self._entries[self._entries.index(best)] = checked

    def _report(self) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported, tuning = time.monotonic(), self._tuning(None)
            self._means.progress.so_far(tuning.model_dump(mode="json"))
            self._means.progress.step(wording.progress(tuning, len(self._entries) - 1, len(self._pending)))

    def _tuning(self, ended: Ending | None) -> Tuning:
        space, original = self._space, self._entries[0].candidate
        is_asked_for = space.is_automatic or all(
            original.values[name] in each for name, each in space.given.items()
        )
        ranked = sorted(
            self._entries[not is_asked_for :], key=lambda each: (bool(each.candidate.error), each.cost)
        )
        tuning = Tuning(
            id=self._id,
            name=self._kernel.manifest.name,
            created_at=self._created_at,
            target=space.target.name,
            gpu=self._gpus[0].name if self._gpus else None,
            scalars={
                name: each
                for name, each in self._plan.scalars.items()
                if self._plan.origins[name].basis != "unused"
            },
            varied=tuple(original.values),
            tiles=tuple(name for name in space.constexprs.tiles if name in original.values),
            original=original,
            candidates=tuple(each.candidate for each in ranked),
            winner=self._winner,
            message="",
            notes=(
                *self._notes,
                *wording.unchecked_notes([each.candidate for each in ranked]),
                *wording.left_out_notes(self._left_out, original),
            ),
            ended=ended,
            seconds=round(time.monotonic() - self._started, 1),
        )
        return tuning.model_copy(update={"message": wording.conclusion(tuning)})
