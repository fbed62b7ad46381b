"""What a PTX module and its functions declare about themselves."""

import math
import re
from typing import NamedTuple

from parsers.debug_info.directives import parse_file
from parsers.documents import Function, Parameter

# .visible .entry add(        .func (.param .b32 func_retval0) helper(
_FUNCTION = re.compile(
    r"\.(entry|func)\b\s*+(?:\.attribute\([^)]*+\)\s*+)?(?:\([^)]*+\)\s*+)?([\w$%.]++)\s*+(?:\(([^)]*+)\))?"
)
# .param .u64 .ptr .global .align 1 add_param_0        .param .align 64 .b8 add_param_1[128]
_PARAMETER = re.compile(
    r"\s*+\.(?:param|reg)\b((?:\s*+\.[\w:]++(?:\s++\d++)?)*+)\s*+([\w$%]++)\s*+(?:\[(\d{1,9})\])?"
)
_TYPE = re.compile(r"\.((?:[busf]|bf)(\d{1,3}))\b")
_ALIGNMENT = re.compile(r"\.align\s++(\d{1,9})\b")
# .reqntid 128        .maxntid 64, 1, 1
_THREADS = re.compile(r"\.(?:reqntid|maxntid)\s++(\d{1,6}\b(?:\s*+,\s*+\d{1,6}\b){0,2})")
_TARGET = re.compile(r"\.target[ \t]++(sm_\d{2,3}[a-z]?)\b")
_VERSION = re.compile(r"\.version[ \t]++(\d++\.\d++)")
_ENTRY_HEAD = re.compile(r"\.entry\s[^{;]*+")
_FILE_LINE = re.compile(r"\.file[ \t].*")
_COMMENT = re.compile(r"//.*")


class PtxHeader(NamedTuple):
    name: str | None  # of the first entry
    target: str | None
    version: str | None
    threads: int | None
    files: tuple[str, ...]


def ptx_header(text: str) -> PtxHeader:
    """Far cheaper than a parse, for grouping files into kernels."""
    target, version, head = (_first_outside_comments(each, text) for each in (_TARGET, _VERSION, _ENTRY_HEAD))
    entry = parse_function(_COMMENT.sub("", head[0]), 0) if head else None
    files = (parse_file(directive) for directive in _FILE_LINE.findall(text))
    return PtxHeader(
        entry.name if entry else None,
        target[1] if target else None,
        version[1] if version else None,
        entry.threads if entry else None,
        tuple(dict.fromkeys(numbered[1] for numbered in files if numbered)),
    )


def _first_outside_comments(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    match = pattern.search(text)
    if match and "//" in text[text.rfind("\n", 0, match.start()) + 1 : match.start()]:
        return pattern.search(_COMMENT.sub("", text))
    return match


def parse_function(header: str, line: int) -> Function | None:
    """`header` runs up to the body's brace, and has no comments."""
    start = re.search(r"\.(?:entry|func)\b", header)
    match = _FUNCTION.match(header, start.start()) if start else None
    if not match:
        return None
    parameters = filter(None, map(_parse_parameter, (match[3] or "").split(",")))
    sizes = _THREADS.search(header, match.end())
    threads = math.prod(map(int, sizes[1].split(","))) if sizes else None
    return Function(match[2], line, line, match[1] == "entry", tuple(parameters), threads)


def _parse_parameter(text: str) -> Parameter | None:
    match = _PARAMETER.match(text)
    if not match:
        return None
    own, pointer, _ = match[1].partition(".ptr")  # an alignment after `.ptr` is the pointee's
    kind, alignment = _TYPE.search(own), _ALIGNMENT.search(own)
    return Parameter(
        name=match[2],
        type=kind[1] if kind else own.strip(" \t."),
        size=int(kind[2]) // 8 * int(match[3] or 1) if kind else None,
        alignment=int(alignment[1]) if alignment else None,
        is_pointer=bool(pointer),
    )
