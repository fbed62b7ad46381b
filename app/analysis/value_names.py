"""What the Python source calls the result of a TTGIR op."""

import ast
import re
from typing import NamedTuple

from app.analysis.ir import describe, ops_of
from app.core.kernel import Kernel
from app.ingest.wrappers import parse_python
from app.linking.places import user_frame
from app.linking.python import positions_of
from parsers.mlir import Op, Value
from parsers.mlir.regions import CONTROL

_LOCATION_NAME = re.compile(r'loc\("([^"\n]{1,200})"\(')
_RETURNED = "return"
_LONGEST_CHAIN = 32  # of ops within one statement


class Name(NamedTuple):
    text: str | None
    is_temporary: bool = False  # as the loads are in `acc += tl.dot(tl.load(a), tl.load(b))`
    is_address: bool = False  # a temporary that goes into an address


def name_of(kernel: Kernel, op: Op) -> Name:
    """A copy in another layout has its original's name, though it stands at the line that needs it."""
    for _ in range(_LONGEST_CHAIN):
        source = op.operands[0] if op.has("moves") and op.operands else None
        original = source.producer if source and source.type.kind == "tensor" else None
        if not original or original.has(*CONTROL) or not _assigned(kernel, original):
            break
        op = original
    if not (name := _assigned(kernel, op)) or not op.results:
        return Name(name)
    dots = kernel.memo("lines with dots", lambda: {_line_of(each) for each in ops_of(kernel, "dot")} - {None})
    if op.has("reads", "local_load") and _line_of(op) in dots:
        return Name(name, is_temporary=True)
    return _by_use(kernel, op.results[0], name)


def _by_use(kernel: Kernel, first: Value, name: str) -> Name:
    """Follows a value through its statement, which may make something quite different of it."""
    value = first
    for _ in range(_LONGEST_CHAIN):
        user = next((each for each in value.uses if _assigned(kernel, each) == name), None)
        if not user or not user.results or user.has(*CONTROL):
            break
        if user.has("reads") or (user.has("dot") and value is not user.operand("c")):
            return Name(name, is_temporary=True, is_address=value.type.scalar.kind == "pointer")
        value = user.results[0]
    if value.type.kind != "tensor" or describe(value.type) == describe(first.type):
        return Name(name)
    return Name(name, is_temporary=True, is_address=value.type.scalar.kind == "pointer")


def _line_of(op: Op) -> tuple[str, int] | None:
    return (frame.file, frame.line) if (frame := user_frame(op.stack)) else None


def _assigned(kernel: Kernel, op: Op) -> str | None:
    """What its statement assigns to, or returns to. Without the file, the name in its location."""
    frame = user_frame(op.stack)
    positions = positions_of(kernel, op.stack[op.stack.index(frame) :] if frame else ())
    for file, line, _ in positions:
        if (targets := _targets(kernel, file)) is None:
            break
        if (name := targets.get(line)) != _RETURNED:
            return name
    # MLIR prints a value under its location's name, with a number added where that is taken.
    names = kernel.memo("location names", lambda: set(_LOCATION_NAME.findall(kernel.text("ttgir"))))
    printed = op.result.name[1:].partition("#")[0] if op.result else ""
    return next((name for name in (printed, printed.rpartition("_")[0]) if name in names), None)


def _targets(kernel: Kernel, file: int) -> dict[int, str] | None:
    """By line: what the assignment that covers it assigns to."""

    def read() -> dict[int, str] | None:
        tree = parse_python(text) if (text := kernel.source_text(file)) else None
        if tree is None:
            return None
        targets: dict[int, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Return):
                targets |= dict.fromkeys(_lines(node), _RETURNED)
            elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                if name := ", ".join(part.id for part in parts if isinstance(part, ast.Name)):
                    targets |= dict.fromkeys(_lines(node), name)
        return targets

    return kernel.memo(("assignments", file), read)


def _lines(statement: ast.stmt) -> range:
    return range(statement.lineno, (statement.end_lineno or 0) + 1)
