"""Where a typed encoding went wrong. The MLIR reader is lenient, so its reason may be only a symptom."""

import re
from dataclasses import dataclass

from parsers.mlir.syntax import STRING_PATTERN, without_comments

_TOKEN = re.compile(STRING_PATTERN + r"|->|[\w#!%$.+-]+|[^\s`]")
_CLOSERS = {"[": "]", "{": "}", "<": ">", "(": ")"}


@dataclass
class _Group:
    closer: str
    has_numbers: bool = False


def placed(text: str, reason: str) -> str:
    """The reason why `text` was refused, after its line and column where those can be told."""
    code = without_comments(text)
    found = _first_slip(code) or _named_in(code, reason)
    if found is None:
        return reason
    offset, cause = found
    line, column = code.count("\n", 0, offset) + 1, offset - code.rfind("\n", 0, offset)
    return f"Line {line}, column {column}: {cause}"


def _first_slip(code: str) -> tuple[int, str] | None:
    tokens = list(_TOKEN.finditer(code))
    groups = [_Group("")]
    before, value_end = ",", 0
    for index, found in enumerate(tokens):
        token, group = found[0], groups[-1]
        after = tokens[index + 1][0] if index + 1 < len(tokens) else ""
        is_word = len(token) > 1 or token.isalnum()
        is_field = token.isidentifier() and after == "="
        is_listed = group.closer == "]"
        closes_another = token in _CLOSERS.values() and token != group.closer
        if closes_another and all(token != each.closer for each in groups):
            return found.start(), f"The brackets do not match: nothing opens this '{token}'."
        if closes_another or (is_listed and (is_field or (token == "[" and group.has_numbers))):
            return tokens[index - 1].end() if before in _CLOSERS else value_end, _unclosed(group)
        follows_a_value = value_end == tokens[index - 1].end() and token != "->" != before
        if follows_a_value and group.closer == "}" and before.isidentifier() and tokens[index - 2][0] in "{,":
            if token not in ",}=":
                return value_end, f"A '=' is missing after {before[:60]}."
        elif follows_a_value and (
            is_field or (is_listed and token == "[") or (is_word and group.closer not in ")")
        ):
            return value_end, f"A ',' is missing before {token[:60]}."
        if token in _CLOSERS:
            groups.append(_Group(_CLOSERS[token]))
        elif token == group.closer:
            groups.pop()
        group.has_numbers |= token.isdigit()
        if is_word or token == group.closer:
            value_end = found.end()
        before = token
    return (value_end, _unclosed(groups[-1])) if groups[1:] else None


def _unclosed(group: _Group) -> str:
    return f"The brackets do not match: a '{group.closer}' is missing."


def _named_in(code: str, reason: str) -> tuple[int, str] | None:
    """The field that the reason names first, or else the alias or the encoding, if the text has it once."""
    for pattern, following in ((r"(?<![#.\w])\w+", r"\s*="), (r"#[\w.]*\w", r"(?![\w.])")):
        for name in re.findall(pattern, reason.partition(";")[0]):
            places = list(re.finditer(rf"(?<![#.\w]){re.escape(name)}{following}", code))
            if places and (len(places) == 1 or "is not known" in reason or "is not defined" in reason):
                return places[0].start(), reason
    return None
