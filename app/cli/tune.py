"""`tritonscope tune`."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from app.cli import options as flags
from app.core.errors import BadInputError

commands = typer.Typer()


def _varied(assignments: list[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for assignment in assignments:
        name, _, written = assignment.partition("=")
        values = [each.strip() for each in re.split(r",(?![^()]*\))", written.strip(" []")) if each.strip()]
        if not name.strip() or not values:
            raise BadInputError(f"--vary takes NAME=A,B, not {assignment!r}.")
        varied.setdefault(name.strip(), []).extend(values)
    return varied


@commands.command()
def tune(
    path: Annotated[Path, typer.Argument(help="A dump, a cache folder or one stage file.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=A,B", help="An option, constexpr or layout, and its values. Can be repeated."
        ),
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For the search. By default, 60.")
    ] = None,
    kernel: flags.KernelOption = None,
    python: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The kernel's Python, if it is not where the dump says."),
    ] = None,
    grid: flags.GridOption = None,
    scalars: flags.ScalarsOption = None,
    sizes: flags.SizesOption = None,
    ranges: flags.RangesOption = None,
    inputs: flags.InputsOption = None,
    dtypes: flags.DtypesOption = None,
    seed: flags.SeedOption = 0,
    recorded_launch: flags.RecordedLaunchOption = None,
    gpu: Annotated[
        str | None, typer.Option(help="A GPU's name. With none here, a model such as H100.")
    ] = None,
    time_limit: flags.TimeLimitOption = None,
    tolerance: flags.ToleranceOption = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the winner's stages there.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Build other configs of a kernel, and time them if there is a GPU. It runs the kernel's Python file."""
    from app.running.devices import list_gpus

    looking = ThreadPoolExecutor(1).submit(list_gpus)  # it takes as long as these imports

    from app.cli import run_flags
    from app.cli.choosing import kernel_at
    from app.cli.terminal import TerminalProgress
    from app.cli.text.tuning import tuning_lines
    from app.cli.writing import write_kernel
    from app.ingest.sources import attach_source
    from app.tuning.sweep.records import TuneRequest
    from app.tuning.sweep.sweeping import Means, Sweep, compiles_at_once

    launch = run_flags.options_from_flags(
        *(each or [] for each in (scalars, sizes, ranges, inputs, dtypes)),
        grid=run_flags.parse_grid("--grid", grid),
        seed=seed,
        recorded_launch=recorded_launch,
        gpu=gpu,
        time_limit_seconds=time_limit,
        tolerance=tolerance,
    )
    asked = {"vary": _varied(vary or [])} | ({} if budget is None else {"budget_seconds": budget})
    request = flags.validated(TuneRequest, launch.model_dump(exclude_unset=True) | asked)
    settings = flags.settings_with(run_seconds=time_limit)
    original = kernel_at(path, kernel, settings)
    if python:
        original = attach_source(original, str(python), run_flags.read_input_file(str(python)))
    means = Means(settings, TerminalProgress(), run_flags.read_input_file, compiles_at_once(settings))
    looking.result()
    sweep = Sweep(original, request, means)
    tuning = sweep.run()
    typer.echo(tuning.model_dump_json(indent=2) if as_json else "\n".join(tuning_lines(tuning)))
    if out and tuning.winner and (build := sweep.build_of(tuning.winner.values)):
        write_kernel(build, out)
    elif out:
        typer.echo(f"There is no winner, so nothing was written to {out}.", err=True)
    if tuning.ended == "cancelled":
        raise typer.Exit(130)
