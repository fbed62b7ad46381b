"""Physical registers as symbols.

An allocator reuses each register for many values, so no single renaming relates two builds. Instead each
value is a symbol of its own: all the writes that may reach one read, along any path, are one value. A path
too many only joins values that could have stayed apart, which makes the diff stricter.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from app.diffing.code import Symbols
from parsers.flow import ANYWHERE, RETURNING, Flow
from parsers.opcodes import Role

# An update is a write that may not happen, or that keeps a part of the old value: it ends no value.
Access: TypeAlias = Literal["read", "write", "update", "label"]

_MOST_STEPS = 1_000_000


class Use(NamedTuple):
    written_as: str  # the token in the text: "v[4:7]"
    register: str  # one of the registers that it covers: "v5"
    access: Access


@dataclass(eq=False)
class _Block:
    entering: dict[str, int] = field(default_factory=dict)  # by register: the value that it starts with
    written: dict[str, int] = field(default_factory=dict)  # by register: the last value written
    before: list["_Block"] = field(default_factory=list)
    lanes_only: bool = False  # scalar registers do not come this way


class _Values:
    """Numbers that can be joined into sets."""

    def __init__(self) -> None:
        self.parents: list[int] = []

    def fresh(self) -> int:
        self.parents.append(len(self.parents))
        return self.parents[-1]

    def find(self, value: int) -> int:
        parents = self.parents
        while parents[value] != value:
            parents[value] = parents[parents[value]]
            value = parents[value]
        return value

    def join(self, one: int, other: int) -> None:
        self.parents[self.find(one)] = self.find(other)


def number_registers(flow: Flow, uses_by_line: Mapping[int, Sequence[Use]]) -> Symbols:
    values, by_start = _Values(), _blocks(flow)
    labels: dict[str, int] = defaultdict(values.fresh)
    found: list[tuple[Use, int]] = []
    for line, uses in uses_by_line.items():
        block = by_start[flow.block_of(line)]
        written = {use.register: values.fresh() for use in uses if use.access == "write"}
        for use in uses:
            own = labels if use.access == "label" else written if use.access == "write" else block.written
            if own is block.written and use.register not in own:
                own = block.entering
                if use.register not in own:
                    own[use.register] = values.fresh()
            found.append((use, own[use.register]))
        block.written.update(written)
    blocks = list(by_start.values())
    if not _follow(blocks, values):
        _join_by_register(blocks, values)
    lost = (jump for jump in flow.jumps if jump.role in (Role.CALL, Role.BRANCH) and not jump.targets)
    return _symbols(found, [by_start[flow.block_of(jump.line)] for jump in lost], values)


def _blocks(flow: Flow) -> dict[int, _Block]:
    """With more paths than `flow` has: an unknown callee may be any code, and lanes may wake at any mask."""
    blocks = {start: _Block() for start in (*flow.blocks, ANYWHERE, RETURNING)}
    for start, origins in flow.origins.items():
        blocks[start].before = [blocks[each] for each in origins if each != ANYWHERE]
    for jump in flow.jumps:
        if jump.role is Role.CALL and not jump.targets:
            blocks[ANYWHERE].before.append(blocks[flow.block_of(jump.line)])
            blocks[jump.line + 1].before.append(blocks[RETURNING])
    for start in flow.blocks if blocks[ANYWHERE].before else ():
        blocks[start].before.append(blocks[ANYWHERE])
    switched_off = _Block(lanes_only=True)
    for line in flow.mask_changes:
        switched_off.before.append(blocks[flow.block_of(line)])
        blocks[line + 1].before.append(switched_off)
    return blocks


def _follow(blocks: Sequence[_Block], values: _Values) -> bool:
    """Joins what each block starts with to what those before it leave. False if that takes too long."""
    pending = [(block, register) for block in blocks for register in block.entering]
    steps = 0
    while pending and steps < _MOST_STEPS:
        block, register = pending.pop()
        value = block.entering[register]
        steps += len(block.before)
        for earlier in block.before:
            if earlier.lanes_only and register[0] == "s":
                continue
            left = earlier.written.get(register, earlier.entering.get(register))
            if left is None:
                earlier.entering[register] = value
                pending.append((earlier, register))
            elif left != value:
                values.join(left, value)
    return not pending


def _join_by_register(blocks: Sequence[_Block], values: _Values) -> None:
    """As if any block could follow any other."""
    lasting = {register: value for block in blocks for register, value in block.entering.items()}
    for block in blocks:
        for register, value in (*block.entering.items(), *block.written.items()):
            values.join(value, lasting.get(register, value))


def _symbols(found: Sequence[tuple[Use, int]], lost: Sequence[_Block], values: _Values) -> Symbols:
    numbers: dict[int, int] = {}
    ids = [numbers.setdefault(values.find(value), len(numbers)) for _, value in found]
    # Only its register identifies an input, and what is handed to code that cannot be followed.
    defined = {number for (use, _), number in zip(found, ids, strict=True) if use.access != "read"}
    pinned = {
        number: use.register for (use, _), number in zip(found, ids, strict=True) if number not in defined
    }
    for block in lost:
        pinned |= {numbers[values.find(value)]: register for register, value in block.written.items()}
    return Symbols([use.written_as for use, _ in found], ids, len(numbers), pinned)
