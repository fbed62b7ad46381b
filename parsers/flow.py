"""The control-flow graph of a listing: its blocks, their loops and order, and which writes reach a read."""

import heapq
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from parsers.opcodes import Role, look_up

if TYPE_CHECKING:
    from parsers.documents import Instruction, Listing

# $L__BB0_4    .LBB0_4    // %bb.4:
_NUMBERED = re.compile(r"(?:(?:\$L__|\.?L)BB\d++_|(?://|;) %bb\.)(\d{1,9})\b")
# s_and_saveexec_b64 s[0:1], vcc    s_or_b64 exec, exec, s[0:1]
_SETS_MASK = re.compile(r"\s*+(?:\w++\s++exec(?:_lo|_hi)?\s*+,|s_\w+exec_b|v_cmpx)")
_ONLY_NARROWS, _ONLY_WIDENS = ("s_and_b", "s_and_save", "s_andn2_b", "s_and_not1_b", "v_cmpx"), "s_or_b"
_ENDINGS = (Role.BRANCH, Role.CALL, Role.RETURN, Role.EXIT, Role.TRAP)
_DEEPEST_NEST = 16  # each level costs a walk over its blocks

# Empty blocks, which stand between the many ends of a kind and their many starts.
ANYWHERE, RETURNING = -1, -2

Graph: TypeAlias = Mapping[int, Sequence[int]]  # a block is known by its first line
Rank: TypeAlias = tuple[int, ...]


class Jump(NamedTuple):
    """An instruction that ends its block."""

    line: int
    role: Role
    targets: Sequence[int]  # the lines that it can go to, as far as the text tells
    goes_on: bool  # whether the next line can follow


class _Mention(NamedTuple):
    line: int
    is_read: bool
    is_written: bool
    ends_value: bool


