"""`tritonscope bisect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import (
    DataOption,
    GridOption,
    KernelOption,
    RangesOption,
    ScalarsOption,
    ToleranceOption,
    settings_with,
    validated,
)
from app.cli.terminal import TerminalProgress
from app.core.errors import BadInputError
from app.core.settings import Settings

if TYPE_CHECKING:
    from app.core.kernel import Kernel
    from app.tuning.bisecting.results import Bisected

commands = typer.Typer()

_EXIT_STATUS = {"bad-is-not-bad": 0, "found": 1, "good-is-not-good": 2, "undecided": 3}


@commands.command()
def bisect(
    path: Annotated[Path, typer.Argument(help="A dump, a cache folder, one stage file, or a Python file.")],
    good: Annotated[str, typer.Option(metavar="RELEASE", help="One that is fine, or a toolchain's name.")],
    bad: Annotated[str, typer.Option(metavar="RELEASE", help="A later one that is not.")],
    kernel: KernelOption = None,
    python: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The kernel's Python, if it is not where the dump says."),
    ] = None,
    rules: Annotated[Path | None, typer.Option(help="A TOML file of the gate's rules.")] = None,
    stage: Annotated[
        str | None, typer.Option(help="Where to start. By default the Python, or else the earliest IR.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="Such as sm_90. By default, the dump's.")] = None,
    grid: GridOption = None,
    scalars: ScalarsOption = None,
    ranges: RangesOption = None,
    tolerance: ToleranceOption = None,
    run: Annotated[bool, typer.Option(help="Compare times and outputs, where there is a GPU.")] = True,
    download: Annotated[bool, typer.Option(help="Add the releases that are missing.")] = True,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before downloading.")] = False,
    show: Annotated[bool, typer.Option("--open", help="Serve the diff, and open it in a browser.")] = False,
    data: DataOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the release, and the pass, that made a kernel worse. Exits with 1 if there is one."""
    from app.cli import run_flags
    from app.cli.ci import read_rules
    from app.cli.text.bisect import print_bisection
    from app.compiling import CompileRequest
    from app.compiling.recompile import recipe_and_toolchains
    from app.compiling.toolchains import list_toolchains
    from app.gate.policy import read_policy
    from app.ingest.sources import attach_source
    from app.tuning.bisecting import search
    from app.tuning.bisecting.releases import candidates, download_notice
    from app.tuning.bisecting.results import BisectRequest
    from app.tuning.bisecting.start import choose_start

    settings = settings_with(data=data)
    launch = run_flags.options_from_flags(
        scalars or [],
        [],
        ranges or [],
        [],
        [],
        grid=run_flags.parse_grid("--grid", grid),
        tolerance=tolerance,
    )
    fields = {
        "good": good,
        "bad": bad,
        "start": stage or ("python" if python else None),
        "target": target,
        "rules": read_rules(rules),
    }
    request = validated(BisectRequest, launch.model_dump(exclude_unset=True) | fields | {"use_gpu": run})
    releases = candidates(good, bad, list_toolchains(settings))
    subject = _subject(path, kernel, settings)
    if python:
        subject = attach_source(subject, str(python), run_flags.read_input_file(str(python)))
    # What could only fail later is refused before anything is downloaded.
    read_policy(request.rules)
    start, _ = choose_start(subject, request, settings)
    recipe_and_toolchains(subject, CompileRequest(stage=start, target=target, guess=True), settings)
    if download and (notice := download_notice(releases)):
        typer.echo(notice, err=True)
        if not yes and sys.stdin.isatty() and not typer.confirm("Go on?", default=True, err=True):
            raise typer.Exit(3)
    found = search.bisect(
        subject, request, settings, TerminalProgress(), run_flags.read_input_file, may_download=download
    )
    if as_json:
        typer.echo(found.result.model_dump_json(indent=2))
    else:
        print_bisection(found, is_opened=show)
    if show:
        _serve(found, settings)
    raise typer.Exit(_EXIT_STATUS[found.result.outcome])


def _subject(path: Path, wanted: str | None, settings: Settings) -> "Kernel":
    """Of one kernel's dumps from several releases, the oldest: new IR seldom compiles on an old release."""
    from app.cli.choosing import kernel_at, kernels_at
    from app.compiling.python_files import kernels_in
    from app.diffing.pairing import pair_kernels

    if path.suffix == ".py" and path.is_file():
        held = {each.manifest.name: each for each in kernels_in(path)}
        chosen = [each for name, each in held.items() if wanted in (None, name)]
        if len(chosen) != 1:
            raise BadInputError(
                f"Give --kernel one of the kernels of {path}: {', '.join(held) or 'it has none'}."
            )
        return chosen[0]
    oldest, *later = sorted(kernels_at(path, wanted, settings), key=lambda each: each.release.oldest)
    is_one_kernel = len({each.release for each in (oldest, *later)}) > len(later) and all(
        pair.by for each in later for pair in pair_kernels([oldest], [each])
    )
    return oldest if is_one_kernel else kernel_at(path, wanted, settings)


def _serve(found: "Bisected", settings: Settings) -> None:
    from app.cli.serving import run_server
    from app.services.workspace import Workspace

    if not (found.sides and found.result.cause):
        return
    with Workspace(settings) as workspace:
        left = workspace.store.uploads.add_kernel(found.sides.left, "Bisected").id
        right = workspace.store.kernels.add(found.sides.right, left).id
    run_server(settings, [], page=f"/diff?left={left}&right={right}&stage={found.result.cause.stage}")
