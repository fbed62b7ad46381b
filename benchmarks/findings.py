"""How long findings, traffic and an upload's table take. Needs Triton, to make its kernels.

python -m benchmarks.findings [KERNELS_IN_THE_TABLE]
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.analysis.findings import findings
from app.analysis.traffic import traffic
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.evaluation.addresses import Launch
from app.ingest.local import load_kernels
from benchmarks.caches import cache_archive
from benchmarks.harness import report, serving
from benchmarks.large_kernels import large_kernels

TURNS = 5
ROOT = Path(__file__).parent.parent
FOLDERS = [ROOT / "app/examples", ROOT / "tests/fixtures/dumps", ROOT / "tests/fixtures/findings"]


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def unparsed(kernel: Kernel) -> Kernel:
    """Nothing of it is parsed yet, but what ptxas and nvdisasm said of it is still cached."""
    return Kernel(kernel.manifest, kernel.read_blob, kernel.cache)


def time_findings(kernels: list[Kernel]) -> bool:
    for kernel in kernels:
        findings(kernel)
    turns = [[milliseconds(partial(findings, unparsed(each))) for each in kernels] for _ in range(TURNS)]
    medians = map(statistics.median, zip(*turns, strict=True))
    times = sorted(zip(medians, (each.manifest.name for each in kernels), strict=True))
    report("findings with parsing, the slowest single turn", max(map(max, turns)), "ms")
    report(f"findings with parsing, median of {len(times)} kernels", times[len(times) // 2][0], "ms")
    return report(f"findings with parsing, slowest ({times[-1][1]})", times[-1][0], "ms", at_most=300)


def time_traffic(kernel: Kernel) -> bool:
    times = []
    for programs in (1 << 10, 1 << 21):
        scalars = {2: 512 * programs - 3, 3: 0}
        times.append(
            min(milliseconds(partial(traffic, kernel, Launch((programs, 1, 1), scalars))) for _ in range(5))
        )
        report(f"traffic for {programs:,} programs", times[-1], "ms")
    return report("traffic: the large grid's time over the small one's", times[1] / times[0], "x", at_most=2)


def time_table(count: int) -> None:
    with serving() as server:
        upload = server.api.post("/uploads", content=cache_archive(count)[0]).raise_for_status().json()
        route, start = f"/uploads/{upload['id']}/analysis", time.perf_counter()
        job = server.api.post(route).raise_for_status().json()
        reads = []
        while job["state"] in ("queued", "running"):
            reads.append(milliseconds(lambda: server.api.get(f"/kernels/{upload['kernels'][0]['id']}")))
            job = server.api.get(f"/jobs/{job['id']}", params={"wait": 1}).json()
        if (done := server.api.get(route).json()["done"]) != count:
            raise RuntimeError(f"only {done} of {count} kernels were examined: {job['error']}")
        report(f"filling the table of {count:,} kernels", time.perf_counter() - start, "s")
        report("reading a kernel meanwhile, median", sorted(reads)[len(reads) // 2], "ms")
        report("reading the whole table afterwards", milliseconds(lambda: server.api.get(route)), "ms")


def main() -> None:
    kernels = load_kernels([*FOLDERS, *large_kernels().values()], Settings())
    copy = next(each for each in kernels if each.manifest.path.endswith("odd-length"))
    met = [time_findings(kernels), time_traffic(copy)]
    time_table(int(sys.argv[1]) if sys.argv[1:] else 1000)
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
