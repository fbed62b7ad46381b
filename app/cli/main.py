"""The `tritonscope` command. Commands import what is slow to load only when they run."""

import re
import sys
from typing import Annotated

import typer
from pydantic import ValidationError

from app import __version__
from app.cli import (
    bisect,
    capture,
    ci,
    diff,
    inspect,
    layout,
    run,
    serve,
    store,
    take_home,
    tokens,
    toolchain,
    tune,
    worker,
)
from app.cli import compile as compiling
from app.core.errors import UserError
from app.core.settings import Settings


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tritonscope {__version__}")
        raise typer.Exit


def _give_whole_summaries(commands: typer.Typer) -> None:
    """A list of commands would cut each first sentence to one line."""
    for command in commands.registered_commands:
        command.short_help = re.split(r"(?<=\.)\s", command.help or command.callback.__doc__ or "")[0]
    for group in commands.registered_groups:
        _give_whole_summaries(group.typer_instance or typer.Typer())


def build() -> typer.Typer:
    # Plain help, since the boxed kind shows every flag as taking a <bool>.
    root = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )

    @root.callback()
    def tritonscope(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """Explore Triton kernels: source, IR, PTX and SASS, linked."""

    for module in (
        serve,
        capture,
        inspect,
        layout,
        diff,
        ci,
        compiling,
        run,
        tune,
        bisect,
        take_home,
        toolchain,
        worker,
        tokens,
        store,
    ):
        root.add_typer(module.commands)
    _give_whole_summaries(root)
    return root


def main() -> None:
    try:
        build()(prog_name="tritonscope")
    except UserError as error:
        typer.echo(f"tritonscope: {error}", err=True)
        sys.exit(error.exit_status)
    except ValidationError as error:
        if error.title != Settings.__name__:
            raise
        for cause in error.errors():
            typer.echo(f"tritonscope: TRITONSCOPE_{str(cause['loc'][0]).upper()}: {cause['msg']}.", err=True)
        sys.exit(UserError.exit_status)
