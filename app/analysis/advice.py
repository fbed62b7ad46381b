"""Advice that names one of Triton's options, with the values that are worth a recompile."""

from typing import NamedTuple, TypeAlias

from app.analysis.registers import allotment
from app.analysis.resources import lanes, own_architecture, resources
from app.core.kernel import Kernel
from parsers.targets import MOST_THREADS

REGISTER_STEP = 8
_MOST_BLOCK_REGISTERS = 65_536
Trials: TypeAlias = tuple[dict[str, int], ...]  # each is one recompile, as in {"num_warps": 8}


class Advice(NamedTuple):
    text: str | None
    trials: Trials = ()


def as_advice(advice: Advice | str | None) -> Advice:
    return advice if isinstance(advice, Advice) else Advice(advice)


def register_pool(kernel: Kernel) -> int:
    architecture = own_architecture(kernel)
    return architecture.registers if architecture else _MOST_BLOCK_REGISTERS


def takes_all_registers(kernel: Kernel) -> bool:
    """Then more warps only share out the same ones."""
    threads = (resources(kernel).warps or 1) * lanes(kernel)
    return ((allotment(kernel).registers or 0) + REGISTER_STEP) * threads > register_pool(kernel)


def warps_times(kernel: Kernel, *factors: float) -> Trials:
    """Those that give a block that can launch."""
    warps, most = kernel.manifest.num_warps or 0, MOST_THREADS // (kernel.target.warp_size or 32)
    if warps.bit_count() != 1:  # the count takes in the warps of partitions
        return ()
    if max(factors) > 1 and takes_all_registers(kernel):
        most = warps
    return tuple({"num_warps": int(warps * each)} for each in factors if 1 <= warps * each <= most)
