"""Runs a kernel, alone or against another, and puts the result together."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from app.core.errors import BadInputError, UnavailableError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from app.launches import BufferPlan, LaunchPlan, counterparts, matching_plan
from app.launches.signature import DESCRIPTOR_FLAGS
from app.running import devices, faults, programs
from app.running.binaries import MachineCode, machine_code, unrunnable
from app.running.devices import Gpu
from app.running.inputs import ReadInput, input_of, plan_with_inputs
from app.running.parameters import Flags, descriptor_flags
from app.running.process import Finished, run_tasks
from app.running.results import VERDICTS, Binary, Comparison, Fault, RunFailedError, RunOptions, RunResult
from app.running.rounding import inner_epsilon
from app.running.tasks import Outcome, Program, Purpose, RunFailure, Task, input_file, output_file
from app.running.timings import speedup_of, timing_of


@dataclass(frozen=True)
class Subject:
    """A kernel to run. After an edit to its PTX, its parent's IR still gives the better plan."""

    kernel: Kernel
    planned_from: Kernel


@dataclass(frozen=True)
class Run:
    result: RunResult
    files: dict[str, bytes]  # the outputs that were kept, as .npy


@dataclass(frozen=True)
class Planned:
    subject: Subject
    plan: LaunchPlan
    names: Mapping[str, str] = field(default_factory=dict)  # the first kernel's name for each argument
    flags: Flags = field(default_factory=dict)

    @property
    def buffers(self) -> dict[str, BufferPlan]:
        return {self.names.get(name, name): buffer for name, buffer in self.plan.buffers.items()}


@dataclass(frozen=True)
class Built:
    planned: Planned
    code: MachineCode
    program: Program
    shared_is_known: bool

    @property
    def binary(self) -> Binary:
        return Binary(
            source=self.code.source,
            description=self.code.description,
            threads=self.program.threads,
            shared_bytes=self.program.shared_bytes,
            shared_bytes_known=self.shared_is_known,
        )


@dataclass(frozen=True, eq=False)
class Prepared:
    """A run that needs only its turn on the GPU."""

    built: list[Built]
    buffers: dict[str, BufferPlan]
    options: RunOptions
    folder: Path


def plan_run(
    subject: Subject, other: Subject | None, options: RunOptions, read_input: ReadInput
) -> list[Planned]:
    """All that can be checked without a GPU."""
    plan = plan_with_inputs(subject.planned_from, options, read_input)
    if plan.needs:
        raise BadInputError(f"This kernel cannot run yet. {' '.join(plan.needs)}")
    first = Planned(subject, plan, flags=descriptor_flags(subject.planned_from, plan, options.scalars))
    if other is None:
        return [first]
    theirs = matching_plan(subject.planned_from, plan, other.planned_from, options.against_grid)
    if theirs.needs:
        raise BadInputError(f"The kernel to compare with cannot run. {' '.join(theirs.needs)}")
    return [first, planned_beside(first, other, theirs)]


def planned_beside(first: Planned, other: Subject, plan: LaunchPlan) -> Planned:
    """With the first one's buffers and descriptors."""
    names = counterparts(first.plan.arguments, plan.arguments)
    flags = {name: first.flags[ours] for name, ours in names.items() if ours in first.flags}
    return Planned(other, plan, names, flags)


def shared_buffers(planned: list[Planned]) -> dict[str, BufferPlan]:
    """Buffers that suit every kernel in the run. A size that the user set stays as it is."""
    first, *others = planned
    merged = first.buffers
    for name, theirs in (item for other in others for item in other.buffers.items()):
        ours = merged[name]
        roles = {ours.role, theirs.role} - {"unused"}
        changes: dict[str, object] = {
            "role": "in-place" if len(roles) > 1 else next(iter(roles), "unused"),
            "bytes_before": max(ours.bytes_before, theirs.bytes_before),
        }
        if first.plan.origins[name].basis != "user" and (theirs.bytes or 0) > (ours.bytes or 0):
            changes |= {"bytes": theirs.bytes, "shape": None}
        merged[name] = ours.model_copy(update=changes)
    return merged


