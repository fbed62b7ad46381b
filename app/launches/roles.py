"""What each argument is for, read from how its value flows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from app.evaluation.addresses import Evaluator, Site
from app.evaluation.addresses.operations import axis_of
from app.evaluation.addresses.windows import window_parts
from parsers.mlir import Op, Value
from parsers.mlir.regions import control_values

# "grid" bounds the programs' indices, "tile" a tile's, and "loop" a loop's.
ScalarRole: TypeAlias = Literal["loop", "tile", "grid", "divisor", "address"]
_PRECEDENCE: tuple[ScalarRole, ...] = ("loop", "tile", "grid", "divisor", "address")


@dataclass(frozen=True, slots=True)
class Traits:
    """What a value depends on."""

    axes: frozenset[int] = frozenset()
    arguments: frozenset[int] = frozenset()
    loaded_from: frozenset[int] = frozenset()
    lanes: int = 0  # the longest range
    looped: bool = False

    def __or__(self, other: "Traits") -> "Traits":
        if other is NOTHING or other is self:
            return self
        return Traits(
            self.axes | other.axes,
            self.arguments | other.arguments,
            self.loaded_from | other.loaded_from,
            max(self.lanes, other.lanes),
            self.looped or other.looped,
        )

    @property
    def varies(self) -> bool:
        return bool(self.axes or self.lanes or self.looped)


NOTHING = Traits()


class Roles:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._flow = evaluator.flow
        self._present = {name for op in self._flow.ops for name in (op.kind, *op.row.traits)}
        arguments = evaluator.entry.arguments
        self._pointers = frozenset(a.index for a in arguments if a.type.kind in ("pointer", "tensordesc"))
        self._traits = {each: Traits(arguments=frozenset([each.index])) for each in arguments}
        self._spread()
        self.lanes: defaultdict[int, int] = defaultdict(int)  # the longest range that a size bounds
        self.axes: defaultdict[int, set[int]] = defaultdict(set)  # and the grid axes
        self.strides_over_work = False  # each program takes many tiles, as in a persistent kernel
        self.counting_down: set[int] = set()  # the sizes in `min(size - position, block)`
        self.factors: set[int] = set()  # the sizes that split an index together: `i // (height * width)`
        self._found: defaultdict[int, set[ScalarRole]] = defaultdict(set)
        self._narrowed: dict[tuple[Site, ...], Evaluator] = {}
        self._classify()

    def of(self, values: Iterable[Value]) -> Traits:
        traits = NOTHING
        for value in values:
            traits |= self._traits.get(value, NOTHING)
        return traits

    def role(self, position: int) -> ScalarRole | None:
        return next((role for role in _PRECEDENCE if role in self._found.get(position, ())), None)

    def buffers_of(self, site: Site) -> frozenset[int]:
        return self.of([site.pointer]).arguments & self._pointers

    def around(self, site: Site) -> Traits:
        """What decides where a site goes, and whether it gets there."""
        return self.of([*site.inputs, *(value for op in site.op.ancestors() for value in control_values(op))])

    def sites_moved_by(self, position: int) -> list[Site]:
        return [site for site in self.evaluator.sites if position in self.of(site.inputs).arguments]

    def evaluator_for(self, sites: Iterable[Site]) -> Evaluator:
        """For just these accesses."""
        if (key := tuple(sites)) not in self._narrowed:
            self._narrowed[key] = self.evaluator.only(key)
        return self._narrowed[key]

    @cached_property
    def steering(self) -> frozenset[int]:
        """The buffers whose values decide how often a loop runs, or which branch does."""
        return self.of(value for op in self._flow.ops for value in control_values(op)).loaded_from

    def has(self, *names: str) -> bool:
        """Whether any op has one of these kinds or traits."""
        return not self._present.isdisjoint(names)

    def _spread(self) -> None:
        needed = self.evaluator.needed
        blocks = (block for op in self._flow.ops for region in op.regions for block in region.blocks)
        values = [value for block in blocks for value in block.arguments]
        values += [value for op in self._flow.ops for value in op.results]
        values = sorted(filter(needed.__contains__, values), key=lambda value: value.line)
        changed = True
        while changed:
            changed = False
            for value in values:
                before = self._traits.get(value, NOTHING)
                after = before | self._own(value) | self.of(self._flow.inputs.get(value, ()))
                changed |= after != before
                self._traits[value] = after

    def _own(self, value: Value) -> Traits:
        op = value.owner
        if op is None:
            return NOTHING
        if value.is_argument:
            return Traits(looped=True) if op.has("loop") else NOTHING
        if site := self._flow.sites.get(op):
            return Traits(self.of(site.inputs).axes, loaded_from=self.buffers_of(site))
        if op.kind == "tt.get_program_id":
            return Traits(axes=frozenset([axis_of(op)]))
        return Traits(lanes=value.type.size) if op.kind == "tt.make_range" else NOTHING

    def _mark(self, traits: Traits, role: ScalarRole, lanes: int = 0) -> None:
        for position in traits.arguments - self._pointers:
            self._found[position].add(role)
            self.lanes[position] = max(self.lanes[position], lanes)

    def _mark_bound(self, bound: Traits, index: Traits) -> None:
        if index.varies and not bound.lanes:
            role: ScalarRole = "grid" if index.axes or bound.axes else "loop" if index.looped else "tile"
            self._mark(bound, role, index.lanes)
            for position in bound.arguments:
                self.axes[position] |= index.axes

    def _classify(self) -> None:
        sites = self.evaluator.sites
        deciding = [value for op in self._flow.ops for value in control_values(op)]
        deciding += [site.mask for site in sites if site.mask]
        for op in {value.producer for value in self._flow.ancestry(deciding)}:
            if op and op.has("compare") and len(op.operands) == 2:
                self._compared(op)
        for op in self._flow.ops:
            if op.kind == "scf.for" and len(op.operands) >= 3:
                lower, upper = self.of(op.operands[:1]), self.of(op.operands[1:2])
                persistent = bool(lower.axes and (upper.arguments or upper.loaded_from) and not upper.axes)
                self.strides_over_work |= persistent
                self._mark(upper, "grid" if persistent else "loop")
                self._mark(lower, "address")
            elif op.has("divide") and (dividend := self.of(op.operands[:1])).varies:
                self._mark(divisor := self.of(op.operands[1:]), "divisor", dividend.lanes)
                if dividend.lanes and len(divisor.arguments) > 1:
                    self.factors |= divisor.arguments
            elif op.kind == "scf.condition":
                made_by = (each.producer for each in self._flow.ancestry(control_values(op)))
                self.strides_over_work |= any(each and each.kind == "tt.get_num_programs" for each in made_by)
            elif op.kind == "arith.minsi" and op.result in self.evaluator.needed:
                self._remaining(op)
        for site in sites:
            self._mark(self.of([site.pointer, *site.indices]), "address")
            if site.form != "pointers":
                self._window_shape(site)

    def _remaining(self, minimum: Op) -> None:
        for op in (each.producer for each in minimum.operands):
            if op and op.kind == "arith.subi" and not (size := self.of(op.operands[:1])).varies:
                self._mark_bound(size, self.of(op.operands[1:]))
                self.counting_down |= size.arguments

    def loop_depth(self, position: int) -> int:
        """The most loops with a size for a bound that are nested with one that this size bounds."""
        sizes = {at for at in self._found if self.role(at) == "loop"}
        loops = [op for op in self._flow.ops if op.kind == "scf.for"]
        bounds = {op: self.of(op.operands[1:2]).arguments & sizes for op in loops}
        nests = ({bounds[each] for each in (op, *op.ancestors()) if bounds.get(each)} for op in bounds)
        return max((len(nest) for nest in nests if any(position in each for each in nest)), default=1)

    def loop_step(self, position: int) -> int:
        """How much of this size one pass takes: a tile, a loop's step, or the divisor in its bound."""
        steps = [self.lanes[position]]
        for op in self._flow.ops:
            if op.kind == "scf.for" and position in self.of(op.operands[1:2]).arguments:
                made_by = [each.producer for each in self._flow.ancestry(op.operands[1:2])]
                sizes = [
                    *op.operands[2:3],
                    *(each.operands[-1] for each in made_by if each and each.has("divide")),
                ]
                steps += [int(each.constant or 1) for each in sizes]
        return max(*steps, 1)

    def _compared(self, op: Op) -> None:
        left, right = self.of(op.operands[:1]), self.of(op.operands[1:])
        relation = (op.keyword("predicate") or "")[-2:]
        if relation in ("gt", "ge"):
            left, right = right, left
        if relation in ("eq", "ne"):
            return
        close_in = left.looped and right.looped and left.arguments == right.arguments
        if close_in and any(use.kind == "scf.condition" for use in op.results[0].uses):
            self._mark(right, "grid")  # the two ends of a search for the program's place
        if left.lanes or not right.varies:
            self._mark_bound(right, left)
        if right.lanes and not left.varies:
            self._mark(left, "address")  # where the work starts
        elif not left.varies:
            self._mark_bound(left, right)  # if pid >= n: return

    def _window_shape(self, site: Site) -> None:
        ancestry = self._flow.ancestry([site.pointer])
        advances = [op.operands_as("steps", "add_offsets") for each in ancestry if (op := each.producer)]
        for parts in filter(None, map(window_parts, ancestry)):
            for axis, (size, lanes) in enumerate(zip(parts.shape, site.shape, strict=False)):
                steps = [step for each in advances for step in each[axis : axis + 1]]
                index = (site.indices or parts.start)[axis : axis + 1] or steps
                moves = index is not steps and any(step.constant != 0 for step in steps)
                self._mark_bound(self.of([size]), self.of(index) | Traits(lanes=lanes, looped=moves))
