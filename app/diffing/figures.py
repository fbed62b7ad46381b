"""The few numbers by which builds are compared, budgeted and plotted."""

from typing import Literal, TypeAlias

from app.analysis.machine_code import assembly_stage, damage
from app.analysis.resources import resources
from app.core.cache import Derived
from app.core.kernel import Kernel
from app.core.manifest import Record

FigureName: TypeAlias = Literal[
    "registers", "spill_bytes", "shared_bytes", "occupancy_percent", "instructions"
]
TITLES: dict[FigureName, str] = {
    "registers": "Registers",
    "spill_bytes": "Spill bytes",
    "shared_bytes": "Shared bytes",
    "occupancy_percent": "Occupancy %",
    "instructions": "Instructions",
}


class Figures(Record):
    registers: int | None = None
    spill_bytes: int | None = None  # stored by each thread
    spill_load_bytes: int | None = None
    shared_bytes: int | None = None
    occupancy_percent: float | None = None
    instructions: int | None = None  # of PTX or AMDGCN, as written
    unknown: dict[str, str]  # by figure: why there is none

    def of(self, name: FigureName) -> float | None:
        value: float | None = getattr(self, name)
        return value


_FIGURES = Derived("diff-figures", Figures, revision=4)


def figures(kernel: Kernel) -> Figures:
    """Kept only when complete: a recompile or another machine may yet supply what is unknown."""
    known = _FIGURES.load(kernel.cache, kernel.key)
    if known is None:
        known = _work_out(kernel)
        if not known.unknown:
            _FIGURES.save(kernel.cache, kernel.key, known)
    return known


def _work_out(kernel: Kernel) -> Figures:
    used, stage = resources(kernel), assembly_stage(kernel)
    stores, loads = used.spill_store_bytes, used.spill_load_bytes
    unknown = {name: reason for name, reason in used.unknown.items() if name in TITLES}
    if "occupancy_percent" in unknown:
        cause = unknown.get("registers") or unknown.get("shared_bytes") or ""
        unknown["occupancy_percent"] = f"{unknown['occupancy_percent']} {cause}".strip()
    if stores is None:
        unknown["spill_bytes"] = used.unknown.get("spill_store_bytes", "")
    if stage is None:
        unknown["instructions"] = "The kernel has neither PTX nor AMDGCN."
    elif flaw := damage(kernel, stage):
        stage, unknown["instructions"] = None, flaw
    return Figures(
        registers=used.registers,
        spill_bytes=stores,
        spill_load_bytes=loads,
        shared_bytes=used.shared_bytes,
        occupancy_percent=used.occupancy_percent,
        instructions=sum(kernel.listing(stage).counts.values()) if stage else None,
        unknown=unknown,
    )


def shown(value: float | None) -> str:
    return "unknown" if value is None else f"{round(value, 2):,}".removesuffix(".0")
