"""Compiles and exact links as jobs, and what the editor needs to know before it starts one."""

import hashlib
from contextlib import suppress
from typing import Any, Literal

from app.compiling import CompileError, CompileRequest, compile_kernel, exact_links
from app.compiling.exact import exact_toolchains, known_exact_links
from app.compiling.process import keep_warm
from app.compiling.recipe import (
    DEFAULT_TARGET,
    default_stage,
    default_target,
    inherited_options,
    toolchains_for,
)
from app.compiling.recompile import recipe_and_toolchains
from app.compiling.request import LAST_EFFECT, START_STAGES, StartStage
from app.compiling.sandbox import sandbox_command
from app.compiling.toolchains import WORKER_TOOLCHAINS, Toolchain, command_to_get, list_toolchains
from app.core.errors import ForbiddenError, JobFailedError, UnavailableError, UserError
from app.core.exact_links import EXACT_LINKS
from app.core.kernel import Kernel
from app.core.manifest import Manifest, Record
from app.core.progress import Progress
from app.services.workspace import Workspace
from app.storage.jobs import Job
from parsers.targets import ARCHITECTURES

# Loading the next worker takes a core for half a second, which the page wants for showing the result.
_WARM_UP_DELAY_SECONDS = 0.4


class ToolchainInfo(Record):
    name: str
    version: str
    kind: Literal["installed", "added", "registered"]


class CompileDefaults(Record):
    """What a compile takes where the request says nothing, and what else there is to choose."""

    stage: StartStage | None
    stages: list[StartStage]
    target: str
    targets: list[str]
    toolchain: str | None
    toolchains: list[ToolchainInfo]
    options: dict[str, Any]
    last_effect: dict[str, StartStage]  # for an option: the last stage from which it can be changed
    advice: str | None  # how to get the kernel's own release, when it is not here
    problem: str | None  # why nothing can be compiled


class ExactStatus(Record):
    state: Literal["exact", "differs", "possible", "unavailable"]
    toolchain: str | None = None
    reason: str | None = None
    shared_bytes: int | None = None


def kernel_or_blank(workspace: Workspace, kernel_id: str | None) -> Kernel:
    """A kernel that is written from nothing has a blank parent."""
    return workspace.kernel(kernel_id) if kernel_id else workspace.open(Manifest(name="kernel", path=""))


def compiles_here(workspace: Workspace) -> bool:
    return not workspace.settings.broker_url


def toolchains_of(workspace: Workspace) -> list[Toolchain]:
    """In a cluster, those that every worker has, since any worker may get any compile."""
    if compiles_here(workspace):
        return list_toolchains(workspace.settings)
    store = workspace.store
    workers = sorted(worker.id for worker in store.workers.alive() if "compile" in worker.lanes)
    told = [held for each in workers if (held := WORKER_TOOLCHAINS.load(store.derived, each)) is not None]
    names = [{each.name for each in held} for held in told]
    return [each for held in told[:1] for each in held if all(each.name in others for others in names)]


def start_compile(workspace: Workspace, kernel_id: str | None, request: CompileRequest) -> Job:
    """Refuses at once what could never compile. An error in the text is the job's to report."""
    kernel = kernel_or_blank(workspace, kernel_id)
    if compiles_here(workspace):
        with suppress(CompileError):
            check_compile(workspace, kernel, request)
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json", exclude_unset=True)}
    once = hashlib.sha256(f"{kernel_id} {request.model_dump_json()}".encode()).hexdigest()
    return workspace.jobs.submit(compile_job, payload, lane="compile", once=f"compile {once}")


def check_compile(workspace: Workspace, kernel: Kernel, request: CompileRequest) -> Toolchain:
    settings = workspace.settings
    recipe, (toolchain, *_) = recipe_and_toolchains(kernel, request, settings)
    if recipe.python and (refusal := python_refusal(workspace, toolchain)):
        raise ForbiddenError(refusal)
    return toolchain


def python_refusal(workspace: Workspace, toolchain: Toolchain) -> str | None:
    settings = workspace.settings
    if not workspace.shared or settings.allow_unsandboxed_python or sandbox_command(toolchain, settings):
        return None
    return (
        "Compiling Python runs it, and this shared server has no working sandbox. Compile from TTIR, "
        "or have bubblewrap installed there, or TRITONSCOPE_ALLOW_UNSANDBOXED_PYTHON=1 set."
    )


