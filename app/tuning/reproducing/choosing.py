"""Which reproducer a kernel gets: of a failed compile, or of a launch from its Python, its IR or its PTX."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from app.compiling import CompileError, CompileRequest, compile_kernel
from app.compiling.disagreement import first_difference
from app.compiling.recompile import recipe_and_toolchains
from app.compiling.sandbox import sandbox_command
from app.compiling.toolchains import Toolchain, command_to_get, list_toolchains, matching
from app.core.errors import BadInputError, UnavailableError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.core.own_metadata import edited_stage
from app.core.progress import Progress
from app.core.settings import Settings
from app.running.inputs import ReadInput
from app.running.programs import ample_shared_bytes, known_shared_bytes
from app.running.results import RunOptions
from app.running.runner import Subject, plan_run
from app.tuning.bundle import Files
from app.tuning.reproducing import launches
from app.tuning.reproducing.arguments import Arguments, arguments_of
from app.tuning.reproducing.crashes import crash_reproducer
from app.tuning.reproducing.launches import Start
from app.tuning.reproducing.python_file import python_file
from app.tuning.reproducing.scripts import Reproducer
from parsers.release import Quirk

_SHARED_ON_EVERY_GPU = 48 << 10
_MOST_RELEASES_TRIED = 3
_AFTER_MLIR: tuple[Stage, ...] = ("llir", "ptx", "amdgcn")


class ReproduceRequest(RunOptions):
    compile: CompileRequest | None = Field(
        None, description="A compile to do first. If it fails, the reproducer shows that failure"
    )
    stage: Literal["python", "ttir", "ttgir", "ptx"] | None = Field(
        None, description="What the script compiles. By default the Python, if it gives this very build"
    )
    shrink_seconds: Annotated[float, Field(ge=0, le=3600)] = 60


def _has_python(kernel: Kernel) -> bool:
    return bool(kernel.manifest.sources and kernel.manifest.sources[0].digest)


def _latest_ir(kernel: Kernel) -> Stage | None:
    return "ttgir" if kernel.has("ttgir") else "ttir" if kernel.has("ttir") else None


class _CompileFailedError(Exception):
    def __init__(self, kernel: Kernel, request: CompileRequest, error: CompileError) -> None:
        self.kernel, self.request, self.error = kernel, request, error


@dataclass
class _Chooser:
    request: ReproduceRequest
    settings: Settings
    progress: Progress
    notes: list[str] = field(default_factory=list)

    def compiled(self, kernel: Kernel, request: CompileRequest) -> Kernel:
        try:
            return compile_kernel(kernel, request, self.settings, self.progress)
        except CompileError as error:
            raise _CompileFailedError(kernel, request, error) from None

    def own_toolchains(self, kernel: Kernel) -> list[Toolchain]:
        own = matching(kernel.release, kernel.manifest.triton_version, list_toolchains(self.settings))
        return [each for each in own if each.release >= kernel.target.first_release]

    def build(self, kernel: Kernel) -> Kernel:
        """The kernel as a script can compile it."""
        if self.request.compile:
            kernel = self.compiled(kernel, self.request.compile)
            self.notes += [*kernel.manifest.warnings, *kernel.manifest.notices]
        stage = _latest_ir(kernel)
        if Quirk.TRITON_2_SYNTAX.holds(kernel.release.oldest) and stage and self.request.stage != "ptx":
            newer = [t for t in list_toolchains(self.settings) if not Quirk.TRITON_2_SYNTAX.holds(t.release)]
            if not newer:
                raise UnavailableError("A script needs Triton 3.0 or later, and there is none here.")
            start = {"stage": self.request.stage or stage, "toolchain": newer[0].name}
            upgraded = self.compiled(kernel, CompileRequest.model_validate(start))
            if upgraded.manifest.origin and upgraded.manifest.origin.upgraded:
                self.notes.append(f"The IR is from Triton {kernel.release}, and was upgraded for the script.")
            return upgraded
        return kernel if stage or kernel.has("ptx") else self.compiled(kernel, CompileRequest())

    def late_edit(self, build: Kernel, stage: Stage) -> Stage | None:
        """Compiles what the script would. Gives a later stage that was edited, and so must go along."""
        edited = edited_stage(build.manifest.metadata)
        if late := next((each for each in _AFTER_MLIR if each == edited and build.has(each)), None):
            return late
        if not self.own_toolchains(build):
            command = command_to_get(build.release, build.manifest.triton_version)
            self.notes.append(
                f"It was not compiled, as Triton {build.release} is not here. To get it: {command}"
            )
        else:
            rebuilt = self.compiled(build, CompileRequest.model_validate({"stage": stage}))
            found = first_difference(build, {each: rebuilt.text(each) for each in rebuilt.manifest.stages})
            if found and build.cubin_fits_ptx:
                self.notes.append(
                    f"With Triton {rebuilt.manifest.triton_version} the {stage} gives another {found[0]} "
                    f"than the dump's ({found[1]}). For the dump's very code, choose the stage ptx."
                )
        return None if build.cubin_fits_ptx else "ptx"

    def from_python(self, build: Kernel, arguments: Arguments) -> Start:
        toolchains, is_asked = self.own_toolchains(build), self.request.stage == "python"
        if not _has_python(build):
            raise BadInputError("Its file is not at hand.")
        if not toolchains:
            raise BadInputError(f"To check it takes Triton {build.release}, which is not here.")
        is_asked = is_asked or bool(self.request.compile and self.request.compile.stage == "python")
        if not is_asked and not all(sandbox_command(each, self.settings) for each in toolchains):
            raise BadInputError(
                "To check it runs it, and there is no sandbox. Choose the stage python for that."
            )
        problems = []
        for toolchain in toolchains[:_MOST_RELEASES_TRIED]:
            try:
                python = python_file(build, toolchain, self.settings, self.progress)
                return launches.from_python(python, toolchain.version, arguments)
            except BadInputError as problem:
                problems.append(problem)
        raise problems[0]

    def from_ptx(self, build: Kernel, arguments: Arguments) -> Start:
        shared = self.request.shared_bytes
        shared = known_shared_bytes(build, self.settings, self.progress) if shared is None else shared
        if shared is None:
            shared = ample_shared_bytes(build, _SHARED_ON_EVERY_GPU)
            self.notes.append(
                f"The size of its shared memory is not known. The script guesses {shared:,} bytes."
            )
        return launches.from_ptx(build, shared, arguments)

    def start(self, build: Kernel, arguments: Arguments, *, has_only_ttir: bool) -> Start:
        asked = self.request.stage
        stages: tuple[Stage, ...] = ("ttir", "ttgir", "ptx") if has_only_ttir else ("ttgir", "ttir", "ptx")
        stage = next((each for each in stages if asked in (None, "python", each) and build.has(each)), None)
        if stage is None:
            raise BadInputError(f"This kernel has no {asked} stage. It has: {', '.join(build.stages)}.")
        late = None if stage == "ptx" else self.late_edit(build, stage)
        if late and asked:
            self.notes.append(f"The edit to the {late} is left out.")
            late = None
        if asked == "python" or (_has_python(build) and not asked and not late):
            try:
                return self.from_python(build, arguments)
            except BadInputError as error:
                if asked:
                    raise BadInputError(f"The script cannot start from the Python. {error}") from None
                self.notes.append(f"The script does not start from the Python. {error}")
        if late and build.target.is_amd:
            raise BadInputError(f"Its {late} was edited, and Triton has no ir_override for AMD GPUs.")
        if stage == "ptx" or (late and Quirk.NO_IR_OVERRIDE.holds(build.release.oldest)):
            return self.from_ptx(build, arguments)
        return launches.from_ir(build, stage, late, arguments)


def reproducer_for(
    subject: Subject, request: ReproduceRequest, read_input: ReadInput, settings: Settings, progress: Progress
) -> tuple[Reproducer, Files]:
    chooser = _Chooser(request, settings, progress)
    try:
        build = chooser.build(subject.kernel)
        if not build.binary() and (stage := _latest_ir(build)):
            chooser.late_edit(build, stage)  # a compile that fails needs no launch plan
        is_same = build is subject.kernel or not _latest_ir(build)
        [planned] = plan_run(subject if is_same else Subject(build, build), None, request, read_input)
        arguments = arguments_of(planned, read_input)
        start = chooser.start(build, arguments, has_only_ttir=_latest_ir(subject.kernel) == "ttir")
    except _CompileFailedError as failed:
        if Quirk.TRITON_2_SYNTAX.holds(failed.kernel.release.newest):
            failed.error.explain("With its own release as the toolchain, the stage ptx gives a script too.")
        recipe, (toolchain, *_) = recipe_and_toolchains(failed.kernel, failed.request, settings)
        return crash_reproducer(failed.error, recipe, toolchain, request.shrink_seconds, settings, progress)
    if any(each.severity == "error" for each in subject.kernel.manifest.diagnostics):
        chooser.notes.append(
            "It came with a compiler error that was not met again. Try its release and options."
        )
    return launches.launch_reproducer(build, start, planned, arguments, list(dict.fromkeys(chooser.notes)))
