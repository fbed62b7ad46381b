"""Where a kernel's arithmetic rounds differently from the plain IEEE operations in its source."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Literal, TypeAlias

from app.analysis.dots import dots
from app.analysis.ir import gpu_ir, ops_of
from app.analysis.machine_code import assembly_stage, damage
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.linking.places import Place, place_at
from parsers.documents import Listing
from parsers.mlir.ops import Work

NumericKind: TypeAlias = Literal["tf32", "fused", "approximate", "flush-to-zero", "atomic-order"]

_OPCODES: dict[NumericKind, re.Pattern[str]] = {
    "tf32": re.compile(r"(wg)?mma\..*\.tf32|tcgen05\.mma.*kind::tf32|v_mfma.*xf32"),
    "fused": re.compile(r"fma\.|v_(pk_|dual_)?fma"),
    "approximate": re.compile(r".*\.approx\b|div\.full|v_(exp|log|sin|cos|rsq)_f"),
    "flush-to-zero": re.compile(r".*\.ftz\b"),
    "atomic-order": re.compile(r"(atom|red)\..*\.add\..*\bb?f\d|(global|buffer)_atomic_(pk_)?add_b?f"),
}
_MOST_PLACES = 50
_MAY_ADD: tuple[Work, ...] = ("fadd", "fsub", "fma", "exp", "exp2", "root", "library", "assembly")
_DIVISION_STEP = re.compile(r"v_fma.*\b0x[4c]f800000\b")  # 2**32 joins or parts a 64-bit divisor's halves


class NumericUse(Record):
    kind: NumericKind
    instructions: dict[str, int]  # how often each opcode is written
    places: tuple[Place, ...]  # the first instruction of each source line


def numerics(kernel: Kernel) -> Facts[NumericUse]:
    return kernel.memo("numerics", lambda: _numerics(kernel))


def _numerics(kernel: Kernel) -> Facts[NumericUse]:
    if stage := assembly_stage(kernel):
        uses = (_use(kernel, stage, kind) for kind in _OPCODES)
        found = tuple(use for use in uses if use)
        return Facts[NumericUse](items=found, unknown=None if found else damage(kernel, stage))
    if places := tuple(dot.place for dot in dots(kernel).items if dot.tf32):
        return Facts[NumericUse](items=(NumericUse(kind="tf32", instructions={}, places=places),))
    return Facts[NumericUse](unknown="Rounding is decided in PTX or AMDGCN, and the kernel has neither.")


def _fusion_test(kernel: Kernel, listing: Listing) -> Callable[[int], bool]:
    """Tells a fused multiply and add of the program from an FMA that only carries out an exact operation.

    AMD divides both integers and floats with FMAs, and NVIDIA multiplies bf16 with one that adds -0.
    """

    def is_no_step(line: int) -> bool:
        return not _DIVISION_STEP.search(listing.lines[line - 1])

    module = gpu_ir(kernel)
    if module is None or module.warnings:
        return is_no_step
    adding = [op for op in ops_of(kernel, *_MAY_ADD) if any(each.type.is_float for each in op.operands)]
    # Triton passes the NaN of a block's scale on as `x * 0 + x`, which rounds nothing.
    adding = [op for op in adding if not (op.has("fma") and any(each.constant == 0 for each in op.operands))]
    if not adding and all(dot.tensor_cores for dot in dots(kernel).items):
        return lambda _: False
    dividing, fusing = (
        {op.stack[0] for op in ops if op.stack} for ops in (ops_of(kernel, "divide", "fdiv"), adding)
    )
    exact = dividing - fusing
    return lambda line: is_no_step(line) and exact.isdisjoint(listing.stack_at(line)[:1])


def _use(kernel: Kernel, stage: Stage, kind: NumericKind) -> NumericUse | None:
    listing = kernel.listing(stage)
    instructions: dict[str, int] = defaultdict(int)
    first_lines: dict[int, int] = {}
    found = listing.lines_where(_OPCODES[kind].match)
    if found and kind == "fused":
        is_fusion = _fusion_test(kernel, listing)
        found = [(line, opcode) for line, opcode in found if is_fusion(line)]
    for line, opcode in found:
        instructions[opcode] += 1
        first_lines.setdefault(listing.stack_ids[line], line)
    places: dict[str, Place] = {}
    for line in list(first_lines.values())[:_MOST_PLACES]:
        place = place_at(kernel, stage, line)
        places.setdefault(str(place), place)
    return NumericUse(kind=kind, instructions=instructions, places=tuple(places.values())) if places else None