@dataclass(frozen=True)
class Runner:
    settings: Settings
    progress: Progress
    read_input: ReadInput
    keep_bytes: int = 0  # how much of the outputs to bring back

    def run(self, subject: Subject, other: Subject | None, options: RunOptions) -> Run:
        """Raises RunFailedError for a fault on the GPU."""
        with tempfile.TemporaryDirectory(prefix="tritonscope-") as name:
            prepared = self.prepare(subject, other, options, Path(name, "0"))
            with devices.reserved(devices.candidates(options.gpu), self.progress) as gpu:
                [(_, finished)] = self.launch([prepared], gpu)
            if isinstance(finished, Fault):
                raise RunFailedError(finished)
            kept = {name: prepared.folder / output_file(at) for at, name in enumerate(prepared.buffers)}
            files = {name: file.read_bytes() for name, file in kept.items() if file.exists()}
        return Run(result_of(prepared, gpu, finished), files)

    def prepare(self, subject: Subject, other: Subject | None, options: RunOptions, folder: Path) -> Prepared:
        """Plans and builds, and writes what the worker needs into a new folder."""
        if reason := unrunnable(subject.kernel) or (other and unrunnable(other.kernel)):
            raise UnavailableError(reason)
        self.progress.step("Planning the launch")
        planned = plan_run(subject, other, options, self.read_input)
        gpu = devices.candidates(options.gpu)[0]
        built = [self.build(each, number, gpu, options) for number, each in enumerate(planned)]
        buffers = shared_buffers(planned)
        folder.mkdir()
        for each in built:
            (folder / each.program.cubin_file).write_bytes(each.code.cubin)
        for position, buffer in enumerate(buffers.values()):
            if buffer.input:
                (folder / input_file(position)).write_bytes(
                    input_of(subject.planned_from, buffer.input, self.read_input)
                )
        return Prepared(built, buffers, options, folder)

    def build(self, planned: Planned, number: int, gpu: Gpu, options: RunOptions) -> Built:
        code = machine_code(planned.subject.kernel, gpu.arch, self.settings, self.progress)
        given = None if number else options.shared_bytes
        known = (
            programs.known_shared_bytes(code.build, self.settings, self.progress) if given is None else given
        )
        if known is not None and known > gpu.shared_bytes:
            raise UnavailableError(
                f"{code.build.manifest.name} needs {known:,} bytes of shared memory, and {gpu.name} "
                f"gives a block at most {gpu.shared_bytes:,}. Use smaller tiles or fewer stages."
            )
        shared = programs.ample_shared_bytes(code.build, gpu.shared_bytes) if known is None else known
        program = programs.program_for(
            code, planned.plan, shared, planned.names, f"{number}.cubin", planned.flags
        )
        return Built(planned, code, program, known is not None)

    def launch(
        self, runs: Sequence[Prepared], gpu: Gpu, purpose: Purpose = "run", wrapper: Sequence[str] = ()
    ) -> Iterator[tuple[Prepared, Finished | Fault]]:
        """In order, and in one process for as long as none fails. Their folders lie in one."""
        pending = list(runs)
        while pending:
            tasks = [(self.task(each, gpu, purpose), each.folder) for each in pending]
            with closing(run_tasks(tasks, self.progress, wrapper)) as outcomes:
                for finished in outcomes:
                    if (failure := finished.outcome.failure) is None:
                        yield pending.pop(0), finished
                    elif not _gets_more_room(pending[0], failure, gpu):
                        failed = pending.pop(0)
                        yield failed, self.fault(failed, failure, finished)

    def _seconds(self, options: RunOptions) -> float:
        return min(options.time_limit_seconds or self.settings.run_seconds, self.settings.run_seconds)

    def task(self, prepared: Prepared, gpu: Gpu, purpose: Purpose) -> Task:
        other = prepared.built[-1].planned
        is_held_against = purpose == "reference" or (purpose == "run" and len(prepared.built) > 1)
        return Task(
            gpu_index=gpu.index,
            launch_seconds=self._seconds(prepared.options),
            seed=prepared.options.seed,
            buffers=prepared.buffers,
            programs=tuple(each.program for each in prepared.built),
            tolerance=prepared.options.tolerance,
            keep_bytes=self.keep_bytes,
            purpose=purpose,
            inner_epsilon=inner_epsilon(other.subject.planned_from, other.plan.stage)
            if is_held_against
            else 0,
        )

    def fault(self, prepared: Prepared, failure: RunFailure, finished: Finished) -> Fault:
        planned, seconds = prepared.built[failure.program].planned, self._seconds(prepared.options)
        own = {
            name: buffer.model_copy(update={"bytes": prepared.buffers[name].bytes})
            for name, buffer in planned.buffers.items()
        }
        fault = faults.explain(failure, planned.subject.planned_from, own, finished.log, seconds)
        return fault.model_copy(update={"printed": finished.printed})


