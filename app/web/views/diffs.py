"""Diffs of stored kernels. A page asks for one diff's rows many times, so the latest few are kept."""

import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.diffing.kernels import require_common_stages, stage_to_open, telling_stage, view_pass, view_stage
from app.diffing.marks import Span
from app.diffing.options import DiffOptions, DiffStage
from app.diffing.pairing import family, pair_kernels
from app.diffing.summary import differing_stages
from app.diffing.view import DiffView
from app.services.passes import kernel_with_passes
from app.services.workspace import Workspace
from app.storage.kernels import StoredKernel
from app.web.views.colouring import colour_line

_KEPT_CHARACTERS = 16 << 20
_LEAST_WEIGHT = 256 << 10
_views: LRUCache[Hashable, tuple[DiffView, int]] = LRUCache(_KEPT_CHARACTERS, lambda held: held[1])
_lock = threading.Lock()

MarkedToken = tuple[str, str, bool]  # its kind, its text, and whether it changed


class DiffRequest(NamedTuple):
    left: str
    right: str
    stage: DiffStage | None
    pass_index: int | None
    options: DiffOptions


def open_diff(workspace: Workspace, request: DiffRequest) -> tuple[DiffStage, DiffView]:
    left, right = workspace.kernel(request.left), workspace.kernel(request.right)
    if request.pass_index is not None and request.left != request.right:
        raise BadInputError("A pass belongs to one kernel: give the same kernel as left and right.")
    stage = "ttgir" if request.pass_index is not None else request.stage or default_stage(left, right)
    key = (request._replace(stage=stage), left.manifest.sources, right.manifest.sources)
    with _lock:
        held = _views.get(key)
    if held is None:
        if request.pass_index is None:
            view = view_stage(left, right, stage, request.options)
        else:
            view = view_pass(kernel_with_passes(workspace, request.left), request.pass_index, request.options)
        size = sum(len(line) for side in (view.diff.left, view.diff.right) for line in side.code.text_lines)
        held = (view, min(max(size, _LEAST_WEIGHT), _KEPT_CHARACTERS))
        with _lock:
            _views[key] = held
    return stage, held[0]


def default_stage(left: Kernel, right: Kernel) -> DiffStage:
    common = require_common_stages(left, right)
    differing: list[DiffStage] = []
    for stage in differing_stages(left, right):
        differing.append(stage)
        if stage not in ("source", "ttir", "glir") or (stage != "source" and "ttgir" not in common):
            break  # the later stages are the large ones
    return stage_to_open(differing) or telling_stage(left, right) or common[-1]


def marked_tokens(stage: str, text: str, marks: Sequence[Span]) -> list[MarkedToken]:
    """A line's coloured tokens, cut where the marks begin and end."""
    changed = bytearray(len(text))
    for start, end in marks:
        changed[start:end] = b"\1" * (end - start)
    tokens, position = [], 0
    for kind, piece in colour_line(stage, text):
        flags = changed[position : position + len(piece)].ljust(len(piece), b"\0")
        tokens += [(kind, piece[start:end], bool(flags[start])) for start, end in _runs(flags)]
        position += len(piece)
    return tokens


def _runs(flags: bytearray) -> Iterator[Span]:
    start = 0
    while start < len(flags):
        end = flags.find(1 - flags[start], start)
        end = len(flags) if end < 0 else end
        yield start, end
        start = end


def counterparts(workspace: Workspace, kernel_id: str, limit: int) -> list[StoredKernel]:
    """What one would diff a kernel against: its parent, its children, its other builds, and its namesakes."""
    kernels = workspace.store.kernels
    own = kernels.get(kernel_id)
    name = family(own.manifest.name)
    found = [kernels.get(own.parent_id)] if own.parent_id else []
    found += kernels.children(kernel_id)
    namesakes = kernels.search(name or own.manifest.name, None, 500, None).items
    namesakes = [each for each in namesakes if family(each.manifest.name) == name and each.id != kernel_id]
    by_upload: dict[str, list[StoredKernel]] = {own.upload_id: []}
    for each in namesakes:
        by_upload.setdefault(each.upload_id, []).append(each)
    for upload_id, builds in list(by_upload.items())[:limit]:
        found += builds if upload_id == own.upload_id else _likeliest_first(workspace, own, builds[:limit])
    return list({each.id: each for each in found}.values())[:limit]


def _likeliest_first(
    workspace: Workspace, own: StoredKernel, builds: list[StoredKernel]
) -> list[StoredKernel]:
    pairs = pair_kernels([workspace.open(each.manifest) for each in builds], [workspace.kernel(own.id)])
    return [builds[pair.base] for pair in pairs if pair.base is not None]
