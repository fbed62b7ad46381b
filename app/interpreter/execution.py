"""Runs blocks and regions. Programs run in step, and part where their branches do."""

from collections.abc import Iterator, Sequence
from inspect import isgeneratorfunction
from typing import Any, NamedTuple

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame, Run, Running
from app.interpreter.table import Rule, rule_for
from app.interpreter.values import Array, Held, merge, plain
from parsers.mlir import Block, Op, Region, Value

# What NumPy and the rules raise on IR that makes no sense, such as operands of shapes that do not fit.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class _Step(NamedTuple):
    op: Op
    rule: Rule | None  # None for the op that ends the block
    may_wait: bool
    last_uses: list[Value]
    before: list[Any]
    after: list[Any]


def run_region(frame: Frame, region: Region, arguments: Sequence[Held]) -> Running[list[Held]]:
    """Gives what the region yields or returns."""
    block = region.blocks[0]
    while True:
        end = yield from _run_block(frame, block, arguments)
        if end is None or not end.successors:
            return frame.held(end.operands) if end else []
        ways = list(parted(frame, frame[end.operands[0]])) if len(end.successors) > 1 else [(0, None)]
        if len(ways) > 1:
            return (yield from _run_apart(frame, region, end, ways))
        block, passed = _successor(region, end, ways[0][0])
        arguments = frame.held(passed)


def parted(frame: Frame, condition: Array) -> Iterator[tuple[int, Array | None]]:
    """Way 0 with the rows in which the condition holds, and way 1 with the rest. None is all rows."""
    holding = np.count_nonzero(condition)
    if holding in (0, len(condition)):
        yield (0 if holding else 1), None
    else:
        yield from enumerate((np.flatnonzero(condition), np.flatnonzero(~condition)))


def rejoined(ends: Sequence[tuple[Any, Sequence[Held]]]) -> list[Held]:
    """The results of all rows, from the rows and the results of each way."""
    rows, results = zip(*ends, strict=True)
    return [*results[0]] if len(ends) == 1 else [merge(rows, each) for each in zip(*results, strict=True)]


def side_by_side(frame: Frame, tasks: Sequence[Running[list[Held]]]) -> Running[list[list[Held]]]:
    """Runs each until it waits, in turn, and gives the results of all."""
    waiting, results = dict(enumerate(tasks)), {}
    while waiting:
        progress = frame.run.progress
        for number, task in list(waiting.items()):
            try:
                waits_at = next(task)
            except StopIteration as end:
                results[number] = end.value
                del waiting[number]
                frame.run.progress += 1
        if frame.run.progress == progress:
            yield waits_at
    return [results[number] for number in range(len(tasks))]


def _successor(region: Region, branch: Op, way: int) -> tuple[Block, list[Value]]:
    label, passed = branch.successors[way]
    block = next((each for each in region.blocks if each.label == label), None)
    if block is None or branch.kind not in ("cf.br", "cf.cond_br"):
        raise RefusedError(branch, "where it leads is not known")
    return block, passed


def _run_apart(
    frame: Frame, region: Region, branch: Op, ways: Sequence[tuple[int, Array | None]]
) -> Running[list[Held]]:
    """After a branch between blocks, programs meet again at the region's end."""
    ends = []
    for way, rows in ways:
        block, passed = _successor(region, branch, way)
        child = frame.child(rows)
        rest = Region([block, *region.blocks])
        ends.append((rows, (yield from run_region(child, rest, child.held(passed)))))
    return rejoined(ends)


def _run_block(frame: Frame, block: Block, arguments: Sequence[Held]) -> Running[Op | None]:
    """Gives the op that ends the block, if one is written."""
    run, scope = frame.run, frame.scope
    steps = run.prepared.get(block) or run.prepared.setdefault(block, _prepare(run, block, frame.combining))
    scope.update(zip(block.arguments, arguments, strict=True))
    frame.tell("enter_block", block)
    for op, rule, may_wait, last_uses, before, after in steps:
        try:
            operands = [scope[value] for value in op.operands]
            if run.shadowed:
                operands = [plain(each) for each in operands]
            for hear in before:
                hear(frame, op, operands)
            if rule is None:
                return op  # type: ignore[no-any-return]
            given = (yield from rule(frame, op, *operands)) if may_wait else rule(frame, op, *operands)
            results = given if type(given) is list else [given] * len(op.results)
            scope.update(zip(op.results, results, strict=True))
        except MALFORMED as error:
            raise RefusedError(op, f"it is not valid as written ({error})") from error
        for hear in after:
            hear(frame, op, operands, [plain(each) for each in results])
        for value in last_uses:
            del scope[value]
        if op in run.pauses:
            yield op
    return None


def _prepare(run: Run, block: Block, combining: bool) -> list[_Step]:
    last_uses = _last_uses(block)
    steps = []
    for op in block.ops:
        rule = None if op.successors or op.has("yields") else rule_for(op)
        before, after = (
            [hear for hear in run.hearers(event, combining) if hear.__self__.wants(op)]
            for event in ("before_op", "after_op")
        )
        steps.append(_Step(op, rule, isgeneratorfunction(rule), last_uses.get(op, []), before, after))
    return steps


def _last_uses(block: Block) -> dict[Op, list[Value]]:
    """For each op, the block's own values that are not needed after it."""
    dropped: dict[Op, list[Value]] = {}
    standing_for = {inner: op for op in block.ops for inner in op.walk()}
    for op in block.ops:
        for value in op.results:
            if all(use in standing_for for use in value.uses):
                last = max((standing_for[use] for use in value.uses), key=_position, default=op)
                dropped.setdefault(last, []).append(value)
    return dropped


def _position(op: Op) -> int:
    return op.position
