"""A candidate's turn on the GPU."""

from app.core.errors import UnavailableError
from app.core.kernel import Kernel
from app.running.contest import Contest
from app.running.results import VERDICTS, Fault, RunOptions
from app.running.runner import Subject
from app.running.tasks import Outcome
from app.running.timings import speedup_of, timing_of
from app.tuning.sweep.candidates import Entry
from app.tuning.sweep.records import Winner
from app.tuning.sweep.wording import difference


class Timer:
    def __init__(self, contest: Contest, build: Kernel, original: Kernel, options: RunOptions) -> None:
        """Raises RunFailedError if the original faults."""
        self._contest = contest
        self.original_us = timing_of(contest.begin(Subject(build, original), options)).median_us

    def timed(self, entry: Entry) -> Entry:
        entry, outcome = self._run(entry, is_final=False)
        return (
            entry.amended(status="timed", median_us=timing_of(outcome.samples_us[0]).median_us)
            if outcome
            else entry
        )

    def duel(self, entry: Entry) -> tuple[Entry, Winner | None]:
        entry, outcome = self._run(entry, is_final=True)
        speedup = outcome and speedup_of(*outcome.samples_us)
        if not outcome or not speedup or not speedup.exceeds_noise or speedup.ratio < 1:
            return entry, None
        ours, theirs = (timing_of(each).median_us for each in outcome.samples_us)
        return entry, Winner(
            **entry.candidate.model_dump(include={"values", "kernel_id", "config", "grid"}),
            median_us=ours,
            original_us=theirs,
            speedup=round(speedup.ratio, 4),
            speedup_low=round(speedup.low, 4),
            speedup_high=round(speedup.high, 4),
        )

    def _run(self, entry: Entry, *, is_final: bool) -> tuple[Entry, Outcome | None]:
        """With no outcome unless its outputs are the original's."""
        assert entry.build is not None
        assert entry.plan is not None
        try:
            outcome = self._contest.challenge(entry.build, entry.plan, is_final=is_final)
        except UnavailableError as error:
            return entry.failed("cannot-launch", str(error)), None
        if isinstance(outcome, Fault):
            return entry.failed("fault", outcome.message), None
        found = outcome.differences
        worst = max((each.verdict for each in found.values()), key=VERDICTS.index, default="identical")
        entry = entry.amended(outputs=worst)
        if wrong := next((name for name, each in found.items() if each.beyond_tolerance), None):
            return entry.failed("differs", difference(wrong, found[wrong])), None
        return entry, outcome
