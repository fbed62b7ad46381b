"""What a route, a command or a job works with: the settings, the store and the job queue."""

import gc
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Concatenate, ParamSpec, Self, TypeVar

from cachetools import LRUCache

from app.core.kernel import Kernel
from app.core.manifest import Manifest
from app.core.settings import Settings
from app.jobs.local import LocalQueue
from app.jobs.pool import POOL
from app.jobs.queue import JobQueue
from app.storage.store import Store

P = ParamSpec("P")
T = TypeVar("T")

# In bytes of stage text; a parsed kernel takes roughly ten times its text.
_OPEN_KERNELS_BUDGET = 24 << 20
_LEAST_KERNEL_WEIGHT = 128 << 10


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self._jobs: JobQueue | None = None
        self._lock = threading.Lock()
        self._open: LRUCache[str, tuple[Kernel, int]] = LRUCache(_OPEN_KERNELS_BUDGET, lambda held: held[1])

    @property
    def shared(self) -> bool:
        """Whether people other than this machine's user can make it work."""
        settings = self.settings
        if settings.reachable_by_others or settings.token or settings.broker_url:
            return True
        return self.store.tokens.ever_issued()

    @property
    def jobs(self) -> JobQueue:
        with self._lock:
            if self._jobs is None:
                self._jobs = self._new_queue()
                self._jobs.start()
            return self._jobs

    def kernel(self, kernel_id: str) -> Kernel:
        """The stored kernel, with whatever was parsed for it lately."""
        manifest = self.store.kernels.get(kernel_id).manifest
        with self._lock:
            held = self._open.get(kernel_id)
        if held and held[0].manifest == manifest:
            return held[0]
        size = sum(self.store.blobs.sizes(list(manifest.stages.values())).values())
        weight = min(max(size, _LEAST_KERNEL_WEIGHT), _OPEN_KERNELS_BUDGET)
        with self._lock:
            held = self._open.get(kernel_id)  # a page's first requests come together, and must share one
            if not held or held[0].manifest != manifest:
                held = self._open[kernel_id] = (self.open(manifest), weight)
        return held[0]

    def open(self, manifest: Manifest) -> Kernel:
        """A stored kernel for one pass over many, which should not push out those that people have open."""
        return Kernel(manifest, self.store.blobs.read, self.store.derived)

    def offload(self, work: Callable[Concatenate["Workspace", P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a module-level function in another process, with that process's view of this store."""
        result: T = POOL.run(_call_in_child, self.settings, work, args, kwargs)
        return result

    def close(self) -> None:
        if self._jobs:
            self._jobs.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _new_queue(self) -> JobQueue:
        if self.settings.broker_url:
            from app.jobs.cluster import ClusterQueue

            return ClusterQueue(self.store, self.settings)
        return LocalQueue(self.store, self.settings, self, local_gpu_names)


def local_gpu_names() -> list[str]:
    from app.running.devices import list_gpus

    return list(dict.fromkeys(gpu.name for gpu in list_gpus()))


@lru_cache(maxsize=1)
def _child_workspace(settings: Settings) -> Workspace:
    gc.freeze()  # or each full collection walks all that was imported
    return Workspace(settings)


def _call_in_child(
    settings: Settings, work: Callable[..., T], args: tuple[object, ...], kwargs: dict[str, object]
) -> T:
    return work(_child_workspace(settings), *args, **kwargs)
