"""How to launch a binary: threads, shared memory, clusters, scratch memory and parameters."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from app.analysis.resources import shared_size
from app.analysis.shared_memory import shared_memory
from app.compiling import exact_links
from app.core.errors import BadInputError, UserError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from app.evaluation.addresses.windows import tile_type
from app.launches import LaunchPlan
from app.launches.plan import Argument, full_grid
from app.running.binaries import MachineCode
from app.running.tasks import PackedArgument, Program, TensorMap
from parsers.dtypes import item_bytes, numpy_dtype
from parsers.elf import read_cubin
from parsers.mlir import integer_of

_SCRATCH_POINTERS = 2
_TENSOR_MAP_BYTES = 128
_LONGEST_BOX = 256
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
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
    metadata = build.manifest.metadata
    stated = metadata.get("cluster_dims") or metadata.get("clusterDims")
    if (
        isinstance(stated, list)
        and all(isinstance(n, int) and 0 < n <= 16 for n in stated)
        and max(stated) > 1
    ):
        return full_grid(stated)
    in_ir = integer_of(build.mlir("ttgir").attribute("num-ctas")) if build.has("ttgir") else None
    return _whole(metadata, "num_ctas") or in_ir or 1, 1, 1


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


def _tensor_map(build: Kernel, plan: LaunchPlan, position: int) -> TensorMap:
    argument = plan.arguments[position]
    rank = len(argument.tile)
    following = [int(plan.scalars.get(each.name) or 0) for each in plan.arguments[position + 1 :][: 2 * rank]]
    entry = build.mlir("ttgir").entry if build.has("ttgir") else None
    if entry is None or len(following) != 2 * rank or len(entry.arguments) <= position:
        raise BadInputError(f"{argument.name} is a tensor descriptor, whose layout only the TTGIR gives.")
    layout = build.mlir("ttgir").resolve(tile_type(entry.arguments[position].type).encoding or "")
    if "fp4Padded = true" in layout or "transposed = true" in layout:
        raise BadInputError(
            f"{argument.name} is a padded or transposed tensor descriptor, which cannot be made here."
        )
    shape, strides, size = following[:rank], following[rank:], item_bytes(argument.dtype or "uint8")
    if strides[-1] != 1 or any(stride * size % 16 for stride in strides[:-1]) or min(shape) < 1:
        raise BadInputError(
            f"The descriptor {argument.name} has shape {shape} and strides {strides}. "
            "Its last stride must be 1, the others multiples of 16 bytes, and its shape positive."
        )
    swizzled = re.search(r"swizzlingByteWidth = (32|64|128)\b", layout)
    width = int(swizzled[1]) if swizzled else 0
    box = [min(length, _LONGEST_BOX) for length in argument.tile]
    box[-1] = width // size or box[-1]
    index = sum(each.kind == "descriptor" for each in plan.arguments[:position])
    with suppress(LookupError, TypeError, ValueError):  # it also knows how a cluster splits the tile
        box = [int(length) for length in build.manifest.metadata["tensordesc_meta"][index]["block_size"]]
    return TensorMap(shape=shape, strides=strides, box=box, swizzle=_SWIZZLES[width])


def _scalar(argument: Argument, value: int | float) -> PackedArgument:
    with np.errstate(over="ignore"):
        packed = np.array(value).astype(numpy_dtype(argument.dtype or "int64"))
    return PackedArgument(hex=packed.tobytes().hex())


def _parameters(build: Kernel, plan: LaunchPlan, names: Mapping[str, str]) -> Iterator[PackedArgument]:
    for position, argument in enumerate(plan.arguments):
        if argument.kind == "scalar":
            yield _scalar(argument, plan.scalars[argument.name] or 0)
        else:
            tensor_map = _tensor_map(build, plan, position) if argument.kind == "descriptor" else None
            yield PackedArgument(buffer=names.get(argument.name, argument.name), tensor_map=tensor_map)


def _check_parameters(build: Kernel, plan: LaunchPlan) -> None:
    entry = build.ptx().entry if build.has("ptx") else None
    if entry and not 0 <= len(entry.parameters) - len(plan.arguments) <= _SCRATCH_POINTERS:
        raise BadInputError(
            f"The PTX takes {len(entry.parameters)} parameters, which does not fit the "
            f"{len(plan.arguments)} arguments in the {plan.stage.upper()}."
        )


def program_for(
    code: MachineCode, plan: LaunchPlan, shared_bytes: int, names: Mapping[str, str], file: str
) -> Program:
    """`names` gives the run's name for each of this kernel's buffers, where it is another."""
    build, kernels = code.build, read_cubin(code.cubin).kernels
    _check_parameters(build, plan)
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
        parameters=tuple(_parameters(build, plan, names)),
    )
