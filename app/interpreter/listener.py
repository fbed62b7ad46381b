"""What can be heard of a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from app.interpreter.frame import Frame, Run
    from app.interpreter.memory import Access
    from app.interpreter.values import Held
    from parsers.mlir import Block, Op


class Listener:
    """Only methods that a subclass overrides are called. Any of them may raise `StopRun`."""

    hears_combiners = False  # the ops in the region of a reduction, a scan or a map, whose rows are elements
    hears_overwritten = False  # what a store finds, as `Access.old`

    def wants(self, op: Op) -> bool:
        """Asked once for each op: whether to call `before_op` and `after_op` for it."""
        return True

    def start(self, run: Run) -> None:
        """The buffers have their addresses, and no program has run."""

    def start_batch(self, frame: Frame) -> None:
        """Programs that run together start. Where programs wait for others, batches overlap."""

    def enter_block(self, frame: Frame, block: Block) -> None:
        """Its arguments are bound. A loop's body is entered once in each pass."""

    def before_op(self, frame: Frame, op: Op, operands: Sequence[Held]) -> None:
        """Of an op that ends a block, this is all that is heard."""

    def after_op(self, frame: Frame, op: Op, operands: Sequence[Held], results: Sequence[Held]) -> None:
        """The results are bound, and the operands not yet dropped."""

    def access(self, frame: Frame, access: Access) -> None:
        """Global memory has been read or written."""

    def shared_access(self, frame: Frame, access: Any) -> None:
        """Shared memory has been read or written."""

    def end_batch(self, frame: Frame) -> None:
        """Its programs have all returned."""

    def finish(self) -> None:
        """The run has ended, or a listener has stopped it."""
