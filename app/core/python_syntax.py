"""Python's parser, for threads."""

import ast
import threading

# Early releases of CPython 3.11 and 3.12 count a tree's depth in one place for all threads, and raise
# SystemError when two of them parse at once (CPython's issue 106905).
_PARSING = threading.Lock()


def parse_module(text: str | bytes) -> ast.Module:
    with _PARSING:
        return ast.parse(text)


def parse_expression(text: str) -> ast.expr:
    with _PARSING:
        return ast.parse(text.strip(), mode="eval").body


def parse_if_python(text: str) -> ast.Module | None:
    try:
        return parse_module(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
