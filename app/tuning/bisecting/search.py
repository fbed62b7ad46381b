"""Finds the first release that has what is wrong with the bad one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from app.analysis.rules.finding import listed
from app.compiling import CompileError, CompileRequest, compile_kernel
from app.compiling.installing import add_toolchain
from app.compiling.recipe import default_stage, default_target
from app.compiling.request import StartStage
from app.compiling.toolchains import list_toolchains, version_of
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from app.diffing.figures import figures
from app.gate.policy import read_policy
from app.running.binaries import unrunnable
from app.running.devices import list_gpus
from app.running.inputs import ReadInput
from app.running.runner import Runner
from app.tuning.bisecting.cause import Inquiry, cause_of_failure
from app.tuning.bisecting.judging import ON_GPU, Judge, Judged
from app.tuning.bisecting.releases import Candidate, candidates
from app.tuning.bisecting.results import Bisected, Bisection, BisectRequest, Outcome, Symptom, TriedRelease
from app.tuning.bisecting.start import choose_start, doubts
from parsers.release import dotted
from parsers.targets import parse_target

_MUCH_WORSE = 2  # times the first bad release's own loss


def bisect(
    kernel: Kernel,
    request: BisectRequest,
    settings: Settings,
    progress: Progress,
    read_input: ReadInput,
    *,
    may_download: bool,
) -> Bisected:
    releases = candidates(request.good, request.bad, list_toolchains(settings))
    runner = Runner(settings, progress, read_input) if request.use_gpu and list_gpus() else None
    judge = Judge(read_policy(request.rules), request, runner)
    start, why = choose_start(kernel, request, settings)
    search = _Search(kernel, request, settings, progress, judge, releases, start, may_download)
    if why:
        search.notes.append(f"It started from {start}, because {why}.")
    return search.run()


class _SkippedError(Exception):
    """The release says nothing about the kernel."""


@dataclass
class _Search:
    kernel: Kernel
    request: BisectRequest
    settings: Settings
    progress: Progress
    judge: Judge
    releases: Sequence[Candidate]
    start: StartStage
    may_download: bool
    notes: list[str] = field(default_factory=list)
    tried: dict[Candidate, TriedRelease] = field(default_factory=dict)
    builds: dict[Candidate, Kernel | CompileError] = field(default_factory=dict)

    def run(self) -> Bisected:
        self._fall_back_on_ir()
        bad = self.releases[-1]
        good = next((each for each in self.releases[:-1] if self._is_usable(each)), None)
        if good is None or not self._is_usable(bad):
            which = bad.name if good else f"no release before {bad.name}"
            return self._ended(
                "undecided", f"Nothing was compared: {which} {'cannot' if good else 'can'} be tried."
            )
        baseline = self.builds[good]
        judged = self._judge_alone(baseline)
        self._record(good, judged, is_bad=bool(judged.symptoms))
        if isinstance(baseline, CompileError) or judged.symptoms:
            message = f"{good.name} is not good, so there is nothing to bisect. {judged.symptoms[0].message}"
            return self._ended("good-is-not-good", message)
        judged = self._judge(baseline, bad, on_gpu=True)
        self._record(bad, judged, is_bad=bool(judged.symptoms))
        for why in dict.fromkeys(judged.unknown.values()):
            rules = [rule for rule, each in judged.unknown.items() if each == why]
            self.notes.append(f"Not checked for {bad.name}: {listed(rules, len(rules))}. {why}")
        if not judged.symptoms:
            return self._nothing_wrong(good, bad, judged)
        return self._found(*self._narrow(baseline, good, bad, {each.rule for each in judged.symptoms}))

    def _narrow(
        self, baseline: Kernel, good: Candidate, bad: Candidate, rules: set[str]
    ) -> tuple[Candidate, Candidate]:
        """A fault can come and go, so releases that are here are tried in order. Downloads are halved."""
        while between := [each for each in self._between(good, bad) if each not in self.tried]:
            release = next((each for each in between if each.is_here), between[len(between) // 2])
            if not self._is_usable(release):
                continue
            built = self.builds[release]
            if isinstance(built, CompileError) and not self._fails_as_the_bad_one(built):
                self._skip(release, f"It fails to compile, for a reason of its own. {built}")
                continue
            judged = self._judge(baseline, release, on_gpu=not rules.isdisjoint(ON_GPU))
            is_bad = any(each.rule in rules for each in judged.symptoms)
            if not is_bad and (unknown := sorted(rules & judged.unknown.keys())):
                self._skip(release, f"The rule {unknown[0]} cannot be applied. {judged.unknown[unknown[0]]}")
                continue
            self._record(release, judged, is_bad=is_bad)
            good, bad = (good, release) if is_bad else (release, bad)
        return good, bad

    def _between(self, good: Candidate, bad: Candidate) -> Sequence[Candidate]:
        return self.releases[self.releases.index(good) + 1 : self.releases.index(bad)]

    def _fails_as_the_bad_one(self, error: CompileError) -> bool:
        last = self.builds[self.releases[-1]]
        return isinstance(last, CompileError) and last.failed_stage == error.failed_stage

    def _fall_back_on_ir(self) -> None:
        """Python that runs at neither end, as for want of an import, is no fault of a release."""
        if self.request.start or self.start != "python" or not self.kernel.stages:
            return
        for release in (self.releases[0], self.releases[-1]):
            built = self.builds[release] if self._is_usable(release) else None
            if not isinstance(built, CompileError) or built.failed_stage:
                return
        self.start = default_stage(self.kernel)
        self.notes.append(f"It started from {self.start}, because its Python does not compile. {built}")
        self.builds.clear()

    def _is_usable(self, release: Candidate) -> bool:
        """Builds with it, the first time."""
        if release not in self.builds and release not in self.tried:
            try:
                self.builds[release] = self._build(release)
            except (_SkippedError, UserError) as error:
                self._skip(release, str(error))
        return release in self.builds

    def _build(self, release: Candidate) -> Kernel | CompileError:
        target = parse_target(self.request.target) or default_target(self.kernel)
        if version_of(release.version) < target.first_release:
            raise _SkippedError(f"{target} needs Triton {dotted(target.first_release)} or later.")
        if not release.is_here:
            if not self.may_download:
                raise _SkippedError(f"It is not installed. Run: tritonscope toolchain add {release.name}")
            self.progress.step(f"Downloading Triton {release.name} ({release.megabytes} MB)")
            add_toolchain(release.name, self.settings, self.progress)
        guess = not self.kernel.stages  # a bare Python file, as `inspect` takes it
        asked = CompileRequest(
            stage=self.start, target=self.request.target, toolchain=release.name, guess=guess
        )
        try:
            return compile_kernel(self.kernel, asked, self.settings, self.progress)
        except CompileError as error:
            if self.start != "python" and not error.failed_stage:
                raise _SkippedError(f"It cannot read this {self.start}. {error}") from None
            return error

    def _judge_alone(self, built: Kernel | CompileError) -> Judged:
        if isinstance(built, CompileError):
            return _failure(built)
        reason = unrunnable(built)
        if not reason:
            try:
                return self.judge.alone(built)
            except UserError as error:
                reason = str(error)
        if self.judge.runner:
            self.notes.append(f"Nothing was run on the GPU. {reason}")
        self.judge.runner = None
        return self.judge.alone(built)

    def _judge(self, baseline: Kernel, release: Candidate, *, on_gpu: bool) -> Judged:
        built = self.builds[release]
        if isinstance(built, CompileError):
            return _failure(built)
        self.progress.step(f"Judging the build of Triton {release.name}")
        return self.judge.against(baseline, built, on_gpu=on_gpu)

    def _record(self, release: Candidate, judged: Judged, *, is_bad: bool) -> None:
        built = self.builds[release]
        self.tried[release] = TriedRelease(
            release=release.name,
            state="bad" if is_bad else "good",
            symptoms=judged.symptoms,
            figures=figures(built) if isinstance(built, Kernel) else None,
            median_us=judged.median_us,
        )
        self.progress.so_far({"releases": [each.model_dump(mode="json") for each in self._rows()]})

    def _skip(self, release: Candidate, reason: str) -> None:
        self.tried[release] = TriedRelease(release=release.name, state="skipped", reason=reason)

    def _rows(self) -> tuple[TriedRelease, ...]:
        return tuple(self.tried[each] for each in self.releases if each in self.tried)

    def _nothing_wrong(self, good: Candidate, bad: Candidate, judged: Judged) -> Bisected:
        seen = "It compiles, and breaks no rule" + (" that could be applied" * bool(judged.unknown))
        seen += (
            ". It is no slower, and gives the same output." if judged.median_us else ". Nothing was timed."
        )
        if good != self.releases[0]:
            message = (
                f"{bad.name} is no worse than {good.name}, the oldest release that could be tried. {seen} "
                f"The change may lie between {self.releases[0].name} and {good.name}."
            )
            return self._ended("undecided", message)
        return self._ended("bad-is-not-bad", f"{bad.name} is not bad against {good.name}. {seen}")

    def _found(self, good: Candidate, bad: Candidate) -> Bisected:
        last = self.tried[self.releases[-1]]
        rules = {each.rule for each in last.symptoms}
        symptoms = [each for each in self.tried[bad].symptoms if each.rule in rules]
        symptoms.sort(key=lambda each: each.rule not in ON_GPU)  # the gate's come worst first
        if others := sorted({each.rule for each in symptoms} - {symptoms[0].rule}):
            self.notes.append(
                f"The cause is that of {symptoms[0].rule}. That of {listed(others)} may differ."
            )
        message = f"{bad.name} is the first bad release, after {good.name}."
        if skipped := ", ".join(each.name for each in self._between(good, bad)):
            message = (
                f"{bad.name} is the first bad release of those tried, after {good.name}. "
                f"The change may have come with {skipped}, which had to be skipped."
            )
        self.notes += _left_over(symptoms, last, bad.name)
        before, after = self.builds[good], self.builds[bad]
        assert isinstance(before, Kernel)
        if isinstance(after, CompileError):
            cause, sides = cause_of_failure(before, after)
        else:
            baseline = next(each for each in self._kernels().values())
            inquiry = Inquiry(baseline, before, after, symptoms[0], self.judge, self.settings, self.progress)
            cause, sides = inquiry.cause()
        ended = self._ended("found", " ".join([message, *(each.message for each in symptoms)]))
        found = {"last_good": good.name, "first_bad": bad.name, "cause": cause}
        return replace(ended, result=ended.result.model_copy(update=found), sides=sides)

    def _kernels(self) -> dict[str, Kernel]:
        built = ((each.name, self.builds.get(each)) for each in self.releases if each in self.tried)
        return {name: each for name, each in built if isinstance(each, Kernel)}

    def _ended(self, outcome: Outcome, message: str) -> Bisected:
        builds = self._kernels()
        result = Bisection(
            outcome=outcome,
            message=message,
            start=self.start,
            gpu=self.judge.gpu,
            releases=self._rows(),
            notes=tuple(dict.fromkeys([*self.notes, *doubts(self.kernel, builds)])),
        )
        return Bisected(result, builds)


def _failure(error: CompileError) -> Judged:
    return Judged((Symptom(rule="compile", message=f"It fails to compile. {error}"),), {})


def _left_over(first: Sequence[Symptom], last: TriedRelease, first_bad: str) -> Iterator[str]:
    """What the bad release has, and the first bad one does not explain."""
    sizes = {each.rule: each.size or 0 for each in first}
    for each in last.symptoms:
        if each.rule not in sizes or (each.size or 0) > _MUCH_WORSE * sizes[each.rule]:
            yield (
                f"A later release adds to it. In {last.release}: {each.message} "
                f"To find that one, bisect again with {first_bad} as the good release."
            )
