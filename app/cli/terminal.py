"""Progress for a command that runs in a terminal."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TerminalProgress:
    """Steps go to standard error if a person is watching it, and the log if it was asked for."""

    verbose: bool = False

    def step(self, description: str) -> None:
        if self.verbose or sys.stderr.isatty():
            print(f"{description}...", file=sys.stderr, flush=True)

    def log(self, text: str) -> None:
        if self.verbose and text:
            print(text.rstrip("\n"), file=sys.stderr, flush=True)

    def so_far(self, result: dict[str, Any]) -> None:
        pass

    def cancelled(self) -> bool:
        return False  # Ctrl+C raises KeyboardInterrupt by itself
