"""The table of rules: one function for each op.

A rule takes the frame, the op and its operands. It returns the result, a list of several, or None.
One that waits, or runs regions, is a generator.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

from app.interpreter.errors import RefusedError
from parsers.mlir import Op

Rule: TypeAlias = Callable[..., Any]
R = TypeVar("R", bound=Rule)
T = TypeVar("T")

RULES: dict[str, Rule] = {}
_SPECIAL: dict[str, list[tuple[Callable[[Op], object], Rule]]] = {}


def runs(*kinds: str, when: Callable[[Op], object] | None = None) -> Callable[[R], R]:
    """Enters a rule. One with `when` goes before the plain one, for the ops of which that is true."""

    def enter(rule: R) -> R:
        for kind in kinds:
            if when:
                _SPECIAL.setdefault(kind, []).append((when, rule))
            else:
                RULES[kind] = rule
        return rule

    return enter


def rule_for(op: Op) -> Rule:
    for applies, rule in _SPECIAL.get(op.kind, ()):
        if applies(op):
            return rule
    return RULES.get(op.kind, _refuse)


def decoded(function: Callable[[Op], T]) -> Callable[[Op], T]:
    """For what is read from an op's text, which takes longer than most ops do."""
    return lru_cache(maxsize=4096)(function)


def _refuse(frame: object, op: Op, *operands: object) -> None:
    raise RefusedError(op, "the interpreter does not know what it computes")
