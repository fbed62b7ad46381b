"""A kernel and a request in, a new kernel out."""

from app.compiling.building import build
from app.compiling.diagnostics import CompileError
from app.compiling.old_ops import UpgradeError
from app.compiling.python_recipe import python_recipe
from app.compiling.recipe import (
    Recipe,
    named_toolchain,
    prepare,
    recipe_for,
    release_of,
    stage_for,
    toolchains_for,
)
from app.compiling.request import CompileRequest
from app.compiling.results import kernel_of
from app.compiling.toolchains import Toolchain, command_to_get
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import Diagnostic
from app.core.progress import Progress
from app.core.settings import Settings


def recipe_and_toolchains(
    kernel: Kernel, request: CompileRequest, settings: Settings
) -> tuple[Recipe, list[Toolchain]]:
    """Checks the request without running anything. The toolchains are to be tried in their order."""
    stage = stage_for(kernel, request)
    if stage == "python":
        recipe = python_recipe(kernel, request)
    else:
        if request.signature or request.constexprs or request.function or request.file is not None:
            raise BadInputError("`signature`, `constexprs`, `function` and `file` need `stage` to be python.")
        if request.text is None and not kernel.has(stage):
            raise BadInputError(f"This kernel has no {stage} stage. It has: {', '.join(kernel.stages)}.")
        own = kernel.text(stage) if kernel.has(stage) else None
        text = own or "" if request.text is None else request.text
        recipe = recipe_for(kernel, request, stage, text, edited=text != own)
    if request.toolchain:
        return recipe, [named_toolchain(request.toolchain, recipe.target, settings)]
    toolchains = toolchains_for(kernel, release_of(kernel, recipe), recipe.target, settings)
    # When an edit fails to compile, the cause is the edit and not the choice of release.
    return recipe, toolchains[:1] if recipe.edited or recipe.python else toolchains


def compile_kernel(kernel: Kernel, request: CompileRequest, settings: Settings, progress: Progress) -> Kernel:
    """The new kernel's `read_blob` serves its texts. Raises CompileError, with diagnostics, on failure."""
    recipe, toolchains = recipe_and_toolchains(kernel, request, settings)
    errors = []
    for toolchain in toolchains:
        try:
            return _compile_with(kernel, recipe, toolchain, not request.toolchain, settings, progress)
        except CompileError as error:
            progress.log(error.log)
            errors.append(error)
            if error.over_limit:
                break
    raise errors[0]


def _compile_with(
    kernel: Kernel,
    recipe: Recipe,
    toolchain: Toolchain,
    by_default: bool,
    settings: Settings,
    progress: Progress,
) -> Kernel:
    release = release_of(kernel, recipe)
    is_own = release.includes(toolchain.release)
    command = command_to_get(release, kernel.manifest.triton_version)
    mismatch = f"This kernel is from Triton {release}, and the toolchain is {toolchain.version}."
    advice = f"{mismatch} To get its own release, run: {command}" if by_default else mismatch
    try:
        prepared, built = build(
            recipe, prepare(recipe, toolchain), toolchain, kernel.cache, settings, progress
        )
    except UpgradeError as error:
        diagnostic = Diagnostic(message=str(error), stage=recipe.stage, line=error.line)
        other_start = " Or compile from TTIR." if recipe.stage == "ttgir" and kernel.has("ttir") else ""
        raise CompileError(f"{error}{other_start} {advice}", (diagnostic,)) from None
    except CompileError as error:
        if is_own or recipe.edited or error.over_limit:
            raise
        raise CompileError(f"{str(error).rstrip('.')}. {advice}", error.diagnostics, error.log) from None
    progress.log(built.log)
    return kernel_of(
        kernel, recipe, prepared, toolchain, built, [advice] if by_default and not is_own else []
    )
