"""What was edited, and whether a program that launches the original can launch the edit in its place."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.compiling.recipe import inherited_options
from app.compiling.request import LAST_EFFECT
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, STAGES, Stage
from parsers.mlir import integer_of
from parsers.quick.facts import BuildFacts, facts_of
from parsers.release import Quirk, Release, tell_release
from parsers.targets import parse_target

OVERRIDABLE: tuple[Stage, ...] = ("ttir", "ttgir", "llir", "ptx", "amdgcn")


@dataclass(frozen=True)
class Edit:
    kernel: Kernel  # has the edited text
    stage: Stage
    # The program's own build, as far as it is known. It lacks a stage that was edited in place.
    original: Kernel | None
    folder: str = ""  # the name of the original's folder
    is_as_typed: bool = False  # whichever release compiled it since, none wrote any of its text

    @property
    def text(self) -> str:
        return self.kernel.text(self.stage)

    @property
    def facts(self) -> BuildFacts:
        return facts_of(self.stage, self.text)

    @property
    def release(self) -> Release:
        """The program's."""
        return (self.original or self.kernel).release

    @property
    def ttgir(self) -> str | None:
        """For an edit after it: the TTGIR from which Triton takes the warps and the shared memory."""
        if STAGES.index(self.stage) <= STAGES.index("ttgir"):
            return None
        holders = (each for each in (self.kernel, self.original) if each and each.has("ttgir"))
        return next((each.text("ttgir") for each in holders), None)


def edit_in(lineage: Sequence[Kernel]) -> Edit:
    """For a recompile. `lineage` runs from the program's own build to the kernel itself."""
    # A change to the Python can change the grid, so it is the program's to make. Edits count from there.
    first = max((at for at, each in enumerate(lineage) if _is_from_python(each)), default=0)
    lineage = lineage[first:]
    original, kernel = lineage[0], lineage[-1]
    if len(lineage) == 1 and _is_from_python(kernel):
        raise BadInputError("This kernel was compiled from Python. Make the same change in your program.")
    if len(lineage) == 1:
        raise BadInputError("This kernel has no edit. Edit a stage and compile it, then take that result.")
    stage: Stage = "ttgir"
    for origin in filter(None, (each.manifest.origin for each in lineage[1:])):
        start = next(each for each in STAGES if each == origin.stage)
        if STAGES.index(start) <= STAGES.index("ttgir"):
            is_alone = len(lineage) == 2 and origin.changes == ("ttir edited",)
            stage = "ttir" if is_alone else "ttgir"
        elif origin.edited or STAGES.index(start) < STAGES.index(stage):
            stage = start
    if not kernel.has(stage):
        raise BadInputError(f"This kernel's compile failed before it had {stage}.")
    origins = [each.manifest.origin for each in lineage[1:]]
    is_as_typed = all(each and each.stage == stage and not each.upgraded for each in origins)
    folder = "" if first else original.manifest.path.rpartition("/")[2]
    return Edit(kernel, stage, original, folder, is_as_typed)


def _is_from_python(kernel: Kernel) -> bool:
    return kernel.manifest.origin is not None and kernel.manifest.origin.stage == "python"


def check(edit: Edit) -> None:
    """Refuses an edit that an override cannot carry."""
    if edit.stage not in OVERRIDABLE:
        raise BadInputError(f"Triton cannot override {edit.stage}, only {', '.join(OVERRIDABLE)}.")
    release = edit.release
    for quirk in (Quirk.NO_OVERRIDES, Quirk.OVERRIDES_LEFT_OUT):
        if quirk.holds(release.oldest) and quirk.holds(release.newest):
            raise BadInputError(
                f"This kernel is from Triton {release}, which {quirk.older}. 3.0 and later can."
            )
    if edit.facts.name is None:
        raise BadInputError(f"The {edit.stage} holds no whole kernel.")
    if edit.original and (obstacle := next(_obstacles(edit, edit.original), None)):
        raise BadInputError(f"An override cannot carry this edit: {obstacle}")


def _obstacles(edit: Edit, original: Kernel) -> Iterator[str]:
    facts, origin = edit.facts, edit.kernel.manifest.origin
    if original.has(edit.stage) and original.text(edit.stage) == edit.text and not _new_ttgir(edit, original):
        yield f"its {edit.stage} is the same as the original's."
    if facts.name != original.manifest.name:
        yield f"the kernel is called {facts.name}, and the program loads {original.manifest.name}."
    target = parse_target(facts.target or edit.kernel.manifest.target).plain
    if target and original.target.plain and target != original.target.plain and edit.stage != "ttir":
        yield f"it is for {target}, and the program compiles for {original.target.plain}."
    written_by = tell_release({edit.stage: edit.text}) if edit.is_as_typed else edit.kernel.release
    if (origin and origin.upgraded) or not written_by.overlaps(original.release):
        yield (
            f"it is IR of Triton {written_by}, and the program has {original.release}. "
            "Compile the edit with that release: `tritonscope toolchain add` gets it."
        )
    yield from _other_parameters(edit, original)
    yield from _other_launch(edit, original)