def _gets_more_room(prepared: Prepared, failure: RunFailure, gpu: Gpu) -> bool:
    """Changes the run if a guess at shared memory may have been too small."""
    failed = prepared.built[failure.program]
    if (
        failure.kind != "illegal-address"
        or failed.shared_is_known
        or failed.program.shared_bytes >= gpu.shared_bytes
    ):
        return False
    roomier = failed.program.model_copy(update={"shared_bytes": gpu.shared_bytes})
    prepared.built[failure.program] = replace(failed, program=roomier)
    return True


def result_of(prepared: Prepared, gpu: Gpu, finished: Finished) -> RunResult:
    built, buffers = prepared.built, prepared.buffers
    plan, outcome = built[0].planned.plan, finished.outcome
    timing = timing_of(outcome.samples_us[0])
    moved = [buffer.moved_bytes for buffer in plan.buffers.values() if buffer.role != "unused"]
    total = None if None in moved else sum(filter(None, moved))
    return RunResult(
        name=built[0].planned.subject.kernel.manifest.name,
        gpu=gpu.name,
        median_us=timing.median_us,
        timing=timing,
        bytes_moved=total,
        gb_per_second=None if total is None else round(total / max(timing.median_us, 1e-3) / 1e3, 1),
        peak_gb_per_second=gpu.peak_gb_per_second,
        binary=built[0].binary,
        plan=plan.model_copy(update={"buffers": buffers}),
        outputs=outcome.outputs,
        printed=finished.printed,
        notes=tuple(dict.fromkeys(_notes(built, finished))),
        comparison=_comparison(built[1], outcome) if len(built) > 1 else None,
    )


def _notes(built: list[Built], finished: Finished) -> Iterator[str]:
    for each, whose in zip(built, ("The kernel's", "The other kernel's"), strict=False):
        if not each.shared_is_known:
            yield (
                f"{whose} shared-memory size is unknown, so it got {each.program.shared_bytes:,} bytes. "
                "That can lower occupancy and affect the time. A cache folder's metadata gives the size."
            )
    for name, flags in built[0].planned.flags.items():
        yield from (f"{name} {DESCRIPTOR_FLAGS[flag]}." for flag, is_set in flags.items() if is_set)
    if finished.printed:
        yield "The time includes the kernel's printing."
    if unstable := [name for name, output in finished.outcome.outputs.items() if not output.stable]:
        yield f"Two launches left different bits in {', '.join(unstable)}, as atomics and races do."
    if len(built) > 1 and not finished.outcome.differences:
        yield "Neither kernel writes to a buffer, so there is no output to compare."


def _comparison(other: Built, outcome: Outcome) -> Comparison:
    speedup = speedup_of(*outcome.samples_us)
    verdicts = (difference.verdict for difference in outcome.differences.values())
    return Comparison(
        name=other.planned.subject.kernel.manifest.name,
        grid=other.planned.plan.grid or (),
        binary=other.binary,
        timing=timing_of(outcome.samples_us[1]),
        speedup=round(speedup.ratio, 4),
        speedup_low=round(speedup.low, 4),
        speedup_high=round(speedup.high, 4),
        exceeds_noise=speedup.exceeds_noise,
        verdict=max(verdicts, key=VERDICTS.index, default="identical"),
        outputs=outcome.differences,
    )
