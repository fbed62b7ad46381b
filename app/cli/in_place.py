"""Which file of a folder was edited in place, as far as compiling its stages again shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from app.compiling import CompileRequest, compile_kernel
from app.compiling.disagreement import first_difference
from app.compiling.toolchains import Toolchain, list_toolchains, matching
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.core.progress import Progress
from app.core.settings import Settings

# Such as .maxnreg. The others are debug records, which hold paths.
_DIRECTIVE = re.compile(r"(?m)^[ \t]*\.(?!(?:loc|file|b\d+|byte|short|long|quad|asci[iz])\b)\w[^/;\n]*")


def own_toolchains(kernel: Kernel, settings: Settings) -> list[Toolchain]:
    return matching(kernel.release, kernel.manifest.triton_version, list_toolchains(settings))


@dataclass
class Folder:
    """It may fit several releases, so a difference counts only beside another step that agrees."""

    kernel: Kernel
    settings: Settings
    progress: Progress
    _made: dict[tuple[Stage, str], Kernel | None] = field(default_factory=dict)

    @property
    def _code(self) -> Stage:
        return "amdgcn" if self.kernel.has("amdgcn") else "ptx"

    def _rebuilt(self, start: Stage, toolchain: Toolchain) -> Kernel | None:
        if (key := (start, toolchain.name)) not in self._made:
            request = CompileRequest.model_validate({"stage": start, "toolchain": toolchain.name})
            try:
                self._made[key] = compile_kernel(self.kernel, request, self.settings, self.progress)
            except BadInputError:
                self._made[key] = None
        return self._made[key]

    def _gives(self, start: Stage, stage: Stage, toolchain: Toolchain) -> bool:
        made = self._rebuilt(start, toolchain) if self.kernel.has(stage) else None
        return bool(made and made.has(stage) and not first_difference(self.kernel, {stage: made.text(stage)}))

    def _gives_the_very_code(self, start: Stage, toolchain: Toolchain) -> bool:
        if not (self._gives(start, self._code, toolchain) and (made := self._rebuilt(start, toolchain))):
            return False
        ours, theirs = ("".join(_DIRECTIVE.findall(each.text(self._code))) for each in (self.kernel, made))
        return ours.split() == theirs.split()

    def is_unchanged(self, stage: Stage) -> bool:
        """True only where overriding this stage would give the code that the program has anyway."""
        starts: tuple[Stage, ...] = ("ttgir", "llir") if stage == self._code else (stage,)
        toolchains = own_toolchains(self.kernel, self.settings)
        return any(self._gives_the_very_code(start, each) for each in toolchains for start in starts)

    def edited(self) -> list[Stage]:
        """Earliest first. Empty also where nothing can be told."""
        found: list[Stage] = []
        is_whole = all(map(self.kernel.has, ("ttgir", "llir", self._code)))
        for toolchain in own_toolchains(self.kernel, self.settings) if is_whole else ():
            if self._gives("ttgir", self._code, toolchain):
                return list(self._edited_by(toolchain))
            if not found or self._gives("ttgir", "llir", toolchain):
                found = list(self._edited_by(toolchain))
        return found

    def _edited_by(self, toolchain: Toolchain) -> Iterator[Stage]:
        def gives(start: Stage, stage: Stage) -> bool:
            return self._gives(start, stage, toolchain)

        kernel, code = self.kernel, self._code
        is_ttgir_own = gives("ttgir", "llir") or gives("ttgir", code)
        if kernel.has("ttir") and not gives("ttir", "ttgir"):
            if kernel.has("source"):
                if not gives("source", "ttir") and (gives("source", "ttgir") or gives("source", "llir")):
                    yield "ttir"
            elif is_ttgir_own and not gives("ttir", code) and self._tells_its_options():
                yield "ttir"
        if not is_ttgir_own:
            if gives("ttir", "llir") or (kernel.cubin_fits_ptx and gives("llir", code)):
                yield "ttgir"
        elif not gives("ttgir", "llir"):
            if not self._gives_the_very_code("llir", toolchain):  # a sibling release's may differ harmlessly
                yield "llir"
        elif not gives("ttgir", code):
            yield code

    def _tells_its_options(self) -> bool:
        """A dump does not tell num_stages, which matters only to loops."""
        has_loop = any(op.kind in ("scf.for", "scf.while") for op in self.kernel.mlir("ttir").walk())
        return "num_stages" in self.kernel.manifest.metadata or not has_loop
