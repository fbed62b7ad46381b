"""Bisections as jobs, over the toolchains that are installed. A server downloads nothing."""

from typing import Any

from app.compiling import CompileRequest
from app.core.errors import NotFoundError, UnavailableError
from app.core.progress import Progress
from app.gate.policy import read_policy
from app.services.compiling import check_compile, compiles_here, toolchains_of
from app.services.runs import cannot_run
from app.services.workspace import Workspace
from app.storage.jobs import Job
from app.tuning.bisecting.releases import candidates
from app.tuning.bisecting.results import Bisection, BisectRequest
from app.tuning.bisecting.search import bisect
from app.tuning.bisecting.start import choose_start


def start_bisect(workspace: Workspace, kernel_id: str, request: BisectRequest) -> Job:
    read_policy(request.rules)
    releases = candidates(request.good, request.bad, toolchains_of(workspace))
    for end in (releases[0], releases[-1]):
        if not end.is_here:
            raise UnavailableError(
                f"Triton {end.name} is not installed here. Run: tritonscope toolchain add {end.name}"
            )
    if compiles_here(workspace):
        _check_start(workspace, kernel_id, request)
    on_gpu = request.use_gpu and not cannot_run(workspace, kernel_id, request.gpu)
    asked = request.model_copy(update={"use_gpu": on_gpu}).model_dump(mode="json", exclude_unset=True)
    payload = {"kernel_id": kernel_id, "request": asked}
    if on_gpu:
        return workspace.jobs.submit(bisect_job, payload, lane="gpu", gpu=request.gpu)
    return workspace.jobs.submit(bisect_job, payload, lane="compile")


def _check_start(workspace: Workspace, kernel_id: str, request: BisectRequest) -> None:
    kernel = workspace.kernel(kernel_id)
    stage, _ = choose_start(kernel, request, workspace.settings)
    check_compile(workspace, kernel, CompileRequest(stage=stage, target=request.target))


def bisect_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, request = payload["kernel_id"], BisectRequest.model_validate(payload["request"])
    _check_start(workspace, kernel_id, request)
    store, kernel = workspace.store, workspace.kernel(kernel_id)
    found = bisect(kernel, request, workspace.settings, progress, store.runs.input, may_download=False)
    progress.step("Storing the builds")
    result = found.result.model_dump(mode="json")
    for row in result["releases"]:
        if build := found.builds.get(row["release"]):
            row["kernel_id"] = store.kernels.add(build, kernel_id, listed=False).id
    if found.sides:
        left, right = (store.kernels.add(each, kernel_id, listed=False).id for each in found.sides)
        result["cause"] |= {"left_id": left, "right_id": right}
    return result


def bisection_of(workspace: Workspace, job_id: str) -> Bisection:
    job = workspace.store.jobs.get(job_id)
    if job.state != "done" or "first_bad" not in (job.result or {}):
        raise NotFoundError(f"The job {job_id!r} is no finished bisection. It is {job.state}.")
    return Bisection.model_validate(job.result)
