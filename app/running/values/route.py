"""The way from a kernel's entry to one of its values: through which calls, loops and branches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from app.running.values.choices import Subject
from parsers.mlir import Module, Op, Region

_MOST_CALL_PATHS = 64


class Gate(NamedTuple):
    """A region that a program must enter to get to the value."""

    op: Op  # a loop, a branch, a partition or a call
    region: Region
    calls: tuple[Op, ...]  # those that are under way inside it


@dataclass(frozen=True)
class Route:
    subject: Subject
    calls: tuple[Op, ...]

    @cached_property
    def gates(self) -> list[Gate]:
        """Outermost first."""
        gates = []
        for depth, op in enumerate((*self.calls, self.subject.op)):
            gates += [Gate(*each, self.calls[:depth]) for each in reversed(list(_regions_around(op)))]
            if depth < len(self.calls) and op.callee:
                gates.append(Gate(op, op.callee.regions[0], self.calls[: depth + 1]))
        op, value = self.subject
        own = (each for each in op.regions if any(value in block.arguments for block in each.blocks))
        return gates + [Gate(op, region, self.calls) for region in own if not op.has("function")]

    @cached_property
    def loops(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.op.has("loop")]


def _regions_around(op: Op) -> Iterator[tuple[Op, Region]]:
    while not op.has("function") and op.parent and not op.parent.has("function"):
        yield op.parent, next(region for region in op.parent.regions if op in region.ops)
        op = op.parent


def call_paths(module: Module, op: Op) -> list[tuple[Op, ...]]:
    """Each chain of calls from the entry to the op's function. The entry itself has the empty one."""
    calls = [each for each in module.kernel_ops if each.callee]

    def leading_to(inner: Op, below: tuple[Op, ...]) -> Iterator[tuple[Op, ...]]:
        function = next((each for each in (inner, *inner.ancestors()) if each.has("function")), None)
        if function is module.entry:
            yield below
        for call in calls:
            if call.callee is function and call not in below:
                yield from leading_to(call, (call, *below))

    return list(islice(leading_to(op, ()), _MOST_CALL_PATHS))
