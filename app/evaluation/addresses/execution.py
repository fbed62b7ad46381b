"""Control flow. All chosen programs run in step, each with a flag that says whether it takes part."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from app.core.budget import OverBudgetError
from app.evaluation.addresses import spans
from app.evaluation.addresses.spans import Array, Span, exact
from app.evaluation.addresses.state import Held, State
from app.evaluation.addresses.windows import Window
from parsers.mlir.ir import Block, Op, Region, Value
from parsers.mlir.regions import handed_back

MAX_DEPTH = 100  # of loops, branches and calls inside one another
_REGION_STEPS = 4  # the bookkeeping of a pass, a branch or a call
FEWEST_ITERATIONS = 4


@dataclass(frozen=True)
class Scope:
    max_iterations: int
    active: Span = spans.TRUE
    iteration: tuple[int, ...] = ()
    weight: Array = field(default_factory=lambda: np.ones(1))
    repeats: float = 1  # how often the enclosing loops will yet come here

    def where(self, condition: Span) -> "Scope":
        if condition.is_exact and condition.low.all():
            return self
        return replace(self, active=spans.both(self.active, condition))

    def in_loop(self, number: int, weight: Array | float = 1.0, passes_left: int = 1) -> "Scope":
        inner = max(FEWEST_ITERATIONS, self.max_iterations // 8)
        return Scope(
            inner, self.active, (*self.iteration, number), self.weight * weight, self.repeats * passes_left
        )

    @property
    def reachable(self) -> bool:
        return self.active is spans.TRUE or bool(self.active.high.any())


Step: TypeAlias = tuple[Op, Scope]
Running: TypeAlias = Generator[Step, None, list[Held]]  # yields accesses and asserts; returns the results


def _pairwise(function: Callable[[Span, Span], Span], a: Held, b: Held) -> Held:
    if isinstance(a, Window) and isinstance(b, Window):
        return a.combine(b, function)
    if isinstance(a, Span) and isinstance(b, Span):
        try:
            return function(a, b)
        except ValueError:
            pass
    return spans.unknown("takes values of different kinds")


def _choose(condition: Span, chosen: Sequence[Held], others: Sequence[Held]) -> list[Held]:
    pairs = zip(chosen, others, strict=False)
    return [a if a is b else _pairwise(partial(spans.select, condition), a, b) for a, b in pairs]


def _forget(values: Sequence[Held], doubt: str | None) -> list[Held]:
    return [_pairwise(lambda a, _: spans.unknown(doubt, None, a.buffers), each, each) for each in values]


def _skip_ahead(history: Sequence[Sequence[Held]], skipped: Array, line: int) -> list[Held]:
    """Carried values after `skipped` more passes. One that moves by a steady step stays known."""

    def extend(step: Span, earlier_step: Span) -> Span:
        ends = ((step.low, earlier_step.low), (step.high, earlier_step.high))
        if all(np.equal(*spans.align(*pair)).all() for pair in ends):
            return spans.multiply(step, exact(skipped))
        return spans.unknown(f"changes unevenly in the long loop on line {line}")

    def growth(after: Span, before: Span) -> Span:
        if after.is_exact and before.is_exact:
            return spans.subtract(after, before)
        after_low, after_high, before_low, before_high = spans.bounds(after, before)
        return spans.between(after_low - before_low, after_high - before_high, after.doubt)

    moved = []
    for oldest, older, latest in zip(*history, strict=False):
        if oldest is older is latest:
            moved.append(latest)
            continue
        jump = _pairwise(extend, _pairwise(growth, latest, older), _pairwise(growth, older, oldest))
        moved.append(_pairwise(spans.add, latest, jump))
    return moved


@dataclass
class Execution(State):
    last_uses: Mapping[Op, Sequence[Value]] = field(default_factory=dict)
    on_block: Callable[[Block, Scope], None] | None = None  # told of each block that some program enters
    _depth: int = 0

    def start(self, entry: Op, max_iterations: int) -> Iterator[Step]:
        self.bind_arguments(entry)
        for region in entry.regions[:1]:
            yield from self._region(region, [], Scope(max_iterations))

    def may_be_false(self, value: Value, scope: Scope) -> bool:
        return bool(spans.both(spans.invert(self.span(value)), scope.active).high.any())

    def _gather(self, values: Sequence[Value]) -> list[Held]:
        return [self.held(value) if value in self.needed else spans.TRUE for value in values]

    def _region(self, region: Region, arguments: Sequence[Held], scope: Scope) -> Running:
        """Blocks run once each, in written order: Triton branches only forwards, to return early."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise OverBudgetError(f"loops, branches and calls over {MAX_DEPTH} deep")
        self.budget.spend(_REGION_STEPS)
        entered: dict[str | None, tuple[Span, Sequence[Held]]] = {}
        returned: list[Held] = []
        for block in region.blocks:
            active, passed = entered.get(block.label, (exact(False), []))
            if block is region.blocks[0]:
                active, passed = scope.active, arguments
            here = scope if active is scope.active else replace(scope, active=active)
            if not here.reachable:
                continue
            if self.on_block:
                self.on_block(block, here)
            self._bind_all(block.arguments, passed)
            for op in self.relevant[block]:
                if op.successors:
                    self._branch(op, active, entered)
                elif op.has("return"):
                    given = self._gather(op.operands)
                    returned = _choose(active, given, returned or given)
                else:
                    yield from self._op(op, here)
                    self.release(self.last_uses.get(op, ()))
        self._depth -= 1
        return returned or self._gather(handed_back(region))

    def _bind_all(self, values: Sequence[Value], held: Sequence[Held]) -> None:
        self.budget.spend(len(values) / 8)
        for pair in zip(values, held, strict=False):
            self.bind(*pair)

    def _branch(self, op: Op, active: Span, entered: dict[str | None, tuple[Span, Sequence[Held]]]) -> None:
        taken = self.span(op.operands[0]) if op.kind == "cf.cond_br" and op.operands else spans.TRUE
        for (label, values), condition in zip(op.successors, (taken, spans.invert(taken)), strict=False):
            arriving, passed = spans.both(active, condition), self._gather(values)
            before, earlier = entered.get(label, (exact(False), passed))
            entered[label] = spans.maximum(before, arriving), _choose(arriving, passed, earlier)

    def _op(self, op: Op, scope: Scope) -> Iterator[Step]:
        self.budget.spend(1)
        if site := self.flow.sites.get(op):
            yield op, scope
            self.load(site)
        elif op.kind == "tt.assert" and op.operands:
            yield op, scope
        elif running := self._nested(op, scope):
            self._bind_all(op.results, (yield from running))
        else:
            self.compute(op)

    def _nested(self, op: Op, scope: Scope) -> Running | None:
        if op.kind == "scf.for" and op.regions and len(op.operands) >= 3:
            return self._for(op, scope)
        if op.kind == "scf.while" and len(op.regions) == 2 and handed_back(op.regions[0]):
            return self._while(op, scope)
        if op.kind == "scf.if" and op.regions and op.operands:
            return self._if(op, scope)
        callee = op.callee
        if callee and callee.regions:
            return self._region(callee.regions[0], self._gather(op.operands), scope)
        if op.regions and not op.has("combines"):
            return self._side_by_side(op, scope)
        return None

    def _side_by_side(self, op: Op, scope: Scope) -> Running:
        """Warp specialization: every region runs, and the first gives the results."""
        results = []
        for region in op.regions:
            captured = [value for each in region.arguments for value in each.sources[:1]]
            results.append((yield from self._region(region, self._gather(captured), scope)))
        return results[0]

    def _if(self, op: Op, scope: Scope) -> Running:
        condition = self.span(op.operands[0])
        outcomes = []
        scope = replace(scope, repeats=1)  # other passes may go the other way
        for region, taken in zip(op.regions, (condition, spans.invert(condition)), strict=False):
            if (branch := scope.where(taken)).reachable:
                outcomes.append((yield from self._region(region, [], branch)))
        return _choose(condition, outcomes[0], outcomes[-1]) if outcomes else []

    def _for(self, op: Op, scope: Scope) -> Running:
        lower, upper, step = map(self.span, op.operands[:3])
        carried = self._gather(op.operands[3:])
        first, _, _, last, stride, _, _, runs = spans.bounds(lower, upper, step, scope.active)
        trips = np.where(runs > 0, np.where(stride > 0, np.ceil((last - first) / stride), np.inf), 0)
        if not (trips < 2.0**53).all():
            doubt = upper.doubt or lower.doubt or step.doubt or f"is in a loop without end on line {op.line}"
            counter = spans.between(first, last - 1, doubt)
            carried = _forget(carried, doubt)
            inside = scope.where(spans.unknown(doubt, 1)).in_loop(0)
            yield from self._region(op.regions[0], [counter, *carried], inside)
            return carried

        limit = scope.max_iterations
        skipped = np.maximum(trips - limit, 0).astype(np.int64)
        gap = limit // 2  # the skipped passes come before this one; the passes just before stand for them
        stand_ins = range(gap // 2, gap)
        history = [carried]
        count, spent = int(min(trips.max(), limit)), self.budget.steps
        for number in range(count):
            if number == gap and skipped.any():
                carried = _skip_ahead(history, skipped, op.line)
            passes = exact(number + skipped if number >= gap else number)
            counter = spans.add(lower, spans.multiply(passes, step))
            going = spans.less(counter, upper)
            weight = 1 + skipped / len(stand_ins) if number in stand_ins else 1.0
            inside = scope.where(going).in_loop(int(passes.low.max()), weight, count - number)
            if inside.reachable:
                results = yield from self._region(op.regions[0], [counter, *carried], inside)
                carried = _choose(going, results, carried)
            history = [*history[-2:], carried]
        # Halved, since an inner loop may get shorter as an outer one goes on.
        self.budget.foresee((self.budget.steps - spent) * (scope.repeats - 1) / 2)
        return carried

    def _while(self, op: Op, scope: Scope) -> Running:
        carried = self._gather(op.operands)
        results: list[Held] = []
        doubt = f"is in a while loop on line {op.line} that is too long to follow"
        for number in range(16 * scope.max_iterations):
            going, *passed = yield from self._region(op.regions[0], carried, scope.in_loop(number))
            results = _choose(scope.active, passed, results or passed)
            if not isinstance(going, Span) or not (going.is_exact or np.array_equal(going.low, going.high)):
                doubt = (going.doubt if isinstance(going, Span) else None) or doubt
                break
            if not (scope := scope.where(going)).reachable:
                return results
            carried = yield from self._region(op.regions[1], passed, scope.in_loop(number))
        scope = scope.where(spans.unknown(doubt, 1)).in_loop(0)
        _, *passed = yield from self._region(op.regions[0], _forget(carried, doubt), scope)
        yield from self._region(op.regions[1], passed, scope)
        return passed
