"""Launches that were recorded apart from their kernels, by `tritonscope capture` or in a trace."""

import posixpath
from collections import defaultdict
from typing import Any

from app.core.manifest import Manifest, RecordedLaunch
from app.ingest.json_files import json_lines

CAPTURE_MARK = '{"tritonscope_capture"'
_MOST_PER_BUILD = 16
_DEEPEST_TUPLE = 16


def valid_launch(**fields: Any) -> RecordedLaunch | None:
    try:
        launch = RecordedLaunch.model_validate(fields)
        launch.model_dump_json()
    except ValueError:
        return None
    extents, level = list(launch.grid or ()), launch.arguments
    for _ in range(_DEEPEST_TUPLE):
        extents += (n for argument in level for n in argument.shape or ())
        level = tuple(member for argument in level for member in argument.members or ())
    is_sound = not level and len(launch.grid or ()) <= 3 and all(0 <= extent < 1 << 63 for extent in extents)
    return launch if is_sound else None


class Launches:
    """A build goes by its hash, by its cache folder's name, or by the digest of its TTGIR."""

    def __init__(self) -> None:
        self._by_build: dict[str, list[RecordedLaunch]] = defaultdict(list)
        self._winners: set[str] = set()

    def add(self, build: str, launch: RecordedLaunch) -> None:
        known = self._by_build[build]
        if len(known) < _MOST_PER_BUILD and launch not in known:
            known.append(launch)

    def mark_winner(self, build: str) -> None:
        self._winners.add(build)

    def read_capture(self, text: str) -> int:
        """Take in what capture's hook wrote, and say how many lines could not be read."""
        unread = 0
        for record in json_lines(text):
            if record is None or not isinstance(build := record.get("build"), str):
                unread += 1
            elif record.get("autotune_winner"):
                self.mark_winner(build)
            elif launch := valid_launch(
                origin="capture", grid=record.get("grid"), arguments=record.get("arguments")
            ):
                self.add(build, launch)
            else:
                unread += 1
        return unread

    def complete(self, manifest: Manifest) -> Manifest:
        aliases = (
            manifest.metadata.get("hash"),
            posixpath.basename(manifest.path),
            manifest.stages.get("ttgir"),
        )
        builds = [alias for alias in aliases if isinstance(alias, str)]
        launches = tuple(launch for build in builds for launch in self._by_build.get(build, ()))
        is_winner = not self._winners.isdisjoint(builds)
        if not (launches or is_winner):
            return manifest
        return manifest.model_copy(update={"launches": launches, "autotune_winner": is_winner})
