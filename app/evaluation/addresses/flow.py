"""Which values each value is made from, across loops, branches and calls."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from app.evaluation.addresses.sites import Site, site_of
from app.evaluation.addresses.windows import window_parts
from parsers.mlir.ir import Op, Region, Value


def handed_back(region: Region) -> list[Value]:
    """What a region's last op yields."""
    last = region.blocks[-1].ops[-1:]
    return last[0].operands if last and last[0].kind.endswith(("yield", "condition")) else []


def control_values(op: Op) -> list[Value]:
    """The values that decide whether, or how often, code runs."""
    if op.kind == "scf.for":
        return op.operands[:3]
    return op.operands[:1] if op.kind in ("scf.if", "scf.condition", "cf.cond_br") else []


class Flow:
    """A loaded value has no inputs here: what is in memory does not follow from its address."""

    def __init__(self, entry: Op, functions: Iterable[Op]) -> None:
        self.functions = {function.symbol: function for function in functions}
        self.ops: list[Op] = []
        self.sites: dict[Op, Site] = {}
        self.inputs: defaultdict[Value, list[Value]] = defaultdict(list)
        pending, seen = [entry], {entry}
        while pending:
            for op in pending.pop().walk():
                self.ops.append(op)
                self._connect(op)
                if (callee := self.callee(op)) and callee not in seen:
                    seen.add(callee)
                    pending.append(callee)

    def callee(self, op: Op) -> Op | None:
        return self.functions.get(op.symbol) if op.kind.endswith("call") else None

    def ancestry(self, roots: Iterable[Value]) -> set[Value]:
        """The roots, and all that they are made from."""
        found = set(roots)
        pending = list(found)
        while pending:
            for source in self.inputs.get(pending.pop(), ()):
                if source not in found:
                    found.add(source)
                    pending.append(source)
        return found

    def _pair(self, targets: Sequence[Value], *source_lists: Sequence[Value]) -> None:
        for sources in source_lists:
            for target, source in zip(targets, sources, strict=False):
                self.inputs[target].append(source)

    def _connect(self, op: Op) -> None:
        for value in (*op.results, *op.arguments):
            if parts := window_parts(value):
                self.inputs[value] += [parts.base, *parts.shape, *parts.strides, *parts.start]
        if site := site_of(op):
            self.sites[op] = site
        elif op.kind == "scf.for" and op.regions:
            for carried in (op.arguments[1:], op.results):
                self._pair(carried, op.operands[3:], handed_back(op.regions[0]))
            self._pair(op.arguments[:1], op.operands[:1], op.operands[2:3])
        elif op.kind == "scf.while" and len(op.regions) == 2:
            self._pair(op.arguments, op.operands, handed_back(op.regions[1]))
            for carried in (op.regions[1].arguments, op.results):
                self._pair(carried, handed_back(op.regions[0])[1:])
        elif op.kind == "scf.if":
            self._pair(op.results, *map(handed_back, op.regions))
        elif op.kind == "ttg.warp_specialize":
            self._pair(op.results, *map(handed_back, op.regions[:1]))
            for region in op.regions[1:]:
                self._pair(region.arguments, op.operands)
        elif callee := self.callee(op):
            self._pair(callee.arguments, op.operands)
            self._pair(op.results, *(each.operands for each in callee.body if each.kind == "tt.return"))
        else:
            self._connect_plain(op)

    def _connect_plain(self, op: Op) -> None:
        for result in op.results:
            self.inputs[result] += op.operands
        if op.successors and op.parent:
            blocks = {block.label: block for region in op.parent.regions for block in region.blocks}
            for label, passed in op.successors:
                self._pair(blocks[label].arguments if label in blocks else [], passed)
