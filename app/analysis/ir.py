"""Questions about TTGIR that several analyses ask."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from app.core.kernel import Kernel
from parsers.mlir import Module, Op, Type, Value, integer_of

LOOPS = ("scf.for", "scf.while")
DOTS = (
    "tt.dot",
    "tt.dot_scaled",
    "ttng.dot_async",
    "ttng.warp_group_dot",
    "ttng.tc_gen5_mma",
    "ttng.tc_gen5_mma_scaled",
)
_FOLDED_INTO_CONVERSIONS = ("arith.constant", "tt.make_range", "tt.splat", "tt.descriptor_load")
NO_TTGIR = "This needs the TTGIR stage, which the kernel lacks. Compile it to get one."


def gpu_ir(kernel: Kernel) -> Module | None:
    """The TTGIR, if there is one with a whole function in it."""
    module = kernel.mlir("ttgir") if kernel.has("ttgir") else None
    return module if module and module.entry else None


def ops_of(kernel: Kernel, *kinds: str) -> list[Op]:
    """The TTGIR's ops of these kinds, in written order."""

    def index() -> dict[str, list[Op]]:
        by_kind = defaultdict(list)
        module = gpu_ir(kernel)
        for op in module.walk() if module else ():
            by_kind[op.kind].append(op)
        return by_kind

    found = kernel.memo("ops by kind", index)
    return sorted((op for kind in kinds for op in found.get(kind, ())), key=lambda op: op.line)


def enclosing_loop(op: Op) -> Op | None:
    return next((parent for parent in op.ancestors() if parent.kind in LOOPS), None)


def trip_count(loop: Op) -> int | None:
    """How often an `scf.for` with constant bounds runs."""
    makers = [value.producer for value in loop.operands[:3]] if loop.kind == "scf.for" else []
    bounds = [integer_of(op.syntax) for op in makers if op and op.kind == "arith.constant"]
    if len(bounds) != 3 or bounds[0] is None or bounds[1] is None or not bounds[2]:
        return None
    return max(0, -((bounds[0] - bounds[1]) // bounds[2]))


def is_unfinished(kernel: Kernel) -> bool:
    """Whether the TTGIR is from the middle of the compiler's pipeline, before conversions are folded away."""
    if kernel.has("ptx") or kernel.has("amdgcn"):
        return False
    module = kernel.mlir("ttgir")
    converted = (value for op in ops_of(kernel, "ttg.convert_layout") for value in op.operands)
    makers = (value.producer for value in converted if not in_shared_memory(module, value.type))
    return any(op and op.kind in _FOLDED_INTO_CONVERSIONS for op in makers)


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


def sources_of(value: Value) -> list[Value]:
    """Where a loop's or branch's variable or result gets its value. Empty for any other value."""
    owner = value.owner
    if owner is None:
        return []
    if owner.kind == "scf.for":
        position = value.index - value.is_argument
        choices = [owner.operands[3:], *_yielded(owner)]
    elif owner.kind == "scf.if":
        position, choices = value.index, list(_yielded(owner))
    elif owner.kind.startswith("ttg.warp_specialize") and value.is_argument:
        position, choices = value.index, [owner.operands or (owner.parent or owner).operands]
    else:
        return []
    return [values[position] for values in choices if 0 <= position < len(values)]


def _yielded(op: Op) -> Iterator[list[Value]]:
    for region in op.regions:
        if (ops := region.blocks[-1].ops) and ops[-1].kind == "scf.yield":
            yield ops[-1].operands


def passed_to(value: Value, user: Op) -> list[Value]:
    """The variables and results of a loop or branch that receive the value through this use."""
    positions = [position for position, operand in enumerate(user.operands) if operand is value]
    owner = user.parent if user.kind == "scf.yield" else user
    if owner is None or owner.kind not in ("scf.for", "scf.if"):
        return []
    skipped = 3 if user is owner else 0
    receivers = (owner.results, owner.arguments[1:])
    return [each[at - skipped] for each in receivers for at in positions if 0 <= at - skipped < len(each)]


def reachable(starts: Iterable[Value], following: Callable[[Value], Iterable[Value]]) -> Iterator[Value]:
    """Breadth first, each value once."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for value in queue:
        yield value
        for successor in following(value):
            if successor not in seen:
                seen.add(successor)
                queue.append(successor)
