"""Register pressure: how many registers are live along the code, and which values hold them at the peak."""

from typing import Literal

from app.analysis.holders import Holder, holders_at
from app.analysis.ir import NO_TTGIR, gpu_ir
from app.analysis.machine_code import damage
from app.analysis.registers import allotment, register_code
from app.analysis.spills import spill_slots, spills
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.core.wording import counted
from app.linking import Basis
from app.linking.linker import linker_for
from app.linking.places import Place, place_at
from parsers.liveness import FIRST_SLOT, REGISTERS, Liveness, members

_BLAMED_SHARE = 0.08  # of the peak


class Peak(Record):
    """Where a thread holds the most. If it spills, then in the loops and the partition that do."""

    place: Place | None = None  # None if there is no code to count in
    registers: int = 0  # with those that are spilled
    spilled: int = 0
    in_loop: bool = False
    limit: int | None = None  # of the partition's own, with warp specialization
    holders: tuple[Holder, ...] = ()  # largest first
    other: int = 0  # scalars, small values, copies, and what could not be traced
    basis: Basis = "none"  # of the links from the instructions to the holders' ops
    unknown: str | None = None  # why there is no peak, or no holder
    summary: str | None = None  # the figures, in a sentence


class Pressure(Record):
    stage: Literal["sass", "amdgcn"] | None = None  # None where the kernel has neither
    allotted: int | None = None
    most_live: int | None = None
    live: tuple[int, ...] = ()  # for each line of the stage, from the first; 0 where there is no instruction
    spilled: tuple[int, ...] = ()  # the same for words on the stack; empty if nothing spills
    peak: Peak


def pressure(kernel: Kernel) -> Pressure:
    (owner, stage), found, allotted = register_code(kernel), peak(kernel), allotment(kernel).registers
    if found.place is None or owner is not kernel:
        return Pressure(allotted=allotted, peak=found)
    sets = _liveness(kernel).live
    by_line = [sets.get(line, 0) for line in range(1, kernel.listing(stage).line_count + 1)]
    live = tuple((each & REGISTERS).bit_count() for each in by_line)
    spilled = tuple((each >> FIRST_SLOT).bit_count() for each in by_line)
    spilled = spilled if any(spilled) else ()
    return Pressure(
        stage=stage, allotted=allotted, most_live=max(live), live=live, spilled=spilled, peak=found
    )


def peak(kernel: Kernel) -> Peak:
    """It needs the SASS, which a kernel that spills has disassembled anyway."""
    return linker_for(kernel).memo("register peak", lambda: _peak(kernel))


def spill_culprits(kernel: Kernel) -> list[Holder]:
    """The large values at the peak. Which of them goes to the stack, and where, is the allocator's whim."""
    found = peak(kernel)
    return [each for each in found.holders if each.registers >= _BLAMED_SHARE * found.registers]


def spill_places(kernel: Kernel) -> list[Place]:
    """Those of the culprits, or else of the peak. There are none if no instruction shows a spill."""
    if not spills(kernel).transfers or not (place := peak(kernel).place):
        return []
    return [each.place for each in spill_culprits(kernel)] or [place]


def _liveness(kernel: Kernel) -> Liveness:
    owner, stage = register_code(kernel)
    return kernel.memo("liveness", lambda: Liveness(owner.listing(stage), spill_slots(kernel)))


def _peak(kernel: Kernel) -> Peak:
    owner, stage = register_code(kernel)
    if not owner.has(stage):
        return Peak(unknown=f"Live registers are counted in the {stage.upper()}, which the kernel lacks.")
    if problem := owner.problem(stage) or damage(owner, stage):
        return Peak(unknown=problem)
    liveness, flow = _liveness(kernel), owner.listing(stage).flow
    if not (live := liveness.live):
        return Peak(unknown=f"The {stage.upper()} has no instructions.")
    looped = list(filter(flow.loop_depth, liveness.spills))
    limits = set(map(liveness.limits.get, looped or liveness.spills))
    lines = list(filter(flow.loop_depth, live) if looped else live)
    if limits and liveness.limits:
        lines = [each for each in lines if liveness.limits.get(each) in limits]
    line = max(lines, key=lambda each: live[each].bit_count())
    held, has_ir = list(members(live[line])), gpu_ir(kernel) is not None
    relation = linker_for(owner).relation(stage, "ttgir") if has_ir else None
    holders = holders_at(owner, liveness, line, relation) if relation and relation.edges else ()
    if owner is kernel:
        place = place_at(kernel, stage, line)
    else:
        place = place_at(kernel, "ptx", owner.sass().ptx_lines[line] or 1)
    found = Peak(
        place=place,
        registers=len(held),
        spilled=sum(each >= FIRST_SLOT for each in held),
        in_loop=flow.loop_depth(line) > 0,
        limit=liveness.limits.get(line),
        holders=holders,
        other=len(held) - sum(each.registers for each in holders),
        basis=relation.basis if relation else "none",
        unknown=relation.reason if relation else NO_TTGIR,
    )
    return found.model_copy(update={"summary": _summary(found, allotment(kernel).registers, bool(looped))})


def _summary(found: Peak, allotted: int | None, spills_in_loop: bool) -> str:
    partition = "the partition that spills" if found.spilled else "the fullest partition"
    who = f"a thread of {partition}" if found.limit else "a thread"
    has = f", and has {most}" if (most := found.limit or allotted) else ""
    stack = f" It keeps {found.spilled:,} on the stack." * bool(found.spilled)
    where = "At the peak" + " in a loop" * spills_in_loop
    return f"{where}, {who} needs {counted(found.registers, 'register')}{has}.{stack}"
