"""Register spills, by source line. A stack frame that the program asked for is not a spill."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.analysis.machine_code import damage
from app.analysis.registers import allotment, register_code
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.linking import stack_at
from app.linking.places import Place, place_at, user_frame
from parsers.documents import Frame, Listing
from parsers.liveness import Slots
from parsers.opcodes import Role
from parsers.sass import Sass

# .local .align 8 .b8 __local_depot0[16];
_LOCAL_ARRAY = re.compile(r"\.local\s+(?:\.align\s+\d+\s+)?\.[busf](\d+)\s+[\w$]+(?:\[(\d{1,9})\])?")
_FRAME_SLOT = re.compile(r"\[R1(?:\+0x([0-9a-f]{1,8}))?\]")
_OWN_ACCESS = re.compile(r"(ld|st)\.(?!.*\b(global|shared|param|const)\b)")
# scratch_store_dwordx4 off, v[0:3], off offset:16 ; 16-byte Folded Spill
_AMD_SPILL = re.compile(r"; (\d{1,4})-byte (?:Folded )?(Spill|Reload)")
_AMD_PRIVATE = ("scratch_", "buffer_")
_AMD_CLAUSE = re.compile(r"s_clause\s+0x([0-9a-f]{1,2})\b")
_AMD_FIXED_SLOT = re.compile(r"\soff,")  # no address register: an array that stays on the stack has one
# No base register either; cache hints may follow.
_AMD_SLOT = re.compile(r"\s(?:off|0)(?: offset:(\d{1,8}))?(?: [a-z][\w:]*+)*+\s*+(?:;|$)")
_LARGEST_FRAME = 1 << 16
_FRAME_ALIGNMENT = 8
_LAST_OPCODES = ("NOP", "BRA")  # SASS ends in a branch to itself, and padding


class SpillSite(Record):
    place: Place  # the first of these instructions
    lines: tuple[int, ...]  # all of them, in the place's stage
    stores: int
    loads: int
    store_bytes: int  # per thread, for one pass over the code, as ptxas counts them
    load_bytes: int
    in_loop: bool


class _Transfer(NamedTuple):
    line: int
    is_store: bool
    size: int


class Spills(NamedTuple):
    transfers: Sequence[_Transfer] = ()  # in `register_code`
    unknown: str | None = None


def spill_sites(kernel: Kernel) -> Facts[SpillSite]:
    """Worst first. Disassembles the cubin only if it has a stack."""
    if not (found := spills(kernel)).transfers:
        return Facts[SpillSite](unknown=found.unknown)
    return kernel.memo("spill sites", lambda: _by_source(kernel, found.transfers))


def spilled_bytes(kernel: Kernel) -> tuple[int, int] | None:
    """Bytes stored and bytes loaded."""
    if reported := allotment(kernel).reported_spills:
        return reported
    if (found := spills(kernel)).unknown:
        return None
    stored = sum(each.size for each in found.transfers if each.is_store)
    return stored, sum(each.size for each in found.transfers) - stored


def spills(kernel: Kernel) -> Spills:
    return kernel.memo("spills", lambda: _spills(kernel))


def spill_slots(kernel: Kernel) -> dict[int, Slots]:
    """By line of `register_code`: the words of the stack that a spill or reload moves, where it says."""
    owner, stage = register_code(kernel)
    pattern, base = (_FRAME_SLOT, 16) if stage == "sass" else (_AMD_SLOT, 10)
    slots = {}
    for line, is_store, size in spills(kernel).transfers:
        found = pattern.search(owner.listing(stage).lines[line - 1])
        if found and (offset := int(found[1] or "0", base)) + size < _LARGEST_FRAME:
            slots[line] = Slots(is_store, offset // 4, max(size // 4, 1))
    return slots


def _spills(kernel: Kernel) -> Spills:
    figures = allotment(kernel)
    if figures.stack_bytes == 0 or figures.reported_spills == (0, 0):
        return Spills()
    if kernel.has("amdgcn") and figures.amd:
        return _amd_spills(kernel)
    if figures.amd or figures.stack_bytes is None:
        return Spills(unknown=figures.unknown or "The kernel has no assembly that shows its spills.")
    if not kernel.has("ptx"):
        return Spills(unknown="Without the PTX, spills cannot be told from the kernel's own stack frame.")
    owner = register_code(kernel)[0]
    if problem := owner.problem("sass"):
        lack = problem if owner.has("sass") else "nvdisasm is not installed."
        return Spills(unknown=f"The kernel has a stack, and only SASS shows what it is for. {lack}")
    if flaw := damage(owner, "sass") or _lacks_end(owner.sass()):
        return Spills(unknown=f"The kernel has a stack, and only SASS shows what it is for. {flaw}")
    return Spills(list(_sass_transfers(kernel, owner.sass())))


def _lacks_end(sass: Sass) -> str | None:
    last = next(filter(None, reversed(sass.op_names)), "")
    return None if last.startswith(_LAST_OPCODES) else "The SASS is cut off."


def _amd_spills(kernel: Kernel) -> Spills:
    listing, stated = kernel.listing("amdgcn"), allotment(kernel).amd.get("vgpr_spill_count")
    transfers = list(amd_transfers(listing))
    if flaw := damage(kernel, "amdgcn"):
        return Spills(unknown=f"The kernel has a stack, and only AMDGCN shows its spills. {flaw}")
    if stated and not transfers:
        return Spills(unknown=f"The AMDGCN does not show where its {stated:,} spilled VGPRs go.")
    return Spills(transfers)


def _frame_bytes(ptx: str) -> int:
    """What the program itself keeps on the stack: the arguments of a print, or libdevice's tables."""
    sizes = (int(bits) // 8 * int(count or 1) for bits, count in _LOCAL_ARRAY.findall(ptx))
    return sum(-(-size // _FRAME_ALIGNMENT) * _FRAME_ALIGNMENT for size in sizes)


def _sass_transfers(kernel: Kernel, sass: Sass) -> Iterator[_Transfer]:
    """Local loads and stores, but for those of the program's own frame.

    That frame lies at the stack pointer, R1, below the spill slots. ptxas may keep it in registers instead,
    so a low slot counts as the frame's only if the instruction comes from a load or store in the PTX.
    """
    frame = _frame_bytes(kernel.text("ptx"))
    for line in sass.lines_with(Role.LOCAL_LOAD, Role.LOCAL_STORE):
        slot = _FRAME_SLOT.search(sass.lines[line - 1])
        if frame and (slot is None or int(slot[1] or "0", 16) < frame):
            origin = kernel.ptx().op_at(sass.ptx_lines[line])
            if slot is None or origin is None or _OWN_ACCESS.match(origin):
                continue
        yield from _transfer(sass, line)


def _transfer(listing: Listing, line: int) -> Iterator[_Transfer]:
    opcode = listing.opcode_at(line)
    if opcode.bits:
        yield _Transfer(line, opcode.role in (Role.LOCAL_STORE, Role.STORE), opcode.bits // 8)


def amd_transfers(listing: Listing) -> Iterator[_Transfer]:
    """Those that LLVM marks, and those to a fixed slot where it marks none.

    It marks none in a clause, and none at all in a listing without comments, as Triton 3.0 writes them.
    """
    clause_left = 0
    if not any(opcode.startswith(_AMD_PRIVATE) for opcode in listing.counts):
        return
    stated = getattr(listing, "figures", {}).get("vgpr_spill_count")  # without those of called functions
    may_spill = stated or (len(listing.functions) > 1 and "; Kernel info" not in listing.text)
    all_unmarked = may_spill and not _AMD_SPILL.search(listing.text)
    for line, opcode in listing.coded_lines():
        text, in_clause = listing.lines[line - 1], clause_left > 0
        clause_left -= 1
        if opcode == "s_clause" and (length := _AMD_CLAUSE.search(text)):
            clause_left = int(length[1], 16) + 1
        elif not opcode.startswith(_AMD_PRIVATE):
            continue
        elif marked := _AMD_SPILL.search(text):
            yield _Transfer(line, marked[2] == "Spill", int(marked[1]))
        elif (in_clause or all_unmarked) and _AMD_FIXED_SLOT.search(text):
            yield from _transfer(listing, line)


def _by_source(kernel: Kernel, transfers: Sequence[_Transfer]) -> Facts[SpillSite]:
    """SASS that was made here is not a stage, so its sites point into the PTX."""
    owner, code = register_code(kernel)
    listing = owner.listing(code)
    ptx_lines = None if owner is kernel else owner.sass().ptx_lines
    stage: Stage = "ptx" if ptx_lines else code
    groups: dict[tuple[object, bool], list[tuple[int, _Transfer]]] = defaultdict(list)
    origins = listing.ptx_lines if isinstance(listing, Sass) else None
    frames: dict[int, Frame | None] = {}  # thousands of spills come from a few lines of PTX
    for transfer in transfers:
        line = (ptx_lines[transfer.line] or 1) if ptx_lines else transfer.line
        origin = (origins[transfer.line] if origins else 0) or -line
        if origin not in frames:
            frames[origin] = user_frame(stack_at(kernel, stage, line))
        frame = frames[origin]
        groups[frame and frame[:2], listing.flow.loop_depth(transfer.line) > 0].append((line, transfer))
    sites = [
        SpillSite(
            place=place_at(kernel, stage, group[0][0]),
            lines=tuple(dict.fromkeys(line for line, _ in group)),
            stores=sum(each.is_store for _, each in group),
            loads=sum(not each.is_store for _, each in group),
            store_bytes=sum(each.size for _, each in group if each.is_store),
            load_bytes=sum(each.size for _, each in group if not each.is_store),
            in_loop=looped,
        )
        for (_, looped), group in groups.items()
    ]
    sites.sort(key=lambda site: (site.in_loop, site.store_bytes + site.load_bytes), reverse=True)
    return Facts[SpillSite](items=tuple(sites))
