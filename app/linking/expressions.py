"""Which Python expression a compiler's column stands for.

Up to Triton 3.7 a column counts from 0, in the function's dedented text, and is where the part that the
code generator visited last begins: the right operand, or a call's last positional argument.
From 3.8 it counts from 1 and is where the expression itself begins. So there `a * b + c` gives the
product and the sum one column, and only what an op does tells them apart.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from app.core.python_syntax import parse_if_python
from app.linking.emission import COMMON, TYPICAL, emits, is_silent
from parsers.mlir.ops import ROWS, row_of
from parsers.opcodes import Role

Point: TypeAlias = tuple[int, int]  # line, column
Coded: TypeAlias = ast.expr | ast.AugAssign

# As the op table spells them.
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.BitAnd: "&", ast.And: "&", ast.BitOr: "|", ast.Or: "|", ast.BitXor: "^"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.USub: "negate", ast.Compare: "compare"},
    **{ast.Subscript: "[None]", ast.Attribute: ".T"},
}
_KINDS: dict[str, set[str]] = defaultdict(set)
for _row in ROWS.values():
    for _spelling in _row.python:
        _KINDS[_spelling].add(_row.kind)
_LEAVES = frozenset({ast.Name, ast.Constant, ast.Load, ast.Store, ast.arg})  # most nodes are these


@dataclass(frozen=True)
class Expression:
    start: Point  # its first character, with columns counted from 1
    end: Point  # its last
    anchor: Point  # what the compiler writes for it
    kinds: frozenset[str]  # ops that it is known to give
    is_call: bool

    def fit(self, action: str, inlined: bool) -> int:
        """How well this expression explains an op or instruction, against others with its anchor."""
        if inlined:
            return self.is_call * (1 + (not self.kinds))
        if isinstance(action, Role):
            unknown_call = COMMON if self.is_call else 0
            return max((emits(kind).get(action, 0) for kind in self.kinds), default=unknown_call)
        if action in self.kinds:
            return TYPICAL
        # Operators splat, broadcast and widen their operands; anything else is more likely a call's.
        adapts_operand = is_silent(action) or ".to" in row_of(action).python
        return int(self.is_call != adapts_operand and "tt.expand_dims" not in self.kinds)


class Expressions:
    """The expressions of one file that the given points stand for."""

    def __init__(self, text: str, points: Collection[Point]) -> None:
        self._lines = text.split("\n")
        nodes = list(_coded_nodes(text, {line for line, _ in points}))
        by_start = [(node.lineno, node.col_offset + 1) for node, _ in nodes]
        by_last_part = [_last_part(node, indent) for node, indent in nodes]
        self.one_based = len(set(by_start).intersection(points)) > len(set(by_last_part).intersection(points))
        self._at: dict[Point, list[Expression]] = defaultdict(list)
        for (node, _), anchor in zip(nodes, by_start if self.one_based else by_last_part, strict=True):
            if anchor in points:
                self._at[anchor].append(self._expression(node, anchor))

    def anchored_at(self, point: Point) -> Sequence[Expression]:
        return self._at.get(point, ())

    def around(self, point: Point) -> list[Expression]:
        """The expressions that hold a character, innermost first."""
        holding = [each for alike in self._at.values() for each in alike if each.start <= point <= each.end]
        return sorted(holding, key=lambda each: (-each.start[0], -each.start[1], each.end))

    def span(self, expression: Expression, line: int) -> tuple[int, int]:
        """The first and last column of an expression on one of its lines."""
        text = self._lines[line - 1]
        first = expression.start[1] if line == expression.start[0] else len(text) - len(text.lstrip()) + 1
        return first, expression.end[1] if line == expression.end[0] else len(text)

    def _expression(self, node: Coded, anchor: Point) -> Expression:
        last_line = node.end_lineno or node.lineno
        start = node.lineno, self._characters(node.lineno, node.col_offset) + 1
        end = last_line, self._characters(last_line, node.end_col_offset or 0)
        return Expression(start, end, anchor, _kinds(node), isinstance(node, ast.Call))

    def _characters(self, line: int, byte_offset: int) -> int:
        text = self._lines[line - 1] if line <= len(self._lines) else ""
        return byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode(errors="ignore"))


def _coded_nodes(text: str, lines: Collection[int]) -> Iterator[tuple[Coded, int]]:
    """Nodes that can give code, in functions that hold one of the lines, with the function's indentation."""
    if (tree := parse_if_python(text)) is None:
        return
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, indent = pending.pop()
        if isinstance(node, ast.FunctionDef):
            indent = node.col_offset
            if not any(line in lines for line in range(node.lineno, (node.end_lineno or 0) + 1)):
                continue
        if isinstance(node, ast.expr | ast.AugAssign) and _last_visited(node) is not None:
            yield node, indent
        pending += [(child, indent) for child in ast.iter_child_nodes(node) if type(child) not in _LEAVES]


def _last_visited(node: Coded) -> ast.expr | ast.keyword | None:
    match node:
        case ast.BinOp(right=last) | ast.UnaryOp(operand=last) | ast.Subscript(slice=last):
            return last
        case ast.AugAssign(value=last) | ast.Attribute(attr="T", value=last) | ast.IfExp(orelse=last):
            return last
        case ast.Compare(comparators=[*_, last]) | ast.BoolOp(values=[*_, last]) | ast.Call(args=[*_, last]):
            return last
        case ast.Call():
            return node.keywords[-1] if node.keywords else node.func
    return None


def _last_part(node: Coded, indent: int) -> Point:
    last = _last_visited(node) or node
    return last.lineno, last.col_offset - indent


def _kinds(node: Coded) -> frozenset[str]:
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        spelling = ".to" if name in ("to", "cast") else f"tl.{name}"
    else:
        spelling = _OPERATORS.get(type(getattr(node, "op", node)), "")
    return frozenset(_KINDS.get(spelling, ()))
