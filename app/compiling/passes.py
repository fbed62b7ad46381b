"""The IR after each compiler pass. A recompile is replayed to collect them when they are first asked for."""

from dataclasses import replace

from app.compiling.building import built_of, run_job
from app.compiling.recipe import prepare, recipe_for
from app.compiling.recorded import vetted_options
from app.compiling.request import CompileRequest, StartStage, options_in
from app.compiling.toolchains import find_toolchain
from app.core.blobs import Digest, digest_of
from app.core.cache import Derived
from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import PassSnapshot, Record
from app.core.progress import Progress
from app.core.settings import Settings
from app.ingest.passlog import split_pass_log


class _Collected(Record):
    passes: tuple[PassSnapshot, ...]


_PASSES = Derived("passes", _Collected)
_SNAPSHOTS = Derived("pass-snapshot", str)
_STARTS: tuple[StartStage, ...] = ("source", "ttir", "glir", "ttgir")


def replay_stage(kernel: Kernel) -> StartStage | None:
    """Where a replay would start. Never in Python: that runs only when the user asks for it."""
    origin = kernel.manifest.origin
    if origin is None:
        return None
    return next((each for each in _STARTS if origin.stage in (each, "python") and kernel.has(each)), None)


def with_passes(kernel: Kernel) -> Kernel | None:
    """The kernel with its `manifest.passes`, or None if they are yet to be collected."""
    if kernel.manifest.passes or replay_stage(kernel) is None:
        return kernel
    collected = _PASSES.load(kernel.cache, _key(kernel))
    if collected is None:
        return None
    own = kernel.manifest.digests()

    def read(digest: Digest) -> bytes:
        if digest in own:
            return kernel.read_blob(digest)
        if (text := _SNAPSHOTS.load(kernel.cache, digest)) is None:
            raise NotFoundError("This pass's IR has left the cache. Try again to have it collected anew.")
        return text.encode()

    manifest = kernel.manifest.model_copy(update={"passes": collected.passes})
    return kernel.memo("with passes", lambda: Kernel(manifest, read, kernel.cache))


def collect_passes(kernel: Kernel, settings: Settings, progress: Progress) -> None:
    origin, stage = kernel.manifest.origin, replay_stage(kernel)
    if origin is None or stage is None or stage == "python" or with_passes(kernel):
        return
    toolchain = find_toolchain(origin.toolchain, settings)
    recipe = recipe_for(kernel, CompileRequest(), stage, kernel.text(stage), edited=False)
    recipe = replace(recipe, options=options_in(origin.options) | vetted_options(origin.options))
    job = recipe.job(prepare(recipe, toolchain).compiled, until="llir", dump_passes=True)
    transcript = run_job(toolchain, job, settings, progress)
    if not any(each.severity == "error" for each in kernel.manifest.diagnostics):
        built_of(transcript, recipe)  # what a failed compile left has the passes up to the failure
    saved: set[Digest] = set()

    def put(content: bytes) -> Digest:
        if (digest := digest_of(content)) not in saved:
            _SNAPSHOTS.save(kernel.cache, digest, content.decode())
            saved.add(digest)
        return digest

    passes = max(split_pass_log(transcript.log, put), key=len, default=())
    _PASSES.save(kernel.cache, _key(kernel), _Collected(passes=passes))


def _key(kernel: Kernel) -> str:
    return f"{kernel.key}/{replay_stage(kernel)}"
