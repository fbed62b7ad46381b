"""How well each run of instructions fits each op, judged by itself."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.linking.emission import COMMON, POSSIBLE, TYPICAL, likelihood
from app.linking.inference.ops import Shares, Site, constants_of
from app.linking.inference.runs import Run
from parsers.opcodes import Role

Matrix = NDArray[np.float32]

# Factors on a run's fit. Only their rough size matters.
_BY_LIKELIHOOD = {TYPICAL: 1.0, COMMON: 0.3, POSSIBLE: 0.02, 0: 0.0005}
_WRONG_LOOP, _HOISTED_FROM_LOOP, _OTHER_WIDTH = 0.05, 0.4, 0.2
_SAME_COUNT, _SAME_CONSTANT, _SAME_SPECIAL_REGISTER = 4, 8, 20
_INTEGER_ROLES = (Role.ADD, Role.MUL, Role.SHL, Role.SHR, Role.AND, Role.OR, Role.XOR, Role.CMP, Role.DIV)
_STAYS_IN_LOOP = (Role.SHARED_LOAD, Role.SHARED_STORE, Role.BARRIER, Role.SHUFFLE)
_WIDTH = re.compile(r"\.(?:(wide)|[bsu](16|32|64)|(pred))\b")
_SPECIAL_REGISTERS = {
    "%ctaid": "tt.get_program_id",
    "%nctaid": "tt.get_num_programs",
    "%clusterid": "tt.get_program_id",
}


def fit_matrix(runs: Sequence[Run], sites: Sequence[Site], shares: Shares) -> Matrix:
    """One row for each run, one column for each site."""
    present = {run.role for run in runs}
    by_role = {
        role: np.array(
            [_BY_LIKELIHOOD[likelihood(site.lowered_as, role, present)] for site in sites], np.float32
        )
        for role in present
    }
    lines = np.array([site.op.line for site in sites])
    kinds = np.array([site.op.kind for site in sites])
    depths = np.array([site.loop_depth for site in sites])
    counts = np.array([_elements(site, shares) for site in sites])
    widths = np.array([_operand_bits(site) for site in sites])
    constants = _sites_by_constant(sites)
    totals = Counter((run.iteration, run.role) for run in runs for _ in run.steps)
    fits = np.empty((len(runs), len(sites)), np.float32)
    for row, run in zip(fits, runs, strict=True):
        row[:] = by_role[run.role]
        if run.pinned is not None:
            row[:] = np.where(lines == run.pinned, 1, 1e-9)
            continue
        first = run.steps[0]
        row[depths < first.loop_depth] *= _WRONG_LOOP
        row[depths > first.loop_depth] *= _WRONG_LOOP if run.role in _STAYS_IN_LOOP else _HOISTED_FROM_LOOP
        sizes = {len(run.steps), totals[run.iteration, run.role]}
        if run.role is Role.FCONVERT:
            sizes |= {2 * size for size in sizes}  # two elements at a time
        row[np.isin(counts, list(sizes))] *= _SAME_COUNT
        if run.role in _INTEGER_ROLES and (width := _width(first.opcode)):
            row[(widths > 0) & (widths != width)] *= _OTHER_WIDTH
        for number in _constants(run):
            row[constants.get(number, [])] *= _SAME_CONSTANT
        for name in first.instruction.reads:
            if kind := _SPECIAL_REGISTERS.get(name.partition(".")[0]):
                row[kinds == kind] *= _SAME_SPECIAL_REGISTER
    return fits


def _elements(site: Site, shares: Shares) -> int:
    """How many instructions an elementwise op takes; 0 for other ops."""
    op = site.op
    if op.result is None or not op.has("elementwise") or site.lowered_as == "tt.extern_elementwise":
        return 0
    return min(*shares.of(op.result.type), 1 << 30) if op.result.type.shape else 0


def _operand_bits(site: Site) -> int:
    op = site.op
    if not op.operands or not (op.kind.startswith("arith.") or op.kind == "tt.addptr"):
        return 0
    return op.operands[0].type.bits or 0


def _width(opcode: str) -> int:
    found = _WIDTH.search(opcode)
    return 0 if found is None else 64 if found[1] else 1 if found[3] else int(found[2])


def _rounded(number: float) -> float:
    """MLIR prints a float in decimal, and PTX prints its bits."""
    return abs(number) if isinstance(number, int) else float(f"{abs(number):.5g}")


def _constants(run: Run) -> set[float]:
    numbers = {number for step in run.steps[:4] for number in step.constants if math.isfinite(number)}
    if run.role in (Role.SHL, Role.SHR):
        numbers |= {1 << number for number in numbers if isinstance(number, int) and 0 <= number < 64}
    return {_rounded(number) for number in numbers if number}


def _sites_by_constant(sites: Sequence[Site]) -> dict[float, list[int]]:
    found: dict[float, list[int]] = {}
    for index, site in enumerate(sites):
        for number in constants_of(site.op):
            found.setdefault(_rounded(number), []).append(index)
    return found
