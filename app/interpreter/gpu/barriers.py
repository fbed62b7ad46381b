"""How asynchronous work is waited for: in numbered groups, or through a barrier object."""

import re
from typing import Literal

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame, Running
from app.interpreter.gpu.shared import Pending, View, write
from app.interpreter.gpu.warps import predicated, where
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Held, filled
from parsers.mlir import Op, integer_of

Unit = Literal["copies", "tile stores", "wgmma", "tcgen05"]


class Groups:
    """One partition's work on one unit. Groups end in the order in which they were closed."""

    def __init__(self, programs: int) -> None:
        self.closed, self.awaited = np.zeros((2, programs), np.int64)

    def join(self, frame: Frame) -> Pending:
        slots, number = frame.slots, self.closed[frame.slots] + 1
        return Pending(self, lambda: self.awaited[slots] < number)

    def close(self, frame: Frame) -> None:
        self.closed[frame.slots] += 1

    def wait(self, frame: Frame, left: int) -> None:
        self.reach(frame.slots, self.closed[frame.slots] - left)

    def reach(self, slots: Array, number: Array) -> None:
        self.awaited[slots] = np.maximum(self.awaited[slots], number)


def groups(frame: Frame, unit: Unit) -> Groups:
    """The default partition has the warps of the code around it."""
    key = unit, frame.partition if frame.partition and frame.partition[1] else None
    found: Groups = frame.batch.state.get(key) or Groups(len(frame.batch.programs))
    frame.batch.state[key] = found
    return found


@runs("ttg.async_commit_group")
def _commit(frame: Frame, op: Op, *tokens: None) -> None:
    groups(frame, "copies").close(frame)


@runs("ttg.async_wait", "amdg.async_wait", "amdg.async_tdm_wait", "amdg.async_tdm_intrinsic_wait")
def _wait_for_copies(frame: Frame, op: Op, *tokens: None) -> None:
    """For AMD the number may count instructions, which the IR does not show. So all count as done."""
    copies = groups(frame, "copies")
    if op.kind == "ttg.async_wait" and not frame.run.target.is_amd:
        copies.wait(frame, op.integers("num")[0])
    else:
        copies.close(frame)
        copies.wait(frame, 0)


@runs("ttng.async_tma_store_wait")
def _wait_for_stores(frame: Frame, op: Op) -> None:
    groups(frame, "tile stores").wait(frame, op.integers("pendings")[0])


class _Barriers:
    """The barrier objects of one allocation. Phases are counted on when one is set up again."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count, self.missing, self.bytes, self.phase, self.first, self.seen = np.zeros(
            (6, *shape), np.int64
        )
        # Groups that are known to have ended once a phase has been seen to: (place, phase, groups, number)
        self.promises: list[tuple[tuple[Array, Array], Array, Groups, Array]] = []


@decoded
def _signals_other_blocks(op: Op) -> bool:
    """A copy to several blocks does not count: each barrier still gets the bytes of its own block."""
    to_several = op.has("tcgen05") and ("multicast" in op.attributes or " descs " in op.syntax)
    return to_several or bool(op.integer("multicastCTA")) or "fromCTA" in op.attributes


class Barrier:
    """One barrier object, in each program of a frame. A cluster's are in step, so one stands for all."""

    def __init__(self, frame: Frame, op: Op, view: View, *, is_new: bool = False) -> None:
        allocation, cells = view.allocation, view.cells.reshape(len(view.cells), -1)[:, 0]
        if allocation not in frame.batch.state:
            frame.batch.state[allocation] = _Barriers(allocation.bytes.view(np.int64).shape)
        self.frame, self.at = frame, (frame.slots, cells)
        self.all: _Barriers = frame.batch.state[allocation]
        if _signals_other_blocks(op):
            raise RefusedError(op, "it signals other blocks of its cluster, which run as one here")
        if cells.min() < 0:
            raise RefusedError(op, "its barrier lies outside the buffer of barriers")
        if not (is_new or self.all.count[self.at].all()):
            raise RefusedError(op, "its barrier has not been set up")

    def set_up(self, count: int) -> None:
        state, at = self.all, self.at
        state.count[at], state.missing[at], state.bytes[at] = count, count, 0
        state.first[at] = state.phase[at]

    def signal(self, arrivals: int = 0, expected_bytes: int = 0) -> None:
        state, at = self.all, self.at
        state.missing[at] -= arrivals
        state.bytes[at] += expected_bytes
        complete = (state.missing[at] == 0) & (state.bytes[at] == 0)
        state.phase[at] += complete
        state.missing[at] += complete * state.count[at]
        self.frame.run.progress += 1

    def pending(self) -> Pending:
        state, at, phase = self.all, self.at, self.all.phase[self.at]
        return Pending(state, lambda: state.seen[at] <= phase)

    def promise(self, work: Groups) -> None:
        """The present phase will not end before this work."""
        work.close(self.frame)
        self.all.promises.append((self.at, self.all.phase[self.at], work, work.closed[self.frame.slots]))

    def has_ended(self, parity: Array) -> bool:
        return bool(((self.all.phase[self.at] - self.all.first[self.at] ^ parity) & 1).all())

    def see(self) -> None:
        state = self.all
        state.seen[self.at] = state.phase[self.at]
        promises, state.promises = state.promises, []
        for at, phase, work, number in promises:
            kept = state.seen[at] > phase
            work.reach(at[0], number * kept)
            if not kept.all():
                state.promises.append((at, phase, work, number))