class Flow:
    """Get it from `Listing.flow`. Each part is worked out when it is first asked for."""

    def __init__(self, listing: "Listing") -> None:
        self._listing = listing

    @cached_property
    def jumps(self) -> list[Jump]:
        listing, jumps = self._listing, []

        def ends_block(name: str) -> bool:
            opcode = look_up(listing.language, name)
            return opcode.role in _ENDINGS or opcode.conditional

        for line, _ in listing.lines_where(ends_block):
            opcode, targets = listing.opcode_at(line), listing.branch_targets(line)
            role = Role.BRANCH if opcode.conditional else opcode.role
            stays = opcode.conditional or role is Role.CALL or (role is Role.BRANCH and not targets)
            goes_to = targets if role in (Role.BRANCH, Role.CALL) else ()
            jumps.append(Jump(line, role, goes_to, stays or listing.is_guarded(line)))
        return jumps

    @cached_property
    def mask_changes(self) -> list[int]:
        """The lines on which AMDGCN switches lanes off or on. Each ends its block."""
        listing = self._listing
        lines = enumerate(listing.lines if listing.language == "amdgcn" else (), 1)
        return [at for at, text in lines if ("exec" in text or "cmpx" in text) and _SETS_MASK.match(text)]

    @cached_property
    def blocks(self) -> list[int]:
        starts = {0, *(function.line for function in self._listing.functions)}
        starts.update(line + 1 for line in self.mask_changes)
        for jump in self.jumps:
            starts.update((jump.line + 1, *jump.targets))
        if any(jump.role is Role.BRANCH and not jump.targets for jump in self.jumps):
            starts.update(self._listing.jump_labels.values())
        return sorted(starts)

    def block_of(self, line: int) -> int:
        return self.blocks[bisect_right(self.blocks, line) - 1]

    @cached_property
    def successors(self) -> Graph:
        """Within a function: a call just goes on."""
        after = {block: [following] for block, following in pairwise(self.blocks)}
        after[self.blocks[-1]] = []
        for jump in self.jumps:
            targets = () if jump.role is Role.CALL else jump.targets
            after[self.block_of(jump.line)] = [*[jump.line + 1] * jump.goes_on, *targets]
        return after

    @cached_property
    def _search(self) -> tuple[dict[int, range], dict[int, list[int]]]:
        """Depth first: the turns during which each block is open, and the blocks that jump back to each."""
        entered: dict[int, int] = {}
        spans: dict[int, range] = {}
        latches = defaultdict(list)
        path = [(ANYWHERE, iter(self.blocks))]
        while path:
            block, targets = path[-1]
            if (target := next(targets, None)) is None:
                spans[path.pop()[0]] = range(entered.get(block, 0), len(entered))
            elif target not in entered:
                entered[target] = len(entered)
                path.append((target, iter(self.successors[target])))
            elif target not in spans:
                latches[target].append(block)
        return spans, dict(latches)

    @cached_property
    def loops(self) -> Mapping[int, set[int]]:
        """The blocks of each loop by its header, outer loops first."""
        (spans, latches), before = self._search, reversed_graph(self.successors)
        depths: Counter[int] = Counter()
        loops = {}
        for header in sorted(latches, key=lambda block: spans[block].start):
            body, pending = {header}, list(latches[header] if depths[header] < _DEEPEST_NEST else ())
            while pending:
                # A loop may have a second entry, and what leads there is no part of it.
                if (block := pending.pop()) not in body and spans[block].start in spans[header]:
                    body.add(block)
                    pending += before[block]
            depths.update(body)
            loops[header] = body
        return loops

    @cached_property
    def _depths(self) -> Counter[int]:
        return Counter(block for body in self.loops.values() for block in body)

    def loop_depth(self, line: int) -> int:
        """How many loops lie around a line. Cold blocks at the end jump backwards, and make none."""
        return self._depths[self.block_of(line)]

    @cached_property
    def running_order(self) -> list["Instruction"]:
        """Each after all that lead to it, loops aside: the order before LLVM laid the blocks out."""
        latches = {(latch, header) for header, some in self._search[1].items() for latch in some}
        forward = {
            block: [target for target in targets if (block, target) not in latches]
            for block, targets in self.successors.items()
        }
        numbers = self._numbers()
        # A block that LLVM added has a high number, and must not hold up the blocks that it leads to.
        least = dict(numbers)
        failing = {self.block_of(jump.line) for jump in self.jumps if jump.role is Role.TRAP}
        for block in reversed(_in_order(forward, numbers)):
            least[block] = min([least[block], *(least[target] for target in forward[block])])
            if forward[block] and failing.issuperset(forward[block]):
                failing.add(block)
        # A failed assertion comes as soon as it can.
        ranks = {block: () if block in failing else least[block] + numbers[block] for block in forward}
        places = {block: place for place, block in enumerate(_in_order(forward, ranks))}
        return sorted(self._listing.instructions, key=lambda each: places[self.block_of(each.line)])

    def _numbers(self) -> dict[int, Rank]:
        """Each block's function, and the number that it kept when it was moved."""
        listing = self._listing
        functions = {function.line for function in listing.functions}
        numbers: dict[int, Rank] = {}
        function = number = 0
        for block, end in pairwise([*self.blocks, listing.line_count + 1]):
            if block in functions:
                function, number = block, 0
            for numbered in filter(None, map(_NUMBERED.match, listing.lines[max(block - 1, 0) : end - 1])):
                number = int(numbered[1])
            numbers[block] = function, number
        return numbers

    @cached_property
    def origins(self) -> Graph:
        """The blocks whose registers each block may start with: also across calls and unknown jumps."""
        before = reversed_graph(self.successors)
        for jump in self.jumps:
            block = self.block_of(jump.line)
            if jump.role is Role.RETURN:
                before[RETURNING].append(block)
            elif jump.role is Role.BRANCH and not jump.targets:
                before[ANYWHERE].append(block)
            elif jump.role is Role.CALL and jump.targets:
                before[jump.targets[0]].append(block)
                before[jump.line + 1].append(RETURNING)
        for block in self.blocks if before[ANYWHERE] else ():
            before[block].append(ANYWHERE)
        return dict(before)

    @cached_property
    def lane_skips(self) -> Mapping[int, int]:
        """Where AMDGCN switches lanes on again: the block that switched them off, whose values they kept.

        Long stretches have a branch that says so.
        """
        name = self._listing.op_at
        return {
            on + 1: self.block_of(off)
            for off, on in pairwise(self.mask_changes)
            if not ((name(off) or "").startswith(_ONLY_WIDENS) or (name(on) or "").startswith(_ONLY_NARROWS))
        }

    @cached_property
    def _lane_origins(self) -> Graph:
        skips = self.lane_skips.items()
        return {**self.origins, **{block: [*self.origins.get(block, ()), off] for block, off in skips}}

    @cached_property
    def _mentions(self) -> Mapping[str, Mapping[int, list[_Mention]]]:
        """By register and block, in the order of their effects: a line reads before it writes."""
        found: dict[str, dict[int, list[_Mention]]] = defaultdict(lambda: defaultdict(list))
        for line, _ in self._listing.coded_lines():
            block = self.block_of(line)
            for operand in sorted(self._listing.operands_at(line), key=lambda each: each.is_written):
                replaces = operand.is_written and not operand.is_partial
                mention = _Mention(line, operand.is_read, operand.is_written, replaces)
                for register in operand.registers:
                    found[register][block].append(mention)
                    mention = mention if operand.is_exact else mention._replace(ends_value=False)
        return found

    def writes_reaching(self, line: int, register: str) -> set[int]:
        """SASS and AMDGCN: the lines whose write a read on `line` may see."""
        return {each.line for each in self._follow([line], register, -1) if each.is_written}

    def reads_reached(self, lines: Iterable[int], register: str) -> set[int]:
        """The lines that may read what `lines` leave in the register."""
        return {each.line for each in self._follow(lines, register, 1) if each.is_read}

    def _follow(self, lines: Iterable[int], register: str, step: int) -> set[_Mention]:
        """Backwards or onwards, along every path, up to the first write that replaces the value."""
        origins = self._lane_origins if register[0] in "va" else self.origins
        edges, mentions = origins if step < 0 else reversed_graph(origins), self._mentions.get(register, {})
        pending: list[tuple[int, int | None]] = [(self.block_of(line), line) for line in lines]
        met: set[_Mention] = set()
        entered: set[int] = set()
        while pending:
            block, start = pending.pop()
            for mention in mentions.get(block, [])[::step]:
                if start is None or (mention.line - start) * step > 0:
                    met.add(mention)
                    if mention.ends_value:
                        break
            else:
                pending += [(each, None) for each in edges.get(block, ()) if each not in entered]
                entered.update(edges.get(block, ()))
        return met


def reversed_graph(edges: Graph) -> defaultdict[int, list[int]]:
    reverse = defaultdict(list)
    for block, targets in edges.items():
        for target in targets:
            reverse[target].append(block)
    return reverse


def _in_order(forward: Graph, ranks: Mapping[int, Rank]) -> list[int]:
    """Each block after those that lead to it; where there is a choice, the lowest rank first."""
    waiting = Counter(target for targets in forward.values() for target in targets)
    ready = sorted((ranks[block], block) for block in forward if not waiting[block])
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for target in forward[order[-1]]:
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, (ranks[target], target))
    return order
