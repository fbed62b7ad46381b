"""What inference needs to know about MLIR: where each op's code goes, how much of it, and its inputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.core.errors import UserError
from app.layouts.algebra import Span
from app.layouts.engine import derive
from app.linking.emission import is_silent
from parsers.mlir import MlirSyntaxError, Module, Op, Type, Value, integer_of, parse_attribute
from parsers.mlir.names import FUNCTION_KINDS
from parsers.release import Release

LOOPS = ("scf.for", "scf.while")
_COMBINING = ("tt.reduce", "tt.scan")
_MOST_SOURCES = 64
_KEEPS_COPIES = Release((3, 6), (3, 6))  # its layouts list every register that holds a copy


@dataclass(frozen=True)
class Site:
    """A place where an op emits code. An op with regions has one before them and one after."""

    op: Op
    loop_depth: int
    is_end: bool = False

    @property
    def is_elementwise(self) -> bool:
        return self.op.kind.startswith(
            ("arith.", "math.", "tt.addptr", "tt.mulhiui", "tt.extern_elementwise")
        )

    @property
    def repeats(self) -> bool:
        """Whether its code can hand a value to other code and take the result back, as a reduction does."""
        parent = self.op.parent
        return not self.is_elementwise or (parent is not None and parent.kind in _COMBINING)


def sites_of(module: Module) -> list[Site]:
    def inside(op: Op, depth: int) -> Iterator[Site]:
        if not is_silent(op.kind):
            yield Site(op, depth)
        inner = depth + (op.kind in LOOPS)
        for region in op.regions:
            for child in region.ops:
                yield from inside(child, inner)
        if op.regions and not is_silent(op.kind) and op.kind not in FUNCTION_KINDS:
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
    if op.regions and op.kind not in FUNCTION_KINDS:
        pending += _yielded(op, None)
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
    if not owner.regions or owner.kind in FUNCTION_KINDS:
        return []
    if owner.kind == "scf.for":
        carried = value.index - value.is_argument
        return (
            owner.operands[:1]
            if carried < 0
            else [*owner.operands[3 + carried :][:1], *_yielded(owner, carried)]
        )
    if not value.is_argument:
        return _yielded(owner, value.index)
    index = value.index % max(1, len(owner.operands))
    combines = owner.kind in _COMBINING
    return [*owner.operands[index : index + 1], *(_yielded(owner, index) if combines else ())]


def _yielded(op: Op, index: int | None) -> list[Value]:
    ends = [region.blocks[-1].ops[-1] for region in op.regions if region.blocks[-1].ops]
    given = [end.operands for end in ends if end.kind.endswith(("yield", "return"))]
    return [value for values in given for value in (values if index is None else values[index : index + 1])]


def constants_of(op: Op) -> set[float]:
    """The numbers that an op takes as constant operands."""
    numbers = set()
    for value in op.operands:
        producer = value.producer
        for _ in range(4):
            if producer and producer.operands and is_silent(producer.kind):
                producer = producer.operands[0].producer
        if producer and producer.kind == "arith.constant":
            try:
                number = parse_attribute(producer.attributes.get("value", producer.syntax)[:200])
            except MlirSyntaxError:
                continue
            if isinstance(number, int | float) and math.isfinite(number):
                numbers.add(number)
    return numbers
