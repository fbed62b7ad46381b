"""Machine code for the attached GPU: the dump's own, else its PTX assembled, else a recompile."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from app.compiling import CompileRequest, compile_kernel
from app.compiling.recorded import ASSEMBLER_SETTINGS
from app.core import nvidia_tools
from app.core.errors import UnavailableError, UserError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from parsers.elf import ElfError, binary_kind, read_cubin
from parsers.targets import parse_target


@dataclass(frozen=True)
class MachineCode:
    cubin: bytes
    build: Kernel  # whose PTX and metadata describe it
    source: Literal["cubin", "ptx", "recompiled"]
    description: str


def unrunnable(kernel: Kernel) -> str | None:
    """Why no NVIDIA GPU can run this kernel."""
    if kernel.target.is_amd:
        return (
            f"This kernel was built for {kernel.target or 'an AMD GPU'}, and runs need an NVIDIA GPU. "
            "Compile it for an NVIDIA target, and run that."
        )
    return None


def assembler_target(written_for: str | None, gpu: str) -> str | None:
    """What to ask ptxas for. Plain PTX suits every later GPU."""
    own, available = parse_target(written_for), parse_target(gpu)
    if own.suffix:
        return written_for if own.runs_on(available) else None
    return gpu if 0 < own.capability <= available.capability else None


def _own_cubin(kernel: Kernel, gpu: str) -> bytes | None:
    cubin = kernel.binary()
    try:
        built_for = read_cubin(cubin).arch if cubin and binary_kind(cubin) == "cubin" else None
    except ElfError:
        return None
    return cubin if built_for and parse_target(built_for).runs_on(parse_target(gpu)) else None


def machine_code(kernel: Kernel, gpu: str, settings: Settings, progress: Progress) -> MachineCode:
    if reason := unrunnable(kernel):
        raise UnavailableError(reason)
    if cubin := _own_cubin(kernel, gpu):
        return MachineCode(
            cubin, kernel, "cubin", f"The kernel's own cubin, for {kernel.manifest.target or gpu}."
        )
    problems = []
    for attempt in _Builder(gpu, settings, progress).attempts(kernel):
        try:
            return attempt()
        except UserError as error:
            progress.log(f"{error}\n")
            problems.append(str(error))
    reason = problems[-1] if problems else f"It has only PTX for {kernel.manifest.target}."
    raise UnavailableError(f"This kernel cannot be built for this GPU ({gpu}). {reason}")


@dataclass(frozen=True)
class _Builder:
    gpu: str
    settings: Settings
    progress: Progress

    def attempts(self, kernel: Kernel) -> Iterator[Callable[[], MachineCode]]:
        if kernel.has("ptx") and assembler_target(kernel.ptx().target, self.gpu):
            description = f"Its PTX for {kernel.ptx().target}, assembled by ptxas for {self.gpu}."
            if parse_target(kernel.ptx().target).name != parse_target(self.gpu).name:
                description += " It keeps the instructions that Triton chose for the older GPU."
            yield lambda: MachineCode(self._assemble(kernel), kernel, "ptx", description)
        origin = kernel.manifest.origin
        edited_late = (
            origin and origin.edited and origin.stage in ("llir", "ptx")
        )  # a recompile would undo it
        if any(map(kernel.has, ("ttir", "ttgir", "glir"))) and not edited_late:
            yield lambda: self._recompile(kernel, self.gpu)
            if kernel.target.capability < parse_target(self.gpu).capability:
                yield lambda: self._recompile(kernel, None)  # layouts that only an older target has

    def _assemble(self, kernel: Kernel) -> bytes:
        self.progress.step(f"Assembling the PTX for {self.gpu}")
        target = assembler_target(kernel.ptx().target, self.gpu)
        if target is None:
            raise UnavailableError(f"PTX for {kernel.ptx().target} does not run on {self.gpu}.")
        if not any(map(kernel.manifest.metadata.get, ASSEMBLER_SETTINGS)):
            with suppress(UnavailableError):
                return nvidia_tools.assemble(kernel.text("ptx"), target, self.settings.compile_seconds).cubin
        # The compiler passes those on, and lowers a PTX version that is too new for its ptxas.
        request = CompileRequest(stage="ptx", target=self.gpu)
        return compile_kernel(kernel, request, self.settings, self.progress).binary() or b""

    def _recompile(self, kernel: Kernel, target: str | None) -> MachineCode:
        self.progress.step(f"Compiling for {target or 'its own target'}")
        build = compile_kernel(kernel, CompileRequest(target=target), self.settings, self.progress)
        origin, cubin = build.manifest.origin, _own_cubin(build, self.gpu)
        start = f" from its {'upgraded ' * origin.upgraded}{origin.stage.upper()}" if origin else ""
        finish = "" if cubin else f", then assembled for {self.gpu}"
        description = (
            f"Recompiled{start} by Triton {build.manifest.triton_version} for {build.manifest.target}"
        )
        told = " ".join([f"{description}{finish}.", *build.manifest.notices])
        return MachineCode(cubin or self._assemble(build), build, "recompiled", told)
