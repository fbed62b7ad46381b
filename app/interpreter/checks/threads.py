"""Which thread holds each element of an op, and which ops make threads wait for one another."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, reduce
from math import prod
from operator import or_
from typing import NamedTuple

import numpy as np

from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.interpreter.values import Array
from app.layouts.algebra import LinearLayout
from app.layouts.values import conversion_of, has_layout, held_indices, layout_of
from parsers.mlir import Op, Value, integer_of
from parsers.mlir.ops import Trait, Work
from parsers.mlir.regions import control_values, reachable
from parsers.release import Quirk

# The compiler puts a barrier between a write to shared memory and its reads, and around what waits.
_BARRIERS: tuple[Work | Trait, ...] = (
    "barrier", "mbarrier", "partition", "wait", "local_load", "local_store",
    "tensor_memory", "wgmma", "tcgen05", "copy", "tile_copy", "tensor_map", "tensor_map_fence",
)  # fmt: skip
_LANES = 32


class Sync(IntEnum):
    NONE = 0
    WARP = 1
    PROGRAM = 2


class Holders(NamedTuple):
    threads: Array  # the first that holds each element, in row-major order; -1 where it is not known
    copies: int  # the bits in which the numbers of the others that hold it differ
    lanes: int  # in a warp


def is_used(op: Op) -> bool:
    return any(value.uses for value in op.results)


class Threads:
    def __init__(self, kernel: Kernel, stage: Stage) -> None:
        self._kernel, self._stage = kernel, stage
        self.are_known = stage != "ttir"
        self.holders, self.sync = cache(self._holders), cache(self._sync)

    def thread(self, op: Op, shape: tuple[int, ...], element: int) -> int | None:
        """Where the warps of a partition start is decided after TTGIR."""
        holders = self.holders(op, shape) if not partition_of(op) else None
        return int(holders.threads[element]) if holders and holders.threads[element] >= 0 else None

    def spans_warps(self, op: Op, shape: tuple[int, ...]) -> bool:
        if holders := self.holders(op, shape):
            return bool(holders.threads.max() >= holders.lanes)
        return not self.are_known and not op.has("tile_copy") and prod(shape) > _LANES

    def needed_copies(self, load: Op) -> int:
        """The bits of the warps that load a copy of an element and need it, unlike those that idle along.

        A scalar that scales a wide tensor is needed by all. One that is only stored again is not.
        """

        def made_from(value: Value) -> Iterator[Value]:
            yield from value.receivers
            for use in value.uses:
                if value in control_values(use):
                    steered = use if use.regions else use.parent or use
                    yield from (each for op in steered.walk() for each in op.operands)
                elif self.sync(use) != Sync.PROGRAM:
                    yield from use.operands if use.has("writes") else use.results

        values = list(reachable(load.results, made_from))
        if not self.are_known:
            return load.results[0].type.size == 1 and any(value.type.size > _LANES for value in values)
        holders = self.holders(load, load.results[0].type.shape)
        layouts = filter(None, map(self._layout, values))
        distinct = reduce(or_, (_thread_bits(layout, copies=False) for layout in layouts), 0)
        return holders.copies & distinct & -holders.lanes if holders else 0

    def _holders(self, op: Op, shape: tuple[int, ...]) -> Holders | None:
        if not self.are_known or op.has("tile_copy"):
            return None
        if not shape:
            lanes = integer_of(self._kernel.mlir(self._stage).attribute("threads-per-warp")) or _LANES
            return Holders(np.zeros(1, np.int64), -1, lanes)
        values = (value for value in (*op.operands, *op.results) if value.type.shape == shape)
        layout = next(filter(None, map(self._layout, values)), None)
        if layout is None:
            return None
        held = held_indices(layout)
        elements, first_places = np.unique(held, return_index=True)
        threads = np.full(prod(shape), -1, np.int64)
        threads[elements] = first_places // layout.size("register")
        return Holders(threads, _thread_bits(layout, copies=True), layout.size("lane"))

    def _layout(self, value: Value) -> LinearLayout | None:
        try:
            layout = layout_of(self._kernel, value, self._stage) if has_layout(value.type) else None
        except UserError:
            return None
        return layout.linear if layout and layout.space == "registers" else None

    def _sync(self, op: Op) -> Sync:
        """In doubt there is a barrier: one too many hides a race, but one too few invents it."""
        if op.has(*_BARRIERS):
            return Sync.PROGRAM
        if op.has("atomic"):
            # A lock is a scalar, and stands for its whole program in every release.
            is_lock = op.operands[0].type.size == 1
            is_fenced = is_lock or not Quirk.ATOMICS_WITHOUT_BARRIERS.holds(self._kernel.release.newest)
            return (
                Sync.PROGRAM if is_used(op) or (is_fenced and op.keyword("sem") != "relaxed") else Sync.NONE
            )
        if op.has("collective"):
            layout, axis = self._layout(op.operands[0]), op.integer("axis")
            if layout is None or axis is None or any(step[axis] for step in layout.bases["warp"]):
                return Sync.PROGRAM
            return Sync.WARP if op.has("combines") else Sync.PROGRAM
        if op.has("dot"):
            return Sync.WARP if self.are_known else Sync.PROGRAM
        if op.has("convert_layout"):
            return self._conversion(op)
        return Sync.PROGRAM if op.kind == "tt.assert" and op.operands[0].type.shape else Sync.NONE

    def _conversion(self, op: Op) -> Sync:
        try:
            kind = conversion_of(self._kernel, op, self._stage).kind
        except UserError:
            return Sync.PROGRAM
        return {"registers": Sync.NONE, "shuffle": Sync.WARP, "shared": Sync.PROGRAM}[kind]


def _thread_bits(layout: LinearLayout, copies: bool) -> int:
    """The bits of a thread's number that lead to a copy, or else those that lead to another element."""
    return sum(1 << bit for bit, step in enumerate(layout.flat("lane", "warp")) if (step == 0) == copies)


def partition_of(op: Op) -> int:
    """0 for the program's own warps, and otherwise the number of the region that the op is in."""
    inner = op
    for outer in op.ancestors():
        if outer.has("partition"):
            number = next(at for at, region in enumerate(outer.regions) if inner in region.ops)
            return number + (outer.kind.endswith("partitions"))
        inner = outer
    return 0
