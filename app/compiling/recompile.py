"""A kernel and a request in, a new kernel out."""

from contextlib import suppress
from dataclasses import dataclass, replace

from app.compiling.building import BuildError, Built, build
from app.compiling.consequences import constexprs_among, option_alone
from app.compiling.diagnostics import CompileError
from app.compiling.disagreement import first_difference
from app.compiling.old_ops import UpgradeError
from app.compiling.python_recipe import python_recipe
from app.compiling.recipe import (
    Recipe,
    default_target,
    named_toolchain,
    prepare,
    recipe_for,
    release_of,
    stage_for,
    toolchains_for,
)
from app.compiling.request import START_STAGES, CompileRequest, StartStage
from app.compiling.results import kernel_of
from app.compiling.retarget import had_descriptors, keeps_descriptors, retarget, stays_as_chosen, target_query
from app.compiling.sandbox import sandbox_command
from app.compiling.texts import LineError
from app.compiling.toolchains import Toolchain, command_to_get, list_toolchains
from app.core.agreement import disagreements
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Diagnostic, Stage
from app.core.progress import Progress
from app.core.settings import Settings


def _recipe_from(stage: StartStage, kernel: Kernel, request: CompileRequest) -> Recipe:
    if stage == "python":
        return python_recipe(kernel, request)
    if (
        request.signature
        or request.constexprs
        or request.function
        or request.texts
        or request.file is not None
    ):
        raise BadInputError(
            f"Types, constexprs, a function and files need the stage python, and not {stage}."
        )
    if request.text is None and not kernel.has(stage):
        raise BadInputError(f"This kernel has no {stage} stage. It has: {', '.join(kernel.stages)}.")
    own = kernel.text(stage) if kernel.has(stage) else None
    text = own or "" if request.text is None else request.text
    recipe = recipe_for(kernel, request, stage, text, edited=text != own)
    asked = request.options.stated() if request.options else {}
    alone = {name: option_alone(name) for name in constexprs_among(kernel, asked)}
    return replace(recipe, warnings=recipe.warnings | alone)


def recipe_and_toolchains(
    kernel: Kernel, request: CompileRequest, settings: Settings
) -> tuple[Recipe, list[Toolchain]]:
    """Checks the request without running anything. The toolchains are to be tried in their order."""
    recipe = _recipe_from(stage_for(kernel, request), kernel, request)
    if request.toolchain:
        return recipe, [named_toolchain(request.toolchain, recipe.target, settings)]
    toolchains = toolchains_for(kernel, release_of(kernel, recipe), recipe.target, list_toolchains(settings))
    # When an edit fails to compile, the cause is the edit and not the choice of release.
    return recipe, toolchains[:1] if recipe.edited or recipe.python else toolchains


def compile_kernel(kernel: Kernel, request: CompileRequest, settings: Settings, progress: Progress) -> Kernel:
    """The new kernel's `read_blob` serves its texts. Raises CompileError, with diagnostics, on failure."""
    compiler = _Compiler(kernel, request, settings, progress)
    recipe, toolchains = recipe_and_toolchains(kernel, request, settings)
    if request.stage is None and request.text is None:
        start = compiler.start_for_namesakes(recipe, toolchains[0])
        recipe = start or compiler.earlier_start(recipe, toolchains[0]) or recipe
    errors = []
    for toolchain in toolchains:
        try:
            return compiler.compile(recipe, toolchain)
        except CompileError as error:
            progress.log(error.log)
            errors.append(error)
            if error.over_limit:
                break
    raise errors[0]


def compile_until(
    last: Stage, kernel: Kernel, request: CompileRequest, settings: Settings, progress: Progress
) -> Kernel:
    """A kernel with no stage after `last`, which is quick to make."""
    recipe, (toolchain, *_) = recipe_and_toolchains(kernel, request, settings)
    prepared, built = build(
        recipe, prepare(recipe, toolchain), toolchain, kernel.cache, settings, progress, last
    )
    return kernel_of(kernel, recipe, prepared, toolchain, built, [])


