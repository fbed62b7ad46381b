"""Steps that all languages share. None of them moves a line."""

import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from app.diffing.code import HOLE, NOTHING, Code, Symbols
from app.diffing.options import Aspect, DiffOptions
from parsers.documents import Document

Rewrites: TypeAlias = Sequence[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]]

STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
ENTRY = "\ue000kernel"  # stands for the entry's name

# Inside strings and kept comments these move to a private range, where no later pattern takes them for code.
_SHIELD = {ord(character): 0xE000 + ord(character) for character in " \t%#!$;/(){}<>[]"}
_SPACE_BY_PUNCTUATION = re.compile(r" (?=[,;:(){}\[\]<>=+*]|->)|(?<=[,;:(){}\[\]<>=+*]) ")


def rewrites(*pairs: tuple[str, str | Callable[[re.Match[str]], str]]) -> Rewrites:
    return [(re.compile(pattern), replacement) for pattern, replacement in pairs]


def rewritten(text: str, steps: Rewrites) -> str:
    for pattern, replacement in steps:
        text = pattern.sub(replacement, text)
    return text


def shielded(text: str, comment_start: str, options: DiffOptions) -> str:
    """Without comments, unless they count, and with the insides of strings made inert."""
    keeps_comments = not options.ignores("comments")

    def shield(match: re.Match[str]) -> str:
        return match[0].translate(_SHIELD) if keeps_comments or match[0][0] == '"' else ""

    return re.sub(rf"{STRING}|{comment_start}.*", shield, text.replace(HOLE, "\ufffd"))


def tightened(shape: str) -> str:
    """Spacing never matters."""
    return _SPACE_BY_PUNCTUATION.sub("", " ".join(shape.split()))


def unseen_pattern(options: DiffOptions, **patterns: str) -> re.Pattern[str]:
    """`patterns` are by aspect."""
    strict: frozenset[Aspect] = options.strict
    ignored = [pattern for aspect, pattern in patterns.items() if aspect not in strict]
    return re.compile("|".join(ignored)) if ignored else NOTHING


def normalize_python(document: Document, options: DiffOptions) -> Code:
    """Indentation counts here, and so do names."""
    pattern = re.compile(rf"({STRING}|'(?:[^'\\\n]++|\\.)*+'?)|#.*")
    text = document.text.replace(HOLE, "\ufffd")
    text = pattern.sub(r"\1", text) if options.ignores("comments") else text
    code = Code.of(document.lines, [line.rstrip() for line in text.split("\n")], Symbols())
    code.unseen = unseen_pattern(options, comments="#.*")
    return code
