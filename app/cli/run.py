"""`tritonscope run` and `tritonscope profile`, which take the same flags."""

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.options import (
    DtypesOption,
    GridOption,
    InputsOption,
    KernelOption,
    RangesOption,
    RecordedLaunchOption,
    ScalarsOption,
    SeedOption,
    SizesOption,
    TimeLimitOption,
    ToleranceOption,
    settings_with,
)
from app.core.errors import BadInputError, UserError

commands = typer.Typer()

_PROFILE_HELP = (
    "Measure each line of a kernel on the GPU, with Nsight Compute. With --against, also the lines that "
    "gained or lost time. --save writes the build and its report, for `tritonscope serve`."
)


def _echo(lines: Iterable[str]) -> None:
    """A kernel's names and prints are its author's text, and must not steer the terminal."""
    text = "\n".join(lines)
    typer.echo("".join(each if each.isprintable() or each in "\n\t" else "?" for each in text))


@commands.command("profile", help=_PROFILE_HELP)
@commands.command()
def run(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="A dump, a cache folder or one stage file.")],
    against: Annotated[Path | None, typer.Option(help="Compare speed and outputs with this kernel.")] = None,
    device: Annotated[
        Literal["gpu", "cpu", "both"],
        typer.Option(help="The GPU times it, the CPU looks for bugs, and `both` compares their outputs."),
    ] = "gpu",
    expected: Annotated[
        list[str] | None,
        typer.Option("--expect", metavar="NAME=FILE", help="Compare an output with a .npy file."),
    ] = None,
    stage: Annotated[
        Literal["ttgir", "ttir"] | None, typer.Option(help="What the CPU runs. By default, the TTGIR.")
    ] = None,
    checks: Annotated[bool, typer.Option(help="Whether the CPU looks for bugs.")] = True,
    full_size: Annotated[
        bool, typer.Option("--full-size", help="On the CPU: the launch that a GPU would get, and all of it.")
    ] = False,
    kernel: KernelOption = None,
    grid: GridOption = None,
    against_grid: Annotated[
        str | None, typer.Option(metavar="X[,Y[,Z]]", help="The other kernel's grid.")
    ] = None,
    scalars: ScalarsOption = None,
    sizes: SizesOption = None,
    ranges: RangesOption = None,
    inputs: InputsOption = None,
    dtypes: DtypesOption = None,
    seed: SeedOption = 0,
    recorded_launch: RecordedLaunchOption = None,
    gpu: Annotated[str | None, typer.Option(help="A GPU's name. By default, the first.")] = None,
    shared_bytes: Annotated[
        int | None, typer.Option(help="Shared memory, where the dump does not say.")
    ] = None,
    time_limit: TimeLimitOption = None,
    tolerance: ToleranceOption = None,
    save: Annotated[
        Path | None, typer.Option(help="A folder for inputs and outputs as .npy, or for the profile.")
    ] = None,
    plan_only: Annotated[
        bool, typer.Option("--plan", help="Print the launch plan and stop. Needs no GPU.")
    ] = False,
    every: Annotated[
        bool, typer.Option("--all", help="With `run`: time all kernels there, and rank them.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Time a kernel on the GPU, or find its bugs on the CPU. Exits with 1 for a bug or a difference."""
    from app.cli import measuring, run_flags
    from app.cli.choosing import kernel_at, kernels_at
    from app.cli.text import cpu_run as cpu_text
    from app.cli.text import run as text
    from app.core.progress import Silent
    from app.running.anywhere import run_anywhere
    from app.running.cpu.launch import why_not_on_cpu
    from app.running.inputs import plan_with_inputs
    from app.running.results import DeviceOptions, RunFailedError, RunResult
    from app.running.runner import Runner, Subject

    options = run_flags.options_from_flags(
        *(each or [] for each in (scalars, sizes, ranges, inputs, dtypes)),
        grid=run_flags.parse_grid("--grid", grid),
        against_grid=run_flags.parse_grid("--against-grid", against_grid),
        seed=seed,
        recorded_launch=recorded_launch,
        gpu=gpu,
        shared_bytes=shared_bytes,
        time_limit_seconds=time_limit,
        tolerance=tolerance,
        device=device,
        expected=dict(run_flags.pairs("--expect", expected or [])),
        stage=stage,
        checks=checks,
        full_size=full_size,
    )
    settings = settings_with(run_seconds=time_limit, cpu_seconds=time_limit)
    profiles = context.info_name == "profile"
    if profiles and (device != "gpu" or expected):
        raise BadInputError(
            "A profile is taken on the GPU, and reads no outputs. --device and --expect are for `run`."
        )
    if device == "gpu" and (stage or full_size or not checks):
        raise BadInputError("--stage, --no-checks and --full-size are for --device cpu.")
    if every:
        if (
            profiles
            or against
            or save
            or plan_only
            or options != DeviceOptions(gpu=gpu, seed=seed, time_limit_seconds=time_limit)
        ):
            raise BadInputError(
                "--all is for `run`, and takes only --kernel, --gpu, --seed, --time-limit and --json."
            )
        _echo(measuring.all_times(kernels_at(path, kernel, settings), settings, options, as_json=as_json))
        return
    ours, theirs = kernel_at(path, kernel, settings), against and kernel_at(against, kernel, settings)
    subject, other = Subject(ours, ours), Subject(theirs, theirs) if theirs else None
    planned = partial(plan_with_inputs, subject.kernel, options, run_flags.read_input_file)
    if plan_only:
        plan = planned()
        _echo([plan.model_dump_json(indent=2)] if as_json else text.plan_lines(plan))
        return
    runner = Runner(settings, Silent(), run_flags.read_input_file, keep_bytes=sys.maxsize if save else 0)
    try:
        if profiles:
            _echo(measuring.profiles(runner, subject, other, options, save, as_json=as_json))
            return
        done = run_anywhere(runner, subject, other, options)
    except UserError as error:
        plan = planned()
        fault = error.fault if isinstance(error, RunFailedError) else None
        if as_json:
            failed = {"error": str(error), "fault": fault and fault.model_dump(), "plan": plan.model_dump()}
            _echo([json.dumps(failed, indent=2)])
        else:
            _echo([*text.plan_lines(plan), fault.printed if fault else ""])
        if device == "gpu" and not why_not_on_cpu(ours):
            error.args = (f"{error}{run_flags.way_to_cpu(context, error)}",)
        raise
    if save:
        run_flags.save_buffers(subject.kernel, done, save)
    result = done.result
    lines = (
        text.result_lines(result) if isinstance(result, RunResult) else cpu_text.result_lines(result, ours)
    )
    _echo([result.model_dump_json(indent=2)] if as_json else lines)
    if result.failed:
        raise typer.Exit(1)
    if not isinstance(result, RunResult) and result.incomplete:
        raise typer.Exit(3)
