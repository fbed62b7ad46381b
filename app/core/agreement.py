"""Signs that a kernel's stages are not of one compile, as after an edit to one file of a dump.

Only what no compiler pass brings about counts. Finding every edit takes a recompile.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from app.core.manifest import MLIR_STAGES

if TYPE_CHECKING:
    from app.core.kernel import Kernel

# Passes copy these from one access to another, and never make them up.
_HINTS = {
    "a volatile load": re.compile(r"isVolatile\s*=\s*true"),
    "evict_first": re.compile(r"=\s*evict_first\b|\bevict\s*=\s*2\b"),
    "evict_last": re.compile(r"=\s*evict_last\b|\bevict\s*=\s*3\b"),
}


def disagreements(kernel: "Kernel") -> list[str]:
    """A recompile is left out: it says itself which of its stages was edited."""
    if kernel.manifest.origin:
        return []
    signs = kernel.memo("disagreements", lambda: list(_signs(kernel)))
    return [f"The stages disagree, so one may have been edited: {each}." for each in signs]


def _signs(kernel: "Kernel") -> Iterator[str]:
    stages = [stage for stage in kernel.stages if stage in MLIR_STAGES]
    for earlier, later in pairwise(stages):
        if "evict" not in kernel.text(later) and "isVolatile" not in kernel.text(later):
            continue  # far quicker than the patterns
        for hint, pattern in _HINTS.items():
            found = pattern.search(kernel.text(later))
            if found and not pattern.search(kernel.text(earlier)):
                line = found.string.count("\n", 0, found.start()) + 1
                yield f"the {later} has {hint} on line {line}, and the {earlier} has none"
    if kernel.has("ptx") and not kernel.cubin_fits_ptx:
        yield "the cubin was assembled from another PTX"
