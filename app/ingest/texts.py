"""One text file to the pieces, snapshots and complaints that it holds."""

from dataclasses import dataclass, field

from app.core.blobs import Spool
from app.core.manifest import MLIR_STAGES, Stage
from app.ingest import names, passlog
from app.ingest.archives import clean_path
from app.ingest.diagnostics import Complaint, Complaints, place
from app.ingest.json_files import is_metadata, json_file, metadata_piece
from app.ingest.passlog import Snapshot
from app.ingest.pieces import Build, Piece
from app.ingest.snippets import Snippets
from app.ingest.unwrap import Document, PassHeader, contents, later_kernels
from parsers.quick.facts import facts_of, mlir_stage

_ONLY_XLA = (
    "This is XLA's program, and not the Triton kernel that it calls. The call holds no Triton IR as text: "
    "it may be bytecode."
)


@dataclass
class Found:
    pieces: list[Piece] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)  # from a pass log
    single: Snapshot | None = None  # may be one of a folder's files, one to a pass
    failure: str | None = None

    def __bool__(self) -> bool:
        return bool(self.pieces or self.builds or self.single)


@dataclass
class _Entry:
    piece: Piece
    stage: Stage
    header: PassHeader | None
    is_lowered: bool
    is_whole: bool
    is_slight: bool  # a single line, which prose may merely be quoting
    is_llvm_step: bool
    calls_triton: bool  # XLA's program around a kernel


def _entry(document: Document, header: PassHeader | None, path: str, spool: Spool) -> _Entry:
    text, label = document.text, clean_path(document.label)
    is_mlir = document.language == "mlir"
    stage = (
        mlir_stage(text, names.extension(label or path)) if document.language == "mlir" else document.language
    )
    digest = spool.put(text.encode(errors="replace"))
    piece = Piece(stage, path, digest, facts_of(stage, text), label, document.side)
    piece.warnings, piece.notices = document.warnings, document.notices
    is_slight = document.is_fragment and document.sure_lines < 2
    is_whole = not document.is_fragment and not any("left out" in warning for warning in document.warnings)
    return _Entry(
        piece,
        stage,
        header if is_mlir else None,
        is_mlir and passlog.is_lowered(text),
        is_whole,
        is_slight,
        bool(header) and stage == "llir",
        is_mlir and "xla.gpu.triton" in text and "custom_call" in text and "tt.return" not in text,
    )


def _subject(complaint: Complaint, before: list[_Entry], after: list[_Entry]) -> _Entry:
    """Triton prints ptxas's verdict above the PTX. It prints a pass's errors above the reproducer, and
    the name of the pass below it. In a pass log, an error follows the snapshot that the pass was given."""
    wanted = MLIR_STAGES if complaint.language == "mlir" else ("ptx",)
    previous = next((entry for entry in reversed(before) if entry.stage in wanted), None)
    following = next((entry for entry in after if entry.stage in wanted), None)
    if (
        previous
        and (previous.header or complaint.options or complaint.failing_pass)
        and complaint.language == "mlir"
    ):
        return previous
    return following or previous or (before[-1] if before else after[0])


def _attach(found: list[tuple[int, Complaint]], entries: list[_Entry], spool: Spool) -> None:
    blame: dict[int, Complaint] = {}
    subjects = [(c, _subject(c, entries[max(0, at - 8) : at], entries[at : at + 8])) for at, c in found]
    for complaint, entry in subjects:
        if complaint.failing_pass or complaint.options:
            blame[id(entry)] = complaint
    for complaint, entry in subjects:
        if complaint.severity == "error" and (known := blame.get(id(entry))):
            complaint.failing_pass = complaint.failing_pass or known.failing_pass
            complaint.options = complaint.options or known.options
        elif (
            complaint.severity == "error" and entry.header and (entry.header.is_before or entry.header.failed)
        ):
            complaint.failing_pass, complaint.options = entry.header.name, entry.header.options
        text = spool.read(entry.piece.digest).decode()
        entry.piece.diagnostics.append(place(complaint, entry.stage, text, entry.is_whole))


