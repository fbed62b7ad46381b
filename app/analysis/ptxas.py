"""ptxas's warnings of a "Potential Performance Loss". A dump has no log, so they are read from its SASS."""

import re
from typing import Literal, NamedTuple, TypeAlias

from app.core import nvidia_tools
from app.core.cache import Derived
from app.core.errors import UnavailableError
from app.core.kernel import Kernel
from parsers.documents import Listing
from parsers.opcodes import Role

Loss: TypeAlias = Literal["wgmma", "setmaxnreg"]

_WARNING = re.compile(
    r"Potential Performance Loss: '?(wgmma|setmaxnreg)(.*?)(?: in line (\d{1,9}))?\.?$", re.MULTILINE
)
_LOG = Derived("ptxas log", str)
# sm_90's WARPGROUP.DEPBAR, up to the byte that says how many groups may still run: none.
_WAIT_FOR_ALL = re.compile(rb"\xc5\x79\0\0\0\x80\0\0.\0", re.DOTALL)


class PtxasWarning(NamedTuple):
    loss: Loss
    lines: list[int]  # of the PTX: what it is about
    words: str | None  # ptxas's own, if a run of it here gives the warning too
    cause_line: int | None


def wgmma_serialized(kernel: Kernel) -> bool:
    """Whether ptxas made each wgmma wait for the one before it, where the PTX lets them run together."""
    return kernel.memo("wgmma serialized", lambda: _is_serialized(kernel))


def ptxas_warnings(kernel: Kernel) -> list[PtxasWarning]:
    losses: dict[Loss, list[int]] = {}
    if wgmma_serialized(kernel):
        losses["wgmma"] = kernel.ptx().lines_with(Role.MATRIX)
    if _ignores_register_limits(kernel):
        losses["setmaxnreg"] = kernel.ptx().lines_with(Role.REGISTER_ALLOC)
    said = _said(kernel) if losses else {}
    return [PtxasWarning(loss, lines, *said.get(loss, (None, None))) for loss, lines in losses.items()]


def _is_serialized(kernel: Kernel) -> bool:
    if not kernel.has("ptx") or "wgmma.mma_async" not in kernel.text("ptx") or _waits_for_each(kernel.ptx()):
        return False
    if not kernel.has("sass"):
        return "wgmma" in _said(kernel)
    # Most cubins have too few waits, which shows without a run of the disassembler.
    cubin, multiplies = kernel.binary(), kernel.ptx().lines_where(lambda name: name.startswith("wgmma.mma"))
    if cubin and len(_WAIT_FOR_ALL.findall(cubin)) < len(multiplies):
        return False
    return kernel.problem("sass") is None and _waits_for_each(kernel.sass())


def _waits_for_each(listing: Listing) -> bool:
    """Whether it has multiplies by warp groups, and each is followed by a wait for all of them."""
    is_running = has_any = False
    for line in listing.lines_with(Role.MATRIX, Role.MATRIX_WAIT):
        instruction = listing.instructions_at(line)[0]
        if "gmma" in (listing.op_at(line) or "").lower().replace("wgmma.wait", ""):
            if is_running:
                return False
            is_running = has_any = True
        elif instruction.operands[-1:] in (("0",), ("0x0",)):
            is_running = False
        elif is_running and listing.opcode_at(line).role is Role.MATRIX_WAIT:
            return False
    return has_any and not is_running


def _ignores_register_limits(kernel: Kernel) -> bool:
    if not kernel.has("ptx") or "setmaxnreg." not in kernel.text("ptx"):
        return False
    if not kernel.has("sass"):
        return "setmaxnreg" in _said(kernel)
    is_whole = kernel.problem("sass") is None and not kernel.sass().warnings
    return is_whole and not kernel.sass().lines_with(Role.REGISTER_ALLOC)


def _said(kernel: Kernel) -> dict[str, tuple[str, int | None]]:
    """What ptxas says of the PTX here. Nothing, if it cannot be run."""

    def log() -> str:
        return nvidia_tools.assemble(
            kernel.text("ptx"), kernel.ptx().target or "", release=kernel.release
        ).log

    try:
        found = _WARNING.findall(_LOG.load_or_compute(kernel.cache, kernel.key, log))
    except UnavailableError:
        return {}
    return {
        loss: (loss + rest.removeprefix("'"), int(line) if line else None)
        for loss, rest, line in reversed(found)
    }
