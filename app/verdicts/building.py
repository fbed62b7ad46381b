"""A verdict on a kernel that is only IR, or was built for another GPU, is one on a build made here."""

from app.analysis.machine_code import assembly_stage
from app.compiling.recompile import compile_kernel
from app.compiling.request import CompileRequest, StartStage
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.progress import Silent
from app.core.settings import Settings
from app.linking.places import Place
from app.verdicts.judging import trial, verdict
from app.verdicts.records import Verdict, VerdictRequest
from app.verdicts.setting import chosen_gpu, is_built_for
from parsers.gpus import Gpu


def start_of_build(kernel: Kernel, gpu: Gpu | None) -> StartStage | None:
    """The IR to compile, if a verdict needs that. TTGIR keeps the choices that were made for its own GPU."""
    if gpu is None:
        return None
    is_own = is_built_for(kernel.target, gpu)
    if assembly_stage(kernel) and (kernel.has("ttgir") or kernel.has("glir")):
        return "ttir" if kernel.has("ttir") and kernel.target and not is_own else None
    stages: tuple[StartStage, ...] = ("ttgir", "ttir") if is_own else ("ttir", "ttgir")
    return next((stage for stage in (*stages, "glir", "source") if kernel.has(stage)), None)


def verdict_of_build(
    kernel: Kernel, request: VerdictRequest, settings: Settings, *, with_findings: bool = False
) -> Verdict:
    gpu = chosen_gpu(request.gpu, kernel.target)
    if gpu is None or (stage := start_of_build(kernel, gpu)) is None:
        return verdict(kernel, request, with_findings=with_findings)
    as_it_is, is_in_budget = trial(kernel, kernel, request, with_findings)
    if not is_in_budget:  # nor will its build be
        return as_it_is
    try:
        order = CompileRequest(stage=stage, target=gpu.target.name)
        build = kernel.memo(("build", gpu.target), lambda: compile_kernel(kernel, order, settings, Silent()))
    except UserError as error:
        note = f"It could not be compiled for {gpu.target} here: {str(error).splitlines()[0]}"
        return as_it_is.model_copy(update={"assumptions": (*as_it_is.assumptions, note)})
    found, _ = trial(build, kernel, request.model_copy(update={"gpu": gpu.name}), False)
    note = f"Its {stage.upper()} was compiled for {gpu.target} with Triton {build.manifest.triton_version}."
    places = tuple(filter(None, (_own_place(each, stage) for each in found.places)))
    frames = tuple(each for each in found.frames if not each.file.endswith(f".{stage}"))
    return found.model_copy(
        update={"assumptions": (*found.assumptions, note), "places": places, "frames": frames}
    )


def _own_place(place: Place, stage: StartStage) -> Place | None:
    """The stage that was compiled keeps its lines, and is the source of code that has no other."""
    if place.source and stage != "python" and place.source.file.endswith(f".{stage}"):
        return Place(stage=stage, line=place.source.line)
    return place if place.stage == stage else None
