"""Everything that is known about a kernel's cost, in full and in one table row."""

from pydantic import Field

from app.analysis.accesses import Access, accesses
from app.analysis.conversions import Conversion, conversions
from app.analysis.dots import Dot, dots
from app.analysis.findings import Finding, findings, plan_findings, unblamed_findings
from app.analysis.loops import Loop, loops
from app.analysis.machine_code import damage
from app.analysis.numerics import NumericUse, numerics
from app.analysis.resources import Resources, resources
from app.analysis.shared_memory import SharedMemory, shared_memory
from app.analysis.spills import SpillSite, spill_sites
from app.analysis.unchecked import unchecked
from app.core.errors import UserError
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.launches import launch_plan, plannable_stage
from app.linking import linked_lines
from app.linking.places import Place
from parsers.documents import Listing

_MOST_LINKED_PLACES, _MOST_LINKED_LINES = 20, 200


class LinkedFinding(Finding):
    # In every stage that links to it: all its lines, and the one to go to.
    lines: dict[Stage, tuple[int, ...]] = Field(default_factory=dict)
    links: dict[Stage, int] = Field(default_factory=dict)


class Report(Record):
    resources: Resources
    findings: tuple[LinkedFinding, ...]
    unchecked: str | None  # which rules could not look, and why
    damaged: tuple[Stage, ...] = ()  # the stages up to the assembly with lines that could not be read
    accesses: Facts[Access]
    shared_memory: SharedMemory
    spills: Facts[SpillSite]
    conversions: Facts[Conversion]
    dots: Facts[Dot]
    loops: Facts[Loop]
    numerics: Facts[NumericUse]


class Summary(Record):
    registers: int | None = None
    stack_bytes: int | None = None
    spill_store_bytes: int | None = None
    spill_load_bytes: int | None = None
    shared_bytes: int | None = None
    occupancy_percent: float | None = None
    unknown: dict[str, str] = Field(default_factory=dict)  # by field
    errors: int = 0
    warnings: int = 0
    rules: tuple[str, ...] = ()  # of the errors and warnings, worst first
    worst: str | None = None  # the first one's message
    unchecked: str | None = None


def report(kernel: Kernel) -> Report:
    return Report(
        resources=resources(kernel),
        findings=tuple(linked_finding(kernel, each) for each in findings(kernel)),
        unchecked=unchecked(kernel),
        damaged=tuple(stage for stage in kernel.manifest.stages if stage != "sass" and damage(kernel, stage)),
        accesses=accesses(kernel),
        shared_memory=shared_memory(kernel),
        spills=spill_sites(kernel),
        conversions=conversions(kernel),
        dots=dots(kernel),
        loops=loops(kernel),
        numerics=numerics(kernel),
    )


def _in_recorded_launch(kernel: Kernel) -> tuple[Finding, ...]:
    if not (kernel.manifest.launches and plannable_stage(kernel)):
        return ()
    return plan_findings(kernel, launch_plan(kernel))


def summary(kernel: Kernel) -> Summary:
    found = (*_in_recorded_launch(kernel), *unblamed_findings(kernel))
    serious = [each for each in found if each.severity != "info"]
    return Summary(
        **resources(kernel).model_dump(include=set(Summary.model_fields)),
        errors=sum(each.severity == "error" for each in serious),
        warnings=sum(each.severity == "warning" for each in serious),
        rules=tuple(dict.fromkeys(each.rule for each in serious)),
        worst=serious[0].message if serious else None,
        unchecked=unchecked(kernel),
    )


def linked_finding(kernel: Kernel, finding: Finding) -> LinkedFinding:
    places = finding.places[:_MOST_LINKED_PLACES]
    # Information is not worth a run of the disassembler, which most kernels would otherwise need.
    stages = [stage for stage in kernel.stages if stage != "sass" or finding.severity != "info"]
    lines = {stage: found for stage in stages if (found := _lines_in(kernel, places, stage))}
    links = {
        stage: _main_line(kernel, stage, _lines_in(kernel, places[:1], stage) or found)
        for stage, found in lines.items()
    }
    shown = {stage: found[:_MOST_LINKED_LINES] for stage, found in lines.items()}
    return LinkedFinding(**dict(finding), lines=shown, links=links)


def _main_line(kernel: Kernel, stage: Stage, lines: tuple[int, ...]) -> int:
    """The instruction that does an op's work, and not a move or an address that prepares it."""
    listing = kernel.document(stage)
    if not isinstance(listing, Listing):
        return lines[0]

    def importance(line: int) -> tuple[bool, ...]:
        opcode = listing.opcode_at(line)
        return opcode.category == "tensor_core", opcode.direction is not None, opcode.category == "memory"

    return max(lines, key=importance)


def _lines_in(kernel: Kernel, places: tuple[Place, ...], stage: Stage) -> tuple[int, ...]:
    lines: set[int] = set()
    for place in places:
        try:
            own = place.stage == stage
            lines.update([place.line] if own else linked_lines(kernel, place.stage, place.line, stage).lines)
        except UserError:  # a cubin that cannot be disassembled
            return ()
    return tuple(sorted(lines))
