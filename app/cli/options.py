"""Options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from app.core.errors import BadInputError
from app.core.settings import Settings

if TYPE_CHECKING:
    from app.services.workspace import Workspace

Model = TypeVar("Model", bound=BaseModel)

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
KernelOption = Annotated[
    str | None, typer.Option(help="Where a path holds several: a part of a name or folder.")
]
SizesOption = Annotated[
    list[str] | None, typer.Option("--bytes", metavar="NAME=BYTES", help="A buffer's size.")
]
InputsOption = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=FILE", help="Fill a buffer from a .npy file.")
]
DtypesOption = Annotated[
    list[str] | None,
    typer.Option("--dtype", metavar="NAME=TYPE", help="A buffer's element type, such as bfloat16."),
]
SeedOption = Annotated[int, typer.Option(help="For the random inputs.")]
RecordedLaunchOption = Annotated[int | None, typer.Option(help="Which of the recorded launches, from 0.")]
TimeLimitOption = Annotated[float | None, typer.Option(help="Seconds that one launch may take.")]
ToleranceOption = Annotated[float | None, typer.Option(help="The relative error that counts as the same.")]


def settings_with(**flags: Any) -> Settings:
    """A flag that was given wins over its TRITONSCOPE_* variable."""
    return Settings(**{name: value for name, value in flags.items() if value is not None})


def validated(model: type[Model], fields: dict[str, Any]) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        cause = error.errors()[0]
        reason = "there is no such option" if cause["type"] == "extra_forbidden" else cause["msg"]
        name = ".".join(map(str, cause["loc"][:2]))
        raise BadInputError(f"{name}: {reason.removeprefix('Value error, ')}.") from None


def open_workspace(data: Path | None, **flags: Any) -> "Workspace":
    from app.services.workspace import Workspace  # slow to load, and most commands do without

    return Workspace(settings_with(data=data, **flags))
