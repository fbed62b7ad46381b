"""No input runs away: the cost of texts that multiply an evaluation, and of stopping a busy server."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import app
from benchmarks.harness import report, serving
from benchmarks.runaways import call_chain, nested_loops, unrolled_strided

SECONDS, MEGABYTES, GROWTH = 2, 500, 15
CONVOLUTION = Path(__file__).parent / "inputs" / "conv3d.py.txt"
# All that `inspect` and the launch-plan route work out, in a process of its own so that its peak is its own.
ANALYSE = """
import resource, sys, time
from pathlib import Path
from app.analysis.report import report
from app.analysis.traffic import traffic
from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.launches import launch_plan
from app.verdicts import verdict

for work in ("report", "verdict", "plan"):
    started = time.process_time()
    [kernel] = load_kernels([Path(sys.argv[1])], Settings())
    if work == "report":
        report(kernel)
    elif work == "verdict":
        verdict(kernel)
    else:
        traffic(kernel, launch_plan(kernel).launch())
    print(time.process_time() - started)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3)
"""


def cost(path: Path) -> tuple[float, float]:
    """The CPU seconds of the slowest of the report, the verdict and the plan, and the peak in MB."""
    printed = subprocess.run([sys.executable, "-c", ANALYSE, path], capture_output=True, check=True).stdout
    *seconds, megabytes = map(float, printed.split())
    return max(seconds), megabytes


def huge_extent(length: int) -> str:
    """A matmul whose range of rows is longer than its uses say."""
    [file] = (Path(app.__file__).parent / "examples").rglob("matmul*.ttgir")
    lines = file.read_text().split("\n")
    at = next(number for number, line in enumerate(lines) if "tt.make_range" in line)
    old = lines[at].partition("end = ")[2].split()[0]
    lines[at] = lines[at].replace(f"end = {old}", f"end = {length}").replace(f"<{old}x", f"<{length}x")
    return "\n".join(lines)


def seconds_to_stop(number: signal.Signals) -> float:
    """While eight plans are being worked out."""
    with serving() as server, ThreadPoolExecutor(8) as clients:
        [kernel] = server.api.post("/uploads", content=unrolled_strided(3000)).json()["kernels"]
        for programs in range(1, 9):
            clients.submit(server.api.post, f"/kernels/{kernel['id']}/launch-plan", json={"grid": [programs]})
        time.sleep(1.5)
        started = time.perf_counter()
        server.process.send_signal(number)
        server.process.wait(60)
        return time.perf_counter() - started


def main() -> int:
    families = {
        "Nested loops": (nested_loops, (2, 5, 6, 12, 20, 60)),
        "Functions that each call the next twice": (call_chain, (4, 8, 12, 40, 80)),
        "A range longer than its uses": (huge_extent, (6554, 65540, 655400)),
        "Unrolled strided loads": (unrolled_strided, (32, 320, 3200)),
    }
    met = []

    def measure(what: str, path: Path) -> float:
        seconds, megabytes = cost(path)
        met.append(report(what, seconds, "s", at_most=SECONDS))
        met.append(report("  peak memory", megabytes, "MB", at_most=MEGABYTES))
        return seconds

    with tempfile.TemporaryDirectory() as folder:
        file, cache = Path(folder, "k.ttgir"), Path(folder, "cache")
        for name, (text_of, sizes) in families.items():
            seconds: dict[float, float] = {}
            for size in sizes:
                file.write_text(text_of(size))
                seconds[size] = measure(f"{name}: {size:,}", file)
                if smaller := seconds.get(size / 10):
                    met.append(
                        report("  against a tenth of it", seconds[size] / smaller, "times", at_most=GROWTH)
                    )
        subprocess.run(
            [sys.executable, CONVOLUTION], env=os.environ | {"TRITON_CACHE_DIR": str(cache)}, check=True
        )
        measure("A convolution with four nested loops", cache)
    for number in (signal.SIGINT, signal.SIGTERM):
        met.append(
            report(f"A busy server ends on {number.name}", seconds_to_stop(number), "s", at_most=SECONDS)
        )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
