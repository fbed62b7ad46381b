"""Runs a grid: which programs go together, and who runs while another waits."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from app.core.errors import BadInputError
from app.interpreter import gpu, ops  # noqa: F401  (which fill the table)
from app.interpreter.arguments import Argument, bind_arguments
from app.interpreter.errors import HangError, StopRun
from app.interpreter.execution import run_region
from app.interpreter.frame import Batch, Frame, Run, Running
from app.interpreter.listener import Listener
from app.interpreter.ops.control import polls
from app.interpreter.values import Array, Held, types_of
from app.launches.plan import full_grid
from parsers.mlir import Module, Op
from parsers.targets import Target

_BATCH_ELEMENTS = 1 << 17  # in the largest tensor of a batch, so that it stays in the processor's cache
_MOST_WAITING = 8192  # more programs than a GPU holds at once
_MOST_RIVALS = 16  # programs that compete for locks
_CLOSE_ROUNDS = 12  # in which they do


@dataclass(frozen=True)
class Outcome:
    printed: Sequence[str]
    stopped: bool  # by a listener


def interpret(
    module: Module,
    grid: Sequence[int],
    arguments: Sequence[Argument],
    listeners: Sequence[Listener] = (),
    programs: Sequence[int] | None = None,
    target: Target | None = None,
    batch: int | None = None,
) -> Outcome:
    """Runs the module's kernel, which changes the buffers in place.

    `programs` are the numbers of the only ones to run, and `batch` is the most that run together.
    """
    entry = module.entry
    if entry is None:
        raise BadInputError("The IR holds no function to run.")
    if damage := module.damage:
        raise BadInputError(f"The IR cannot run, as it is damaged on line {damage.line}. {damage.message}")
    run = Run(module, full_grid(grid), target or Target(), listeners)
    numbers = range(math.prod(run.grid)) if programs is None else programs
    size = min(_batch_size(module), batch or _BATCH_ELEMENTS)
    batches = (np.array(numbers[first : first + size], np.int64) for first in range(0, len(numbers), size))
    stopped = False
    with np.errstate(all="ignore"), types_of(run.target):
        held = bind_arguments(run, entry, arguments)
        try:
            for start in run.hearers("start"):
                start(run)
            tasks = (_run_batch(run, entry, each, held) for each in batches)
            _take_turns(run, _compete(run, tasks), tasks)
        except StopRun:
            stopped = True
        for finish in run.hearers("finish"):
            finish()
    return Outcome(run.printed, stopped)


def _batch_size(module: Module) -> int:
    """Programs in step cannot wait for one another, so those that may wait run alone."""
    if any(op.has("partition") or polls(op) or _jumps_back(op) for op in module.kernel_ops):
        return 1
    largest = max((value.type.size for op in module.kernel_ops for value in op.results), default=1)
    return max(1, _BATCH_ELEMENTS // max(largest, 16))


def _jumps_back(op: Op) -> bool:
    if not op.successors or op.parent is None:
        return False
    blocks = (block for region in op.parent.regions for block in region.blocks)
    earlier = {block.label for block in blocks if block.ops and block.ops[0].position <= op.position}
    return any(label in earlier for label, _ in op.successors)


def _run_batch(run: Run, entry: Op, programs: Array, arguments: Sequence[Held]) -> Running[None]:
    frame = Frame(run, Batch(programs), programs, np.arange(len(programs)))
    frame.tell("start_batch")
    if run.pauses:  # rivals start together, so that a run which is cut short has all of them or none
        yield entry
    yield from run_region(frame, entry.regions[0], arguments)
    frame.tell("end_batch")


def _flag_accesses(module: Module) -> set[Op]:
    """The scalar atomics of a kernel that polls, and the scalar loads with which it does."""
    if not any(map(polls, module.kernel_ops)):
        return set()
    scalars = (op for op in module.kernel_ops if op.has("reads") and op.result and op.result.type.size == 1)
    return {op for op in scalars if op.has("atomic") or any(map(polls, op.ancestors()))}


def _compete(run: Run, batches: Iterator[Running[None]]) -> deque[Running[None]]:
    """Runs the first programs in turns of one access to a flag, and gives those that wait for later ones.

    One after another, each would find a lock free, and a lock that excludes nobody would seem to work.
    The last two of a small grid are left to run that way, which shows other races.
    """
    run.pauses = _flag_accesses(run.module)
    rivals = list(islice(batches, min(max(math.prod(run.grid) - 2, 2), _MOST_RIVALS) if run.pauses else 0))
    for number in count():
        if number == _CLOSE_ROUNDS:
            run.pauses = set()
        run.progress += 1  # no wait times out while later programs are held back
        before, rivals = len(rivals), [task for task in rivals if next(task, None)]
        if not run.pauses and len(rivals) == before:
            break
    return deque(rivals)


def _take_turns(run: Run, waiting: deque[Running[None]], batches: Iterator[Running[None]]) -> None:
    """Each batch runs until it ends or waits. Those that wait go on when no more can start."""
    idle_turns = 0
    while True:
        fresh = next(batches, None) if len(waiting) < _MOST_WAITING else None
        if fresh is None and not waiting:
            return
        task, progress = fresh or waiting.popleft(), run.progress
        waits_at = next(task, None)
        idle_turns = 0 if fresh or waits_at is None or run.progress != progress else idle_turns + 1
        if waits_at is not None:
            waiting.append(task)
            if idle_turns > 2 * len(waiting):
                raise HangError(waits_at, "it waits for something that no running program will do")
