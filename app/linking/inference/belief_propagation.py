"""Spreads what is known about some runs to the rest, by belief propagation.

Three things tie runs together. Code mostly keeps the order of its ops. A register flows from one run
to another only where a value flows between their ops. And an op has one location, so runs with
different stacks do not share one.
"""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from app.linking.inference.evidence import Matrix
from app.linking.inference.ops import Site, sources
from app.linking.inference.runs import Run

_ROUNDS = 6
# Weights of a move from one site to another: each site passed over costs a factor, down to a floor.
_PASS_SITE, _GO_BACK, _ANY_MOVE = 0.7, 0.1, 0.01
_STAY_UNDER_ONE_LOC = 3
# The same for a register's flow, where each op passed through costs a factor.
_PASS_OP, _ANY_FLOW = 0.4, 0.04
_TAKEN_BY_OTHER_STACK, _CHOSEN_BY_SAME_STACK = 0.95, 1.5
_FLOW_STEPS = 5
_TINY = np.float32(1e-20)


def spread(
    runs: Sequence[Run], flows: Collection[tuple[int, int]], sites: Sequence[Site], fits: Matrix
) -> Matrix:
    """For each run, the probability of each site."""
    _use_one_thread()
    order, flow, same_op = _order_weights(len(sites)), _flow_weights(sites), _same_op(sites)
    within = order * (1 + _STAY_UNDER_ONE_LOC * same_op)
    writers, readers = np.array(sorted(flows), np.intp).reshape(-1, 2).T
    downward = np.ones((len(writers), len(sites)), np.float32)
    upward = downward.copy()
    stacks = np.array([run.stack_id for run in runs])
    numbers = {run.iteration: number for number, run in enumerate(runs, 1)}
    iterations = np.array([numbers[run.iteration] if run.stack_id else 0 for run in runs])
    repeats = np.array([site.repeats for site in sites])
    company = np.ones_like(fits)
    for _ in range(_ROUNDS):
        logs = np.log(fits * company + _TINY)
        np.add.at(logs, readers, np.log(downward))
        np.add.at(logs, writers, np.log(upward))
        beliefs = _along_order(
            _normalized(np.exp(logs - logs.max(1, keepdims=True)) + _TINY), runs, order, within
        )
        new_downward = _normalized(_normalized(beliefs[writers] / upward) @ flow)
        new_upward = _normalized(_normalized(beliefs[readers] / downward) @ flow.T)
        downward, upward = (
            np.sqrt(_normalized(downward) * new_downward),
            np.sqrt(_normalized(upward) * new_upward),
        )
        by_op = beliefs @ same_op
        company = np.sqrt(company * _company(by_op, stacks, iterations, repeats))
    return beliefs


@cache
def _use_one_thread() -> None:
    """These products are small. On a busy machine, BLAS's threads spend longer waiting for each other."""
    threadpool_limits(1, user_api="blas")


def _normalized(rows: Matrix) -> Matrix:
    return np.asarray(rows / rows.sum(-1, keepdims=True), np.float32)


def _order_weights(count: int) -> Matrix:
    """How likely the next run is to come from each site, given the site of this one."""
    ahead = np.arange(count)[None, :] - np.arange(count)[:, None]
    distance = np.clip(np.abs(ahead) - 1, 0, 60)
    weights = _PASS_SITE**distance * np.where(ahead < 0, _GO_BACK, 1)
    return np.asarray(weights + _ANY_MOVE, np.float32)


def _same_op(sites: Sequence[Site]) -> Matrix:
    lines = np.array([site.op.line for site in sites])
    return np.asarray(lines[:, None] == lines[None, :], np.float32)


def _flow_weights(sites: Sequence[Site]) -> Matrix:
    """How likely a register is to flow from one site to another. Ops between the two may have been folded."""
    indexes: dict[int, list[int]] = {}
    for index, site in enumerate(sites):
        indexes.setdefault(site.op.line, []).append(index)
    direct = np.zeros((len(sites), len(sites)), np.float32)
    for index, site in enumerate(sites):
        direct[[each for source in sources(site.op) for each in indexes.get(source.line, ())], index] = 1
    weights = np.maximum(direct, _same_op(sites))
    # What passes through a loop's or a function's own site says nothing of which value it was.
    onward = direct * np.array([not site.op.regions for site in sites], np.float32)[:, None]
    reached = direct
    for step in range(1, _FLOW_STEPS):
        reached = np.minimum(reached @ onward, 1)
        weights = np.maximum(weights, reached * _PASS_OP**step)
    return weights + np.float32(_ANY_FLOW)


def _along_order(own: Matrix, runs: Sequence[Run], order: Matrix, within: Matrix) -> Matrix:
    """The forward-backward pass over the runs in written order."""
    steps = [within if a.stretch == b.stretch else order for a, b in pairwise(runs)]
    forward, backward = own.copy(), np.ones_like(own)
    for index, weights in enumerate(steps):
        row = (forward[index] @ weights) * own[index + 1]
        forward[index + 1] = row / row.sum() + _TINY
    for index in range(len(steps) - 1, -1, -1):
        row = steps[index] @ (backward[index + 1] * own[index + 1])
        backward[index] = row / row.sum()
    return _normalized(forward * backward) + _TINY


def _company(beliefs: Matrix, stacks: np.ndarray, iterations: np.ndarray, repeats: np.ndarray) -> Matrix:
    """Favours the ops that other runs of the same iteration chose, and shuns those of other iterations."""
    shunned = np.where(repeats, _shunned(beliefs, stacks), _shunned(beliefs, iterations))
    ids, rows = np.unique(iterations, return_inverse=True)
    totals = np.zeros((len(ids), beliefs.shape[1]), np.float32)
    np.add.at(totals, rows, beliefs)
    favoured = 1 + _CHOSEN_BY_SAME_STACK * np.clip(totals[rows] - beliefs, 0, 1)
    return np.where((stacks == 0)[:, None], 1, shunned * favoured).astype(np.float32)


def _shunned(beliefs: Matrix, groups: np.ndarray) -> Matrix:
    """Falls with each other group of runs that chose a site. Group 0 claims nothing."""
    ids, rows = np.unique(groups, return_inverse=True)
    used = np.zeros((len(ids), beliefs.shape[1]), np.float32)
    np.maximum.at(used, rows, beliefs)
    used[ids == 0] = 0
    free = np.log(1 - _TAKEN_BY_OTHER_STACK * np.minimum(used, 1))
    return np.asarray(np.exp(np.maximum(free.sum(0) - free, -12))[rows], np.float32)
