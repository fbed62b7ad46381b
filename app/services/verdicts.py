"""Verdicts on stored kernels, and the background pass that gives an upload's table its column of them."""

from collections.abc import Sequence
from typing import Any, Literal

from app.core.cache import Derived
from app.core.kernel import Kernel
from app.core.manifest import Manifest, Record
from app.core.progress import Progress
from app.profiling.counts import Counts, has_profile
from app.profiling.judging import judged
from app.services import analysis
from app.services.workspace import Workspace
from app.storage.jobs import Job
from app.verdicts import Verdict, VerdictRequest, verdict, verdict_of_build
from app.verdicts.building import start_of_build
from app.verdicts.demands import Cause
from app.verdicts.setting import chosen_gpu


class Gist(Record):
    basis: Literal["estimated", "measured"] = "estimated"
    cause: Cause = "unknown"
    is_flaw: bool = False
    message: str
    gpu: str | None = None
    guessed: tuple[str, ...] = ()
    lost_share: float = 0  # of the time, to the flaw


class UploadVerdicts(Record):
    total: int
    done: int
    kernels: dict[str, Gist]  # by id, those that are done


_VERDICT = Derived("verdict", Verdict, revision=2)
_GIST = Derived("verdict-gist", Gist)


def kernel_verdict(
    workspace: Workspace, kernel_id: str, request: VerdictRequest, *, may_compile: bool
) -> Verdict:
    """A team server leaves compiles to its workers, so there a kernel is judged as it is."""
    kernel = workspace.kernel(kernel_id)
    may_compile = may_compile and not workspace.settings.broker_url
    if may_compile and start_of_build(kernel, chosen_gpu(request.gpu, kernel.target)):
        return verdict_of_build(kernel, request, workspace.settings, with_findings=True)
    if request == VerdictRequest():
        return analysis.cached(workspace, kernel_id, _VERDICT, _with_findings)
    return analysis.computed(workspace, kernel, _with_findings, request)


def _with_findings(kernel: Kernel, request: VerdictRequest | None = None) -> Verdict:
    return verdict(kernel, request, with_findings=True)


def upload_verdicts(workspace: Workspace, upload_id: str) -> UploadVerdicts:
    """Reads what the background pass has stored so far, and computes nothing."""
    known = analysis.known_rows(workspace, upload_id, _GIST)
    done = {kernel_id: found for kernel_id, (_, found) in known.items() if found}
    return UploadVerdicts(total=len(known), done=len(done), kernels=done)


def start_upload_verdicts(workspace: Workspace, upload_id: str) -> Job:
    payload = {"upload_id": workspace.store.uploads.get(upload_id).id}
    return workspace.jobs.submit(judge_upload, payload, lane="background", once=f"verdicts/{upload_id}")


def judge_upload(workspace: Workspace, payload: dict[str, Any], progress: Progress) -> dict[str, Any]:
    return analysis.fill_rows(workspace, payload["upload_id"], progress, _GIST, _judge)


def _judge(workspace: Workspace, manifests: Sequence[Manifest]) -> None:
    analysis.save_rows(workspace, manifests, _GIST, _gist, lambda why: Gist(message=why))


def _gist(kernel: Kernel) -> Gist:
    """The measured verdict, where a profile gives one."""
    found = judged(Counts(kernel, 0))[0] if has_profile(kernel) else None
    if found is None or found.cause == "unknown":
        found = verdict(kernel)
    saved = next((each.saved_us for each in found.savings if each.cause == found.cause), 0)
    shown = found.model_dump(include=set(Gist.model_fields))
    return Gist(**shown, lost_share=round(saved / (found.measured_us or found.estimated_us or 1), 3))
