"""Links a listing to MLIR that shares no locations with it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from app.linking.inference.candidates import Odds, odds_of, offered
from app.linking.inference.dependencies import dependency_matrix
from app.linking.inference.evidence import fit_matrix
from app.linking.inference.landmarks import companions, pin_landmarks, pin_scheduled_landmarks
from app.linking.inference.ops import Shares, sites_of
from app.linking.inference.runs import Run, form_runs
from app.linking.inference.steps import Step, read_steps
from app.linking.relation import Partition, Relation, SingleLines, unlinked
from parsers.documents import Listing, Stack
from parsers.mlir import Module
from parsers.opcodes import Role

_LEAST_CHANCE_FOR_STACK = 0.5
# LLVM interleaves the code of neighbouring ops. Longer reaches make fewer runs, for larger kernels.
_REACHES = (2, 16, 256)
# Spreading takes time in proportion to runs x sites x sites. Beyond this, only landmarks are linked.
_MOST_WORK = 2 * 10**9
_MOST_SITES, _MOST_ENTRIES = 1500, 5 * 10**6


@dataclass(frozen=True)
class Alignment:
    relation: Relation
    stacks: Mapping[int, Stack] = field(default_factory=dict)  # by an op's line


def align(listing: Listing, module: Module) -> Alignment:
    steps, sites = _steps_with_ops(listing, module), sites_of(module)
    shares = Shares(module, listing.entry.threads if listing.entry else None)
    scheduled = listing.language == "amdgcn"
    if scheduled:
        landmarks = pin_scheduled_landmarks(steps, sites, shares, listing.stacks)
    else:
        landmarks = pin_landmarks(steps, sites, shares)
    if not landmarks:
        return Alignment(unlinked("The stages share no locations, and no load, store or dot lines up."))
    pins = landmarks | _prologues(steps, listing, module)
    if listing.language == "ptx":
        pins |= companions(steps, landmarks)
    # Scheduling scatters an op's code further.
    for reach in _REACHES[1:] if scheduled else _REACHES:
        runs, flows = form_runs(steps, pins, reach)
        entries = (len(runs) + len(flows)) * len(sites)
        if len(sites) <= _MOST_SITES and entries <= _MOST_ENTRIES and entries * len(sites) <= _MOST_WORK:
            fits = fit_matrix(runs, sites, shares) * dependency_matrix(steps, landmarks, runs, sites)
            odds = odds_of(runs, flows, sites, fits)
            break
    else:
        odds = [{} if run.pinned is None else {run.pinned: 1.0} for run in runs]
    cell_of = np.zeros(listing.line_count + 1, np.int32)
    for number, run in enumerate(runs, 1):
        for step in run.steps:
            cell_of[step.instruction.line] = number
    edges = {number: lines for number, lines in enumerate(map(offered, odds), 1) if lines}
    relation = Relation("inferred", Partition(cell_of), SingleLines(module.line_count), edges)
    return Alignment(relation, _stacks(runs, odds, listing, module))


def _steps_with_ops(listing: Listing, module: Module) -> list[Step]:
    """Leaves out library functions, which no op of the module wrote."""
    symbols = {function.symbol for function in module.functions}
    foreign = [each for each in listing.functions if not each.is_entry and each.name not in symbols]
    lines = {line for each in foreign for line in range(each.line, each.end_line + 1)}
    return read_steps(listing, lines)


def _prologues(steps: Sequence[Step], listing: Listing, module: Module) -> dict[int, int]:
    """A function's own code stands at column 0 of its `def`, where no expression can begin."""
    if module.entry is None or listing.entry is None:
        return {}
    if not any(step.stack_id for step in steps):
        entry = range(listing.entry.line, listing.entry.end_line)
        own = (index for index, step in enumerate(steps) if step.instruction.line in entry)
        return {
            index: module.entry.line for index in own if _reads_parameter(steps[index], listing.entry.name)
        }
    inside = (step for step in steps if step.instruction.line > listing.entry.line)
    first = min(inside, key=lambda step: step.instruction.line, default=None)
    stack = listing.stacks[first.stack_id] if first else ()
    if first is None or len(stack) != 1 or stack[0].column != 0:
        return {}
    return {index: module.entry.line for index, step in enumerate(steps) if step.stack_id == first.stack_id}


def _reads_parameter(step: Step, function: str) -> bool:
    return step.role is Role.PARAMETER and any(name.startswith(function) for name in step.instruction.reads)


def _stacks(runs: Sequence[Run], odds: Sequence[Odds], listing: Listing, module: Module) -> dict[int, Stack]:
    """Each op takes the stack of the instructions that most likely came from it."""
    votes: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for run, chances in zip(runs, odds, strict=True):
        for line, chance in chances.items():
            if run.stack_id and chance >= _LEAST_CHANCE_FOR_STACK:
                votes[line][run.stack_id] += chance * len(run.steps) ** 0.5
    stacks = {line: listing.stacks[max(each, key=each.__getitem__)] for line, each in votes.items()}
    for function in module.functions:
        if any(frame.column for frame in stacks.get(function.line, ())):
            del stacks[function.line]  # LLVM moved the loads of parameters to their first uses
    # The front end splats and broadcasts an operand at the position of the op that needs it.
    for op in reversed(list(module.walk())):
        uses = op.result.uses if op.result and op.kind in ("tt.splat", "tt.broadcast") else ()
        if uses and uses[0].line in stacks:
            stacks[op.line] = stacks[uses[0].line]
    return stacks
