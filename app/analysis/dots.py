"""For each matrix product: the tensor-core instruction that does it, or why none does."""

import re
from collections import Counter
from typing import Literal, TypeAlias

from app.analysis.dot_formats import emulated_formats, product_shape, stated_formats, strided_load
from app.analysis.ir import NO_TTGIR, encoding_name, gpu_ir, is_unfinished, ops_of
from app.analysis.machine_code import ByLocation, assembly_stage
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import enclosing_loop, reachable
from parsers.opcodes import Role

Handicap: TypeAlias = Literal["operand order", "emulated"]

_FAMILIES = {"amd_mfma": "mfma", "mfma": "mfma", "amd_wmma": "wmma", "dpas": "dpas"}
_TF32 = re.compile(r"[tx]f32")
_SMALLEST_TILE = 16
WARP_GROUP_ROWS, WARP_GROUP_WARPS = 64, 4


class Dot(Record):
    place: Place
    tensor_cores: bool | None
    instruction: str | None = None  # in full where the assembly shows it, or else its family: "wgmma"
    instruction_count: int | None = None  # in the assembly, for all dots of this source expression
    shape: tuple[int, int, int] | None = None  # M, N and K of the whole product
    dtype: str | None = None  # of the operands as the program has them: "f16", "e4m3 x e2m1"
    emulated_in: str | None = None  # the wider type that the compiler converts them to
    tf32: bool = False
    tf32x3: bool = False  # one of the three tf32 products that stand for one of f32
    in_loop: bool | None = None
    reason: str | None = None  # why FMA, or why not the newest instruction
    advice: str | None = None


def dots(kernel: Kernel) -> Facts[Dot]:
    return kernel.memo("dots", lambda: _dots(kernel))


def _dots(kernel: Kernel) -> Facts[Dot]:
    module, stage = gpu_ir(kernel), assembly_stage(kernel)
    if module is None:
        return _from_assembly(kernel, stage) if stage else Facts[Dot](unknown=NO_TTGIR)
    ops = _products(kernel)
    emitted = _tensor_core_lines(kernel, stage) if ops and stage else None
    return Facts[Dot](items=tuple(_dot(kernel, module, op, emitted) for op in ops))


def dots_by_op(kernel: Kernel) -> dict[Op, Dot]:
    return kernel.memo("dots by op", lambda: dict(zip(_products(kernel), dots(kernel).items, strict=False)))


def slowed_dots(kernel: Kernel) -> dict[Op, Handicap]:
    """The dots that cannot run at the rate of their formats. See also `ptxas.wgmma_serialized`."""
    found: dict[Op, Handicap] = {}
    for op, dot in dots_by_op(kernel).items():
        if dot.emulated_in:
            found[op] = "emulated"
        elif strided_operands(kernel.mlir("ttgir"), op):
            found[op] = "operand order"
    return found


def _products(kernel: Kernel) -> list[Op]:
    return [op for op in ops_of(kernel, "dot") if op.operand("b")]


def strided_operands(module: Module, dot: Op) -> dict[str, Op]:
    """The loads of a dot's 8-bit operands, "a" or "b", that are not contiguous along K.

    mma.sync and wgmma take 8 bits along K only, so threads transpose these byte by byte. tcgen05 takes both.
    """
    if _family(module, dot) not in ("mma.sync", "wgmma"):
        return {}
    operands = zip("ab", dot.operands_as("a", "b"), (-1, -2), strict=False)
    loads = ((name, strided_load(module, each, k)) for name, each, k in operands if each.type.bits == 8)
    return {name: load for name, load in loads if load}


def _tensor_core_lines(kernel: Kernel, stage: Stage) -> ByLocation:
    listing = kernel.listing(stage)
    return ByLocation(listing, listing.lines_with(Role.MATRIX))


def _from_assembly(kernel: Kernel, stage: Stage) -> Facts[Dot]:
    """Only the dots on tensor cores show: one made of FMAs looks like any other arithmetic."""
    listing = kernel.listing(stage)
    groups: dict[tuple[int, str | None], list[int]] = {}
    for line in _tensor_core_lines(kernel, stage).lines:
        groups.setdefault((listing.stack_ids[line], listing.op_at(line)), []).append(line)
    items = (
        Dot(
            place=place_at(kernel, stage, lines[0]),
            tensor_cores=True,
            instruction=opcode,
            instruction_count=len(lines),
            tf32=_TF32.search(opcode or "") is not None,
        )
        for (_, opcode), lines in groups.items()
    )
    return Facts[Dot](items=tuple(items))


def _dot(kernel: Kernel, module: Module, op: Op, emitted: ByLocation | None) -> Dot:
    left, shape = op.operands_as("a")[0].type, product_shape(op)
    family, dtype = _family(module, op), left.scalar.text or None
    instruction, count = family, None
    reason = advice = None
    if family == "fma":
        dtype = _before_widening(op) or dtype
        reason, advice = _why_fma(kernel, op, dtype, shape)
        # IR from the middle of the pipeline has not been given its tensor-core layouts yet.
        if reason is None and emitted is None:
            instruction, reason = None, "Its layout is not a tensor-core one, and no later stage shows more."
    elif family and emitted:
        instruction, count = _emitted(kernel, op, emitted) or (family, None)
    if family == "mma.sync" and dtype != "f64":  # for which there is no newer instruction
        reason = _why_not_warp_group(kernel, shape, batched=len(left.shape) > 2)
    emulated = emulated_formats(kernel, op) or (_widened_floats(op) if family != "fma" else None)
    if emulated:
        reason = f"It is emulated in {left.scalar.text}. {reason or ''}".strip()
    return Dot(
        place=place_at(kernel, "ttgir", op.line),
        tensor_cores=instruction != "fma" if instruction else None,
        instruction=instruction,
        instruction_count=count,
        shape=shape,
        dtype=str(emulated or stated_formats(op) or "") or dtype,
        emulated_in=left.scalar.text if emulated else None,
        tf32=dtype == "f32" and _is_tf32(kernel, op, family, instruction),
        tf32x3=dtype == "f32" and _is_split(kernel, op),
        in_loop=enclosing_loop(op) is not None,
        reason=reason,
        advice=advice,
    )


