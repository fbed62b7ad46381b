"""A stage's text as the kernel page reads it: an outline first, then a window of lines at a time."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import PureWindowsPath
from typing import TypeAlias

from pygments.token import Comment

from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Record, Source, Stage
from app.linking import AnyStage
from app.web.views.colouring import PADDED_STAGES, Token, colour_line, colour_python
from app.web.views.compacting import compact_line, with_folds
from app.web.views.opening import first_statement, python_opening, stage_opening
from parsers.documents import Document, ParseWarning
from parsers.lexers import lexer_for
from parsers.mlir.syntax import STRING_PATTERN

_LOCATED_STAGES: tuple[Stage, ...] = ("ttgir", "glir", "ttir", "source", "ptx", "amdgcn", "llir")
# A location is only a claim: it must not make the page lay out a billion lines.
_LAST_PLAUSIBLE_LINE = 1_000_000
_OPS_NAMED_PER_LINE = 4
_TELLING_OP = re.compile(r"global|load|store|atom|dot|mma|reduce|scan|shfl|call")
# Of the four spaces before a function's body, two are enough to show where the function ends.
_PYTHON_INDENT = 2
_PADDING = {
    stage: re.compile(rf"({STRING_PATTERN}|//.*|/\*.*?\*/{'|;.*' * (stage == 'amdgcn')})|\s++")
    for stage in PADDED_STAGES
}
_PLAIN_MLIR_LOCATION = re.compile(r" loc\(#\w++\)$")


class Outline(Record):
    lines: int
    noise: list[tuple[int, int]]  # runs of lines, first and last
    start: int  # the line to open on: the hot loop, or else the body's first statement
    indent: int = 0  # the spaces that all of the kernel's body begins with, which a pane takes off
    available: bool = True  # a missing Python file has only the lines that locations name


class StageText:
    def __init__(self, kernel: Kernel, stage: Stage) -> None:
        self.kernel = kernel
        self.stage = stage
        self.language: str = stage
        self.file_name = f"{kernel.manifest.name[:150]}.{stage}"

    @property
    def document(self) -> Document:
        return self.kernel.document(self.stage)

    @property
    def text(self) -> str:
        return self.kernel.text(self.stage)

    @property
    def lines(self) -> Sequence[str]:
        return self.document.lines

    @cached_property
    def noise(self) -> Collection[int]:
        """An empty line that follows noise or leads up to it would be left as a gap with no meaning."""
        noise = set(self.document.noise_lines)
        blank = {number for number, line in enumerate(self.lines, 1) if not line or line.isspace()}
        return noise | {line for line in blank if line - 1 in noise or line + 1 in noise}

    @cached_property
    def quiet_lines(self) -> Sequence[int]:
        return _without(self.noise, len(self.lines))

    @property
    def warnings(self) -> Sequence[ParseWarning]:
        return self.document.warnings

    def outline(self) -> Outline:
        return Outline(lines=len(self.lines), noise=_runs(self.noise), start=self.start, indent=self.indent)

    def tokens(self, line: int) -> list[Token]:
        return (_mlir_tokens if self.stage in MLIR_STAGES else colour_line)(self.stage, self.lines[line - 1])

    @cached_property
    def start(self) -> int:
        return stage_opening(self.kernel, self.stage)

    @cached_property
    def indent(self) -> int:
        """Assembly has none: all its padding is squeezed."""
        if self.stage in PADDED_STAGES or not self.lines:
            return 0
        read = self.kernel.mlir if self.stage in MLIR_STAGES else self.kernel.listing
        line = self.lines[first_statement(read(self.stage)) - 1]
        return len(line) - len(line.lstrip(" "))


class PythonText:
    language = "python"
    indent = _PYTHON_INDENT
    warnings: Sequence[ParseWarning] = ()

    def __init__(self, kernel: Kernel, file: int) -> None:
        self.kernel = kernel
        self.source: Source = kernel.manifest.sources[file]
        self.file_name = PureWindowsPath(self.source.path).name or "kernel.py"
        self._text = kernel.source_text(file)
        blamed = (each.line for each in kernel.manifest.diagnostics if each.stage == "python" and file == 0)
        self._blamed = [line for line in blamed if line and 0 < line <= _LAST_PLAUSIBLE_LINE]

    @property
    def text(self) -> str:
        if self._text is None:
            raise NotFoundError(self.source.problem or f"{self.source.path} was not in the upload.")
        return self._text

    @cached_property
    def lines(self) -> Sequence[str]:
        if self._text is not None:
            return Document(self._text).lines
        lines = [""] * max([*self._ops_by_line, *self._blamed], default=0)
        for line, ops in self._ops_by_line.items():
            lines[line - 1] = _summary(ops)
        return lines

    @cached_property
    def noise(self) -> Collection[int]:
        if self._text is not None:
            return ()
        return set(range(1, len(self.lines) + 1)) - {*self._ops_by_line, *self._blamed}

    @cached_property
    def quiet_lines(self) -> Sequence[int]:
        return _without(self.noise, len(self.lines))

    def outline(self) -> Outline:
        return Outline(
            lines=len(self.lines),
            noise=_runs(self.noise),
            start=self.start,
            indent=self.indent,
            available=self._text is not None,
        )

    def tokens(self, line: int) -> list[Token]:
        text = self.lines[line - 1]
        if self._text is None:
            return [("comment", text)]
        return self._coloured[line - 1] if self._coloured else colour_line("python", text)

    @cached_property
    def _coloured(self) -> list[list[Token]] | None:
        return colour_python(self.text)

    @cached_property
    def start(self) -> int:
        return max(1, min(python_opening(self.kernel, self.source.path, self._text), len(self.lines)))

    @cached_property
    def _ops_by_line(self) -> dict[int, Counter[str]]:
        """What each line of this file became, in the first stage whose locations name the file."""
        for stage in filter(self.kernel.has, _LOCATED_STAGES):
            document = self.kernel.document(stage)
            ops: dict[int, Counter[str]] = defaultdict(Counter)
            for (stack_id, name), count in Counter(
                zip(document.stack_ids, document.op_names, strict=True)
            ).items():
                lines = {frame.line for frame in document.stacks[stack_id] if frame.file == self.source.path}
                for line in lines:
                    if name and 0 < line <= _LAST_PLAUSIBLE_LINE:
                        ops[line][name] += count
            if ops:
                return dict(ops)
        return {}


Text: TypeAlias = StageText | PythonText


def open_text(kernel: Kernel, name: AnyStage, file: int = 0) -> Text:
    if name != "python":
        return kernel.memo(("stage text", name), lambda: StageText(kernel, name))
    count = len(kernel.manifest.sources)
    if not count:
        raise NotFoundError("This kernel's text names no Python file.")
    if file >= count:
        raise NotFoundError(f"This kernel has no Python file {file}. Their ids run from 0 to {count - 1}.")
    return kernel.memo(("python text", file), lambda: PythonText(kernel, file))


def window(text: Text, start: int, count: int) -> list[list[Token]]:
    return [text.tokens(line) for line in range(start, min(start + count, len(text.lines) + 1))]


def screen_at(text: Text, line: int, rows: int) -> dict[int, list[Token]]:
    """What a pane of so many rows shows, without noise, once it has scrolled to a line."""
    shown = text.quiet_lines
    top = max(0, min(bisect_left(shown, line) - rows // 3, len(shown) - rows))
    return {number: text.tokens(number) for number in (line, *shown[top : top + rows])}


def find(text: Text, wanted: str, *, noise: bool, compact: bool = False) -> list[int]:
    """The lines that hold `wanted`, as written or as shown.

    Case matters only if it has a capital, and any run of spaces and tabs matches any other.
    """
    is_lower = wanted == wanted.lower()
    pattern = re.compile(r"\s+".join(map(re.escape, re.split(r"\s+", wanted))), re.IGNORECASE * is_lower)
    # No view joins two words, so a line that shows the text has each of its words as written.
    word = max(re.findall(r"\w+", wanted), key=len, default="")
    lines: Iterable[str] = map(str.lower, text.lines) if is_lower else text.lines
    compact = compact and text.language in MLIR_STAGES

    def holds(line: int) -> bool:
        shown = text.lines[line - 1] if noise else quiet_line(text, line)
        return bool(pattern.search(shown) or (compact and pattern.search(compact_line(shown))))

    likely = (number for number, line in enumerate(lines, 1) if word in line)
    return [line for line in likely if (noise or line not in text.noise) and holds(line)]


def excerpt(text: Text, first: int, last: int, *, noise: bool, revealed: Collection[int] = ()) -> str:
    """Without noise, padding is squeezed too. `revealed` lines of noise are on show, and stay whole."""
    padding = _PADDING.get(text.language)

    def shown(line: int) -> str:
        if noise or line in text.noise:
            return text.lines[line - 1]
        quiet = quiet_line(text, line)
        return padding.sub(lambda found: found[1] or " ", quiet).rstrip() if padding else quiet

    numbers = range(first, min(last, len(text.lines)) + 1)
    return "".join(f"{shown(at)}\n" for at in numbers if noise or at not in text.noise or at in revealed)


def quiet_line(text: Text, line: int) -> str:
    """A line without its `loc(...)` or `!dbg`."""
    written = text.lines[line - 1]
    if text.language == "llir":
        before, marker, after = written.rpartition(" !dbg !")
        return before.removesuffix(",") + after.lstrip("0123456789") if marker else written
    if text.language not in MLIR_STAGES or "loc(" not in written:
        return written
    if written.count("loc(") == 1 and (plain := _PLAIN_MLIR_LOCATION.sub("", written)) != written:
        return plain  # nearly every line, and fifty times quicker than the lexer
    tokens = lexer_for(text.language).get_tokens_unprocessed(written)
    return "".join(piece for _, kind, piece in tokens if kind is not Comment.Special)


@lru_cache(maxsize=2048)
def _mlir_tokens(stage: str, line: str) -> list[Token]:
    return with_folds(colour_line(stage, line), line)


def _without(noise: Collection[int], line_count: int) -> list[int]:
    return [line for line in range(1, line_count + 1) if line not in noise]


def _runs(lines: Iterable[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for line in sorted(lines):
        if runs and runs[-1][1] == line - 1:
            runs[-1] = (runs[-1][0], line)
        else:
            runs.append((line, line))
    return runs


def _summary(ops: Counter[str]) -> str:
    """Something to tell the lines of a missing file apart by: the ops that each one became."""
    ranked = sorted(ops.most_common(), key=lambda counted: not _TELLING_OP.search(counted[0]))
    common = ranked[:_OPS_NAMED_PER_LINE]
    named = [name if count == 1 else f"{count} \N{MULTIPLICATION SIGN} {name}" for name, count in common]
    return ", ".join(named + ["…"] * (len(ops) > len(common)))
