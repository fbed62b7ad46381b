"""What is wrong with a build: by the gate's rules, and on a GPU by its time and its outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from app.core.errors import UserError
from app.core.kernel import Kernel
from app.diffing.figures import FigureName, figures
from app.gate.check import check
from app.gate.policy import Policy
from app.gate.rules import BUDGETS
from app.running.results import Comparison, RunFailedError, RunOptions
from app.running.runner import Runner, Subject
from app.tuning.bisecting.results import Symptom

ON_GPU = ("slower", "output", "fault")
_FIGURES: dict[str, FigureName] = dict(BUDGETS.values())


class Judged(NamedTuple):
    symptoms: tuple[Symptom, ...]
    unknown: dict[str, str]  # by rule: why it could not be applied
    median_us: float | None = None


@dataclass
class Judge:
    policy: Policy
    options: RunOptions
    runner: Runner | None  # None where nothing is to be run
    gpu: str | None = field(default=None, init=False)

    def alone(self, build: Kernel) -> Judged:
        """With no other build to hold it against, only budgets and faults count."""
        [result] = check(None, [build], self.policy).kernels
        symptoms = [Symptom(rule=each.rule, message=each.message) for each in result.violations]
        if symptoms or self.runner is None:
            return Judged(tuple(symptoms), {})
        try:
            run = self.runner.run(Subject(build, build), None, self.options).result
        except RunFailedError as error:
            if error.exit_status != 1:  # the machine's fault, and not the kernel's
                raise
            return Judged((Symptom(rule="fault", message=str(error)),), {})
        self.gpu = run.gpu
        return Judged((), {}, run.median_us)

    def against(self, good: Kernel, build: Kernel, *, on_gpu: bool = True) -> Judged:
        report = check([good], [build], self.policy)
        symptoms = [
            Symptom(rule=each.rule, message=each.message, size=_growth(good, build, each.rule))
            for result in report.kernels
            for each in result.violations
        ]
        unknown: dict[str, str] = {each.rule: each.reason for each in report.unevaluated}
        median = None
        if self.runner and on_gpu and not any(each.rule == "launch" for each in symptoms):
            try:
                compared = self._compare(self.runner, good, build)
            except UserError as error:
                if (
                    isinstance(error, RunFailedError)
                    and error.exit_status == 1
                    and error.fault.in_other_kernel
                ):
                    symptoms.append(Symptom(rule="fault", message=str(error)))
                else:
                    unknown |= dict.fromkeys(ON_GPU, f"It could not be run. {error}")
            else:
                symptoms += _measured(compared)
                median = compared.timing.median_us
        return Judged(tuple(symptoms), unknown, median)

    def _compare(self, runner: Runner, good: Kernel, build: Kernel) -> Comparison:
        """A bisection makes many comparisons, so one that is slower has to be so twice."""

        def once() -> Comparison:
            compared = runner.run(Subject(good, good), Subject(build, build), self.options).result.comparison
            assert compared
            return compared

        first = once()
        return once() if _is_slower(first) else first


def _is_slower(compared: Comparison) -> bool:
    return compared.exceeds_noise and compared.speedup > 1


def _measured(compared: Comparison) -> Iterator[Symptom]:
    for name, output in compared.outputs.items():
        if output.verdict == "different":
            message = f"{name} differs beyond the tolerance in {output.beyond_tolerance:,} of its elements."
            yield Symptom(rule="output", message=message)
    if _is_slower(compared):
        after, ratio = compared.timing.median_us, compared.speedup
        message = f"It is {ratio - 1:.1%} slower: {after / ratio:,.1f} to {after:,.1f} us."
        yield Symptom(rule="slower", message=message, size=ratio - 1)


def _growth(good: Kernel, build: Kernel, rule: str) -> float | None:
    if rule not in _FIGURES:
        return None
    before, after = (figures(each).of(_FIGURES[rule]) for each in (good, build))
    return None if before is None or after is None else abs(after - before)
