"""How slow work reports to whoever started it: a job, or a command in a terminal."""

from typing import Any, Protocol


class CancelledError(Exception):
    """Raised by slow work once it sees that it was cancelled."""


class Progress(Protocol):
    def step(self, description: str) -> None:
        """Say what is being done now."""

    def log(self, text: str) -> None:
        """Add to the log."""

    def so_far(self, result: dict[str, Any]) -> None:
        """Offer a part of the result, which goes out with the next step. A failure takes it back."""

    def cancelled(self) -> bool:
        """Cheap enough to ask several times a second while waiting for a child process."""


class Silent:
    def step(self, description: str) -> None:
        pass

    def log(self, text: str) -> None:
        pass

    def so_far(self, result: dict[str, Any]) -> None:
        pass

    def cancelled(self) -> bool:
        return False


class Unreported(Silent):
    """For a part of some work, which is cancelled with it."""

    def __init__(self, whole: Progress) -> None:
        self._whole = whole

    def cancelled(self) -> bool:
        return self._whole.cancelled()
