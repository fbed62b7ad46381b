"""Parsing and linking five stages, beside TritonParse in the same run.

Needs `pip install -r benchmarks/requirements.txt`. Both sides start from the same texts in memory, with
the cubin already disassembled. Ours then does all that a kernel page can ask for: the hidden lines and
colour bands of each stage, and a selection from each stage to each other one, Python included, which
builds every table of links. Each figure is the best of several turns, in CPU time.
"""

import gc
import itertools
import logging
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from app import linking
from app.core.kernel import Kernel
from app.core.manifest import Manifest, Stage
from app.core.nvidia_tools import find_tool, run_tool
from app.core.settings import Settings
from app.ingest.local import load_kernels
from benchmarks.harness import report
from benchmarks.large_kernels import large_kernels

STAGES: tuple[Stage, ...] = ("ttir", "ttgir", "llir", "ptx", "sass")
TARGETS = {"matmul": 3, "flash": 3, "flash-spilling": 15}
TURNS = 5


def ours(manifest: Manifest, blobs: Mapping[str, bytes], clicks: Mapping[linking.AnyStage, int]) -> None:
    kernel = Kernel(manifest, blobs.__getitem__)
    for stage in STAGES:
        if not (kernel.document(stage).noise_lines and any(linking.bands(kernel, stage))):
            raise RuntimeError(f"{stage} was not read")
    for start, end in itertools.permutations(clicks, 2):
        linked = linking.linked_lines(kernel, start, clicks[start], end)
        if not (linked.lines or linked.positions):
            raise RuntimeError(f"line {clicks[start]} of {start} has no link to {end}")


def tritonparse(texts: Mapping[Stage, str]) -> None:
    from tritonparse.parse.mapper import create_bidirectional_mapping, create_python_mapping
    from tritonparse.parse.trace_processor import generate_source_mappings

    maps: dict[str, Any] = {}
    for stage, text in texts.items():
        earlier = [each for each in maps.values() if each]
        maps[stage] = generate_source_mappings(text, stage, earlier or None, {"backend_name": "cuda"})
    if not all(maps.values()):
        raise RuntimeError("TritonParse mapped no line of some stage")
    for (start, start_map), (end, end_map) in itertools.combinations(maps.items(), 2):
        create_bidirectional_mapping(start_map, end_map, start, end)
    create_python_mapping(list(maps.items()))


def seconds(work: Callable[[], None]) -> float:
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def contestants(folder: Path) -> tuple[Callable[[], None], Callable[[], None], float]:
    """Our work, the peer's, and the megabytes that each reads."""
    (kernel,) = load_kernels([folder], Settings())
    texts = {stage: _disassembly(folder) if stage == "sass" else kernel.text(stage) for stage in STAGES}
    blobs: dict[str, bytes] = {stage: text.encode() for stage, text in texts.items()}
    blobs |= {each.digest: kernel.read_blob(each.digest) for each in kernel.manifest.sources if each.digest}
    manifest = kernel.manifest.model_copy(update={"stages": {each: each for each in STAGES}, "binary": None})
    kernel = Kernel(manifest, blobs.__getitem__)
    # The selection is the kernel's last store, in each stage.
    store = max(op.line for op in kernel.mlir("ttgir").walk() if op.kind == "tt.store")
    clicks: dict[linking.AnyStage, int] = {"python": linking.stack_at(kernel, "ttgir", store)[0].line}
    clicks |= {stage: _a_store(kernel, stage, store) for stage in STAGES}
    megabytes = sum(map(len, texts.values())) / 1e6
    return partial(ours, manifest, blobs, clicks), partial(tritonparse, texts), megabytes


def _disassembly(folder: Path) -> str:
    """With source lines as well as PTX lines: the peer maps no SASS without the former."""
    tool, cubin = find_tool("nvdisasm"), next(folder.glob("*.cubin"))
    if tool is None:
        raise RuntimeError("nvdisasm is missing")
    return run_tool(tool, ["-c", "-g", "-gp", cubin.name], folder).stdout


def _a_store(kernel: Kernel, stage: Stage, store: int) -> int:
    lines = kernel.document(stage).lines
    linked = linking.linked_lines(kernel, "ttgir", store, stage).lines
    return next(n for n in linked if any(word in lines[n - 1] for word in ("tt.store", "st.global", "STG")))


def main() -> int:
    logging.disable(logging.WARNING)  # the peer logs as it goes, which would only slow it
    met = []
    for name, folder in large_kernels().items():
        our_work, peer_work, megabytes = contestants(folder)
        turns = [(seconds(our_work), seconds(peer_work)) for _ in range(TURNS)]
        our_best, peer_best = map(min, zip(*turns, strict=True))
        report(f"{name}, {megabytes:.1f} MB: tritonscope", our_best * 1000, "ms")
        report(f"{name}, {megabytes:.1f} MB: TritonParse", peer_best * 1000, "ms")
        met.append(report(f"{name}: times faster", peer_best / our_best, "x", at_least=TARGETS[name]))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
