"""Pieces to builds. Two builds shown as one would give wrong links, so in doubt they stay apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import combinations, pairwise
from typing import TypeVar

from app.core.blobs import ReadBlob
from app.core.manifest import MLIR_STAGES
from app.ingest import names
from app.ingest.pieces import PIPELINE, Build, Piece
from parsers.quick.locations import positions

T = TypeVar("T")

_MOST_RIVALS = 32  # beyond this many namesakes, no pairing could be trusted
_RANGE = re.compile(r"make_range \{end = (\d+)")


def _by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    buckets: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        buckets[key(item)].append(item)
    return list(buckets.values())


def _place(piece: Piece) -> str:
    """A hash folder in the text's own path line is better evidence than where the file was saved."""
    if piece.label and (not piece.path or names.hash_folder(piece.label)):
        return piece.label if names.hash_folder(piece.path) is None else piece.path
    return piece.path


def _conflict(left: Piece, right: Piece) -> str | None:
    if left.kind == right.kind:
        return f"both hold a {left.kind}"
    if left.side != right.side:
        return "they are different sides of a diff"
    hashes = [names.hash_folder(piece.label) or names.hash_folder(piece.path) for piece in (left, right)]
    if all(hashes) and hashes[0] != hashes[1]:
        return "they come from different hash folders"
    if left.label and right.label and names.build_folder(left.label) != names.build_folder(right.label):
        return "they come from different folders"
    if {left.kind, right.kind} in ({"ptx", "amdgcn"}, {"sass", "amdgcn"}):
        return "one is for NVIDIA and one for AMD"
    return left.facts.conflict(right.facts)


def _can_join(left: list[Piece], right: list[Piece]) -> bool:
    return not any(_conflict(a, b) for a in left for b in right)


def _join_unrivalled(
    groups: list[list[Piece]], fit: Callable[[list[Piece], list[Piece]], bool]
) -> list[list[Piece]]:
    """Join the groups that all fit each other and fit nothing else."""
    if len(groups) > _MOST_RIVALS:
        return groups
    partners = [{index} for index in range(len(groups))]
    for left, right in combinations(range(len(groups)), 2):
        if fit(groups[left], groups[right]):
            partners[left].add(right)
            partners[right].add(left)
    joined = []
    for index, circle in enumerate(partners):
        if any(partners[other] != circle for other in circle):
            joined.append(groups[index])
        elif index == min(circle):
            joined.append([piece for other in sorted(circle) for piece in groups[other]])
    return joined


def _in_runs(pieces: list[Piece]) -> list[list[Piece]]:
    """Each piece joins its predecessors until one does not fit."""
    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and _can_join(runs[-1], [piece]):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


def _split_namesakes(pieces: list[Piece]) -> list[list[Piece]]:
    """Sort out the pieces that share a folder and a file name, or came in one text."""
    pieces = [
        same[0] for same in _by(pieces, lambda piece: (piece.kind, piece.digest, piece.side, piece.label))
    ]
    if all(count == 1 for count in Counter(piece.kind for piece in pieces).values()):
        ordered = sorted(pieces, key=lambda piece: PIPELINE.index(piece.kind))
        if _in_runs(ordered) == [ordered]:
            return [ordered]
        # A piece that fits two others which exclude each other follows its neighbour in the pipeline.
        return _join_unrivalled(_in_runs(ordered), _can_join)
    groups = []
    for named in _by(pieces, lambda piece: (piece.facts.name, piece.side)):
        # A log prints one build's stages together: TTGIR, PTX, TTGIR, PTX.
        runs = _in_runs(named)
        kinds = [[piece.kind for piece in run] for run in runs]
        in_order = len({piece.path for piece in named}) == 1 and all(a == b for a, b in pairwise(kinds))
        groups += runs if in_order else _join_unrivalled([[piece] for piece in named], _can_join)
    return groups


class _Evidence:
    """A closer look at texts whose file names do not vouch for them."""

    def __init__(self, read_blob: ReadBlob) -> None:
        self._read_blob = read_blob
        self._seen: dict[Piece, tuple[set[tuple[str, int, int]], set[str]]] = {}

    def _marks(self, piece: Piece) -> tuple[set[tuple[str, int, int]], set[str]]:
        if piece.kind == "binary" or piece.kind == "metadata":
            return set(), set()
        if piece not in self._seen:
            text = self._read_blob(piece.digest).decode()
            places = {(f, *place) for f, found in positions(piece.kind, text).items() for place in found}
            ranges = set(_RANGE.findall(text)) if piece.kind in MLIR_STAGES else set()
            self._seen[piece] = {place for place in places if place[2] > 1}, ranges
        return self._seen[piece]

    def agrees(self, left: list[Piece], right: list[Piece]) -> bool:
        """A later stage refers to no source position that an earlier one lacks, and keeps its tiles."""
        for a, b in ((a, b) for a in left for b in right):
            early, late = sorted((a, b), key=lambda piece: PIPELINE.index(piece.kind))
            (early_places, early_ranges), (late_places, late_ranges) = self._marks(early), self._marks(late)
            if early_places and len(late_places - early_places) > len(late_places) // 10:
                return False
            if (
                early_ranges
                and late_ranges
                and not (early_ranges <= late_ranges or late_ranges <= early_ranges)
            ):
                return False
        return True


def _listed(pieces: Iterable[Piece]) -> str:
    return ", ".join(dict.fromkeys(piece.path or piece.label or "the pasted text" for piece in pieces))


def _build(pieces: list[Piece]) -> Build:
    build = Build(sorted(pieces, key=lambda piece: PIPELINE.index(piece.kind)))
    places = [_place(piece) for piece in pieces]
    if len({names.stem(place).partition(".")[0] for place in places}) > 1 and not names.hash_folder(
        places[0]
    ):
        build.warnings.append(
            f"{_listed(pieces)} are shown as one build because their entry name and settings agree. Their "
            "file names differ, so this is a guess; put them in separate folders if it is wrong."
        )
    return build


def _note_splits(groups: list[list[Piece]]) -> None:
    for left, right in pairwise(groups):
        reasons = (_conflict(a, b) for a in left for b in right if a.path != b.path and a.kind != b.kind)
        if reason := next(filter(None, reasons), None):
            for group, other in ((left, right), (right, left)):
                group[0].notices.append(f"Kept apart from {_listed(other)}: {reason}.")


def group(pieces: Iterable[Piece], read_blob: ReadBlob) -> list[Build]:
    builds: list[Build] = []
    for in_folder in _by(pieces, lambda piece: names.build_folder(_place(piece))):
        groups = []
        for namesakes in _by(in_folder, lambda piece: names.stem(_place(piece))):
            split = _split_namesakes(namesakes)
            _note_splits(split)
            groups += split
        evidence = _Evidence(read_blob)

        def fit(left: list[Piece], right: list[Piece], evidence: _Evidence = evidence) -> bool:
            settled = names.stem(_place(left[0])) == names.stem(_place(right[0]))
            return not settled and _can_join(left, right) and evidence.agrees(left, right)

        for named in _by(groups, lambda pieces: Build(pieces).name or id(pieces)):
            builds += map(_build, _join_unrivalled(named, fit))
    return builds
