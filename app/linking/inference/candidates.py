"""Turns beliefs into the few ops that a run is offered, or into none."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from app.linking.emission import emits
from app.linking.inference.belief_propagation import spread
from app.linking.inference.evidence import Matrix
from app.linking.inference.ops import Site
from app.linking.inference.runs import Run
from app.linking.inference.unrolled import Unrolled

MOST_OPS_OFFERED = 4
_ENOUGH_CHANCE, _LEAST_CHANCE = 0.97, 0.03  # of the ops offered together, and of each
_LEAST_CHANCE_TOGETHER = 0.4  # below this, none is offered
# Belief propagation counts evidence twice around each cycle, and so is too sure of itself.
_SOFTENING = 0.4
_CANNOT_EMIT = 0.02
_BY_ORDER_ALONE = 0.25  # the weight of a second opinion, which ignores the flow of registers

Odds = Mapping[int, float]  # by an op's line, likeliest first


def odds_of(
    runs: Sequence[Run], flows: Collection[tuple[int, int]], sites: Sequence[Site], fits: Matrix
) -> list[Odds]:
    unrolled = Unrolled(runs, sites)
    fits = fits * unrolled.factors()
    beliefs = spread(runs, flows, sites, fits)
    able = {
        role: np.array([1 if role in emits(site.lowered_as) else _CANNOT_EMIT for site in sites], np.float32)
        for role in {run.role for run in runs}
    }
    weights = np.array([able[run.role] for run in runs])
    chances = _softened(beliefs, weights)
    # Where the two disagree, more ops are offered, or none.
    chances += _BY_ORDER_ALONE * (_softened(spread(runs, (), sites, fits), weights) - chances)
    return [
        {run.pinned: 1.0} if run.pinned else {} if lost else _likeliest(row, sites)
        for run, row, lost in zip(runs, chances, unrolled.lost(beliefs), strict=True)
    ]


def _softened(beliefs: Matrix, weights: Matrix) -> Matrix:
    softened = beliefs**_SOFTENING * weights
    return np.asarray(softened / softened.sum(1, keepdims=True), np.float32)


def _likeliest(chances: Matrix, sites: Sequence[Site]) -> Odds:
    odds: dict[int, float] = defaultdict(float)
    for index in np.argsort(-chances)[: 2 * MOST_OPS_OFFERED]:
        odds[sites[index].op.line] += float(chances[index])
    return dict(sorted(odds.items(), key=lambda each: -each[1])[:MOST_OPS_OFFERED])


def offered(odds: Odds) -> tuple[int, ...]:
    lines, total = [], 0.0
    for line, chance in odds.items():
        if total >= _ENOUGH_CHANCE or chance < _LEAST_CHANCE:
            break
        lines.append(line)
        total += chance
    return tuple(sorted(lines)) if total >= _LEAST_CHANCE_TOGETHER else ()
