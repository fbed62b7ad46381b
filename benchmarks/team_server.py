"""A busy server, and a large one. Set TRITONSCOPE_DATABASE_URL to an empty database to measure PostgreSQL."""

import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from app.core.received import Ingested
from app.core.settings import Settings
from app.ingest.disk import ingest_paths
from app.services.uploads import EXAMPLES_FOLDER
from app.services.workspace import Workspace
from app.storage.uploads import Tags
from benchmarks.caches import cache_archive
from benchmarks.harness import report, serving

_READERS, _UPLOADERS = 20, 4
_READER_PAUSE_SECONDS = 0.25  # a person clicks far less often than this
_LONGEST_LOAD_SECONDS = 120
_STORED_UPLOADS, _KERNELS_EACH = 2000, 50


def _read(url: str, paths: list[str], seed: int, done: threading.Event) -> list[tuple[int, float]]:
    chance, replies = random.Random(seed), []
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        while not done.wait(chance.uniform(0, 2 * _READER_PAUSE_SECONDS)):
            started = time.perf_counter()
            status = http.get(chance.choice(paths)).status_code
            replies.append((status, time.perf_counter() - started))
    return replies


def _upload(api: httpx.Client, bodies: list[bytes], done: threading.Event) -> list[int]:
    statuses = []
    for body in bodies:
        statuses.append(api.post("/uploads", content=body).status_code)
        if done.wait(0.5):
            break
    return statuses


def under_load() -> None:
    large, _ = cache_archive(1000)
    small = [[cache_archive(5, 1000 * (who + 1) + 5 * n)[0] for n in range(40)] for who in range(_UPLOADERS)]
    with serving() as server, ThreadPoolExecutor(_READERS + _UPLOADERS) as pool:
        examples = server.api.post("/examples").json()
        paths = ["/", examples["url"], "/api/v1/uploads", f"/api/v1/uploads/{examples['id']}"]
        for kernel in examples["kernels"]:
            route = f"/api/v1/kernels/{kernel['id']}"
            paths += [kernel["url"], route, f"{route}/stages/ptx/text", f"{route}/links?from=ptx&to=ttgir"]
        for path in paths:
            server.api.get(server.url + path).raise_for_status()

        done = threading.Event()
        readers = [pool.submit(_read, server.url, paths, seed, done) for seed in range(_READERS)]
        uploaders = [pool.submit(_upload, server.api, bodies, done) for bodies in small]
        started = time.perf_counter()
        try:
            statuses = [server.api.post("/uploads", content=large, timeout=_LONGEST_LOAD_SECONDS).status_code]
        finally:
            done.set()
        seconds = time.perf_counter() - started
        statuses += [status for uploader in uploaders for status in uploader.result()]
        reads = [reply for reader in readers for reply in reader.result()]

    report("The 1,000-kernel upload, under that load", seconds, "s")
    report("Reads meanwhile", len(reads), "")
    report("Uploads meanwhile", len(statuses), "")
    failed = sum(status >= 400 for status in [*statuses, *(status for status, _ in reads)])
    report("Replies that were 4xx or 5xx", failed, "", at_most=0)
    slowest = statistics.quantiles([seconds for _, seconds in reads], n=20)[-1]
    report("Reads, 95th percentile", 1000 * slowest, "ms", at_most=200)


def _fill(settings: Settings) -> None:
    examples = ingest_paths([EXAMPLES_FOLDER], settings)
    with Workspace(settings) as workspace:
        for number in range(_STORED_UPLOADS):
            kernels = tuple(
                examples.kernels[n % len(examples.kernels)].model_copy(update={"name": f"fused_{number}_{n}"})
                for n in range(_KERNELS_EACH)
            )
            tags = Tags(label=f"build {number}", project=f"project-{number % 10}", ref=f"ref-{number % 7}")
            workspace.store.uploads.add(Ingested(kernels, examples.files, examples.read_blob), tags)


def with_many_kernels() -> None:
    with tempfile.TemporaryDirectory() as data:
        _fill(Settings(data=Path(data)))
        with serving(data=data) as server:
            routes = {
                "home page": f"{server.url}/",
                "uploads": "/uploads",
                "uploads of one ref": "/uploads?project=project-3&ref=ref-2",
                "kernels": "/kernels",
                "search that matches the oldest": "/kernels?query=fused_0_1",
                "search that matches nothing": "/kernels?query=absent",
            }
            for what, route in routes.items():
                times = [server.api.get(route).raise_for_status().elapsed.total_seconds() for _ in range(10)]
                report(f"100,000 kernels: {what}, slowest of 10", 1000 * max(times), "ms", at_most=200)


if __name__ == "__main__":
    under_load()
    with_many_kernels()
