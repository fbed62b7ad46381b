"""Answers a question about one value of a run, or says why the run never computed it."""

from collections.abc import Iterator
from typing import cast

from app.core.errors import BadInputError
from app.linking.places import place_at
from app.running.cpu.launch import CpuLaunch, why_not_on_cpu
from app.running.cpu.results import CpuRunResult
from app.running.results import CpuStage
from app.running.values.choices import choice_of, subject_named
from app.running.values.records import LoopPass, SeenValue, ValueQuery
from app.running.values.replay import Replay
from app.running.values.route import Route, call_paths
from app.running.values.snapshots import Snapshot
from app.running.values.watching import Passes, Trace
from parsers.mlir import Op


class RunValues:
    """It lives in the child process, and keeps what makes the next question quicker."""

    def __init__(self, launch: CpuLaunch, result: CpuRunResult) -> None:
        # Where time ran out in a loop, the programs did start, and their values may tell why it is endless.
        is_sample = result.skipped and result.skipped[1] < result.programs
        self._replay = Replay(launch, range(*result.skipped) if result.skipped and is_sample else range(0))
        self._result, self._kernel, self._grid = result, launch.kernel, launch.grid

    def see(self, query: ValueQuery) -> tuple[SeenValue, Snapshot | None]:
        """The answer has no `tensor` yet: the snapshot holds its elements."""
        kernel, stage = self._kernel, cast(CpuStage, query.stage)
        if reason := why_not_on_cpu(kernel, stage):
            raise BadInputError(reason)
        subject = subject_named(kernel, stage, query.line, query.name)
        paths = {tuple(op.line for op in path): path for path in call_paths(kernel.mlir(stage), subject.op)}
        calls = query.calls if query.calls in paths else next(iter(paths), ())
        x, y, z = (*query.program, 0, 0, 0)[:3]
        seen = SeenValue(
            choice=choice_of(kernel, stage, subject), program=(x, y, z), calls=calls, call_paths=(*paths,)
        )
        if not paths:
            return seen.model_copy(
                update={"missing": "The kernel never calls the function that has it."}
            ), None
        if reason := self._why_no_program(seen.program):
            return seen.model_copy(update={"missing": reason}), None
        route, program = Route(subject, paths[calls]), self._number(seen.program)
        asked = query.passes[: len(route.loops)]
        trace = self._replay.trace(stage, route, program, asked)
        found = trace.find(asked)
        passes = found or asked + (0,) * (len(route.loops) - len(asked))
        snapshot = None if found is None else trace.snapshots[found]
        answer = {
            "loops": tuple(self._loops(stage, route, trace, passes)),
            "description": snapshot and snapshot.description,
            "missing": None if snapshot else self._why_missing(stage, route, trace, passes),
            "first_computed": next(iter(trace.computed), None),
            "first_nan": trace.first_nan,
            "notes": tuple(self._notes(stage, trace, program)) if snapshot else (),
        }
        return seen.model_copy(update=answer), snapshot

    def _number(self, program: tuple[int, int, int]) -> int:
        x, y, z = program
        return x + self._grid[0] * (y + self._grid[1] * z)

    def _why_no_program(self, program: tuple[int, int, int]) -> str | None:
        if not all(0 <= index < extent for index, extent in zip(program, self._grid, strict=True)):
            return f"There is no program {program}: the grid is {self._grid}, and programs count from 0."
        if self._number(program) in self._replay.skipped:
            return f"Program {program} did not run. {self._result.incomplete}"
        return None

    def _loops(self, stage: CpuStage, route: Route, trace: Trace, passes: Passes) -> Iterator[LoopPass]:
        for depth, gate in enumerate(route.loops):
            index = route.gates.index(gate)
            counter = trace.entered.get((index, passes[: depth + 1]))
            yield LoopPass(
                place=place_at(self._kernel, stage, gate.op.line),
                number=passes[depth],
                count=_count(trace, index, passes[:depth]) if trace.is_whole else None,
                counter=None if counter is None else f"{gate.op.arguments[0].name} = {counter}",
            )

    def _why_missing(self, stage: CpuStage, route: Route, trace: Trace, passes: Passes) -> str:
        if trace.failure and not trace.is_whole:
            return f"The run ended before it got there. {trace.failure}"
        depth = 0
        for index, gate in enumerate(route.gates):
            is_loop = gate.op.has("loop")
            if (index, passes[: depth + is_loop]) in trace.entered:
                depth += is_loop
                continue
            where, when = self._where(stage, gate.op), "this program" + " and pass" * bool(depth)
            if is_loop and (count := _count(trace, index, passes[:depth])):
                return (
                    f"There is no pass {passes[depth]}: in {when}, the loop at {where} makes "
                    f"{count:,} {'pass' if count == 1 else 'passes'}, counted from 0."
                )
            if _follows_a_jump(gate.op):
                break
            if is_loop:
                return f"It was never computed: in {when}, the loop at {where} makes no pass."
            if gate.op.has("branch"):
                return f"It was never computed: in {when}, the branch at {where} goes the other way."
        return "It was never computed: this program does not get there, as it returns or branches off before."

    def _notes(self, stage: CpuStage, trace: Trace, program: int) -> Iterator[str]:
        result = self._result
        if stage != result.stage:
            yield f"The run was of the {result.stage.upper()}, on the same inputs."
        if result.incomplete and not self._replay.skipped and program >= result.programs_run:
            yield "The run stopped before this program ended, so it may not have come this far."
        if trace.stray_read:
            yield (
                f"This program reads outside a buffer at {self._where(stage, trace.stray_read)}. The CPU "
                "goes on with 0 for those elements, and a GPU with anything."
            )

    def _where(self, stage: CpuStage, op: Op) -> str:
        return str(place_at(self._kernel, stage, op.line))


def _count(trace: Trace, gate: int, outer: Passes) -> int:
    return sum(index == gate and passes[:-1] == outer for index, passes in trace.entered)


def _follows_a_jump(op: Op) -> bool:
    """Whether it stands in a block that a program may never enter."""
    return op.parent is not None and not any(op in each.blocks[0].ops for each in op.parent.regions)
