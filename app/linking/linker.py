"""Chooses how each pair of a kernel's stages is linked, and remembers the result."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import TypeVar

from app.core.exact_links import EXACT_LINKS, ExactLinks
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, STAGES, Stage
from app.linking.by_location import link_by_location, names_stage, with_call_sites
from app.linking.cells import Cell, Cells, listing_cells, module_cells
from app.linking.inference import Alignment, align, match_ops
from app.linking.relation import Basis, Partition, Relation, line_by_line, unlinked, weakest
from app.linking.sass import SassBridge
from parsers.documents import Frame

T = TypeVar("T")

_IR_SUFFIXES = tuple(f".{stage}" for stage in MLIR_STAGES)
_LISTINGS: tuple[Stage, ...] = ("ptx", "llir", "amdgcn")  # the best evidence for inference comes first


def linker_for(kernel: Kernel) -> "Linker":
    """Exact links can arrive at any time, so only their presence is remembered."""
    found: list[ExactLinks] = kernel.memo("exact links", list)
    if not found and kernel.has("ttgir"):
        exact = EXACT_LINKS.load(kernel.cache, kernel.key)
        if exact and not exact.problem:
            found.append(exact)
    return Linker(kernel, found[0] if found else None)


class Linker:
    def __init__(self, kernel: Kernel, exact: ExactLinks | None) -> None:
        self.kernel = kernel
        self._exact = exact

    @property
    def _sass(self) -> SassBridge:
        return self.kernel.memo("SASS bridge", lambda: SassBridge(self.kernel))

    def sass_bridge(self, *stages: str) -> SassBridge | None:
        """If one of the stages is SASS that links through PTX. Then each line has its own basis."""
        return self._sass if "sass" in stages and not self._sass.problem else None

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        return self.kernel.memo(("links", self._exact is None, key), compute)

    def relation(self, start: Stage, end: Stage) -> Relation:
        if STAGES.index(start) > STAGES.index(end):
            return self.memo((start, end), lambda: self._backward(start, end))
        return self.memo((start, end), lambda: self._forward(start, end))

    def cells(self, stage: Stage) -> Cells:
        """With the locations that the stage's own text holds."""
        return self.kernel.memo(("cells", stage), lambda: self._read_cells(stage))

    def located(self, stage: Stage) -> tuple[Cells, Basis]:
        """With Python call stacks, taken from another stage where this one has none."""
        return self.memo(("located", stage), lambda: self._locate(stage))

    def _read_cells(self, stage: Stage) -> Cells:
        if stage in MLIR_STAGES:
            return module_cells(self.kernel.mlir(stage))
        listing = self.kernel.listing(stage)
        return listing_cells(listing, listing.stack_ids, listing.stacks)

    def _forward(self, start: Stage, end: Stage) -> Relation:
        if start == end:
            return self._siblings(start)
        forward = self.relation(end, start).inverse
        if start == "source" and forward.basis == "location":
            later = self.located(end)[0]
            if later.partition is forward.target:
                return with_call_sites(forward, self.cells(start), later)
        return forward

    def _siblings(self, stage: Stage) -> Relation:
        """Lines with the same call stack."""
        located, basis = self.located(stage)
        if not located.has_locations:
            return unlinked(f"The {stage} stage has no locations.")
        alike = (tuple(numbers) for stack, numbers in located.by_stack.items() if stack)
        edges = {number: cells for cells in alike for number in cells}
        return Relation(basis, located.partition, located.partition, edges)

    def _backward(self, later: Stage, earlier: Stage) -> Relation:
        if later == "sass":
            return self._from_sass(earlier)
        if earlier == "ttgir" and (exact := self._exact_lines(later)):
            edges = {line: (op_line,) for line, op_line in exact.items()}
            return line_by_line("exact", edges, self._line_count(later), self._line_count(earlier))
        if earlier == "llir" and self._exact_lines(later) and self._exact_lines(earlier):
            return link_by_location(self._cells_by_op(later), self._cells_by_op(earlier), earlier)
        if middle := self._stage_between(later, earlier):
            return self.relation(later, middle).then(self.relation(middle, earlier))
        if self._share_locations(later, earlier):
            return self._by_location(later, earlier)
        return self._inferred(later, earlier)

    def _stage_between(self, later: Stage, earlier: Stage) -> Stage | None:
        """The next MLIR stage, whose ops narrow the links, unless going through it would lose locations."""
        between = STAGES[STAGES.index(earlier) + 1 : STAGES.index(later)]
        for stage in (each for each in between if each in MLIR_STAGES and self.kernel.has(each)):
            if self._share_locations(stage, earlier) or not self._share_locations(later, earlier):
                return stage
        return None

    def _share_locations(self, later: Stage, earlier: Stage) -> bool:
        cells = self.cells(later)
        if cells.has_locations and self.cells(earlier).has_locations:
            return True
        return any(names_stage(cell.stack, earlier) for cell in cells.cells.values())

    def _by_location(self, later: Stage, earlier: Stage) -> Relation:
        relation = link_by_location(self.cells(later), self.cells(earlier), earlier)
        return (
            relation if relation.edges else unlinked(f"The {later} and {earlier} stages share no location.")
        )

    def _inferred(self, later: Stage, earlier: Stage) -> Relation:
        if later in MLIR_STAGES:
            return match_ops(self.kernel.mlir(later), self.kernel.mlir(earlier))
        if earlier not in MLIR_STAGES:
            last = self._last_mlir_stage()
            if last is None:
                return unlinked(
                    f"Without locations, {later} and {earlier} are linked through MLIR, which is missing."
                )
            return self.relation(later, last).then(self.relation(earlier, last).inverse)
        guide = self._guide()
        if guide and guide != later and self._share_locations(later, guide):
            relation = link_by_location(self.cells(later), self.located(earlier)[0], earlier)
            if relation.edges:
                return replace(relation, basis="inferred")
        return self._alignment(later, earlier).relation

    def _alignment(self, listing: Stage, stage: Stage) -> Alignment:
        texts = self.kernel.listing(listing), self.kernel.mlir(stage)
        return self.kernel.memo(("alignment", listing, stage), lambda: align(*texts))

    def _guide(self) -> Stage | None:
        return next((stage for stage in _LISTINGS if self.kernel.has(stage)), None)

    def _last_mlir_stage(self) -> Stage | None:
        return next((stage for stage in reversed(MLIR_STAGES) if self.kernel.has(stage)), None)

    def _line_count(self, stage: Stage) -> int:
        return self.kernel.document(stage).line_count

    def _exact_lines(self, stage: Stage) -> Mapping[int, int]:
        return getattr(self._exact, f"{stage}_to_ttgir", {})

    def _cells_by_op(self, stage: Stage) -> Cells:
        """Each instruction is located at the TTGIR line that made it."""
        exact = self._exact_lines(stage)
        ids = [exact.get(line, 0) for line in range(self._line_count(stage) + 1)]
        stacks = [(), *((Frame("", line),) for line in range(1, max(ids) + 1))]
        return listing_cells(self.kernel.listing(stage), ids, stacks)

    def _from_sass(self, earlier: Stage) -> Relation:
        if problem := self._sass.problem:
            has_own = self.kernel.problem("sass") is None and self._share_locations("sass", earlier)
            return self._by_location("sass", earlier) if has_own else unlinked(problem)
        if earlier == "ptx":
            return self._sass.to_ptx()
        onward = self.relation("ptx", earlier)
        return onward if onward.basis == "none" else replace(onward, source=self._sass.carry(onward.source))

    def _locate(self, stage: Stage) -> tuple[Cells, Basis]:
        if stage == "sass" and not self._sass.problem:
            ptx, basis = self.located("ptx")
            return Cells(self._sass.carry(ptx.partition), ptx.cells), basis
        own = self.cells(stage)
        if self._exact_lines(stage) and self.cells("ttgir").has_locations:
            return self._located_by_op(stage), "location"
        if own.has_locations:
            return self._past_ir_files(own, stage), "location"
        last, guide = self._last_mlir_stage(), self._guide()
        if stage == "sass" or last is None:
            return own, "none"
        if stage != last:
            return self._borrowed(stage, last)
        if guide is None or not self.cells(guide).has_locations or self._share_locations(guide, stage):
            return own, "none"
        inferred = self._alignment(guide, stage).stacks
        cells = {line: Cell(inferred.get(line, ()), cell.action) for line, cell in own.cells.items()}
        return Cells(own.partition, cells), "inferred" if inferred else "none"

    def _located_by_op(self, stage: Stage) -> Cells:
        """An instruction whose op is known takes that op's stack, which has lost no frames."""
        own, ops = self.cells(stage), self.located("ttgir")[0].cells
        cell_of, cells = own.partition.cell_of.copy(), dict(own.cells)
        offset = max(cells, default=0)
        for line, op_line in self._exact_lines(stage).items():
            if 0 < line < len(cell_of) and op_line in ops and ops[op_line].stack:
                cell_of[line], cells[offset + op_line] = offset + op_line, ops[op_line]
        return Cells(Partition(cell_of), cells)

    def _borrowed(self, stage: Stage, lender: Stage) -> tuple[Cells, Basis]:
        """Each cell takes the stack of the first op with one that it links to."""
        lent, basis = self.located(lender)
        if basis == "none":
            return self.cells(stage), basis
        relation = self.relation(stage, lender)
        cells = {}
        for number, targets in relation.edges.items():
            linked = (lent.cells[target] for target in targets if target in lent.cells)
            if cell := next((each for each in linked if each.stack), None):
                cells[number] = cell
        return Cells(relation.source, cells), weakest(basis, relation.basis, "location")

    def _past_ir_files(self, own: Cells, stage: Stage) -> Cells:
        """A location in an IR file stands for the location of the op there, if that has one."""
        if not any(
            file.endswith(_IR_SUFFIXES)
            for file in {each.stack[0].file for each in own.cells.values() if each.stack}
        ):
            return own
        cells = dict(own.cells)
        for number, cell in own.cells.items():
            named = next((each for each in MLIR_STAGES if names_stage(cell.stack, each)), None)
            if named:
                usable = self.kernel.has(named) and STAGES.index(named) < STAGES.index(stage)
                stack = self.cells(named).stack_at(cell.stack[0].line) if usable else ()
                cells[number] = Cell(stack, cell.action)
        return Cells(own.partition, cells)
