"""SASS links through PTX: the disassembler names the PTX line of each instruction."""

from functools import cached_property

import numpy as np

from app.core.kernel import Kernel
from app.linking.relation import Column, Partition, Relation, SingleLines, column

# Below this share of SASS pointing at PTX instructions, the cubin was made from some other PTX text.
_LEAST_AGREEMENT = 0.8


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
        agreeing = np.count_nonzero(self._statements)
        if agreeing < _LEAST_AGREEMENT * np.count_nonzero(self._named) or not self._kernel.cubin_fits_ptx:
            return "The cubin was assembled from another PTX text than this one."
        return None

    def to_ptx(self) -> Relation:
        line_count = self._kernel.ptx().line_count
        named = np.where(self._named <= line_count, self._named, 0)
        lines = [line for line in np.flatnonzero(np.bincount(named)).tolist() if line]
        edges = dict(zip(lines, zip(lines, strict=True), strict=True))
        return Relation("exact", Partition(named), SingleLines(line_count), edges, symmetric=True)

    def carry(self, ptx: Partition) -> Partition:
        """Each line of SASS joins the cell of its PTX line."""
        if ptx not in self._partitions:
            self._partitions[ptx] = Partition(ptx.cell_of[self._statements])
        return self._partitions[ptx]

    @cached_property
    def _named(self) -> Column:
        ptx_lines = self._kernel.sass().ptx_lines
        return column(ptx_lines, len(ptx_lines))

    @cached_property
    def _statements(self) -> Column:
        """By SASS line: the line of its PTX instruction, or 0."""
        ptx = self._kernel.ptx()
        coded = np.fromiter(map(bool, ptx.op_names), bool, ptx.line_count + 1)
        statements = np.append(np.where(coded, np.arange(len(coded)), 0), 0).astype(np.int32)
        # ptxas gives its own prologue the line of the entry, so that goes with the first instruction.
        for function in ptx.functions:
            first = function.line + int(coded[function.line : function.end_line + 1].argmax())
            statements[function.line : first] = first
        return statements[np.minimum(self._named, len(coded))]
