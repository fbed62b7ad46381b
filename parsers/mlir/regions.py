"""How values pass through loops, branches, calls and warp specialization."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from parsers.mlir.ir import Op, Region, Value
from parsers.mlir.ops import Trait, Work

T = TypeVar("T")
# Ops that only hand their operands on: see `Value.receivers`.
CONTROL: tuple[Work | Trait, ...] = ("loop", "branch", "call", "partition", "yields")


def handed_back(region: Region) -> list[Value]:
    """What a region's last op yields. That of a `scf.condition` starts with the condition."""
    last = region.blocks[-1].ops[-1:]
    return last[0].operands if last and last[0].has("yields") else []


def control_values(op: Op) -> list[Value]:
    """The values that decide whether, or how often, code runs."""
    return op.operands_as("lower", "upper", "step", "condition") if op.has("loop", "branch") else []


def enclosing_loop(op: Op) -> Op | None:
    return next((parent for parent in op.ancestors() if parent.has("loop")), None)


def reachable(starts: Iterable[T], following: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Breadth first, each once."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for each in queue:
        yield each
        for successor in following(each):
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)


def called_from(entry: Op) -> Iterator[Op]:
    """A function and all that it calls, each after one of its callers."""
    return reachable([entry], lambda function: (op.callee for op in function.walk() if op.callee))


def connect(ops: Sequence[Op]) -> None:
    """Fill in each call's `callee`, and each value's `sources` and `receivers`. `ops` is all of a module."""
    functions = {op.symbol: op for op in ops if op.regions and op.has("function")}
    for op in ops:
        if op.symbol and op.has("call"):
            op.callee = functions.get(op.symbol)
        if op.regions or op.callee or op.successors:
            for receivers, sources in _handovers(op):
                for receiver, source in zip(receivers, sources, strict=False):
                    receiver.sources.append(source)
                    source.receivers.append(receiver)


def _handovers(op: Op) -> Iterator[tuple[Sequence[Value], Sequence[Value]]]:
    """Lists of values, each with the list that it takes its values from. First values come first."""
    if op.callee:
        yield op.callee.arguments, op.operands
        yield from ((op.results, each.operands) for each in op.callee.body if each.has("return"))
    elif op.successors and op.parent:
        blocks = {block.label: block for region in op.parent.regions for block in region.blocks}
        yield from ((blocks[label].arguments, passed) for label, passed in op.successors if label in blocks)
    elif op.kind == "scf.for" and op.regions:
        for carried in (op.results, op.arguments[1:]):
            yield from ((carried, op.operands[3:]), (carried, handed_back(op.regions[0])))
    elif op.kind == "scf.while" and len(op.regions) == 2:
        test, body = op.regions
        yield from ((test.arguments, op.operands), (test.arguments, handed_back(body)))
        yield from ((passed_on, handed_back(test)[1:]) for passed_on in (body.arguments, op.results))
    elif op.has("partition"):
        # In the generic form the partitions are an op of their own, and either op may hold the captures.
        captures = op.operands or (op.parent.operands if op.parent and op.parent.has("partition") else [])
        yield from ((region.arguments, captures) for region in op.regions)
        yield from ((op.results, handed_back(region)) for region in op.regions[:1])
    elif not op.has("combines", "function"):
        yield from ((op.results, handed_back(region)) for region in op.regions)
