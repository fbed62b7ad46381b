"""Advice that names one of Triton's options, with the values that are worth a recompile."""

from typing import NamedTuple, TypeAlias

from app.core.kernel import Kernel
from parsers.targets import MOST_THREADS

Trials: TypeAlias = tuple[dict[str, int], ...]  # each is one recompile, as in {"num_warps": 8}


class Advice(NamedTuple):
    text: str | None
    trials: Trials = ()


def as_advice(advice: Advice | str | None) -> Advice:
    return advice if isinstance(advice, Advice) else Advice(advice)


def warps_times(kernel: Kernel, *factors: float) -> Trials:
    """Those that give a block that can launch."""
    warps, most = kernel.manifest.num_warps or 0, MOST_THREADS // (kernel.target.warp_size or 32)
    if warps.bit_count() != 1:  # the count takes in the warps of partitions
        return ()
    return tuple({"num_warps": int(warps * each)} for each in factors if 1 <= warps * each <= most)
