"""An edit as files and settings: under Triton's own key where the dump tells it, and else with a hook."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.manifest import STAGES, Record, Stage
from app.core.own_metadata import OWN_KEY
from app.core.wording import printable
from app.ingest.names import hash_folder
from app.tuning.bundle import Files
from app.tuning.overriding.edits import OVERRIDABLE, Edit, check, doubts
from parsers.release import Quirk

HERE = "$here"  # stands for the folder of the files
# A warm cache skips the override, and a cold one keeps the edit for later runs that do not want it.
_COLD_CACHES = {
    "TRITON_CACHE_DIR": f"{HERE}/cache",
    "TRITON_ALWAYS_COMPILE": "1",
    "TORCHINDUCTOR_CACHE_DIR": f"{HERE}/cache/inductor",
    "TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1",
}
_FOR_ANY_STAGES = (
    "Builds that differ from the original only in their options get this edit too. "
    "To prevent that, give the unedited TTGIR as the original."
)
_HOOK = "tritonscope_override"
_SCRIPT = """#!/bin/sh
# Runs a command with the edited kernels of this folder: sh run.sh python train.py
here=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd)
{exports}
exec "$@"
"""


class Override(Record):
    name: str
    stage: Stage
    way: Literal["key", "hook"]
    key: str | None
    explanation: str
    settings: dict[str, str]  # as a shell has them between double quotes, with $here for the folder
    files: list[str]
    edited_file: str
    notes: list[str]
    warnings: list[str]

    def lines(self, folder: str) -> list[str]:
        """The instructions. `folder` is as a shell would take it."""
        said = [
            f"{self.name}: the edited {self.stage} is {self.edited_file}",
            self.explanation,
            "",
            "Run your program, unchanged, as:",
            f"  sh {folder}/run.sh python your_program.py",
            'It prints "Overriding kernel with file ..." when it takes the edit. These are the settings:',
            f"  here=$(realpath {folder})",
            *(f"  {line}" for line in _exports(self.settings)),
            "",
            *self.notes,
            *(f"warning: {each}" for each in self.warnings),
        ]
        return [printable(line) for line in said]


@dataclass(frozen=True)
class _Way:
    files: dict[str, str]
    edited_file: str
    settings: dict[str, str]
    explanation: str
    key: str | None = None
    warnings: list[str] = field(default_factory=list)


def _exports(settings: dict[str, str]) -> list[str]:
    return [f'export {name}="{value}"' for name, value in settings.items()]


def override_for(
    edit: Edit, *, by_key: bool = True, warnings: tuple[str, ...] = ()
) -> tuple[Override, Files]:
    """`by_key` allows Triton's own way. Raises BadInputError for an edit that no override can carry."""
    check(edit)
    stem, unusable = _file_stem(edit), _why_no_key(edit)
    if Quirk.OVERRIDES_BY_CACHE_KEY.holds(edit.release.oldest) and edit.release.newest < (3, 0):
        way = _for_2_2(edit, stem)
    elif by_key and stem and not unusable:
        way = _by_key(edit, stem)
    else:
        way = _by_hook(edit, unusable or "Triton's own key is not used.")
    name = edit.facts.name or ""
    # Builds of one kernel may share a folder.
    build = f"{_plain(name)}-{way.key[:8]}" if way.key else way.edited_file.partition("/")[0]
    readme = f"README-{build}.txt"
    files = way.files | {"run.sh": _SCRIPT.format(exports="\n".join(_exports(way.settings)))}
    override = Override(
        name=name,
        stage=edit.stage,
        way="key" if way.key else "hook",
        key=way.key,
        explanation=way.explanation,
        settings=way.settings,
        files=[*files, readme],
        edited_file=way.edited_file,
        notes=_notes(edit, way),
        warnings=[*warnings, *way.warnings, *doubts(edit)],
    )
    files[readme] = "\n".join(override.lines("THIS_FOLDER")) + "\n"
    return override, {path: text.encode() for path, text in files.items()}


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)[:100]


def _file_stem(edit: Edit) -> str | None:
    """Triton names the files after the Python function, which is not always the kernel's name."""
    names = map(PurePosixPath, edit.original.manifest.file_names if edit.original else ())
    stem = next((each.stem for each in names if each.suffix in (".ttir", ".llir", ".cubin", ".hsaco")), "")
    return stem if stem.isidentifier() and len(stem.encode()) <= 200 else None


def _why_no_key(edit: Edit) -> str | None:
    original = edit.original
    if original is None or not hash_folder(f"{edit.folder}/file"):
        return "Only the name of a TRITON_KERNEL_DUMP folder tells Triton's override key, and there is none."
    if original.manifest.metadata or original.has("source"):
        return "This is a cache folder, whose name is not Triton's override key."
    if (
        not all(original.has(each) or each == edit.stage for each in ("ttgir", "llir"))
        or not original.binary()
    ):
        return "This is only a part of a folder, so its name may be the cache's key and not the override's."
    if Quirk.OVERRIDES_IN_HOME.holds(edit.release.oldest) and len(edit.folder) == 64:  # 3.2's are shorter
        return f"Triton {edit.release} {Quirk.OVERRIDES_IN_HOME.older}, so its key is not used."
    return None


def _texts(edit: Edit) -> dict[Stage, str]:
    return {"ttgir": edit.ttgir, edit.stage: edit.text} if edit.ttgir else {edit.stage: edit.text}


