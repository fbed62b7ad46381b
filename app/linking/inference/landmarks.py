"""Aligns loads, stores, atomics, dots and calls with their ops, by kind, size and order.

These have side effects or are inline assembly, so in PTX they keep the order of their ops.
"""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from app.linking.emission import TYPICAL, likelihood
from app.linking.inference.ops import Shares, Site
from app.linking.inference.steps import Step
from parsers.documents import Stack
from parsers.mlir import Op
from parsers.opcodes import Role

_ROLES = (
    Role.LOAD,
    Role.STORE,
    Role.ATOMIC,
    Role.COPY,
    Role.MATRIX,
    Role.COMMIT,
    Role.WAIT,
    Role.MATRIX_WAIT,
    Role.CALL,
)
_UNSIZED, _WRONG_SIZE, _SKIP_OP, _SKIP_RUN, _SPLIT = 1, 6, 8, 9, 1
_MOST_STATES = 200_000

State = tuple[int, int]  # how many instructions, and how many ops, are dealt with


@dataclass(frozen=True)
class _Expected:
    line: int
    role: Role
    sizes: Collection[int]  # empty when not known
    loop_depth: int
    is_optional: bool


def pin_landmarks(steps: Sequence[Step], sites: Sequence[Site], shares: Shares) -> dict[int, int]:
    """For indexes into `steps`: the line of the op."""
    return _pin(steps, [index for index, step in enumerate(steps) if step.role in _ROLES], sites, shares)


def pin_scheduled_landmarks(
    steps: Sequence[Step], sites: Sequence[Site], shares: Shares, stacks: Sequence[Stack]
) -> dict[int, int]:
    """AMD's scheduler mixes the kinds, so each is aligned by itself. What it reordered is left unpinned."""
    kinds = defaultdict(list)
    for index, step in enumerate(steps):
        if step.role in _ROLES:
            kinds[step.role, step.opcode.startswith("buffer_")].append(index)
    blocks = list(accumulate(step.role is Role.BRANCH for step in steps))
    pins: dict[int, int] = {}
    for (_, is_buffer), indexes in kinds.items():
        alike = [site for site in sites if ("buffer_" in site.op.kind) == is_buffer]
        found = _pin(steps, indexes, alike, shares, scalar_unit=True)
        for _, together in groupby(indexes, blocks.__getitem__):
            inside = [index for index in together if index in found]
            lines = [frames[-1].line for index in inside if (frames := stacks[steps[index].stack_id])]
            if lines == sorted(lines):
                pins |= {index: found[index] for index in inside}
    return pins


def _pin(
    steps: Sequence[Step], left: list[int], sites: Sequence[Site], shares: Shares, scalar_unit: bool = False
) -> dict[int, int]:
    """With a scalar unit, the load of a single value need not be a landmark."""
    present, everywhere = {steps[index].role for index in left}, {step.role for step in steps}
    expected = [
        _Expected(
            site.op.line,
            role,
            _sizes(site.op, role, shares),
            site.loop_depth,
            scalar_unit and _loads_one(site.op),
        )
        for site in sites
        for role in _ROLES
        if role in present and not site.is_end and likelihood(site.op.kind, role, everywhere) == TYPICAL
    ]
    # Where an op was optimized away, either of two may be the one that is left. Then the two ways differ.
    forward, backward = _align(steps, left, expected), _align(steps, left[::-1], expected[::-1])
    return {index: line for index, line in forward.items() if backward.get(index) == line}


def _align(steps: Sequence[Step], left: Sequence[int], expected: Sequence[_Expected]) -> dict[int, int]:
    pins: dict[int, int] = {}
    # Whole regions can move, as warp-specialized partitions do, so what is left gets another turn.
    for _ in range(3):
        found = _Aligner([steps[index] for index in left], expected).run()
        pins |= {left[index]: line for index, line in found.items()}
        used = set(found.values())
        left = [index for index in left if index not in pins]
        expected = [each for each in expected if each.line not in used]
    return pins


