"""`tritonscope layout`: one encoding as a grid, as JSON or as SVG."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.core.errors import BadInputError

if TYPE_CHECKING:
    from app.layouts.picture import Picture

commands = typer.Typer()

_MAX_ROWS = 128


@commands.command()
def layout(
    encoding: Annotated[
        str,
        typer.Argument(help="An attribute, its bare fields, or a whole tensor type. - reads standard input."),
    ],
    shape: Annotated[str | None, typer.Option(help="As in 64x8. By default, one tile.")] = None,
    dtype: Annotated[str | None, typer.Option(help="The element type, as in f16.")] = None,
    triton_version: Annotated[str | None, typer.Option(help="Read the text as this release does.")] = None,
    color: Annotated[
        Literal["warp", "lane", "register", "block", "bank", "row", "col"] | None,
        typer.Option(help="What the colours stand for."),
    ] = None,
    at: Annotated[
        str | None, typer.Option("--slice", help="Above rank 2, the indices of the leading dimensions: 0,1.")
    ] = None,
    svg: Annotated[Path | None, typer.Option(help="Write the picture to this file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the bases as JSON.")] = False,
) -> None:
    """Show which thread, offset or column holds each element of a tensor."""
    from app.layouts.picture import Picture
    from app.layouts.svg import to_svg
    from app.layouts.typed import parse_shape, typed_layout
    from app.web.views.layouts import layout_map

    text = sys.stdin.buffer.read().decode(errors="replace") if encoding == "-" else encoding
    derived = typed_layout(text, parse_shape(shape), dtype, triton_version)
    picture = Picture(derived, color, parse_shape(at) or ())
    if svg:
        try:
            svg.write_text(to_svg(picture), encoding="utf-8")
        except OSError as error:
            raise BadInputError(f"{svg} cannot be written: {error.strerror}.") from error
    if as_json:
        typer.echo(layout_map(derived).model_dump_json())
    elif svg:
        typer.echo(f"Wrote {svg}")
    else:
        _print_grid(picture)


def _print_grid(picture: "Picture") -> None:
    from rich.console import Console
    from rich.text import Text

    from app.layouts.summary import summarize

    console = Console(highlight=False, markup=False, emoji=False)
    for paragraph in (summarize(picture.layout), *picture.layout.notes, picture.legend, ""):
        console.print(paragraph)
    rows, columns = min(picture.rows, _MAX_ROWS), min(picture.columns, _MAX_ROWS)
    cells = [[picture.cell(row, column) for column in range(columns)] for row in range(rows)]
    width = 1 + max(len(str(columns)), *(len(cell.label) for line in cells for cell in line))
    margin = len(picture.row_title(rows - 1)) + 1
    if console.is_terminal:  # a pipe or a file gets whole lines
        columns = max(1, min(columns, (console.width - margin) // width))
    console.print(
        " " * margin + "".join(f"{n:>{width}}" for n in range(columns)), style="dim", soft_wrap=True
    )
    for row, held in enumerate(cells):
        parts = [(f"{cell.label:>{width}}", f"#000000 on {cell.colour}") for cell in held[:columns]]
        console.print(
            Text.assemble((f"{picture.row_title(row):>{margin - 1}} ", "dim"), *parts), soft_wrap=True
        )
    if (rows, columns) != (picture.rows, picture.columns):
        console.print(
            f"\nThese are {rows} of {picture.rows} rows and {columns} of {picture.columns} columns. "
            "--svg shows more."
        )
