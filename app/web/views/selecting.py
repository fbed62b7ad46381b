"""What the kernel page asks when a line is pointed at: its links into one stage, and what it is."""

from app import linking
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Record, Stage
from app.linking import AnyStage, Basis
from app.web.views.colouring import Token
from app.web.views.reading import open_text, screen_at
from parsers.documents import Frame
from parsers.mlir.ops import row_of
from parsers.opcodes import explain_opcode

_QUOTED_CHARACTERS = 300


class PythonPlace(Record):
    file: int
    line: int
    span: tuple[int, int] | None  # the expression's first and last column, from 1


class LinkedLines(Record):
    basis: Basis
    reason: str | None  # why the basis is "none", or what makes it weaker for SASS
    lines: list[int]
    positions: list[PythonPlace]  # in place of lines, to Python; innermost first
    span: tuple[int, int] | None  # from Python: the expression that the column chose
    screen: dict[int, list[Token]]  # if asked for: the lines around the first linked one, by number


class Caller(Record):
    file: str
    line: int
    column: int | None
    source: int | None  # the file's id among the kernel's sources
    text: str | None


class Description(Record):
    op: str | None
    explanation: str | None
    frames: list[Caller]  # innermost first
    basis: Basis


def linked(
    kernel: Kernel, stage: AnyStage, line: int, to: AnyStage, file: int, column: int | None, rows: int = 0
) -> LinkedLines:
    found = linking.linked_lines(kernel, stage, line, to, file=file, column=column)
    from_python = stage == "python"
    spans = [linking.expression_span(kernel, position) for position in found.positions]
    if spans and not from_python:
        spans[0] = found.span  # narrowed by what the op does, which a position alone cannot tell
    return LinkedLines(
        basis=found.basis,
        reason=found.reason,
        lines=list(found.lines),
        positions=[
            PythonPlace(file=position.file, line=position.line, span=span)
            for position, span in zip(found.positions, spans, strict=True)
        ],
        span=found.span if from_python else None,
        screen=screen_at(open_text(kernel, to), found.lines[0], rows) if rows and found.lines else {},
    )


def describe(kernel: Kernel, stage: Stage, line: int) -> Description:
    facts = linking.describe_line(kernel, stage, line)
    return Description(
        op=facts.op,
        explanation=facts.op and explain(stage, facts.op),
        frames=[_caller(kernel, frame) for frame in facts.frames],
        basis=facts.basis,
    )


def _caller(kernel: Kernel, frame: Frame) -> Caller:
    sources = kernel.manifest.sources
    source = next((index for index, each in enumerate(sources) if each.path == frame.file), None)
    text = None
    if source is not None and sources[source].digest:
        lines = open_text(kernel, "python", source).lines
        text = lines[frame.line - 1].strip()[:_QUOTED_CHARACTERS] if 0 < frame.line <= len(lines) else None
    return Caller(**frame._asdict(), source=source, text=text)


def explain(stage: str, op: str) -> str | None:
    """One line on what an op or an instruction does."""
    return row_of(op.strip('"')).explanation if stage in MLIR_STAGES else explain_opcode(stage, op)
