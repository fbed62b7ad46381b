"""Questions about PTX, AMDGCN and SASS that several analyses ask."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from app.core.kernel import Kernel
from app.core.manifest import Stage
from parsers.documents import Listing


def assembly_stage(kernel: Kernel) -> Literal["ptx", "amdgcn"] | None:
    return "ptx" if kernel.has("ptx") else "amdgcn" if kernel.has("amdgcn") else None


def damage(kernel: Kernel, stage: Stage) -> str | None:
    """Why what a stage does not show may still be in the kernel."""
    warning = next(iter(kernel.document(stage).warnings), None)
    return warning and f"The {stage.upper()} is incomplete or damaged, first at line {warning.line}."


class ByLocation:
    """Some lines of a listing, to be found from the location of the op that made them."""

    def __init__(self, listing: Listing, lines: Iterable[int]) -> None:
        self.lines = list(lines)
        self._by_frame: dict[object, list[int]] = defaultdict(list)
        for line in self.lines:
            if stack := listing.stack_at(line):
                self._by_frame[stack[0]].append(line)

    @property
    def has_locations(self) -> bool:
        return bool(self._by_frame)

    def at(self, stack: tuple[object, ...]) -> list[int]:
        return self._by_frame.get(stack[0], []) if stack else []
