"""Where in Python a loop's variables come from. Triton knew, but its printed IR does not say."""

import re
from functools import lru_cache

from app.compiling.texts import quoted
from parsers.documents import Frame, Stack
from parsers.mlir import Module, Op, Value, parse_mlir
from parsers.mlir.ops import ROWS

_PLACE = re.compile(r'":\d+:\d+')


def loop_locations(mlir: str, file_name: str, source: str | None) -> list[list[str]] | None:
    """For the worker's `relocated`. None if the text has no locations, so that its own lines serve as such.

    A carried variable stands where its first value was made. Once constants are merged, only the kernel's
    `source` still tells where that was.
    """
    if not _PLACE.search(mlir) or f'"{file_name}"' in mlir:
        return None
    if not any(kind in mlir for kind, row in ROWS.items() if "loop" in row.traits):
        return []
    told = _first_values(source) if source else {}

    def location(loop: Op, variable: Value) -> str:
        name = _name(variable)
        before = told.get((loop.stack[:1], name))
        stack = before + loop.stack[1:] if before else _made_at(variable) or loop.stack
        return f"{quoted(name)}({_spelled(stack)})" if name else _spelled(stack)

    return [[location(loop, each) for each in loop.arguments] for loop in _loops(parse_mlir(mlir))]


def _loops(module: Module) -> list[Op]:
    return [op for op in module.walk() if op.has("loop")]


@lru_cache(maxsize=8)  # each edit of a kernel has the same source
def _first_values(source: str) -> dict[tuple[Stack, str], Stack]:
    return {
        (loop.stack[:1], _name(variable)): stack
        for loop in _loops(parse_mlir(source))
        for variable in loop.arguments
        if _name(variable) and (stack := _made_at(variable, constants=True))
    }


def _made_at(variable: Value, *, constants: bool = False) -> Stack:
    maker = variable.sources[0].producer if variable.sources else None
    return maker.stack if maker and (constants or maker.row.gives != "constant") else ()


def _name(variable: Value) -> str:
    """`acc` for `%acc_12`, and nothing for `%arg3`."""
    return re.sub(r"^%(?:arg\d+$|\d+$)?|_\d+$", "", variable.name)


def _spelled(stack: Stack) -> str:
    def place(frame: Frame) -> str:
        return f"{quoted(frame.file)}:{frame.line}:{frame.column or 0}"

    calls = "".join(f"callsite({place(frame)} at " for frame in stack[:-1])
    return calls + place(stack[-1]) + ")" * (len(stack) - 1) if stack else "unknown"
