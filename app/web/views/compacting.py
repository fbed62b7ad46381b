"""The compact view of MLIR, in which `tensor<64x64xf16, #mma>` reads `64x64 f16 #mma`.

It only hides characters or shows one as a space, so a line keeps its tokens and its columns. A token's kind
gains a word: `fold` if it is hidden, `gap` if it shows as a space, `opens` or `closes` at a type's ends.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from app.web.views.colouring import Token
from parsers.mlir.syntax import STRING_PATTERN

_DEEPEST = 4
_KEPT, _FOLD, _GAP = "kfg"
_WORDS = {_KEPT: "", _FOLD: " fold", _GAP: " gap"}


def _angle_brackets(depth: int) -> str:
    inner = f"|{_angle_brackets(depth - 1)}" if depth else ""
    return rf"<(?:[^<>]++{inner})*+>"


_ANGLES = _angle_brackets(_DEEPEST)
_FOUND = re.compile(
    rf"{STRING_PATTERN}|//.*"
    # Some ops leave out the type's name: `-> <32x32xf16, #shared, #smem>`.
    rf"|(?P<type>(?:\btensor|(?<= )(?=<\d++x)){_ANGLES}|!\w++\.[\w.]++(?:{_ANGLES})?)"
    r"|= -?\d++(?P<width> : i32)(?=[,}])"
)
_PART = re.compile(
    r"(?P<shaped>(?:\btensor|!\w++\.memdesc|^)<(?=[\d?]))"
    r"|(?P<gap>(?<=[\d?])x(?=[a-z!]))"
    r"|(?P<filler>[!#]\w++\.|, mutable\b|\b(?:dim|parent|opIdx|kWidth) = |(?<=<)\{|\}(?=>))"
    r"|[<>\[\],]"
)


def with_folds(tokens: list[Token], line: str) -> list[Token]:
    """The tokens of a line of MLIR, cut where the compact view changes them."""
    stretches = _stretches(line)
    end, words = next(stretches)
    folded, position = [], 0
    for kind, text in tokens:
        if kind in ("noise", "cut"):
            folded.append((kind, text))
            position += len(text)
            continue
        while text:
            while end <= position:
                end, words = next(stretches)
            piece, text = text[: end - position], text[end - position :]
            folded.append((kind + words, piece))
            position += len(piece)
    return folded


def compact_line(line: str) -> str:
    pieces, start = [], 0
    for end, words in _stretches(line):
        pieces.append(compacted(words, line[start:end]))
        start = end
    return "".join(pieces)


def compacted(kind: str, text: str) -> str:
    return "" if " fold" in kind else " " if " gap" in kind else text


def _stretches(line: str) -> Iterator[tuple[int, str]]:
    """Where each stretch of the line ends, and the words that its tokens gain."""
    for found in _FOUND.finditer(line):
        if found["type"]:
            start = found.start()
            yield start, ""
            yield from ((start + end, words) for end, words in _type_stretches(found["type"]))
        elif found["width"]:
            yield found.start("width"), ""
            yield found.end(), _WORDS[_FOLD]
    yield len(line), ""


@lru_cache(maxsize=1024)
def _type_stretches(text: str) -> list[tuple[int, str]]:
    marks = [_KEPT] * len(text)
    shaped = [False]  # of each open bracket
    for part in _PART.finditer(text):
        if part["shaped"] or part[0] in "<[":
            shaped.append(is_hidden := bool(part["shaped"]))
        elif part[0] in ">]":
            is_hidden = len(shaped) > 1 and shaped.pop()
        else:
            is_hidden = part[0] != "," or shaped[-1]
        if is_hidden:
            marks[part.start() : part.end()] = (_GAP if part["gap"] else _FOLD) * len(part[0])
    stretches, end = [], 0
    for mark, run in groupby(marks):
        end += len(list(run))
        stretches.append((end, _WORDS[mark]))
    if len(stretches) > 1:
        stretches[0] = (stretches[0][0], stretches[0][1] + " opens")
        stretches[-1] = (end, stretches[-1][1] + " closes")
    return stretches
