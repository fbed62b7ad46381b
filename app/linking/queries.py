"""What the rest of the product asks about links."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, cast

from app.core.errors import BadInputError, NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Stage
from app.linking.linker import Linker, linker_for
from app.linking.python import PythonLinks, positions_of
from app.linking.relation import Basis, LinkGroup, Position, weakest
from parsers.documents import Document, Frame, Stack

AnyStage: TypeAlias = Stage | Literal["python"]

_LARGEST_LINE = 2**31 - 1
_LONGEST_MISSING_FILE = 200_000


@dataclass(frozen=True)
class Links:
    basis: Basis
    groups: Sequence[LinkGroup] = ()
    reason: str | None = None  # why the basis is "none"
    bases: Sequence[Basis] = ()  # of each group; `basis` is the weakest


@dataclass(frozen=True)
class Linked:
    """What one line or expression links to in one stage."""

    basis: Basis
    lines: Sequence[int] = ()
    positions: Sequence[Position] = ()  # in place of lines when the stage is Python; innermost first
    span: tuple[int, int] | None = None  # the first and last column of the Python expression, from 1
    reason: str | None = None  # why the basis is "none", or what makes it weaker for SASS


@dataclass(frozen=True)
class LineFacts:
    op: str | None
    frames: Stack
    basis: Basis


def links(
    kernel: Kernel,
    from_stage: AnyStage,
    to_stage: AnyStage,
    *,
    line: int | None = None,
    file: int | None = None,
    column: int | None = None,
) -> Links:
    """All links from one stage to another, or those of one line. `file` keeps those of one source."""
    _require(kernel, from_stage, to_stage)
    if file is not None:
        _require_source(kernel, file)
    if line is not None:
        return _links_of_line(kernel, from_stage, to_stage, line, file, column)
    if column is not None:
        raise BadInputError("A column needs a line to go with it.")
    linker = linker_for(kernel)
    if from_stage == "python":
        found = _links_from_python(linker, None if to_stage == "python" else to_stage, file)
    elif to_stage == "python":
        found = _links_to_python(linker, from_stage, file)
    else:
        relation = linker.relation(from_stage, to_stage)
        found = Links(relation.basis, relation.groups(), relation.reason)
    bridge = linker.sass_bridge(from_stage, to_stage)
    if bridge is None or not found.groups:
        return replace(found, bases=[found.basis] * len(found.groups))
    graded = []
    for group in found.groups:
        basis = found.basis
        if to_stage == "sass":
            basis = weakest(basis, bridge.how_known(cast(list[int], group.to_ends))[0])
        if from_stage != "sass":
            graded.append((group, basis))
            continue
        by_basis = defaultdict(list)
        for each in cast(list[int], group.from_ends):
            by_basis[weakest(basis, bridge.how_known([each])[0])].append(each)
        graded += [(LinkGroup(lines, group.to_ends), own) for own, lines in by_basis.items()]
    groups, bases = zip(*(sorted(graded) if from_stage == "sass" else graded), strict=True)
    return Links(weakest(*bases), groups, bases=bases)


def _links_of_line(
    kernel: Kernel, stage: AnyStage, to_stage: AnyStage, line: int, file: int | None, column: int | None
) -> Links:
    _require_line(kernel, stage, line, file or 0)
    linked = linked_lines(kernel, stage, line, to_stage, file=file or 0, column=column)
    start: Sequence[int | Position] = [line]
    if stage == "python":
        target = None if to_stage == "python" else to_stage
        start = PythonLinks(linker_for(kernel)).select(file or 0, line, column, target).positions
    ends = linked.lines or _in_file(linked.positions, file)
    groups = [LinkGroup(start, ends)] if ends else []
    reason = linked.reason if linked.basis == "none" else None
    return Links(linked.basis, groups, reason, [linked.basis] * len(groups))


def _links_from_python(linker: Linker, stage: Stage | None, file: int | None) -> Links:
    python = PythonLinks(linker)
    if reason := _why_no_python(python, stage):
        return Links("none", reason=reason)
    index = python.mentions(stage) if stage else python.known()
    positions = sorted(_in_file(index, file), key=Position.order)
    if stage is None:
        return Links("location", [LinkGroup([each], [each]) for each in positions])
    located, basis = linker.located(stage)
    cells = ({cell for mention in index[each] for cell in mention.cells} for each in positions)
    pairs = zip(positions, map(located.partition.lines, cells), strict=True)
    return Links(basis, [LinkGroup([position], lines) for position, lines in pairs if lines])


def _links_to_python(linker: Linker, stage: Stage, file: int | None) -> Links:
    if reason := _why_no_python(PythonLinks(linker), stage):
        return Links("none", reason=reason)
    located, basis = linker.located(stage)
    by_stack = defaultdict(list)
    for number, cell in located.cells.items():
        by_stack[cell.stack].append(number)
    groups = (
        LinkGroup(located.partition.lines(numbers), _in_file(positions_of(linker.kernel, stack), file))
        for stack, numbers in by_stack.items()
        if stack
    )
    return Links(basis, sorted(filter(all, groups), key=lambda group: group.from_ends[0]))


def describe_line(
    kernel: Kernel, stage: AnyStage, line: int, *, file: int = 0, column: int | None = None
) -> LineFacts:
    """The frames are those written in the stage's text, where it has any. SASS has those of its PTX."""
    _require(kernel, stage)
    _require_line(kernel, stage, line, file)
    if stage == "python":
        positions = linked_lines(kernel, stage, line, stage, file=file, column=column).positions
        frames = tuple(Frame(kernel.manifest.sources[each.file].path, *each[1:]) for each in positions)
        return LineFacts(None, frames, "location" if frames else "none")
    document, bridge = kernel.document(stage), linker_for(kernel).sass_bridge(stage)
    if not bridge and (written := document.stack_at(_first_line(kernel, stage, line))):
        return LineFacts(document.op_at(line), written, "location")
    frames = stack_at(kernel, stage, line)
    basis = stack_basis(kernel, stage) if frames else "none"
    return LineFacts(
        document.op_at(line), frames, weakest(basis, bridge.how_known([line])[0]) if bridge else basis
    )


