"""A kernel as a rule sees it: it gives a fact, or raises UnevaluatedError to say why it cannot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from app.analysis.costs import Assembly, Mix, instruction_mix
from app.analysis.machine_code import assembly_stage
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.diffing.figures import FigureName, Figures
from app.gate.policy import RuleName
from app.gate.wholeness import damaged_parts
from app.linking.places import Place

T = TypeVar("T")

_CODE, _RESOURCES = ("ttgir", "assembly"), ("assembly", "binary")
# The parts of a kernel that a rule's answer rests on.
_READS: dict[RuleName, tuple[str, ...]] = {
    "launch": _RESOURCES,
    "tensor-cores": _CODE,
    "spills": _RESOURCES,
    "async-copies": _CODE,
    "vector-width": _CODE,
    "layout-conversions": _CODE,
    "occupancy": _RESOURCES,
    "registers": _RESOURCES,
    "shared-memory": (),
    "instructions": ("assembly",),
    "matrix-instruction": _CODE,
    "findings": (*_CODE, "binary"),
}
WORST_FIRST = list(_READS)


class UnevaluatedError(Exception):
    pass


class Breach(NamedTuple):
    message: str
    place: Place | None = None  # in the head kernel


@dataclass(frozen=True)
class Build:
    kernel: Kernel
    figures: Figures
    side: str  # "base" or "head"

    def figure(self, name: FigureName) -> float:
        value = self.figures.of(name)
        if value is None:
            raise self.unknown(self.figures.unknown.get(name))
        return value

    def known(self, facts: Facts[T]) -> Sequence[T]:
        if facts.unknown:
            raise self.unknown(facts.unknown)
        return facts.items

    @property
    def assembly(self) -> Assembly:
        if (stage := assembly_stage(self.kernel)) is None:
            raise self.unknown("The kernel has neither PTX nor AMDGCN.")
        return stage

    def require_whole(self, rule: RuleName) -> None:
        for part, flaw in damaged_parts(self.kernel).items():
            if part in _READS[rule]:
                raise self.unknown(flaw)

    def mix(self) -> Mix:
        return instruction_mix(self.kernel, self.assembly)

    def unknown(self, reason: str | None) -> UnevaluatedError:
        return UnevaluatedError(f"Not known for the {self.side}. {reason or ''}".strip())
