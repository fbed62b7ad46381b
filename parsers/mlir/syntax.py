"""Nested syntax without recursion: blank out what is inside brackets, then search what is left."""

import re

from parsers.escapes import unescape_ir

# "a \"b\"" - an unclosed string runs to the end of its line, so no quote is ever scanned twice.
STRING_PATTERN = r'"(?:[^"\\\n]++|\\.)*+"?'
STRING = re.compile(STRING_PATTERN)
VALUE_PATTERN = r"%[\w$.-]++"

_DELIMITER = re.compile(STRING_PATTERN + r"|->|[<>]=|[(\[{<>}\])]")
_STRING_OR_COMMENT = re.compile(STRING_PATTERN + r"|//")
_OPENERS, _CLOSERS = frozenset("([{<"), frozenset(")]}>")


class MlirSyntaxError(ValueError):
    """The message is a whole sentence that names the cause."""


def outline(text: str) -> str:
    """`text` at the same length, with the inside of each outermost bracket and string turned to `_`."""
    parts: list[str] = []
    depth = copied = 0
    for found in _DELIMITER.finditer(text):
        token = found[0]
        if token in _OPENERS:
            depth += 1
            if depth == 1:
                parts.append(text[copied : found.end()])
                copied = found.end()
        elif token in _CLOSERS and depth:
            depth -= 1
            if depth == 0:
                parts.append("_" * (found.start() - copied))
                copied = found.start()
        elif depth == 0 and token[0] == '"' and len(token) > 2:
            parts.append(text[copied : found.start() + 1] + "_" * (len(token) - 2))
            copied = found.end() - 1
    parts.append("_" * (len(text) - copied) if depth else text[copied:])
    return "".join(parts)


def split_list(text: str) -> list[str]:
    """The items between the commas that no bracket encloses."""
    if "," not in text:
        return [text.strip()] if text.strip() else []
    items, start = [], 0
    for piece in outline(text).split(","):
        items.append(text[start : start + len(piece)].strip())
        start += len(piece) + 1
    return [item for item in items if item]


def split_entries(body: str) -> dict[str, str]:
    """`a = 1 : i32, "b.c" = [2], flag` gives each value as written, and "" for the flag."""
    entries = {}
    for item in split_list(body):
        equals = outline(item).find("=") if item[0] == '"' else item.find("=")
        key, value = (item, "") if equals < 0 else (item[:equals], item[equals + 1 :])
        entries[unquote(key.strip())] = value.strip()
    return entries


def imbalance(code: str) -> tuple[int, int, int, int]:
    """How many round, curly, square and angle brackets are left open."""
    if '"' in code:
        code = STRING.sub("", code)
    count = code.count
    angles = count("<") - count(">") + count("->")
    if angles:
        angles += count(">=") - count("<=")
    return count("(") - count(")"), count("{") - count("}"), count("[") - count("]"), angles


def without_comment(line: str) -> str:
    for found in _STRING_OR_COMMENT.finditer(line):
        if found[0] == "//":
            return line[: found.start()]
    return line


def without_comments(text: str) -> str:
    """Lines and columns stay as they are."""
    if "//" not in text:
        return text
    return "\n".join(
        without_comment(line).ljust(len(line)) if "//" in line else line for line in text.split("\n")
    )


def unquote(text: str) -> str:
    """A string literal's contents. Other text stays as it is."""
    if len(text) < 2 or text[0] != '"' or text[-1] != '"':
        return text
    return unescape_ir(text[1:-1])


def split_location(code: str) -> tuple[str, str]:
    """Cuts the trailing `loc(...)` off, and gives what is inside it."""
    if not code.endswith(")"):
        return code, ""
    start = code.rfind("loc(")
    if start < 0:
        return code, ""
    # Anything but a plain alias may hold a "loc(" of its own, or belong to an argument.
    if not code[start + 5 : -1].isalnum() or code[start + 4] != "#":
        shape = outline(code)
        start = shape.rfind("(") - 3
        if start < 0 or not shape.startswith("loc(", start):
            return code, ""
    if start and (code[start - 1].isalnum() or code[start - 1] in "._"):
        return code, ""  # memref.alloc()
    return code[:start].rstrip(), code[start + 4 : -1]
