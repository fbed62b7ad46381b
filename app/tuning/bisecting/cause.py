"""Which part of the compiler made a build worse.

Two releases differ somewhere in every stage, so reading the stages does not tell. Trying does: the bad
release finishes the good build from its PTX, then from its LLVM IR, and so on up. The first of these that
comes out bad has just taken in the part that is to blame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from app.compiling import CompileError, CompileRequest, compile_kernel
from app.compiling.passes import Start
from app.compiling.request import START_STAGES, StartStage
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Origin, Stage
from app.core.progress import Progress
from app.core.settings import Settings
from app.diffing.figures import figures
from app.diffing.kernels import telling_stage
from app.tuning.bisecting.judging import ON_GPU, Judge
from app.tuning.bisecting.parting import Parting, parting_in_lowering, parting_of, snapshots_of
from app.tuning.bisecting.results import BisectionCause, Experiment, Part, Sides, Symptom

_MOST_OF_IT = 0.5


class _Step(NamedTuple):
    part: Part
    reads: tuple[StartStage, ...]
    makes: tuple[Stage, ...]
    title: str


_STEPS = (
    _Step("frontend", ("python",), ("source", "ttir"), "the frontend, which turns the Python into IR"),
    _Step("ttir-passes", ("source",), ("ttir",), "the passes that make TTIR"),
    _Step("ttgir-passes", ("ttir", "glir"), ("ttgir",), "the passes that make TTGIR"),
    _Step("lowering", ("ttgir",), ("llir",), "the lowering of TTGIR to LLVM IR"),
    _Step("llvm", ("llir",), ("ptx", "amdgcn"), "LLVM's code generator"),
    _Step("ptxas", ("ptx",), ("sass",), "ptxas, as this release ships and calls it"),
)


@dataclass(frozen=True)
class Inquiry:
    baseline: Kernel  # what every build is judged against
    good: Kernel
    bad: Kernel
    symptom: Symptom
    judge: Judge
    settings: Settings
    progress: Progress

    def cause(self) -> tuple[BisectionCause, Sides | None]:
        start = START_STAGES.index(_origin(self.good).stage)
        steps = [
            each
            for each in _STEPS
            if START_STAGES.index(each.reads[-1]) >= start
            and not (each.part == "ptxas" and self.good.target.is_amd)
        ]
        suspects: list[_Step] = []
        experiments, culprit = [], self.bad
        for step in reversed(steps):
            suspects.insert(0, step)
            stage = next((each for each in step.reads if self.good.has(each)), None)
            if stage is None or step is steps[0]:  # from the start, it is the bad build itself
                continue
            experiment, mixed = self._experiment(stage)
            experiments.append(experiment)
            if experiment.is_bad and mixed:
                culprit = mixed
                break
            if experiment.is_bad is False:
                suspects.clear()
        cause, sides = self._explain(suspects, culprit)
        lesser = next((each.stage for each in experiments if each.has_some and not each.is_bad), None)
        message = cause.message + f" A smaller part of the loss arises after the {lesser}." * bool(lesser)
        return cause.model_copy(update={"experiments": tuple(experiments), "message": message}), sides

    def _experiment(self, stage: StartStage) -> tuple[Experiment, Kernel | None]:
        old, new = _origin(self.good).toolchain, _origin(self.bad).toolchain
        experiment, mixed = self._finish_from(stage, new)
        # Reading a stage back from its text can change a build by itself.
        if experiment.is_bad and self._finish_from(stage, old)[0].is_bad:
            message = f"The {stage} of {old} tells nothing: read back, it is bad with {old} too."
            return Experiment(stage=stage, is_bad=None, message=message), None
        return experiment, mixed

    def _finish_from(self, stage: StartStage, new: str) -> tuple[Experiment, Kernel | None]:
        old = _origin(self.good).toolchain
        what = f"The {stage} of {old}, finished by {new},"
        self.progress.step(f"Finishing the {stage} of Triton {old} with {new}")
        rule = self.symptom.rule
        try:
            request = CompileRequest(stage=stage, toolchain=new)
            mixed = compile_kernel(self.good, request, self.settings, self.progress)
            judged = self.judge.against(self.baseline, mixed, on_gpu=rule in ON_GPU)
        except UserError as error:
            return Experiment(stage=stage, is_bad=None, message=f"{what} could not be tried. {error}"), None
        shown = next((each for each in judged.symptoms if each.rule == rule), None)
        if shown is None and rule in judged.unknown:
            message = f"{what} could not be judged. {judged.unknown[rule]}"
            return Experiment(stage=stage, is_bad=None, message=message), None
        if shown is None:
            return Experiment(stage=stage, is_bad=False, message=f"{what} is good."), mixed
        is_bad = (shown.size or 0) >= _MOST_OF_IT * (self.symptom.size or 0)
        message = f"{what} {'is bad' if is_bad else 'has a part of the loss'}. {shown.message}"
        return Experiment(stage=stage, is_bad=is_bad, has_some=True, message=message), mixed

    def _explain(self, suspects: Sequence[_Step], culprit: Kernel) -> tuple[BisectionCause, Sides | None]:
        parts = tuple(each.part for each in suspects)
        said = [f"The change lies in {', or in '.join(each.title for each in suspects)}."]
        for step in suspects:
            held = (each for each in get_args(Start) if self.good.has(each) and culprit.has(each))
            if (start := next((each for each in held if each in step.reads), None)) is None:
                continue
            try:
                parting = self._parting(start, step.makes[0], Sides(self.good, culprit), len(suspects) == 1)
            except UserError as error:
                said.append(f"The passes could not be collected. {error}")
                break
            if parting:
                cause = BisectionCause(
                    parts=parts,
                    pass_name=parting.name,
                    message=" ".join([*said, parting.message]),
                    differences=parting.differences,
                    stage=parting.stage,
                )
                return cause, parting.sides
            if step.part != "lowering":
                said.append(
                    f"No pass that makes {step.makes[0].upper()} was found to differ in a way that matters."
                )
        made = (each for step in reversed(suspects) for each in step.makes)
        stage = next((each for each in made if self.good.has(each) and culprit.has(each)), None)
        cause = BisectionCause(parts=parts, message=" ".join(said), stage=stage)
        return cause, Sides(self.good, culprit) if stage else None

    def _parting(self, start: Start, until: Stage, sides: Sides, is_proven: bool) -> Parting | None:
        self.progress.step("Comparing the IR after each pass")
        ours, theirs = (snapshots_of(each, start, until, self.settings, self.progress) for each in sides)
        before, after = (figures(each).shared_bytes or 0 for each in sides)
        is_for_room = self.symptom.rule in ("occupancy", "launch") and after > before
        rule = "shared-memory" if is_for_room else self.symptom.rule
        if until == "llir":
            return parting_in_lowering(ours, theirs, sides, rule, is_proven=is_proven)
        return parting_of(ours, theirs, rule, is_proven=is_proven)


def cause_of_failure(good: Kernel, error: CompileError) -> tuple[BisectionCause, Sides | None]:
    """The diff is of the last stage that the failed compile finished."""
    made = {"cubin": "sass", "hsaco": "amdgcn", "glir": "ttgir"}.get(
        error.failed_stage or "", error.failed_stage
    )
    step = next((each for each in _STEPS[1:] if made in each.makes), _STEPS[0])
    within = f", in the pass {error.failing_pass}" if error.failing_pass else ""
    stage = telling_stage(good, error.partial) if error.partial else None
    cause = BisectionCause(
        parts=(step.part,),
        pass_name=error.failing_pass,
        message=f"The compile fails in {step.title}{within}.",
        stage=stage,
    )
    return cause, Sides(good, error.partial) if stage and error.partial else None


def _origin(build: Kernel) -> Origin:
    assert build.manifest.origin
    return build.manifest.origin
