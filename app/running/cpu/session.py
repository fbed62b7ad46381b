"""All that the child process does for one run: the launch, those that it is compared with, and the result."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from app.core.errors import UnavailableError
from app.running import arrays
from app.running.cpu.bounds import bounds_notes, bounds_of
from app.running.cpu.caveats import Caveats
from app.running.cpu.child import report_step
from app.running.cpu.execution import Execution, Terms
from app.running.cpu.launch import CpuLaunch, cpu_stages
from app.running.cpu.results import CpuRunResult, RunNan, RunProblem
from app.running.cpu.second_opinion import GpuOutputs, against_gpu
from app.running.cpu.summary import below_notes, made_in, summary_of
from app.running.expected import check_values
from app.running.outputs import Captured, summarize
from app.running.results import OutputCheck, RunFailedError, worst_of
from app.running.rounding import compare_builds, inner_epsilon

_NO_EDIT = "which shows no edit to the TTGIR."


@dataclass(frozen=True)
class CpuRun:
    result: CpuRunResult
    files: dict[str, bytes]  # the outputs that were kept, as .npy


@dataclass(frozen=True)
class Session:
    launch: CpuLaunch
    terms: Terms
    stage_is_chosen: bool
    tolerance: float | None
    keep_bytes: int
    other: CpuLaunch | None = None
    expected: Mapping[str, Captured] = field(default_factory=dict)
    gpu: GpuOutputs | None = None

    def run(self) -> CpuRun:
        report_step("Running on the CPU")
        notes: list[str] = []
        ours, left_out = self._executed()
        if ours.stopped and not ours.problems and (self.terms.compares or not _ran_in_part(ours)):
            raise _failure(ours)
        outputs = ours.outputs()
        checks = {} if ours.stopped else dict(self._comparisons(ours, outputs))
        if ours.stopped and self.terms.compares:
            notes.append("No output was compared, because the run did not reach its end.")
        report_step("Reading the outputs")
        files, launch = self._files(outputs), ours.launch
        caveats = Caveats(launch.kernel.mlir(launch.stage), launch.plan)
        problems = tuple(RunProblem(**dict(each), caveat=caveats(each)) for each in ours.problems)
        summaries = {name: summarize(output, name in files) for name, output in outputs.items()}
        result = CpuRunResult(
            name=launch.kernel.manifest.name,
            stage=launch.stage,
            plan=launch.plan,
            descriptor_flags={name: dict(flags) for name, flags in launch.flags.items()},
            ir_digest=launch.kernel.manifest.stages[launch.stage],
            input_digests=launch.input_digests(),
            summary="",
            checked=self.terms.checks,
            unchecked=(*left_out, *below_notes(ours), *ours.unchecked),
            problems=problems,
            first_nan=ours.first_nan and RunNan(**dict(ours.first_nan), caveat=caveats(ours.first_nan)),
            made=tuple(made_in(ours, summaries)),
            bounds=bounds_of(launch.plan),
            programs=ours.programs,
            programs_run=ours.programs_run,
            incomplete=ours.stopped and ours.stopped.message,
            skipped=ours.skipped,
            is_sample=ours.is_sample,
            outputs=summaries,
            printed=ours.printed,
            notes=(
                *ours.remarks,
                *(bounds_notes(launch.kernel, launch.plan) if self.terms.checks else ()),
                *notes,
            ),
            **{name: ours.with_writers(check) for name, check in checks.items()},
        )
        return CpuRun(result.model_copy(update={"summary": summary_of(result, ours)}), files)

    def _executed(self) -> tuple[Execution, list[str]]:
        """From the TTIR, if the TTGIR has an op that cannot run here, and then with what that leaves out.

        A TTGIR may have been edited in its folder, so a TTIR that nobody chose gives no verdict on outputs.
        """
        first = Execution(self.launch, self.terms)
        has_ttir = not self.stage_is_chosen and "ttir" in cpu_stages(self.launch.kernel)[1:]
        # The compiler adds no assembly or call that the CPU refuses: the TTIR has it too, or it is an edit.
        if not (has_ttir and first.stopped and first.refused) or first.refused.has("assembly", "library"):
            return first, []
        if self.terms.compares or first.problems:
            message = f"{first.stopped.message} `--stage ttir` runs the TTIR, {_NO_EDIT}"
            first.stopped = first.stopped.model_copy(update={"message": message})
            return first, []
        second = Execution(replace(self.launch, stage="ttir"), self.terms)
        if second.refused:
            return first, []
        return second, [f"{first.stopped.message} So the TTIR ran in its place, {_NO_EDIT}"]

    def _comparisons(
        self, ours: Execution, outputs: dict[str, Captured]
    ) -> Iterator[tuple[str, OutputCheck]]:
        if self.other:
            report_step("Running the other kernel")
            yield "comparison", self._against(Execution(self.other, self.terms), outputs)
        if self.expected:
            yield "expected", check_values("the expected files", outputs, self.expected, self.tolerance)
        if self.gpu:
            yield "gpu_comparison", against_gpu(ours, self.gpu, self.terms, self.tolerance)

    def _against(self, theirs: Execution, outputs: dict[str, Captured]) -> OutputCheck:
        if theirs.stopped:
            said = theirs.problems[0].message if theirs.problems else theirs.stopped.message
            raise UnavailableError(f"The kernel that it is compared with did not run to its end. {said}")
        inner = inner_epsilon(theirs.launch.kernel, theirs.launch.plan.stage)
        differences = {
            name: compare_builds(outputs[name], other, self.tolerance, inner)
            for name, other in theirs.outputs().items()
        }
        conclusion = (
            None if differences else "Neither kernel writes to a buffer, so there is nothing to compare."
        )
        if theirs.problems:
            first = theirs.problems[0]
            conclusion = f"The other kernel has a problem ({first.kind}) at {first.place}: {first.message}"
        name = theirs.launch.kernel.manifest.name
        return OutputCheck(
            name=name, verdict=worst_of(differences), outputs=differences, conclusion=conclusion
        )

    def _files(self, outputs: dict[str, Captured]) -> dict[str, bytes]:
        theirs = {f"{name}.gpu": each for name, each in self.gpu.outputs.items()} if self.gpu else {}
        room, files = self.keep_bytes, {}
        for name, output in (outputs | theirs).items():
            if self.keep_bytes and output.values.nbytes <= room:
                room -= output.values.nbytes
                arrays.write_npy(npy := io.BytesIO(), output.values.reshape(output.shape))
                files[name] = npy.getvalue()
        return files


def _ran_in_part(ours: Execution) -> bool:
    """Whether it was only too large, and some of it ran."""
    return bool(ours.stopped and ours.stopped.kind == "timeout" and ours.programs_run)


def _failure(ours: Execution) -> RunFailedError:
    assert ours.stopped
    error = RunFailedError(ours.stopped.model_copy(update={"printed": ours.printed}))
    if ours.stopped.kind == "timeout":  # unlike a GPU, the CPU is late with sound kernels too
        error.exit_status = 3
    return error
