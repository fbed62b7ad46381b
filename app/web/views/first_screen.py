"""The code that a kernel's page holds from the start, so that it shows before any script has run."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from app.core.kernel import Kernel
from app.linking import AnyStage
from app.services.workspace import Workspace
from app.web.views.colouring import Token
from app.web.views.reading import open_text, window

_ROWS = 60
_COLUMNS = 100
_LINES_ASKED_FIRST = 128
# Larger texts would hold up the page itself. Their panes say that they are loading.
_MOST_STAGE_BYTES = 4 << 20
_MOST_PYTHON_BYTES = 48 << 10


class Row(NamedTuple):
    number: str  # padded to the width of the last line's
    tokens: list[Token]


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
            window(open_text(kernel, stage), 1, _LINES_ASKED_FIRST)


def _is_quick(workspace: Workspace, kernel: Kernel, stage: AnyStage) -> bool:
    """False too for a missing Python file, and for SASS that has yet to be disassembled."""
    if stage == "python":
        digest, limit = kernel.manifest.sources[0].digest, _MOST_PYTHON_BYTES
    else:
        digest, limit = kernel.manifest.stages.get(stage), _MOST_STAGE_BYTES
    return digest is not None and workspace.store.blobs.sizes([digest])[digest] <= limit


def _pane(kernel: Kernel, stage: AnyStage) -> FirstPane:
    text = open_text(kernel, stage)
    digits = max(2, len(str(len(text.lines))))
    shown = text.quiet_lines
    top = bisect_left(shown, text.start)

    def rows(lines: Sequence[int]) -> list[Row]:
        return [Row(f"{line:{digits}}", _beginning(text.tokens(line))) for line in lines]

    return FirstPane(
        stage, rows(shown[max(0, min(top, len(shown) - _ROWS)) : top]), rows(shown[top : top + _ROWS])
    )


def _beginning(tokens: list[Token]) -> list[Token]:
    visible = [token for token in tokens if token[0] != "noise"]
    ends = list(accumulate(len(text) for _, text in visible))
    return visible[: bisect_left(ends, _COLUMNS) + 1]