def _new_ttgir(edit: Edit, original: Kernel) -> bool:
    return edit.ttgir is not None and original.has("ttgir") and edit.ttgir != original.text("ttgir")


def _parameters(kernel: Kernel, stage: Stage, *, in_full: bool) -> list[str]:
    """As another stage can be compared with; `in_full`, as the same stage can."""
    if stage in MLIR_STAGES:
        module = kernel.mlir(stage)
        types = [each.type for each in module.entry.arguments] if module.entry else []
        return [
            "a descriptor" if each.kind == "tensordesc" and not in_full else module.resolve(each.text)
            for each in types
        ]
    taken = next((each.parameters for each in kernel.listing(stage).functions if each.is_entry), ())
    return [(f"{each.size} bytes" if each.size else each.type) if in_full else "" for each in taken]


def _other_parameters(edit: Edit, original: Kernel) -> Iterator[str]:
    """The launcher is made from the Python's signature, and from the descriptors of Triton's own TTGIR."""
    kin: tuple[Stage, ...] = ("ttgir", "ttir") if edit.stage in MLIR_STAGES else ("llir", "ptx")
    beside = next(filter(original.has, (edit.stage, *kin)), None)
    if beside is None or edit.stage == "amdgcn":
        return
    ours = _parameters(edit.kernel, edit.stage, in_full=beside == edit.stage)
    theirs = _parameters(original, beside, in_full=beside == edit.stage)
    if len(ours) != len(theirs):
        yield f"it takes {len(ours)} parameters, and the program passes {len(theirs)}."
    for position, (new, old) in enumerate(zip(ours, theirs, strict=False), 1):
        if new.replace(" ", "") != old.replace(" ", ""):
            yield f"parameter {position} is {new}, and the program passes {old}."


def _other_launch(edit: Edit, original: Kernel) -> Iterator[str]:
    ttgir = edit.text if edit.stage == "ttgir" else edit.ttgir
    launched = facts_of("ttgir", ttgir) if ttgir else BuildFacts(num_warps=original.manifest.num_warps)
    warps, own = launched.num_warps, original.manifest.num_warps
    if edit.stage not in MLIR_STAGES and launched.conflict(BuildFacts(num_warps=edit.facts.num_warps)):
        yield (
            f"the {edit.stage} is for {edit.facts.num_warps} warps, and Triton launches the {warps} of the "
            "TTGIR. Change num_warps in your program first."
        )
    quirk = Quirk.AMD_WARPS_FROM_OPTIONS if original.target.is_amd else Quirk.WARPS_FROM_OPTIONS
    if warps and own and warps != own and not launched.specialized and quirk.holds(edit.release.oldest):
        yield (
            f"it has {warps} warps and the program {own}, and Triton {edit.release} {quirk.older}. "
            f"Set num_warps={warps} in your program first."
        )
    stated = re.search(r'\.num-ctas" *= *(\d{1,3})', ttgir or "")
    before = integer_of(original.mlir("ttgir").attribute("num-ctas")) if original.has("ttgir") else None
    before = before or original.manifest.metadata.get("num_ctas")
    if stated and before and int(stated[1]) != before:
        yield f"it has {stated[1]} CTAs, and the program launches {before}. Change num_ctas there first."


def _takes_descriptors(edit: Edit) -> bool:
    return "a descriptor" in _parameters(edit.kernel, edit.stage, in_full=False)


def doubts(edit: Edit) -> Iterator[str]:
    """What could not be checked, and what the edit leaves behind."""
    original, origin = edit.original, edit.kernel.manifest.origin
    if original is None:
        yield "With no original to compare with, the parameters, the warps and the target are unchecked."
    elif _is_from_python(original):
        yield "The original was compiled here. Your program must compile that very build."
    if edit.stage not in MLIR_STAGES:
        yield (
            f"Triton sizes shared memory from the TTGIR, so the edited {edit.stage} must not use more than "
            "the unedited one."
        )
    elif not (original and original.has(edit.stage)) and _takes_descriptors(edit):
        yield "The program still makes each descriptor for the unedited tile and shared layout. Keep them."
    if original and not edit.kernel.release.overlaps(original.release):
        yield f"The edit was compiled only with Triton {edit.kernel.release}, not with {original.release}."
    if original and origin:
        now, before = (inherited_options(each, original.target.plain) for each in (edit.kernel, original))
        late = [name for name, stage in LAST_EFFECT.items() if stage in ("llir", "ptx")]
        late += ["maxnreg"] * Quirk.NO_MAXNREG_ATTRIBUTE.holds(edit.release.oldest)
        late += [name for name, stage in LAST_EFFECT.items() if stage == "ttgir" and name != "maxnreg"]
        told = {change.partition(" ")[0] for change in origin.changes}
        for name in late:
            if now.get(name) != before.get(name) and (name in before or name in told):
                yield f"An override carries no options. Set {name}={now.get(name)} in your program."
