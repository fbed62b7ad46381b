"""Registers and stack, as the assembler allotted them: from the binary, or else from a run of ptxas."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from app.core import nvidia_tools
from app.core.cache import Derived
from app.core.errors import UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Record
from parsers.elf import ElfError, binary_kind, read_cubin, read_hsaco
from parsers.ptx import ptx_header


class Allotment(Record):
    basis: str | None = None  # where the figures are from; None if there are none
    unknown: str | None = None
    registers: int | None = None
    stack_bytes: int | None = None
    threads: int | None = None
    amd: dict[str, int] = Field(
        default_factory=dict
    )  # the code object's note: "sgpr_count", "vgpr_spill_count"...
    reported_spills: tuple[int, int] | None = None  # bytes stored and loaded, where ptxas was run here
    sass: str | None = None  # of that run, if it spilled


_ASSEMBLED = Derived("ptxas", Allotment)


def allotment(kernel: Kernel) -> Allotment:
    return kernel.memo("allotment", lambda: _allotment(kernel))


def register_code(kernel: Kernel) -> tuple[Kernel, Literal["sass", "amdgcn"]]:
    """The stage that names real registers, and the kernel that has it: a copy, if ptxas was run here."""
    if not (sass := allotment(kernel).sass):
        return kernel, "amdgcn" if kernel.target.is_amd else "sass"

    def read_blob(digest: str) -> bytes:
        return sass.encode() if digest == "sass" else kernel.read_blob(digest)

    stages = {**kernel.manifest.stages, "sass": "sass"}
    manifest = kernel.manifest.model_copy(update={"stages": stages, "binary": None})
    return kernel.memo("with SASS", lambda: Kernel(manifest, read_blob)), "sass"


def _allotment(kernel: Kernel) -> Allotment:
    lack = "The kernel has no binary"
    if binary := kernel.binary():
        try:
            return _from_binary(kernel, binary)
        except ElfError as error:
            lack = f"The kernel's binary cannot be read ({error})"
    if kernel.has("amdgcn"):
        figures = getattr(kernel.listing("amdgcn"), "figures", {})
        return _from_amd_note(figures, "the AMDGCN's metadata")
    if not kernel.has("ptx"):
        assembly = "AMDGCN" if kernel.target.is_amd else "PTX"
        remedy = "Compile it, as `tritonscope compile` does, to get its registers."
        return Allotment(unknown=f"{lack}, and it has no {assembly}. {remedy}")
    try:
        return _ASSEMBLED.load_or_compute(kernel.cache, kernel.key, lambda: _assemble(kernel))
    except UnavailableError as error:
        return Allotment(unknown=f"{lack}. {error}")


def _from_binary(kernel: Kernel, binary: bytes) -> Allotment:
    if binary_kind(binary) == "hsaco":
        return _from_amd_note(_own(kernel, read_hsaco(binary).kernels), "the kernel's own hsaco")
    return _from_cubin(kernel, binary, "the kernel's own cubin")


def _from_cubin(kernel: Kernel, cubin: bytes, basis: str) -> Allotment:
    entry = _own(kernel, read_cubin(cubin).kernels)
    if entry.registers is None:
        raise ElfError("it states no register count")
    return Allotment(
        basis=basis, registers=entry.registers, stack_bytes=entry.stack_bytes, threads=entry.threads
    )


def _own(kernel: Kernel, entries: Mapping[str, Any]) -> Any:
    if kernel.manifest.name in entries:
        return entries[kernel.manifest.name]
    if len(entries) != 1:
        raise ElfError(f"it has no kernel named {kernel.manifest.name}")
    return next(iter(entries.values()))


def _from_amd_note(note: Mapping[str, Any], basis: str) -> Allotment:
    figures = {name: value for name, value in note.items() if isinstance(value, int) and value >= 0}
    if "vgpr_count" not in figures:
        return Allotment(unknown="The AMD code does not state its registers: its metadata is missing.")
    return Allotment(
        basis=basis,
        registers=figures["vgpr_count"],
        stack_bytes=figures.get("private_segment_fixed_size"),
        threads=figures.get("max_flat_workgroup_size"),
        amd=figures,
    )


def _assemble(kernel: Kernel) -> Allotment:
    """Raises UnavailableError, which is not cached: another ptxas may be installed later."""
    target = ptx_header(kernel.text("ptx")).target
    if target is None:
        raise UnavailableError("Its PTX has no .target line, so it cannot be assembled.")
    made = nvidia_tools.assemble(kernel.text("ptx"), target, release=kernel.release)
    try:
        figures = _from_cubin(
            kernel, made.cubin, "ptxas run here, as there is no cubin; a real build may differ"
        )
    except ElfError as error:
        raise UnavailableError(f"What ptxas made of its PTX is of no use: {error}.") from None
    spills = (made.spill_store_bytes, made.spill_load_bytes)
    sass = (
        nvidia_tools.disassemble(made.cubin) if any(spills) and nvidia_tools.find_tool("nvdisasm") else None
    )
    return figures.model_copy(update={"reported_spills": spills, "sass": sass})
