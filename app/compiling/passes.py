"""The IR after each compiler pass. A recompile is replayed to collect them when they are first asked for."""

from dataclasses import replace
from typing import Literal, TypeAlias, get_args

from app.compiling.building import built_of, run_job
from app.compiling.recipe import prepare, recipe_for
from app.compiling.recorded import vetted_options
from app.compiling.request import CompileRequest, options_in
from app.compiling.toolchains import find_toolchain
from app.core.blobs import Digest, digest_of
from app.core.cache import Derived
from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Origin, PassSnapshot, Record, Stage
from app.core.progress import Progress
from app.core.settings import Settings
from app.ingest.passlog import split_pass_log


class _Collected(Record):
    passes: tuple[PassSnapshot, ...]


_PASSES = Derived("passes", _Collected)
_SNAPSHOTS = Derived("pass-snapshot", str)
_LAST_HEADER = "\n// -----// IR Dump Before End (end) ('builtin.module' operation) //----- //\n"
Start: TypeAlias = Literal["source", "ttir", "glir", "ttgir"]
_STARTS: tuple[Start, ...] = get_args(Start)


def replay_stage(kernel: Kernel) -> Start | None:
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
    if origin is None or stage is None or with_passes(kernel):
        return
    log = _replay(kernel, origin, stage, "llir", settings, progress)
    saved: set[Digest] = set()

    def put(content: bytes) -> Digest:
        if (digest := digest_of(content)) not in saved:
            _SNAPSHOTS.save(kernel.cache, digest, content.decode())
            saved.add(digest)
        return digest

    passes = max(split_pass_log(log, put), key=len, default=())
    _PASSES.save(kernel.cache, _key(kernel), _Collected(passes=passes))


def passes_between(
    kernel: Kernel, start: Start, until: Stage, settings: Settings, progress: Progress
) -> tuple[tuple[PassSnapshot, ...], dict[Digest, bytes]]:
    """The passes that make one stage of a recompiled kernel from another, and their texts."""
    assert kernel.manifest.origin
    log = _replay(kernel, kernel.manifest.origin, start, until, settings, progress)
    if until in MLIR_STAGES:  # the log has the IR before each pass, and so lacks the work of the last
        log += _LAST_HEADER + kernel.text(until)
    texts: dict[Digest, bytes] = {}

    def put(content: bytes) -> Digest:
        texts[digest := digest_of(content)] = content
        return digest

    return max(split_pass_log(log, put), key=len, default=()), texts


def _replay(
    kernel: Kernel, origin: Origin, stage: Start, until: Stage, settings: Settings, progress: Progress
) -> str:
    toolchain = find_toolchain(origin.toolchain, settings)
    recipe = recipe_for(kernel, CompileRequest(), stage, kernel.text(stage), edited=False)
    recipe = replace(recipe, options=options_in(origin.options) | vetted_options(origin.options))
    job = recipe.job(prepare(recipe, toolchain).compiled, until=until, dump_passes=True)
    transcript = run_job(toolchain, job, settings, progress)
    if not any(each.severity == "error" for each in kernel.manifest.diagnostics):
        built_of(transcript, recipe)  # what a failed compile left has the passes up to the failure
    return transcript.log


def _key(kernel: Kernel) -> str:
    return f"{kernel.key}/{replay_stage(kernel)}"
