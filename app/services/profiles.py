"""The profiles of stored kernels, and taking one."""

from typing import Any

from app.core.cache import Derived
from app.core.errors import BadInputError, JobFailedError, NotFoundError, UnavailableError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.linking import AnyStage
from app.profiling.counts import entry_at
from app.profiling.heat import Heat
from app.profiling.records import Profile
from app.profiling.report import profile_of, stage_heat
from app.profiling.taking import Taken, take_profiles, why_no_ncu
from app.running.results import RunFailedError
from app.running.runner import Runner
from app.services import analysis
from app.services.runs import RunRequest, check_run, subjects_of
from app.services.workspace import Workspace
from app.storage.jobs import Job

_PROFILE = Derived("profile", Profile)
_HEAT = Derived("profile-heat", Heat)


class ProfileReply(Profile):
    kernel_id: str  # whose lines these are: the kernel's own, or those of the build that was made to run it


def profiled_id(workspace: Workspace, kernel_id: str) -> str:
    """A kernel that had no machine code for the GPU was profiled as a build of its own."""
    kernels = workspace.store.kernels
    if kernels.get(kernel_id).manifest.profiles:
        return kernel_id
    stand_ins = [
        (entry.taken_at, child.id)
        for child in kernels.children(kernel_id)
        for entry in child.manifest.profiles
        if entry.for_parent
    ]
    return max(stand_ins)[1] if stand_ins else kernel_id


def kernel_profile(workspace: Workspace, kernel_id: str, launch: int) -> ProfileReply:
    own_id = profiled_id(workspace, kernel_id)
    found = analysis.cached(workspace, own_id, _PROFILE, profile_of, launch)
    return ProfileReply(**dict(found), kernel_id=own_id)


def kernel_heat(workspace: Workspace, kernel_id: str, stage: AnyStage, launch: int) -> Heat:
    return analysis.cached(workspace, kernel_id, _HEAT, stage_heat, stage, launch)


def report_file(workspace: Workspace, kernel_id: str, launch: int) -> bytes:
    kernel = workspace.kernel(profiled_id(workspace, kernel_id))
    entry = entry_at(kernel.manifest, launch)
    if entry.report is None:
        raise NotFoundError(f"This profile came in the upload, as {entry.file}. Download it with the upload.")
    return kernel.read_blob(entry.report)


def start_profile(workspace: Workspace, kernel_id: str, request: RunRequest) -> Job:
    if request.device != "gpu" or request.expected:
        raise BadInputError("A profile is taken on the GPU, and reads no outputs.")
    check_run(workspace, kernel_id, request)
    if not workspace.settings.broker_url and (reason := why_no_ncu()):
        raise UnavailableError(reason)
    payload = {"kernel_id": kernel_id, "request": request.model_dump(mode="json")}
    return workspace.jobs.submit(profile_job, payload, lane="gpu", gpu=request.gpu)


def profile_job(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    kernel_id, request = payload["kernel_id"], RunRequest.model_validate(payload["request"])
    runner = Runner(workspace.settings, progress, workspace.store.runs.input)
    try:
        taken = take_profiles(runner, *subjects_of(workspace, kernel_id, request), request)
    except RunFailedError as error:
        raise JobFailedError(str(error), {"fault": error.fault.model_dump(mode="json")}) from None
    ids = [_keep(workspace, *pair) for pair in zip(taken, (kernel_id, request.against or ""), strict=False)]
    verdict = kernel_profile(workspace, ids[0], 0).verdict
    return {
        "kernel_id": ids[0],
        "against_id": next(iter(ids[1:]), None),
        "verdict": verdict.model_dump(mode="json"),
    }


def _keep(workspace: Workspace, taken: Taken, kernel_id: str) -> str:
    kernels, built = workspace.store.kernels, taken.kernel
    if taken.is_rebuilt:
        kernel_id = kernels.add(
            Kernel(built.manifest.model_copy(update={"profiles": ()}), built.read_blob), kernel_id
        ).id
    manifest = kernels.get(kernel_id).manifest  # which may have gained Python in the meantime
    profiles = (built.manifest.profiles[0], *manifest.profiles)
    kernels.attach(kernel_id, Kernel(manifest.model_copy(update={"profiles": profiles}), built.read_blob))
    return kernel_id
