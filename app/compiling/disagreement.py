"""Whether a dump's later stages are what its earlier ones compile to. A file of a folder may be edited."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest

from app.compiling import texts
from app.compiling.exact import statements
from app.core.kernel import Kernel, parse_stage
from app.core.manifest import MLIR_STAGES, STAGES, Stage
from parsers.mlir import Module, Op, Value, parse_mlir
from parsers.mlir.ops import Trait, Work
from parsers.mlir.syntax import VALUE_PATTERN, without_comment

_NAME = re.compile(rf"{VALUE_PATTERN}|\^\w+")
_ASSERT_TEXT = re.compile(r"(assert(?:File|Func|Message))_\d+")
_ORDERED: tuple[Work | Trait, ...] = ("reads", "writes", "dot", "waits", "local_load")
Code = list[tuple[int, object]]  # each statement's line, and what it says


def first_difference(kernel: Kernel, rebuilt: Mapping[Stage, str]) -> tuple[Stage, str] | None:
    """The first stage that differs by more than names, locations and comments, and how."""
    for stage in STAGES:
        if stage == "source" or stage not in rebuilt or not kernel.has(stage):
            continue
        both = kernel.text(stage), rebuilt[stage]
        if stage not in MLIR_STAGES:
            if how := _parting(*(_instructions(stage, text) for text in both)):
                return stage, how
            continue
        ours, theirs = (_ops(parse_mlir(texts.without_locations(text))) for text in both)
        if _parting(_code(ours), _code(theirs)) is None:
            continue
        # Triton's own order of arithmetic varies with how the IR reached it, and so does all that follows.
        known = {meaning for _, meaning in theirs}
        line = next((op.line for op, meaning in ours if meaning not in known), None)
        how = f"first on line {line}" if line else _parting(_in_order(ours), _in_order(theirs))
        return (stage, how) if how else None
    return None


def _parting(ours: Code, theirs: Code) -> str | None:
    for mine, other in zip_longest(ours, theirs):
        if mine is None or other is None:
            return f"it is {'shorter' if mine is None else 'longer'}"
        if mine[1] != other[1]:
            return f"first on line {mine[0]}"
    return None


def _instructions(stage: Stage, text: str) -> Code:
    return [
        (line, _ASSERT_TEXT.sub(r"\1", code)) for line, code in statements(parse_stage(stage, text), stage)
    ]


def _code(ops: Iterable[tuple[Op, int]]) -> Code:
    return [(op.line, meaning) for op, meaning in ops]


def _in_order(ops: list[tuple[Op, int]]) -> Code:
    """The ops whose place matters."""
    return _code(each for each in ops if not each[0].results or each[0].regions or each[0].has(*_ORDERED))


def _ops(module: Module) -> list[tuple[Op, int]]:
    """Each op with a hash of its text, and of how its operands are computed."""
    meanings: dict[Op | None, int] = {}

    def computed(values: list[Value]) -> Iterator[tuple[int | None, int, bool]]:
        return ((meanings.get(value.owner), value.index, value.is_argument) for value in values)

    for op in module.walk():
        lines = dict.fromkeys((op.line, op.end_line)) if op.regions else range(op.line, op.end_line + 1)
        written = module.resolve(" ".join(without_comment(module.lines[line - 1]) for line in lines))
        meanings[op] = hash(("".join(_NAME.sub("%", written).split()), *computed(op.operands)))
    return [(op, meaning) for op, meaning in meanings.items() if op]
