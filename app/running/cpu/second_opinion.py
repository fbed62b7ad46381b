"""A GPU's outputs against the CPU's, which tells a miscompile from a bug in the kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from app.running.cpu.child import report_step
from app.running.cpu.execution import Execution, Terms
from app.running.cpu.launch import cpu_stages
from app.running.cpu.rounding import is_rounding
from app.running.expected import check_values
from app.running.outputs import Captured
from app.running.results import OutputCheck

_ROUNDING = (
    "Rounding can explain it: a GPU sums in another order, fuses multiply-adds and approximates functions, "
    "and when the CPU rounds in another way, its own outputs move as much. To look for a miscompile, use "
    "inputs on which the kernel is less sensitive."
)
_NOT_ROUNDING = (
    "Rounding in another way on the CPU did not account for it. Rounding may still be the cause where "
    "sums overflow, or after a comparison of floats."
)


@dataclass(frozen=True)
class GpuOutputs:
    name: str  # of the GPU
    outputs: Mapping[str, Captured]
    is_stable: bool  # two launches gave the same bits


def against_gpu(ours: Execution, gpu: GpuOutputs, terms: Terms, tolerance: float | None) -> OutputCheck:
    """The TTGIR is already the compiler's work, so the TTIR is asked too."""
    check = check_values(gpu.name, ours.outputs(), gpu.outputs, tolerance)
    stage, earlier, differing = ours.launch.stage.upper(), None, ours
    if not ours.problems and stage == "TTGIR" and "ttir" in cpu_stages(ours.launch.kernel):
        report_step("Running the TTIR too")
        plain = Execution(replace(ours.launch, stage="ttir"), replace(terms, checks=False, compares=False))
        earlier = None if plain.stopped else check_values(gpu.name, plain.outputs(), gpu.outputs, tolerance)
        if check.passed and earlier and not earlier.passed:
            check, differing = earlier.model_copy(update={"name": f"{gpu.name}, from the TTIR"}), plain
    if ours.problems:
        conclusion = "The kernel has a bug, which leaves its result to chance. Mend that first."
    elif not gpu.is_stable and not check.passed:
        check = check.model_copy(update={"verdict": "unstable"})
        conclusion = "The GPU also differs from itself between launches, as with atomics or a race."
    elif not check.passed and is_rounding(
        differing.launch, differing.outputs(), gpu.outputs, tolerance, terms.seconds
    ):
        conclusion = _ROUNDING
    elif differing is not ours:
        conclusion = (
            "The GPU computes what the TTGIR says, but the TTIR says something else. That points to a "
            f"miscompile in the passes between them. {_NOT_ROUNDING}"
        )
    elif check.passed:
        conclusion = (
            f"The GPU computes what the {'TTIR' if earlier else stage} says. If these outputs are wrong, "
            "the cause is in the kernel or its launch, and not in the compiler after that stage."
        )
    elif earlier and earlier.passed:
        conclusion = "The GPU computes what the TTIR says. Only the CPU's run of the TTGIR differs."
    elif not terms.checks:
        conclusion = "Run it with the checks on, to tell a bug in the kernel from a miscompile."
    else:
        conclusion = (
            f"The GPU does not compute what the {stage} says, and no bug was found in the kernel. That "
            f"points to a miscompile after that stage. {_NOT_ROUNDING}"
        )
    return check.model_copy(update={"conclusion": conclusion})
