"""The gate and a project's history, on stored uploads."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.gate.check import CheckReport, KernelResult, check
from app.gate.history import Series, history
from app.gate.policy import Policy
from app.gate.wholeness import Reading
from app.services.workspace import Workspace
from app.storage.uploads import Upload

_PAGE = 200
_FEW_KERNELS = 16


class ProjectHistory(Record):
    project: str
    ref: str | None
    refs: list[str]
    uploads: list[Upload]  # oldest first
    kernels: list[Series]


def check_uploads(workspace: Workspace, base: str, head: str, policy: Policy, site: str) -> CheckReport:
    """`site` is the address that the report's links start with."""
    if _are_many([workspace.store.uploads.get(upload_id) for upload_id in (base, head)]):
        report = workspace.offload(_check, base, head, policy)
    else:
        report = _check(workspace, base, head, policy)
    links = {"kernels": tuple(_with_links(kernel, site) for kernel in report.kernels)}
    compare = f"{site}/compare?{urlencode({'base': base, 'head': head})}"
    return report.model_copy(update=links | {"base": base, "head": head, "url": compare})


def _are_many(uploads: Sequence[Upload]) -> bool:
    """A few kernels take less time than starting another process would."""
    return sum(upload.kernel_count for upload in uploads) > _FEW_KERNELS


def _check(workspace: Workspace, base: str, head: str, policy: Policy) -> CheckReport:
    ours, theirs = (dict(_kernels(workspace, upload_id)) for upload_id in (base, head))
    ids, readings = (list(ours), list(theirs)), (_reading(workspace, base), _reading(workspace, head))
    return check(list(ours.values()), list(theirs.values()), policy, ids, readings=readings)


def _reading(workspace: Workspace, upload_id: str) -> Reading:
    report = workspace.store.uploads.report(upload_id)
    return Reading(report.warnings, report.skipped)


def _kernels(workspace: Workspace, upload_id: str) -> list[tuple[str, Kernel]]:
    return [(each.id, workspace.open(each.manifest)) for each in workspace.store.kernels.of_upload(upload_id)]


def _with_links(kernel: KernelResult, site: str) -> KernelResult:
    ids = [version.id for version in (kernel.base, kernel.head) if version]
    page = f"{site}/diff?left={ids[0]}&right={ids[1]}" if len(ids) == 2 else f"{site}/kernels/{ids[0]}"

    def link(stage: str | None, line: int | None) -> str:
        if stage is None:
            return page
        return f"{page}&stage={stage}&line={line}" if len(ids) == 2 else f"{page}?at={stage}:{line}"

    violations = tuple(
        each.model_copy(update={"url": link(each.stage, each.line)}) for each in kernel.violations
    )
    return kernel.model_copy(update={"url": page, "violations": violations})


def latest_of_ref(workspace: Workspace, ref: str, project: str | None, head_id: str) -> str:
    """In the head's project, unless another is named. On the head's own ref, it is the upload before it."""
    head = workspace.store.uploads.get(head_id)
    project = project or head.project
    uploads = (each for each in _newest_first(workspace, project, ref) if each.project == project)
    if (head.project, head.ref) == (project, ref):
        next((each for each in uploads if each.id == head_id), None)
    if base := next(uploads, None):
        return base.id
    where = f" in the project {project!r}" if project else " that has no project"
    raise NotFoundError(f"There is no earlier upload of the ref {ref!r}{where}. Push one first.")


def _newest_first(workspace: Workspace, project: str | None, ref: str | None) -> Iterator[Upload]:
    cursor = None
    while True:
        page = workspace.store.uploads.page(project=project, ref=ref, limit=_PAGE, cursor=cursor)
        yield from page.items
        if not (cursor := page.next):
            return


def project_history(workspace: Workspace, project: str, ref: str | None, limit: int) -> ProjectHistory:
    """With no ref, that of the main branch if there is one: branches in one series would zigzag."""
    uploads = workspace.store.uploads
    recent = uploads.page(project=project, limit=1000).items
    if not recent:
        raise NotFoundError(f"There is no project {project!r}. An upload that names a project makes it.")
    refs = list(dict.fromkeys(each.ref for each in recent if each.ref))
    if ref is None:
        ref = next((each for each in refs if each.rpartition("/")[2] in ("main", "master")), "")
    shown = uploads.page(project=project, ref=ref or None, limit=limit).items[::-1]
    ids = [each.id for each in shown]
    series = workspace.offload(_history, ids) if _are_many(shown) else _history(workspace, ids)
    return ProjectHistory(project=project, ref=ref or None, refs=refs, uploads=shown, kernels=series)


def _history(workspace: Workspace, upload_ids: list[str]) -> list[Series]:
    return history(_kernels(workspace, upload_id) for upload_id in upload_ids)
