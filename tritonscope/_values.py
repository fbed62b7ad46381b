"""One value of a run on the CPU, as an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.cli.options import validated
from app.cli.run_flags import read_input_file
from app.core.errors import BadInputError, NotFoundError
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.linking import AnyStage
from app.running.cpu.launch import CpuLaunch
from app.running.cpu.results import CpuRunResult
from app.running.runner import Planned, Subject
from app.running.values.choices import choices_at
from app.running.values.records import ValueQuery
from app.running.values.snapshots import tensor_of
from app.running.values.viewer import Viewer


def value_in_run(
    kernel: Kernel,
    run: CpuRunResult,
    stage: AnyStage,
    line: int,
    column: int | None,
    name: str | None,
    program: int | Sequence[int],
    passes: int | Sequence[int],
) -> "np.ma.MaskedArray[Any, Any]":
    if not isinstance(run, CpuRunResult) or run.ir_digest != kernel.manifest.stages.get(run.stage):
        raise BadInputError('run takes what this kernel\'s run(device="cpu") returned.')
    offered = choices_at(kernel, stage, line, 0, column)
    choice = next((each for each in offered.choices if name in (None, each.name, each.name[1:])), None)
    if choice is None:
        names = ", ".join(each.name for each in offered.choices) or "none"
        raise NotFoundError(offered.note or f"Line {line} has no such value. It has: {names}.")
    where = {"stage": choice.place.stage, "line": choice.place.line, "name": choice.name}
    when = {"program": np.atleast_1d(program).tolist(), "passes": np.atleast_1d(passes).tolist()}
    query = validated(ValueQuery, where | when)
    planned = Planned(Subject(kernel, kernel), run.plan, flags=run.descriptor_flags)
    launch = CpuLaunch.of(planned, run.stage, read_input_file)
    for buffer, digest in launch.input_digests().items():
        if digest != run.input_digests.get(buffer):
            file = run.plan.buffers[buffer].input
            raise BadInputError(f"{file} has changed since the run read {buffer} from it. Run it again.")
    viewer = Viewer(Settings(), lambda: (launch, run))
    try:
        seen, snapshot = viewer.as_arrays(query)
    finally:
        viewer.close()
    if snapshot is None or snapshot.array is None:
        raise NotFoundError(seen.missing or f"{choice.name} is no tensor: {seen.description}")
    pointers = tensor_of(snapshot) if snapshot.type.pointee else None
    array = np.reshape(pointers.elements, pointers.shape) if pointers else snapshot.array
    return np.ma.MaskedArray(array, ~snapshot.meaningful)
