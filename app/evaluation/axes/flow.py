"""Carries what is known through a module: its loops, branches, calls and warp partitions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from app.evaluation.axes.bounds import (
    Axis,
    Bound,
    Cause,
    Known,
    either,
    extents,
    figures,
    least,
    opaque,
    power_of_two_in,
    repeated,
)
from app.evaluation.axes.transfer import transfer
from parsers.mlir import Module
from parsers.mlir.ir import Op, Value, integers_of
from parsers.mlir.regions import called_from

HINTS = ("tt.contiguity", "tt.divisibility", "tt.constancy")  # in the order of Axis's fields
_MOST_ROUNDS = 32  # figures only fall, and settle in two or three rounds


class AxisFlow:
    def __init__(self, module: Module) -> None:
        self._known: dict[Value, Known] = {}
        if module.entry is None:
            return
        self._known = {argument: _parameter(argument) for argument in module.entry.arguments}
        functions = called_from(module.entry)
        values = [value for each in functions for value in _defined_in(each) if value not in self._known]
        if not any(self._settles(values) for _ in range(_MOST_ROUNDS)):
            for value in values:
                self._known.pop(value, None)
            self._known |= {
                each: opaque(each, Cause("operation", each.owner)) for each in values if each.sources
            }
            self._settles(values)

    def __getitem__(self, value: Value) -> Known:
        return self._known.get(value) or opaque(value, Cause("operation", value.owner))

    def _settles(self, values: Sequence[Value]) -> bool:
        """One round through the kernel. Says whether every variable already held all that reaches it."""
        changed: set[Value] = set()
        for value in values:
            is_fresh = value in self._known and value.owner and changed.isdisjoint(value.owner.operands)
            if is_fresh and not value.sources:
                continue
            known = self._carried(value) if value.sources else self._computed(value)
            if known and len(known.axes) == len(extents(value)) and known != self._known.get(value):
                self._known[value] = known
                changed.add(value)
        carried = (value for value in values if value.sources and value in self._known)
        return all(figures(self._carried(value) or self[value]) == figures(self[value]) for value in carried)

    def _carried(self, value: Value) -> Known | None:
        """What has not been reached yet, as the end of a loop's first pass, does not count."""
        owner = value.owner
        if owner and owner.has("call"):
            return opaque(value, Cause("operation", owner))  # Triton assumes nothing of a function's result
        arrived = [self._known[each] for each in (value, *value.sources) if each in self._known]
        known = reduce(either, arrived) if arrived else None
        return known._replace(constant=None) if known and owner and owner.has("function") else known

    def _computed(self, value: Value) -> Known | None:
        op = value.owner
        if op is None or value.type.is_float or value.type.kind == "memdesc":
            return None
        if value.is_argument and value.index == 0 and (bounds := op.operands_as("lower", "step")):
            return Known(repeated(value, least(*(self[each].axes[0].divisibility for each in bounds))))
        if value is not op.result:
            return self[value]
        known = transfer(op, value, [self[operand] for operand in op.operands])
        return _hinted(known, op.attributes) if op.attributes else known


def _defined_in(op: Op) -> Iterator[Value]:
    """In the order in which they get their first values."""
    for block in (block for region in op.regions for block in region.blocks):
        yield from block.arguments
        for inner in block.ops:
            yield from _defined_in(inner)
    yield from op.results


def _parameter(argument: Value) -> Known:
    cause = Cause("argument", value=argument)
    axes = opaque(argument, cause).axes if argument.type.shape else repeated(argument, Bound(1, (cause,)))
    return _hinted(Known(axes, argument=argument), argument.attributes)


def _hinted(known: Known, attributes: Mapping[str, str]) -> Known:
    """Applies `tl.multiple_of` and its kin: `tt.divisibility = dense<[1, 16]> : tensor<2xi32>`."""
    for field, name in zip(Axis._fields, HINTS, strict=True):
        sizes = integers_of(attributes[name]) if name in attributes else []
        if len(sizes) == 1:
            sizes *= len(known.axes)
        if len(sizes) == len(known.axes):
            axes = (
                axis._replace(**{field: getattr(axis, field)._replace(size=power_of_two_in(size))})
                for axis, size in zip(known.axes, sizes, strict=True)
            )
            known = known._replace(axes=tuple(axes))
    return known
