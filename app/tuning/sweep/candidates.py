"""From values to a build, its launch, and all that is known of it before it runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from app.analysis.resources import resources
from app.analysis.rules.finding import listed
from app.compiling import CompileRequest
from app.compiling.toolchains import Toolchain
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.wording import first_line
from app.launches import LaunchPlan, matching_plan
from app.launches.plan import BufferOverride, full_grid
from app.tuning.sweep.records import Candidate, Status, Values
from app.tuning.sweep.same_work import NoGridError, OtherWorkError, plan_for_same_work
from app.tuning.sweep.space import Space
from app.verdicts import Verdict, VerdictRequest, verdict

Compile: TypeAlias = Callable[[CompileRequest, Progress], Kernel]


@dataclass(frozen=True)
class Entry:
    candidate: Candidate
    build: Kernel | None = None
    plan: LaunchPlan | None = None
    verdict: Verdict | None = None

    @property
    def cost(self) -> float:
        """Its time, or with no GPU the model's."""
        if self.candidate.error:
            return math.inf
        return self.candidate.median_us or (self.verdict and self.verdict.estimated_us) or math.inf

    def amended(self, **fields: Any) -> "Entry":
        return replace(self, candidate=self.candidate.model_copy(update=fields))

    def failed(self, status: Status, error: str) -> "Entry":
        return self.amended(status=status, error=error, median_us=None)


@dataclass(frozen=True)
class Builder:
    space: Space
    plan: LaunchPlan
    compile: Compile
    progress: Progress
    model: str | None  # of the GPU, for the verdicts

    def baseline(self, toolchain: Toolchain, progress: Progress) -> Kernel:
        """The original from the candidates' compiler, or what a release gains would pass for theirs."""
        kernel, request = self.space.kernel, self.space.request({})
        if kernel.target.plain == self.space.target and kernel.release.includes(toolchain.release):
            if kernel.binary() and resources(kernel).shared_bytes is not None:
                return kernel
            if kernel.has("ttgir") and kernel.manifest.num_stages is None:
                request = request.model_copy(update={"stage": "ttgir"})  # which keeps its pipeline
        return self.compile(request, progress)

    def entry(self, values: Values) -> Entry:
        space = self.space
        entry = Entry(Candidate(values=values, status="built"))
        changed = space.changed_constexprs(values)
        for name, reason in space.constexprs.others.items():
            if name in changed and reason.changes_results:
                return entry.failed("other-work", f"{name} {reason}, so the results would change.")
        try:
            build = self.compile(request := space.request(values), self.progress)
        except BadInputError as error:
            return entry.failed("cannot-compile", first_line(error))
        asked, origin = request.options.stated() if request.options else {}, build.manifest.origin
        if lacking := [name for name in asked if origin and name not in origin.options]:
            return entry.failed(
                "cannot-compile",
                f"Triton {build.manifest.triton_version} has no {lacking[0]} for {space.target}.",
            )
        try:
            if not changed:
                return self.described(values, build, self.same_launch(build))
            plan = plan_for_same_work(space.kernel, self.plan, build)
        except (OtherWorkError, BadInputError) as error:
            status: Status = "no-grid" if isinstance(error, NoGridError) else "other-work"
            return replace(entry, build=build).failed(status, str(error))
        return self.described(values, _with_grid(build, self.plan, plan), plan)

    def same_launch(self, build: Kernel) -> LaunchPlan:
        return matching_plan(self.space.kernel, self.plan, build, self.plan.grid)

    def described(self, values: Values, build: Kernel, plan: LaunchPlan) -> Entry:
        used = resources(build)
        figures = used.model_dump(
            include={"registers", "spill_store_bytes", "shared_bytes", "occupancy_percent"}
        )
        candidate = Candidate(
            values=values, status="built", grid=plan.grid, config=self.space.config(values), **figures
        )
        entry = Entry(candidate, build, plan)
        if used.occupancy and not used.occupancy.blocks:
            short = listed(used.occupancy.limited_by)
            return entry.failed(
                "cannot-launch", f"One block is over the limit of {used.occupancy.architecture} on {short}."
            )
        ranges = {
            name: BufferOverride(**each.model_dump(include={"low", "high", "step"}))
            for name, each in plan.buffers.items()
            if each.low is not None
        }
        found = verdict(
            build, VerdictRequest(gpu=self.model, grid=plan.grid, scalars=plan.scalars, buffers=ranges)
        )
        return replace(entry, verdict=found).amended(cause=found.cause, verdict=found.message)


def _with_grid(build: Kernel, original: LaunchPlan, plan: LaunchPlan) -> Kernel:
    """A compile with other tiles loses the recorded grid. With this one, the build runs by itself."""
    launches, at = list(build.manifest.launches), original.recorded_launch
    if at is None or at >= len(launches) or original.grid_origin.basis != "recorded":
        return build
    launches[at] = launches[at].model_copy(update={"grid": full_grid(plan.grid or ())})
    return Kernel(
        build.manifest.model_copy(update={"launches": tuple(launches)}), build.read_blob, build.cache
    )
