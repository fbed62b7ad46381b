"""Finds a listing's loops, and the order that its basic blocks had before LLVM laid them out."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from app.linking.roles import Role, role_in
from parsers.documents import Listing

# $L__BB0_4    .LBB0_4    // %bb.4:
_NUMBERED = re.compile(r"(?:(?:\$L__|\.?L)BB\d++_|(?://|;) %bb\.)(\d{1,9})\b")
_DEAD_ENDS = ("trap", "unreachable")
_MOST_LOOPS = 500  # each costs a walk over its blocks

Graph = Mapping[int, Sequence[int]]  # a block is known by its first line
Rank = tuple[int, ...]


class Blocks:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._block_of, self._successors = _blocks(listing)
        self._back_edges = set(_back_edges(self._successors))

    def loop_depths(self) -> list[int]:
        """By line number: how many loops an instruction is in."""
        predecessors, latches = defaultdict(list), defaultdict(list)
        for block, targets in self._successors.items():
            for target in targets:
                predecessors[target].append(block)
        for latch, header in sorted(self._back_edges):
            latches[header].append(latch)
        depths: Counter[int] = Counter()
        for header in list(latches)[:_MOST_LOOPS]:
            body, pending = {header}, latches[header]
            while pending:
                if (block := pending.pop()) not in body:
                    body.add(block)
                    pending += predecessors[block]
            depths.update(body)
        return [depths[block] for block in self._block_of]

    def places(self) -> list[int]:
        """By line number: its block's place. Blocks go by number, but after all that jump to them."""
        forward = {
            block: [target for target in targets if (block, target) not in self._back_edges]
            for block, targets in self._successors.items()
        }
        numbers = self._numbers()
        # A block that LLVM added has a high number, and must not hold up the blocks that it leads to.
        least = dict(numbers)
        failing = {self._block_of[line] for line, name in self._listing.coded_lines() if name in _DEAD_ENDS}
        for block in reversed(_in_order(forward, numbers)):
            least[block] = min([least[block], *(least[target] for target in forward[block])])
            if forward[block] and failing.issuperset(forward[block]):
                failing.add(block)
        # A failed assertion comes as soon as it can.
        ranks = {block: () if block in failing else least[block] + numbers[block] for block in forward}
        places = {block: place for place, block in enumerate(_in_order(forward, ranks))}
        return [places[block] for block in self._block_of]

    def _numbers(self) -> dict[int, Rank]:
        """Each block's function, and the number that it kept when it was moved."""
        starts = {function.line for function in self._listing.functions}
        numbers: dict[int, Rank] = {0: (0, 0)}
        function = number = 0
        for line, text in enumerate(self._listing.lines, 1):
            if line in starts:
                function, number = line, 0
            elif numbered := _NUMBERED.match(text):
                number = int(numbered[1])
            numbers[self._block_of[line]] = function, number
        return numbers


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


def _blocks(listing: Listing) -> tuple[list[int], Graph]:
    """Each line's block, and where control can go from each block."""
    # Inline assembly reuses its labels, so only the compiler's own tell of a loop.
    labels = {
        name: line
        for name, line in listing.labels.items()
        if listing.language != "ptx" or _NUMBERED.match(name)
    }
    starts = {*labels.values(), *(function.line for function in listing.functions)}
    jumps, stops = [], set()
    for each in listing.instructions:
        role = role_in(listing.language, each.opcode, "")
        names = (operand.removeprefix("label %") for operand in each.operands if role is Role.BRANCH)
        targets = [labels[name] for name in names if name in labels]
        jumps += [(each.line, target) for target in targets]
        if targets or role is Role.RETURN or each.opcode in _DEAD_ENDS:
            starts.add(each.line + 1)
            if not each.predicate and "cbranch" not in each.opcode:
                stops.add(each.line + 1)
    block_of = [0]
    for line in range(1, listing.line_count + 1):
        block_of.append(line if line in starts else block_of[-1])
    blocks = sorted(set(block_of))
    successors = {
        block: [] if following is None or following in stops else [following]
        for block, following in zip_longest(blocks, blocks[1:])
    }
    for origin, target in jumps:
        successors[block_of[origin]].append(target)
    return block_of, successors


def _back_edges(successors: Graph) -> Iterator[tuple[int, int]]:
    """The jumps to a block that a depth-first walk has entered and not yet left."""
    is_open: dict[int, bool] = {}
    for root in successors:
        path = [] if root in is_open else [(root, iter(successors[root]))]
        is_open.setdefault(root, True)
        while path:
            block, targets = path[-1]
            target = next(targets, None)
            if target is None:
                is_open[block] = False
                path.pop()
            elif target not in is_open:
                is_open[target] = True
                path.append((target, iter(successors[target])))
            elif is_open[target]:
                yield block, target
