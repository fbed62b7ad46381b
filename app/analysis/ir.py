"""Questions about TTGIR that several analyses ask."""

import re
from collections import defaultdict

from app.core.kernel import Kernel
from parsers.mlir import Module, Op, Type
from parsers.mlir.regions import enclosing_loop

NO_TTGIR = "This needs the TTGIR stage, which the kernel lacks. Compile it to get one."
_FEW_PASSES = 2
_PARTITION_WARPS = re.compile(r"\bnum_warps\s*\(\s*(\d{1,4})\s*\)")


def gpu_ir(kernel: Kernel) -> Module | None:
    """The TTGIR, if there is one with a whole function in it."""
    module = kernel.mlir("ttgir") if kernel.has("ttgir") else None
    return module if module and module.entry else None


def ops_of(kernel: Kernel, *kinds: str) -> list[Op]:
    """The TTGIR's ops of these kinds or with these traits, in written order."""

    def index() -> dict[str, list[Op]]:
        by_kind = defaultdict(list)
        module = gpu_ir(kernel)
        for op in module.kernel_ops if module else ():
            for name in (op.kind, *op.row.traits):
                by_kind[name].append(op)
        return by_kind

    found = kernel.memo("ops by kind", index)
    return sorted({op for kind in kinds for op in found.get(kind, ())}, key=lambda op: op.position)


def trip_count(loop: Op) -> int | None:
    """How often an `scf.for` with constant bounds runs."""
    match [value.constant for value in loop.operands_as("lower", "upper", "step")]:
        case [int(lower), int(upper), int(step)] if step:
            return max(0, -((lower - upper) // step))
    return None


def own_ops(loop: Op) -> list[Op]:
    """Those of a loop's body, without the bodies of the loops inside it."""
    return [op for op in loop.walk() if enclosing_loop(op) is loop]


def loop_depth(loop: Op) -> int:
    return 1 + sum(parent.has("loop") for parent in loop.ancestors())


def warps_by_partition(op: Op) -> list[int]:
    """The warps that a `ttg.warp_specialize` runs beside the default ones."""
    written = (count for region in op.regions for count in _PARTITION_WARPS.findall(region.header))
    return op.integers("partitionNumWarps") or list(map(int, written))


def runs_briefly(loop: Op) -> bool:
    return trip_count(loop) in range(_FEW_PASSES + 1)


def partition_warps(op: Op) -> int:
    return sum(warps_by_partition(op))


def is_unfinished(kernel: Kernel) -> bool:
    """Whether the TTGIR is from the middle of the compiler's pipeline, before conversions are folded away."""
    if kernel.has("ptx") or kernel.has("amdgcn"):
        return False
    module = kernel.mlir("ttgir")
    converted = (value for op in ops_of(kernel, "ttg.convert_layout") for value in op.operands)
    makers = (value.producer for value in converted if not in_shared_memory(module, value.type))
    return any(op and op.has("rematerialized") for op in makers)


def encoding_name(module: Module, of: Type) -> str:
    """`blocked` for `#ttg.blocked<{...}>` or an alias of it; empty where there is none."""
    name = re.match(r"#\w+\.(\w+)", module.resolve(of.encoding or ""))
    return name[1] if name else ""


def in_shared_memory(module: Module, of: Type) -> bool:
    """True for a memory descriptor, and for the tensors with a shared layout that 2.x had in their place."""
    if of.kind == "memdesc":
        return "tensor_memory" not in module.resolve(of.text)
    return of.kind == "tensor" and encoding_name(module, of) == "shared"


def describe(of: Type) -> str:
    """`64x32 f16`"""
    element = of.scalar.text if of.scalar.kind != "pointer" else "pointers"
    return f"{'x'.join(map(str, of.shape))} {element}".strip()
