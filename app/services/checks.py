"""The gate and a project's history, on stored uploads."""

import json
from collections.abc import Sequence
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field

from app.core.errors import BadInputError, NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.gate.check import CheckReport, KernelResult, check
from app.gate.history import Series, history
from app.gate.policy import Policy, read_policy
from app.gate.wholeness import Reading
from app.services.workspace import Workspace
from app.storage.checks import KeptCheck
from app.storage.uploads import Upload

_FEW_KERNELS = 16
LONGEST_RULES = 200_000
Name = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class CheckRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    head: Name = Field(description="An upload's id")
    base: Name | None = Field(default=None, description="An upload's id")
    base_ref: Name | None = Field(default=None, description="In place of `base`: this ref's latest commit")
    project: Name | None = Field(
        default=None, description="Where to look for `base_ref`. By default, the head's project"
    )
    rules: Annotated[str, Field(max_length=LONGEST_RULES)] | dict[str, Any] | None = Field(
        default=None, description="The rules file's text, or its tables as JSON"
    )

    def policy(self) -> Policy:
        """Refuses a request that would check nothing, as one with an unset variable would."""
        policy = read_policy(self.rules)
        is_alone = self.base is None and self.base_ref is None and policy.has_budgets
        if bool(self.base) == bool(self.base_ref) and not is_alone:
            raise BadInputError(
                "Give either base, an upload's id, or base_ref, a ref whose latest commit is the base. "
                "With neither, the rules must set a budget."
            )
        if len(self.rules_text) > LONGEST_RULES:
            raise BadInputError(f"The rules are longer than {LONGEST_RULES:,} characters.")
        return policy

    @property
    def rules_text(self) -> str:
        return json.dumps(self.rules, indent=2) if isinstance(self.rules, dict) else self.rules or ""


class ProjectHistory(Record):
    project: str
    ref: str | None
    refs: list[str]
    uploads: list[Upload]  # one for each commit, oldest first
    kernels: list[Series]


def check_uploads(workspace: Workspace, base: str, head: str, policy: Policy, site: str) -> CheckReport:
    """`site` is the address that the report's links start with."""
    compare = f"{site}/compare?{urlencode({'base': base, 'head': head})}"
    return _linked(_report(workspace, base, head, policy), site, url=compare)


def keep_check(
    workspace: Workspace, asked: CheckRequest, site: str, is_base_optional: bool = False
) -> CheckReport:
    """A ref with no base is an error, unless the rules excuse it or the caller wants it in the report."""
    base, no_base, policy = asked.base or None, None, asked.policy()
    if asked.base_ref:
        try:
            base = latest_of_ref(workspace, asked.base_ref, asked.project, asked.head)
        except NotFoundError as error:
            if not (is_base_optional or policy.excuses("base")):
                raise
            no_base = str(error)
    report = _report(workspace, base, asked.head, policy, no_base)
    check_id = workspace.store.checks.add(asked.head, asked.rules_text, report.model_dump_json())
    return _linked(report, site, id=check_id, url=f"{site}/checks/{check_id}")


def kept_report(kept: KeptCheck, site: str) -> CheckReport:
    return _linked(
        CheckReport.model_validate_json(kept.report), site, id=kept.id, url=f"{site}/checks/{kept.id}"
    )


def _report(
    workspace: Workspace, base: str | None, head: str, policy: Policy, no_base: str | None = None
) -> CheckReport:
    if _are_many(
        [workspace.store.uploads.get(upload_id) for upload_id in (base, head) if upload_id is not None]
    ):
        report = workspace.offload(_check, base, head, policy, no_base)
    else:
        report = _check(workspace, base, head, policy, no_base)
    return report.model_copy(update={"base": base, "head": head})


def _linked(report: CheckReport, site: str, **fields: str) -> CheckReport:
    kernels = tuple(_with_links(kernel, site) for kernel in report.kernels)
    return report.model_copy(update={"kernels": kernels, **fields})


def _are_many(uploads: Sequence[Upload]) -> bool:
    """A few kernels take less time than starting another process would."""
    return sum(upload.kernel_count for upload in uploads) > _FEW_KERNELS


def _check(
    workspace: Workspace, base: str | None, head: str, policy: Policy, no_base: str | None
) -> CheckReport:
    ours, theirs = (dict(_kernels(workspace, each) if each else ()) for each in (base, head))
    return check(
        list(ours.values()) if base else None,
        list(theirs.values()),
        policy,
        (list(ours), list(theirs)),
        readings=(_reading(workspace, base) if base else Reading(), _reading(workspace, head)),
        no_base=no_base,
    )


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

    linked = {
        field: tuple(each.model_copy(update={"url": link(each.stage, each.line)}) for each in found)
        for field, found in (("violations", kernel.violations), ("warnings", kernel.warnings))
    }
    return kernel.model_copy(update={"url": page, **linked})


def latest_of_ref(workspace: Workspace, ref: str, project: str | None, head_id: str) -> str:
    """In the head's project, unless another is named. If the ref has the head's commit, the one before it."""
    head = workspace.store.uploads.get(head_id)
    project = project or head.project
    for base in workspace.store.uploads.history(project, ref, 1, before=head):
        return base.id
    where = f" in the project {project!r}" if project else " that has no project"
    raise NotFoundError(
        f"There is no earlier upload of the ref {ref!r}{where}, and a commit is never its own base. "
        "Push one first."
    )


def project_history(workspace: Workspace, project: str, ref: str | None, limit: int) -> ProjectHistory:
    """With no ref, that of the main branch if there is one: branches in one series would zigzag."""
    uploads = workspace.store.uploads
    recent = uploads.page(project=project, limit=1000).items
    if not recent:
        raise NotFoundError(f"There is no project {project!r}. An upload that names a project makes it.")
    refs = list(dict.fromkeys(each.ref for each in recent if each.ref))
    if ref is None:
        ref = next((each for each in refs if each.rpartition("/")[2] in ("main", "master")), "")
    shown = uploads.history(project, ref or None, limit)[::-1]
    ids = [each.id for each in shown]
    series = workspace.offload(_history, ids) if _are_many(shown) else _history(workspace, ids)
    return ProjectHistory(project=project, ref=ref or None, refs=refs, uploads=shown, kernels=series)


def _history(workspace: Workspace, upload_ids: list[str]) -> list[Series]:
    return history(_kernels(workspace, upload_id) for upload_id in upload_ids)
