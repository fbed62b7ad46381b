"""Each kernel of a dump on the GPU and on the CPU, at full size: the share with the same outputs.

A kernel agrees if its outputs are within the usual tolerance, from its TTGIR and from its TTIR, and no
problem is reported. Each of the others says why. Give it kernels that are known to be correct.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from app.cli.run_flags import read_input_file
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.progress import Silent
from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.running.anywhere import run_anywhere
from app.running.cpu.session import CpuRun
from app.running.results import DeviceOptions
from app.running.runner import Runner, Subject
from benchmarks.harness import report

AGREEING = ("identical", "close")


@cache
def kernels_in(path: Path) -> list[Kernel]:
    """Each process reads its own: the kernels' texts lie in a file whose position a fork would share."""
    return load_kernels([path], Settings())


def judged(path: Path, index: int) -> tuple[str, str]:
    """The verdict, and the reason for one that is not agreement."""
    kernel, runner = kernels_in(path)[index], Runner(Settings(), Silent(), read_input_file, keep_bytes=0)
    try:
        done = run_anywhere(
            runner, Subject(kernel, kernel), None, DeviceOptions(device="both", full_size=True)
        )
    except UserError as error:
        return "not run", str(error)
    assert isinstance(done, CpuRun)
    result, check = done.result, done.result.gpu_comparison
    if result.problems:
        return "reported", f"{result.problems[0].place}: {result.problems[0].message}"
    if check is None:
        return "not run", result.incomplete or result.summary
    wrong = [
        f"{name}: {each.beyond_tolerance:,} differ, first {first.value} for {first.other_value}."
        for name, each in check.outputs.items()
        if (first := each.first_wrong)
    ]
    return check.verdict, "" if check.verdict in AGREEING else " ".join([*wrong, check.conclusion or ""])


def agrees(path: Path, index: int) -> bool:
    started = time.perf_counter()
    verdict, why = judged(path, index)
    name = kernels_in(path)[index].manifest.name
    print(f"{index:4} {verdict:<10}{time.perf_counter() - started:6.1f} s  {name}  {why}", flush=True)
    return verdict in AGREEING


def lock_apart(folder: str) -> None:
    """Runs take turns on a GPU for the sake of their times, which nobody reads here."""
    tempfile.tempdir = tempfile.mkdtemp(dir=folder)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m benchmarks.cpu_against_gpu DUMP")
    path, workers = Path(sys.argv[1]), min(12, os.cpu_count() or 1)
    numbers = range(len(load_kernels([path], Settings())))
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(workers, initializer=lock_apart, initargs=(folder,)) as pool,
    ):
        share = 100 * sum(pool.map(partial(agrees, path), reversed(numbers))) / len(numbers)
    return 0 if report(f"Of {len(numbers)} kernels, the same on both", share, "%", at_least=95) else 1


if __name__ == "__main__":
    sys.exit(main())
