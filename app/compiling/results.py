"""What a worker built becomes an ordinary kernel that knows how it was made."""

from contextlib import suppress
from typing import Any

from app.compiling.building import Built
from app.compiling.parameters import FIRST_CONFIG, guessed_parameters
from app.compiling.recipe import Prepared, Recipe, default_target, inherited_options
from app.compiling.recorded import ASSEMBLER_SETTINGS, left_out
from app.compiling.request import START_STAGES
from app.compiling.toolchains import Toolchain
from app.core.blobs import Digest, digest_of
from app.core.exact_links import EXACT_LINKS
from app.core.kernel import Kernel
from app.core.manifest import STAGES, Manifest, Origin, Source, Specialization, Stage
from app.core.own_metadata import OWN_KEY, edited_stage
from app.ingest.sources import MISSING, Expected
from parsers.quick.facts import dot_shape, facts_of, tile_shapes, whole_number

_AFTER_MLIR = ("llir", "ptx", "amdgcn")
_TILED: tuple[Stage, ...] = ("ttir", "ttgir")
# These hold paths of the machine that compiled, or describe the parent's build.
_NOT_KEPT = ("extern_libs", "ir_override", "hash", "ctime", "ids_of_folded_args")


class _Blobs:
    def __init__(self, parent: Kernel) -> None:
        self._new: dict[Digest, bytes] = {}
        self._inherited = parent.read_blob

    def put(self, content: str | bytes) -> Digest:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        digest = digest_of(data)
        self._new[digest] = data
        return digest

    def read(self, digest: Digest) -> bytes:
        return self._new[digest] if digest in self._new else self._inherited(digest)


def kernel_of(
    parent: Kernel, recipe: Recipe, prepared: Prepared, toolchain: Toolchain, built: Built, notices: list[str]
) -> Kernel:
    blobs, before = _Blobs(parent), parent.manifest
    made = dict(built.stages) if recipe.stage == "python" else {recipe.stage: prepared.shown, **built.stages}
    kept = _earlier_stages(parent, recipe, prepared, toolchain)
    held = kept | {stage: blobs.put(made[stage]) for stage in STAGES if stage in made}
    stages = {stage: held[stage] for stage in STAGES if stage in held}

    def text(stage: Stage) -> str:
        return made[stage] if stage in made else parent.text(stage)

    final = list(stages)[-1]
    facts = facts_of(final, text(final))
    name = facts.name or recipe.name
    metadata = _metadata(parent, recipe, toolchain, built) | {"name": name}
    constants = recipe.python["constants"] if recipe.python else before.constants
    warnings = recipe.warnings | built.doubts | _guesses(metadata)
    own: dict[str, object] = {"constants": constants, "warnings": warnings}
    metadata[OWN_KEY] = own
    is_edit = recipe.edited or (recipe.stage == "ptx" and not parent.cubin_fits_ptx)  # made in the folder
    edited = recipe.stage if is_edit else edited_stage(before.metadata)
    if edited in STAGES and any(STAGES.index(stage) < STAGES.index(edited) for stage in kept):
        own["edited"] = {"stage": edited}
    tiled = next((stage for stage in _TILED if stage in made), None)
    if recipe.edited and kept:
        notices = [*notices, f"The edit was made in {recipe.stage}. The stages before it are the parent's."]
    binary = built.binary()
    manifest = Manifest(
        name=name,
        path=before.path,
        target=facts.target or recipe.target.name,
        triton_version=before.triton_version if recipe.stage in _AFTER_MLIR else toolchain.version,
        num_warps=facts.num_warps or whole_number(metadata.get("num_warps")),
        num_stages=whole_number(metadata.get("num_stages")),
        tile_shapes=tile_shapes(text(tiled)) if tiled else before.tile_shapes,
        dot_shape=dot_shape(text(tiled)) if tiled else before.dot_shape,
        constants=constants,
        specialization=_specialization(before, recipe),
        stages=stages,
        binary=blobs.put(binary) if binary else None,
        metadata=metadata,
        sources=_sources(parent, recipe, built, Expected.read(name, stages, text).files, blobs),
        launches=recipe.launches,
        diagnostics=tuple(built.warnings),
        origin=Origin(
            stage=recipe.stage,
            toolchain=toolchain.name,
            edited=recipe.edited,
            upgraded=prepared.upgraded,
            options={name: value for name, value in recipe.options.items() if name in built.known_options},
            changes=tuple(_changes(parent, recipe, prepared, toolchain)),
        ),
        warnings=tuple(warnings.values()),
        notices=(
            *notices,
            *recipe.notices,
            *_from_config(recipe),
            *built.notices,
            *_left_out(parent, recipe, built),
            *_unused_options(recipe, toolchain, built),
            *_assumed_stages(parent, recipe, built),
        ),
    )
    return Kernel(manifest, blobs.read, parent.cache)


def _specialization(before: Manifest, recipe: Recipe) -> Specialization | None:
    """After a compile from Python, the metadata has the types and values."""
    if recipe.python and before.specialization:
        return Specialization(function=recipe.python["function"], globals=recipe.python["globals"])
    return before.specialization


def _earlier_stages(
    parent: Kernel, recipe: Recipe, prepared: Prepared, toolchain: Toolchain
) -> dict[Stage, Digest]:
    """The parent's stages before the start, unless they would mix two releases or GPUs in one kernel."""
    if recipe.stage not in _AFTER_MLIR and (
        prepared.upgraded or prepared.changes or not parent.release.includes(toolchain.release)
    ):
        return {}
    earlier = START_STAGES[: START_STAGES.index(recipe.stage)]
    return {stage: digest for stage, digest in parent.manifest.stages.items() if stage in earlier}


