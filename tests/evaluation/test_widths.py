"""What is proved from TTGIR alone, against what the installed compiler emits."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from app.analysis.accesses import accesses
from app.core.blobs import Spool
from app.core.kernel import Kernel
from app.core.manifest import Manifest
from tests.evaluation.random_accesses import LOADS

SEEDS = ["114", "121", "146"]  # each has a run that a sum, a difference or a select cuts up


def emitted_widths(ptx):
    """By line of Python, the narrowest of its loads."""
    widths, line = {}, None
    for part in re.split(r"// (?:begin|end) inline asm", ptx):
        if load := re.search(r"ld\.global\S*?(?:\.v(\d))?\.b(\d+)", part):
            widths[line] = min(widths.get(line, 256), int(load[1] or 1) * int(load[2]))
        elif located := re.findall(r"\.loc\s+1 (\d+)", part):  # those inside assembly count its own lines
            line = int(located[-1])
    return widths


def predicted_and_emitted(source):
    spool = Spool()
    stages = {"ttgir": spool.put(source.with_suffix(".ttgir").read_bytes())}
    kernel = Kernel(Manifest(name="k", path="k", target="sm_90", stages=stages), spool.read)
    emitted = emitted_widths(source.with_suffix(".ptx").read_text())
    for access in accesses(kernel).items:
        if access.direction == "load" and access.buffer != "table" and access.place.source.line in emitted:
            line = access.place.source.line
            yield f"{source.name}:{line}", access.width_bits, emitted[line]


@pytest.mark.triton
def test_a_predicted_width_never_exceeds_the_emitted_one(tmp_path):
    command = [sys.executable, "-m", "tests.evaluation.random_accesses", tmp_path, *SEEDS]
    environment = os.environ | {"TRITON_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], env=environment)
    loads = [load for source in tmp_path.glob("*.py") for load in predicted_and_emitted(source)]
    assert [load for load in loads if load[1] > load[2]] == []
    # Predicting one element for everything would pass that, too.
    assert sum(predicted == emitted for _, predicted, emitted in loads) > 0.9 * len(SEEDS) * LOADS
    assert len({emitted for _, _, emitted in loads}) >= 4
