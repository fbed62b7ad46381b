"""Ways to make an MLIR module smaller. Each is a guess: the compiler says whether the result is still valid.

A change is a list of substitutions that keep every line's number, so that any can be combined.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import TypeAlias

from parsers.mlir import Module, Op, Value

Substitution: TypeAlias = tuple[int, int, str, str]  # first line, last line, pattern, replacement
Change: TypeAlias = list[Substitution]

_NAME_ENDS = r"(?![\w.$#-])"
_ALIAS = re.compile(r"[#!][\w.$-]+")


def _blank(first: int, last: int) -> Substitution:
    return first, last, ".+", ""


def _rename(scope: Op, value: Value, name: str) -> Substitution:
    """Sibling regions can use the same names, so only the lines up to its last use are touched."""
    last = max((use.line if use.regions else use.end_line for use in value.uses), default=value.line)
    return value.line, min(last, scope.end_line), re.escape(value.name) + _NAME_ENDS, name


def _as_parameters(function: Op, values: list[Value], taken: set[str]) -> Change:
    """Turns values into new parameters of their function, so that what computed them can go."""
    change: Change = []
    for value in values:
        name = next(each for n in count(len(taken)) if (each := f"%in{n}") not in taken)
        taken.add(name)
        declared = f"{name}: {value.type.text}".replace("\\", r"\\")
        change += [
            _rename(function, value, name),
            (function.line, function.line, r'^([^@]*@(?:"[^"]*"|[^(]*)\()', rf"\1{declared}, "),
        ]
    return [*change, (function.line, function.line, r", \)", ")")]


def _ops(module: Module) -> Iterator[tuple[Op, Op]]:
    """Each op with its function: the last first, so that a use goes before its definition."""
    for function in reversed(module.functions):
        for op in reversed(list(function.walk())[1:]):
            is_last = op.parent is not None and any(
                op is each.ops[-1] for each in op.parent.regions if each.ops
            )
            if not (is_last and not op.results and re.search(r"return|yield|condition|br$", op.kind)):
                yield function, op


def _deletions(module: Module) -> list[Change]:
    """What has no effect on the rest, each with all that only it uses."""

    def with_inputs(op: Op) -> Change:
        gone, waiting = set(op.walk()), list(op.walk())
        for each in waiting:
            for producer in filter(None, (value.producer for value in each.operands)):
                if producer not in gone and all(set(result.uses) <= gone for result in producer.results):
                    gone.update(producer.walk())
                    waiting += producer.walk()
        return [_blank(each.line, each.end_line) for each in (op, *gone)]

    unused = (op for _, op in _ops(module) if not any(result.uses for result in op.results))
    others = ([_blank(each.line, each.end_line)] for each in module.functions if each is not module.entry)
    return [*map(with_inputs, unused), *others]


def _cuts(module: Module, taken: set[str]) -> list[Change]:
    return [
        [
            _blank(op.line, op.end_line),
            *_as_parameters(function, [each for each in op.results if each.uses], taken),
        ]
        for function, op in _ops(module)
        if op.results and all(each.type.text for each in op.results)
    ]


def _bypasses(module: Module) -> list[Change]:
    """An operand in place of the result that is computed from it."""
    return [
        [_blank(op.line, op.end_line), _rename(function, op.results[0], operand.name)]
        for function, op in _ops(module)
        if len(op.results) == 1
        for operand in [each for each in op.operands if each.type.text == op.results[0].type.text][:1]
    ]


def _unwrappings(module: Module, taken: set[str]) -> list[Change]:
    """The body of a loop or a branch in place of the whole."""
    changes = []
    for function, op in _ops(module):
        if op.kind in ("scf.for", "scf.if") and (
            body := [each for each in op.body if each.kind != "scf.yield"]
        ):
            values = [each for each in (*op.arguments, *op.results) if each.uses]
            around = [_blank(op.line, body[0].line - 1), _blank(body[-1].end_line + 1, op.end_line)]
            changes.append([*around, *_as_parameters(function, values, taken)])
    return changes


def _fewer_parameters(module: Module) -> list[Change]:
    return [
        [
            (each.line, each.line, rf"{re.escape(unused.name)}: .*?(?:, (?=%)|(?=\)(?: [a{{-]|$)))", ""),
            (each.line, each.line, r", \)", ")"),
        ]
        for each in module.functions
        for unused in each.arguments
        if not unused.uses
    ]


def reductions(module: Module) -> list[list[Change]]:
    """Batches, to be tried in their order. A change is void once its first substitution finds nothing."""
    taken = set(re.findall(r"%in\d+", module.code))
    batches = (
        _deletions(module),
        _cuts(module, taken),
        _unwrappings(module, taken),
        _bypasses(module),
        _fewer_parameters(module),
    )
    return [each for each in batches if each]


def tidied(text: str) -> str:
    """Without empty lines, and without the aliases that nothing uses."""
    used: set[str] = set()
    kept = []
    for line in reversed(text.split("\n")):
        alias = _ALIAS.match(line)
        if line.strip() and (not alias or alias[0] in used):
            kept.append(line)
            used.update(_ALIAS.findall(line))
    return "\n".join(reversed(kept)) + "\n"
