"""A kernel's passes, whether they came in a log or have to be collected from a recompile."""

import time
from functools import lru_cache
from typing import Any

from app.compiling.passes import collect_passes, with_passes
from app.compiling.provenance import snapshot_text
from app.core.errors import BusyError, UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.core.progress import Progress
from app.diffing.options import DEFAULT_OPTIONS
from app.diffing.stage_diff import diff_texts
from app.services.workspace import Workspace
from app.storage.jobs import ACTIVE

_POLL_SECONDS = 0.03
_PATIENCE_SECONDS = 120
_SNAPSHOTS_KEPT = 3


class PassChanges(Record):
    """Against the pass before, apart from names and locations. A changed line counts on both sides."""

    added: int
    removed: int
    new_lines: list[int]


def kernel_with_passes(workspace: Workspace, kernel_id: str) -> Kernel:
    """Its `manifest.passes` is filled in, and `read_blob` serves them. The first call can take seconds."""
    kernel = workspace.kernel(kernel_id)
    if known := with_passes(kernel):
        return known
    job = workspace.jobs.submit(
        passes_job, {"kernel_id": kernel_id}, lane="compile", once=f"passes {kernel_id}"
    )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while job.state in ACTIVE:
        if time.monotonic() > deadline:
            raise BusyError("The passes are still being collected. Try again in a while.")
        time.sleep(_POLL_SECONDS)
        job = workspace.store.jobs.get(job.id)
    if known := with_passes(kernel):
        return known
    raise UnavailableError(f"The passes could not be collected. {job.error or 'The job was cancelled.'}")


def snapshot_kernel(kernel: Kernel, index: int) -> Kernel:
    """A kernel whose TTGIR is the IR after a pass. A log has many passes, so only the latest few are kept."""

    def make(index: int) -> Kernel:
        content = snapshot_text(kernel, index).encode()
        stages = {"ttgir": kernel.manifest.passes[index].digest}
        return Kernel(kernel.manifest.model_copy(update={"stages": stages}), lambda _: content)

    return kernel.memo("snapshots", lambda: lru_cache(_SNAPSHOTS_KEPT)(make))(index)


def changes_of(kernel: Kernel, index: int) -> PassChanges:
    text = snapshot_text(kernel, index)
    if not kernel.manifest.passes[index].changed:
        return PassChanges(added=0, removed=0, new_lines=[])
    diff = diff_texts(snapshot_text(kernel, index - 1), text, "ttgir", DEFAULT_OPTIONS.within_a_release())
    numbers = diff.right.code.numbers
    new = [numbers[row.right] for row in diff.rows if row.kind != "same" and row.right is not None]
    return PassChanges(added=diff.added, removed=diff.removed, new_lines=new)


def passes_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    collect_passes(workspace.kernel(payload["kernel_id"]), workspace.settings, progress)
    return {}
