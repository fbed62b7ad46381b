"""The partitions of a warp-specialized kernel, with their warps and their limits on registers."""

import re

from app.analysis.dots import WARP_GROUP_WARPS
from app.analysis.ir import warps_by_partition
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.core.wording import counted
from app.linking.places import Place, place_at
from parsers.mlir import Op
from parsers.mlir.ir import Region, integer_of
from parsers.opcodes import Role

_REGISTER_STEP, _MOST_REGISTERS = 8, 256
_LAUNCH_LIMIT = re.compile(r"^\.maxnreg (\d{1,3})", re.MULTILINE)


class Partition(Record):
    name: str  # as in the IR: "default", "partition0"
    place: Place
    warps: int | None
    registers: int | None  # for each thread, as the PTX sets it
    requested_registers: int | None
    resources: str = ""  # the figures above in words


def partition_name(op: Op) -> str | None:
    """Of the partition that runs an op."""
    split = _split_around(op)
    at = _index_of(op, _regions(split)) if split else None
    return None if at is None else _name(at)


def _split_around(op: Op) -> Op | None:
    return next((each for each in op.ancestors() if each.kind == "ttg.warp_specialize"), None)


def _regions(split: Op) -> list[Region]:
    """In the generic form, the partitions are the regions of an op of their own."""
    inside = (each for region in split.regions[1:] for each in region.ops)
    holder = next((each for each in inside if each.has("partition") and each.regions), None)
    return [*split.regions[:1], *(holder.regions if holder else split.regions[1:])]


def _index_of(op: Op, regions: list[Region]) -> int | None:
    around = {op, *op.ancestors()}
    return next((at for at, each in enumerate(regions) if around.intersection(each.ops)), None)


def _name(index: int) -> str:
    return f"partition{index - 1}" if index else "default"


def partitions_around(kernel: Kernel, op: Op) -> tuple[tuple[Partition, ...], int | None]:
    """Those of the `ttg.warp_specialize` that holds an op, and which of them does."""
    split = _split_around(op)
    if split is None:
        return (), None
    regions = _regions(split)
    warps, requested = warps_by_partition(split), split.integers("requestedRegisters")
    limits = _limits(kernel, warps, requested)
    found = (
        Partition(
            name=_name(at),
            place=place_at(kernel, "ttgir", region.ops[0].line if region.ops else split.line),
            warps=dict(enumerate(warps, 1)).get(at) if at else _default_warps(kernel),
            registers=limits.get(at),
            requested_registers=dict(enumerate(requested, 1)).get(at),
        )
        for at, region in enumerate(regions)
    )
    return tuple(map(_worded, found)), _index_of(op, regions)


def _default_warps(kernel: Kernel) -> int | None:
    """The metadata's num_warps counts the partitions' too."""
    return integer_of(kernel.mlir("ttgir").attribute("num-warps"))


def _worded(partition: Partition) -> Partition:
    warps = counted(partition.warps, "warp") if partition.warps else "warps unknown"
    asked = f"asks for {partition.requested_registers} registers" if partition.requested_registers else None
    registers = f"at most {partition.registers} registers" if partition.registers else asked
    return partition.model_copy(update={"resources": f"{warps}, {registers or 'register limit unknown'}"})


def _limits(kernel: Kernel, warps: list[int], requested: list[int]) -> dict[int, int]:
    """By region. Triton packs the partitions into warp groups, largest first, and a group gets its members'
    largest request. The default warps get what is left. Only figures that the PTX confirms are given.
    """
    if not kernel.has("ptx") or len(warps) != len(requested):
        return {}
    ptx = kernel.ptx()
    written = (
        each.operands for line in ptx.lines_with(Role.REGISTER_ALLOC) for each in ptx.instructions_at(line)
    )
    counts = [int(operands[0]) for operands in written if operands and operands[0].isdecimal()]
    groups: dict[int, list[int]] = {}
    start = 0
    for at in sorted(range(len(warps)), key=lambda at: -warps[at]):
        groups.setdefault(start // WARP_GROUP_WARPS, []).append(at)
        start += warps[at]
    taken = [
        -(-max(requested[at] for at in group) // _REGISTER_STEP) * _REGISTER_STEP for group in groups.values()
    ]
    limits = {at + 1: limit for group, limit in zip(groups.values(), taken, strict=True) for at in group}
    launched, own_warps = _LAUNCH_LIMIT.search(kernel.text("ptx")), _default_warps(kernel)
    if launched and own_warps:
        freed = sum(int(launched[1]) - limit for limit in taken) * WARP_GROUP_WARPS // own_warps
        limits[0] = min(_MOST_REGISTERS, (int(launched[1]) + freed) // _REGISTER_STEP * _REGISTER_STEP)
    return {at: limit for at, limit in limits.items() if limit in counts}
