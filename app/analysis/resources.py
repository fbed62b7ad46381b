"""What a kernel takes from an SM, each figure with where it comes from or why it is unknown."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import Field

from app.analysis.occupancy import Occupancy, occupancy
from app.analysis.registers import allotment
from app.analysis.spills import spill_sites, spilled_bytes
from app.core.exact_links import EXACT_LINKS
from app.core.kernel import Kernel
from app.core.manifest import Record
from parsers.mlir import integer_of
from parsers.ptx import ptx_header
from parsers.targets import Architecture, Target

_TENSOR_MEMORY = re.compile(r"tcgen05\.alloc\.\S+\s+\[[^\]]*\],\s*(\d{1,4})\b")
_BYTES_IN_A_COLUMN = 128 * 4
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
    architectures: tuple[Occupancy, ...] = ()  # if it took the same resources on each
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
    spill_note = note if spilled else spill_sites(kernel).unknown or note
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
    return _with_occupancy(known, kernel.target, allotted.amd)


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
        return Figure(sum(map(int, _TENSOR_MEMORY.findall(kernel.text("ptx")))), "the PTX")
    if kernel.has("amdgcn") or (kernel.has("ttgir") and "tmem_alloc" not in kernel.text("ttgir")):
        return Figure(0, "the IR, which allocates none")
    return Figure(None, "Neither metadata nor PTX states it.")


def _warps(kernel: Kernel) -> Figure:
    architecture = kernel.target.architecture
    threads = allotment(kernel).threads or (kernel.has("ptx") and ptx_header(kernel.text("ptx")).threads)
    if threads and architecture:
        lanes = allotment(kernel).amd.get("wavefront_size") or architecture.warp_size
        return Figure(-(-threads // lanes), "the kernel's thread count")
    if (warps := _stated(kernel, "num_warps") or kernel.manifest.num_warps) and warps > 0:
        return Figure(warps, "num_warps")
    return Figure(None, "Nothing states the kernel's thread count.")


def _with_occupancy(known: Resources, target: Target, amd_note: Mapping[str, int]) -> Resources:
    own, warps, registers, shared = target.architecture, known.warps, known.registers, known.shared_bytes
    named = str(target)
    if own and (wave := amd_note.get("wavefront_size", own.warp_size)) != own.warp_size:
        own, named = None, f"{target} with waves of {wave}"
    lacking = {"registers": registers, "shared-memory size": shared, "warps": warps}
    missing = " and ".join(name for name, value in lacking.items() if value is None)
    update: dict[str, Any] = {}
    if missing or own is None:
        no_limits = (
            f"The limits of {named} are not in the hardware table." if named else "The target is unknown."
        )
        reason = f"It depends on the kernel's {missing}." if missing else no_limits
        update["unknown"] = known.unknown | {"occupancy_percent": reason}
    if warps is None or registers is None:
        return known.model_copy(update=update)

    def on(architecture: Architecture, shared_bytes: int) -> Occupancy:
        if architecture.has_cu_mode and amd_note.get("workgroup_processor_mode") == 0:
            architecture = architecture.halved()
        columns = known.tensor_memory_columns or 0
        return occupancy(architecture, warps, registers, shared_bytes, columns, known.sgprs or 0)

    if own:
        update["occupancy_ceiling_percent"] = on(own, 0).percent
    if own and shared is not None:
        update["architectures"] = tuple(on(each, shared) for each in target.comparable())
        update |= {"occupancy": on(own, shared), "occupancy_percent": on(own, shared).percent}
    return known.model_copy(update=update)
