"""Turns lines into tokens for the pages, which draw a token of kind K with the CSS class `t-K`."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, TypeAlias

from pygments.token import Comment, Keyword, Name, Number, Operator, String

from app.core.manifest import MLIR_STAGES
from parsers.lexers import lexer_for

Token: TypeAlias = tuple[str, str]  # its kind, which is "" for plain text, and its text

_KINDS: dict[Any, str] = {
    Comment.Special: "noise",
    Comment: "comment",
    Keyword.Type: "type",
    Keyword.Pseudo: "directive",
    Keyword.Constant: "number",
    Keyword: "keyword",
    Name.Variable: "value",
    Name.Constant: "alias",
    Name.Label: "label",
    Name.Function: "function",
    Name.Class: "type",
    Name.Decorator: "directive",
    Name.Builtin: "type",
    Operator.Word: "keyword",
    Number: "number",
    String: "string",
}
# Assembly is padded into columns far wider than a pane, so its padding can be squeezed.
PADDED_STAGES = ("ptx", "sass", "amdgcn")
_SHOWN_CHARACTERS = 10_000
# Past this, a line of assembly is a list of registers. MLIR's long lines are signatures, and worth it.
_COLOURED_CHARACTERS = 1_200
# LLVM spells out a struct of 128 floats on every line that touches it, pushing the operands out of sight.
_REPEATED_FIELD = re.compile(r"(, \w++)\1{7,}+(?=,| \})")
_WHOLE_PYTHON_CHARACTERS = 200_000


@lru_cache(maxsize=2048)
def colour_line(stage: str, line: str) -> list[Token]:
    """The tokens' texts add up to the line, unless it is so long that a last token says what was cut."""
    shown, tokens, position = line[:_SHOWN_CHARACTERS], [], 0
    for run in _REPEATED_FIELD.finditer(shown) if stage == "llir" else ():
        tokens += [*_colour(stage, shown[position : run.start()]), ("repeat", run[0])]
        position = run.end()
    tokens += _colour(stage, shown[position:])
    if (cut := len(line) - _SHOWN_CHARACTERS) > 0:
        tokens.append(("cut", f" … {cut:,} more characters; copy the line to get them"))
    return tokens


def colour_python(text: str) -> list[list[Token]] | None:
    """Every line of a file, since a string can span many. None for a file too large to wait for."""
    if len(text) > _WHOLE_PYTHON_CHARACTERS:
        return None
    lines: list[list[tuple[Any, str]]] = [[]]
    for _, kind, piece in lexer_for("python").get_tokens_unprocessed(text):
        first, *others = piece.split("\n")
        lines[-1].append((kind, first))
        lines += [[(kind, other)] for other in others]
    return [_named("python", line) for line in lines]


def prepare_lexers() -> None:
    """Compiling their patterns takes longer than colouring a screen of code."""
    for stage in ("python", "ttgir", "ptx"):
        lexer_for(stage)


def _colour(stage: str, text: str) -> list[Token]:
    limit = len(text) if stage in MLIR_STAGES else _COLOURED_CHARACTERS
    lexed = lexer_for(stage).get_tokens_unprocessed(text[:limit] + "\n")
    tokens = _named(stage, ((kind, piece.removesuffix("\n")) for _, kind, piece in lexed))
    return [*tokens, ("", text[limit:])] if text[limit:] else tokens


@cache
def _kind_of(token_type: Any) -> str:
    return next((_KINDS[each] for each in reversed(token_type.split()) if each in _KINDS), "")


def _named(stage: str, lexed: Iterable[tuple[Any, str]]) -> list[Token]:
    tokens: list[Token] = []
    for token_type, text in lexed:
        kind = _kind_of(token_type)
        if not kind and stage == "python" and text.strip():
            kind = "code"  # a token of its own, so that a click on it has a column
        elif stage in PADDED_STAGES and text != " " and text.isspace():
            kind = "padding"
        if tokens and kind == tokens[-1][0] and kind in ("", "string"):
            tokens[-1] = (kind, tokens[-1][1] + text)
        elif text:
            tokens.append((kind, text))
    return tokens
