"""How long a launch plan takes, for the examples, a grid far too large to enumerate, and many strides."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import app
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.launches import PlanOverrides, launch_plan
from benchmarks.harness import report

TARGET_MS = 1000
MANY_STRIDES = Path(__file__).parent / "inputs" / "attention_backward.py.txt"


def milliseconds(kernel: Kernel, overrides: PlanOverrides) -> float:
    unparsed = Kernel(kernel.manifest, kernel.read_blob)
    started = time.perf_counter()
    launch_plan(unparsed, overrides)
    return 1e3 * (time.perf_counter() - started)


def compiled(script: Path) -> Kernel:
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run([sys.executable, script], env=os.environ | {"TRITON_CACHE_DIR": cache}, check=True)
        [kernel] = load_kernels([Path(cache)], Settings())
    return kernel


def main() -> int:
    kernels = {
        each.manifest.name: each
        for each in load_kernels([Path(app.__file__).with_name("examples")], Settings())
    }
    cases = [(f"Proposed plan for {name}", kernel, PlanOverrides()) for name, kernel in kernels.items()]
    huge = PlanOverrides(grid=(2_000_000,), scalars={"n": 1 << 30})
    cases.append(("Plan for 2 million programs", kernels["vector_add"], huge))
    cases.append(("Plan with 21 unset strides", compiled(MANY_STRIDES), PlanOverrides()))
    met = [
        report(what, milliseconds(kernel, given), "ms", at_most=TARGET_MS) for what, kernel, given in cases
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
