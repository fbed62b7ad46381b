"""Questions about PTX, AMDGCN and SASS that several analyses ask."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import compress, count
from typing import Literal

from app.core.kernel import Kernel
from parsers.documents import Listing

_BRANCH = re.compile(r"(bra|BRA|s_branch|s_cbranch)")
_LEAVES = re.compile(r"(ret|exit|EXIT|RET|s_endpgm)\b")
_LABEL = re.compile(r"[.$]?L[\w$.]+")  # not the labels inside inline assembly, which repeat
_TO_LDS = re.compile(r"[^;]*\slds\b")
_DEEPEST_NEST = 8


def assembly_stage(kernel: Kernel) -> Literal["ptx", "amdgcn"] | None:
    return "ptx" if kernel.has("ptx") else "amdgcn" if kernel.has("amdgcn") else None


def lines_where(listing: Listing, wanted: Callable[[str], object]) -> list[tuple[int, str]]:
    """Each line, with its opcode, whose opcode passes the test."""
    opcodes = {opcode for opcode in listing.counts if wanted(opcode)}
    if not opcodes:
        return []
    names = listing.op_names
    return [(line, names[line] or "") for line in compress(count(), map(opcodes.__contains__, names))]


def full_opcode(listing: Listing, line: int, opcode: str) -> str:
    """The opcode as it would be spelt if it told all that the rest of its line does."""
    # AMD's buffer load to LDS says so only after its operands.
    if opcode.startswith("buffer_load_") and _TO_LDS.match(listing.lines[line - 1]):
        return opcode.replace("load_", "load_lds_")
    # ptxas pads asynchronous copies and fences with loads whose predicate is never true.
    if opcode == "LDS" and "@!PT " in listing.lines[line - 1]:
        return "NOP"
    return opcode


def opcode_counts(listing: Listing) -> Counter[str]:
    """By `full_opcode`, and without a call for each of the other lines."""
    counts = Counter(listing.counts)
    for line, opcode in lines_where(listing, lambda name: name.startswith(("buffer_load_", "LDS"))):
        counts[opcode] -= 1
        counts[full_opcode(listing, line, opcode)] += 1
    return counts


def loop_test(listing: Listing) -> Callable[[int], bool]:
    """Tells whether a line can run again after it has run."""
    depth = loop_depth(listing)
    return lambda line: depth(line) > 0


def loop_depth(listing: Listing) -> Callable[[int], int]:
    """Tells how many loops lie around a line.

    A backward jump alone does not make a loop: ptxas moves cold blocks to the end, and they jump back.
    """
    jumps = lines_where(listing, lambda opcode: _BRANCH.match(opcode) or _LEAVES.match(opcode))
    starts = sorted({0, *listing.labels.values(), *(line + 1 for line, _ in jumps)})

    def block_of(line: int) -> int:
        return bisect_right(starts, line) - 1

    after = {block: [block + 1] for block in range(len(starts) - 1)}
    for line, opcode in jumps:
        targets = [listing.labels.get(name) for name in _LABEL.findall(listing.lines[line - 1])]
        successors = [block_of(target) for target in targets if target]
        if _may_fall_through(listing, line, opcode):
            successors.append(block_of(line) + 1)
        after[block_of(line)] = successors
    depths = _depths(after)
    return lambda line: depths[block_of(line)]


def _may_fall_through(listing: Listing, line: int, opcode: str) -> bool:
    if opcode.startswith("s_"):
        return opcode.startswith("s_cbranch")
    return any(each.predicate or len(each.operands) > 1 for each in listing.instructions_at(line))


def _depths(after: Mapping[int, list[int]]) -> Counter[int]:
    """What is still a cycle once a loop has lost the jumps back to its entries is a loop inside it."""
    before = _predecessors(after)
    depths: Counter[int] = Counter()
    graphs = [after]
    for _ in range(_DEEPEST_NEST):
        cycles = [(graph, cycle) for graph in graphs for cycle in _cycles(graph)]
        graphs = []
        for graph, cycle in cycles:
            depths.update(cycle)
            entries = {block for block in cycle if not cycle.issuperset(before[block])} or {min(cycle)}
            inner = cycle - entries
            graphs.append({block: [each for each in graph[block] if each in inner] for block in inner})
    return depths


def _cycles(after: Mapping[int, list[int]]) -> Iterator[set[int]]:
    before = _predecessors(after)
    looped: set[int] = set()
    for block, successors in after.items():
        if block not in looped and any(successor <= block for successor in successors):
            cycle = _reached(successors, after) & _reached([block], before)
            if cycle:
                looped |= cycle
                yield cycle


def _predecessors(after: Mapping[int, list[int]]) -> dict[int, list[int]]:
    before = defaultdict(list)
    for block, successors in after.items():
        for successor in successors:
            before[successor].append(block)
    return before


def _reached(starts: Iterable[int], edges: Mapping[int, list[int]]) -> set[int]:
    reached, pending = set(starts), list(starts)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - reached
        reached |= fresh
        pending.extend(fresh)
    return reached


class ByLocation:
    """Some lines of a listing, to be found from the location of the op that made them."""

    def __init__(self, listing: Listing, lines: Iterable[int]) -> None:
        self.lines = list(lines)
        self._by_frame: dict[object, list[int]] = defaultdict(list)
        for line in self.lines:
            if stack := listing.stack_at(line):
                self._by_frame[stack[0]].append(line)

    @property
    def has_locations(self) -> bool:
        return bool(self._by_frame)

    def at(self, stack: tuple[object, ...]) -> list[int]:
        return self._by_frame.get(stack[0], []) if stack else []
