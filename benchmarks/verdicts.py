"""How often verdicts are right on measured launches, and what a verdict adds to a kernel's findings.

python -m benchmarks.verdicts [FOLDER]

FOLDER is one that inputs/verdict_kernels.py.txt has written. By default, the recorded one of the tests.
"""

import json
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from app.analysis.findings import findings
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.verdicts import VerdictRequest, verdict
from benchmarks.findings import ROOT, milliseconds, unparsed
from benchmarks.harness import report

TURNS = 3
CLOSE = 1.5  # times the measured time, either way


def added_milliseconds(kernel: Kernel, request: VerdictRequest) -> float:
    def once() -> float:
        findings(fresh := unparsed(kernel))
        return milliseconds(partial(verdict, fresh, request))

    return statistics.median(once() for _ in range(TURNS))


def score(launches: list[tuple[dict[str, Any], Kernel, VerdictRequest]]) -> bool:
    found = [(row, verdict(kernel, request)) for row, kernel, request in launches]
    wrong = [f"{row['case']}: {each.cause}" for row, each in found if each.cause not in row["causes"]]
    ratios = [(each.estimated_us or 0) / row["do_bench_us"] for row, each in found]
    print(*wrong, sep="\n", end="\n" * bool(wrong))
    report(f"times within {CLOSE}x, of {len(found)}", sum(1 / CLOSE <= each <= CLOSE for each in ratios), "")
    floor = max((each.floor_us or 0) / row["do_bench_us"] for row, each in found)
    is_right = report("right causes", 100 * (1 - len(wrong) / len(found)), "%", at_least=85)
    return report("the highest floor over its measured time", floor, "x", at_most=1) and is_right


def time_verdicts(launches: list[tuple[dict[str, Any], Kernel, VerdictRequest]]) -> bool:
    alone = [milliseconds(partial(findings, unparsed(kernel))) for _, kernel, _ in launches]
    report("findings with parsing, median", statistics.median(alone), "ms")
    is_met = True
    for title, scale in (("its own grid", 1), ("a grid 1,000 times as long", 1000)):
        times = []
        for row, kernel, request in launches:
            grid = (min(row["grid"][0] * scale, 2**31 - 1), *row["grid"][1:])
            times.append((added_milliseconds(kernel, request.model_copy(update={"grid": grid})), row["case"]))
        report(f"a verdict with {title}, median", statistics.median(each for each, _ in times), "ms")
        is_met &= report(
            f"a verdict with {title}, slowest ({max(times)[1]})", max(times)[0], "ms", at_most=200
        )
    return is_met


def main(folder: Path) -> bool:
    launches = []
    for row in map(json.loads, (folder / "measured.jsonl").read_text().splitlines()):
        (kernel,) = load_kernels([folder / row["case"]], Settings())
        launches.append(
            (row, kernel, VerdictRequest(grid=row["grid"], scalars=row["scalars"], gpu=row["gpu"]))
        )
    return all([score(launches), time_verdicts(launches)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as recorded:
        shutil.unpack_archive(ROOT / "tests/fixtures/verdicts.tar.xz", recorded)
        sys.exit(not main(Path(sys.argv[1] if sys.argv[1:] else recorded)))
