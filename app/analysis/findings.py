"""All of a kernel's findings, worst first."""

from app.analysis.resources import shared_size
from app.analysis.rules.addresses import plan_findings
from app.analysis.rules.arithmetic import contention_findings, division_findings, float64_findings
from app.analysis.rules.banks import bank_findings
from app.analysis.rules.capacity import launch_findings, shared_memory_findings, spill_findings, with_blame
from app.analysis.rules.compute import (
    dot_findings,
    emulation_findings,
    operand_order_findings,
    pipelining_findings,
    ptxas_findings,
)
from app.analysis.rules.conversions import conversion_findings
from app.analysis.rules.finding import Finding, Severity
from app.analysis.rules.memory_access import access_findings, ordering_findings
from app.analysis.rules.rounding import numerics_findings
from app.core.kernel import Kernel

__all__ = ["Finding", "Severity", "findings", "plan_findings", "unblamed_findings"]

_RULES = (
    launch_findings,
    shared_memory_findings,
    spill_findings,
    dot_findings,
    emulation_findings,
    operand_order_findings,
    ptxas_findings,
    access_findings,
    contention_findings,
    ordering_findings,
    float64_findings,
    division_findings,
    pipelining_findings,
    bank_findings,
    conversion_findings,
    numerics_findings,
)
_WORST_FIRST: tuple[Severity, ...] = ("error", "warning", "info")


def findings(kernel: Kernel) -> tuple[Finding, ...]:
    found = unblamed_findings(kernel)
    return tuple(with_blame(kernel, each) if each.rule == "spills" else each for each in found)


def unblamed_findings(kernel: Kernel) -> tuple[Finding, ...]:
    """Enough for a row of a table: a spill comes without the values that cause it."""

    def apply_rules() -> tuple[Finding, ...]:
        found = [each for rule in _RULES for each in rule(kernel)]
        return tuple(sorted(found, key=lambda each: _WORST_FIRST.index(each.severity)))

    # A recompile can bring the shared-memory size later, and a finding with it.
    return kernel.memo(("findings", shared_size(kernel).value), apply_rules)