@decoded
def _number(op: Op) -> int:
    """As in `ttng.init_barrier %b, 1`."""
    written = re.search(r",\s*(\d+)", op.syntax)
    return int(written[1]) if written else [*op.integers("count"), *op.integers("size")][0]


@runs("ttng.init_barrier")
def _set_up(frame: Frame, op: Op, view: View) -> None:
    Barrier(frame, op, view, is_new=True).set_up(_number(op))


@runs("ttng.barrier_expect")
@predicated
def _expect(frame: Frame, op: Op, view: View, *_: Array) -> None:
    Barrier(frame, op, view).signal(1, _number(op))


@runs("ttng.arrive_barrier")
@predicated
def _arrive(frame: Frame, op: Op, view: View, *_: Array) -> None:
    Barrier(frame, op, view).signal(_number(op))


@runs("ttng.async_copy_mbarrier_arrive")
def _arrive_after_copies(frame: Frame, op: Op, view: View) -> None:
    """Each thread arrives. Unless the op says otherwise, it first adds itself to those that are expected."""
    barrier = Barrier(frame, op, view)
    barrier.promise(groups(frame, "copies"))
    if "noIncrement" in op.attributes:
        header = frame.partition[0].regions[frame.partition[1]].header if frame.partition else ""
        warps = re.search(r"num_warps\((\d+)\)", header)
        barrier.signal(
            32 * int(warps[1] if warps else integer_of(frame.run.module.attribute("num-warps")) or 0)
        )


@runs("ttng.clc_try_cancel")
def _try_to_cancel(frame: Frame, op: Op, answer: View, view: View) -> None:
    """A request for another program's work may always fail. Here it does, so that each does its own."""
    barrier = Barrier(frame, op, view)
    write(frame, op, answer, np.zeros(1, answer.dtype), None, barrier.pending())
    barrier.signal(expected_bytes=-16)


@runs("ttng.clc_try_cancel_sync", "ttng.clc_load_result", "ttng.clc_is_canceled", "ttng.clc_get_program_id")
def _nothing_cancelled(frame: Frame, op: Op, *_: Held) -> list[Array | None]:
    return [filled(each.type) if (each.type.bits or 128) <= 64 else None for each in op.results]


@runs("ttng.wait_barrier")
def _wait(frame: Frame, op: Op, view: View, parity: Array, *rest: Held) -> Running[None]:
    """After the phase may come a predicate, and then buffers that are kept alive."""
    if active := where(frame, rest[0] if rest and isinstance(rest[0], np.ndarray) else None):
        barrier, parity = Barrier(active, op, active[op.operands[0]]), active[op.operands[1]]
        yield from active.wait(op, lambda: barrier.has_ended(parity))
        barrier.see()
