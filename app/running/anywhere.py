"""A run on the device that its options name: the GPU, the CPU, or both."""

import math
import sys
from dataclasses import replace

from app.core.errors import BadInputError
from app.launches import LaunchPlan
from app.running.cpu.child import Child, MemoryLimitError
from app.running.cpu.execution import Terms
from app.running.cpu.launch import CpuLaunch, why_not_compared, why_not_on_cpu
from app.running.cpu.second_opinion import GpuOutputs
from app.running.cpu.session import CpuRun, Session
from app.running.expected import check_values, kept_output, read_expected
from app.running.inputs import plan_with_inputs
from app.running.outputs import Captured
from app.running.results import DeviceOptions, RunFailedError
from app.running.runner import Planned, Run, Runner, Subject, plan_run, shared_buffers

_QUICK_SECONDS = 5  # for a large launch that nobody asked for: a recorded one, or one of sizes compiled in
_FEW_PROGRAMS = 64
_SLACK_SECONDS = 20  # to start, to fill the buffers and to read them


def run_anywhere(
    runner: Runner, subject: Subject, other: Subject | None, options: DeviceOptions
) -> Run | CpuRun:
    if options.device == "gpu":
        return _on_gpu(runner, subject, other, options)
    with Child(runner.settings) as child:  # which starts while the launch is planned
        runner.progress.step("Planning the launch")
        session, fault = cpu_session(runner, subject, other, options), None
        if options.device == "both":
            try:
                session = replace(session, gpu=_gpu_outputs(runner, subject, options))
            except RunFailedError as error:
                if not (fault := error.fault).is_for_the_cpu:
                    raise
        launches = 2 * (1 + bool(other or session.gpu))  # each may run from both stages
        seconds = launches * session.terms.seconds + _SLACK_SECONDS
        done = child.call(session.run, progress=runner.progress, seconds=seconds)
    if fault is None:
        return done
    if not done.result.problems:
        message = f"{fault.message} On the CPU: {done.result.summary}"
        raise RunFailedError(fault.model_copy(update={"message": message}))
    notes = (f"On the GPU: {fault.message}", *done.result.notes)
    return replace(done, result=done.result.model_copy(update={"notes": notes}))


def _gpu_outputs(runner: Runner, subject: Subject, options: DeviceOptions) -> GpuOutputs:
    run = replace(runner, keep_bytes=sys.maxsize).run(subject, None, options)
    return GpuOutputs(run.result.gpu, _kept(run), all(each.stable for each in run.result.outputs.values()))


def _kept(run: Run) -> dict[str, Captured]:
    return {name: kept_output(name, run.result.plan.buffers[name], file) for name, file in run.files.items()}


def _on_gpu(runner: Runner, subject: Subject, other: Subject | None, options: DeviceOptions) -> Run:
    if not options.expected:
        return runner.run(subject, other, options)
    plan = plan_with_inputs(subject.planned_from, options, runner.read_input)
    read_expected(plan, options.expected, runner.read_input)  # a misfit is refused before the run
    run = replace(runner, keep_bytes=sys.maxsize).run(subject, other, options)
    expected = read_expected(run.result.plan, options.expected, runner.read_input)
    check = check_values("the expected files", _kept(run), expected, options.tolerance)
    if not check.passed:
        check = check.model_copy(update={"conclusion": "A run on the CPU names the store that wrote each."})
    files = run.files if sum(map(len, run.files.values())) <= runner.keep_bytes else {}
    outputs = {
        name: each.model_copy(update={"kept": name in files}) for name, each in run.result.outputs.items()
    }
    return Run(run.result.model_copy(update={"expected": check, "outputs": outputs}), files)


def cpu_session(runner: Runner, subject: Subject, other: Subject | None, options: DeviceOptions) -> Session:
    """Raises for all that can be refused before anything runs."""
    settings = runner.settings
    if other and options.device == "both":
        raise BadInputError("A run on both devices compares them with each other, and takes no other kernel.")
    if reason := why_not_on_cpu(subject.kernel, options.stage):
        raise BadInputError(reason)
    if other and (reason := why_not_on_cpu(other.kernel, options.stage)):
        raise BadInputError(f"The kernel to compare with cannot run. {reason}")
    if other and not options.stage and (reason := why_not_compared(subject.kernel, other.kernel)):
        raise BadInputError(reason)
    planned = plan_run(subject, other, options, runner.read_input)
    plans = _with_shared_buffers(planned)
    size = sum((each.bytes or 0) + each.bytes_before for each in plans[0].buffers.values())
    if size > settings.cpu_memory_bytes:
        need = f"{math.ceil(size / 2**20):,} MiB for its buffers, above"
        raise MemoryLimitError(settings.cpu_memory_bytes, need)
    ours = CpuLaunch.of(replace(planned[0], plan=plans[0]), options.stage, runner.read_input)
    theirs = (
        CpuLaunch.of(replace(planned[1], plan=plans[1]), options.stage, runner.read_input) if other else None
    )
    seconds = min(options.time_limit_seconds or settings.cpu_seconds, settings.cpu_seconds)
    compares = bool(other or options.expected or options.device == "both")
    needs_all = compares or options.full_size or runner.keep_bytes == sys.maxsize  # as to save the outputs
    is_own = options.grid or options.scalars or options.buffers or options.time_limit_seconds
    is_small = math.prod(ours.grid) <= _FEW_PROGRAMS
    patience = math.inf if needs_all or is_own or is_small else _QUICK_SECONDS
    return Session(
        ours,
        Terms(options.checks, seconds, patience, compares),
        stage_is_chosen=options.stage is not None,
        tolerance=options.tolerance,
        keep_bytes=runner.keep_bytes,
        other=theirs,
        expected=read_expected(plans[0], options.expected, runner.read_input),
    )


def _with_shared_buffers(planned: list[Planned]) -> list[LaunchPlan]:
    """A real size is what the accesses are checked against, so the other kernel does not widen it."""
    first, buffers = planned[0].plan, shared_buffers(planned)
    for name, own in first.buffers.items():
        if first.origins[name].basis in ("user", "recorded"):
            buffers[name] = own.model_copy(update={"role": buffers[name].role})
    return [each.plan.model_copy(update={"buffers": buffers}) for each in planned]
