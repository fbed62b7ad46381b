"""What a rule reports, and the phrases that rules share."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from app.analysis.advice import Advice, Trials, as_advice
from app.core.manifest import Record, Stage
from app.linking.places import Place, SourceLine

Severity: TypeAlias = Literal["error", "warning", "info"]
# A rules file may name any of these, and mypy refuses a finding whose rule is not here.
FindingRule: TypeAlias = Literal[
    "atomic-ordering",
    "bank-conflicts",
    "contended-atomics",
    "emulated-dot",
    "float64",
    "integer-division",
    "launch",
    "layout-conversions",
    "numerics",
    "operand-order",
    "pipelining",
    "ptxas-warning",
    "shared-memory",
    "spills",
    "tensor-cores",
    "uncoalesced",
    "vector-width",
]
PlanRule: TypeAlias = Literal["address-overflow", "out-of-bounds"]  # of one launch, and not of the kernel


class Finding(Record):
    rule: str
    severity: Severity
    message: str  # the fact with its numbers, and the cause
    advice: str | None = None
    trials: Trials = ()  # the options that the advice names
    stage: Stage | None
    line: int | None
    source: SourceLine | None = None
    subject: str = ""  # with the rule, tells the same finding in another build of the kernel
    places: tuple[Place, ...] = ()  # all that it is about; `stage` and `line` are those of the first
    parts: tuple["Finding", ...] = ()  # the notes that it sums up
    saved_us: float | None = None  # for one launch: the time that mending it would save, estimated

    @property
    def unfolded(self) -> tuple["Finding", ...]:
        return self.parts or (self,)


def finding(
    rule: FindingRule | PlanRule,
    severity: Severity,
    places: Sequence[Place],
    message: str,
    advice: Advice | str | None,
    subject: str = "",
) -> Finding:
    first = places[0] if places else None
    text, trials = as_advice(advice)
    return Finding(
        rule=rule,
        severity=severity,
        message=message,
        advice=text,
        trials=trials,
        stage=first.stage if first else None,
        line=first.line if first else None,
        source=first.source if first else None,
        subject=subject,
        places=tuple(places),
    )


def listed(words: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, without repeats; `a, b, c and 5 more` if there are many."""
    distinct = list(dict.fromkeys(words))
    if len(distinct) > most:
        distinct[most - 1 :] = [f"{len(distinct) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))
