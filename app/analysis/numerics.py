"""Where a kernel's arithmetic rounds differently from the plain IEEE operations in its source."""

import re
from collections import defaultdict
from typing import Literal, TypeAlias

from app.analysis.dots import dots
from app.analysis.machine_code import assembly_stage
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.linking.places import Place, place_at

NumericKind: TypeAlias = Literal["tf32", "fused", "approximate", "flush-to-zero", "atomic-order"]

_OPCODES: dict[NumericKind, re.Pattern[str]] = {
    "tf32": re.compile(r"(wg)?mma\..*\.tf32|tcgen05\.mma.*kind::tf32|v_mfma.*xf32"),
    "fused": re.compile(r"fma\.|v_(pk_|dual_)?fma"),
    "approximate": re.compile(r".*\.approx\b|div\.full|v_(exp|log|sin|cos|rsq)_f"),
    "flush-to-zero": re.compile(r".*\.ftz\b"),
    "atomic-order": re.compile(r"(atom|red)\..*\.add\..*\bb?f\d|(global|buffer)_atomic_(pk_)?add_b?f"),
}
_MOST_PLACES = 50


class NumericUse(Record):
    kind: NumericKind
    instructions: dict[str, int]  # how often each opcode is written
    places: tuple[Place, ...]  # the first instruction of each source line


def numerics(kernel: Kernel) -> Facts[NumericUse]:
    return kernel.memo("numerics", lambda: _numerics(kernel))


def _numerics(kernel: Kernel) -> Facts[NumericUse]:
    if stage := assembly_stage(kernel):
        uses = (_use(kernel, stage, kind) for kind in _OPCODES)
        return Facts[NumericUse](items=tuple(use for use in uses if use))
    if places := tuple(dot.place for dot in dots(kernel).items if dot.tf32):
        return Facts[NumericUse](items=(NumericUse(kind="tf32", instructions={}, places=places),))
    return Facts[NumericUse](unknown="Rounding is decided in PTX or AMDGCN, and the kernel has neither.")


def _use(kernel: Kernel, stage: Stage, kind: NumericKind) -> NumericUse | None:
    listing = kernel.listing(stage)
    instructions: dict[str, int] = defaultdict(int)
    first_lines: dict[int, int] = {}
    for line, opcode in listing.lines_where(_OPCODES[kind].match):
        instructions[opcode] += 1
        first_lines.setdefault(listing.stack_ids[line], line)
    places: dict[str, Place] = {}
    for line in list(first_lines.values())[:_MOST_PLACES]:
        place = place_at(kernel, stage, line)
        places.setdefault(str(place), place)
    return NumericUse(kind=kind, instructions=instructions, places=tuple(places.values())) if places else None
