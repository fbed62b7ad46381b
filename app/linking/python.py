"""Links between Python files and the compiler's stages."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.linking.expressions import Expression, Expressions
from app.linking.linker import Linker
from app.linking.relation import Position
from parsers.documents import Stack

# In order of how cheap they are to read, and how many of the kernel's positions they hold.
_REFERENCE_STAGES: tuple[Stage, ...] = ("ttir", "glir", "ttgir", "source", "ptx", "amdgcn", "llir", "sass")


class Mention(NamedTuple):
    cells: Sequence[int]  # those with one call stack
    inlined: bool  # the position is a call, and the code stands in the function called


@dataclass(frozen=True)
class Selection:
    """What a click in Python means: positions, and the expressions among several there that were meant."""

    positions: Sequence[Position]
    meant: Sequence[Expression] = ()
    rivals: Sequence[Expression] = ()
    span: tuple[int, int] | None = None

    def admits(self, action: str, inlined: bool) -> bool:
        def best(expressions: Sequence[Expression]) -> int:
            return max((each.fit(action, inlined) for each in expressions), default=0)

        return best(self.meant) >= best(self.rivals)


def positions_of(kernel: Kernel, stack: Stack) -> list[Position]:
    """Innermost first. A frame in a file that is not among the kernel's sources is left out."""
    known: dict[str, int | None] = kernel.memo("source indexes", dict)
    positions = []
    for path, line, column in stack:
        if path not in known:
            known[path] = _source_index(kernel, path)
        if (index := known[path]) is not None:
            positions.append(Position(index, line, column))
    return positions


def _source_index(kernel: Kernel, path: str) -> int | None:
    paths = [source.path for source in kernel.manifest.sources]
    alike = [
        n for n, each in enumerate(paths) if f"/{each}".endswith(f"/{path}") or path.endswith(f"/{each}")
    ]
    return paths.index(path) if path in paths else alike[0] if len(alike) == 1 else None


class PythonLinks:
    def __init__(self, linker: Linker) -> None:
        self._linker = linker
        self._kernel = linker.kernel

    def mentions(self, stage: Stage) -> Mapping[Position, Sequence[Mention]]:
        """Where each position stands in the call stacks of a stage."""
        return self._linker.memo(("mentions", stage), lambda: self._index(stage))

    def _index(self, stage: Stage) -> Mapping[Position, Sequence[Mention]]:
        index = defaultdict(list)
        for stack, cells in self._linker.located(stage)[0].by_stack.items():
            positions = positions_of(self._kernel, stack)
            for depth, position in enumerate(positions):
                index[position].append(Mention(cells, depth > 0 or len(positions) < len(stack)))
        return dict(index)

    def reference_stage(self) -> Stage | None:
        """The cheapest stage that has locations of its own."""
        held = (stage for stage in _REFERENCE_STAGES if stage in self._kernel.manifest.stages)
        return next((stage for stage in held if self._linker.cells(stage).has_locations), None)

    def known(self) -> Mapping[Position, Sequence[Mention]]:
        stage = self.reference_stage()
        return self.mentions(stage) if stage else {}

    def lines(self, selection: Selection, stage: Stage) -> list[int]:
        return self._linker.located(stage)[0].partition.lines(self._admitted(selection, stage))

    def _admitted(self, selection: Selection, stage: Stage) -> set[int]:
        index, cells = self.mentions(stage), self._linker.located(stage)[0].cells
        return {
            cell
            for position in selection.positions
            for mention in index.get(position, ())
            for cell in mention.cells
            if selection.admits(cells[cell].action, mention.inlined)
        }

    def select(self, file: int, line: int, column: int | None, stage: Stage | None) -> Selection:
        """A whole line, or the expression at a column, which counts characters from 1."""
        everywhere = {*self.known(), *(self.mentions(stage) if stage else ())}
        on_line = sorted((each for each in everywhere if each[:2] == (file, line)), key=Position.order)
        if column is None:
            return Selection(on_line)
        expressions = self.expressions(file)
        if expressions is None:
            return Selection(_nearest(on_line, column))
        exact = [each for each in on_line if each.column == column]
        if exact and not expressions.anchored_at((line, column)):
            return Selection(exact)  # a statement, such as `for`
        return next(self._clicked(expressions, file, line, column), Selection(on_line))

    def _clicked(self, expressions: Expressions, file: int, line: int, column: int) -> Iterator[Selection]:
        """From the innermost expression outward, leaving out those that were folded away."""
        stage = self.reference_stage()
        for expression in expressions.around((line, column)):
            alike = expressions.anchored_at(expression.anchor)
            # On the very character that several expressions begin with, the outermost one is meant.
            # Nor can the two sums of `a + b + c` be told apart, so the span covers both.
            all_meant = (line, column) == expression.anchor == expression.start
            meant = [each for each in alike if all_meant or each.kinds == expression.kinds]
            span = max(expressions.span(each, line) for each in meant)
            selection = Selection([Position(file, *expression.anchor)], meant, alike, span)
            if stage and self._admitted(selection, stage):
                yield selection

    def expressions(self, file: int) -> Expressions | None:
        def compute() -> Expressions | None:
            text = self._kernel.source_text(file)
            points = {(each.line, each.column or 0) for each in self.known() if each.file == file}
            return None if text is None else Expressions(text, points)

        return self._linker.memo(("expressions", file), compute)

    def span(self, position: Position, action: str | None = None) -> tuple[int, int] | None:
        """The columns of the expression at a position.

        Of several there, it is the one that fits the action; without one, an inlined call, or the widest.
        """
        expressions = self.expressions(position.file)
        alike = expressions.anchored_at((position.line, position.column or 0)) if expressions else ()
        if not expressions or not alike:
            return None
        inlined = action is None and any(each.inlined for each in self.known().get(position, ()))
        best = max(
            alike, key=lambda each: (each.fit(action or "", inlined) if action or inlined else 0, each.end)
        )
        return expressions.span(best, position.line)


def _nearest(positions: Sequence[Position], column: int) -> list[Position]:
    """Without the file's text, all that can be told is which position is closest."""
    least = min((abs((each.column or 0) - column) for each in positions), default=0)
    return [each for each in positions if abs((each.column or 0) - column) == least]
