"""The ways in which a run ends early."""

from app.core.errors import UnavailableError
from parsers.mlir import Op


class RefusedError(UnavailableError):
    """The run has reached an op that it could only guess at."""

    template = "The CPU cannot run `{name}` on line {line}: {reason}."

    def __init__(self, op: Op, reason: str) -> None:
        super().__init__(self.template.format(name=op.name, line=op.line, reason=reason))
        self.op = op


class HangError(RefusedError):
    template = "The kernel never ends: at `{name}` on line {line}, {reason}."


class StopRun(Exception):
    """Raised by a listener that has seen enough."""
