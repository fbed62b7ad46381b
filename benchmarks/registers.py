"""How well live registers agree with nvdisasm's count, and how long each takes. Needs Triton's nvdisasm.

python -m benchmarks.registers FOLDER...
"""

import re
import sys
import tempfile
import time
from pathlib import Path

from app.analysis.pressure import pressure
from app.core import nvidia_tools
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.ingest.local import load_kernels
from benchmarks.harness import report

_ADDRESS = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s+[@A-Z]")
_COUNT = re.compile(r"// \|\s*(\d*)\s*\|")


def nvdisasm_counts(cubin: bytes) -> dict[str, int]:
    """By address. Empty where it gives none: for older targets, and for code that may use 255 registers."""
    tool = nvidia_tools.find_tools("nvdisasm")[0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cubin").write_bytes(cubin)
        text = nvidia_tools.run_tool(tool, ["-c", "-plr", "-lrm", "count", "k.cubin"], Path(folder)).stdout
    rows = ((_ADDRESS.match(line), _COUNT.search(line)) for line in text.split("\n"))
    return {address[1]: int(count[1]) for address, count in rows if address and count and count[1]}


def by_address(sass: str, live: tuple[int, ...]) -> dict[str, int]:
    rows = zip(map(_ADDRESS.match, sass.split("\n")), live, strict=False)
    return {address[1]: count for address, count in rows if address}


def compare(kernels: list[Kernel]) -> None:
    errors: list[int] = []
    peaks: list[int] = []
    ours = theirs = 0.0
    for kernel in kernels:
        sass, start = kernel.text("sass"), time.perf_counter()
        if not (expected := nvdisasm_counts(kernel.binary() or b"")):
            continue
        middle = time.perf_counter()
        found = by_address(sass, pressure(kernel).live)
        theirs, ours = theirs + middle - start, ours + time.perf_counter() - middle
        errors += (abs(found[address] - count) for address, count in expected.items())
        peaks.append(abs(max(found.values()) - max(expected.values())))
    print(f"nvdisasm counts {len(errors):,} instructions, in {len(peaks)} of {len(kernels)} cubins")
    if not peaks:
        return
    for what, misses in (("instructions", errors), ("peaks", peaks)):
        report(f"{what} with the same count", 100 * misses.count(0) / len(misses), "%")
        report(f"{what} within 2 registers", 100 * sum(each <= 2 for each in misses) / len(misses), "%")
        report(f"{what}: the largest difference", max(misses), "registers")
    report("live registers and the peak's values, from the SASS, per cubin", 1000 * ours / len(peaks), "ms")
    report("nvdisasm -plr, per cubin", 1000 * theirs / len(peaks), "ms")


if __name__ == "__main__":
    loaded = load_kernels(list(map(Path, sys.argv[1:])), Settings())
    compare([each for each in loaded if each.binary() and each.has("sass")])
