"""Puts edited stages into Triton's compiles, for builds whose override key is not known.

Triton imports this because TRITON_CACHE_MANAGER names it. Each folder beside it holds one edit, and an
edit.json that says how to recognise its build. It needs Triton 3.0 or later, and nothing else.
"""

from __future__ import annotations

import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any

from triton.backends import backends
from triton.compiler.compiler import parse
from triton.runtime.cache import FileCacheManager

Manager = FileCacheManager  # the cache itself stays as it is

EDITS = {
    path.parent: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).parent.glob("*/edit.json"))
}
# Paths, locations, comments, debug records and values' names differ between two compiles of one build.
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_NOISE = re.compile(
    r"^\s*(?:#loc|[.!;]|@\S+ = ).*|loc\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|//.*|,? !dbg !\d+|%[\w.$#-]+",
    re.MULTILINE,
)


def _code(text: str) -> str:
    text = _STRING.sub(lambda found: "" if re.search(r"[/()]|\.py", found[0]) else found[0], text)
    return "".join(_NOISE.sub("", text).split())


def _is_its_build(folder: Path, text: str, options: Any) -> bool:
    edit = EDITS[folder]
    if not re.search(rf"""(?:@"?|entry |kernel ){re.escape(edit["name"])}(?![\w$])""", text):
        return False
    original = folder / f"original.{edit['recognised_at']}"
    differing = [name for name, value in edit["options"].items() if getattr(options, name, value) != value]
    if original.exists() and _code(original.read_text(encoding="utf-8")) != _code(text):
        differing.append(edit["recognised_at"])
    if differing:
        reason = f"its {' and '.join(differing)} is not the original's"
        print(f"Not overriding a build of {edit['name']}: {reason}", file=sys.stderr)
    return not differing


def _make(stage: str, lower: Any, options: Any, found: list[Path], code: Any, metadata: Any) -> Any:
    made = lower(code, metadata)
    waiting = [folder for folder, edit in EDITS.items() if edit["recognised_at"] == stage]
    found += [folder for folder in waiting if _is_its_build(folder, str(made), options)]
    for folder in found:
        if stage in EDITS[folder]["stages"]:
            print(f"Overriding kernel with file {folder / f'edited.{stage}'}", file=sys.stderr)
            return parse(str(folder / f"edited.{stage}"), stage, getattr(made, "context", None))
    return made


def _extend(backend: Any) -> None:
    add_own_stages = backend.add_stages

    def add_stages(self: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
        add_own_stages(self, stages, options, *rest)
        found: list[Path] = []
        stages.update({name: partial(_make, name, lower, options, found) for name, lower in stages.items()})

    backend.add_stages = add_stages


for _backend in backends.values():
    _extend(_backend.compiler)
