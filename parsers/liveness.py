"""Which of a thread's registers are live at each instruction of SASS or AMDGCN, and what wrote them.

A set of registers is an integer with one bit for each. Predicates, and the registers that a whole warp
shares, are left out. Spill slots count as further registers, from `FIRST_SLOT` on.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from parsers.documents import Listing
from parsers.flow import Graph, reversed_graph
from parsers.mlir.regions import reachable
from parsers.opcodes import Role

FIRST_SLOT = 1280
REGISTERS = (1 << FIRST_SLOT) - 1
INDEX_ARITHMETIC = (Role.ADD, Role.MUL, Role.SHL, Role.SHR, Role.AND, Role.OR, Role.XOR, Role.SELECT)
_FIRST_BIT = {"R": 0, "v": 0, "a": 1024}
_STACK_POINTER = 1 << 1  # SASS sets R1 aside from start to end
_NEW_LIMIT = re.compile(r"\s0x([0-9a-f]{1,3})\s*+;")  # USETMAXREG.DEALLOC.CTAPOOL 0x18 ;
_DEEPEST_CALLS = 4
_LONGEST_SEARCH = 200  # steps back from one register, which keeps a search of all of them linear


class Effect(NamedTuple):
    reads: int = 0
    writes: int = 0
    replaces: int = 0  # the part of `writes` whose old values are surely gone


class Slots(NamedTuple):
    """What a spill or a reload moves, in words of 32 bits."""

    is_store: bool
    first: int
    words: int


class Liveness:
    def __init__(self, listing: Listing, spills: Mapping[int, Slots] | None = None) -> None:
        """`spills` is by line."""
        self.listing, self._flow, self.spills = listing, listing.flow, spills or {}
        self._effects = {line: self._effect(line) for line, _ in listing.coded_lines()}
        lines, blocks = list(self._effects), self._flow.blocks
        starts = [bisect_left(lines, block) for block in blocks]
        spans = map(slice, starts, [*starts[1:], None])
        self._lines = {block: lines[span] for block, span in zip(blocks, spans, strict=True)}
        self._before = reversed_graph(self._flow.successors)
        for block, skipping in self._flow.lane_skips.items():
            self._before[block].append(skipping)
        self._add_calls()

    def _effect(self, line: int) -> Effect:
        reads = writes = replaces = 0
        for _, registers, is_read, is_written, is_partial, is_exact in self.listing.operands_at(line):
            mask = _mask(registers[0], len(registers) if is_exact else 1)
            if is_read:
                reads |= mask
            if is_written:
                writes |= mask
                # Tensor memory is read into one half of the lanes, and then into the other.
                if not is_partial or "bit_t0_" in (self.listing.op_names[line] or ""):
                    replaces |= mask
        if spill := self.spills.get(line):
            slots = (1 << spill.words) - 1 << FIRST_SLOT + spill.first
            return Effect(reads, slots, slots) if spill.is_store else Effect(slots, writes, replaces)
        return Effect(reads, writes, replaces)

    def _add_calls(self) -> None:
        """A call does what its function does, and a return reads what the callers go on to read."""
        flow, calls = self._flow, defaultdict(list)
        for jump in flow.jumps:
            if jump.role is Role.CALL and jump.targets:
                calls[jump.targets[0]].append(jump.line)
        returns = {flow.block_of(jump.line): jump.line for jump in flow.jumps if jump.role is Role.RETURN}
        bodies = {start: list(reachable([start], flow.successors.__getitem__)) for start in calls}
        for start, body in bodies.items():
            if returns.keys().isdisjoint(body):  # on sm_80, ptxas leaves a long loop by a call
                self._before[start] += map(flow.block_of, calls.pop(start))
        if not calls:
            return
        for _ in range(_DEEPEST_CALLS):
            sums, needed = self._solve()
            known = dict(self._effects)
            for start, lines in calls.items():
                reads, writes = needed[start] & ~sums[start].replaces | sums[start].reads, 0
                for block in bodies[start]:
                    writes |= sums[block].writes
                self._effects |= dict.fromkeys(lines, Effect(reads, writes, writes))
            if known == self._effects:
                break
        for start, lines in calls.items():
            kept = 0
            for line in lines:
                kept |= needed[flow.block_of(line)]
            for line in filter(None, map(returns.get, bodies[start])):
                self._effects[line] = Effect(self._effects[line].reads | kept)

    def _solve(self) -> tuple[Mapping[int, Effect], Mapping[int, int]]:
        """By block: its effect as a whole, and what is live at its end."""
        sums = {}
        for block, lines in self._lines.items():
            reads = writes = replaces = 0
            for each in map(self._effects.__getitem__, reversed(lines)):
                reads = reads & ~each.replaces | each.reads
                writes |= each.writes
                replaces |= each.replaces
            sums[block] = Effect(reads, writes, replaces)
        return sums, _spread(self._before, {at: (each.reads, each.replaces) for at, each in sums.items()})

    @cached_property
    def live(self) -> Mapping[int, int]:
        """By line: what the instruction reads or writes, and what is kept across it for a later one."""
        effects, (sums, needed) = self._effects, self._solve()
        # A write under a predicate replaces nothing, yet what was never written holds nothing.
        onward = reversed_graph(self._flow.origins)
        written = _spread(onward, {block: (sums[block].writes, 0) for block in reversed(self._flow.blocks)})
        always = _STACK_POINTER if self.listing.language == "sass" else 0
        live = dict.fromkeys(effects, 0)
        for block, lines in self._lines.items():
            now = needed[block]
            for line in reversed(lines):
                reads, writes, replaces = effects[line]
                live[line] = now | reads | writes
                now = now & ~replaces | reads
            now = written[block] | (not always)  # AMD passes the thread's index in v0
            for line in lines:
                now |= effects[line].writes
                live[line] = live[line] & now | always
        return live

    @cached_property
    def limits(self) -> Mapping[int, int]:
        """By line, where warp specialization has set it: how many registers a thread may use."""
        listing = self.listing
        stated = (
            (at, _NEW_LIMIT.search(listing.lines[at - 1])) for at in listing.lines_with(Role.REGISTER_ALLOC)
        )
        if not (changes := {line: int(found[1], 16) for line, found in stated if found}):
            return {}
        last = {self._flow.block_of(line): (1 << limit, -1) for line, limit in changes.items()}
        arriving, limits = _spread(self._flow.successors, last), {}
        for block, lines in self._lines.items():
            now = arriving[block].bit_length() - 1
            for line in lines:
                if (now := changes.get(line, now)) > 0:
                    limits[line] = now
        return limits

    @cached_property
    def _writers(self) -> Mapping[int, list[int]]:
        return _by_register({line: effect.writes for line, effect in self._effects.items()})

    @cached_property
    def _readers(self) -> Mapping[int, list[int]]:
        return _by_register({line: effect.reads for line, effect in self._effects.items()})

    def maker(self, line: int, register: int) -> int | None:
        """The nearest instruction that computed what a register holds at a line, through copies and spills.

        For a constant, such as a sum's first zero, it is the next one that works on that register.
        """
        pending = [(self._flow.block_of(line), line + 1, register)]
        seen: set[tuple[int, int, int]] = set()
        for step in pending:
            if step in seen or len(seen) > _LONGEST_SEARCH:
                continue
            seen.add(step)
            block, end, holder = step
            writers = self._writers.get(holder, [])
            index = bisect_left(writers, end) - 1
            if index < 0 or writers[index] < block:
                ends = ((each, self._lines[each][-1:] or [each - 1]) for each in self._before[block])
                pending += [(each, last + 1, holder) for each, (last,) in ends]
            elif not self._copies(writer := writers[index]):
                return writer
            else:
                pending += [(block, writer, source) for to, source in self._copied(writer) if to == holder]
        writers = self._writers.get(register, [])
        for writer in writers[bisect_left(writers, line) :][:1]:
            reads, _, replaces = self._effects[writer]
            if (reads | ~replaces) >> register & 1 and not self._copies(writer):
                return writer
        return None

    def load_from(self, line: int, register: int) -> int | None:
        """The load whose address a register's value goes into, if that is its nearest use."""
        pending = [(self._flow.block_of(line), line, register)]
        seen: set[tuple[int, int, int]] = set()
        for step in pending:
            if step in seen or len(seen) > _LONGEST_SEARCH:
                continue
            seen.add(step)
            block, start, holder = step
            readers = self._readers.get(holder, [])
            reader = next(iter(readers[bisect_left(readers, start) :][:1]), None)
            if reader is None or self._flow.block_of(reader) != block:
                onward = self._flow.successors[block]
                pending += [(each, each, holder) for each in onward if self._enters(each, holder)]
            elif self._copies(reader):
                pending += [
                    (block, reader + 1, to) for to, source in self._copied(reader) if source == holder
                ]
            elif (opcode := self.listing.opcode_at(reader)).role in INDEX_ARITHMETIC:
                pending += [(block, reader + 1, to) for to in members(self._effects[reader].writes)]
            else:
                return reader if opcode.direction == "load" else None
        return None

    def _enters(self, block: int, register: int) -> bool:
        return all(self.live[line] >> register & 1 for line in self._lines[block][:1])

    def _copies(self, line: int) -> bool:
        return line in self.spills or self.listing.opcode_at(line).role in (Role.MOVE, Role.PERMUTE)

    def _copied(self, line: int) -> Iterator[tuple[int, int]]:
        """Each register that a copy writes, with the one that it is from."""
        reads, writes, _ = self._effects[line]
        address = _STACK_POINTER if line in self.spills and self.listing.language == "sass" else 0
        return zip(members(writes), members(reads & ~address), strict=False)