def linked_lines(
    kernel: Kernel,
    stage: AnyStage,
    line: int,
    to_stage: AnyStage,
    *,
    file: int = 0,
    column: int | None = None,
) -> Linked:
    """`file` and `column` are for a line of Python: the source's index, and a character counted from 1."""
    _require(kernel, stage, to_stage)
    linker = linker_for(kernel)
    linked = _linked(linker, stage, line, to_stage, file, column)
    if bridge := linker.sass_bridge(stage, to_stage):
        start = [line] if stage == "sass" and kernel.sass().op_at(line) else []
        basis, reason = bridge.how_known([*start, *(linked.lines if to_stage == "sass" else ())])
        if weakest(basis, linked.basis) != linked.basis:
            return replace(linked, basis=basis, reason=reason)
    return linked


def _linked(
    linker: Linker, stage: AnyStage, line: int, to_stage: AnyStage, file: int, column: int | None
) -> Linked:
    kernel, python = linker.kernel, PythonLinks(linker)
    if stage == "python":
        _require_source(kernel, file)
        target = None if to_stage == "python" else to_stage
        if reason := _why_no_python(python, target):
            return Linked("none", reason=reason)
        selection = python.select(file, line, column, target)
        if target is None:
            return Linked("location", positions=selection.positions, span=selection.span)
        return Linked(linker.located(target)[1], python.lines(selection, target), span=selection.span)
    if to_stage != "python":
        relation = linker.relation(stage, to_stage)
        return Linked(
            relation.basis, relation.lines_from(_first_line(kernel, stage, line)), reason=relation.reason
        )
    if reason := _why_no_python(python, stage):
        return Linked("none", reason=reason)
    located, basis = linker.located(stage)
    cell = located.cells.get(located.partition.cell(_first_line(kernel, stage, line)))
    positions = positions_of(kernel, cell.stack) if cell else []
    span = python.span(positions[0], cell.action) if cell and positions else None
    return Linked(basis, positions=positions, span=span)


