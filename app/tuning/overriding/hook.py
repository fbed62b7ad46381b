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


class _Build:
    """One compile, which may be that of any of the edits."""

    def __init__(self, options: Any, last_stage: str) -> None:
        self.options, self.last_stage = options, last_stage
        self.found: list[Path] = []
        self.misses: list[tuple[str, list[str]]] = []  # for each edit of its kernel: the name, what differs

    def compare(self, folder: Path, text: str) -> None:
        edit = EDITS[folder]
        if not re.search(rf"""(?:@"?|entry |kernel ){re.escape(edit["name"])}(?![\w$])""", text):
            return
        original, options = folder / f"original.{edit['recognised_at']}", edit["options"]
        differing = [name for name, value in options.items() if getattr(self.options, name, value) != value]
        if original.exists() and _code(original.read_text(encoding="utf-8")) != _code(text):
            differing.append(edit["recognised_at"])
        if differing:
            self.misses.append((edit["name"], differing))
        else:
            self.found.append(folder)

    def recognise(self, stage: str, code: Any) -> None:
        for folder, edit in EDITS.items():
            if edit["recognised_at"] == stage:
                self.compare(folder, str(code))

    def make(self, stage: str, lower: Any, code: Any, metadata: Any) -> Any:
        if stage == "ttir":  # which is made from the source in place
            self.recognise("source", code)
        made = lower(code, metadata)
        self.recognise(stage, made)
        if stage == self.last_stage and self.misses and not self.found:
            name, differing = min(self.misses, key=lambda miss: len(miss[1]))
            reason = f"it differs from the original in its {' and '.join(differing)}"
            print(f"Not overriding a build of {name}: {reason}", file=sys.stderr)
        for folder in self.found:
            if stage in EDITS[folder]["stages"]:
                print(f"Overriding kernel with file {folder / f'edited.{stage}'}", file=sys.stderr)
                return parse(str(folder / f"edited.{stage}"), stage, getattr(made, "context", None))
        return made


def _extend(backend: Any) -> None:
    add_own_stages = backend.add_stages

    def add_stages(self: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
        add_own_stages(self, stages, options, *rest)
        build = _Build(options, [*stages][-1])
        stages.update({name: partial(build.make, name, lower) for name, lower in stages.items()})

    backend.add_stages = add_stages


for _backend in backends.values():
    _extend(_backend.compiler)
