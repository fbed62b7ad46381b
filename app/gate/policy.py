"""The rules file: thresholds, budgets and exceptions. docs/ci.md describes it."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from app.analysis.rules.finding import FindingRule, PlanRule
from app.core.errors import BadInputError
from app.diffing.pairing import family

RuleName: TypeAlias = Literal[
    "spills",
    "vector-width",
    "layout-conversions",
    "tensor-cores",
    "async-copies",
    "occupancy",
    "registers",
    "shared-memory",
    "instructions",
    "kernels",
    "base",
    "input",
    "launch",
    "matrix-instruction",
    "findings",
]
# These only warn until a rules file enforces them. So must each new rule, or an upgrade would fail gates.
ADVISORY: tuple[RuleName, ...] = ("matrix-instruction",)
_ENFORCEABLE = (*ADVISORY, *get_args(FindingRule))
Amount = Annotated[float, Field(ge=0, le=1e15, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Thresholds(_Table):
    """How much worse than its base a kernel may get. Where one is None, it may get any amount worse."""

    spill_bytes: Amount = 0
    layout_conversions: Amount = 0
    occupancy_percent: Amount = 0
    registers: Amount | None = None
    shared_bytes: Amount | None = None
    instructions_percent: Amount | None = None


class Budgets(_Table):
    """Limits for every kernel, changed or not."""

    max_registers: Amount | None = None
    max_spill_bytes: Amount | None = None
    max_shared_bytes: Amount | None = None
    max_instructions: Amount | None = None
    min_occupancy_percent: Amount | None = None


def _enforceable(name: str) -> str:
    if name in get_args(PlanRule):
        raise ValueError(f"cannot take {name!r}: that finding is about one launch, and a check has none.")
    if name not in _ENFORCEABLE:
        raise ValueError(f"cannot take {name[:100]!r}. {_suggest(name, list(_ENFORCEABLE))}")
    return name


class Limits(_Table):
    enforce: tuple[Annotated[str, AfterValidator(_enforceable)], ...] = ()  # advisory rules, and findings
    waive: tuple[RuleName, ...] = ()
    waive_unevaluated: tuple[RuleName, ...] = ()  # waived only where it cannot be evaluated
    thresholds: Thresholds = Thresholds()
    budgets: Budgets = Budgets()


class KernelException(Limits):
    kernel: Annotated[str, Field(min_length=1, max_length=300)]  # a name, with * and ? as in a shell
    reason: Annotated[str, Field(max_length=1000)] = ""

    def covers(self, name: str) -> bool:
        return fnmatchcase(name, self.kernel) or fnmatchcase(family(name), self.kernel)


class Policy(Limits):
    exceptions: Annotated[tuple[KernelException, ...], Field(max_length=1000)] = ()

    def limits_for(self, name: str) -> Limits:
        """Where several exceptions set one number, the last wins."""
        limits: Limits = self
        for exception in self.exceptions:
            if exception.covers(name):
                limits = Limits(
                    enforce=(*limits.enforce, *exception.enforce),
                    waive=(*limits.waive, *exception.waive),
                    waive_unevaluated=(*limits.waive_unevaluated, *exception.waive_unevaluated),
                    thresholds=limits.thresholds.model_copy(
                        update=exception.thresholds.model_dump(exclude_unset=True)
                    ),
                    budgets=limits.budgets.model_copy(
                        update=exception.budgets.model_dump(exclude_unset=True)
                    ),
                )
        return limits

    def excuses(self, rule: RuleName) -> bool:
        """Whether the check as a whole may pass with this rule unevaluated."""
        return rule in (*self.waive, *self.waive_unevaluated)

    @property
    def has_budgets(self) -> bool:
        return any(each.budgets != Budgets() for each in (self, *self.exceptions))

    def reason_for(self, name: str, rule: RuleName) -> str:
        waiving = (each for each in self.exceptions if rule in (*each.waive, *each.waive_unevaluated))
        return next((each.reason for each in waiving if each.reason and each.covers(name)), "")


def read_policy(rules: str | Mapping[str, Any] | None) -> Policy:
    """From TOML, or from the same tables as JSON."""
    try:
        return Policy.model_validate(tomllib.loads(rules) if isinstance(rules, str) else rules or {})
    except ValidationError as error:
        raise BadInputError(" ".join(_explain(dict(cause)) for cause in error.errors()[:5])) from None
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"The rules are not valid TOML: {error}.") from None


def _explain(cause: dict[str, Any]) -> str:
    path = [part for part in cause["loc"] if isinstance(part, str)]
    where = ".".join(path)[:200]
    if cause["type"] == "extra_forbidden":
        tables: dict[str, type[_Table]] = {
            "thresholds": Thresholds,
            "budgets": Budgets,
            "exceptions": KernelException,
        }
        table = tables[path[-2]] if len(path) > 1 else Policy
        return f"The rules have an unknown key, {where!r}. {_suggest(path[-1], list(table.model_fields))}"
    if cause["type"] == "literal_error":
        rule = str(cause["input"])[:100]
        return f"{where} names an unknown rule, {rule!r}. {_suggest(rule, list(get_args(RuleName)))}"
    if cause["type"] == "value_error":
        return f"{where} {cause['ctx']['error']}"
    problem = "Input should be a list" if cause["type"] == "tuple_type" else cause["msg"]
    return f"In the rules, {where} is wrong: {problem[0].lower()}{problem[1:]}."


def _suggest(written: str, known: list[str]) -> str:
    close = get_close_matches(written[:100], known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The choices are {', '.join(known)}."
