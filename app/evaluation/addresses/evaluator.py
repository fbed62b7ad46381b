"""Evaluates the part of a kernel that decides its addresses, for many programs at once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.core.budget import MOST_STEPS, check_array
from app.core.errors import BadInputError
from app.evaluation.addresses.execution import Execution, Scope
from app.evaluation.addresses.flow import Flow
from app.evaluation.addresses.launch import Launch
from app.evaluation.addresses.sites import AccessKind, Site
from app.evaluation.addresses.spans import Array, Span, align, both, pad
from app.evaluation.addresses.state import Held
from parsers.mlir import Module
from parsers.mlir.ir import Block, Op, Value
from parsers.mlir.regions import called_from, control_values

_ACCESS_PASSES = 4


@dataclass(frozen=True)
class Access:
    """One execution of a load, store or atomic by each of the chosen programs."""

    site: Site
    address: Span  # bytes from the start of the buffer
    live: Span  # the mask, and whether the program gets here at all
    iteration: tuple[int, ...]  # the pass through each enclosing loop, outermost first
    weight: NDArray[np.float64]  # per program: how many executions this one stands for

    @property
    def op(self) -> Op:
        return self.site.op

    @property
    def kind(self) -> AccessKind:
        return self.site.kind

    @property
    def element_bytes(self) -> int:
        return self.site.element_bytes

    @property
    def buffer(self) -> int | None:
        """The position of the pointer argument, if there is just one that it can be."""
        return next(iter(self.address.buffers)) if len(self.address.buffers) == 1 else None

    @property
    def offsets(self) -> NDArray[np.int64] | None:
        """Shaped (programs, *tile)."""
        known = self.address.is_exact and self.buffer is not None
        return self._spread(self.address.low.astype(np.int64, copy=False)) if known else None

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        return self._spread(self.live.low.astype(bool, copy=False)) if self.live.is_exact else None

    @property
    def may_be_live(self) -> NDArray[np.bool_]:
        return self._spread(self.live.high > 0)

    @property
    def unknown(self) -> str | None:
        """Why `offsets` or `mask` is None."""
        several = "does not come from a single pointer argument" if self.buffer is None else None
        return self.address.doubt or self.live.doubt or several

    def _spread(self, values: Array) -> Array:
        shape = (len(self.weight), *self.site.shape)
        check_array(math.prod(shape))
        return np.broadcast_to(pad(values, len(shape)), shape)


@dataclass(frozen=True)
class Assertion:
    op: Op
    may_fail: bool


class Evaluator:
    def __init__(self, module: Module) -> None:
        if module.entry is None:
            raise BadInputError("This IR holds no function, so its addresses cannot be worked out.")
        self.entry: Op = module.entry
        self._counted = False
        self.flow = Flow(self.entry)
        self.sites = list(self.flow.sites.values())
        self.asserts = [op for op in self.flow.ops if op.kind == "tt.assert" and op.operands]
        self._controls = self.flow.ops  # those whose loop bounds and conditions are evaluated
        self._fixed: defaultdict[tuple[bool, bool], dict[Value, Held]] = defaultdict(dict)

    @cached_property
    def counting(self) -> "Evaluator":
        """One that runs every loop and branch, also those with no access in them."""
        whole = self._fresh()
        whole.asserts, whole._counted = [], True
        return whole

    def _fresh(self) -> "Evaluator":
        """A copy without what was derived."""
        other = object.__new__(Evaluator)
        vars(other).update((name, each) for name, each in vars(self).items() if name not in vars(Evaluator))
        return other

    def only(self, sites: Iterable[Site]) -> "Evaluator":
        """A faster evaluator that leaves out asserts, and all sites and loops that these do not depend on."""
        narrowed = self._fresh()
        narrowed.sites, narrowed.asserts, narrowed._controls = list(sites), [], []
        while True:
            narrowed = narrowed._fresh()
            feeding = [site for site in self.sites if site.op.result in narrowed.needed]
            missing = [site for site in feeding if site not in narrowed.sites]
            controls = [
                op
                for op in self.flow.ops
                if control_values(op)
                and (op.parent if op.kind == "scf.condition" else op) in narrowed._relevant
            ]
            if not missing and controls == narrowed._controls:
                return narrowed
            narrowed.sites += missing
            narrowed._controls = controls

    @cached_property
    def needed(self) -> set[Value]:
        """The values that an address, a mask, a branch or an assert depends on."""
        roots = [value for site in self.sites for value in site.inputs]
        roots += [value for op in self._controls for value in control_values(op)]
        return self.flow.ancestry(roots + [op.operands[0] for op in self.asserts])

    @cached_property
    def _relevant(self) -> set[Op]:
        found: set[Op] = set()
        observed = {*self.asserts, *(site.op for site in self.sites)}
        observed.update(op for op in self.flow.ops if self._counted and op.has("loop", "branch", "partition"))
        for op in self.flow.ops:
            if op in observed or op.callee or op.successors or not self.needed.isdisjoint(op.results):
                found.update((op, *op.ancestors()))
        return found

    @cached_property
    def _to_run(self) -> dict[Block, list[Op]]:
        regions = (region for op in (self.entry, *self.flow.ops) for region in op.regions)
        return {
            block: [op for op in block.ops if op in self._relevant or op.has("return")]
            for region in regions
            for block in region.blocks
        }

    @cached_property
    def _fewest_steps(self) -> int:
        """Those that no branch can skip. Calls can double them with each function."""
        steps: dict[Op | None, int] = {}
        for function in reversed(list(called_from(self.entry))):
            first = [block for region in function.regions for block in region.blocks][:1]
            ops = (op for block in first for op in self._to_run[block])
            steps[function] = min(sum(1 + steps.get(op.callee, 0) for op in ops), MOST_STEPS + 1)
        return steps[self.entry]

    @cached_property
    def _last_uses(self) -> dict[Op, list[Value]]:
        """The tensors that can be let go after each op, so that memory does not grow with unrolling."""
        last: dict[Value, Op] = {}
        for block, ops in self._to_run.items():
            if block.ops and block.ops[-1].successors:  # its values live on in other blocks
                continue
            own = {value for op in ops for value in op.results if value.type.shape}
            for op in ops:
                used = (value for each in op.walk() for value in each.operands)
                last.update((value, op) for value in used if value in own)
            for value in block.ops[-1].operands if block.ops and block.ops[-1].has("yields") else ():
                last.pop(value, None)
        found = defaultdict(list)
        for value, op in last.items():
            found[op].append(value)
        return found

    def accesses(self, launch: Launch, programs: Array, max_iterations: int = 16) -> Iterator[Access]:
        """Each access by `programs`, which has one (x, y, z) row for each."""
        return (event for event in self.events(launch, programs, max_iterations) if isinstance(event, Access))

    def events(
        self,
        launch: Launch,
        programs: Array,
        max_iterations: int = 16,
        *,
        corners_only: bool = False,
        overflow: bool = True,
        on_block: Callable[[Block, Scope], None] | None = None,
    ) -> Iterator[Access | Assertion]:
        """Accesses and asserts in program order. The middle of a longer loop is skipped, and weighted.

        With `corners_only`, each range has just its two ends, which makes a survey of a whole grid
        cheap; read only `address` and `live` then. Without `overflow`, integers never wrap around.
        Raises OverBudgetError once the analysis has used up its budget.
        """
        programs = np.asarray(programs, dtype=np.int64).reshape(-1, 3)
        fixed = self._fixed[corners_only, overflow]
        run = Execution(self.flow, self._to_run, self.needed, launch, programs, corners_only, overflow, fixed)
        run.budget.allow_for(len(self.flow.ops))
        run.budget.foresee(self._fewest_steps)
        run.last_uses = self._last_uses
        run.on_block = on_block
        steps = run.start(self.entry, max(max_iterations, 4))
        while True:
            with np.errstate(all="ignore"):  # not held across a yield, where it would reach the caller
                step = next(steps, None)
                event = step and self._observe(run, *step)
            if event is None:
                return
            yield event

    def _observe(self, run: Execution, op: Op, scope: Scope) -> Access | Assertion:
        if site := self.flow.sites.get(op):
            address, live = run.locate(site)
            weight = np.full(len(run.programs), scope.weight)
            live = both(live, scope.active)
            # This stands for what the caller does with the access, which is a few passes over all of it.
            numbers = np.broadcast(*align(address.low, live.low, weight)).size
            run.budget.spend(_ACCESS_PASSES, _ACCESS_PASSES * numbers)
            return Access(site, address, live, scope.iteration, weight)
        return Assertion(op, run.may_be_false(op.operands[0], scope))
