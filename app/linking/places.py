"""A place in a kernel: a line of a stage, with the line of Python behind it."""

import re
from pathlib import PurePosixPath

from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.linking import stack_at, stack_basis
from parsers.documents import Frame, Stack

_LIBRARY_FILE = re.compile(r"/triton/(language|experimental)/|/_inductor/(runtime/)?triton_helpers\.py")


class SourceLine(Record):
    file: str
    line: int
    column: int | None = None
    inferred: bool = False  # from the order of the instructions, for IR that has no locations

    def __str__(self) -> str:
        return f"{PurePosixPath(self.file).name}:{self.line}"


class Place(Record):
    stage: Stage
    line: int
    source: SourceLine | None = None  # the innermost frame outside Triton's own library

    def __str__(self) -> str:
        return str(self.source) if self.source else f"{self.stage.upper()} line {self.line}"

    @property
    def with_stage(self) -> str:
        """`ttgir:61 matmul.py:18`"""
        return f"{self.stage}:{self.line}" + f" {self.source}" * bool(self.source)


def user_frame(stack: Stack) -> Frame | None:
    outside = (frame for frame in stack if not _LIBRARY_FILE.search(frame.file))
    return next(outside, stack[0] if stack else None)


def source_at(kernel: Kernel, stage: Stage, line: int) -> SourceLine | None:
    written = kernel.document(stage).stack_at(line)
    frame = user_frame(written or stack_at(kernel, stage, line))
    if frame is None:
        return None
    inferred = not written and stack_basis(kernel, stage) == "inferred"
    return SourceLine(file=frame.file, line=frame.line, column=frame.column, inferred=inferred)


def place_at(kernel: Kernel, stage: Stage, line: int) -> Place:
    return Place(stage=stage, line=line, source=source_at(kernel, stage, line))