def compile_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    request, parent_id = CompileRequest.model_validate(payload["request"]), payload["kernel_id"]
    parent = kernel_or_blank(workspace, parent_id)
    toolchain = None
    try:
        toolchain = check_compile(workspace, parent, request)
        kernel = compile_kernel(parent, request, workspace.settings, progress)
    except CompileError as error:
        result = {
            "diagnostics": error.diagnostics,
            "failed_stage": error.failed_stage,
            "failing_pass": error.failing_pass,
            "partial_kernel_id": error.partial and _keep(workspace, error.partial, parent_id),
        }
        raise JobFailedError(str(error), result) from None
    finally:
        if toolchain:
            keep_warm(toolchain, workspace.settings, _WARM_UP_DELAY_SECONDS)
    manifest, kernel_id = kernel.manifest, _keep(workspace, kernel, parent_id)
    return {"kernel_id": kernel_id, "diagnostics": manifest.diagnostics, "notices": manifest.notices}


def _keep(workspace: Workspace, kernel: Kernel, parent_id: str | None) -> str:
    store = workspace.store
    stored = (
        store.kernels.add(kernel, parent_id)
        if parent_id
        else store.uploads.add_kernel(kernel, "Written here")
    )
    return stored.id


def toolchains_here(workspace: Workspace) -> list[ToolchainInfo]:
    held = toolchains_of(workspace)
    return [ToolchainInfo(name=each.name, version=each.version, kind=each.kind) for each in held]


def compile_defaults(workspace: Workspace, kernel_id: str | None, *, warm: bool) -> CompileDefaults:
    """With `warm`, a worker starts loading, since a compile is likely to follow."""
    kernel = kernel_or_blank(workspace, kernel_id)
    target = default_target(kernel) if kernel_id else DEFAULT_TARGET
    stage = toolchain = advice = problem = None
    with suppress(UserError):
        stage = default_stage(kernel)
    try:
        toolchain = toolchains_for(kernel, kernel.release, target, toolchains_of(workspace))[0]
    except UnavailableError as error:
        problem = str(error) if compiles_here(workspace) else None
    if toolchain and not kernel.release.includes(toolchain.release):
        command = command_to_get(kernel.release, kernel.manifest.triton_version)
        advice = f"This kernel is from Triton {kernel.release}, which is not here. To get it, run: {command}"
    if toolchain and warm and compiles_here(workspace):
        keep_warm(toolchain, workspace.settings)
    has_python = bool(kernel.manifest.sources and kernel.manifest.sources[0].digest)
    return CompileDefaults(
        stage=stage,
        stages=[each for each in START_STAGES if kernel.has(each) or (each == "python" and has_python)],
        target=target.name,
        targets=list(dict.fromkeys([*(each.name for each in ARCHITECTURES if each.offered), target.name])),
        toolchain=toolchain.name if toolchain else None,
        toolchains=toolchains_here(workspace),
        options=inherited_options(kernel, target),
        last_effect=dict(LAST_EFFECT),
        advice=advice,
        problem=problem,
    )


def exact_status(workspace: Workspace, kernel: Kernel) -> ExactStatus:
    known = EXACT_LINKS.load(kernel.cache, kernel.key)
    if known and known.problem is None:
        return ExactStatus(state="exact", toolchain=known.toolchain, shared_bytes=known.shared_bytes)
    try:
        toolchains = exact_toolchains(kernel, toolchains_of(workspace))
    except UserError as error:
        if known is None:
            return ExactStatus(state="unavailable", reason=str(error))
    else:
        known = known_exact_links(kernel, toolchains)
        if known is None:
            return ExactStatus(state="possible", toolchain=toolchains[0].name)
    return ExactStatus(state="differs", toolchain=known.toolchain, reason=known.problem)


def start_exact_links(workspace: Workspace, kernel_id: str) -> Job:
    kernel = workspace.kernel(kernel_id)
    if compiles_here(workspace) and exact_status(workspace, kernel).state == "unavailable":
        exact_toolchains(kernel, toolchains_of(workspace))  # raises the reason
    payload = {"kernel_id": kernel_id}
    return workspace.jobs.submit(exact_links_job, payload, lane="background", once=f"exact links {kernel_id}")


def exact_links_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    links = exact_links(workspace.kernel(payload["kernel_id"]), workspace.settings, progress)
    state: Literal["exact", "differs"] = "differs" if links.problem else "exact"
    status = ExactStatus(
        state=state, toolchain=links.toolchain, reason=links.problem, shared_bytes=links.shared_bytes
    )
    return status.model_dump()
