"""The code that a kernel's page holds from the start, so that it shows before any script has run."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from app.core.kernel import Kernel
from app.linking import AnyStage
from app.services.workspace import Workspace
from app.web.views.colouring import Token
from app.web.views.compacting import compacted
from app.web.views.opening import ir_stage
from app.web.views.reading import Text, open_text, window

_ROWS = 60
_CHARACTERS = 4000  # what a pane holds on a wide monitor, with room to spare
_DEEPEST_HANG = 6  # of code.css
_LINES_ASKED_FIRST = 96
# Larger texts would hold up the page itself. Their panes say that they are loading.
_MOST_STAGE_BYTES = 4 << 20
_MOST_PYTHON_BYTES = 48 << 10


class Row(NamedTuple):
    number: str  # padded to the width of the last line's
    tokens: list[Token]
    hang: int


class FirstPane(NamedTuple):
    stage: AnyStage
    above: Sequence[Row] = ()  # these show only as far as the others leave room
    rows: Sequence[Row] = ()


def first_screen(workspace: Workspace, kernel: Kernel, stages: Sequence[AnyStage]) -> list[FirstPane]:
    return [
        _pane(kernel, stage) if _is_quick(workspace, kernel, stage) else FirstPane(stage) for stage in stages
    ]


def prepare_panes(kernel: Kernel, stages: Sequence[AnyStage]) -> None:
    """Parse and colour what the page's scripts will ask for, while the browser still loads them."""
    for stage in stages:
        if stage != "sass":
            text = open_text(kernel, stage)
            window(text, text.start, _LINES_ASKED_FIRST)


def _is_quick(workspace: Workspace, kernel: Kernel, stage: AnyStage) -> bool:
    """False too for a missing Python file, and for SASS that has yet to be disassembled."""
    if stage != (ir := ir_stage(kernel)) and ir and not _is_quick(workspace, kernel, ir):
        return False  # its loops decide where the others open
    if stage == "python":
        digest, limit = kernel.manifest.sources[0].digest, _MOST_PYTHON_BYTES
    else:
        digest, limit = kernel.manifest.stages.get(stage), _MOST_STAGE_BYTES
    return digest is not None and workspace.store.blobs.sizes([digest])[digest] <= limit


def _pane(kernel: Kernel, stage: AnyStage) -> FirstPane:
    text = open_text(kernel, stage)
    shown = text.quiet_lines
    digits = max(2, len(str(shown[-1]))) if shown else 0
    top = bisect_left(shown, text.start)

    def rows(lines: Sequence[int]) -> list[Row]:
        found, room = [], _CHARACTERS
        for line in lines:
            if room <= 0:
                break
            found.append(row := _row(text, line, digits, room))
            room -= sum(len(piece) for _, piece in row.tokens)
        return found

    below = rows(shown[top : top + _ROWS])
    is_short = len(below) == len(shown) - top
    return FirstPane(stage, rows(shown[:top][::-1][: _ROWS - len(below)])[::-1] if is_short else (), below)


def _row(text: Text, line: int, digits: int, room: int) -> Row:
    """As static/kernel/shown-line.js draws it when the address asks for nothing else."""
    tokens: list[Token] = []
    for index, (kind, written) in enumerate(text.tokens(line)):
        piece = {"noise": "", "padding": " ", "repeat": ", …"}.get(kind, compacted(kind, written))
        if index == 0:
            piece = piece[min(text.indent, len(piece) - len(piece.lstrip(" "))) :]
        if piece and room > 0:
            tokens.append((kind.partition(" ")[0], piece))
            room -= len(piece)
    start = "".join(piece for _, piece in tokens[:1])
    hang = min(_DEEPEST_HANG, (len(start) - len(start.lstrip(" ")) + 1) // 2)
    return Row(f"{line:{digits}}", tokens, hang)
