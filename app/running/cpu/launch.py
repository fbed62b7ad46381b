"""One launch for the interpreter, complete in itself, so that it can be sent to a child process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from app.core.blobs import digest_of
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, STAGES
from app.core.own_metadata import edited_stage
from app.interpreter import Buffer, Listener, Outcome, interpret
from app.interpreter.arguments import Argument, Descriptor
from app.launches import LaunchPlan
from app.launches.plan import full_grid
from app.launches.signature import NAN_PADDING, TF32_ROUNDING
from app.running import arrays
from app.running.inputs import ReadInput, input_of
from app.running.parameters import Flags, as_passed
from app.running.results import CpuStage
from app.running.runner import Planned
from parsers.dtypes import item_bytes

Contents: TypeAlias = dict[str, NDArray[Any]]  # flat, with the plan's room below each pointer


def cpu_stages(kernel: Kernel) -> list[CpuStage]:
    """The preferred one first. Those before an edit are the parent's, and say nothing of the edit."""
    origin = kernel.manifest.origin
    edited = origin.stage if origin and origin.edited else edited_stage(kernel.manifest.metadata)
    own = STAGES[STAGES.index(edited) :] if edited in STAGES else STAGES
    return [stage for stage in get_args(CpuStage) if stage in own and kernel.has(stage)]


def why_not_on_cpu(kernel: Kernel, stage: CpuStage | None = None) -> str | None:
    stages = cpu_stages(kernel)
    held = [each.upper() for each in kernel.stages if each in MLIR_STAGES]
    if not held:
        return f"The CPU runs TTIR or TTGIR, and this kernel has only {', '.join(kernel.stages).upper()}."
    if not stages:
        return (
            "This kernel was edited below its TTGIR. The CPU runs TTIR or TTGIR, which are still its "
            "parent's, so it would not run the edit."
        )
    if stage and stage not in stages:
        why = "is its parent's, from before the edit" if kernel.has(stage) else "is not in the dump"
        return f"This kernel's {stage.upper()} {why}. The CPU can run: {', '.join(stages)}."
    if not stage and not kernel.manifest.origin and kernel.has("ptx") and not kernel.cubin_fits_ptx:
        return (
            "This kernel's PTX is not the one that its cubin was made from, so it may have been edited. "
            "The CPU runs TTIR or TTGIR, and would not run such an edit. Name a stage to run that anyway."
        )
    return None


def why_not_compared(kernel: Kernel, other: Kernel) -> str | None:
    """One is a copy of the other's folder, with an edit to a stage that would not run."""
    stage, ours, theirs = cpu_stages(kernel)[0], kernel.manifest, other.manifest
    edited = [each for each in STAGES if len({ours.stages.get(each), theirs.stages.get(each)} - {None}) > 1]
    if ours.origin or theirs.origin or ours.metadata != theirs.metadata:
        return None
    if not edited or ours.stages[stage] != theirs.stages.get(stage):
        return None
    return (
        f"The two kernels differ in their {edited[0].upper()}, but the CPU runs their {stage.upper()}, which "
        "is one text, so it would not run that difference. Name the stage to run."
    )


@dataclass(frozen=True)
class CpuLaunch:
    kernel: Kernel
    stage: CpuStage
    plan: LaunchPlan  # its buffers go by the run's names, which are the first kernel's
    names: Mapping[str, str]  # the run's name for each argument, where it is another
    flags: Flags
    files: Mapping[str, bytes]  # by buffer

    @classmethod
    def of(cls, planned: Planned, stage: CpuStage | None, read_input: ReadInput) -> "CpuLaunch":
        kernel, plan = planned.subject.kernel, planned.plan
        if reason := why_not_on_cpu(kernel, stage):
            raise BadInputError(reason)
        files = {
            name: input_of(planned.subject.planned_from, buffer.input, read_input)
            for name, buffer in plan.buffers.items()
            if buffer.input
        }
        return cls(
            _portable(kernel), stage or cpu_stages(kernel)[0], plan, planned.names, planned.flags, files
        )

    @property
    def grid(self) -> tuple[int, int, int]:
        return full_grid(self.plan.grid or ())

    def input_digests(self) -> dict[str, str]:
        return {name: digest_of(content) for name, content in self.files.items()}

    def contents(self) -> Contents:
        """As a GPU's buffers start."""
        contents = {}
        for name, buffer in self.plan.buffers.items():
            values = arrays.initial_contents(name, buffer, self.plan.seed, self.files.get(name))
            room = buffer.bytes_before // item_bytes(buffer.element)
            contents[name] = np.pad(values, (room, 0)) if room else values
        return contents

    def run(
        self, contents: Contents, listeners: Sequence[Listener] = (), programs: Sequence[int] | None = None
    ) -> Outcome:
        """Changes the contents in place."""
        arguments: list[Argument] = []
        for argument in self.plan.arguments:
            if argument.kind == "scalar":
                arguments.append(as_passed(argument, self.plan.passed(argument.name)).item())
                continue
            name, flags = self.names.get(argument.name, argument.name), self.flags.get(argument.name, {})
            buffer = Buffer(name, contents[name], self.plan.buffers[name].bytes_before)
            described = Descriptor(buffer, bool(flags.get(NAN_PADDING)), bool(flags.get(TF32_ROUNDING)))
            arguments.append(described if argument.kind == "descriptor" else buffer)
        module, target = self.kernel.mlir(self.stage), self.kernel.target
        return interpret(module, self.grid, arguments, listeners, programs, target)


class _Portable(Kernel):
    def __reduce__(self) -> tuple[object, ...]:
        return Kernel, (self.manifest, self.read_blob)


def _portable(kernel: Kernel) -> Kernel:
    """With the texts that the interpreter and its reports read, and no tie to a store."""
    digests = [*kernel.manifest.stages.values(), *(each.digest for each in kernel.manifest.sources)]
    blobs = {digest: kernel.read_blob(digest) for digest in digests if digest}
    return _Portable(kernel.manifest.model_copy(update={"binary": None}), blobs.__getitem__)
