"""Which constexprs are tile sizes. The IR tells, when it is made again with one of them halved or doubled."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

from app.core.kernel import Kernel
from app.evaluation.addresses import Evaluator
from app.launches import LaunchPlan
from app.launches.from_ir import roles_of
from app.launches.grids import step_along, used_axes
from parsers.mlir import Op

Which: TypeAlias = tuple[str, int]  # an op's kind, and its number among those of that kind


@dataclass(frozen=True)
class Tile:
    splits_grid: bool  # or else a loop
    scales: frozenset[Which]  # the accesses and products that grow with it
    dot_axis: int | None  # M, N or K of the first product


class NotATileError(Exception):
    """The message goes on from the constexpr's name."""

    def __init__(self, message: str, *, changes_results: bool = False) -> None:
        super().__init__(message)
        self.changes_results = changes_results  # though it touches the same memory


def _evaluator(kernel: Kernel) -> Evaluator:
    return roles_of(kernel, "ttir").evaluator


def _numbered(kernel: Kernel) -> dict[Which, Op]:
    seen: Counter[str] = Counter()
    numbered = {}
    for op in _evaluator(kernel).flow.ops:
        numbered[op.kind, seen[op.kind]] = op
        seen[op.kind] += 1
    return numbered


def tensor_sizes(kernel: Kernel) -> dict[Which, int]:
    """The elements of each access, and of each product's result."""
    sites = _evaluator(kernel).flow.sites
    return {
        which: math.prod(sites[op].shape) if op in sites else op.results[0].type.size
        for which, op in _numbered(kernel).items()
        if op in sites or (op.has("dot") and op.results)
    }


def _dot_shape(kernel: Kernel) -> tuple[int, ...]:
    dots = (op for op in _evaluator(kernel).flow.ops if op.has("dot"))
    return next(((*op.results[0].type.shape[-2:], _combined_length(op)) for op in dots), ())


def _combined_length(op: Op) -> int:
    """How many elements go into one of its results."""
    shape = op.operands[0].type.shape
    return shape[-1 if op.has("dot") else op.integer("axis") or 0] if shape else 1


def tile_between(small: Kernel, small_plan: LaunchPlan, large: Kernel, large_plan: LaunchPlan) -> Tile:
    """Two builds that differ in one constexpr, and touch the same memory with these plans."""
    sizes, larger = tensor_sizes(small), tensor_sizes(large)
    scales = frozenset(which for which, size in sizes.items() if larger.get(which, size) != size)
    if not scales:
        raise NotATileError("is the length of no tile")
    ops, others = _numbered(small), _numbered(large)
    splits_grid = small_plan.grid != large_plan.grid or _steps(small, small_plan) != _steps(large, large_plan)
    if not splits_grid and not any(_loop_around(ops[which]) for which in scales):
        raise NotATileError("must cover a whole row")
    for which, op in ops.items():
        if op.has("collective", "dot") and which in others:
            is_changed = _combined_length(op) != _combined_length(others[which])
            if is_changed and not _is_partial_result(op, _evaluator(small), splits_grid):
                raise NotATileError("decides which elements are combined", changes_results=True)
    if _floats(small) != _floats(large):
        raise NotATileError("is used in the arithmetic", changes_results=True)
    changed = [
        axis for axis, (a, b) in enumerate(zip(_dot_shape(small), _dot_shape(large), strict=False)) if a != b
    ]
    return Tile(splits_grid, scales, next(iter(changed), None))


def _steps(kernel: Kernel, plan: LaunchPlan) -> list[dict[int, int]]:
    """A grid of one program stays that, but the next program would start elsewhere."""
    roles, launch = roles_of(kernel, "ttir"), plan.launch()
    return [step_along(roles, launch, axis) for axis in used_axes(roles)] if launch else []


def _floats(kernel: Kernel) -> set[str]:
    results = (op.result for op in _evaluator(kernel).flow.ops if op.kind == "arith.constant")
    return {str(each.constant) for each in results if each and each.type.is_float}


def _loop_around(op: Op) -> Op | None:
    return next((each for each in op.ancestors() if each.has("loop")), None)


def _is_partial_result(op: Op, evaluator: Evaluator, splits_grid: bool) -> bool:
    """Whether what it combines is only a part of a whole that a loop, or atomics, put together."""
    flow, loop = evaluator.flow, _loop_around(op)
    writes = [site for site in evaluator.sites if site.kind != "load"]
    fed = [site for site in writes if not flow.ancestry(site.op.operands).isdisjoint(op.results)]
    if fed and all(site.kind == "atomic" for site in fed):
        return True
    if splits_grid:
        return False
    if loop and not any(loop in site.op.ancestors() for site in fed):
        return True
    makers = (value.producer for value in flow.ancestry(op.operands))
    return any(each and each.has("loop") and each not in op.ancestors() for each in makers)
