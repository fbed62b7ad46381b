"""What every release compiles: the Python, since all of them read it, or else the earliest IR."""

from collections.abc import Iterator, Mapping

from app.compiling import CompileRequest
from app.compiling.disagreement import first_difference
from app.compiling.python_recipe import python_recipe
from app.compiling.recipe import default_stage
from app.compiling.request import StartStage
from app.compiling.sandbox import sandbox_command
from app.compiling.toolchains import list_toolchains
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.settings import Settings
from app.tuning.bisecting.results import BisectRequest


def choose_start(kernel: Kernel, request: BisectRequest, settings: Settings) -> tuple[StartStage, str | None]:
    """With the reason, where it is not the Python."""
    origin, sources = kernel.manifest.origin, kernel.manifest.sources
    if request.start or not kernel.stages:
        return request.start or "python", None
    if origin and origin.edited and origin.stage != "python":
        return default_stage(kernel), "the kernel was edited there"
    if not (sources and sources[0].digest):
        return default_stage(kernel), "its Python file is missing"
    try:
        python_recipe(kernel, CompileRequest())
    except BadInputError as error:
        return default_stage(kernel), f"its Python cannot be used. {str(error).rstrip('.')}"
    if not any(sandbox_command(each, settings) for each in list_toolchains(settings)):
        return default_stage(kernel), "with no sandbox here, its Python runs only if you name that stage"
    return "python", None


def doubts(kernel: Kernel, builds: Mapping[str, Kernel]) -> Iterator[str]:
    """Signs that what was bisected is not the kernel that was given."""
    for name, build in builds.items():
        made = build.manifest
        yield from made.warnings
        is_own = made.triton_version == kernel.manifest.triton_version and build.target == kernel.target
        is_rebuilt = is_own and made.origin and made.origin.stage == "python" and build.has("ttir")
        if is_rebuilt and (found := first_difference(kernel, {"ttir": build.text("ttir")})):
            yield (
                f"With {name}, the Python does not give this kernel's own TTIR ({found[1]}). "
                "If the file has changed since, start from ttir."
            )
