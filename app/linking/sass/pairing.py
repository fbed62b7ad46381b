"""Finds the PTX of SASS instructions that have no row in the line table, by kind, shape and order."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.linking.relation import Column
from app.linking.sass.kinds import Kind, kind_of
from parsers.documents import Listing
from parsers.opcodes import Role
from parsers.ptx import Ptx
from parsers.sass import Sass

# HGMMA.64x32x16.F32    wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16
_SHAPE = re.compile(r"(\d{1,3})[xn](\d{1,3})[xk](\d{1,3})")
# To close a group whose last multiply is elsewhere, ptxas adds one of nothing.
_EMPTY_MULTIPLY = "gdesc[URZ]"
_AROUND_MULTIPLIES = (Kind.MATRIX_SYNC, Kind.MATRIX_WAIT)


class Pairing:
    def __init__(self, sass: Sass, ptx: Ptx, named: Column, ptx_kinds: NDArray[np.int64]) -> None:
        """`named` is each SASS line's PTX line by the table, and `ptx_kinds` the kinds on each PTX line."""
        self._sass, self._ptx, self._named, self._ptx_kinds = sass, ptx, named, ptx_kinds

    def partners(
        self, strays: Mapping[Kind, Sequence[int]], fences: Sequence[int], claimed: Collection[int]
    ) -> dict[int, int]:
        """The PTX line of each stray that has one. `fences` are the WARPGROUP.ARRIVE whose lines hold."""
        multiplies = self._multiplies(strays.get(Kind.GROUP_MATRIX, ()), fences)
        found = dict(multiplies)
        for kind, lines in strays.items():
            if kind in _AROUND_MULTIPLIES and multiplies:
                found |= self._beside(multiplies, lines, kind)
            elif kind is Kind.MBARRIER_WAIT:
                found |= self._waits(lines, claimed)
            elif kind is not Kind.GROUP_MATRIX:
                found |= self._in_order(lines, kind, claimed)
        return found

    def _of_kind(self, kind: Kind) -> list[int]:
        return list(np.flatnonzero(self._ptx_kinds & int(kind)).tolist())

    def _by_shape(self, kind: Kind) -> Mapping[Hashable, list[int]]:
        lines = defaultdict(list)
        for line in self._of_kind(kind):
            lines[_shape(self._ptx, line, kind)].append(line)
        return lines

    def _multiplies(self, lines: Sequence[int], fences: Sequence[int]) -> dict[int, int]:
        """They keep their order after the fence that opens their group, wherever ptxas moves or copies it."""
        by_shape = self._by_shape(Kind.GROUP_MATRIX) if lines else {}
        opening, found, start, last = set(fences), {}, 0, 0
        for line in sorted([*lines, *fences]):
            if line in opening:
                start = int(self._named[line])
            elif _EMPTY_MULTIPLY in self._sass.lines[line - 1]:
                found[line] = last
            else:
                alike = by_shape.get(_shape(self._sass, line, Kind.GROUP_MATRIX), [])
                if (at := bisect_left(alike, start)) < len(alike):
                    found[line] = last = alike[at]
                    start = last + 1
        return {line: partner for line, partner in found.items() if partner}

    def _beside(self, multiplies: Mapping[int, int], lines: Sequence[int], kind: Kind) -> dict[int, int]:
        """A fence goes with the next multiply, and a wait with the last: as its group's, or as ptxas's."""
        ours, theirs = list(multiplies), self._of_kind(kind | Kind.GROUP_MATRIX)
        step, found = 1 if kind is Kind.MATRIX_WAIT else -1, {}
        for line in lines:
            if 0 <= (at := bisect_left(ours, line) - (step > 0)) < len(ours):
                multiply = multiplies[ours[at]]
                beside = theirs[min(max(bisect_left(theirs, multiply) + step, 0), len(theirs) - 1)]
                found[line] = beside if self._ptx_kinds[beside] & int(kind) else multiply
        return found

    def _waits(self, lines: Sequence[int], claimed: Collection[int]) -> dict[int, int]:
        """ptxas tries a barrier object once in place, and then jumps to a loop, whose branch has its line."""
        waits, found = self._of_kind(Kind.MBARRIER_WAIT), {}
        for line in lines:
            branch = self._next_branch(line)
            targets = self._sass.branch_targets(branch) if branch else ()
            back = self._next_branch(targets[0]) if targets else 0
            is_loop = back and any(targets[0] <= each < back for each in self._sass.branch_targets(back))
            if is_loop and (before := bisect_right(waits, self._named[back])):
                found[line] = waits[before - 1]
        left = [line for line in lines if line not in found]
        return found | self._in_order(left, Kind.MBARRIER_WAIT, {*claimed, *found.values()})

    def _next_branch(self, line: int) -> int:
        at = bisect_right(self._branches, line)
        return self._branches[at] if at < len(self._branches) else 0

    @cached_property
    def _branches(self) -> list[int]:
        return self._sass.lines_with(Role.BRANCH)

    def _in_order(self, lines: Sequence[int], kind: Kind, claimed: Collection[int]) -> dict[int, int]:
        """One for one with those of their shape that have no SASS yet, or else all with the only one."""
        ours, theirs = defaultdict(list), self._by_shape(kind)
        found: dict[int, int] = {}
        for line in lines:
            ours[_shape(self._sass, line, kind)].append(line)
        for shape, strays in ours.items():
            alike = theirs.get(shape, [])
            free = alike * len(strays) if len(alike) == 1 else [each for each in alike if each not in claimed]
            if len(free) == len(strays):
                found.update(zip(strays, free, strict=True))
        return found


def _shape(listing: Listing, line: int, kind: Kind) -> Hashable:
    """Of a warp group's multiply, or else the bits of an access."""
    if kind is not Kind.GROUP_MATRIX:
        return listing.opcode_at(line).bits
    names = [listing.op_names[line] or ""]
    if kind_of(listing.language, names[0]) is not kind:
        names = [each.opcode for each in listing.instructions_at(line)]
    return next((shape.groups() for shape in map(_SHAPE.search, names) if shape), None)
