"""Sweeps as jobs. Their results are kept with the kernel, and their builds as its unlisted children."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from app.compiling import CompileRequest, compile_kernel
from app.core.errors import BadInputError, BusyError, NotFoundError, UnavailableError
from app.core.kernel import Kernel
from app.core.progress import CancelledError, Progress
from app.running.binaries import unrunnable
from app.services.compiling import check_compile, python_refusal
from app.services.runs import lacks_gpu
from app.services.workspace import Workspace
from app.storage.jobs import ACTIVE, Job
from app.tuning.sweep.records import TuneRequest, Tuning
from app.tuning.sweep.sweeping import Means, Sweep, checked_plan, compiles_at_once

_KIND = "tuning"
_POLL_SECONDS = 0.1


def start_tune(workspace: Workspace, kernel_id: str, request: TuneRequest) -> Job:
    kernel = workspace.kernel(kernel_id)
    checked_plan(kernel, request, workspace.store.runs.input)
    is_timed = request.device != "cpu" and bool(workspace.jobs.gpus()) and not unrunnable(kernel)
    if is_timed and (reason := lacks_gpu(workspace, request.gpu)):
        raise UnavailableError(reason)
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json"), "is_timed": is_timed}
    if is_timed:
        return workspace.jobs.submit(tune_job, payload, lane="gpu", gpu=request.gpu)
    return workspace.jobs.submit(tune_job, payload, lane="background")  # it waits for the compile lane


def tune_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, store, settings = payload["kernel_id"], workspace.store, workspace.settings
    width = compiles_at_once(settings)
    if settings.broker_url:
        workers = sum("compile" in each.lanes for each in store.workers.alive())
        width = max(min(workers * settings.compile_jobs, settings.max_queued_jobs // 2), 1)
    means = Means(
        settings,
        progress,
        store.runs.input,
        width,
        compile=partial(_compile_on_a_worker, workspace, kernel_id) if settings.broker_url else None,
        keep=lambda build: store.kernels.add(build, kernel_id, listed=False).id,
        kernel_id=kernel_id,
        python_refusal=partial(python_refusal, workspace),
        has_gpu=payload["is_timed"],
    )
    tuning = Sweep(workspace.kernel(kernel_id), TuneRequest.model_validate(payload["request"]), means).run()
    store.runs.add_report(kernel_id, _KIND, tuning.model_dump_json().encode())
    if tuning.ended == "cancelled":
        raise CancelledError
    return tuning.model_dump(mode="json")


def _compile_on_a_worker(
    workspace: Workspace, kernel_id: str, request: CompileRequest, progress: Progress
) -> Kernel:
    jobs, job = workspace.store.jobs, None
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json", exclude_unset=True)}
    while job is None or job.state in ACTIVE:
        if progress.cancelled():
            if job:
                jobs.cancel(job.id)
            raise CancelledError
        with suppress(BusyError):  # then it is sent once there is room
            job = jobs.get(job.id) if job else workspace.jobs.submit(candidate_job, payload, lane="compile")
        time.sleep(_POLL_SECONDS)
    if job.state != "done" or not job.result:
        raise BadInputError(job.error or "Its compile was cancelled.")
    return workspace.open(workspace.store.kernels.get(job.result["kernel_id"]).manifest)


def candidate_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    parent, request = (
        workspace.kernel(payload["kernel_id"]),
        CompileRequest.model_validate(payload["request"]),
    )
    check_compile(workspace, parent, request)
    build = compile_kernel(parent, request, workspace.settings, progress)
    return {"kernel_id": workspace.store.kernels.add(build, payload["kernel_id"], listed=False).id}


def tunings(workspace: Workspace, kernel_id: str) -> list[Tuning]:
    """Newest first."""
    stored = workspace.store.runs.reports(workspace.store.kernels.get(kernel_id).id, _KIND)
    return sorted(map(Tuning.model_validate_json, stored), key=lambda each: each.created_at, reverse=True)


def latest_tuning(workspace: Workspace, kernel_id: str) -> Tuning:
    if found := tunings(workspace, kernel_id):
        return found[0]
    raise NotFoundError("This kernel has not been tuned.")
