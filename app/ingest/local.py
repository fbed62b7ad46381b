"""Kernels straight from paths, for the commands that need no server."""

from collections.abc import Sequence
from pathlib import Path

from app.core.cache import MemoryCache
from app.core.kernel import Kernel
from app.core.received import Ingested
from app.core.settings import Settings
from app.ingest.disk import ingest_paths


def load_kernels(paths: Sequence[Path], settings: Settings) -> list[Kernel]:
    return kernels_of(ingest_paths(paths, settings))


def kernels_of(ingested: Ingested) -> list[Kernel]:
    cache = MemoryCache()
    return [Kernel(manifest, ingested.read_blob, cache) for manifest in ingested.kernels]