def stack_at(kernel: Kernel, stage: Stage, line: int) -> Stack:
    """The Python call stack of a line, innermost first. `stack_basis` says how it is known."""
    return linker_for(kernel).located(stage)[0].stack_at(_first_line(kernel, stage, line))


def stack_basis(kernel: Kernel, stage: Stage) -> Basis:
    """A single line of SASS can have a weaker one, which `describe_line` gives."""
    return linker_for(kernel).located(stage)[1]


def expression_span(kernel: Kernel, position: Position) -> tuple[int, int] | None:
    """The first and last column, from 1, of the expression at a position, if its file is at hand."""
    return PythonLinks(linker_for(kernel)).span(position)


def bands(kernel: Kernel, stage: AnyStage, file: int = 0) -> Sequence[int]:
    """For each line, from index 0: the Python line that it comes from, or 0.

    Code inlined from another file, such as Triton's library, counts for the line that calls it.
    """
    linker = linker_for(kernel)
    if stage == "python":
        _require_source(kernel, file)
        named = {each.line for each in PythonLinks(linker).known() if each.file == file}
        text = kernel.source_text(file) if kernel.manifest.sources else None
        count = min(max(named, default=0), _LONGEST_MISSING_FILE) if text is None else text.count("\n") + 1
        return [line if line in named else 0 for line in range(1, count + 1)]

    def compute() -> Sequence[int]:
        located = linker.located(stage)[0]
        by_cell: dict[int, int] = {}
        for stack, numbers in located.by_stack.items():
            by_cell |= dict.fromkeys(numbers, min(_own_line(stack), _LARGEST_LINE))
        return list(located.partition.spread(by_cell)[1:].tolist())

    return linker.memo(("bands", stage), compute)


def _own_line(stack: Stack) -> int:
    return next((frame.line for frame in stack if frame.file == stack[-1].file), 0)


def _first_line(kernel: Kernel, stage: Stage, line: int) -> int:
    """An op's closing brace and continuation lines link as its first line does."""
    if stage in MLIR_STAGES and not kernel.mlir(stage).op_at(line):
        return kernel.mlir(stage).first_lines.get(line, line)
    return line


def _in_file(positions: Iterable[Position], file: int | None) -> list[Position]:
    return [each for each in positions if file in (None, each.file)]


def _why_no_python(python: PythonLinks, stage: Stage | None) -> str | None:
    if python.mentions(stage) if stage else python.known():
        return None
    if stage and python.known():
        return f"The {stage} stage has no locations, and none could be inferred."
    return "No stage of this kernel names a line of Python."


def _require(kernel: Kernel, *stages: AnyStage) -> None:
    for stage in stages:
        if stage != "python" and not kernel.has(stage):
            raise NotFoundError(f"This kernel has no {stage} stage. It has: {', '.join(kernel.stages)}.")


def _require_source(kernel: Kernel, file: int) -> None:
    # With no sources at all, the answer is "none" with its reason.
    if not 0 <= file < max(len(kernel.manifest.sources), 1):
        raise NotFoundError(f"This kernel has no source file {file}.")


def _require_line(kernel: Kernel, stage: AnyStage, line: int, file: int) -> None:
    if line < 1:
        raise NotFoundError("Lines count from 1.")
    if stage != "python":
        count = kernel.document(stage).line_count
    else:
        _require_source(kernel, file)
        text = kernel.source_text(file) if kernel.manifest.sources else None
        count = line if text is None else Document(text).line_count
    if line > count:
        raise NotFoundError(f"There is no line {line}: the {stage} stage has {count} lines.")
