"""Matrix products that read their operands from shared or tensor memory, and go on after their op."""

from itertools import pairwise

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.gpu.barriers import Barrier, groups
from app.interpreter.gpu.scaled import scaled_product, unchunked
from app.interpreter.gpu.shared import Pending, View, read, tensor_of, write
from app.interpreter.gpu.views import takes_buffer
from app.interpreter.gpu.warps import predicated, where
from app.interpreter.library.rounding import rounded
from app.interpreter.numbers import unsigned
from app.interpreter.ops.dots import dot
from app.interpreter.table import RULES, runs
from app.interpreter.values import Array, Held
from parsers.mlir import Op


@runs("tt.dot", when=takes_buffer)
def _dot(frame: Frame, op: Op, *_: Held) -> Held:
    return RULES["tt.dot"](frame, op, *(tensor_of(frame, op, value) for value in op.operands))


def _start_from(frame: Frame, op: Op, sums: Array) -> Array:
    accumulates = frame.operand(op, "accumulate")
    if accumulates is None:
        return sums
    return np.where(accumulates.reshape(-1, *[1] * (sums.ndim - 1)), sums, np.zeros(1, sums.dtype))


def _product(frame: Frame, op: Op, sums: Array, pending: Pending) -> Array:
    """The tensor cores have no f32 but tf32."""
    a, b = (tensor_of(frame, op, value, pending) for value in op.operands_as("a", "b"))
    if "is_unsigned" in op.attributes:
        a, b = unsigned(a), unsigned(b)
    if a.dtype == np.float32:
        a, b = (rounded(each, np.float32, "rz", fraction=10) for each in (a, b))
    return dot(frame, op, a, b, _start_from(frame, op, sums))


@runs("ttng.warp_group_dot")
def _wgmma(frame: Frame, op: Op, a: Held, b: Held, c: Array, *_: Array) -> Array:
    work = groups(frame, "wgmma")
    sums = _product(frame, op, c, work.join(frame))
    work.close(frame)
    if not (op.attribute("isAsync") or op.name.endswith("dot_async")):
        work.wait(frame, 0)
    return sums


@runs("ttng.warp_group_dot_wait")
def _wait_for_wgmma(frame: Frame, op: Op, *_: Held) -> list[Held]:
    groups(frame, "wgmma").wait(frame, op.integers("pendings")[0])
    return frame.held(op.operands if op.results else [])


def _commit(frame: Frame, op: Op, view: View) -> None:
    barrier = Barrier(frame, op, view)
    barrier.promise(groups(frame, "tcgen05"))
    barrier.signal(1)


@runs("ttng.tc_gen5_mma", "ttng.tc_gen5_mma_scaled")
@predicated
def _tcgen05(frame: Frame, op: Op, a: View, b: View, c: View, *_: Held) -> None:
    work = groups(frame, "tcgen05")
    pending, sums = work.join(frame), np.zeros((1, *c.shape), c.dtype)
    if frame.operand(op, "accumulate").any():
        sums = read(frame, op, c, op.operand("c"), pending)
    if scales := op.operands_as("scale"):
        sums = _start_from(frame, op, sums) + scaled_product(frame, op, [*scales], pending)
    else:
        sums = _product(frame, op, sums, pending)
    write(frame, op, c, sums, None, pending)
    # Barriers come last, each with its predicate if the release has those.
    last = max(
        at for at, value in enumerate(op.operands) if value.type.kind == "memdesc" and value.type.bits != 64
    )
    barriers = [pair for pair in pairwise([*op.operands[last + 1 :], None]) if pair[0] and pair[0].type.shape]
    for barrier, following in barriers:
        predicate = frame[following] if following and not following.type.shape else None
        if barrier and (active := where(frame, predicate)):
            _commit(active, op, active[barrier])
    if not barriers and "is_async" not in op.attributes:
        work.close(frame)
        work.wait(frame, 0)


@runs("ttng.tc_gen5_commit")
def _commit_tcgen05(frame: Frame, op: Op, view: View, *rest: Held) -> None:
    if active := where(frame, rest[0] if rest and isinstance(rest[0], np.ndarray) else None):
        _commit(active, op, active[op.operands[0]])


@runs("ttng.tmem_copy")
def _copy(frame: Frame, op: Op, source: View, target: View, barrier: View | None = None) -> None:
    pending = groups(frame, "tcgen05").join(frame)
    values = read(frame, op, source, op.operands[0], pending)
    if source.shape != target.shape:
        values = unchunked(values, target.shape[0])
    write(frame, op, target, values, None, pending)
    if barrier:
        _commit(frame, op, barrier)
