"""`tritonscope override` and `tritonscope reproduce`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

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
    settings_with,
    validated,
)
from app.cli.terminal import TerminalProgress
from app.core.errors import BadInputError

commands = typer.Typer()

OutOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace files of the same names in DIR.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@commands.command()
def override(
    path: Annotated[
        Path, typer.Argument(help="The edited file, its folder, or what `tritonscope compile` wrote.")
    ],
    out: OutOption,
    original: Annotated[
        Path | None, typer.Option(help="The dump that it was made from. By default, the files beside it.")
    ] = None,
    stage: Annotated[str | None, typer.Option(help="In a folder: the stage that was edited.")] = None,
    kernel: KernelOption = None,
    hook: Annotated[
        bool, typer.Option("--hook", help="Recognise the build by its IR, even where its key is known.")
    ] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the files and settings that make your unchanged program run an edited kernel."""
    from app.cli.edits import compile_check, edit_at, in_place_check
    from app.tuning import bundle
    from app.tuning.overriding import override_for
    from app.tuning.overriding.edits import check

    settings, progress = settings_with(), TerminalProgress()
    edit = edit_at(path, original, stage, kernel, settings, progress)
    check(edit)
    warnings = compile_check(edit, settings, progress)
    if original is None and (stage or path.is_file()):
        warnings += in_place_check(edit, settings, progress)
    made, files = override_for(edit, by_key=not hook, warnings=warnings)
    # Triton takes every stage that it finds under the key, and the latest would hide the edit.
    others = [each for each in out.glob(f"{made.key}/*") if f"{made.key}/{each.name}" not in files]
    if made.key and others:
        raise BadInputError(
            f"{others[0]} is there already, and Triton would use it too. Remove it, or choose another folder."
        )
    bundle.write(files, out, replace=force)
    typer.echo(made.model_dump_json(indent=2) if as_json else "\n".join(made.lines(shlex.quote(str(out)))))


def _repeated(flag: str, metavar: str, words: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=words)


@commands.command()
def reproduce(
    path: Annotated[Path, typer.Argument(help="A dump, a cache folder, one stage file, or a Python file.")],
    out: OutOption,
    kernel: KernelOption = None,
    stage: Annotated[
        str | None,
        typer.Option(help="python, ttir, ttgir or ptx. By default the Python, if it gives this very build."),
    ] = None,
    grid: GridOption = None,
    scalars: ScalarsOption = None,
    sizes: SizesOption = None,
    ranges: RangesOption = None,
    inputs: InputsOption = None,
    dtypes: DtypesOption = None,
    seed: SeedOption = 0,
    recorded_launch: RecordedLaunchOption = None,
    shared_bytes: Annotated[int | None, typer.Option(help="Shared memory, for PTX alone.")] = None,
    target: Annotated[str | None, typer.Option(help="Compile for this GPU first.")] = None,
    toolchain: Annotated[str | None, typer.Option(help="Compile with this release first.")] = None,
    option: Annotated[list[str] | None, _repeated("--option", "NAME=VALUE", "As for `compile`.")] = None,
    signature: Annotated[list[str] | None, _repeated("--signature", "NAME=TYPE", "As for `compile`.")] = None,
    constexpr: Annotated[
        list[str] | None, _repeated("--constexpr", "NAME=VALUE", "As for `compile`.")
    ] = None,
    guess: Annotated[bool, typer.Option("--guess", help="As for `compile`.")] = False,
    shrink_seconds: Annotated[float, typer.Option(help="How long a failed compile's IR is shrunk.")] = 60,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a kernel and one script for a bug report. If it fails to compile, the least IR that shows it."""
    from app.cli import run_flags
    from app.cli.choosing import kernel_at
    from app.cli.compile import compile_fields
    from app.compiling.python_files import file_kernel
    from app.running.runner import Subject
    from app.tuning import bundle
    from app.tuning.reproducing import ReproduceRequest, reproducer_for

    settings = settings_with()
    launch = run_flags.options_from_flags(
        *(each or [] for each in (scalars, sizes, ranges, inputs, dtypes)),
        grid=run_flags.parse_grid("--grid", grid),
        seed=seed,
        recorded_launch=recorded_launch,
        shared_bytes=shared_bytes,
    )
    first = compile_fields(option, signature, constexpr) | {"target": target, "toolchain": toolchain}
    if is_python := path.suffix == ".py" and path.is_file():
        first |= {"stage": "python", "function": kernel}
    first = {name: value for name, value in (first | {"guess": guess}).items() if value}
    fields = {"compile": first or None, "stage": stage, "shrink_seconds": shrink_seconds}
    request = validated(ReproduceRequest, launch.model_dump(exclude_unset=True) | fields)
    chosen = file_kernel(path) if is_python else kernel_at(path, kernel, settings)
    made, files = reproducer_for(
        Subject(chosen, chosen), request, run_flags.read_input_file, settings, TerminalProgress()
    )
    bundle.write(files, out, replace=force)
    written = f"Written to {out}: {', '.join(files)}"
    typer.echo(made.model_dump_json(indent=2) if as_json else "\n".join([*made.lines(), written]))
