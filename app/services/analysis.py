"""Reports for single kernels, and the background pass that fills an upload's table."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from app.analysis.costs import Assembly, Costs, costs
from app.analysis.pressure import Pressure, pressure
from app.analysis.report import Report, Summary, report, summary
from app.core import nvidia_tools
from app.core.blobs import digest_of
from app.core.cache import Derived
from app.core.errors import UserError
from app.core.exact_links import EXACT_LINKS
from app.core.kernel import Kernel
from app.core.manifest import Manifest, Record
from app.core.progress import CancelledError, Progress
from app.jobs.pool import BACKGROUND_WIDTH
from app.services.kernels import table_order
from app.services.workspace import Workspace
from app.storage.jobs import Job

T = TypeVar("T")

_log = logging.getLogger(__name__)
_REPORT = Derived("analysis", Report, revision=6)
_SUMMARY = Derived("analysis-summary", Summary, revision=6)
_COSTS = Derived("costs", Costs, revision=3)
_PRESSURE = Derived("register-pressure", Pressure)
_OFFLOAD_ABOVE_BYTES = 1 << 20
_BATCH = 12
_batches_at_once = threading.Semaphore(BACKGROUND_WIDTH)  # of all uploads together


class UploadAnalysis(Record):
    total: int
    done: int
    kernels: dict[str, Summary]  # by id, those that are done


def _cache_key(manifest: Manifest, content_key: str, has_exact_links: bool) -> str:
    """Besides the build, results depend on its sources and profiles, a recompile and the tools at hand."""
    tools = [name for name in ("ptxas", "nvdisasm") if nvidia_tools.find_tool(name)]
    inputs = (content_key, [(each.path, each.digest) for each in manifest.sources], has_exact_links, tools)
    return digest_of(repr((*inputs, *manifest.profiles)).encode())


def _key_of(kernel: Kernel) -> str:
    return _cache_key(kernel.manifest, kernel.key, kernel.cache.get(EXACT_LINKS.key(kernel.key)) is not None)


def kernel_report(workspace: Workspace, kernel_id: str) -> Report:
    return cached(workspace, kernel_id, _REPORT, report)


def kernel_costs(workspace: Workspace, kernel_id: str, stage: Assembly) -> Costs:
    return cached(workspace, kernel_id, _COSTS, costs, stage)


def kernel_pressure(workspace: Workspace, kernel_id: str) -> Pressure:
    return cached(workspace, kernel_id, _PRESSURE, pressure)


def cached(
    workspace: Workspace, kernel_id: str, kind: Derived[T], work: Callable[..., T], *arguments: str | int
) -> T:
    kernel = workspace.kernel(kernel_id)
    key = "/".join([_key_of(kernel), *map(str, arguments)])
    return kind.load_or_compute(kernel.cache, key, lambda: computed(workspace, kernel, work, *arguments))


def computed(workspace: Workspace, kernel: Kernel, work: Callable[..., T], *arguments: object) -> T:
    size = sum(workspace.store.blobs.sizes(list(kernel.manifest.stages.values())).values())
    if size > _OFFLOAD_ABOVE_BYTES:
        return workspace.offload(_apply, kernel.manifest, work, arguments)
    return work(kernel, *arguments)


def _apply(
    workspace: Workspace, manifest: Manifest, work: Callable[..., T], arguments: Sequence[object]
) -> T:
    return work(workspace.open(manifest), *arguments)


def upload_analysis(workspace: Workspace, upload_id: str) -> UploadAnalysis:
    """Reads what the background pass has stored so far, and computes nothing."""
    known = known_rows(workspace, upload_id, _SUMMARY)
    done = {kernel_id: found for kernel_id, (_, found) in known.items() if found}
    return UploadAnalysis(total=len(known), done=len(done), kernels=done)


def known_rows(
    workspace: Workspace, upload_id: str, kind: Derived[T]
) -> dict[str, tuple[Manifest, T | None]]:
    store = workspace.store
    stored = store.kernels.of_upload(store.uploads.get(upload_id).id, recompiled=True)
    content_keys = [each.manifest.content_key() for each in stored]
    # Exact links change a summary only by bringing the shared-memory size, so most need not be read.
    lacking = [key for key, each in zip(content_keys, stored, strict=True) if _lacks_size(each.manifest)]
    exact = store.derived.get_many([EXACT_LINKS.key(key) for key in lacking])
    keys = [
        kind.key(_cache_key(each.manifest, key, EXACT_LINKS.key(key) in exact))
        for key, each in zip(content_keys, stored, strict=True)
    ]
    found = store.derived.get_many(keys)
    return {
        each.id: (each.manifest, kind.decode(found.get(key))) for key, each in zip(keys, stored, strict=True)
    }


def _lacks_size(manifest: Manifest) -> bool:
    return "shared" not in manifest.metadata


def start_upload_analysis(workspace: Workspace, upload_id: str) -> Job:
    payload = {"upload_id": workspace.store.uploads.get(upload_id).id}
    return workspace.jobs.submit(analyse_upload, payload, lane="background", once=f"analysis/{upload_id}")


def analyse_upload(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    return fill_rows(workspace, payload["upload_id"], progress, _SUMMARY, _summarize)


def fill_rows(
    workspace: Workspace, upload_id: str, progress: Progress, kind: Derived[T], batch: Callable[..., None]
) -> dict[str, Any]:
    """`batch` runs in another process, and calls `save_rows`."""
    known = known_rows(workspace, upload_id, kind)
    pending = [manifest for manifest, found in known.values() if found is None]
    pending.sort(key=lambda manifest: table_order(manifest.name))  # the rows in view come first

    def examine(start: int) -> None:
        with _batches_at_once:
            workspace.offload(batch, pending[start : start + _BATCH])

    threads = ThreadPoolExecutor(BACKGROUND_WIDTH)
    try:
        examined = {start: threads.submit(examine, start) for start in range(0, len(pending), _BATCH)}
        for start, future in examined.items():
            if progress.cancelled():
                raise CancelledError
            progress.step(f"Analysed {len(known) - len(pending) + start:,} of {len(known):,} kernels")
            future.result()
    finally:
        threads.shutdown(cancel_futures=True)
    return {"kernels": len(known)}


def _summarize(workspace: Workspace, manifests: Sequence[Manifest]) -> None:
    save_rows(workspace, manifests, _SUMMARY, summary, lambda why: Summary(unchecked=why))


def save_rows(
    workspace: Workspace,
    manifests: Sequence[Manifest],
    kind: Derived[T],
    work: Callable[[Kernel], T],
    excuse: Callable[[str], T],
) -> None:
    for manifest in manifests:
        kernel = workspace.open(manifest)
        key = _key_of(kernel) if _lacks_size(manifest) else _cache_key(manifest, kernel.key, False)
        if kind.load(kernel.cache, key) is None:  # the same build may be in the upload twice
            kind.save(kernel.cache, key, _row_or_excuse(kernel, work, excuse))


def _row_or_excuse(kernel: Kernel, work: Callable[[Kernel], T], excuse: Callable[[str], T]) -> T:
    """One odd kernel must not leave the rest of the table empty."""
    try:
        return work(kernel)
    except UserError as error:
        return excuse(str(error))
    except Exception as error:
        _log.exception("the analysis of %s failed", kernel.manifest.name)
        return excuse(f"The analysis failed with {type(error).__name__}. This is a bug in tritonscope.")
