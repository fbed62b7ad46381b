"""A kernel as the Python API offers it."""

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

import numpy as np

from app.analysis.findings import Finding
from app.analysis.report import Report, report
from app.analysis.resources import Resources, resources
from app.cli.judging import Judge
from app.cli.options import validated
from app.cli.run_flags import read_input_file, save_buffers
from app.cli.text.report import report_text, title_parts
from app.compiling import CompileRequest, compile_kernel
from app.compiling.consequences import literal_of
from app.compiling.parameters import known_parameters
from app.compiling.request import StartStage
from app.core import kernel as core
from app.core.blobs import Digest
from app.core.errors import BadInputError, NotFoundError
from app.core.manifest import Constants, Manifest
from app.core.progress import Silent
from app.core.settings import Settings
from app.core.wording import printable
from app.diffing.kernels import stages_of
from app.diffing.options import DiffStage
from app.ingest.capture.hook.spelling import UnspellableError, spelled, unwrapped
from app.profiling.records import Profile
from app.profiling.report import first_profile
from app.running.anywhere import run_anywhere
from app.running.cpu.results import CpuRunResult
from app.running.results import CpuStage, DeviceOptions, RunResult
from app.running.runner import Runner, Subject
from app.tuning.sweep.records import DEFAULT_BUDGET_SECONDS, TuneRequest, Tuning
from app.tuning.sweep.sweeping import Means, Sweep, compiles_at_once
from app.verdicts import Verdict, VerdictRequest, verdict_of_build
from tritonscope._overview import overview_html
from tritonscope._values import value_in_run

_WIDTH = 110