def _note_surroundings(entries: list[_Entry], other_lines: int, functions: tuple[str, ...]) -> None:
    notice = f"Found among {other_lines:,} lines of other text. Download the upload to read them."
    for entry in entries:
        entry.piece.snippets = functions
        if other_lines > len(entries):  # a path line each is not worth a word
            entry.piece.notices.append(notice)


def _without_llvm_steps(entries: list[_Entry]) -> list[_Entry]:
    """LLVM_IR_ENABLE_DUMP=1 prints a function after each of some hundred passes."""
    last = {entry.piece.facts.name: entry for entry in entries if entry.is_llvm_step}
    for entry in last.values():
        entry.piece.notices.append("Of the log's dumps between LLVM's passes, this is the last.")
    return [entry for entry in entries if not entry.is_llvm_step or entry is last[entry.piece.facts.name]]


def _follows(piece: Piece, build: Build) -> bool:
    if piece.kind in MLIR_STAGES or not piece.facts.name or build.get(piece.kind):
        return False
    return not any(piece.facts.conflict(held.facts) for held in build.pieces)


def _adopt(builds: list[Build], entries: list[_Entry]) -> list[Piece]:
    """A pass log can go on to print the LLVM IR and the PTX of what it has just compiled."""
    by_digest = {snapshot.digest: build for build in builds for snapshot in build.passes}
    current, left = None, []
    for entry in entries:
        piece = entry.piece
        if entry.header:
            current = by_digest.get(piece.digest)
        elif current and _follows(piece, current):
            current.pieces.append(piece)
        else:
            left.append(piece)
    return left


def read_text(path: str, text: str, spool: Spool, whole_only: bool = False) -> Found:
    """With `whole_only`, fragments do not count: Python files are full of lines that look like some."""
    entries: list[_Entry] = []
    more: list[Piece] = []  # a module's later kernels, and metadata that was printed beside the stages
    complaints, found = Complaints(), list[tuple[int, Complaint]]()
    snippets = Snippets()
    header, other_lines = passlog.header_from_name(path), 0

    def settle() -> None:
        complaints.finish_failure()
        found.extend((len(entries), complaint) for complaint in complaints.fresh[: max(0, 200 - len(found))])
        complaints.fresh = []

    for item in contents(text):
        if isinstance(item, str):
            complaints.read(item)
            snippets.read(item)
            other_lines += bool(item.strip())
            if '"name"' in item and (record := json_file(item)) and is_metadata(record):
                more.append(metadata_piece(path, spool.put(item.encode()), record))
        elif isinstance(item, PassHeader):
            header = item
        elif not (whole_only and item.is_fragment):
            settle()
            entries.append(_entry(item, header, path, spool))
            later = [] if header or entries[-1].calls_triton else later_kernels(item)
            more += (_entry(copy, None, path, spool).piece for copy in later)
            header = None
    settle()
    if not entries:
        return Found(failure=complaints.headline)
    aside = [entry.is_slight or entry.calls_triton for entry in entries]
    if not all(aside):
        found = [(at - sum(aside[:at]), complaint) for at, complaint in found]
        entries = [entry for entry, is_aside in zip(entries, aside, strict=True) if not is_aside]
    for entry in entries:
        entry.piece.warnings += [_ONLY_XLA] * entry.calls_triton
    _attach(found, entries, spool)
    entries = _without_llvm_steps(entries)
    _note_surroundings(entries, other_lines, snippets.functions())
    snapshots = [Snapshot(entry.header, entry.piece, entry.is_lowered) for entry in entries if entry.header]
    if len(entries) == 1 and snapshots:
        return Found(single=snapshots[0])
    if sum(not snapshot.header.is_internal for snapshot in snapshots) < 2:
        return Found([*(entry.piece for entry in entries), *more])
    builds = [passlog.build_of(run) for run in passlog.compilations(snapshots)]
    return Found(_adopt(builds, entries), builds)
