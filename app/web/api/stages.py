"""Reading one stage: its text whole or in coloured windows, find, and what a name or an op in it means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Protocol

from fastapi import APIRouter, Depends, Path, Query, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel
from pydantic_core import to_json

from app import linking
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.linking import AnyStage
from app.services.workspace import Workspace
from app.web.dependencies import KernelDep, WorkspaceDep
from app.web.templating import attachment
from app.web.views import reading, selecting
from app.web.views.colouring import Token
from app.web.views.reading import Outline, Text
from app.web.views.selecting import Description, LinkedLines
from app.web.views.symbols import Symbol, symbol_at

router = APIRouter(prefix="/kernels/{kernel_id}/stages/{stage}", tags=["stages"])

File = Annotated[int, Query(ge=0, description="A source's id, for the stage `python`")]
Line = Annotated[int, Path(ge=1, le=2**31 - 1)]
Column = Annotated[int | None, Query(ge=1, le=2**31 - 1, description="A character of a Python line, from 1")]
From = Annotated[int, Query(ge=1, description="A line")]
Stages = Annotated[list[AnyStage], Query(min_length=1, max_length=9)]
Screens = Annotated[
    list[Stage] | None,
    Query(max_length=8, description="Stages whose answer is to hold the lines around the first linked one"),
]
Rows = Annotated[int, Query(ge=1, le=512, description="How many lines a `screen` holds")]
Count = Annotated[int, Query(ge=1, le=512)]
Noise = Annotated[bool, Query(description="Whether locations and debug lines count")]
Compact = Annotated[bool, Query(description="Whether MLIR's types also match as `64x64 f16 #mma`")]
Revealed = Annotated[list[int] | None, Query(max_length=1000, description="Lines of noise to keep")]
Name = Annotated[str, Query(min_length=1, max_length=500)]


@dataclass(frozen=True)
class Asked:
    """The text that a request names. It is opened in the route's own thread, which spares two switches."""

    workspace: Workspace
    kernel_id: str
    stage: AnyStage
    file: int

    @property
    def kernel(self) -> Kernel:
        return self.workspace.kernel(self.kernel_id)

    def open(self) -> Text:
        return reading.open_text(self.kernel, self.stage, self.file)


async def _asked(workspace: WorkspaceDep, kernel_id: str, stage: AnyStage, file: File = 0) -> Asked:
    return Asked(workspace, kernel_id, stage, file)


AskedDep = Annotated[Asked, Depends(_asked)]


def _unchecked(reply: object) -> Response:
    """For the routes that a click waits on: checking thousands of tokens costs more than making them."""
    return Response(to_json(reply), media_type="application/json")


class Window(BaseModel):
    lines: list[list[Token]]


class LineWarning(BaseModel):
    line: int
    message: str


class Explanation(BaseModel):
    explanation: str | None


@router.get("/text", response_class=PlainTextResponse)
def get_text(asked: AskedDep, download: bool = False) -> PlainTextResponse:
    """The compiler's text, without any wrapper that it came in."""
    text = asked.open()
    return PlainTextResponse(text.text, headers=attachment(text.file_name) if download else None)


class Openable(Protocol):
    def open(self) -> Text: ...


def view_routes(named: Callable[..., object]) -> APIRouter:
    """What a code view asks about any text. `named` is the dependency that says which."""
    routes = APIRouter()

    @routes.get("/outline")
    def get_outline(asked: Annotated[Openable, Depends(named)]) -> Outline:
        """How many lines there are, and which of them are noise."""
        return asked.open().outline()

    @routes.get("/window", response_model=Window)
    def get_window(
        asked: Annotated[Openable, Depends(named)], start: From = 1, count: Count = 100
    ) -> Response:
        """Lines as `[kind, text]` tokens. There are fewer than `count` at the end of the text."""
        return _unchecked({"lines": reading.window(asked.open(), start, count)})

    @routes.get("/find")
    def find_lines(
        asked: Annotated[Openable, Depends(named)], text: Name, noise: Noise = True, compact: Compact = False
    ) -> list[int]:
        """The lines that hold a text. Case matters only if it has a capital, and spaces match any padding."""
        return reading.find(asked.open(), text, noise=noise, compact=compact)

    return routes


router.include_router(view_routes(_asked))


@router.get("/excerpt", response_class=PlainTextResponse)
def get_excerpt(
    asked: AskedDep, first: From, last: From, noise: Noise = True, revealed: Revealed = None
) -> PlainTextResponse:
    return PlainTextResponse(reading.excerpt(asked.open(), first, last, noise=noise, revealed=revealed or ()))


@router.get("/warnings")
def get_warnings(asked: AskedDep) -> list[LineWarning]:
    """What the parser could not read."""
    return [LineWarning(line=line, message=message) for line, message in asked.open().warnings]


@router.get("/bands")
def get_bands(asked: AskedDep) -> list[int]:
    """For each line, the line of the kernel's Python file that it comes from, or 0."""
    return list(linking.bands(asked.kernel, asked.stage, asked.file))


@router.get("/lines/{line}/linked", response_model=dict[AnyStage, LinkedLines])
def get_linked_lines(
    asked: AskedDep, line: Line, to: Stages, column: Column = None, screen: Screens = None, rows: Rows = 60
) -> Response:
    """One line's links into each stage named by a `to`, with the columns of the Python expressions."""
    kernel = asked.kernel
    rows_of: dict[AnyStage, int] = dict.fromkeys(screen or (), rows)
    return _unchecked(
        {
            each: selecting.linked(kernel, asked.stage, line, each, asked.file, column, rows_of.get(each, 0))
            for each in to
        }
    )


@router.get("/lines/{line}/description")
def get_description(kernel: KernelDep, stage: Stage, line: Line) -> Description:
    """The line's op, what that does, and the call stack with the Python at each frame."""
    return selecting.describe(kernel, stage, line)


@router.get("/lines/{line}/symbol")
def get_symbol(kernel: KernelDep, stage: Stage, line: Line, name: Name) -> Symbol:
    """The definitions and uses of a value, register, label or alias that stands on this line."""
    return symbol_at(kernel, stage, line, name)


@router.get("/explanation")
def get_explanation(_: KernelDep, stage: Stage, op: Name) -> Explanation:
    """One line on what an op or an instruction does. Null for an uncommon one."""
    return Explanation(explanation=selecting.explain(stage, op))
