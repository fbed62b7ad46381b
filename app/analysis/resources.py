"""What a kernel takes from an SM, each figure with where it comes from or why it is unknown."""

import re
from typing import Any, NamedTuple

from pydantic import Field

from app.analysis.ir import ops_of, partition_warps
from app.analysis.machine_code import damage
from app.analysis.occupancy import Occupancy, occupancy
from app.analysis.registers import allotment
from app.analysis.spills import spilled_bytes, spills
from app.core.exact_links import EXACT_LINKS
from app.core.kernel import Kernel
from app.core.manifest import Record
from parsers.mlir import integer_of
from parsers.ptx import ptx_header
from parsers.targets import Architecture, parse_target

_TENSOR_MEMORY = re.compile(r"tcgen05\.alloc\.\S+\s+\[[^\]]*\],\s*(\d{1,4}\b)?")
_BYTES_IN_A_COLUMN = 128 * 4
_WARP_GROUP = 4
_SHARED_REMEDY = "Upload the cache folder, or recompile the kernel."
_AMD_FIELDS = {
    "vgprs": "vgpr_count",
    "agprs": "agpr_count",
    "sgprs": "sgpr_count",
    "vgpr_spills": "vgpr_spill_count",
    "sgpr_spills": "sgpr_spill_count",
}


class Resources(Record):
    registers: int | None = None  # per thread; on AMD, VGPRs and AGPRs together
    stack_bytes: int | None = None
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None
    shared_bytes: int | None = None  # per block; LDS on AMD
    tensor_memory_columns: int | None = None
    tensor_memory_bytes: int | None = None
    warps: int | None = None  # launched per block, with those that warp specialization adds
    occupancy_percent: float | None = None
    occupancy: Occupancy | None = None  # on the kernel's own target
    occupancy_ceiling_percent: float | None = None  # from registers and warps alone
    architectures: tuple[Occupancy, ...] = ()  # those that can run this very code
    vgprs: int | None = None
    agprs: int | None = None
    sgprs: int | None = None
    vgpr_spills: int | None = None
    sgpr_spills: int | None = None
    basis: dict[str, str] = Field(default_factory=dict)  # by field: where the figure is from
    unknown: dict[str, str] = Field(default_factory=dict)  # by field: why there is none


class Figure(NamedTuple):
    value: int | None
    note: str  # where it is from, or why it is None


def resources(kernel: Kernel) -> Resources:
    """Not memoized as a whole: a recompile can bring the shared-memory size at any time."""
    allotted, spilled = allotment(kernel), spilled_bytes(kernel)
    note = allotted.basis or allotted.unknown or ""
    spill_note = note if spilled else spills(kernel).unknown or note
    figures = {
        "registers": Figure(allotted.registers, note),
        "stack_bytes": Figure(allotted.stack_bytes, note),
        "spill_store_bytes": Figure(spilled[0] if spilled else None, spill_note),
        "spill_load_bytes": Figure(spilled[1] if spilled else None, spill_note),
        "shared_bytes": shared_size(kernel),
        "tensor_memory_columns": _tensor_memory(kernel),
        "warps": _warps(kernel),
    }
    fields: dict[str, Any] = {name: figure.value for name, figure in figures.items()}
    fields |= {name: allotted.amd.get(key) for name, key in _AMD_FIELDS.items()}
    if (columns := fields["tensor_memory_columns"]) is not None:
        fields["tensor_memory_bytes"] = columns * _BYTES_IN_A_COLUMN
    known = Resources(
        **fields,
        basis={name: figure.note for name, figure in figures.items() if figure.value is not None},
        unknown={name: figure.note for name, figure in figures.items() if figure.value is None},
    )
    return _with_occupancy(known, kernel)


def shared_size(kernel: Kernel) -> Figure:
    if (stated := _stated(kernel, "shared")) is not None:
        return Figure(stated, "the kernel's metadata")
    if kernel.has("ttgir"):
        allocated = integer_of(kernel.mlir("ttgir").attribute("shared"))
        if allocated is not None and allocated >= 0:
            return Figure(allocated, "the TTGIR's module attribute")
    exact = EXACT_LINKS.load(kernel.cache, kernel.key)
    if exact and exact.shared_bytes is not None:
        return Figure(
            exact.shared_bytes, f"a recompile with Triton {exact.toolchain} whose instructions match"
        )
    remedy = f"A recompile did not help: {exact.problem}" if exact and exact.problem else _SHARED_REMEDY
    return Figure(None, f"Only the .json of Triton's cache states the shared-memory size. {remedy}")


