"""`tritonscope capture`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import DataOption, settings_with
from app.core.errors import BadInputError
from app.core.wording import plural

if TYPE_CHECKING:
    from app.core.received import Ingested

commands = typer.Typer()

_NOTHING = (
    "tritonscope: The program compiled no Triton kernel, so there is nothing to show. Check that it gets as "
    "far as a launch on a GPU, and that it runs on this machine and not in a container or a batch job."
)


def _check_writable(out: Path) -> None:
    """Before the program runs, since it may run for hours."""
    if out.is_dir():
        raise BadInputError(f"--out names the folder {out}. It takes a file, such as {out / 'kernels.zip'}.")
    if not out.parent.is_dir() or not os.access(out if out.exists() else out.parent, os.W_OK):
        raise BadInputError(f"{out} cannot be written: its folder is missing or read-only.")


def _summary(ingested: "Ingested") -> str:
    kernels = ingested.kernels
    with_source = sum(bool(kernel.sources and kernel.sources[0].digest) for kernel in kernels)
    with_launch = sum(bool(kernel.launches) for kernel in kernels)
    return (
        f"tritonscope: Captured {len(kernels)} {plural(len(kernels), 'kernel')}: "
        f"{with_source} with source, {with_launch} with a launch."
    )


def _keep(ingested: "Ingested", out: Path) -> None:
    from app.ingest.capture.program import write_archive

    try:
        write_archive(ingested, out)
    except OSError as error:
        raise BadInputError(f"{out} cannot be written: {error.strerror}.") from None


@commands.command(context_settings={"allow_interspersed_args": False})
def capture(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The program, as you run it.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="Write one archive (.zip, .tar.gz, .tar.xz) instead of serving.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to bind. By default, 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="By default 8642, or a free one if that is taken.")] = None,
    data: DataOption = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Run a program with fresh Triton and Inductor caches, then serve what it compiled."""
    from app.ingest.capture.program import collect, run_captured

    settings = settings_with(host=host, port=port, data=data)
    if out:
        _check_writable(out)
    with tempfile.TemporaryDirectory(prefix="tritonscope-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        status = run_captured(command, folder)
        if (ingested := collect(folder, settings)) is None:
            typer.echo(_NOTHING, err=True)
            raise typer.Exit(status)
        typer.echo(_summary(ingested), err=True)
        if out:
            _keep(ingested, out)
            typer.echo(f"tritonscope: Wrote {out}. `tritonscope serve {out}` opens it.", err=True)
        else:
            from app.cli.serving import run_server

            # The archive's name is the upload's label.
            script = next((word for word in command if word.endswith(".py")), command[0])
            _keep(ingested, archive := folder / f"capture of {Path(script).name[:100]}")
            run_server(settings, [archive], browser=browser)
    raise typer.Exit(status)