class Kernel:
    """One build of a kernel, from `tritonscope.load`. It never changes. `print` shows what `inspect` does."""

    def __init__(self, kernel: core.Kernel, *, all_read: bool = True) -> None:
        self._kernel = kernel
        self._all_read = all_read

    @property
    def name(self) -> str:
        return self._kernel.manifest.name

    @property
    def target(self) -> str | None:
        """Such as "sm_90a" or "gfx942"."""
        return self._kernel.manifest.target

    @property
    def constants(self) -> Constants | None:
        """Its constexprs by name, or None where the dump does not tell them."""
        constants = self._kernel.manifest.constants
        return None if constants is None else dict(constants)

    @property
    def stages(self) -> tuple[DiffStage, ...]:
        """What `text` can give."""
        return tuple(stages_of(self._kernel))

    @property
    def warnings(self) -> list[str]:
        """What is missing, invalid or guessed in it."""
        return self._kernel.read_warnings()

    @property
    def notices(self) -> list[str]:
        """What else is worth knowing about how it was read or compiled."""
        return list(self._kernel.manifest.notices)

    @cached_property
    def resources(self) -> Resources:
        """Registers, spills, shared memory and occupancy. What is not known is None, never 0."""
        return resources(self._kernel)

    @property
    def findings(self) -> list[Finding]:
        """What is costly in it, worst first."""
        return list(self._report.findings)

    @cached_property
    def profile(self) -> Profile | None:
        """The measured `verdict` and the `hottest` lines, where a Nsight Compute report was loaded too."""
        return first_profile(self._kernel)

    def text(self, stage: DiffStage) -> str:
        if stage not in self.stages:
            raise NotFoundError(f"This kernel has no {stage} stage. It has: {', '.join(self.stages)}.")
        return self._kernel.source_text(0) or "" if stage == "python" else self._kernel.text(stage)

    def verdict(
        self,
        gpu: str | None = None,
        *,
        grid: int | Sequence[int] | None = None,
        args: Mapping[str, float] | None = None,
    ) -> Verdict:
        """What limits a launch on a model such as "H100", estimated. `guessed` lists what nobody gave."""
        request = validated(VerdictRequest, {"gpu": gpu, **_launch(grid, args)})
        return verdict_of_build(self._kernel, request, Settings(), with_findings=True)

    def compile(
        self,
        *,
        target: str | None = None,
        toolchain: str | None = None,
        stage: StartStage | None = None,
        text: str | None = None,
        constants: Mapping[str, object] | None = None,
        signature: Mapping[str, str] | None = None,
        **options: Any,
    ) -> "Kernel":
        """Another build, with no GPU. `options` are Triton's own, such as `num_warps=8`.

        `constants` and `signature` start from the Python. A string is text for a constant that holds text,
        and else an expression in the kernel's file.
        """
        fields = {"target": target, "toolchain": toolchain, "text": text, "options": options}
        written = {name: self._written(name, each) for name, each in _mapping("constants", constants).items()}
        fields |= {"constexprs": written, "signature": signature}  # type: ignore[dict-item]
        start = stage or ("python" if constants or signature else None)
        request = validated(CompileRequest, {**fields, "stage": start})
        return Kernel(compile_kernel(self._kernel, request, Settings(), Silent()))

    def _written(self, name: str, value: object) -> object:
        """A constant as the expression that a request takes."""

        def refuse(part: object) -> str:
            raise UnspellableError(part)

        if isinstance(value, str):
            known = known_parameters(self._kernel).get(name)
            own = known.value if known else None
            if own is not None and value == (self.constants or {}).get(name):
                return own
            is_text = isinstance(literal_of(own), str) and not isinstance(literal_of(value), str)
            return repr(value) if is_text else value
        try:
            return spelled(unwrapped(value), refuse)
        except UnspellableError:
            raise BadInputError(
                f"{name} cannot be a {type(value).__name__}. Give a number, a Triton type or a tuple, "
                'or an expression in the kernel\'s file, such as "silu".'
            ) from None

    def run(
        self,
        *,
        device: Literal["gpu", "cpu", "both"] = "gpu",
        grid: int | Sequence[int] | None = None,
        args: Mapping[str, float] | None = None,
        inputs: Mapping[str, str | PathLike[str]] | None = None,
        against: "Kernel | None" = None,
        gpu: str | None = None,
        seed: int = 0,
        expected: Mapping[str, str | PathLike[str]] | None = None,
        sizes: Mapping[str, int] | None = None,
        tolerance: float | None = None,
        stage: CpuStage | None = None,
        checks: bool = True,
        full_size: bool = False,
        save: str | PathLike[str] | None = None,
    ) -> RunResult | CpuRunResult:
        """Time it on the GPU, or find its bugs on the CPU, in another process and on buffers of its own.

        `inputs` and `expected` are .npy files, `sizes` are bytes, and `save` is a folder.
        """
        if device not in ("gpu", "cuda", "cpu", "both"):
            raise BadInputError(f'device is "gpu", "cpu" or "both", not {device!r}.')
        if not isinstance(against, Kernel | None):
            raise BadInputError(f"against takes one kernel from load(), not a {type(against).__name__}.")
        files, counts = _files("inputs", inputs), _mapping("sizes", sizes)
        fields = {
            "device": device.replace("cuda", "gpu"),
            "gpu": gpu,
            "seed": seed,
            "buffers": {
                name: {"input": files.get(name), "bytes": counts.get(name)} for name in {*files, *counts}
            },
            "expected": _files("expected", expected),
            "tolerance": tolerance,
            "stage": stage,
            "checks": checks,
            "full_size": full_size,
        }
        options = validated(DeviceOptions, fields | _launch(grid, args))
        other = Subject(against._kernel, against._kernel) if against else None
        runner = Runner(Settings(), Silent(), read_input_file, keep_bytes=sys.maxsize if save else 0)
        done = run_anywhere(runner, Subject(self._kernel, self._kernel), other, options)
        if save:
            save_buffers(self._kernel, done, Path(save))
        return done.result

    def value(
        self,
        run: CpuRunResult,
        line: int,
        *,
        column: int | None = None,
        stage: Literal["python"] | CpuStage = "python",
        name: str | None = None,
        program: int | Sequence[int] = 0,
        passes: int | Sequence[int] = (),
    ) -> "np.ma.MaskedArray[Any, Any]":
        """What a line computed in a run on the CPU, with its masked and undefined elements masked.

        `column` chooses an expression, and `name` a value of the IR. `passes` has one number for each loop.
        """
        return value_in_run(self._kernel, run, stage, line, column, name, program, passes)

    def tune(
        self,
        vary: Mapping[str, Sequence[object]] | None = None,
        *,
        budget: float = DEFAULT_BUDGET_SECONDS,
        grid: int | Sequence[int] | None = None,
        args: Mapping[str, float] | None = None,
        gpu: str | None = None,
        tolerance: float | None = None,
    ) -> Tuning:
        """Build other configs for `budget` seconds at most, and time them if there is a GPU."""
        given = {
            name: [self._written(name, each) for each in values]
            if isinstance(values, list | tuple | range)
            else values
            for name, values in _mapping("vary", vary).items()
        }
        fields = {"vary": given, "budget_seconds": budget, "gpu": gpu, "tolerance": tolerance}
        request, settings = validated(TuneRequest, fields | _launch(grid, args)), Settings()
        return Sweep(
            self._kernel, request, Means(settings, Silent(), read_input_file, compiles_at_once(settings))
        ).run()

    @cached_property
    def _report(self) -> Report:
        return report(self._kernel)

    @cached_property
    def _judged(self) -> tuple[Verdict, Report]:
        judge = Judge([self._kernel], Settings(), VerdictRequest(gpu=None))
        return judge(self._kernel, self._report, self.profile.estimated_for if self.profile else None)

    def __reduce__(self) -> tuple[Any, ...]:
        """With its texts, since those of the original are in a temporary file."""
        manifest = self._kernel.manifest
        blobs = {digest: self._kernel.read_blob(digest) for digest in manifest.digests()}
        return _restored, (manifest, blobs, self._all_read)

    def __repr__(self) -> str:
        return printable(f"<Kernel {', '.join(title_parts(self._kernel, self._kernel.manifest.num_warps))}>")

    def __str__(self) -> str:
        verdict, found = self._judged
        return report_text(
            self._kernel,
            found,
            verdict,
            details=False,
            width=_WIDTH,
            all_read=self._all_read,
            profile=self.profile,
        )

    def _repr_html_(self) -> str:
        verdict, found = self._judged
        if self.profile and self.profile.verdict.cause != "unknown":
            verdict = self.profile.verdict
        return overview_html(self._kernel, found, verdict, all_read=self._all_read)


def _restored(manifest: Manifest, blobs: dict[Digest, bytes], all_read: bool) -> Kernel:
    return Kernel(core.Kernel(manifest, blobs.__getitem__), all_read=all_read)


def _mapping(name: str, given: object) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise BadInputError(f"{name} takes a dict by name, not a {type(given).__name__}.")
    return given or {}


def _files(name: str, given: object) -> dict[str, str]:
    files = _mapping(name, given)
    if stray := [buffer for buffer, file in files.items() if not isinstance(file, str | PathLike)]:
        raise BadInputError(f"{name} takes the path of a .npy file for {stray[0]}.")
    return {buffer: fspath(file) for buffer, file in files.items()}


def _launch(grid: int | Sequence[int] | None, args: Mapping[str, float] | None) -> dict[str, Any]:
    return {"grid": (grid,) if isinstance(grid, int) else grid, "scalars": args or {}}
