"""What differs inside a pair of changed lines: tokens of the original text, and layouts."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from app.analysis.rules.finding import listed
from app.core.manifest import Record
from app.diffing.alignment import exact_blocks
from app.diffing.normalizing.mlir import without_layouts
from app.diffing.stage_diff import Side
from parsers.mlir import Module
from parsers.mlir.syntax import outline, split_list

Span = tuple[int, int]

MARKED_CHARACTERS = 10_000
_MAX_LAYOUTS = 8
# 128x64xf16 falls into its parts, so that one changed extent is marked alone.
_TOKEN = re.compile(
    r'"[^"]*+"|\b[vsa]\[\d++:\d++\]|[1-9]\d*+x|[%^][-\w$.]++|U?[RP]\d++\b|[#!@$.]?[\w$][\w$.]*+|\S'
)
_PIECE = re.compile(r"[1-9]\d*+x|\w++|\S")
# tensor<64x8xf16, #blocked>        !ttg.memdesc<3x64x64xf16, #shared, #smem>        -> <64x64xf16, #shared>
_SHAPED_TYPE = re.compile(r"<((?:\d{1,9}x){1,8})(?:!tt\.ptr<)?(\w++)")


class _Token(NamedTuple):
    span: Span
    key: Hashable
    is_symbol: bool


class TensorLayout(Record):
    written: str  # "#blocked1"
    encoding: str  # with its aliases expanded
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class LayoutChange(Record):
    left: TensorLayout
    right: TensorLayout


def changed_spans(
    left: Side, left_index: int, right: Side, right_index: int
) -> tuple[list[Span], list[Span]]:
    ours, theirs = list(_tokens(left, left_index)), list(_tokens(right, right_index))
    blocks = exact_blocks([hash(token.key) for token in ours], [hash(token.key) for token in theirs])
    left_pieces, right_pieces = (
        Counter(_PIECE.findall(side.code.shapes[index][: 4 * MARKED_CHARACTERS]))
        for side, index in ((left, left_index), (right, right_index))
    )
    is_reordered = (
        left_pieces == right_pieces and left.code.shapes[left_index] != right.code.shapes[right_index]
    )

    def spans(tokens: list[_Token], matched: set[int], surplus: Counter[str]) -> list[Span]:
        # A token that the other line lacks may still be a mere spelling, which the shapes no longer have.
        return _joined(
            token.span
            for index, token in enumerate(tokens)
            if index not in matched
            if token.is_symbol
            or is_reordered
            or str(token.key)[0] in '#"'
            or not surplus.keys().isdisjoint(_pieces(token))
        )

    return (
        spans(ours, {a + n for a, _, length in blocks for n in range(length)}, left_pieces - right_pieces),
        spans(theirs, {b + n for _, b, length in blocks for n in range(length)}, right_pieces - left_pieces),
    )


def differs_only_in_layouts(left: Side, left_index: int, right: Side, right_index: int) -> bool:
    if left.code.numbers[left_index] in left.code.definitions:
        return False  # this is the change itself
    ours, theirs = left.code.shapes[left_index], right.code.shapes[right_index]
    return without_layouts(ours) == without_layouts(theirs) and left.names_in(left_index) == right.names_in(
        right_index
    )


def changed_elsewhere(left: Side, left_index: int, right: Side, right_index: int) -> str | None:
    """Why two lines differ although they are written alike."""
    ours, theirs = (
        side.code.unseen.sub("", side.code.text_lines[side.code.numbers[index] - 1][: 4 * MARKED_CHARACTERS])
        for side, index in ((left, left_index), (right, right_index))
    )
    is_cut = len(left.code.text_lines[left.code.numbers[left_index] - 1]) >= 4 * MARKED_CHARACTERS
    if is_cut or ours.split() != theirs.split():
        return None
    pairs = zip(_tokens(left, left_index), _tokens(right, right_index), strict=False)
    text = left.code.text_lines[left.code.numbers[left_index] - 1]
    names = list(dict.fromkeys(text[slice(*one.span)] for one, other in pairs if one.key != other.key))
    what = f"what {listed(names)} stand{'s' * (len(names) == 1)} for" if names else "its meaning"
    return f"Written the same: a change elsewhere alters {what}."


def layout_changes(left: tuple[Side, int, Module], right: tuple[Side, int, Module]) -> list[LayoutChange]:
    """The tensors of two lines, in order, where they have the same rank and another layout."""
    layouts = (_layouts(module, side.code.numbers[index]) for side, index, module in (left, right))
    changes = (
        LayoutChange(left=ours, right=theirs)
        for ours, theirs in zip(*layouts, strict=False)
        if len(ours.shape) == len(theirs.shape)
        if left[0].code.respell(ours.encoding) != right[0].code.respell(theirs.encoding)
    )
    return list(dict.fromkeys(changes))


def _layouts(module: Module, line: int) -> Iterator[TensorLayout]:
    text = module.lines[line - 1][:MARKED_CHARACTERS]
    for match, _ in zip(_SHAPED_TYPE.finditer(text), range(_MAX_LAYOUTS), strict=False):
        rest = text[match.start() :]
        parameters = split_list(rest[1 : outline(rest).find(">")])
        if len(parameters) > 1 and parameters[1].startswith("#"):
            shape = tuple(map(int, match[1].split("x")[:-1]))
            yield TensorLayout(
                written=parameters[1], encoding=module.resolve(parameters[1]), shape=shape, dtype=match[2]
            )


def _tokens(side: Side, index: int) -> Iterator[_Token]:
    code = side.code
    text = code.text_lines[code.numbers[index] - 1][:MARKED_CHARACTERS]
    text = code.unseen.sub(lambda match: " " * len(match[0]), text)
    names: dict[str, list[int]] = defaultdict(list)
    for written, name in zip(
        code.symbols.names[side.starts[index] : side.starts[index + 1]], side.names_in(index), strict=True
    ):
        names[written].append(name)
    remaining = Counter(_TOKEN.findall(text))
    for match in _TOKEN.finditer(text):
        token = match[0]
        if own := names.get(token):
            # One name can stand for several symbols in a line: `R2` as the result and as an operand.
            share = max(len(own) // remaining[token], 1)
            yield _Token(match.span(), tuple(own[:share]), True)
            names[token], remaining[token] = own[share:], max(remaining[token] - 1, 1)
        elif key := code.respell(token):
            yield _Token(match.span(), key, False)


def _pieces(token: _Token) -> list[str]:
    return _PIECE.findall(str(token.key))


def _joined(spans: Iterator[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and start - joined[-1][1] <= 1:
            start = joined.pop()[0]
        joined.append((start, end))
    return joined
