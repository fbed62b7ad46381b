"""Which rules could not look, so that a kernel which was not examined does not pass for a healthy one."""

from collections.abc import Iterator

from app.analysis.accesses import accesses
from app.analysis.coalescing import unjudged
from app.analysis.conversions import conversions
from app.analysis.dots import dots
from app.analysis.findings import unblamed_findings
from app.analysis.ir import gpu_ir
from app.analysis.machine_code import assembly_stage, damage
from app.analysis.resources import no_limits, own_architecture, shared_size
from app.analysis.rules.finding import listed
from app.analysis.shared_memory import shared_memory
from app.analysis.spills import spills
from app.core.agreement import disagreements
from app.core.kernel import Kernel
from app.core.wording import plural

_SAFE_SHARE = 1 / 2  # of the limit: an estimate below it leaves room for any gaps between the buffers


def unchecked(kernel: Kernel) -> str | None:
    return " ".join([*_code_gaps(kernel), *_capacity_gaps(kernel)]) or None


def _code_gaps(kernel: Kernel) -> Iterator[str]:
    stage = assembly_stage(kernel)
    if disagreements(kernel):
        yield "The stages disagree, so the findings may not all be about the same code."
    if stage and (flaw := damage(kernel, stage)):
        yield f"{flaw} What it lacks was not checked."
    if gpu_ir(kernel) is None:
        yield "Accesses, conversions, dots and loops were not checked, since the kernel has no TTGIR."
        return
    if flaw := damage(kernel, "ttgir"):
        yield (
            f"{flaw} What it lacks was not checked."
            if stage
            else "Accesses were not checked, since the TTGIR is incomplete or damaged."
        )
    plain = (each for each in accesses(kernel).items if each.direction != "atomic")
    unread = {
        "width of the access": [each.place for each in plain if each.basis == "unknown"],
        "kind of the conversion": [
            each.place for each in conversions(kernel).items if each.kind is None and each.in_loop
        ],
        "instruction of the dot": [each.place for each in dots(kernel).items if each.tensor_cores is None],
    }
    for what, places in unread.items():
        if places:
            lines = f"{plural(len(places), 'line')} {listed([str(place.line) for place in places])}"
            yield f"The {what} at TTGIR {lines} is unknown, so it was not checked."
    unblamed_findings(kernel)
    if gaps := unjudged(kernel):
        lines = f"{plural(len(gaps), 'line')} {listed([str(line) for line in sorted(gaps)])}"
        yield f"Coalescing at TTGIR {lines} is unknown, so it was not checked. {gaps[min(gaps)]}"


def _capacity_gaps(kernel: Kernel) -> Iterator[str]:
    if spills(kernel).unknown:
        lack = "has no binary or assembly" if assembly_stage(kernel) is None else "does not show them here"
        yield f"Spills were not checked, since the kernel {lack}."
    yield from fit_gaps(kernel)


def fit_gaps(kernel: Kernel) -> Iterator[str]:
    """Why a block may not fit the GPU, though no finding says so."""
    architecture = own_architecture(kernel)
    if architecture is None:
        yield f"{no_limits(kernel)} So it was not checked that a block fits."
    elif shared_size(kernel).value is None:
        estimate = shared_memory(kernel)
        is_whole = estimate.peak_bytes is not None and all(each.bytes for each in estimate.buffers)
        if not is_whole or (estimate.peak_bytes or 0) > architecture.shared_bytes_per_block * _SAFE_SHARE:
            yield "Shared memory was not checked against the GPU's limit, since its size is unknown."
