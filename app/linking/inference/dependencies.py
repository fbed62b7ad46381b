"""Judges each run against each op by the landmarks that feed it and that it feeds.

Unlike order, this survives scheduling: an instruction that works on what one load gave can only come from
an op that depends on that load.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from app.linking.emission import emits
from app.linking.inference.evidence import Matrix
from app.linking.inference.ops import Site, earlier_only, inputs_of
from app.linking.inference.runs import Run
from app.linking.inference.steps import Step, inputs_through_memory
from parsers.opcodes import Role

_FOREIGN_INPUT, _MISSING_INPUT, _FOREIGN_USE, _MISSING_USE = 0.05, 0.2, 0.2, 0.3
_FOREIGN_WORK = 0.05
# LLVM neither invents these nor turns them into one another.
_TELLING = (Role.FDIV, Role.FMAX, Role.EXP, Role.SPECIAL, Role.SHUFFLE, Role.MATRIX)


def dependency_matrix(
    steps: Sequence[Step], pins: Mapping[int, int], runs: Sequence[Run], sites: Sequence[Site]
) -> Matrix:
    """Factors on the fit: one row for each run, one column for each site."""
    columns = {line: column for column, line in enumerate(sorted(set(pins.values())))}
    own = [1 << columns[pins[index]] if index in pins else 0 for index in range(len(steps))]
    fed_by, feeds = _nearest(own, [step.inputs for step in steps], [True] * len(steps))
    run_in, run_out = (
        _matrix([_union(marks, run.indexes) for run in runs], len(columns)) for marks in (fed_by, feeds)
    )

    inputs = inputs_of(sites)
    own = [1 << columns[site.op.line] if site.op.line in columns else 0 for site in sites]
    elementwise = [site.is_elementwise for site in sites]
    must_in, must_out = (
        _matrix(marks, len(columns)) for marks in _nearest(own, earlier_only(inputs), elementwise)
    )
    may_in, may_out = _of_ops(_reachable(own, inputs), sites, len(columns))

    factors = np.ones((len(runs), len(sites)), np.float32)
    factors[run_in @ (1 - may_in).T > 0] *= _FOREIGN_INPUT
    factors[((1 - run_in) @ must_in.T > 0) & elementwise] *= _MISSING_INPUT
    # LLVM merges alike code, so an instruction can feed more landmarks than its op does.
    factors[(run_out @ may_out.T == 0) & run_out.any(1, keepdims=True)] *= _FOREIGN_USE
    factors[((1 - run_out) @ must_out.T > 0) & elementwise] *= _MISSING_USE
    factors *= _by_work(steps, runs, sites, inputs)
    factors[[run.pinned is not None for run in runs]] = 1
    return factors


def _by_work(
    steps: Sequence[Step], runs: Sequence[Run], sites: Sequence[Site], inputs: Sequence[Sequence[int]]
) -> Matrix:
    """What has been divided or shuffled cannot belong to an op above every division or reduction."""
    bits = {role: 1 << column for column, role in enumerate(_TELLING)}
    done, _ = _reachable([bits.get(step.role, 0) for step in steps], list(inputs_through_memory(steps)))
    run_in = _matrix([_union(done, run.indexes) for run in runs], len(bits))
    own = [sum(bit for role, bit in bits.items() if role in emits(site.lowered_as)) for site in sites]
    may_in, _ = _of_ops(_reachable(own, inputs), sites, len(bits))
    return np.where(run_in @ (1 - may_in).T > 0, _FOREIGN_WORK, 1).astype(np.float32)


def _of_ops(columns: Iterable[Sequence[int]], sites: Sequence[Site], width: int) -> list[Matrix]:
    """The site after an op's regions shares the marks of the one before them."""
    first = {site.op: index for index, site in enumerate(sites) if not site.is_end}
    return [_matrix([marks[first[site.op]] for site in sites], width) for marks in columns]


def _nearest(
    own: Sequence[int], inputs: Sequence[Sequence[int]], passes: Sequence[bool]
) -> tuple[list[int], list[int]]:
    """As bits: the first landmarks met on the way back from each node, and on the way forward."""
    before, after = [0] * len(own), [0] * len(own)
    for node, found in enumerate(inputs):
        for each in found:
            before[node] |= own[each] or (before[each] if passes[each] else 0)
    for node in reversed(range(len(own))):
        for each in inputs[node]:
            after[each] |= own[node] or (after[node] if passes[node] else 0)
    return before, after


def _reachable(own: Sequence[int], inputs: Sequence[Sequence[int]]) -> tuple[list[int], list[int]]:
    """As bits: every landmark before each node, and after it, around loops too."""
    before, after = list(own), list(own)
    for _ in range(3):
        for node, found in enumerate(inputs):
            before[node] |= _union(before, found)
        for node in reversed(range(len(own))):
            for each in inputs[node]:
                after[each] |= after[node]
    return before, after


def _union(marks: Sequence[int], indexes: Sequence[int]) -> int:
    bits = 0
    for index in indexes:
        bits |= marks[index]
    return bits


def _matrix(marks: Sequence[int], width: int) -> Matrix:
    packed = np.frombuffer(b"".join(bits.to_bytes(width // 8 + 1, "little") for bits in marks), np.uint8)
    return np.unpackbits(packed.reshape(len(marks), -1), 1, width, "little").astype(np.float32)