def companions(steps: Sequence[Step], pins: Mapping[int, int]) -> dict[int, int]:
    """A load's inline PTX also clears its registers before it, and fills masked ones after it."""
    found = {}
    for index, line in pins.items():
        registers = set(steps[index].instruction.results)
        for direction in (-1, 1) if steps[index].role in (Role.LOAD, Role.ATOMIC) else ():
            at = index + direction
            while 0 <= at < len(steps) and steps[at].role is Role.MOVE:
                if registers.isdisjoint(steps[at].instruction.results):
                    break
                found[at] = line
                at += direction
    return found


def _loads_one(op: Op) -> bool:
    return op.has("load") and op.result is not None and not op.result.type.shape


def _sizes(op: Op, role: Role, shares: Shares) -> set[int]:
    """What `Step.size` may add up to over the op's instructions."""
    if role is Role.MATRIX:
        if op.result is None or not op.operands or not op.operands[0].type.shape:
            return set()
        return {share * op.operands[0].type.shape[-1] for share in shares.of(op.result.type)}
    # AMD's buffer ops take a scalar base, and only their values have the tensor's shape.
    for tensor in (value.type for value in (*op.operands[:1], *op.results)):
        element = tensor.pointee or tensor.scalar
        if element.kind == "scalar" and element.bits and (tensor.kind == "tensor" or op.kind[:3] == "tt."):
            return {share * max(1, element.bits // 8) for share in shares.of(tensor)}
    return set()


def _run_key(step: Step) -> tuple[Role, int, int]:
    return step.role, step.stack_id, step.loop_depth


class _Aligner:
    """The cheapest path through both sequences, on which each op takes some neighbouring instructions."""

    def __init__(self, steps: Sequence[Step], expected: Sequence[_Expected]) -> None:
        self._steps, self._expected = steps, expected
        self._sizes = [step.size for step in steps]
        self._totals = [0, *accumulate(size or 0 for size in self._sizes)]
        self._run_ends = [len(steps)] * len(steps)
        for index in range(len(steps) - 2, -1, -1):
            this, following = steps[index], steps[index + 1]
            same = _run_key(this) == _run_key(following)
            self._run_ends[index] = self._run_ends[index + 1] if same else index + 1

    def run(self) -> dict[int, int]:
        goal = len(self._steps), len(self._expected)
        came_from: dict[State, State] = {}
        queue: list[tuple[int, State, State]] = [(0, (0, 0), (0, 0))]
        while queue and goal not in came_from and len(came_from) < _MOST_STATES:
            cost, state, before = heapq.heappop(queue)
            if state not in came_from:
                came_from[state] = before
                for extra, after in self._moves(*state):
                    heapq.heappush(queue, (cost + extra, after, state))
        pins: dict[int, int] = {}
        state = goal if goal in came_from else (0, 0)
        while state != (0, 0):
            before = came_from[state]
            if before[1] < state[1]:
                pins |= dict.fromkeys(range(before[0], state[0]), self._expected[before[1]].line)
            state = before
        return pins

    def _moves(self, at: int, op: int) -> Iterator[tuple[int, State]]:
        if op < len(self._expected):
            yield 0 if self._expected[op].is_optional else _SKIP_OP, (at, op + 1)
        if at == len(self._steps):
            return
        end = self._run_ends[at]
        yield _SKIP_RUN, (end, op)
        if op == len(self._expected) or self._expected[op].role is not self._steps[at].role:
            return
        if self._steps[at].loop_depth > self._expected[op].loop_depth:
            return  # LLVM may have unrolled a loop, but it moves no landmark into one
        wanted = self._expected[op].sizes
        if not wanted or self._sizes[at] is None:
            yield _UNSIZED, (end, op + 1)
            yield _UNSIZED + _SPLIT, (at + 1, op + 1)
            return
        yield _WRONG_SIZE, (end, op + 1)
        for size in wanted:
            stop = bisect_left(self._totals, self._totals[at] + size, at, end)
            if self._totals[stop] - self._totals[at] == size:
                yield _SPLIT * (stop < end), (stop, op + 1)
