"""One piece of compiler output, between being read and being grouped into a kernel."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from app.core.blobs import Digest
from app.core.manifest import STAGES, Diagnostic, PassSnapshot, RecordedLaunch, Stage
from parsers.quick.facts import BuildFacts

Kind: TypeAlias = Stage | Literal["binary", "metadata"]
PIPELINE: tuple[Kind, ...] = (*STAGES, "binary", "metadata")


@dataclass(eq=False)
class Piece:
    kind: Kind
    path: str  # of the uploaded file
    digest: Digest
    facts: BuildFacts
    label: str = ""  # the path that the text itself gives, on a line above it or in a diff's header
    side: str = ""  # "old" or "new", in a diff
    metadata: dict[str, Any] = field(default_factory=dict)
    snippets: tuple[str, ...] = ()  # Python functions in the text around it
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


@dataclass(eq=False)
class Build:
    """Pieces that came from one compilation, at most one of each kind."""

    pieces: list[Piece]
    passes: tuple[PassSnapshot, ...] = ()
    launches: tuple[RecordedLaunch, ...] = ()
    excerpts: dict[str, str] = field(default_factory=dict)  # Python that came inside a trace, by path
    warnings: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def get(self, kind: Kind) -> Piece | None:
        return next((piece for piece in self.pieces if piece.kind == kind), None)

    @property
    def name(self) -> str | None:
        return next((piece.facts.name for piece in self.pieces if piece.facts.name), None)
