"""The one limit on an analysis. Work is counted and not timed, so every machine gives the same answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event

from app.core.errors import BadInputError
from app.core.progress import CancelledError

BASE_STEPS, STEPS_PER_OP, MOST_STEPS = 30_000, 800, 1_000_000  # so a small text cannot cost much
NUMBERS_PER_STEP = 8192  # a step is one op, or one pass over this many numbers, which takes about as long
MOST_BYTES = 256 << 20
_LARGEST_ARRAY = MOST_BYTES // 8 // 8  # numbers: working on an array takes several of its size
# Set once nobody waits for the answer any more.
ABANDONED: ContextVar[Event | None] = ContextVar("abandoned", default=None)


class OverBudgetError(BadInputError):
    def __init__(self, excess: str) -> None:
        super().__init__(f"Working it out takes more than an analysis may use: {excess}.")


@dataclass
class Budget:
    steps: float = 0
    limit: int = BASE_STEPS
    abandoned: Event | None = field(default_factory=ABANDONED.get)

    def allow_for(self, ops: int) -> None:
        self.limit = max(self.limit, min(BASE_STEPS + STEPS_PER_OP * ops, MOST_STEPS))

    def spend(self, steps: float = 0, numbers: int = 0) -> None:
        self.steps += steps + numbers / NUMBERS_PER_STEP
        self.foresee(0)
        if self.abandoned and self.abandoned.is_set():
            raise CancelledError

    def foresee(self, steps: float) -> None:
        """Gives up at once on work that is bound to pass the limit."""
        if self.steps + steps > self.limit:
            raise OverBudgetError(f"over {self.limit:,} steps")


def check_memory(held_bytes: int) -> None:
    if held_bytes > MOST_BYTES:
        raise OverBudgetError(f"over {MOST_BYTES >> 20} MiB of memory")


def check_array(numbers: int) -> None:
    """Asked before the array is made."""
    check_memory(numbers * (MOST_BYTES // _LARGEST_ARRAY))


_CURRENT: ContextVar[Budget | None] = ContextVar("budget", default=None)


@contextmanager
def one_analysis() -> Iterator[Budget]:
    """The evaluations inside share a fresh budget, so an answer does not depend on who asked first."""
    token = _CURRENT.set(budget := Budget())
    try:
        yield budget
    finally:
        _CURRENT.reset(token)


def current_budget() -> Budget:
    """Outside `one_analysis`, an evaluation is an analysis by itself."""
    return _CURRENT.get() or Budget()
