"""The values of the program that hold a set of live registers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from app.analysis.ir import describe
from app.analysis.value_names import Name, name_of
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.layouts.values import layout_of
from app.linking.places import Place, place_at
from app.linking.relation import Relation
from parsers.liveness import FIRST_SLOT, INDEX_ARITHMETIC, Liveness, members
from parsers.mlir import Op, Value
from parsers.mlir.ops import Trait, Work
from parsers.mlir.regions import CONTROL

_MOST_HOLDERS = 8
_FEWEST_REGISTERS, _SMALLEST_SHARE = 2, 0.01
_ADDRESSING: tuple[Work | Trait, ...] = (
    "reads",
    "writes",
    "local_load",
    "local_store",
    "convert_layout",
    "slice",
)
ADDRESSES = "addresses"


class Holder(Record):
    name: str | None  # in Python
    is_temporary: bool = False  # it is only a step towards the value of that name
    shape: str  # "128x256 f32", or "addresses" for those that an access to memory works out
    op: str
    place: Place  # of the TTGIR op that made most of it
    registers: int  # per thread, with those that are spilled
    spilled: int = 0
    label: str  # "`acc` (128x256 f32)"


class _Made(NamedTuple):
    name: Name
    shape: str
    op: Op


def holders_at(kernel: Kernel, liveness: Liveness, line: int, to_ttgir: Relation) -> tuple[Holder, ...]:
    """Largest first. Ops that give one name one shape count as one value."""
    made_by = cache(lambda lines, is_index: _made_by(kernel, lines, is_index=is_index))
    groups: dict[object, dict[_Made, list[int]]] = defaultdict(lambda: defaultdict(list))
    for register in members(liveness.live[line]):
        if (maker := liveness.maker(line, register)) is None:
            continue
        is_index = liveness.listing.opcode_at(maker).role in INDEX_ARITHMETIC
        made = made_by(tuple(to_ttgir.lines_from(maker)), is_index)
        # LLVM rewrites a loop's pointers, and they lose their lines.
        if not made and is_index and (load := liveness.load_from(line, register)):
            made = made_by(tuple(to_ttgir.lines_from(load)), True)
        if made:
            value = made.name if made.name.text else made.op.stack or made.op
            groups[value, made.shape][made].append(register)
    holders = sorted((_holder(kernel, group) for group in groups.values()), key=lambda each: -each.registers)
    fewest = max(_FEWEST_REGISTERS, _SMALLEST_SHARE * liveness.live[line].bit_count())
    return tuple(each for each in holders[:_MOST_HOLDERS] if each.registers >= fewest)


def _made_by(kernel: Kernel, lines: Iterable[int], *, is_index: bool) -> _Made | None:
    """Of the ops that an instruction may belong to, the last. None if their names disagree."""
    found = []
    for op in filter(None, map(kernel.mlir("ttgir").op_on, lines)):
        op = op.parent if op.parent and op.parent.has("combines") else op
        if is_index and op.has(*_ADDRESSING):
            found.append(_addresses_of(kernel, op))
        elif not op.has(*CONTROL, "waits") and not (is_index and op.has("dot", "collective")):
            found += filter(None, [_result_of(kernel, op)])
    return found[-1] if len({each.name.text for each in found}) == 1 else None


def _result_of(kernel: Kernel, op: Op) -> _Made | None:
    if not (value := next((each for each in op.results if each.type.kind == "tensor"), None)):
        return None
    name = name_of(kernel, op)
    if name.is_address or (value.type.scalar.kind == "pointer" and not name.text):
        return _Made(Name(name.text), ADDRESSES, op)
    return _Made(name, describe(value.type), op)


def _addresses_of(kernel: Kernel, access: Op) -> _Made:
    """Its tensor of pointers, if the program has a name for that."""
    pointers = access.operand("pointer")
    for value in [pointers, *reversed(pointers.sources)] if pointers else ():
        if value.producer and (made := _result_of(kernel, value.producer)) and made.name.text:
            return made
    return _Made(Name(name_of(kernel, access).text), ADDRESSES, access)


def _holder(kernel: Kernel, group: dict[_Made, list[int]]) -> Holder:
    """No op gets more than its layout gives a thread. What is beyond are copies and temporaries."""
    counted: list[int] = []
    for made, registers in group.items():
        counted += registers if made.shape == ADDRESSES else registers[-_room(kernel, made.op.results) :]
    name, shape, op = max(group, key=lambda made: len(group[made]))
    place = place_at(kernel, "ttgir", op.line)
    return Holder(
        label=_label(name, shape, place),
        name=name.text,
        is_temporary=name.is_temporary,
        shape=shape,
        op=op.name,
        place=place,
        registers=len(counted),
        spilled=sum(each >= FIRST_SLOT for each in counted),
    )


def _label(name: Name, shape: str, place: Place) -> str:
    where = f"at line {place.source.line}" if place.source else f"at {place}"
    whose = f"for `{name.text}`" if name.text else where
    if shape == ADDRESSES:
        return f"the addresses {whose}"
    what = f"`{name.text}`" if name.text and not name.is_temporary else f"a temporary {whose}"
    return f"{what} ({shape})"


def _room(kernel: Kernel, values: Sequence[Value]) -> int:
    """A narrow element can have a register to itself. 0 if a layout cannot be read."""
    try:
        return sum(
            layout_of(kernel, each).linear.distinct_registers * -(-each.type.bits // 32)
            for each in values
            if each.type.bits and each.type.kind == "tensor"
        )
    except UserError:
        return 0