def _stated(kernel: Kernel, key: str) -> int | None:
    value = kernel.manifest.metadata.get(key)
    return value if type(value) is int and 0 <= value < 1 << 40 else None


def _tensor_memory(kernel: Kernel) -> Figure:
    if (columns := _stated(kernel, "tmem_size")) is not None:
        return Figure(columns, "the kernel's metadata")
    if kernel.has("ptx"):
        sizes = _TENSOR_MEMORY.findall(kernel.text("ptx"))
        if not all(sizes):
            return Figure(None, "The PTX allocates some, with its size in a register.")
        if not sizes and kernel.target.has("tcgen05.mma") and (flaw := damage(kernel, "ptx")):
            return Figure(None, flaw)
        return Figure(sum(map(int, sizes)), "the PTX")
    if kernel.has("amdgcn") or (kernel.has("ttgir") and "tmem_alloc" not in kernel.text("ttgir")):
        return Figure(0, "the IR, which allocates none")
    return Figure(None, "Neither metadata nor PTX states it.")


def _warps(kernel: Kernel) -> Figure:
    threads = allotment(kernel).threads or (kernel.has("ptx") and ptx_header(kernel.text("ptx")).threads)
    if threads and kernel.target.architecture:
        return Figure(-(-threads // lanes(kernel)), "the kernel's thread count")
    if warps := _stated(kernel, "num_warps"):
        return Figure(warps, "num_warps")
    if (warps := kernel.manifest.num_warps) and warps > 0:
        added = _partition_warps(kernel)
        return Figure(warps + added, "num_warps" + " and the warps of the partitions" * bool(added))
    return Figure(None, "Nothing states the kernel's thread count.")


def _partition_warps(kernel: Kernel) -> int:
    """Warp specialization adds whole warp groups."""
    if not kernel.has("ttgir") or "warp_specialize" not in kernel.text("ttgir"):
        return 0
    most = max(map(partition_warps, ops_of(kernel, "partition")), default=0)
    return -(-most // _WARP_GROUP) * _WARP_GROUP


def lanes(kernel: Kernel) -> int:
    return allotment(kernel).amd.get("wavefront_size") or kernel.target.warp_size


def own_architecture(kernel: Kernel) -> Architecture | None:
    """The limits that hold for this build. The table has none for RDNA's waves of 64."""
    own = kernel.target.architecture
    return _as_compiled(kernel, own) if own and own.warp_size == lanes(kernel) else None


def _as_compiled(kernel: Kernel, architecture: Architecture) -> Architecture:
    in_cu_mode = architecture.has_cu_mode and allotment(kernel).amd.get("workgroup_processor_mode") == 0
    return architecture.halved() if in_cu_mode else architecture


def occupancy_on(architecture: Architecture, used: Resources, shared_bytes: int) -> Occupancy:
    """What is unknown counts as nothing, so with an unknown figure this is an upper bound."""
    warps, columns = used.warps or 1, used.tensor_memory_columns or 0
    return occupancy(architecture, warps, used.registers or 0, shared_bytes, columns, used.sgprs or 0)


def _with_occupancy(known: Resources, kernel: Kernel) -> Resources:
    target, own, shared = kernel.target, own_architecture(kernel), known.shared_bytes
    needed = {"registers": known.registers, "shared-memory size": shared, "warps": known.warps}
    if target.has("tcgen05.mma"):
        needed["tensor memory"] = known.tensor_memory_columns
    missing = " and ".join(name for name, value in needed.items() if value is None)
    update: dict[str, Any] = {}
    if own and known.warps is not None and known.registers is not None:
        update["occupancy_ceiling_percent"] = occupancy_on(own, known, 0).percent
    found = occupancy_on(own, known, shared or 0) if own and known.warps else None
    if found and not (missing and found.blocks):  # nothing that is unknown could make room for a block
        usual = () if missing else target.comparable()
        compared = (
            each for each in usual if each is target.architecture or target.runs_on(parse_target(each.name))
        )
        others = (occupancy_on(_as_compiled(kernel, each), known, shared or 0) for each in compared)
        update |= {"architectures": tuple(others), "occupancy": found, "occupancy_percent": found.percent}
    else:
        reason = f"It depends on the kernel's {missing}." if missing else no_limits(kernel)
        update["unknown"] = known.unknown | {"occupancy_percent": reason}
    return known.model_copy(update=update)


def no_limits(kernel: Kernel) -> str:
    """Why `own_architecture` has none."""
    if not kernel.target:
        return "The target is unknown."
    waves = f" with waves of {lanes(kernel)}" * bool(kernel.target.architecture)
    return f"The limits of {kernel.target}{waves} are not in the hardware table."
