"""MLIR's tokens, and the spacing that its printer gives them. The rest of the parser counts on that."""

import re
from collections.abc import Iterable, Sequence

from parsers.mlir.syntax import STRING, STRING_PATTERN

# As MLIR's lexer cuts them, but that a shape's extents, `64x8x`, are one token.
TOKEN = re.compile(
    rf"[A-Za-z_][\w$.]*+|[%^](?:\d++|[\w$.-]++)|[#!](?:\d++|[\w$.-]++)|@?{STRING_PATTERN}|@[\w$.]++"
    r"|0x[0-9a-fA-F]++(?!\w)|(?:(?:\d++|\?)\s*+x\s*+)++|\d++(?:\.\d*+(?:[eE][-+]?\d++)?)?"
    r"|->|[<>]=|\{-#[\s\S]*?(?:#-\}|\Z)|\S"
)
CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}

_TIGHT_BEFORE = frozenset(")]}>,")
_TIGHT_AFTER = frozenset("([{<-+")
_CONNECTIVES = frozenset(("to", "into", "in", "step", "at"))
# Spacing that the printer never gives, and what only the start of another op or region looks like
_ODD_SPACES = (
    "\t", "\r", "( ", "[ ", "< ", "{ ", " )", " ]", " >", " }", " ,", ",  ", "=  ", "  =", ":  ", "- ", "+ ",
    "{}", "({", '"" (', '"" :', "loc (", ">to", ")to", "to!", "to<",
)  # fmt: skip
_ODD_WORDS = re.compile(
    r'[ >)\]}"{\n](?:[a-z_]\w*+\.[\w$.]++(?! = |,|\})|(?:return|module|func|call|br|cond_br)\b(?! = )'
    r'|""\(|[#!]\w++ = |#\d|(?!to |into )[!#]?[a-z][\w.]*+ ++<)'
    r"|x(?:(?<=[\d? ] x)|(?<=[\d?]x) )|:(?:(?<=\":) |(?<=\d :)\S|(?<=\d  :)| \d(?<=\d: \d)(?<!i\d\d: \d))"
)


def is_extents(token: str) -> bool:
    return token[0] in "0123456789?" and token.rstrip()[-1] == "x"


def spaced(tokens: Sequence[str]) -> str:
    """The tokens as MLIR would print them, or near enough that types and attributes compare equal."""
    parts: list[str] = []
    last, is_tight, parentheses = "", True, 0
    for index, token in enumerate(tokens):
        tight_after = token in _TIGHT_AFTER
        if token in _TIGHT_BEFORE or (token[0] == "#" and token[1:].isdigit()):
            is_tight = True
        elif token in ("<", "("):
            is_name = last[-1:].isalnum() and last[0] != "%" and last not in _CONNECTIVES
            is_tight = is_tight or is_name or (token == "(" and last[-1:] in ('"', "_"))
        elif token == "[":
            is_tight = is_tight or last[0] == "%" or last == "fused"
        elif token == ":":
            following = tokens[index + 1][0] if index + 1 < len(tokens) else " "
            is_array = index >= 3 and tokens[index - 3] == "array"
            tight_after = not is_array and (following in "0123456789+:" or last == ":")  # "k.py":3:7
            is_tight = is_tight or tight_after or is_array or (last[0] == "%" and parentheses > 0)
        elif is_extents(token):
            token, tight_after = "".join(token.split()), True
        parentheses += (token == "(") - (token == ")")
        parts.append(token if is_tight else f" {token}")
        last, is_tight = token, tight_after
    return "".join(parts)


def respaced(code: str) -> str:
    return spaced(TOKEN.findall(code))


def are_as_printed(texts: Iterable[str]) -> bool:
    """Whether each is a piece of one op, spaced as usual. A false "no" only costs time."""
    text = STRING.sub('""', "\n".join(["", *texts, ""]))
    count = text.count
    return (
        count(",") == count(", ")
        and count("=") == count(" = ")
        and count("->") == count(" -> ") + count("\n-> ")
        and not any(odd in text for odd in _ODD_SPACES)
        and not _ODD_WORDS.search(text)
    )
