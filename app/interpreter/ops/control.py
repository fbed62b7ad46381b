"""Loops, branches and calls."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np

from app.interpreter.errors import HangError, RefusedError
from app.interpreter.execution import parted, rejoined, run_region
from app.interpreter.frame import Frame, Running
from app.interpreter.numbers import unsigned
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Held, plain, same, take
from parsers.mlir import Op
from parsers.mlir.regions import called_from, reachable

_UNCACHED = re.compile(r"cache_modifier = c[gv]")
_DEEPEST_CALL = 50
_PASSES_IN_A_TURN = 16  # after which a loop lets others run, or is asked whether it is stuck


class _Looping:
    """The programs that are still in a loop, and the results of those that have left it."""

    def __init__(self, frame: Frame, loop: Op) -> None:
        self.outer = self.frame = frame
        self.loop, self.depth = loop, len(frame.passes)
        self.rows = np.arange(frame.count)
        self.ends: list[tuple[Array, Sequence[Held]]] = []

    def start_pass(self, number: int) -> None:
        self.frame.passes[self.depth :] = [(self.loop, number)]

    def keep(self, going: Array, values: list[Held], results: int) -> list[Held] | None:
        """The values of those that go on, or None. The others leave with the first `results` of theirs."""
        ways = dict(parted(self.frame, going))
        staying, leaving = ways.get(0), ways.get(1)
        if 0 not in ways:
            self.ends.append((self.rows, values[:results]))
            return None
        if staying is None or leaving is None:
            return values
        self.ends.append((self.rows[leaving], [take(each, leaving) for each in values[:results]]))
        self.rows, passes = self.rows[staying], self.frame.passes
        self.frame = self.outer.child(self.rows)
        self.frame.passes[:] = passes
        return [take(each, staying) for each in values]

    def results(self) -> list[Held]:
        del self.outer.passes[self.depth :]
        return rejoined(self.ends)


@runs("scf.for")
def _for(frame: Frame, op: Op, counter: Array, upper: Array, step: Array, *_: Held) -> Running[list[Held]]:
    looping, carried = _Looping(frame, op), frame.held(op.operands[3:])
    compared = unsigned if op.syntax.lstrip().startswith("unsigned") else np.asarray
    # The distance is taken first, as a counter that wraps past its bound has still ended the loop.
    going = compared(counter) < compared(upper)
    if (going & (compared(step) <= 0)).any():
        raise HangError(op, "the loop's step is not positive")
    trips = np.where(going, (unsigned(upper - counter) - going) // unsigned(step) + going, np.uint64(0))
    for number in count():
        kept = looping.keep(trips > number, [*carried, counter, step, trips], len(carried))
        if kept is None:
            break
        *carried, counter, step, trips = kept
        looping.start_pass(number)
        carried = yield from run_region(looping.frame, op.regions[0], [counter, *carried])
        counter = counter + step
    return looping.results()


@runs("scf.while")
def _while(frame: Frame, op: Op, *_: Held) -> Running[list[Held]]:
    looping, carried, run = _Looping(frame, op), frame.held(op.operands), frame.run
    test, body = op.regions
    for number in count():
        looping.start_pass(number)
        before, programs, progress = carried, looping.frame.count, run.progress
        going, *passed = yield from run_region(looping.frame, test, carried)
        kept = looping.keep(plain(going), passed, len(passed))
        if kept is None:
            break
        carried = yield from run_region(looping.frame, body, kept)
        is_due = (number + 1) % _PASSES_IN_A_TURN == 0
        if is_due or polls(op):
            run.progress += looping.frame.count < programs or not all(map(same, before, carried))
            if polls(op) and (is_due or run.progress == progress):
                yield op
            elif run.progress == progress:
                stuck = run.coordinates(int(looping.frame.programs[0]))
                raise HangError(op, f"nothing changes from one pass to the next in program {stuck}")
    run.progress += bool(number and polls(op))  # a wait has ended
    return looping.results()


@decoded
def polls(op: Op) -> bool:
    """Whether it may go on until another program writes something."""
    if op.kind != "scf.while":
        return op.kind == "tt.atomic_poll"
    return any(_looks_again(inner, op) for function in called_from(op) for inner in function.walk())


def _looks_again(op: Op, loop: Op) -> bool:
    """An atomic, or a load that passes by the cache or has the same address in each pass."""
    if op.has("atomic", "assembly") or op.attribute("isVolatile") or op.keyword("cache") in ("cg", "cv"):
        return True
    if _UNCACHED.search(op.attributes.get("cachePolicy", "")):
        return True
    pointer = op.operand("pointer") if op.has("reads") else None
    made_from = reachable(
        [pointer] if pointer else [], lambda value: value.producer.operands if value.producer else ()
    )
    return bool(pointer) and not any(value.is_argument and value.owner is loop for value in made_from)


@runs("scf.if")
def _if(frame: Frame, op: Op, condition: Array) -> Running[list[Held]]:
    ends = []
    for way, rows in parted(frame, condition):
        if way < len(op.regions):
            taking = frame if rows is None else frame.child(rows)
            ends.append((rows, (yield from run_region(taking, op.regions[way], []))))
    return rejoined(ends) if op.results else []


@runs("scf.execute_region")
def _execute_region(frame: Frame, op: Op) -> Running[list[Held]]:
    return (yield from run_region(frame, op.regions[0], []))


@runs("tt.call")
def _call(frame: Frame, op: Op, *_: Held) -> Running[list[Held]]:
    if op.callee is None:
        raise RefusedError(op, f"the IR does not hold the body of {op.symbol}")
    if len(frame.calls) == _DEEPEST_CALL:
        raise RefusedError(op, f"calls are nested more than {_DEEPEST_CALL} deep")
    inside = frame.child(calls=(*frame.calls, op))
    return (yield from run_region(inside, op.callee.regions[0], frame.held(op.operands)))
