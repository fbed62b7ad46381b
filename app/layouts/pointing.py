"""What a place in a TTGIR text points at: a value, a type or an alias."""

import re
from dataclasses import dataclass

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.layouts.usage import uses_by_encoding
from app.layouts.values import has_layout, written_types
from parsers.mlir import Op, Type, Value
from parsers.mlir.syntax import without_comment

# %39#2    #blocked1
_NAME = re.compile(r"%[\w$.-]+(?:#\d+)?|#[A-Za-z_][\w$]*+(?![.<])")


@dataclass(frozen=True)
class Pointed:
    name: str | None  # "%12" or "#blocked1"; None for a type that no value on the line has
    subject: Value | Type | None  # None for an alias that no type has, being only a parent
    op: Op | None


def pointed_at(kernel: Kernel, stage: Stage, line: int, column: int | None) -> Pointed | None:
    """`column` counts from 1. With none, or on something without a layout, the op's own tensor is meant."""
    module = kernel.mlir(stage)
    text, position = without_comment(module.lines[line - 1]), (column or 0) - 1
    name = next((found[0] for found in _NAME.finditer(text) if found.start() <= position < found.end()), "")
    if text.lstrip().startswith("#"):
        return _alias(kernel, stage, [name, *_NAME.findall(text)[:1]])
    op = module.op_on(line)
    values = _values_of(op) if op else []
    for value in values:
        if name in (value.name, value.name.partition("#")[0]) and has_layout(value.type):
            return Pointed(value.name, value, op)
    types = [(start, end, type_) for start, end, type_ in written_types(text) if has_layout(type_)]
    for start, end, type_ in types:
        if start <= position < end:
            same = next((value for value in values if _same_type(value.type, type_)), None)
            return Pointed(same.name if same else None, same or type_, op)
    if name.startswith("%") or (op and op.regions and not op.results):  # a scalar, or a function's line
        return None
    if first := next((value for value in values if has_layout(value.type)), None):
        return Pointed(first.name, first, op)
    return Pointed(None, types[-1][2], op) if types else None


def _same_type(first: Type, second: Type) -> bool:
    return first.text.partition("<")[2] == second.text.partition("<")[2]


def _values_of(op: Op) -> list[Value]:
    arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
    return [*op.results, *op.operands, *arguments]


def _alias(kernel: Kernel, stage: Stage, candidates: list[str]) -> Pointed | None:
    if all(name.startswith("#loc") or not name for name in candidates):
        return None
    uses = uses_by_encoding(kernel, stage)
    name = next((name for name in candidates if name in uses), None)
    return None if name is None else Pointed(name, uses[name][0].type if uses[name] else None, None)
