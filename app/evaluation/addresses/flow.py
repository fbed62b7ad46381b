"""Which values each value is made from."""

from collections.abc import Iterable
from functools import cached_property

from app.evaluation.addresses.sites import Site, site_of
from app.evaluation.addresses.windows import window_parts
from parsers.mlir.ir import Op, Value
from parsers.mlir.regions import called_from, reachable


class Flow:
    """A loaded value's only input is its `other`: what is in memory does not follow from its address."""

    def __init__(self, entry: Op) -> None:
        self.ops = [op for function in called_from(entry) for op in function.walk()]
        self.sites = {op: site for op in self.ops if (site := site_of(op))}
        self.inputs = {
            value: self._inputs(value, op)
            for op in self.ops
            for values in (op.results, *(block.arguments for each in op.regions for block in each.blocks))
            for value in values
        }

    def ancestry(self, roots: Iterable[Value]) -> set[Value]:
        """The roots, and all that they are made from."""
        return set(reachable(roots, lambda value: self.inputs.get(value, ())))

    @cached_property
    def loop_depths(self) -> dict[Site, int]:
        return {site: sum(each.has("loop") for each in op.ancestors()) for op, site in self.sites.items()}

    def backward_branch(self) -> Op | None:
        """The end of a loop that was lowered to branches. An evaluation does not follow it."""
        for region in (region for op in self.ops for region in op.regions):
            passed = set()
            for block in region.blocks:
                passed.add(block.label)
                if block.ops and any(label in passed for label, _ in block.ops[-1].successors):
                    return block.ops[-1]
        return None

    def _inputs(self, value: Value, owner: Op) -> list[Value]:
        if owner in self.sites:
            return owner.operands_as("other")
        if value.sources:
            return value.sources
        inputs = owner.operands_as("lower", "step") if value.is_argument else owner.operands
        parts = window_parts(value)
        return [parts.base, *parts.shape, *parts.strides, *parts.start, *inputs] if parts else inputs
