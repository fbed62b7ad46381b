"""Kernels that do not fit: registers that spill, and blocks that ask for more than the GPU has."""

import math
from collections.abc import Iterator

from app.analysis.advice import REGISTER_STEP, Advice, register_pool, takes_all_registers, warps_times
from app.analysis.holders import ADDRESSES, Holder
from app.analysis.pressure import peak, spill_culprits, spill_places
from app.analysis.registers import allotment, register_code
from app.analysis.resources import lanes, occupancy_on, own_architecture, resources, shared_size
from app.analysis.rules.finding import Finding, Severity, finding, listed
from app.analysis.shared_memory import Buffer, shared_memory
from app.analysis.spills import spilled_bytes, spills
from app.core.kernel import Kernel
from app.core.wording import counted
from parsers.quick.facts import whole_number
from parsers.targets import MOST_THREADS

_SLIGHT_SPILL_BYTES = 32  # outside any loop, this much is lost in the noise
_MOST_REGISTERS = 255
_MOST_PLACES = 20


def spill_findings(kernel: Kernel) -> Iterator[Finding]:
    stored, loaded = spilled_bytes(kernel) or (0, 0)
    if not stored and not loaded:
        yield from _stated_spills(kernel)
        return
    owner, stage = register_code(kernel)
    transfers = spills(kernel).transfers
    looped = sum(each.size for each in transfers if owner.listing(stage).flow.loop_depth(each.line))
    message = f"Registers spill: each thread stores {stored:,} bytes to local memory and loads {loaded:,}."
    if transfers:
        message += (
            f" Of those, {looped:,} bytes move inside a loop." if looped else " None of it is in a loop."
        )
    message += f" The kernel has {counted(allotment(kernel).registers or 0, 'register')} per thread."
    is_slight = transfers and not looped and stored <= _SLIGHT_SPILL_BYTES
    severity: Severity = "info" if is_slight else "warning"
    yield finding("spills", severity, [], message, spill_advice(kernel))


def with_blame(kernel: Kernel, spilling: Finding) -> Finding:
    """Adds the values that leave no room. That takes the liveness of all the code, so it stands apart."""
    if not (places := spill_places(kernel)):
        return spilling
    message, found, blamed = spilling.message, peak(kernel), spill_culprits(kernel)
    if found.limit:
        message += f" Warp specialization limits the warps that spill to {found.limit}."
    if blamed:
        shares = listed([f"{each.registers} in {each.label}" for each in blamed], most=_MOST_PLACES)
        message += f" At the peak a thread needs {found.registers}: {shares}."
    advice = spill_advice(kernel, blamed[0] if blamed else None, is_partition=bool(found.limit))
    return finding("spills", spilling.severity, places, message, advice)


def _stated_spills(kernel: Kernel) -> Iterator[Finding]:
    """AMD's metadata counts spills, also those that stay in registers or that no listing shows."""
    figures = allotment(kernel)
    vgprs, sgprs = (figures.amd.get(f"{kind}_spill_count") for kind in ("vgpr", "sgpr"))
    if vgprs and (unknown := spills(kernel).unknown):
        message = f"Registers spill: the kernel's metadata counts {counted(vgprs, 'spilled VGPR')}. {unknown}"
        yield finding("spills", "warning", [], message, spill_advice(kernel))
    elif vgprs or sgprs:
        kinds = [counted(count, kind) for kind, count in (("VGPR", vgprs), ("SGPR", sgprs)) if count]
        where = "" if spills(kernel).unknown else " They are kept in other registers, not in memory."
        yield finding("spills", "info", [], f"The kernel spills {listed(kinds)}.{where}", None)