def _metadata(parent: Kernel, recipe: Recipe, toolchain: Toolchain, built: Built) -> dict[str, Any]:
    before = parent.manifest.metadata
    if recipe.stage in _AFTER_MLIR:  # too late to learn the shared memory, or the scratch space
        exact = EXACT_LINKS.load(parent.cache, parent.key)
        shared = {"shared": exact.shared_bytes} if exact and exact.shared_bytes is not None else {}
        anew = ("target", "arch", "base_arch", "ptx_options", *["ptx_version"] * (recipe.stage == "llir"))
        rest = {name: value for name, value in before.items() if name not in anew}
        metadata = shared | rest | recipe.changed_options
        metadata |= {name: built.metadata[name] for name in anew if name in built.metadata}
    else:
        metadata = built.metadata | {"triton_version": toolchain.version}
        metadata |= {name: before[name] for name in recipe.environment}
        if recipe.stage == "ttgir" and "num_stages" not in recipe.options:
            metadata.pop("num_stages", None)  # Triton's default, which played no part
    if "ptx_options" not in recipe.options:
        metadata.pop("ptx_options", None)
    if recipe.python:
        kept = ("function", "signature", "constexprs", *["guessed"] * bool(recipe.python["guessed"]))
        metadata["python"] = {name: recipe.python[name] for name in kept}
    elif "python" in before:
        metadata["python"] = before["python"]
    return {name: value for name, value in metadata.items() if name not in _NOT_KEPT}


def _sources(
    parent: Kernel, recipe: Recipe, built: Built, named: list[str], blobs: _Blobs
) -> tuple[Source, ...]:
    known = {source.path: source for source in parent.manifest.sources}
    texts = dict(built.library_sources)
    if recipe.python:
        texts |= {recipe.python["file"]: recipe.python["text"], **recipe.python["modules"]}
        # A file stays attached though no op comes from it: the next compile imports it again.
        # It keeps its id too, under which the editor has its draft.
        last = max((at for at, path in enumerate(known) if path in recipe.python["modules"]), default=0)
        named = list(dict.fromkeys([recipe.python["file"], *list(known)[: last + 1], *named]))
    known |= {path: Source(path=path, digest=blobs.put(text)) for path, text in texts.items()}
    return tuple(known.get(path) or Source(path=path, problem=MISSING) for path in named)


def _changes(parent: Kernel, recipe: Recipe, prepared: Prepared, toolchain: Toolchain) -> list[str]:
    changes = [f"{recipe.stage} edited"] if recipe.edited and parent.stages else []
    if prepared.upgraded:
        changes.append(f"{recipe.stage} upgraded for Triton {toolchain.version}")
    elif parent.stages and not parent.release.includes(toolchain.release):
        changes.append(f"compiled with Triton {toolchain.version}")
    if parent.manifest.target and recipe.target != default_target(parent):
        changes.append(f"target {parent.manifest.target} to {recipe.target}")
    before = inherited_options(parent, recipe.target)
    for name, value in recipe.changed_options.items():
        now = "none" if value is None else value
        changes.append(f"{name} {before[name]} to {now}" if name in before else f"{name} {now}")
    changes += prepared.changes
    changes += ["tensor descriptors to pointers"] * recipe.remakes_ttir
    # An option and the constexpr of its name change as one.
    return list(dict.fromkeys(changes + (recipe.python["changes"] if recipe.python else [])))


def _guesses(metadata: dict[str, Any]) -> dict[str, str]:
    """They stay with a kernel through every later compile."""
    with suppress(KeyError, TypeError):  # a dump's metadata can hold anything
        given = metadata["python"]["signature"] | metadata["python"]["constexprs"]
        if guessed := ", ".join(f"{name}={given[name]}" for name in guessed_parameters(metadata)):
            text = f"Guessed: {guessed}. A real launch may build another kernel, with other findings."
            return {"the guesses": text}
    return {}


def _from_config(recipe: Recipe) -> list[str]:
    python = recipe.python or {}
    values = ", ".join(f"{name}={python['constexprs'][name]}" for name in python.get("configured", ()))
    return [f"From {FIRST_CONFIG}, which may not be the one that it picks: {values}."] if values else []


def _assumed_stages(parent: Kernel, recipe: Recipe, built: Built) -> list[str]:
    """Otherwise what Triton's default changes would pass for the effect of an edit or a release."""
    if "num_stages" in recipe.options or START_STAGES.index(recipe.stage) > START_STAGES.index("ttir"):
        return []
    if not parent.has("ttgir") or "scf.for" not in parent.text("ttgir") or "num_stages" not in built.metadata:
        return []
    return [
        f"The dump does not state num_stages, so this has Triton's default, {built.metadata['num_stages']}. "
        "To keep the dump's pipeline, set that option or compile from ttgir."
    ]


def _left_out(parent: Kernel, recipe: Recipe, built: Built) -> list[str]:
    recorded = parent.manifest.metadata
    if recipe.stage in ("ptx", "amdgcn"):  # all else has had its effect
        recorded = {name: recorded[name] for name in ASSEMBLER_SETTINGS if name in recorded}
    results = built.metadata.keys() - built.known_options
    applied = {
        *results,
        *recipe.environment,
        *recipe.changed_options,
        *(recipe.options.keys() & built.known_options),
    }
    names = "; ".join(left_out(recorded, applied)[:20])
    return [f"The dump was built with settings that this compile leaves out: {names}."] if names else []


def _unused_options(recipe: Recipe, toolchain: Toolchain, built: Built) -> list[str]:
    unused = ", ".join(name for name in recipe.changed_options if name not in built.known_options)
    return [f"Triton {toolchain.version} has no option {unused} for {recipe.target}."] if unused else []
