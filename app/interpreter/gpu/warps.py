"""Warp specialization, and ops that only some programs run."""

from collections.abc import Callable
from functools import wraps

from app.interpreter.execution import parted, run_region, side_by_side
from app.interpreter.frame import Frame, Running
from app.interpreter.table import runs
from app.interpreter.values import Array, Held, filled
from parsers.mlir import Op
from parsers.mlir.regions import reachable


def where(frame: Frame, condition: Array | None) -> Frame | None:
    """The programs in which a predicate holds, if there are any. An op with none runs in all."""
    way, rows = (0, None) if condition is None else next(parted(frame, condition != 0))
    if way:
        return None
    return frame if rows is None else frame.child(rows)


def predicated(rule: Callable[..., None]) -> Callable[..., None]:
    """For an op whose mask is one predicate, and which gives at most a token."""

    @wraps(rule)
    def run(frame: Frame, op: Op, *_: Held) -> None:
        if active := where(frame, frame.operand(op, "mask")):
            rule(active, op, *(active[value] for value in op.operands))

    return run


@runs("ttg.warp_specialize")
def _specialize(frame: Frame, op: Op, *_: Held) -> Running[list[Held]]:
    """In the generic form the partitions are an op of their own, and either op may hold the captures."""
    holder = next((each for each in op.regions[-1].ops[:1] if each.kind == f"{op.kind}.partitions"), None)
    regions = [op.regions[0], *holder.regions] if holder else op.regions
    captures = frame.held(op.operands or (holder.operands if holder else []))
    tasks = [
        run_region(frame.child(partition=(op, number)), region, captures if number else [])
        for number, region in enumerate(regions)
    ]
    return (yield from side_by_side(frame, tasks))[0]


def _only_staggers(op: Op) -> bool:
    """Whether its result decides nothing but which warps stop at a barrier."""
    users = reachable(op.results[0].uses, lambda user: (use for each in user.results for use in each.uses))
    return all(user.has("elementwise", "barrier") for user in users)


@runs("gpu.thread_id", "ttg.warp_id", "rocdl.workitem.id.x", when=_only_staggers)
def _any_thread(frame: Frame, op: Op) -> Array:
    """AMD's ping-pong schedule puts half of the warps a step behind. Any other use is refused."""
    return filled(op.results[0].type)


@runs("ttg.barrier", "ttng.cluster_barrier", "ttng.cluster_arrive", "ttng.cluster_wait", "amdg.cond_barrier")
@runs("amdg.cluster_barrier_arrive", "amdg.cluster_barrier_wait", "rocdl.s.barrier", "rocdl.barrier")
@runs(
    "ttng.fence_async_shared", "ttng.fence_mbarrier_init_release_cluster", "ttng.tensormap_fenceproxy_acquire"
)
@runs("ttg.local_dealloc", "ttng.inval_barrier", "ttng.tmem_wait", "amdg.memory_counter_wait")
@runs("rocdl.s.setprio", "rocdl.sched.barrier", "rocdl.sched.group.barrier", "rocdl.iglp.opt")
@runs("rocdl.s.waitcnt", "amdg.instruction_sched_hint", "ttg.warp_return")
def _changes_nothing(frame: Frame, op: Op, *operands: Held) -> None:
    """The threads of a partition run as one here, and in written order."""
