"""How to launch a binary: threads, shared memory, clusters, scratch memory and parameters."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from app.analysis.resources import shared_size
from app.analysis.shared_memory import shared_memory
from app.compiling import exact_links
from app.core.errors import BadInputError, UserError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from app.launches import LaunchPlan
from app.launches.plan import full_grid
from app.running.binaries import MachineCode
from app.running.parameters import Flags, descriptor_flags, packed_parameters
from app.running.tasks import Program
from parsers.elf import read_cubin
from parsers.mlir import integer_of
from parsers.release import Quirk

_TENSOR_MAP_BYTES = 128
_REQUIRED_CLUSTER = re.compile(r"^\s?\.reqnctapercluster +(\d{1,2}(?:, *\d{1,2}){0,2})", re.MULTILINE)
_PLAIN_SHARED_GUESS = 8 << 10
# The GPU faults on a plain access beyond a block's shared memory. These are not relied on to do so.
_UNCHECKED_SHARED_USE = re.compile(r"\b(?:cp\.async|wgmma|tcgen05|ldmatrix|stmatrix)\b")


def known_shared_bytes(build: Kernel, settings: Settings, progress: Progress) -> int | None:
    """From the metadata, or from a recompile whose instructions match."""
    size, _ = shared_size(build)
    if size is None and build.has("ptx") and ".shared" not in re.sub(r"\.extern .*", "", build.text("ptx")):
        return 0
    if size is None:
        progress.step("Recompiling to learn the size of shared memory")
        with suppress(UserError):
            return exact_links(build, settings, progress).shared_bytes
    return size


def ample_shared_bytes(build: Kernel, most: int) -> int:
    """Likely to be enough, without keeping other blocks off the SM. The runner tries `most` after a fault."""
    if build.has("ttgir"):
        sizes = [buffer.bytes for buffer in shared_memory(build).buffers]
        if None not in sizes:
            return min(2 * sum(filter(None, sizes)) + 4096, most)
    plain = build.has("ptx") and not _UNCHECKED_SHARED_USE.search(build.text("ptx"))
    return _PLAIN_SHARED_GUESS if plain else most


def _whole(metadata: Mapping[str, Any], name: str) -> int:
    value = metadata.get(name)
    return value if isinstance(value, int) and 0 < value < 1 << 31 else 0


def _cluster(build: Kernel) -> tuple[int, int, int]:
    metadata, ptx = build.manifest.metadata, build.text("ptx") if build.has("ptx") else ""
    in_ir = integer_of(build.mlir("ttgir").attribute("num-ctas")) if build.has("ttgir") else None
    required = _REQUIRED_CLUSTER.search(ptx)
    count = (
        _whole(metadata, "num_ctas") or in_ir or (required and math.prod(map(int, required[1].split(","))))
    )
    if not count and "%clusterid" in ptx:
        raise BadInputError(
            "The kernel runs in clusters, and its PTX does not give their size. "
            "Upload its TTGIR or its metadata too."
        )
    # The count decides. A shape that disagrees with it is left over from another build.
    stated = metadata.get("cluster_dims") or metadata.get("clusterDims")
    is_shape = isinstance(stated, list) and len(stated) == 3 and all(type(n) is int and n > 0 for n in stated)
    if stated and is_shape and math.prod(stated) == count and Quirk.CLUSTER_DIMS.holds(build.release.oldest):
        return full_grid(stated)
    return count or 1, 1, 1


def _scratch_bytes(build: Kernel) -> tuple[int, int]:
    metadata = build.manifest.metadata
    if "global_scratch_size" in metadata:
        return _whole(metadata, "global_scratch_size"), _whole(metadata, "profile_scratch_size")
    if build.has("ttgir"):
        ops = [op for op in build.mlir("ttgir").walk() if op.kind.endswith("global_scratch_alloc")]
        return sum((op.integer("nbytes") or 0) + (op.integer("alignment") or 0) for op in ops), 0
    # One in a loop is allocated once for each pipeline stage.
    maps = build.text("ptx").count("tensormap.cp_fenceproxy") if build.has("ptx") else 0
    return 16 * maps * _TENSOR_MAP_BYTES, 0


def program_for(
    code: MachineCode,
    plan: LaunchPlan,
    shared_bytes: int,
    names: Mapping[str, str],
    file: str,
    flags: Flags | None = None,
) -> Program:
    """`names` gives the run's name for each of this kernel's buffers, where it is another."""
    build, kernels = code.build, read_cubin(code.cubin).kernels
    flags = descriptor_flags(build, plan, {}) if flags is None else flags
    named = build.ptx().entry_name if build.has("ptx") else build.manifest.name
    entry = named if named in kernels else next(iter(kernels), None)
    threads = entry and (kernels[entry].threads or 32 * (build.manifest.num_warps or 0))
    if not entry or not threads:
        raise BadInputError(
            "The kernel does not say how many threads it takes: its PTX has no .reqntid or .maxntid."
        )
    return Program(
        cubin_file=file,
        entry=entry,
        grid=full_grid(plan.grid or (1,)),
        cluster=_cluster(build),
        threads=threads,
        shared_bytes=shared_bytes,
        scratch_bytes=_scratch_bytes(build),
        cooperative=bool(build.manifest.metadata.get("launch_cooperative_grid")),
        dependent=bool(build.manifest.metadata.get("launch_pdl")),
        parameters=tuple(packed_parameters(build, plan, names, flags)),
    )