@dataclass(frozen=True)
class _Compiler:
    kernel: Kernel
    request: CompileRequest
    settings: Settings
    progress: Progress

    def start_for_namesakes(self, recipe: Recipe, toolchain: Toolchain) -> Recipe | None:
        """An option with a constexpr of its name takes the Python, where alone that can change."""
        manifest, asked = self.kernel.manifest, self.request.options.stated() if self.request.options else {}
        if not (names := constexprs_among(self.kernel, asked)):
            return None
        is_from_python = manifest.origin.stage == "python" if manifest.origin else manifest.specialization
        is_safe = is_from_python and sandbox_command(toolchain, self.settings)
        if is_safe or self._python_gives_the_kernel(toolchain):
            return _recipe_from("python", self.kernel, self.request)
        raise BadInputError(
            f"{names[0]} is also a constexpr of this kernel, and a launch's keyword sets both. "
            "To change both, name the stage python, which runs its file. "
            f"To change only the option, name {recipe.stage}."
        )

    def earlier_start(self, recipe: Recipe, toolchain: Toolchain) -> Recipe | None:
        """For another GPU: a stage from before the choices that were made for the kernel's own."""
        kernel, own, origin = self.kernel, recipe.made_for, self.kernel.manifest.origin
        if not own or own == recipe.target or (origin and origin.stage not in ("python", "source")):
            return None
        moved = retarget(recipe.text, own, recipe.target, toolchain.package)
        described = had_descriptors(kernel) and keeps_descriptors(own) != keeps_descriptors(recipe.target)
        unsure = (
            moved.doubts
            or moved.obstacles
            or target_query(kernel)
            or (described and not kernel.has("source"))
        )
        if unsure and self._python_gives_the_kernel(toolchain):
            return _recipe_from("python", kernel, self.request)
        # Source IR has more ops that another release may lack, such as block pointers.
        differs = kernel.release.includes(toolchain.release) and (
            moved.changes or own.vendor != recipe.target.vendor
        )
        if recipe.stage != "ttir" or not kernel.has("source") or not (described or differs):
            return None
        is_edited = self._difference("source", toolchain, until="ttir")
        return None if is_edited else _recipe_from("source", kernel, self.request)

    def _python_gives_the_kernel(self, toolchain: Toolchain) -> bool:
        """Python that nobody asked to run is run only in the sandbox. Its parameters may be guesses."""
        if not sandbox_command(toolchain, self.settings) or not self.kernel.has("ttir"):
            return False
        try:
            rebuilt = self._rebuild("python", toolchain, until="ttir")
        except BadInputError:
            return False
        return first_difference(self.kernel, rebuilt.stages) is None

    def _rebuild(self, stage: StartStage, toolchain: Toolchain, until: str | None) -> Built:
        """The kernel compiled with nothing changed."""
        recipe = _recipe_from(stage, self.kernel, CompileRequest())
        prepared = prepare(recipe, toolchain)
        return build(recipe, prepared, toolchain, self.kernel.cache, self.settings, self.progress, until)[1]

    def _difference(
        self, stage: StartStage, toolchain: Toolchain, until: Stage | None, built: Built | None = None
    ) -> tuple[Stage, str] | None:
        """How a dump differs from what its `stage` gives. Only the release that made it can tell."""
        kernel = self.kernel
        if kernel.manifest.origin or until is None or not kernel.release.includes(toolchain.release):
            return None
        with suppress(BadInputError):
            return first_difference(kernel, (built or self._rebuild(stage, toolchain, until)).stages)
        return None

    def _discarded_edits(self, recipe: Recipe, toolchain: Toolchain, built: Built) -> list[str]:
        """A start that nobody chose must not drop an edit to a later stage in silence."""
        kernel = self.kernel
        if self.request.stage or self.request.text is not None:
            return []
        last = next((stage for stage in reversed(kernel.stages) if stage in START_STAGES), None)
        is_unchanged = recipe.target == default_target(kernel) and not recipe.changed_options
        until = None if last == recipe.stage else last
        if found := self._difference(recipe.stage, toolchain, until, built if is_unchanged else None):
            stage, how = found
            return [
                f"The stages may disagree: the dump's {stage} is not what its {recipe.stage} gives with "
                f"Triton {toolchain.version} ({how}). If it was edited, this compile lacks the edit. "
                f"To keep it, compile from {stage}."
            ]
        return [f"{each} This compile starts from {recipe.stage}." for each in disagreements(kernel)]

    def compile(self, recipe: Recipe, toolchain: Toolchain) -> Kernel:
        kernel, by_default = self.kernel, not self.request.toolchain
        release = release_of(kernel, recipe)
        is_own = release.includes(toolchain.release)
        command = command_to_get(release, kernel.manifest.triton_version)
        mismatch = f"This kernel is from Triton {release}, and the toolchain is {toolchain.version}."
        advice = f"{mismatch} To get its own release, run: {command}" if by_default else mismatch
        try:
            prepared = prepare(recipe, toolchain)
        except LineError as error:
            diagnostic = Diagnostic(message=str(error), stage=recipe.stage, line=error.line)
            failure = CompileError(str(error), (diagnostic,))
            if isinstance(error, UpgradeError):
                failure.explain(
                    *["Or compile from TTIR."] * (recipe.stage == "ttgir" and kernel.has("ttir")), advice
                )
            raise failure from None
        notices = [advice] * (by_default and not is_own)
        notices += [*prepared.doubts, *stays_as_chosen(kernel, recipe.stage, recipe.text, recipe.target)]
        try:
            prepared, built = build(recipe, prepared, toolchain, kernel.cache, self.settings, self.progress)
        except BuildError as error:
            if not error.over_limit:
                error.explain(*prepared.doubts, *[advice] * (not is_own and not recipe.edited))
            if error.built and error.built.stages:
                cause = Diagnostic(message=str(error), failing_pass=error.failing_pass)
                unfinished = error.built.model_copy(update={"warnings": [cause, *error.built.warnings]})
                error.partial = kernel_of(kernel, recipe, prepared, toolchain, unfinished, notices)
            raise
        self.progress.log(built.log)
        notices += self._discarded_edits(recipe, toolchain, built)
        return kernel_of(kernel, recipe, prepared, toolchain, built, notices)
