"""`tritonscope serve`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DataOption, settings_with
from app.core.errors import BadInputError

commands = typer.Typer()


@commands.command()
def serve(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Dump folders, caches, archives or files.")
    ] = None,
    host: Annotated[str | None, typer.Option(help="The address to bind. By default, 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="By default 8642, or a free one if that is taken.")] = None,
    data: DataOption = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Take in kernels as they appear in the paths.")
    ] = False,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    examples: Annotated[bool, typer.Option("--examples", help="Load the example kernels.")] = False,
    root_path: Annotated[str | None, typer.Option(help="The prefix under which a proxy serves it.")] = None,
) -> None:
    """Import the paths, with the Python files that they name, and serve the explorer."""
    from app.cli.serving import run_server

    if watch and not paths:
        raise BadInputError("--watch needs a path to watch.")
    settings = settings_with(host=host, port=port, data=data, root_path=root_path)
    run_server(settings, paths or [], watch=watch, browser=browser, examples=examples)
