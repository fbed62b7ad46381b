"""The PTX line of each SASS instruction, and how it is known.

The cubin's line table has no rows for much of what ptxas makes late, such as Hopper's multiplies, spills and
copies of registers. These seem to belong to whichever row came before, so every row is checked by kind.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cached_property
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from app.core.kernel import Kernel
from app.linking.relation import Basis, Column, Partition, Relation, SingleLines, column
from app.linking.sass.kinds import DEFINITE, Kind, kind_of, made_from
from app.linking.sass.pairing import Pairing
from parsers.documents import Listing
from parsers.opcodes import Role

# Below this share of SASS pointing at PTX instructions, the cubin was made from some other PTX text.
_LEAST_AGREEMENT = 0.8


class _Known(IntEnum):
    """From the surest on."""

    NAMED = 0
    COVERED = 1
    PAIRED = 2
    BESIDE = 3
    UNKNOWN = 4


_MEANINGS: tuple[tuple[Basis, str | None], ...] = (
    ("exact", None),
    (
        "location",
        "By location: ptxas's line table puts some of this SASS at a PTX instruction of another kind, or "
        "under another instruction's row. It does so with operands, addresses and expansions.",
    ),
    (
        "inferred",
        "Inferred: ptxas names no PTX line for some of this SASS, so it was paired by kind, shape and order.",
    ),
    (
        "inferred",
        "Inferred: ptxas names no PTX line for some of this SASS, as for a spill, so it goes with the "
        "instruction before it.",
    ),
    ("none", "ptxas names no PTX line for this SASS, and no single PTX instruction accounts for it."),
)


class SassBridge:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._partitions: dict[Partition, Partition] = {}

    @cached_property
    def problem(self) -> str | None:
        """Why SASS cannot be linked through PTX."""
        if problem := self._kernel.problem("sass"):
            return problem
        if not self._named.any():
            return "This SASS names no PTX lines. Only a cubin that was compiled with line information does."
        if not self._kernel.has("ptx"):
            return "SASS is linked through PTX, which this kernel lacks."
        agreeing = np.count_nonzero(self._statement_at[np.minimum(self._named, len(self._statement_at) - 1)])
        if agreeing < _LEAST_AGREEMENT * np.count_nonzero(self._named) or not self._kernel.cubin_fits_ptx:
            return "The cubin was assembled from another PTX text than this one."
        return None

    def to_ptx(self) -> Relation:
        """Its basis is the best that a line can have: `how_known` tells that of each."""
        origins = self._origins[0]
        lines = [line for line in np.flatnonzero(np.bincount(origins)).tolist() if line]
        edges = dict(zip(lines, zip(lines, strict=True), strict=True))
        ptx = SingleLines(self._kernel.ptx().line_count)
        return Relation("exact", Partition(origins), ptx, edges, symmetric=True)

    def carry(self, ptx: Partition) -> Partition:
        """Each line of SASS joins the cell of its PTX line."""
        if ptx not in self._partitions:
            self._partitions[ptx] = Partition(ptx.cell_of[self._statement_at][self._origins[0]])
        return self._partitions[ptx]

    def how_known(self, lines: Iterable[int]) -> tuple[Basis, str | None]:
        """The weakest basis on which these lines link to their PTX, and what that means here."""
        return _MEANINGS[max(map(self._origins[1].__getitem__, lines), default=0)]

    @cached_property
    def _named(self) -> Column:
        """`Sass.ptx_lines`, without a step for each line."""
        sass = self._kernel.sass()
        marks = column(chain((0, 0), *sass.ptx_marks), 2 * len(sass.ptx_marks) + 2)
        named = np.repeat(marks[1::2], np.diff(marks[::2], append=len(self._sass_kinds)))
        named[self._sass_kinds == 0] = named[sass.beyond_marks] = 0
        return named

    @cached_property
    def _sass_kinds(self) -> NDArray[np.int64]:
        return _by_opcode(self._kernel.sass(), lambda name: kind_of("sass", name), 0)

    @cached_property
    def _ptx_kinds(self) -> NDArray[np.int64]:
        """By PTX line: the kinds of SASS that are of its kind, and those that may serve it."""
        ptx = self._kernel.ptx()
        kinds = _by_opcode(ptx, made_from, (0, 0))
        for line, statements in ptx.scan.statements.items():
            for each in statements[1:]:
                kinds[line] |= made_from(each.opcode)
        return kinds

    @cached_property
    def _statement_at(self) -> Column:
        """By PTX line, and one past the last: the line of its instruction, or 0."""
        coded = self._ptx_kinds[:, 0] != 0
        statements = np.append(np.where(coded, np.arange(len(coded)), 0), 0).astype(np.int32)
        # ptxas gives its own prologue the line of the entry, so that goes with the first instruction.
        for function in self._kernel.ptx().functions:
            first = function.line + int(coded[function.line : function.end_line + 1].argmax())
            statements[function.line : first] = first
        return statements

    @cached_property
    def _origins(self) -> tuple[Column, bytes]:
        """By SASS line: its PTX line or 0, and how that is known."""
        sass, ptx = self._kernel.sass(), self._kernel.ptx()
        origins = np.where(self._named <= ptx.line_count, self._named, 0)
        lines = np.flatnonzero(origins)
        named = origins[lines]
        kinds = self._sass_kinds[lines]
        loads = np.flatnonzero(kinds == Kind.SHARED_LOAD)  # some are only padding
        kinds[loads] = [kind_of("sass", sass.opcode_at(line).name) for line in lines[loads].tolist()]
        alike, serves = ((self._ptx_kinds[named, each] & kinds) != 0 for each in (0, 1))
        is_definite, has_row = (kinds & int(DEFINITE)) != 0, np.diff(named, prepend=0) != 0
        # These two are made so late that even a row of their kind above them may be that of another.
        is_late = (kinds == Kind.GROUP_MATRIX) | ((kinds == Kind.MBARRIER_WAIT) & ~has_row)
        is_stray = is_late | (is_definite & ~alike & ~serves)
        known = np.zeros(len(origins), np.uint8)
        known[lines] = np.select(
            [is_stray, alike & (has_row | is_definite), alike | serves | has_row],
            [_Known.UNKNOWN, _Known.NAMED, _Known.COVERED],
            _Known.BESIDE,
        )
        partners = self._routines()
        if is_stray.any():
            strays = defaultdict(list)
            for line, kind in zip(lines[is_stray].tolist(), kinds[is_stray].tolist(), strict=True):
                strays[Kind(kind)].append(line)
            fences = lines[(kinds == Kind.MATRIX_SYNC) & ~is_stray].tolist()
            claimed = set(named[is_definite & ~is_stray].tolist())
            partners |= Pairing(sass, ptx, origins, self._ptx_kinds[:, 0]).partners(strays, fences, claimed)
        origins[lines[is_stray]] = 0
        origins[list(partners)] = list(partners.values())
        known[list(partners)] = [_Known.PAIRED if each else _Known.UNKNOWN for each in partners.values()]
        return origins, known.tobytes()

    def _routines(self) -> dict[int, int]:
        """ptxas's own routines go with their first call, if all their calls come from one place."""
        sass, ptx = self._kernel.sass(), self._kernel.ptx()
        callers = defaultdict(list)
        for call in sass.lines_with(Role.CALL) if sass.routines else ():
            for target in sass.branch_targets(call):
                callers[target].append(int(self._named[call]))
        origins: dict[int, int] = {}
        for routine in sass.routines:
            calls = [line for line in callers[routine.start] if ptx.op_at(line)]
            origin = calls[0] if len({ptx.stack_at(line) for line in calls}) == 1 else 0
            origins |= {line: origin for line in routine if sass.op_names[line]}
        return origins


def _by_opcode(listing: Listing, value: Callable[[str], object], absent: object) -> NDArray[np.int64]:
    """By line number: a value that the line's opcode decides."""
    names = listing.op_names
    numbers: dict[str | None, int] = defaultdict(count().__next__)
    number_at = column(map(numbers.__getitem__, names), len(names))
    return np.array([value(name) if name else absent for name in numbers], np.int64)[number_at]
