"""Releases that may overtake the stores before them, as one thread releases for its whole program.

That is a race, but so many locks are written this way, and work, that it is only remarked on.
"""

from functools import cache

import numpy as np

from app.interpreter.checks.ordering import Times
from app.interpreter.checks.report import Report
from app.interpreter.checks.threads import Sync
from app.interpreter.frame import Frame
from parsers.mlir import Op
from parsers.release import Quirk


class Unlocks:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._spans_warps = cache(report.threads.spans_warps)
        self.overtaken: dict[Op, Op] = {}  # each such store, with the release

    def stored(self, frame: Frame, op: Op, shape: tuple[int, ...], times: Times) -> None:
        if self._spans_warps(op, shape):
            epochs = times.stores.setdefault(op, np.zeros_like(times.epochs))
            epochs[frame.slots] = times.epochs[frame.slots]

    def released(self, frame: Frame, op: Op, times: Times) -> None:
        is_bare = Quirk.ATOMICS_WITHOUT_BARRIERS.holds(self._report.kernel.release.newest)
        if is_bare and op.kind == "tt.atomic_rmw":
            for store, epochs in times.stores.items():
                if (epochs > times.synced[Sync.PROGRAM])[frame.slots].any():
                    self.overtaken.setdefault(store, op)

    def relied_on(self, store: Op) -> None:
        """Another program has touched what it wrote."""
        if (release := self.overtaken.get(store)) and release not in self._report.remarks:
            place = self._report.place
            self._report.remarks[release] = (
                f"The atomic at {place(release)} lets other programs use what is stored at {place(store)}, "
                "but this Triton does not make it wait for the other warps' stores, so they may rarely "
                "find old values. Put tl.debug_barrier() before the atomic."
            )
