"""Compares two sets of kernels, and holds the second to the rules."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

from app.analysis.registers import allotment
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.diffing.figures import Figures, figures
from app.diffing.kernels import same_at, telling_stage
from app.diffing.pairing import Pair, PairedBy, configuration, pair_kernels
from app.gate.policy import Limits, Policy, RuleName
from app.gate.rules import BUDGETS, RULES, Breach, Build, UnevaluatedError, new_spills, over_budget
from app.linking.places import SourceLine

Status: TypeAlias = Literal["same", "changed", "added", "removed"]
_STATUS_ORDER: tuple[Status, ...] = ("changed", "added", "removed", "same")


class Violation(Record):
    rule: RuleName
    message: str  # begins with its source line, where it has one
    source: SourceLine | None = None
    stage: Stage | None = None  # with `line`: its place in the head kernel
    line: int | None = None
    url: str | None = None


class Unevaluated(Record):
    kernel: str | None  # None where it concerns the whole check
    rule: RuleName
    reason: str


class Waived(Record):
    kernel: str | None
    rule: RuleName
    message: str
    reason: str = ""  # the rules file's


class Version(Record):
    """One side of a pair."""

    id: str | None
    name: str
    path: str
    configuration: str
    figures: Figures


class KernelResult(Record):
    name: str
    status: Status
    violations: tuple[Violation, ...] = ()
    unevaluated: tuple[Unevaluated, ...] = ()
    base: Version | None = None
    head: Version | None = None
    paired_by: PairedBy | None = None
    url: str | None = None

    @property
    def is_quiet(self) -> bool:
        return self.status == "same" and not self.violations and not self.unevaluated


class CheckReport(Record):
    passed: bool
    kernels: tuple[KernelResult, ...]  # worst first
    unevaluated: tuple[Unevaluated, ...]
    waived: tuple[Waived, ...] = ()
    base: str | None = None  # the uploads' ids, where there is a server
    head: str | None = None
    url: str | None = None


def check(
    base: Sequence[Kernel],
    head: Sequence[Kernel],
    policy: Policy,
    ids: tuple[Sequence[str], Sequence[str]] | None = None,
    no_kernels: str | None = None,
) -> CheckReport:
    """`no_kernels` is the caller's word on why a side is empty."""
    pairs = pair_kernels(base, head)
    waived: list[Waived] = []
    results = sorted((_result(pair, base, head, ids, policy, waived) for pair in pairs), key=_badness)
    unevaluated = [each for result in results for each in result.unevaluated]
    if reason := _nothing_compared(base, head, pairs):
        reason = f"{reason} {no_kernels or ''}".strip()
        if "kernels" in (*policy.waive, *policy.waive_unevaluated):
            waived.insert(0, Waived(kernel=None, rule="kernels", message=reason))
        else:
            unevaluated.insert(0, Unevaluated(kernel=None, rule="kernels", reason=reason))
    return CheckReport(
        passed=not unevaluated and not any(result.violations for result in results),
        kernels=tuple(results),
        unevaluated=tuple(unevaluated),
        waived=tuple(waived),
    )


def is_same(base: Kernel, head: Kernel) -> bool:
    """The same code at the last stage that both have, and nothing else that changes how it runs."""
    if base.key == head.key:
        return True
    stage = telling_stage(base, head)
    if stage is None or not same_at(base, head, stage):
        return False
    facts = [(kernel.manifest.metadata.get("shared"), kernel.manifest.num_warps) for kernel in (base, head)]
    pairs = list(zip(*facts, strict=True))
    if base.manifest.binary and head.manifest.binary:  # another assembler makes other code of the same PTX
        ours, theirs = allotment(base), allotment(head)
        pairs += [(ours.registers, theirs.registers), (ours.stack_bytes, theirs.stack_bytes)]
    return all(one == other for one, other in pairs if one is not None and other is not None)


