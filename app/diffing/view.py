"""A diff's rows as people read them: the original lines, their changes marked, and their sources."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from app.core.manifest import Record
from app.diffing.marks import (
    MARKED_CHARACTERS,
    LayoutChange,
    Span,
    changed_elsewhere,
    changed_spans,
    differs_only_in_layouts,
    layout_changes,
)
from app.diffing.options import DiffOptions
from app.diffing.stage_diff import RowKind, Side, diff_documents
from app.linking.places import SourceLine
from parsers.documents import Document
from parsers.mlir import Module

_ROWS_SEARCHED_FOR_LAYOUTS = 2000
_LAYOUTS_SHOWN = 12


class Source(SourceLine):
    text: str | None = None  # the line of Python, if its file is here


class Cell(Record):
    line: int
    text: str  # cut after 10,000 characters
    marks: list[Span]  # the characters that changed, as [start, end)
    source: Source | None = None


class DiffRow(Record):
    index: int
    kind: RowKind
    left: Cell | None
    right: Cell | None
    layouts: list[LayoutChange]
    only_layouts: bool = False
    elsewhere: str | None = None  # why it differs, where both sides are written alike


class ChangedLayout(LayoutChange):
    lines: int


@dataclass(frozen=True)
class Text:
    document: Document
    source_at: Callable[[int], Source | None]


class DiffView:
    def __init__(self, left: Text, right: Text, options: DiffOptions) -> None:
        self._left, self._right = left, right
        self.diff = diff_documents(left.document, right.document, options)

    def rows(self, indices: Iterable[int]) -> list[DiffRow]:
        return [self._row(index) for index in indices]

    def differing(self, context: int = 0) -> list[int]:
        """The rows that differ, and those that are near them."""
        indices: list[int] = []
        for start, end in self.diff.changes:
            first = max(start - context, indices[-1] + 1 if indices else 0)
            indices += range(first, min(end + context, len(self.diff.rows)))
        return indices

    @cached_property
    def changed_layouts(self) -> list[ChangedLayout]:
        """Most lines first. Slices and operands of a changed layout are listed only if nothing else is."""
        examples: dict[tuple[str, str], LayoutChange] = {}
        counts: Counter[tuple[str, str]] = Counter()
        for index in islice(self.differing(), _ROWS_SEARCHED_FOR_LAYOUTS):
            changes = self._layout_changes(index)
            keys = [(change.left.written, change.right.written) for change in changes]
            counts.update(dict.fromkeys(keys, 1))  # not a set, whose order would settle ties
            for key, change in zip(keys, changes, strict=True):
                examples[key] = max(examples.get(key, change), change, key=lambda each: each.left.size)
        named = [key for key, _ in counts.most_common() if "<" not in key[0] + key[1]]
        keys = (named or list(counts))[:_LAYOUTS_SHOWN]
        return [ChangedLayout(**dict(examples[key]), lines=counts[key]) for key in keys]

    def _layout_changes(self, index: int) -> list[LayoutChange]:
        _, left, right = self.diff.rows[index]
        ours, theirs = self._left.document, self._right.document
        if left is None or right is None or not (isinstance(ours, Module) and isinstance(theirs, Module)):
            return []
        if self.diff.left.opcode(left) != self.diff.right.opcode(right):
            return []
        return layout_changes((self.diff.left, left, ours), (self.diff.right, right, theirs))

    def _row(self, index: int) -> DiffRow:
        kind, left, right = self.diff.rows[index]
        marks: tuple[list[Span], list[Span]] = ([], [])
        only_layouts, elsewhere = False, None
        if kind == "changed" and left is not None and right is not None:
            marks = changed_spans(self.diff.left, left, self.diff.right, right)
            only_layouts = differs_only_in_layouts(self.diff.left, left, self.diff.right, right)
            elsewhere = changed_elsewhere(self.diff.left, left, self.diff.right, right)
        return DiffRow(
            index=index,
            kind=kind,
            left=_cell(self.diff.left, left, marks[0], self._left),
            right=_cell(self.diff.right, right, marks[1], self._right),
            layouts=self._layout_changes(index) if kind == "changed" else [],
            only_layouts=only_layouts,
            elsewhere=elsewhere,
        )


def _cell(side: Side, index: int | None, marks: list[Span], text: Text) -> Cell | None:
    if index is None:
        return None
    line = side.code.numbers[index]
    shown = side.code.text_lines[line - 1][:MARKED_CHARACTERS]
    return Cell(line=line, text=shown, marks=marks, source=text.source_at(line))
