"""What `--kernel` chooses."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.core.wording import printable
from app.diffing.pairing import family
from app.ingest.disk import ingest_paths
from app.ingest.local import kernels_of

_MOST_LISTED = 12


def kernels_at(path: Path, wanted: str | None, settings: Settings, *, kin: bool = False) -> list[Kernel]:
    """Those with that name; else that pattern; else with that in their name or folder.

    With `kin`, a name also takes in those that differ from it only by a generated suffix.
    """
    return _with_warnings(path, _matching(path, wanted, settings, kin))


def _matching(path: Path, wanted: str | None, settings: Settings, kin: bool = False) -> list[Kernel]:
    ingested = ingest_paths([path], settings)
    _warn(str(path), ingested.warnings)
    kernels = kernels_of(ingested)
    if wanted is None:
        return kernels
    names = {each: each.manifest.name for each in kernels}
    chosen = (
        [each for each, name in names.items() if name == wanted and not kin]
        or [each for each, name in names.items() if any(fnmatchcase(n, wanted) for n in (name, family(name)))]
        or [each for each, name in names.items() if wanted in f"{name} {each.manifest.path}"]
    )
    if not chosen:
        raise BadInputError(f"No kernel in {path} matches {wanted!r}. It holds:\n{_listing(kernels)}")
    return chosen


def kernel_at(path: Path, wanted: str | None, settings: Settings) -> Kernel:
    """Just one. Of several builds of one kernel, the autotuner's choice."""
    matches = _matching(path, wanted, settings)
    if len({each.manifest.name for each in matches}) == 1:
        matches = [each for each in matches if each.manifest.autotune_winner] or matches
    if len(matches) > 1:
        raise BadInputError(
            f"{path} holds {len(matches)} such kernels. Give --kernel a part of a name or folder:\n"
            f"{_listing(matches)}"
        )
    return _with_warnings(path, matches)[0]


def _with_warnings(path: Path, kernels: list[Kernel]) -> list[Kernel]:
    for kernel in kernels:
        _warn(f"{path}: {kernel.manifest.name}", kernel.read_warnings())
    return kernels


def _warn(subject: str, warnings: Sequence[str]) -> None:
    for warning in warnings:
        print(printable(f"warning: {subject}: {warning}"), file=sys.stderr)


def _listing(kernels: Sequence[Kernel]) -> str:
    lines = [printable(f"  {each.manifest.name}  {each.manifest.path}") for each in kernels[:_MOST_LISTED]]
    more = [f"  and {len(kernels) - _MOST_LISTED} more"] if len(kernels) > _MOST_LISTED else []
    return "\n".join(lines + more)
