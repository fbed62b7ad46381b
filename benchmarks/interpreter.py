"""The CPU interpreter beside Triton's own, `TRITON_INTERPRET=1`, on the same kernels and inputs.

Each figure is the CPU time of one launch, the best of three. Ours includes reading the IR. Theirs needs
PyTorch: run `make torch` first.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.interpreter import Buffer, interpret
from app.interpreter.checks import Checks
from app.interpreter.values import Array
from benchmarks.harness import report

KERNELS = Path(__file__).parent / "inputs" / "interpreted.py.txt"
TURNS = 3


class Case(NamedTuple):
    name: str
    label: str
    grid: tuple[int, ...]
    inputs: dict[str, Array]
    n: int
    speedup: float  # the target, with the checks off


def cases() -> Iterator[Case]:
    def arrays(names: str, dtype: str, *shape: int) -> dict[str, Array]:
        inputs = {name: random.standard_normal(shape).astype(dtype) for name in names.split()}
        return inputs | {"out": np.zeros(shape, dtype)}

    random, n = np.random.default_rng(0), 1024 * 1024 - 100
    yield Case("vector_add", "Vector add of 1,024 programs", (1024,), arrays("x y", "f4", n), n, 10)
    yield Case("matmul", "Matmul, 512 cubed", (8, 8), arrays("a b", "f2", 512, 512), 512, 3)
    yield Case(
        "attention", "Causal attention, 8 heads of 512", (8, 8), arrays("q k v", "f2", 8, 512, 64), 512, 3
    )


def with_triton(folder: Path, case: Case, **variables: str) -> str:
    paths = filter(None, [os.environ.get("PYTHONPATH"), str(Path(sys.prefix, "torch"))])
    variables |= {"PYTHONPATH": os.pathsep.join(paths), "TRITON_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-W", "ignore", str(KERNELS), str(folder), case.name]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def our_seconds(folder: Path, case: Case, checked: bool) -> float:
    [kernel] = load_kernels([folder / f"{case.name}.ttir"], Settings())
    buffers = [Buffer(name, array.copy()) for name, array in case.inputs.items()]
    started = time.process_time()
    checks = Checks(kernel, "ttir") if checked else None
    interpret(kernel.mlir("ttir"), case.grid, [*buffers, case.n], checks.listeners if checks else ())
    seconds = time.process_time() - started
    np.testing.assert_allclose(buffers[-1].array, np.load(folder / f"{case.name}.npy"), rtol=2e-3, atol=2e-3)
    if checks and checks.problems:
        raise RuntimeError(f"a correct kernel has a report: {checks.problems[0].message}")
    return seconds


def compare(folder: Path, case: Case) -> bool:
    np.savez(folder / f"{case.name}.npz", grid=case.grid, n=case.n, **case.inputs)  # type: ignore[arg-type]
    with_triton(folder, case)
    turns = [
        (
            float(with_triton(folder, case, TRITON_INTERPRET="1")),
            our_seconds(folder, case, checked=False),
            our_seconds(folder, case, checked=True),
        )
        for _ in range(TURNS)
    ]
    theirs, plain, checked = np.min(turns, axis=0)
    report(f"{case.label}: TRITON_INTERPRET=1", theirs, "s")
    report("  ours, with the checks off", plain, "s")
    report("  ours, with the checks on", checked, "s")
    is_fast = report(
        "  as fast as theirs, with the checks off", theirs / plain, "times", at_least=case.speedup
    )
    return (
        report("  as fast as theirs, with the checks on", theirs / checked, "times", at_least=1) and is_fast
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(Path(folder), case) for case in cases()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
