"""Small pieces that the listing parsers share."""

import re
from collections.abc import Iterable

from parsers.documents import ParseWarning

MAX_WARNINGS = 200
# No real call chain is this deep. Without a bound, a hostile one takes quadratic memory.
MAX_STACK_DEPTH = 64

_BRACKET_OR_COMMA = re.compile(r'"[^"]*+"?|[(\[{<]|[)\]}>]|,')
_HAS_BRACKET = re.compile(r'["(\[{<]')


def split_operands(text: str) -> tuple[str, ...]:
    """Split at the commas that stand outside brackets and strings."""
    if not _HAS_BRACKET.search(text):
        pieces = text.split(",")
    else:
        pieces, depth, start = [], 0, 0
        for token in _BRACKET_OR_COMMA.finditer(text):
            character = token[0][0]
            if character in "([{<":
                depth += 1
            elif character in ")]}>":
                depth = max(depth - 1, 0)
            elif character == "," and not depth:
                pieces.append(text[start : token.start()])
                start = token.end()
        pieces.append(text[start:])
    return tuple(filter(None, map(str.strip, pieces)))


def unreadable(line: int, text: str, language: str) -> ParseWarning:
    shown = " ".join(text[:200].split())
    return ParseWarning(line, f"not read as {language}: {shown[:60]}{'...' if len(shown) > 60 else ''}")


def capped(warnings: Iterable[ParseWarning]) -> list[ParseWarning]:
    """In line order, with the tail of a long list summed up in one warning."""
    ordered = sorted(set(warnings))
    if len(ordered) > MAX_WARNINGS:
        rest = ordered[MAX_WARNINGS - 1 :]
        ordered[MAX_WARNINGS - 1 :] = [ParseWarning(rest[0].line, f"{len(rest)} more problems from here on")]
    return ordered


def join_path(directory: str, name: str) -> str:
    is_absolute = name.startswith(("/", "\\")) or name[1:2] == ":"
    if not directory or is_absolute:
        return name
    separator = "\\" if "\\" in directory and "/" not in directory else "/"
    return directory.rstrip(separator) + separator + name
