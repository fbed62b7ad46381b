"""How many blocks of a kernel fit on one SM, and which resource stops there being more."""

from typing import Literal, TypeAlias

from app.core.manifest import Record
from parsers.targets import MOST_THREADS, Architecture

Limiter: TypeAlias = Literal[
    "warps", "blocks", "block size", "registers", "SGPRs", "shared memory", "tensor memory"
]

_SGPR_UNIT = 16  # a wave's SGPRs are rounded up to this, and the trap handler takes one more such part


class Occupancy(Record):
    architecture: str
    gpus: str
    percent: float
    blocks: int  # per SM; 0 means that the kernel cannot be launched
    warps: int
    limited_by: tuple[Limiter, ...]


def occupancy(
    architecture: Architecture,
    warps: int,
    registers: int,
    shared_bytes: int,
    tensor_columns: int = 0,
    sgprs: int = 0,
) -> Occupancy:
    """`warps` and `shared_bytes` are per block, and `registers` per thread."""
    limits: dict[Limiter, int] = {"warps": architecture.warps // warps, "blocks": architecture.blocks}
    if warps * architecture.warp_size > MOST_THREADS:
        limits["block size"] = 0
    if registers:
        per_warp = _round_up(registers * architecture.warp_size, architecture.register_unit)
        per_partition = architecture.registers // architecture.partitions // per_warp
        limits["registers"] = per_partition * architecture.partitions // warps
    if architecture.barriers and warps > 1:
        limits["blocks"] = architecture.barriers
    if sgprs and architecture.sgprs:
        per_wave = _round_up(sgprs, _SGPR_UNIT) + _SGPR_UNIT
        limits["SGPRs"] = architecture.sgprs // per_wave * architecture.partitions // warps
    if taken := _round_up(shared_bytes + architecture.reserved_shared_bytes, architecture.shared_unit):
        limits["shared memory"] = architecture.shared_bytes // taken
    if shared_bytes > architecture.shared_bytes_per_block:
        limits["shared memory"] = 0
    if tensor_columns:
        limits["tensor memory"] = architecture.tensor_memory_columns // tensor_columns
    blocks = min(limits.values())
    full = blocks == limits["warps"] > 0
    return Occupancy(
        architecture=architecture.name,
        gpus=architecture.gpus,
        percent=100 * blocks * warps / architecture.warps,
        blocks=blocks,
        warps=blocks * warps,
        limited_by=("warps",) if full else tuple(name for name, most in limits.items() if most == blocks),
    )


def _round_up(amount: int, unit: int) -> int:
    return -(-amount // unit) * unit
