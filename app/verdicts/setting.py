"""The GPU and the launch that a kernel is judged on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.analysis.ir import ops_of
from app.analysis.resources import Resources, occupancy_on
from app.analysis.shared_memory import shared_memory
from app.core.errors import BadInputError, UnavailableError
from app.core.kernel import Kernel
from app.evaluation.addresses import Launch, Ramp
from app.launches.from_ir import Sketch
from app.verdicts.machine import Machine
from parsers.dtypes import integer_limits
from parsers.gpus import GPUS, Gpu, gpu_named, usual_gpu
from parsers.targets import Target

_WIDE_INDEX = 1 << 26
_USUAL_REGISTERS = 64  # without a binary


class _Shuffled(Ramp):
    """Values from `low` to `high` in no order, as a plan's random indices are."""

    def at(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        mixed = (indices.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(24)
        return np.asarray(self.low + mixed.astype(np.int64) % min(self.high - self.low + 1, 1 << 62))


def chosen_gpu(name: str | None, target: Target) -> Gpu | None:
    """With no name, the usual one for the target. IR that has no target is judged on an H100."""
    if name is None:
        return usual_gpu(target) if target else gpu_named("MI300X" if target.is_amd else "H100")
    if (gpu := gpu_named(name)) is None:
        raise BadInputError(f"No GPU is called {name!r}. There are: {', '.join(each.name for each in GPUS)}.")
    return gpu


def is_built_for(target: Target, gpu: Gpu) -> bool:
    return target.plain == gpu.target


def can_run(target: Target, gpu: Gpu) -> bool:
    """A driver compiles PTX for later GPUs too, unless it is for one architecture alone, as from sm_90 on."""
    is_portable = 0 < target.capability < min(90, gpu.target.capability)
    return is_built_for(target, gpu) or is_portable or (not target and target.is_amd == gpu.target.is_amd)


def concrete(launch: Launch) -> Launch:
    held = {
        at: each if isinstance(each, Ramp) else _Shuffled(*each, int(each[0] < each[1]))
        for at, each in launch.contents.items()
    }
    return replace(launch, contents=held)


def spread_out(sketch: Sketch) -> Launch:
    largest = {at: integer_limits(sketch.arguments[at].dtype or "int32")[1] for at in sketch.unbounded}
    wide = {at: (0, min(each, _WIDE_INDEX)) for at, each in largest.items()}
    return concrete(replace(sketch.launch, contents={**sketch.launch.contents, **wide}))


def machine_for(kernel: Kernel, used: Resources, gpu: Gpu, sketch: Sketch) -> Machine:
    shared = used.shared_bytes if used.shared_bytes is not None else shared_memory(kernel).peak_bytes or 0
    known = used.model_copy(update={"registers": used.registers or _USUAL_REGISTERS})
    fit = occupancy_on(gpu.architecture, known, shared)
    if not fit.blocks and (used.shared_bytes is not None or "shared memory" not in fit.limited_by):
        raise UnavailableError(
            f"A block needs more {fit.limited_by[0]} than {gpu.name} has, so it cannot launch."
        )
    if (kernel.manifest.metadata.get("num_ctas") or 1) != 1:
        raise UnavailableError("Clusters of several blocks are not modelled.")
    return Machine(
        gpu,
        sketch.launch.program_count,
        used.warps or 4,
        max(fit.blocks, 1),
        shared,
        is_full=_guesses_grid(sketch),
        specialized=bool(ops_of(kernel, "partition")),
    )


def _guesses_grid(sketch: Sketch) -> bool:
    basis = sketch.grid_origin.basis
    return basis == "proposed" or (basis == "derived" and bool(sketch.guessed_sizes))


def guessed_names(sketch: Sketch) -> tuple[str, ...]:
    sizes = (sketch.arguments[at].name for at in sorted(sketch.guessed_sizes | sketch.guessed_contents))
    return (*["grid"] * _guesses_grid(sketch), *sizes)


def assumptions(kernel: Kernel, used: Resources, gpu: Gpu, sketch: Sketch) -> Iterator[str]:
    for at in sorted(sketch.guessed_contents & sketch.launch.contents.keys()):
        held, name = sketch.launch.contents[at], sketch.arguments[at].name
        if held[0] == held[1]:
            yield f"`{name}` holds {held[0]:,} everywhere."
        elif isinstance(held, Ramp):
            yield f"`{name}` rises from {held.low:,} in steps of {held.step:,}."
        else:
            yield f"`{name}` holds random values from {held[0]:,} to {held[1]:,}."
    if kernel.target and not is_built_for(kernel.target, gpu):
        yield f"This build for {kernel.target.name} runs as it is. Triton would make another for {gpu.name}."
    if used.registers is None:
        yield f"A thread has {_USUAL_REGISTERS} registers, and none are spilled."
    if used.shared_bytes is None:
        yield "Its shared memory is that of its buffers."
