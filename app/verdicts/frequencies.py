"""How often each basic block of the PTX or AMDGCN runs, from how often the ops of the TTGIR do.

A loop of the assembly is a loop of the IR, which LLVM may have unrolled, or a part of a library function.
"""

import math
import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from app.analysis.accesses import accesses_by_op, laid_out
from app.analysis.ir import own_ops, trip_count
from app.analysis.partitions import partitions_around
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.layouts.values import layout_of
from app.verdicts.census import Census, Runs
from parsers.documents import Frame, Listing, Stack
from parsers.flow import reversed_graph
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop, reachable
from parsers.opcodes import Role

_STEP = re.compile(r",\s*-?(\d{1,9}|0x[0-9a-f]{1,8})\s*;?\s*$")
_MOST_COPIES = 64
_SPIN_INSTRUCTIONS = 4  # a loop this short only waits for a barrier


class Frequency(NamedTuple):
    runs: Runs  # by one block of threads
    warps: int
    loop: Op | None = None


class Frequencies:
    def __init__(self, kernel: Kernel, listing: Listing, census: Census, warps: int) -> None:
        self._kernel, self._listing, self._census, self._warps = kernel, listing, census, warps
        self._flow = flow = listing.flow
        self.lines: dict[int, list[int]] = defaultdict(list)  # by basic block
        for line, _ in listing.coded_lines():
            self.lines[flow.block_of(line)].append(line)
        # The code of IR that has no locations is located at the lines of that IR.
        self._own_file = next((each for each in listing.files if each.endswith(".ttgir")), None)
        self._ops: dict[Frame, list[Op]] = defaultdict(list)
        for op in census.evaluator.flow.ops:
            for frame in self._stack_of(op):
                self._ops[frame].append(op)
        self._matched = self._match_loops()
        found = set(self._matched.values())
        # Only a loop with constant bounds can have been unrolled fully.
        missed = (loop for loop in self._loops if loop not in found and census.passes(loop).most)
        self.is_sure = all(trip_count(loop) is not None for loop in missed)

    def _stack_of(self, op: Op) -> Stack:
        return op.stack or ((Frame(self._own_file, op.line),) if self._own_file else ())

    def _is_at(self, line: int, loop: Op) -> bool:
        """Whether an instruction is of the line that holds a loop's `for`."""
        own, theirs = self._listing.stack_at(line), self._stack_of(loop)
        return bool(own and theirs) and own[0][:2] == theirs[0][:2]

    def ops_at(self, line: int) -> list[Op]:
        """Those with the location of an instruction. Of a helper's ops, those from the same call."""
        stack = self._listing.stack_at(line)
        ops = self._ops.get(stack[0]) or self._ops.get(Frame(*stack[0][:2]), []) if stack else []
        return [op for op in ops if op.stack == stack] or ops

    @cached_property
    def _loops(self) -> list[Op]:
        return [op for op in self._census.evaluator.flow.ops if op.has("loop")]

    def _match_loops(self) -> dict[int, Op]:
        """By header. The jump back has the location of its `for`. Loops of one line go by their order."""
        bodies = self._flow.loops
        headers = [at for at in sorted(bodies) if len(self._lines_of(bodies[at])) > _SPIN_INSTRUCTIONS]
        if not self._ops or len(self._listing.stacks) <= 1:
            return dict(zip(headers, self._loops, strict=True)) if len(headers) == len(self._loops) else {}
        claims: dict[tuple[Op, ...], list[int]] = defaultdict(list)
        for header in headers:
            if loops := self._loops_at(header):
                claims[loops].append(header)
        found = {
            header: loops[at * len(loops) // len(claimants)]
            for loops, claimants in claims.items()
            for at, header in enumerate(claimants)
        }
        # A loop that the compiler made, or rotated, goes by the ops in it. The largest chooses first.
        for header in sorted(headers, key=lambda at: -len(self._lines_of(self._own_blocks[at]))):
            lines = self._lines_of(self._own_blocks[header]) if header not in found else []
            votes = Counter(enclosing_loop(op) for line in lines for op in self.ops_at(line)[-1:])
            for loop, _ in votes.most_common(1):
                if loop and loop not in found.values() and trip_count(loop) is None:
                    found[header] = loop
        return found

    def _loops_at(self, header: int) -> tuple[Op, ...]:
        own, successors = self._own_blocks[header], self._flow.successors
        body = self._flow.loops[header]
        ends = [at for at in own if header in successors[at] or not body.issuperset(successors[at])]
        for line in (self.lines[at][-1] for at in sorted(ends, reverse=True) if self.lines[at]):
            stack = self._listing.stack_at(line)
            loops = [op for op in self._loops if self._is_at(line, op)]
            if loops := [op for op in loops if op.stack[1:] == stack[1:]] or loops:
                return tuple(loops)
        return ()

    @cached_property
    def _own_blocks(self) -> dict[int, set[int]]:
        loops = self._flow.loops
        return {
            header: body.difference(*(loops[inner] for inner in body & loops.keys() if inner != header))
            for header, body in loops.items()
        }

    def _lines_of(self, blocks: set[int]) -> list[int]:
        return [line for block in blocks for line in self.lines[block]]

    def _passes(self) -> dict[int, Runs]:
        """By header. Of an unrolled loop and the one for its remainder, each gets its own passes."""
        versions: dict[Op, list[tuple[int, int]]] = defaultdict(list)
        for header, loop in self._matched.items():
            versions[loop].append((self._copies(header, loop), header))
        found = {}
        for loop, each in versions.items():
            passes, entries = self._census.passes(loop), self._census.runs.get(loop, Runs()).most
            left = passes.most / (entries or 1)
            for copies, header in sorted(each, key=lambda pair: (-pair[0], pair[1])):
                is_last = copies == min(each)[0]
                turns = left / copies if is_last else left // copies
                found[header] = Runs(turns * entries, passes.doubtful)
                left -= turns * copies
        return found

    def _copies(self, header: int, loop: Op) -> int:
        """How many passes of the IR's loop one of the assembly's does: by its accesses, or by its counter."""
        listing, lines = self._listing, self._lines_of(self._own_blocks[header])
        opcodes = [listing.opcode_at(line) for line in lines]
        if expected := self._accesses(loop):
            ratio = sum(each.direction is not None for each in opcodes) / expected
            return max(1, min(round(ratio) if ratio > 1.8 else 1, _MOST_COPIES))
        step = next((each.constant for each in loop.operands_as("step")), None)
        counters = (
            _STEP.search(listing.lines[line - 1])
            for line, opcode in zip(lines, opcodes, strict=True)
            if opcode.role is Role.ADD and self._is_at(line, loop)
        )
        sizes = (int(found[1], 16 if "x" in found[1] else 10) for found in counters if found)
        copies = (size // abs(int(step)) if step and not size % step else size for size in sizes)
        return min((each for each in copies if 0 < each <= _MOST_COPIES), default=1)

    def _accesses(self, loop: Op) -> float:
        """The global accesses that a thread makes in one pass, with those of the loops unrolled into it."""
        sites, count = self._census.evaluator.flow.sites, 0.0
        inner = [op for op in own_ops(loop) if op.has("loop") and op not in self._matched.values()]
        for op in own_ops(loop):
            site, bits = sites.get(op), op in sites and accesses_by_op(self._kernel)[op].width_bits
            if site and bits and site.form != "descriptor":
                try:
                    held = (
                        layout_of(self._kernel, laid_out(site).type).linear.distinct_registers
                        if site.shape
                        else 1
                    )
                except UserError:
                    return 0
                count += math.ceil(held * site.element_bytes * 8 / bits)
        passes = self._census.passes
        return count + sum(self._accesses(op) * passes(op).most / (passes(loop).most or 1) for op in inner)

    def _cold(self) -> set[int]:
        """What only leads to or from a failed assertion, or a library function's path for huge arguments."""
        flow, listing = self._flow, self._listing
        stack = (Role.LOCAL_LOAD, Role.LOCAL_STORE) if listing.language == "ptx" else ()
        rare = [
            line for line in listing.lines_with(Role.CALL) if re.search("assert|slowpath", self._callee(line))
        ]
        starts = [flow.block_of(each.line) for each in listing.functions]
        ends = {flow.block_of(line) for line in listing.lines_with(Role.RETURN, Role.EXIT)}
        before = reversed_graph(flow.successors)
        for roles in ((Role.TRAP, *stack), (Role.TRAP,)):
            seeds = {flow.block_of(line) for line in (*rare, *listing.lines_with(*roles))}
            onward = set(reachable(starts, lambda at: set(flow.successors[at]) - seeds))  # noqa: B023
            warm = onward.intersection(reachable(ends - seeds, lambda at: set(before[at]) - seeds))  # noqa: B023
            if warm.issuperset((*starts[:1], *self._matched)):
                return set(flow.blocks) - warm
        return set()

    def _callee(self, line: int) -> str:
        return " ".join(operand for each in self._listing.instructions_at(line) for operand in each.operands)

    def by_block(self) -> dict[int, Frequency]:
        listing, passes, cold = self._listing, self._passes(), self._cold()
        around = {
            block: header
            for header in sorted(passes, key=lambda at: -len(self._flow.loops[at]))
            for block in self._flow.loops[header]
        }
        everyone = Runs(self._census.launch.program_count)
        found: dict[int, Frequency] = {}
        calls = [(self._callee(line), self._flow.block_of(line)) for line in listing.lines_with(Role.CALL)]
        # The kernel first, and then what it calls.
        for function in sorted(listing.functions, key=lambda each: (not each.is_entry, -each.line)):
            callers = [
                found[at].runs.most for name, at in calls if function.name in name.split() and at in found
            ]
            entered = everyone if function.is_entry or listing.language != "ptx" else Runs(sum(callers))
            for block, lines in self.lines.items():
                if lines and function.line <= lines[0] <= function.end_line and block not in cold:
                    loop = self._matched.get(around.get(block, -1))
                    runs = passes[around[block]] if loop else entered
                    found[block] = self._frequency(lines, runs, loop)
        return found

    def _frequency(self, lines: list[int], runs: Runs, loop: Op | None) -> Frequency:
        """Code in a branch runs as often as most of its ops do."""
        census = self._census
        whole = census.passes(loop).most if loop else runs.most
        sample = lines[:: len(lines) // 8 + 1]
        ops = [
            max(each, key=lambda op: census.runs.get(op, Runs())) for each in map(self.ops_at, sample) if each
        ]
        ops = [op for op in ops if not op.parent or not op.parent.has("combines")]
        ops.sort(key=lambda op: census.runs.get(op, Runs()))
        middle = ops[len(ops) // 2] if ops else None
        own = census.runs.get(middle, Runs()) if middle else None
        if own and middle and (own.most < whole or enclosing_loop(middle) is loop):
            runs = Runs(runs.most * min(1, own.most / (whole or 1)), own.doubtful)
        return Frequency(runs, self._warps_of(loop or middle), loop)

    def _warps_of(self, op: Op | None) -> int:
        if op is None or not any(each.has("partition") for each in op.ancestors()):
            return self._warps
        partitions, own = partitions_around(self._kernel, op)
        return (partitions[own].warps if own is not None else None) or self._warps