def _by_register(sets: Mapping[int, int]) -> Mapping[int, list[int]]:
    """From the registers of each line to the lines of each register."""
    found = defaultdict(list)
    for line, registers in sets.items():
        for register in members(registers):
            found[register].append(line)
    return found


def members(registers: int) -> Iterator[int]:
    while registers:
        lowest = registers & -registers
        yield lowest.bit_length() - 1
        registers ^= lowest


def _spread(edges: Graph, blocks: Mapping[int, tuple[int, int]]) -> Mapping[int, int]:
    """What arrives at each block along the edges, where a block adds one set and stops another."""
    arriving: dict[int, int] = defaultdict(int)
    pending = dict.fromkeys(blocks)
    while pending:
        block = pending.popitem()[0]
        added, stopped = blocks.get(block, (0, 0))
        leaving = arriving[block] & ~stopped | added
        for target in edges.get(block, ()):
            if leaving & ~arriving[target]:
                arriving[target] |= leaving
                pending[target] = None
    return arriving


@lru_cache(maxsize=4096)
def _mask(first: str, count: int) -> int:
    if first[0] not in _FIRST_BIT or not first[1:].isdigit():
        return 0
    return ((1 << count) - 1 << _FIRST_BIT[first[0]] + int(first[1:])) & REGISTERS