def _nothing_compared(base: Sequence[Kernel], head: Sequence[Kernel], pairs: Sequence[Pair]) -> str | None:
    if not head or not base:
        return f"No kernels were found in the {'base' if head else 'head'}."
    if not any(pair.by for pair in pairs):
        return "No kernel of the head pairs with one of the base, so nothing was compared."
    return None


def _result(
    pair: Pair,
    base: Sequence[Kernel],
    head: Sequence[Kernel],
    ids: tuple[Sequence[str], Sequence[str]] | None,
    policy: Policy,
    waived: list[Waived],
) -> KernelResult:
    old = None if pair.base is None else Build(base[pair.base], figures(base[pair.base]), "base")
    new = None if pair.head is None else Build(head[pair.head], figures(head[pair.head]), "head")
    versions = [
        _version(build, ids[side][index] if ids else None) if build and index is not None else None
        for side, (build, index) in enumerate(((old, pair.base), (new, pair.head)))
    ]
    name = next(version.name for version in reversed(versions) if version)
    status: Status = "added" if new else "removed"
    if old and new:
        status = "same" if is_same(old.kernel, new.kernel) else "changed"
    limits = policy.limits_for(name)
    violations, unevaluated = [], []
    for rule, outcome in _outcomes(old, new, status, limits) if new else ():
        if rule in limits.waive or (isinstance(outcome, str) and rule in limits.waive_unevaluated):
            message = outcome if isinstance(outcome, str) else outcome.message
            waived.append(
                Waived(kernel=name, rule=rule, message=message, reason=policy.reason_for(name, rule))
            )
        elif isinstance(outcome, str):
            unevaluated.append(Unevaluated(kernel=name, rule=rule, reason=outcome))
        else:
            violations.append(outcome)
    return KernelResult(
        name=name,
        status=status,
        violations=tuple(violations),
        unevaluated=tuple(dict.fromkeys(unevaluated)),
        base=versions[0],
        head=versions[1],
        paired_by=pair.by,
    )


def _version(build: Build, kernel_id: str | None) -> Version:
    manifest = build.kernel.manifest
    return Version(
        id=kernel_id,
        name=manifest.name,
        path=manifest.path,
        configuration=configuration(manifest),
        figures=build.figures,
    )


def _outcomes(
    base: Build | None, head: Build, status: Status, limits: Limits
) -> Iterator[tuple[RuleName, Violation | str]]:
    """Each violation, and the reason for each rule that cannot be evaluated."""
    checks: list[tuple[RuleName, Iterator[Breach]]] = []
    if base is None:
        checks.append(("spills", new_spills(head, limits)))
    elif status == "changed" or not _is_proven_same(base.kernel, head.kernel):
        checks += [(name, rule(base, head, limits)) for name, rule in RULES.items()]
    for key, budget in limits.budgets.model_dump(exclude_none=True).items():
        name, figure = BUDGETS[key]
        checks.append((name, over_budget(head, figure, budget)))
    for name, breaches in checks:
        try:
            for breach in breaches:
                yield name, _violation(name, breach)
        except (UnevaluatedError, UserError) as error:
            yield name, str(error)


def _is_proven_same(base: Kernel, head: Kernel) -> bool:
    """The same IR can still become other machine code."""
    return base.key == head.key or telling_stage(base, head) in ("ptx", "amdgcn")


def _violation(rule: RuleName, breach: Breach) -> Violation:
    message, place = breach
    if place is None:
        return Violation(rule=rule, message=message)
    return Violation(
        rule=rule, message=f"{place}: {message}", source=place.source, stage=place.stage, line=place.line
    )


def _badness(result: KernelResult) -> tuple[object, ...]:
    worst = min((list(RULES).index(violation.rule) for violation in result.violations), default=len(RULES))
    old, new = (version.figures.instructions or 0 if version else 0 for version in (result.base, result.head))
    growth = new / old if old and new else 1
    return (
        worst,
        -len(result.violations),
        not result.unevaluated,
        _STATUS_ORDER.index(result.status),
        -growth,
        result.name,
    )
