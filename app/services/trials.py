"""Trying an advice, as a job. The result is kept with the kernel, and the build as its child."""

from functools import partial
from typing import Any

from app.core.errors import UserError
from app.core.manifest import Record
from app.core.progress import Progress
from app.services.compiling import python_refusal, toolchains_of
from app.services.workspace import Workspace
from app.storage.jobs import Job
from app.tuning.sweep.sweeping import Means
from app.tuning.trials import TrialRequest, TrialResult, check_trial, run_trial

_KIND = "trial"


class TrialOffer(Record):
    problem: str | None  # why it cannot be built here
    trial: TrialResult | None


def offer(workspace: Workspace, kernel_id: str, request: TrialRequest) -> TrialOffer:
    kernel = workspace.kernel(kernel_id)
    kept = map(TrialResult.model_validate_json, workspace.store.runs.reports(kernel_id, _KIND))
    trial = next((each for each in kept if each.options == request.options), None)
    try:
        check_trial(kernel, request, toolchains_of(workspace))
    except UserError as error:
        return TrialOffer(problem=str(error), trial=trial)
    return TrialOffer(problem=None, trial=trial)


def start_trial(workspace: Workspace, kernel_id: str, request: TrialRequest) -> Job:
    check_trial(workspace.kernel(kernel_id), request, toolchains_of(workspace))
    payload = {"kernel_id": kernel_id, "request": request.model_dump()}
    return workspace.jobs.submit(try_job, payload, lane="compile", once=f"try {kernel_id} {request.options}")


def try_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, store = payload["kernel_id"], workspace.store
    means = Means(
        workspace.settings,
        progress,
        store.runs.input,
        width=1,
        keep=lambda build: store.kernels.add(build, kernel_id).id,
        kernel_id=kernel_id,
        python_refusal=partial(python_refusal, workspace),
        has_gpu=False,
    )
    trial = run_trial(workspace.kernel(kernel_id), TrialRequest.model_validate(payload["request"]), means)
    if trial.kernel_id:  # a failure may be the machine's, and is worth another try
        store.runs.add_report(kernel_id, _KIND, trial.model_dump_json().encode())
    return trial.model_dump(mode="json")
