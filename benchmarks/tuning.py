"""`tritonscope tune` with no --vary, against an exhaustive search in plain Triton. Needs a GPU and PyTorch.

python -m benchmarks.tuning FOLDER [CASE]...

FOLDER is the corpus's profiles.tar.xz, unpacked. Both sides start from empty caches. The search compiles and
times one config after another, as `triton.autotune` does, and its wall time leaves out the start of Python
and PyTorch. That of `tune` is the whole command's. Then both winners are timed in turns, in plain Triton.
"""

import contextlib
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import COMMAND, report

Config = dict[str, Any]
Ranking = list[tuple[float, Config]]
TURNS = 5
TILES = ((64, 64), (64, 128), (128, 64), (128, 128), (64, 256), (128, 256), (256, 128))
PRODUCTS = [
    {"BM": m, "BN": n, "BK": k, "num_warps": warps, "num_stages": stages}
    for (m, n), k, warps, stages in itertools.product(TILES, (32, 64), (4, 8), (2, 3, 4))
]
MAXIMA = [
    {"ROWS": rows, "STEP": step, "num_warps": warps}
    for rows, step, warps in itertools.product((1, 2, 4, 8), (256, 1024, 4096, 8192), (4, 8, 16))
]
# The three products are one problem, so one search serves them all.
SEARCHES = {"product": PRODUCTS, "row_max": MAXIMA}
CASES = ("matmul-small-tile", "few-blocks", "matmul-one-stage", "matmul-spills")
IN_HALF_THE_TIME = CASES[:2]


class Case:
    """A launch of bottlenecks.py, in plain Triton."""

    def __init__(self, name: str) -> None:
        make, *shape = importlib.import_module("bottlenecks").CASES[name]
        self.kernel, self.grid, self.arguments, self.options = make(*shape)

    def launcher(self, config: Config, grid: list[int] | None = None) -> Callable[[], object]:
        sides = ("BM", "BN") if "BM" in config else ("ROWS",)
        scaled = [
            length * self.options[side] // config[side] for length, side in zip(self.grid, sides, strict=True)
        ]
        return lambda: self.kernel[tuple(grid or scaled)](*self.arguments, **self.options | config)

    def is_right(self, launch: Callable[[], object]) -> bool:
        """By PyTorch."""
        *inputs, output = (each for each in self.arguments if not isinstance(each, int))
        output.fill_(float("nan"))
        launch()
        if len(inputs) == 1:
            return bool(output.equal(inputs[0].view(len(output), -1).amax(1)))
        a, b = (each.view(self.arguments[-1], -1).float() for each in inputs)
        return bool(output.float().allclose((a @ b).ravel(), rtol=2e-3, atol=0.05))


def microseconds(launch: Callable[[], object]) -> float:
    return 1e3 * float(importlib.import_module("triton.testing").do_bench(launch, return_mode="median"))


def exhaustive(case: Case) -> tuple[Ranking, float]:
    """Each config with its time, the best first, and the seconds that this took."""
    triton, times = importlib.import_module("triton"), {}
    configs = SEARCHES[case.kernel.__name__]
    microseconds(case.launcher(case.options))  # this builds Triton's launcher, which is no part of a search
    started = time.monotonic()
    for number, config in enumerate(configs):
        with contextlib.suppress(triton.OutOfResources):
            times[number] = microseconds(case.launcher(config))
    return [
        (times[number], configs[number]) for number in sorted(times, key=times.__getitem__)
    ], time.monotonic() - started


def tuned(folder: Path, name: str, case: Case) -> tuple[dict[str, Any], float]:
    named = zip(case.kernel.arg_names, case.arguments, strict=False)
    scalars = [f"--arg={name}={value}" for name, value in named if isinstance(value, int)]
    launch = ["--grid", ",".join(map(str, case.grid)), *scalars, "--python", str(folder / "bottlenecks.py")]
    started = time.monotonic()
    done = subprocess.run(
        [*COMMAND, "tune", str(folder / name), *launch, "--json"], stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout), time.monotonic() - started


def main(folder: Path, names: list[str]) -> bool:
    sys.path.insert(0, str(folder))
    searched: dict[str, tuple[Ranking, float]] = {}
    is_met = True
    for name in names:
        case = Case(name)
        tuning, seconds = tuned(folder, name, case)
        if (kernel := case.kernel.__name__) not in searched:
            searched[kernel] = exhaustive(case)
        ([(_, best), *_], search_seconds), winner = searched[kernel], tuning["winner"] or tuning["original"]
        launches = case.launcher(winner["values"], winner["grid"]), case.launcher(best)
        turns = [[microseconds(each) for each in launches] for _ in range(TURNS)]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        print(f"{name} on {tuning['gpu']}: {tuning['message']}")
        print(f"  tune: {winner['values']} of {len(tuning['candidates'])}, {ours:.1f} us, in {seconds:.1f} s")
        print(f"  exhaustive: {best} of {len(SEARCHES[kernel])}, {theirs:.1f} us, in {search_seconds:.1f} s")
        is_met &= report("  the winner's time over the exhaustive best", ours / theirs, "x", at_most=1.1)
        is_met &= report("  its outputs are right", case.is_right(launches[0]), "", at_least=1)
        limit = 0.5 if name in IN_HALF_THE_TIME else None
        is_met &= report("  wall time over that of the search", seconds / search_seconds, "x", at_most=limit)
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or list(CASES)))
