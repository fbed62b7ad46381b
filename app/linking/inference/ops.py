"""What inference needs to know about MLIR: where each op's code goes, how much of it, and its inputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from app.core.errors import UserError
from app.layouts.algebra import Span
from app.layouts.engine import derive
from app.linking.emission import is_silent
from parsers.mlir import Module, Op, Type, Value, integer_of
from parsers.mlir.regions import handed_back
from parsers.release import Release

_MOST_SOURCES = 64
_KEEPS_COPIES = Release((3, 6), (3, 6))  # its layouts list every register that holds a copy


@dataclass(frozen=True)
class Site:
    """A place where an op emits code. An op with regions has one before them and one after."""

    op: Op
    loop_depth: int
    is_end: bool = False

    @cached_property
    def lowered_as(self) -> str:
        """The kind of op whose code it has: an exponential of 64 bits is a function of libdevice."""
        is_wide = self.op.row.work in ("exp", "exp2") and any(
            each.type.bits == 64 for each in self.op.results
        )
        return "tt.extern_elementwise" if is_wide else self.op.kind

    @property
    def is_elementwise(self) -> bool:
        return self.op.has("elementwise")

    @property
    def repeats(self) -> bool:
        """Whether its code can hand a value to other code and take the result back, as a reduction does."""
        parent = self.op.parent
        return not self.is_elementwise or (parent is not None and parent.has("combines"))


def sites_of(module: Module) -> list[Site]:
    def inside(op: Op, depth: int) -> Iterator[Site]:
        if not is_silent(op.kind):
            yield Site(op, depth)
        inner = depth + op.has("loop")
        for region in op.regions:
            for child in region.ops:
                yield from inside(child, inner)
        if op.regions and not is_silent(op.kind) and not op.has("function"):
            yield Site(op, inner, is_end=True)

    return [site for op in module.ops for site in inside(op, 0)]


class Shares:
    """How many elements of a tensor each thread works on."""

    def __init__(self, module: Module, threads: int | None) -> None:
        self._module = module
        warps = integer_of(module.attribute("num-warps"))
        lanes = integer_of(module.attribute("threads-per-warp")) or 32
        self.threads = max(1, warps * lanes if warps else threads or 128)
        self._known: dict[str, frozenset[int]] = {}

    def of(self, tensor: Type) -> frozenset[int]:
        """Where a thread holds an element twice, some releases work on both copies and some on one."""
        if tensor.text not in self._known:
            self._known[tensor.text] = frozenset(
                self._from_layout(tensor) or [max(1, tensor.size // self.threads)]
            )
        return self._known[tensor.text]

    def _from_layout(self, tensor: Type) -> list[int]:
        if tensor.kind != "tensor" or not tensor.encoding:
            return []
        try:
            encoding = self._module.resolve(tensor.encoding)
            linear = derive(encoding, tensor.shape, tensor.bits, _KEEPS_COPIES).linear
        except UserError:
            return []
        registers = linear.bases.get("register", ())
        return [1 << Span(map(linear.index, registers)).rank, 1 << len(registers)]


def inputs_of(sites: Sequence[Site]) -> list[list[int]]:
    """For each site, the first sites of its op's sources. Those that a loop carries round stand later."""
    first = {site.op: index for index, site in reversed(list(enumerate(sites)))}
    return [[first[op] for op in sources(site.op) if op in first] for site in sites]


def earlier_only(inputs: Sequence[Sequence[int]]) -> list[list[int]]:
    return [[each for each in found if each < index] for index, found in enumerate(inputs)]


def sources(op: Op) -> list[Op]:
    """The nearest ops with code of their own whose results this one reads."""
    found: dict[Op, None] = {}
    pending, seen = list(op.operands), set(op.operands)
    if op.regions and not op.has("function"):
        pending += [value for region in op.regions for value in handed_back(region)]
    while pending and len(seen) < _MOST_SOURCES + 2 * len(op.operands):
        value = pending.pop()
        owner = value.owner
        if owner is None:
            continue
        if not is_silent(owner.kind):
            found[owner] = None
        fresh = [each for each in _passed_on(value, owner) if each not in seen]
        seen.update(fresh)
        pending += fresh
    return list(found)


def _passed_on(value: Value, owner: Op) -> list[Value]:
    """The values that this one is merely another name for."""
    if is_silent(owner.kind):
        return owner.operands
    if not owner.has("combines"):
        return value.sources or owner.operands_as("lower")
    index = value.index % max(1, len(owner.operands))
    combined = [each for region in owner.regions for each in handed_back(region)[index : index + 1]]
    return [*owner.operands[index : index + 1], *combined] if value.is_argument else combined


def constants_of(op: Op) -> set[float]:
    """The numbers that an op takes as constant operands."""
    numbers = set()
    for value in op.operands:
        for _ in range(4):
            if value.producer and value.producer.operands and is_silent(value.producer.kind):
                value = value.producer.operands[0]
        if (number := value.constant) is not None and math.isfinite(number):
            numbers.add(number)
    return numbers
