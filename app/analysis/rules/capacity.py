"""Kernels that do not fit: registers that spill, and blocks that ask for more than the GPU has."""

from collections.abc import Iterator

from app.analysis.registers import allotment
from app.analysis.resources import lanes, occupancy_on, own_architecture, resources, shared_size
from app.analysis.rules.finding import Finding, Severity, finding, listed
from app.analysis.shared_memory import Buffer, shared_memory
from app.analysis.spills import spill_sites, spilled_bytes
from app.core.kernel import Kernel
from app.core.wording import counted
from parsers.targets import MOST_THREADS

_SLIGHT_SPILL_BYTES = 32  # outside any loop, this much is lost in the noise
_MOST_REGISTERS = 255
_MOST_BLOCK_REGISTERS = 65_536
_REGISTER_STEP = 8
_WORST_SITES = 5
_MOST_PLACES = 20


def spill_findings(kernel: Kernel) -> Iterator[Finding]:
    stored, loaded = spilled_bytes(kernel) or (0, 0)
    if not stored and not loaded:
        yield from _stated_spills(kernel)
        return
    sites, figures = spill_sites(kernel).items, allotment(kernel)
    looped = sum(site.store_bytes + site.load_bytes for site in sites if site.in_loop)
    message = f"Registers spill: each thread stores {stored:,} bytes to local memory and loads {loaded:,}."
    if sites:
        message += (
            f" Of those, {looped:,} bytes move inside a loop." if looped else " None of it is in a loop."
        )
        message += f" The most is at {sites[0].place}." * bool(sites[0].place.source)
    message += f" The kernel has {counted(figures.registers or 0, 'register')} per thread."
    severity: Severity = "info" if sites and not looped and stored <= _SLIGHT_SPILL_BYTES else "warning"
    yield finding(
        "spills", severity, [site.place for site in sites[:_WORST_SITES]], message, _spill_advice(kernel)
    )


def _stated_spills(kernel: Kernel) -> Iterator[Finding]:
    """AMD's metadata counts spills, also those that stay in registers or that no listing shows."""
    figures = allotment(kernel)
    vgprs, sgprs = (figures.amd.get(f"{kind}_spill_count") for kind in ("vgpr", "sgpr"))
    if vgprs and (unknown := spill_sites(kernel).unknown):
        message = f"Registers spill: the kernel's metadata counts {counted(vgprs, 'spilled VGPR')}. {unknown}"
        yield finding("spills", "warning", [], message, _spill_advice(kernel))
    elif vgprs or sgprs:
        kinds = [counted(count, kind) for kind, count in (("VGPR", vgprs), ("SGPR", sgprs)) if count]
        where = "" if spill_sites(kernel).unknown else " They are kept in other registers, not in memory."
        yield finding("spills", "info", [], f"The kernel spills {listed(kinds)}.{where}", None)


def _spill_advice(kernel: Kernel) -> str:
    figures = allotment(kernel)
    registers = figures.registers or 0
    if registers >= _MOST_REGISTERS:
        return "Use smaller blocks or more warps, so that each thread holds fewer values."
    if figures.amd:
        return "Use smaller blocks, or lift the cap that waves_per_eu or the warp count puts on registers."
    room = min(_MOST_REGISTERS, _MOST_BLOCK_REGISTERS // (32 * (resources(kernel).warps or 1)))
    if registers + _REGISTER_STEP > room or (kernel.has("ptx") and ".maxnreg" in kernel.text("ptx")):
        return "Use smaller blocks, or lift the cap that maxnreg or the warp count puts on registers."
    return (
        f"ptxas chose to use fewer than the {room} registers it may. Try maxnreg={room}, or smaller blocks."
    )


def launch_findings(kernel: Kernel) -> Iterator[Finding]:
    """Any limit of a block but that on shared memory, which has a rule of its own."""
    used, architecture = resources(kernel), own_architecture(kernel)
    if not used.warps or not kernel.target.vendor:
        return
    threads = used.warps * lanes(kernel)
    fit = occupancy_on(architecture, used, 0) if architecture else None
    exceeded = fit.limited_by if fit and not fit.blocks else ()
    problems = []
    if threads > MOST_THREADS:
        need = f"A block of {used.warps} warps has {threads:,} threads, and a GPU allows {MOST_THREADS:,}"
        most = MOST_THREADS // lanes(kernel)
        problems.append(("threads", need, f"Use at most {most} warps, with any that partitions add."))
    elif architecture and "registers" in exceeded:
        need = (
            f"{threads:,} threads with {used.registers} registers each do not fit in "
            f"the {architecture.registers:,} registers that {architecture.name} has for a block"
        )
        problems.append(("registers", need, "Use fewer warps, or a lower maxnreg."))
    if architecture and "tensor memory" in exceeded:
        need = (
            f"The kernel needs {used.tensor_memory_columns:,} columns of tensor memory, "
            f"and {architecture.name} has {architecture.tensor_memory_columns}"
        )
        problems.append(("tensor memory", need, "Use smaller blocks, or fewer accumulators."))
    for subject, need, advice in problems:
        yield finding("launch", "error", [], f"{need}, so the kernel cannot be launched.", advice, subject)


def shared_memory_findings(kernel: Kernel) -> Iterator[Finding]:
    architecture = kernel.target.architecture
    if architecture is None:
        return
    total, limit = shared_size(kernel).value, architecture.shared_bytes_per_block
    if total is not None and total <= limit:
        return
    breakdown = shared_memory(kernel)
    at_peak = sorted(
        (each for each in breakdown.buffers if each.at_peak), key=lambda each: -(each.bytes or 0)
    )
    # With no stated total, only the buffers whose types give their size can prove an overflow.
    needed = total or sum(each.bytes or 0 for each in at_peak if each.kind == "buffer")
    if needed <= limit:
        return
    message = (
        f"The kernel needs {'' if total else 'at least '}{needed:,} bytes of shared memory, and "
        f"{architecture.name} ({architecture.gpus}) allows a block {limit:,}, so it cannot be launched."
    )
    if at_peak:
        message += f" Alive together: {listed([_describe(each) for each in at_peak], most=6)}."
    message += "".join(f" On line {each.place.line}: {each.note}" for each in at_peak if each.note)
    copies = max((each.copies for each in at_peak), default=1)
    advice = "Use smaller blocks."
    if copies > 1:
        stage = sum((each.bytes or 0) // each.copies for each in at_peak if each.copies > 1)
        advice = f"Lower num_stages, which saves {stage:,} bytes for each stage, or use smaller blocks."
    yield finding("shared-memory", "error", [each.place for each in at_peak[:_MOST_PLACES]], message, advice)


def _describe(buffer: Buffer) -> str:
    copies = f"{buffer.copies} x " * (buffer.copies > 1)
    return f"{buffer.bytes or 0:,} for {copies}{buffer.holds} (TTGIR line {buffer.place.line})"
