"""The diff of two texts of one stage, as rows that stand side by side."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, zip_longest
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from app.core.kernel import parse_stage
from app.diffing.alignment import align, exact_blocks
from app.diffing.code import Code, Integers
from app.diffing.matching import common_names, numbered, opcode_of
from app.diffing.normalizing import normalize
from app.diffing.options import DEFAULT_OPTIONS, DiffOptions, DiffStage
from parsers.documents import Document

RowKind: TypeAlias = Literal["same", "changed", "removed", "added"]

_SMALL_GAP = 2000


class Row(NamedTuple):
    kind: RowKind
    left: int | None  # an index into that side's compared lines
    right: int | None


@dataclass
class Side:
    code: Code
    names: Integers  # its symbols, under the names that both sides share

    @cached_property
    def starts(self) -> list[int]:
        return list(self.code.starts.tolist())

    def keys(self) -> Iterator[Hashable]:
        packed = self.names.astype(np.int32).tobytes()
        holes = [packed[start:end] for start, end in pairwise((4 * self.code.starts).tolist())]
        return zip(self.code.shapes, holes, strict=True)

    def names_in(self, index: int) -> list[int]:
        return list(self.names[self.starts[index] : self.starts[index + 1]].tolist())

    def subject(self, index: int) -> Hashable:
        """Its first symbol, which is nearly always what it defines."""
        start, end = self.starts[index : index + 2]
        return int(self.names[start]) if start < end else self.code.shapes[index]

    def role(self, index: int) -> Hashable:
        return self.subject(index), self.opcode(index)

    def opcode(self, index: int) -> Hashable:
        return opcode_of(self.code.shapes[index])


class StageDiff:
    def __init__(self, left: Code, right: Code) -> None:
        left, right = _without_shared_definitions(left, right), _without_shared_definitions(right, left)
        if left.shapes == right.shapes and left.fingerprint == right.fingerprint:
            names = (left.ids, left.ids)
        else:
            names = common_names(left, right)
        self.left, self.right = Side(left, names[0]), Side(right, names[1])
        self._matches = align(*numbered(self.left.keys(), self.right.keys()))
        self.removed = len(left.shapes) - len(self._matches[0])
        self.added = len(right.shapes) - len(self._matches[0])

    @property
    def identical(self) -> bool:
        return not self.added and not self.removed

    @cached_property
    def rows(self) -> list[Row]:
        rows: list[Row] = []
        left_at = right_at = 0
        for left, right in zip(self._matches[0].tolist(), self._matches[1].tolist(), strict=True):
            if left > left_at or right > right_at:
                rows += self._pair_up(range(left_at, left), range(right_at, right))
            rows.append(Row("same", left, right))
            left_at, right_at = left + 1, right + 1
        rows += self._pair_up(
            range(left_at, len(self.left.code.shapes)), range(right_at, len(self.right.code.shapes))
        )
        return rows

    @cached_property
    def changes(self) -> list[tuple[int, int]]:
        """Each run of rows that differ: its first row, and the row after its last."""
        differs = np.array([False, *(row.kind != "same" for row in self.rows), False])
        edges = np.flatnonzero(differs[1:] != differs[:-1]).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def _pair_up(
        self,
        left: range,
        right: range,
        likenesses: Sequence[Callable[[Side, int], Hashable]] = (Side.role, Side.opcode, Side.subject),
    ) -> Iterator[Row]:
        """Puts each line that changed beside what it became."""
        if not (left and right and likenesses) or len(left) == len(right) == 1:
            for one, other in zip_longest(left, right):
                yield Row("added" if one is None else "removed" if other is None else "changed", one, other)
            return
        key, *weaker = likenesses
        left_at, right_at = left.start, right.start
        for a, b in _matching([key(self.left, i) for i in left], [key(self.right, i) for i in right]):
            yield from self._pair_up(range(left_at, left[a]), range(right_at, right[b]), weaker)
            yield Row("changed", left[a], right[b])
            left_at, right_at = left[a] + 1, right[b] + 1
        yield from self._pair_up(range(left_at, left.stop), range(right_at, right.stop), weaker)


def _matching(left: list[Hashable], right: list[Hashable]) -> Iterator[tuple[int, int]]:
    if max(len(left), len(right)) > _SMALL_GAP:
        left_at, right_at = align(*numbered(left, right))
        return zip(left_at.tolist(), right_at.tolist(), strict=True)
    blocks = exact_blocks(list(map(hash, left)), list(map(hash, right)))
    return ((a + offset, b + offset) for a, b, length in blocks for offset in range(length))


def _without_shared_definitions(code: Code, other: Code) -> Code:
    """An alias that both sides define is no change, wherever each has it."""
    if not code.definitions:
        return code
    shared = {
        shape
        for number, shape in zip(other.numbers, other.shapes, strict=True)
        if number in other.definitions
    }
    rows = zip(code.numbers, code.shapes, strict=True)
    kept = [
        (number, shape) for number, shape in rows if number not in code.definitions or shape not in shared
    ]
    return replace(code, numbers=[number for number, _ in kept], shapes=[shape for _, shape in kept])


def diff_documents(left: Document, right: Document, options: DiffOptions = DEFAULT_OPTIONS) -> StageDiff:
    return StageDiff(normalize(left, options), normalize(right, options))


def document_of(stage: DiffStage, text: str) -> Document:
    return Document(text) if stage == "python" else parse_stage(stage, text)


def diff_texts(left: str, right: str, stage: DiffStage, options: DiffOptions = DEFAULT_OPTIONS) -> StageDiff:
    return diff_documents(document_of(stage, left), document_of(stage, right), options)
