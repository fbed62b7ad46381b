"""Snapshots between passes to one list per compilation, each change credited to the pass that made it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from app.core.blobs import Digest
from app.core.manifest import PassSnapshot
from app.ingest.pieces import Build, Piece
from app.ingest.unwrap import Document, PassHeader, contents
from parsers.quick.facts import facts_of, mlir_stage

INPUT = "input"
# The first passes that Triton runs after it has written the .ttgir file
_LOWERING = re.compile(
    r"DecomposeUnsupported|SCFToControlFlow|ConvertSCFToCF|AllocateWarpGroups|AllocateSharedMemory|"
    r"AllocateAMDGPUSharedMemory|OptimizeAMDLDSUsage|UpdateAsyncWaitCount|ToLLVM"
)
# 14-changed-ConvertTritonToTritonGPU.mlir     3_cse.mlir
_NUMBERED_FILE = re.compile(
    r"(\d{1,6})[-_.](?:\d+_)*(?:(?:un)?changed-)?([A-Za-z][^/]*)\.mlir", re.IGNORECASE
)


@dataclass(frozen=True)
class Snapshot:
    header: PassHeader
    piece: Piece
    is_lowered: bool = False

    @property
    def level(self) -> int:
        return 2 if self.is_lowered else int(self.piece.kind != "ttir")


def is_lowered(text: str) -> bool:
    return "llvm.func" in text and "tt.func" not in text


def compilations(snapshots: Iterable[Snapshot]) -> list[list[Snapshot]]:
    """A log can hold many kernels, and one kernel many times. Within one compilation, IR only gets lower."""
    runs: list[list[Snapshot]] = []
    latest: dict[str | None, list[Snapshot]] = {}
    for snapshot in (snapshot for snapshot in snapshots if not snapshot.header.is_internal):
        facts = snapshot.piece.facts
        run = latest.get(facts.name)
        if run is None or snapshot.level < run[-1].level or _starts_over(run, snapshot):
            runs.append(run := [])
            latest[facts.name] = run
        run.append(snapshot)
    return runs


def _starts_over(run: list[Snapshot], snapshot: Snapshot) -> bool:
    name, last = snapshot.header.name, run[-1].piece.facts
    if snapshot.level == 0 and "Inliner" in name and name == run[0].header.name:
        return True  # the compilation before it failed, and never left TTIR
    return not last.specialized and snapshot.piece.facts.conflict(last) is not None


def credited(run: list[Snapshot]) -> tuple[PassSnapshot, ...]:
    """A `Before X` snapshot is the work of the pass before X."""
    passes: list[PassSnapshot] = []
    running: PassHeader | None = None
    inliner: str | None = None  # it runs other passes on each function, and inlines between them
    for snapshot in run:
        header, digest = snapshot.header, snapshot.piece.digest
        author = running if header.is_before else header
        changed = bool(passes) and passes[-1].digest != digest
        if author is not None:
            within = inliner if author.on_function else None
            passes.append(
                PassSnapshot(
                    name=author.name, digest=digest, changed=changed, options=author.options, within=within
                )
            )
        elif not passes or changed:
            passes.append(PassSnapshot(name="unknown" if passes else INPUT, digest=digest, changed=changed))
        running = header if header.is_before else None
        if not header.on_function:
            inliner = header.name if header.is_before and "Inline" in header.name else None
    return tuple(passes)


def _final_ttgir(run: list[Snapshot]) -> Snapshot | None:
    chosen = None
    for snapshot in (snapshot for snapshot in run if snapshot.level == 1):
        lowering = _LOWERING.search(snapshot.header.name)
        if not lowering or snapshot.header.is_before or chosen is None:
            chosen = snapshot
        if lowering:
            break
    return chosen


def build_of(run: list[Snapshot]) -> Build:
    """The kernel's TTIR and TTGIR are the snapshots that Triton would have written to those files."""
    ttir = next((snapshot for snapshot in reversed(run) if snapshot.level == 0), None)
    chosen = [snapshot for snapshot in (ttir, _final_ttgir(run)) if snapshot] or run[-1:]
    build = Build(
        [replace(s.piece, diagnostics=[]) for s in chosen], passes=credited(run) if len(run) > 1 else ()
    )
    for snapshot in run:
        is_shown = any(snapshot is shown for shown in chosen)
        # A line number means nothing in another snapshot's text.
        moved = (
            d if is_shown or d.stage == "python" else d.model_copy(update={"stage": None, "line": None})
            for d in snapshot.piece.diagnostics
        )
        build.pieces[-1].diagnostics += moved
        if not is_shown:
            build.warnings += [
                f"The snapshot at {snapshot.header.name}: {w}" for w in snapshot.piece.warnings[:1]
            ]
    if len(run) > 1 and run[-1].header.is_before:
        build.notices.append(
            f"The log ends before {run[-1].header.name}, so that pass's result is not shown."
        )
    return build


def split_pass_log(text: str, put: Callable[[bytes], Digest]) -> list[tuple[PassSnapshot, ...]]:
    """The passes of each compilation in an MLIR_ENABLE_DUMP log. `put` stores a snapshot's text."""
    snapshots, header = [], None
    for item in contents(text):
        if isinstance(item, PassHeader):
            header = item
        elif isinstance(item, Document) and header and item.language == "mlir":
            stage = mlir_stage(item.text)
            piece = Piece(stage, "", put(item.text.encode()), facts_of(stage, item.text))
            snapshots.append(Snapshot(header, piece, is_lowered(item.text)))
            header = None
    return [credited(run) for run in compilations(snapshots)]


def header_from_name(path: str) -> PassHeader | None:
    """MLIR's --mlir-print-ir-tree-dir, and scripts that split a log, name each file after its pass."""
    named = _NUMBERED_FILE.fullmatch(posixpath.basename(path))
    return named and PassHeader(named[2], is_before=False)


def _number(snapshot: Snapshot) -> int | None:
    digits = re.search(r"\d{1,6}", posixpath.basename(snapshot.piece.path))
    return int(digits[0]) if digits else None


def folder_builds(singles: list[Snapshot]) -> tuple[list[Build], list[Piece]]:
    """Files that hold one snapshot each: the builds that they form, and the files that stand alone."""
    folders: dict[tuple[str, str | None], list[Snapshot]] = defaultdict(list)
    for snapshot in singles:
        folders[posixpath.dirname(snapshot.piece.path), snapshot.piece.facts.name].append(snapshot)
    builds, alone = [], []
    for snapshots in folders.values():
        numbers = [number for number in map(_number, snapshots) if number is not None]
        # Without numbers there is no order; with one pass name, the files are builds and not steps.
        if len(set(numbers)) < len(snapshots) or len({s.header.name for s in snapshots}) == 1:
            alone += [snapshot.piece for snapshot in snapshots]
            continue
        for run in compilations(sorted(snapshots, key=lambda snapshot: _number(snapshot) or 0)):
            builds.append(build := build_of(run))
            gaps = [b.header.name for a, b in pairwise(run) if (_number(b) or 0) - (_number(a) or 0) > 1]
            if gaps:
                build.warnings.append(
                    f"The files' numbers have gaps, so changes shown for {', '.join(gaps[:5])}"
                    f"{' and others' * (len(gaps) > 5)} may be the work of passes whose files are missing."
                )
    return builds, alone
