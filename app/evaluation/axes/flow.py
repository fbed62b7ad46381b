"""Carries what is known through a module: its loops, branches, calls and warp partitions."""

import re
from collections.abc import Iterable, Mapping, Sequence

from app.evaluation.axes.bounds import (
    Axis,
    Bound,
    Cause,
    Known,
    either,
    figures,
    least,
    opaque,
    power_of_two_in,
    repeated,
)
from app.evaluation.axes.transfer import transfer
from parsers.mlir import Module
from parsers.mlir.ir import Op, Region, Value

_HINTS = ("tt.contiguity", "tt.divisibility", "tt.constancy")  # in the order of Axis's fields
_MOST_ROUNDS = 8  # figures only fall, and settle in two or three rounds
_MOST_DEPTH = 40
_MOST_STEPS = 2_000_000  # rounds multiply in nested loops


class AxisFlow:
    def __init__(self, module: Module) -> None:
        self._known: dict[Value, Known] = {}
        self._functions = {function.symbol: function for function in module.functions}
        self._depth = self._steps = 0
        if module.entry:
            for argument in module.entry.arguments:
                self._known[argument] = _parameter(argument)
            self._run(module.entry.body)

    def __getitem__(self, value: Value) -> Known:
        return self._known.get(value) or opaque(value, Cause("operation", value.owner))

    def _run(self, ops: Sequence[Op]) -> list[Known]:
        """Returns what the last op yields."""
        self._steps += len(ops)
        if self._depth > _MOST_DEPTH or self._steps > _MOST_STEPS or not ops:
            return []
        self._depth += 1
        for op in ops:
            self._step(op)
        self._depth -= 1
        return [self[value] for value in ops[-1].operands]

    def _step(self, op: Op) -> None:
        if op.kind == "scf.for":
            self._for(op)
        elif op.kind == "scf.while":
            self._while(op)
        elif op.kind == "tt.call":
            self._call(op)
        elif op.kind == "scf.if":
            branches = [self._run(region.ops) for region in op.regions]
            self._assign(op.results, map(either, branches[0], branches[-1]) if branches else ())
        elif op.kind.startswith("ttg.warp_specialize"):
            self._partitions(op)
        elif (result := op.result) and not result.type.is_float and result.type.kind != "memdesc":
            known = transfer(op, result, [self[operand] for operand in op.operands])
            self._known[result] = _hinted(known, op.attributes) if op.attributes else known

    def _assign(self, values: Iterable[Value], knowns: Iterable[Known]) -> None:
        for value, known in zip(values, knowns, strict=False):
            if len(known.axes) == max(1, len(value.type.shape)):
                self._known[value] = known

    def _widen(self, values: Sequence[Value], incoming: Sequence[Known]) -> bool:
        """Lets the values also be the incoming ones. Says whether that lost anything."""
        before = [self[value] for value in values]
        self._assign(values, map(either, before, incoming))
        return any(figures(old) != figures(self[value]) for old, value in zip(before, values, strict=True))

    def _for(self, op: Op) -> None:
        if len(op.operands) < 3 or not op.arguments:
            return
        counter, *carried = op.arguments
        lower, _, step, *initial = (self[operand] for operand in op.operands)
        divisibility = least(lower.axes[0].divisibility, step.axes[0].divisibility)
        self._known[counter] = Known(repeated(counter, divisibility))
        self._assign(carried, initial)
        for _round in range(_MOST_ROUNDS):
            if not self._widen(carried, self._run(op.body)):
                break
        self._assign(op.results, (self[value] for value in carried))

    def _while(self, op: Op) -> None:
        if len(op.regions) != 2:
            return
        test, body = op.regions
        self._assign(test.arguments, (self[operand] for operand in op.operands))
        for _round in range(_MOST_ROUNDS):
            passed_on = self._run(test.ops)[1:]
            self._assign(body.arguments, passed_on)
            self._assign(op.results, passed_on)
            if not self._widen(test.arguments, self._run(body.ops)):
                break

    def _call(self, op: Op) -> None:
        callee = self._functions.get(op.symbol)
        if callee is None:
            return
        passed = [self[operand]._replace(constant=None) for operand in op.operands]
        if not any(argument in self._known for argument in callee.arguments):
            self._assign(callee.arguments, passed)
        elif not self._widen(callee.arguments, passed):
            return
        self._run(callee.body)

    def _partitions(self, op: Op) -> None:
        captures = op.operands or (op.parent.operands if op.parent else [])
        region: Region
        for region in op.regions:
            self._assign(region.arguments, (self[value] for value in captures))
            self._run(region.ops)


def _parameter(argument: Value) -> Known:
    blamed = Bound(1, (Cause("argument", value=argument),))
    return _hinted(Known(repeated(argument, blamed), argument=argument), argument.attributes)


def _hinted(known: Known, attributes: Mapping[str, str]) -> Known:
    """Applies `tl.multiple_of` and its kin: `tt.divisibility = dense<[1, 16]> : tensor<2xi32>`."""
    for field, name in zip(Axis._fields, _HINTS, strict=True):
        sizes = [int(size) for size in re.findall(r"\d{1,12}", attributes.get(name, "").split(":")[0])]
        if len(sizes) == 1:
            sizes *= len(known.axes)
        if len(sizes) == len(known.axes):
            axes = (
                axis._replace(**{field: getattr(axis, field)._replace(size=power_of_two_in(size))})
                for axis, size in zip(known.axes, sizes, strict=True)
            )
            known = known._replace(axes=tuple(axes))
    return known
