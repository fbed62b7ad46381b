"""Long chains of alike ops, in which each iteration fits as well as the next: only counting helps."""

from collections.abc import Sequence

import numpy as np

from app.linking.inference.evidence import Matrix
from app.linking.inference.iterations import iterations_of
from app.linking.inference.ops import Site, earlier_only, inputs_of
from app.linking.inference.runs import Run

_MANY_ITERATIONS, _SAME_ITERATION = 7, 16
_LEAST_SHARE_COUNTED = 0.2


class Unrolled:
    def __init__(self, runs: Sequence[Run], sites: Sequence[Site]) -> None:
        iterations = iterations_of([site.op.kind for site in sites], earlier_only(inputs_of(sites)))
        numbers, totals = np.array([(iteration.number, iteration.total) for iteration in iterations]).T
        self._long_sites = totals >= _MANY_ITERATIONS
        self._long_runs = np.array(
            [run.iteration.total >= _MANY_ITERATIONS and run.pinned is None for run in runs]
        )
        self._same_iteration = np.zeros((len(runs), len(sites)), np.bool_)
        for index in np.flatnonzero(self._long_runs).tolist():
            iteration = runs[index].iteration
            self._same_iteration[index] = (totals == iteration.total) & (numbers == iteration.number)

    def factors(self) -> Matrix:
        """On the fit. Where a stack has as many iterations as a kind of op, they pair off in order."""
        return np.where(self._same_iteration, _SAME_ITERATION, 1).astype(np.float32)

    def lost(self, beliefs: Matrix) -> list[bool]:
        """For each run: whether it is in a chain whose iterations could not be counted off."""
        chosen = beliefs.argmax(1)
        chained = self._long_runs & self._long_sites[chosen]
        counted = self._same_iteration[np.arange(len(chosen)), chosen]
        return list(chained & (counted.sum() < _LEAST_SHARE_COUNTED * chained.sum()))