def spill_advice(kernel: Kernel, largest: Holder | None = None, *, is_partition: bool = False) -> Advice:
    """`largest` is the value that holds the most registers."""
    figures, warps, pool = allotment(kernel), resources(kernel).warps or 1, register_pool(kernel)
    registers, threads = figures.registers or 0, warps * lanes(kernel)
    shrink = "Use smaller blocks."
    if largest and largest.shape == ADDRESSES:
        shrink = f"Use smaller blocks: the access at {largest.place} keeps an address for each vector."
    elif largest:
        shrink = (
            f"Halve {largest.label} with a smaller block, to save about {largest.registers // 2} registers."
        )
    if is_partition:
        compare = "Time it without warp_specialize, or in Gluon change worker_num_regs."
        return Advice(f"{shrink} {compare}" if largest else compare)
    if registers + REGISTER_STEP > _MOST_REGISTERS and 2 * threads * registers <= pool:
        is_own = warps == kernel.manifest.num_warps
        more = f"num_warps={2 * warps}" if is_own else "more warps"
        text = f"{shrink} Or use {more}, so that each thread holds fewer values."
        return Advice(text, warps_times(kernel, 2))
    if takes_all_registers(kernel):
        return Advice(
            f"{shrink} More warps will not help: these {warps} already take all {pool:,} registers."
        )
    if figures.amd:
        cap = whole_number(kernel.manifest.metadata.get("waves_per_eu")) or 0
        text = f"{shrink} If waves_per_eu is set, lower it: it caps the registers."
        return Advice(text, ({"waves_per_eu": cap - 1},) if cap > 1 else ())
    room = min(_MOST_REGISTERS, pool // threads)
    if kernel.has("ptx") and ".maxnreg" in kernel.text("ptx"):
        return Advice(f"{shrink} Or raise maxnreg, which caps the registers.", ({"maxnreg": room},))
    text = f"{shrink} Or try maxnreg={room}: ptxas chose to use fewer than the {room} registers it may."
    return Advice(text, ({"maxnreg": room},))


def launch_findings(kernel: Kernel) -> Iterator[Finding]:
    """Any limit of a block but that on shared memory, which has a rule of its own."""
    used, architecture = resources(kernel), own_architecture(kernel)
    if not used.warps or not kernel.target.vendor:
        return
    threads = used.warps * lanes(kernel)
    fit = occupancy_on(architecture, used, 0) if architecture else None
    exceeded = fit.limited_by if fit and not fit.blocks else ()
    problems: list[tuple[str, str, Advice | str]] = []
    if threads > MOST_THREADS:
        need = f"A block of {used.warps} warps has {threads:,} threads, and a GPU allows {MOST_THREADS:,}"
        most = MOST_THREADS // lanes(kernel)
        fewer = warps_times(kernel, most / used.warps)
        problems.append(
            ("threads", need, Advice(f"Use at most {most} warps, with any that partitions add.", fewer))
        )
    elif architecture and "registers" in exceeded:
        need = (
            f"{threads:,} threads with {used.registers} registers each do not fit in "
            f"the {architecture.registers:,} registers that {architecture.name} has for a block"
        )
        trials = (*warps_times(kernel, 0.5), {"maxnreg": architecture.registers // threads})
        problems.append(("registers", need, Advice("Use fewer warps, or a lower maxnreg.", trials)))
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
    advice = Advice("Use smaller blocks.")
    if copies > 1:
        stage = sum((each.bytes or 0) // each.copies for each in at_peak if each.copies > 1)
        left = (kernel.manifest.num_stages or 0) - math.ceil((needed - limit) / max(stage, 1))
        text = f"Lower num_stages, which saves {stage:,} bytes for each stage, or use smaller blocks."
        advice = Advice(text, ({"num_stages": left},) if left > 0 else ())
    yield finding("shared-memory", "error", [each.place for each in at_peak[:_MOST_PLACES]], message, advice)


def _describe(buffer: Buffer) -> str:
    copies = f"{buffer.copies} x " * (buffer.copies > 1)
    return f"{buffer.bytes or 0:,} for {copies}{buffer.holds} (TTGIR line {buffer.place.line})"