def _is_tf32(kernel: Kernel, op: Op, family: str | None, instruction: str | None) -> bool:
    """For a dot on f32. NVIDIA's tensor cores take it in no other way; of AMD's, only MI300 has tf32."""
    if instruction != family:
        return _TF32.search(instruction or "") is not None
    if family == "mfma":
        return kernel.target.has("tf32") and _precision(op) == "tf32"
    return family in ("mma.sync", "wgmma", "tcgen05.mma") or (family == "dpas" and _precision(op) == "tf32")


def _is_split(kernel: Kernel, dot: Op) -> bool:
    """tf32x3 rounds each operand at the dot's own location, and multiplies the remainders too."""
    around = ops_of(kernel, "tt.elementwise_inline_asm") if dot.stack else ()
    return any(op.stack == dot.stack and "cvt.rna.tf32" in op.syntax for op in around)


def _before_widening(dot: Op) -> str | None:
    """The operands' own type, where the compiler cast them to a wider one."""

    def earlier(value: Value) -> list[Value]:
        return value.producer.operands[:1] if value.producer and value.producer.has("moves") else []

    makers = (value.producer for value in reachable(dot.operands[:1], earlier))
    # A cast that the user wrote has a location of its own.
    casts = (op for op in makers if op and op.has("fconvert") and op.operands and op.stack == dot.stack)
    return next((op.operands[0].type.scalar.text for op in casts), None)


def _widened_floats(dot: Op) -> str | None:
    """An fp8 type that these tensor cores do not take."""
    before = _before_widening(dot) if dot.stack else None
    return before if before and before.startswith("f8") else None


def _family(module: Module, op: Op) -> str | None:
    if op.has("tcgen05"):
        return "tcgen05.mma"
    if op.result is None:
        return None
    name = encoding_name(module, op.result.type)
    if name in ("mma", "nvidia_mma"):
        return "wgmma" if "versionMajor = 3" in module.resolve(op.result.type.encoding or "") else "mma.sync"
    return "fma" if name == "blocked" else _FAMILIES.get(name)


def _emitted(kernel: Kernel, op: Op, emitted: ByLocation) -> tuple[str, int | None] | None:
    listing = kernel.listing(assembly_stage(kernel) or "ptx")
    own = emitted.at(op.stack)
    opcodes = Counter(listing.op_at(line) or "" for line in own or emitted.lines)
    return (next(iter(opcodes)), len(own) or None) if len(opcodes) == 1 else None


def _precision(op: Op) -> str:
    return "tf32" if op.attribute("allowTF32") else op.keyword("inputPrecision") or "ieee"


def _why_fma(
    kernel: Kernel, op: Op, dtype: str | None, shape: tuple[int, int, int] | None
) -> tuple[str | None, str | None]:
    target = kernel.target
    if dtype == "f32" and target.capability and target.lacks("f32 matrix"):
        return f"{target.name} has no tensor-core instruction for f32.", None
    if dtype == "f32" and target.capability and _precision(op) == "ieee":
        return (
            "Its operands are f32 and it asks for IEEE precision, which tensor cores do not have.",
            'Pass input_precision="tf32" or "tf32x3" to tl.dot, or cast the operands to 16 bits.',
        )
    if dtype == "f32" and target.lacks("f32 matrix"):
        advice = "Cast the operands to 16 bits." if target.has("wmma") else None
        return f"{target} has no matrix instruction for f32.", advice
    if dtype == "f64":
        return "Its operands are f64.", "Use a narrower type if the precision allows."
    if shape and min(shape) < _SMALLEST_TILE:
        return (
            f"Its smallest dimension is {min(shape)}, less than a tensor-core tile.",
            f"Pad each dimension to at least {_SMALLEST_TILE}.",
        )
    if target.capability and target.lacks("tf32") and not is_unfinished(kernel):
        return f"This Triton release does not use the tensor cores of {target.name} for {dtype}.", None
    return None, None


def _why_not_warp_group(kernel: Kernel, shape: tuple[int, int, int] | None, *, batched: bool) -> str | None:
    if not (kernel.target.has("wgmma") or kernel.target.has("tcgen05.mma")):
        return None
    older = "This is the older, slower instruction: the newer one needs"
    if batched:
        return f"{older} 2-D operands, and these have a batch dimension."
    if shape and shape[0] % WARP_GROUP_ROWS:
        return f"{older} M to be a multiple of {WARP_GROUP_ROWS}, and it is {shape[0]}."
    if (warps := kernel.manifest.num_warps) and warps % 4:
        return f"{older} a multiple of 4 warps, and the kernel has {warps}."
    return None
