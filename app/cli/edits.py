"""Finds the edit that a path stands for, and the build that it was made from."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from app.cli.choosing import kernel_at
from app.cli.in_place import Folder, own_toolchains
from app.compiling import CompileError, CompileRequest, compile_kernel
from app.compiling.disagreement import first_difference
from app.compiling.toolchains import command_to_get
from app.core.blobs import digest_of
from app.core.errors import BadInputError, UserError
from app.core.kernel import Kernel
from app.core.manifest import STAGES, Stage
from app.core.own_metadata import OWN_KEY, edited_stage
from app.core.progress import Progress
from app.core.settings import Settings
from app.ingest.disk import ingest_paths
from app.ingest.local import kernels_of
from app.tuning.overriding import Edit
from app.tuning.overriding.edits import OVERRIDABLE

_TRITONS_OWN = (*STAGES, "cubin", "hsaco", "json")


def _with_stages(kernel: Kernel, stages: list[Stage], **fields: object) -> Kernel:
    held = {stage: digest for stage, digest in kernel.manifest.stages.items() if stage in stages}
    return Kernel(kernel.manifest.model_copy(update={"stages": held, **fields}), kernel.read_blob)


def _folder_of(path: Path, kernel: Kernel) -> str:
    inside = kernel.manifest.path.rpartition("/")[2]
    return inside or (path.resolve() if path.is_dir() else path.resolve().parent).name


def _beside(file: Path, name: str, settings: Settings) -> Kernel | None:
    """The build that the other files of its folder make up, where they are named as Triton names them."""
    others = [
        each
        for each in sorted(file.parent.iterdir())
        if each.suffix[1:] in _TRITONS_OWN and each.is_file() and not each.samefile(file)
    ]
    stems = {each.stem for each in others if each.stem == name or file.name.startswith(each.stem)}
    stem = name if name in stems else min(stems, key=len, default=None)
    with suppress(BadInputError):
        found = kernels_of(ingest_paths([each for each in others if each.stem == stem], settings))
        if len(found) > 1:
            raise UserError(f"The files beside {file.name} are not of one build. Name it with --original.")
        return (
            found[0]
            if found and (found[0].manifest.name == name or file.name.startswith(f"{stem}."))
            else None
        )
    return None


def _edited_stage(kernel: Kernel, original: Kernel | None, settings: Settings, progress: Progress) -> Stage:
    held = [each for each in OVERRIDABLE if kernel.has(each)]
    if len(held) == 1:
        return held[0]
    is_recompile = OWN_KEY in kernel.manifest.metadata
    found_stages = Folder(kernel, settings, progress).edited()
    if is_recompile or original:  # their TTIR need not be what the TTGIR was made from
        found_stages = [each for each in found_stages if each != "ttir"]
    if len(found_stages) > 1:
        raise BadInputError(f"Its {' and '.join(found_stages)} look edited. Name one file, or give --stage.")
    stage = next(iter(found_stages), None)
    stage = stage or next((each for each in held[1:] if each == edited_stage(kernel.manifest.metadata)), None)
    if not stage and original:
        found = first_difference(
            kernel, {each: original.text(each) for each in held[1:] if original.has(each)}
        )
        stage = found and found[0]
    if stage or (is_recompile and kernel.has("ttgir") and own_toolchains(kernel, settings)):
        return stage or "ttgir"
    if own_toolchains(kernel, settings):
        reason = "Compiling its stages again does not show one of them as edited"
    else:
        reason = f"To find the edited stage takes Triton {kernel.release}, which is not here"
    raise BadInputError(f"{reason}. Name the edited file itself, or give --stage.")


def edit_at(
    path: Path,
    original_path: Path | None,
    stage: str | None,
    wanted: str | None,
    settings: Settings,
    progress: Progress,
) -> Edit:
    try:
        kernel = kernel_at(path, wanted, settings)
    except BadInputError as error:
        # An edited file beside its original, or one with other warps, reads as a build of its own.
        raise BadInputError(str(error) + "\nOr name the edited file itself." * path.is_dir()) from None
    name, folder = kernel.manifest.name, _folder_of(path, kernel)
    if stage and not kernel.has(stage):
        raise BadInputError(f"This kernel has no {stage} stage. It has: {', '.join(kernel.stages)}.")
    original = None
    if original_path:
        original = kernel_at(original_path, wanted or (name if original_path.is_dir() else None), settings)
        folder = _folder_of(original_path, original)
    edited = next((each for each in STAGES if each == stage), None)
    edited = edited or _edited_stage(kernel, original, settings, progress)
    if original is None and len(kernel.manifest.stages) == 1 and path.is_file():
        original = _beside(path, name, settings)
    elif original is None:
        # A recompile's later stages come from the edit, and a dump's are still the program's.
        is_recompile = OWN_KEY in kernel.manifest.metadata
        own: list[Stage] = ["ttir"] if is_recompile else [each for each in STAGES if each != edited]
        original = _with_stages(kernel, own, **{"num_warps": None, "binary": None} if is_recompile else {})
        original = original if original.manifest.stages else None
    edit = Edit(kernel, edited, original, folder)
    return edit if original else replace(edit, folder="")


def in_place_check(edit: Edit, settings: Settings, progress: Progress) -> tuple[str, ...]:
    """For an edit whose original is the files beside it. Refuses one that is none, and warns if unsure."""
    original, stage = edit.original, edit.stage
    if original is None or OWN_KEY in original.manifest.metadata:
        return ()
    is_in_place, text = not original.has(stage), edit.text.encode()
    stages = {stage: digest_of(text)} | original.manifest.stages
    whole = Kernel(
        original.manifest.model_copy(update={"stages": stages}),
        lambda digest: text if is_in_place and digest == stages[stage] else original.read_blob(digest),
    )
    folder = Folder(whole, settings, progress)
    edited = folder.edited()
    others = " and ".join(each for each in edited if each != stage or not is_in_place)
    if is_in_place and folder.is_unchanged(stage):
        advice = (
            f"Name what looks edited beside it: the {others}."
            if others
            else "Edit it first. If its whole folder comes from an edit, give --original."
        )
        raise BadInputError(f"This {stage} is unchanged, or changed with no effect on the code. {advice}")
    risk = "If another file was edited, the override lacks that edit or never applies."
    if others:
        return (f"More looks edited beside it: the {others}. {risk} Give the unedited build as --original.",)
    if is_in_place and stage not in edited:
        return (f"Whether this {stage} is the file that was edited cannot be told. {risk}",)
    return ()


def compile_check(edit: Edit, settings: Settings, progress: Progress) -> tuple[str, ...]:
    """Raises CompileError if the program's release rejects the edit. Warns if that release is not here."""
    known = edit.original or edit.kernel
    if not own_toolchains(known, settings):
        command = command_to_get(known.release, known.manifest.triton_version)
        return (f"The edit was not compiled, as Triton {known.release} is not here. To get it: {command}",)
    try:
        request = CompileRequest.model_validate({"stage": edit.stage, "text": edit.text})
        compile_kernel(known, request, settings, progress)
    except CompileError as error:
        raise CompileError(f"The edit does not compile. {error}") from None
    return ()