def _by_key(edit: Edit, stem: str) -> _Way:
    explanation = (
        "The dump's folder is named by Triton's override key. The key changes with the kernel's source and "
        "first line, its constexprs, and its arguments' types and alignment."
    )
    shared = (
        "The key leaves out num_warps, num_stages and the GPU, so builds that differ only in those all get "
        "this edit. To change only this build, use the hook."
    )
    return _Way(
        {f"{edit.folder}/{stem}.{stage}": text for stage, text in _texts(edit).items()},
        f"{edit.folder}/{stem}.{edit.stage}",
        {"TRITON_KERNEL_OVERRIDE": "1", "TRITON_OVERRIDE_DIR": HERE, **_COLD_CACHES},
        explanation,
        edit.folder,
        [shared],
    )


def _for_2_2(edit: Edit, stem: str | None) -> _Way:
    if not (stem and re.fullmatch(r"[0-9a-f]{32}", edit.folder)):
        raise BadInputError(
            f"Of Triton {edit.release}, only 2.2 can override, and only by the name of the kernel's folder "
            "in ~/.triton/dump or ~/.triton/cache. Start from that folder."
        )
    file = f"{edit.folder}/{stem}.{edit.stage}"
    return _Way(
        {f"{edit.folder}/{stem}.{stage}": text for stage, text in _texts(edit).items()},
        file,
        {"TRITON_KERNEL_OVERRIDE": "1", "TRITON_CACHE_DIR": f"{HERE}/cache"},
        f"Triton 2.2 {Quirk.OVERRIDES_IN_HOME.older}. First copy the folder {edit.folder} there.",
        edit.folder,
        ["Triton 2.2 cannot be made to compile again: after each further edit, delete the folder `cache`."],
    )


def _recognised_at(edit: Edit, original: Kernel) -> Stage | None:
    """The TTGIR settles all that follows, and has no paths in it. Else the nearest stage up to the edit."""
    is_new = edit.ttgir is not None and not original.has("ttgir") and edit.kernel.has("ttgir")
    last = STAGES.index("ttgir" if is_new else edit.stage)
    known = [each for each in OVERRIDABLE if STAGES.index(each) <= last and original.has(each)]
    if not known and edit.stage == "ttir" and original.has("source"):
        return "source"
    return "ttgir" if "ttgir" in known else next(reversed(known), None)


def _options_of(original: Kernel, edit: Edit) -> dict[str, int]:
    """Those that tell builds of one TTIR apart, where they are surely the program's."""
    stated: dict[str, Any] = {"num_warps": original.manifest.num_warps} | original.manifest.metadata
    # Specialization adds to the warps that were asked for.
    names = ["num_stages", "num_ctas", *["num_warps"] * (not edit.facts.specialized)]
    return {each: stated[each] for each in names if type(stated.get(each)) is int and OWN_KEY not in stated}


def _by_hook(edit: Edit, why: str) -> _Way:
    original, texts, name = edit.original, _texts(edit), edit.facts.name or ""
    stage = _recognised_at(edit, original) if original else None
    files, options, warnings = {}, dict[str, int](), []
    if original and stage:
        files[f"original.{stage}"] = original.text(stage)
        if stage == "ttgir" and texts.get("ttgir") == original.text(stage):
            del texts["ttgir"]
        if stage == "ttir" != edit.stage:
            options = _options_of(original, edit)
            warnings += [_FOR_ANY_STAGES] * ("num_stages" not in options)
    else:
        warnings.append(
            f"With no original to recognise it by, every build of {name} gets this edit, whatever its "
            "constexprs. If the program has several, as an autotuner does, give the original too."
        )
    folder = f"{_plain(name)}-{hashlib.sha256(repr([files, options]).encode()).hexdigest()[:8]}"
    recipe = {
        "name": name,
        "recognised_at": stage or next(iter(texts)),
        "options": options,
        "stages": [*texts],
    }
    files |= {f"edited.{each}": text for each, text in texts.items()}
    files["edit.json"] = json.dumps(recipe, indent=2) + "\n"
    hook = Path(__file__).with_name("hook.py").read_text(encoding="utf-8")
    settings = {
        "PYTHONPATH": f"{HERE}${{PYTHONPATH:+:$PYTHONPATH}}",
        "TRITON_CACHE_MANAGER": f"{_HOOK}:Manager",
    }
    return _Way(
        {f"{folder}/{path}": text for path, text in files.items()} | {f"{_HOOK}.py": hook},
        f"{folder}/edited.{edit.stage}",
        settings | _COLD_CACHES,
        f"{why} So Triton loads a short hook, {_HOOK}.py, which knows the build by its {stage or 'name'}.",
        warnings=warnings,
    )


def _notes(edit: Edit, way: _Way) -> list[str]:
    notes = ["Your own caches are neither read nor written, so every kernel is compiled on each such run."]
    is_one_file = edit.stage in ("ttir", "ttgir") or not (edit.original and edit.original.has("ttgir"))
    is_one_file = is_one_file or edit.ttgir == (edit.original and edit.original.text("ttgir"))
    if is_one_file and not Quirk.NO_IR_OVERRIDE.holds(edit.release.oldest) and not edit.kernel.target.is_amd:
        notes.append(
            f'To keep the edit in your code instead, pass ir_override="/path/to/{way.edited_file}" to the '
            "launch or to its triton.Config. Triton then caches by that path and not by the text, so give "
            "each new edit a new name."
        )
    return notes
