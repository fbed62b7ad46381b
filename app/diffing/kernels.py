"""Two kernels as things to compare: their stages, and whether their code is the same."""

from collections.abc import Sequence

from app.core.cache import Derived
from app.core.errors import BadInputError, NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import PassSnapshot, Stage
from app.diffing.functions import own_python
from app.diffing.normalizing import normalize
from app.diffing.options import DEFAULT_OPTIONS, DiffOptions, DiffStage
from app.diffing.stage_diff import StageDiff, diff_documents
from app.diffing.view import DiffView, Source, Text
from app.linking.places import SourceLine, source_at
from parsers.documents import Document, Stack
from parsers.mlir import parse_mlir

_FINGERPRINT = Derived("diff-fingerprint", str, revision=4)
# From what runs back to the earliest IR. SASS is late in the list, as it may have to be disassembled.
_MOST_TELLING: tuple[Stage, ...] = ("ptx", "amdgcn", "llir", "ttgir", "glir", "ttir", "source", "sass")


def stages_of(kernel: Kernel) -> list[DiffStage]:
    sources = kernel.manifest.sources
    return ["python", *kernel.stages] if sources and sources[0].digest else [*kernel.stages]


def common_stages(left: Kernel, right: Kernel) -> list[DiffStage]:
    theirs = stages_of(right)
    return [stage for stage in stages_of(left) if stage in theirs]


def require_common_stages(left: Kernel, right: Kernel) -> list[DiffStage]:
    if common := common_stages(left, right):
        return common
    ours, theirs = (", ".join(stages_of(kernel)) or "none" for kernel in (left, right))
    raise BadInputError(
        f"The two kernels have no stage in common. The left has {ours}, and the right {theirs}."
    )


def document_at(kernel: Kernel, stage: DiffStage, side: str) -> Document:
    if stage not in stages_of(kernel):
        held = ", ".join(stages_of(kernel)) or "none"
        raise NotFoundError(f"The {side} kernel has no {stage} stage. It has: {held}.")
    return Document(own_python(kernel)) if stage == "python" else kernel.document(stage)


def diff_kernels(
    left: Kernel, right: Kernel, stage: DiffStage, options: DiffOptions = DEFAULT_OPTIONS
) -> StageDiff:
    return diff_documents(document_at(left, stage, "left"), document_at(right, stage, "right"), options)


def view_stage(left: Kernel, right: Kernel, stage: DiffStage, options: DiffOptions) -> DiffView:
    def text(kernel: Kernel, side: str) -> Text:
        document = document_at(kernel, stage, side)
        return Text(
            document,
            lambda line: None if stage == "python" else _with_text(kernel, source_at(kernel, stage, line)),
        )

    return DiffView(text(left, "left"), text(right, "right"), options)


def stage_views(
    left: Kernel, right: Kernel, stage: DiffStage | None, options: DiffOptions
) -> dict[DiffStage, DiffView]:
    """The one stage, or all the compiler's stages that both have and that can be read."""
    if stage:
        return {stage: view_stage(left, right, stage, options)}
    common = [each for each in require_common_stages(left, right) if each != "python"]
    if len(common) > 1 and "sass" in common and not can_differ_in_sass(left, right):
        common.remove("sass")
    return {
        each: view_stage(left, right, each, options) for each in common or require_common_stages(left, right)
    }


def can_differ_in_sass(left: Kernel, right: Kernel) -> bool:
    """Spares the disassembler one cubin twice, and a diff the failure of either."""
    is_one_binary = left.manifest.binary is not None and left.manifest.binary == right.manifest.binary
    return not (is_one_binary or left.problem("sass") or right.problem("sass"))


def require_pass(kernel: Kernel, index: int) -> PassSnapshot:
    passes = kernel.manifest.passes
    if not 1 <= index < len(passes):
        held = f"Its passes are 1 to {len(passes) - 1}." if len(passes) > 1 else "It has no recorded passes."
        raise NotFoundError(f"This kernel has no pass {index}. {held}")
    return passes[index]


def view_pass(kernel: Kernel, index: int, options: DiffOptions) -> DiffView:
    """The IR before a pass, against the IR after it."""
    require_pass(kernel, index)

    def text(at: int) -> Text:
        module = parse_mlir(kernel.read_blob(kernel.manifest.passes[at].digest).decode(errors="replace"))
        return Text(module, lambda line: _with_text(kernel, _outermost(module.stack_at(line))))

    return DiffView(text(index - 1), text(index), options.within_a_release())


def _outermost(stack: Stack) -> SourceLine | None:
    return SourceLine(**stack[-1]._asdict()) if stack else None


def _with_text(kernel: Kernel, place: SourceLine | None) -> Source | None:
    return Source(**dict(place), text=python_line(kernel, place.file, place.line)) if place else None


def python_line(kernel: Kernel, file: str, line: int) -> str | None:
    def read() -> list[str]:
        index = next((at for at, source in enumerate(kernel.manifest.sources) if source.path == file), None)
        return [] if index is None else (kernel.source_text(index) or "").split("\n")

    return "".join(kernel.memo(("python lines", file), read)[line - 1 : line]).strip()[:200] or None


def stage_to_open(differing: Sequence[DiffStage]) -> DiffStage | None:
    """TTGIR shows most of what the compiler decided. `source` says little that `ttir` does not."""
    return min(differing, key=lambda stage: (stage != "ttgir", stage == "source"), default=None)


def telling_stage(*kernels: Kernel) -> Stage | None:
    """The stage nearest to the hardware that all of them have."""
    return next(
        (stage for stage in _MOST_TELLING if all(stage in each.manifest.stages for each in kernels)), None
    )


def fingerprint(kernel: Kernel, stage: Stage) -> str:
    """Of a stage that came in the upload."""

    def compute() -> str:
        return normalize(kernel.document(stage), DEFAULT_OPTIONS).fingerprint

    key = kernel.manifest.stages[stage]
    return kernel.memo(
        ("fingerprint", stage), lambda: _FINGERPRINT.load_or_compute(kernel.cache, key, compute)
    )


def same_at(left: Kernel, right: Kernel, stage: Stage) -> bool:
    if left.manifest.stages[stage] == right.manifest.stages[stage]:
        return True
    return fingerprint(left, stage) == fingerprint(right, stage)
