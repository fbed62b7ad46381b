"""Gathers instructions into runs, each of which is taken to come from one op."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from app.linking.inference.iterations import Iteration, iterations_of
from app.linking.inference.steps import Step, inputs_through_memory
from parsers.opcodes import Role


@dataclass
class Run:
    """Neighbouring instructions of one iteration of one stack, with one role."""

    role: Role
    stack_id: int
    iteration: Iteration
    stretch: int  # runs with the same number stand under one `.loc`
    pinned: int | None  # the line of its op, where that is already settled
    steps: list[Step] = field(default_factory=list)
    indexes: list[int] = field(default_factory=list)  # of its steps, among all


def form_runs(
    steps: Sequence[Step], pins: Mapping[int, int], reach: int
) -> tuple[list[Run], set[tuple[int, int]]]:
    """The runs in order, and each pair of runs in which the first writes a register that the second reads.

    `pins` gives an op's line for some indexes into `steps`. An instruction joins a run of its iteration and
    role across at most `reach` stretches of other code.
    """
    runs: list[Run] = []
    run_of: list[int] = []
    flows: set[tuple[int, int]] = set()
    latest: dict[Hashable, tuple[int, int]] = {}  # a run, and the last stretch that added to it
    stretch, previous = 0, None
    inputs = list(inputs_through_memory(steps))
    # Without a location, nothing but a change of opcode tells that another op has begun.
    iterations = iterations_of([step.stack_id or step.opcode for step in steps], inputs)
    for index, (step, iteration) in enumerate(zip(steps, iterations, strict=True)):
        place = iteration, step.loop_depth
        stretch, previous = stretch + (place != previous), place
        key = place, step.role, pins.get(index)
        number, last_stretch = latest.get(key, (-1, 0))
        if number < 0 or stretch - last_stretch > reach:
            number = len(runs)
            runs.append(Run(step.role, step.stack_id, iteration, stretch, pins.get(index)))
        latest[key] = number, stretch
        runs[number].steps.append(step)
        runs[number].indexes.append(index)
        run_of.append(number)
        flows.update((run_of[each], number) for each in inputs[index] if run_of[each] != number)
    return runs, flows
