"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.core.settings import Settings

if TYPE_CHECKING:
    from app.services.workspace import Workspace

DataOption = Annotated[
    Path | None, typer.Option("--data", help="The store's folder. By default, the user's data folder.")
]
GridOption = Annotated[str | None, typer.Option(metavar="X[,Y[,Z]]", help="The number of programs.")]
RangesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--range",
        metavar="NAME=LOW:HIGH[:STEP]",
        help="Fill a buffer from this range: at random, or ascending by STEP.",
    ),
]
ScalarsOption = Annotated[list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="A scalar.")]


def settings_with(**flags: Any) -> Settings:
    """A flag that was given wins over its TRITONSCOPE_* variable."""
    return Settings(**{name: value for name, value in flags.items() if value is not None})


def open_workspace(data: Path | None, **flags: Any) -> "Workspace":
    from app.services.workspace import Workspace  # slow to load, and most commands do without

    return Workspace(settings_with(data=data, **flags))
