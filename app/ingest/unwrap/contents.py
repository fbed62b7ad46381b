"""The order in which wrappers come off: escapes, prefixes, diff marks, line wraps, then the text around."""

import re
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from app.ingest.decoding import plain_spaces
from app.ingest.unwrap import diffs
from app.ingest.unwrap.clean import clean_language, holds_function, is_whole_mlir
from app.ingest.unwrap.escapes import held_by_xla, unescape
from app.ingest.unwrap.prefixes import WRITER, Line, by_writer, peel, stream_splits, without_first_prefix
from app.ingest.unwrap.segments import WRAPPED, Document, segments
from app.ingest.unwrap.wraps import rejoin

# // -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //
# // -----// IR Dump Before InlinerPass: inline{max-iterations=4 } ('tt.func' operation: @f) //----- //
# // -----// SoftwarePipeliner internal IR Dump After: LowerLoops
_HEADER = re.compile(r"IR Dump (Before|After)(:?) ([^\n]{1,4000})")
_PASS_NAME = re.compile(r"(?:[\w{}()]+(?: namespace\))?::)*(.+?)(?=: | \(| Failed| //| \*\*\*|\s*$)")
_PASS_OPTIONS = re.compile(r"\{([^{}]*)\}")
_SLICE_FROM = 8 << 20  # a larger log is unwrapped one snapshot at a time, to bound memory
_HALF_A_DIFF = "The diff leaves out the lines that did not change, so parts of the text are missing."


class PassHeader(NamedTuple):
    name: str
    is_before: bool
    options: str | None = None
    on_function: bool = False
    failed: bool = False
    is_internal: bool = False  # printed by a pass halfway through its own work


Content: TypeAlias = Document | PassHeader | str  # a str is a line of other text


def _header(match: re.Match[str]) -> PassHeader:
    title = match[3]
    name, options = _PASS_NAME.match(title[:300]), _PASS_OPTIONS.search(title)
    return PassHeader(
        name[1] if name else title[:300],
        is_before=match[1] == "Before",
        options=" ".join(options[1].split()) or None if options else None,
        on_function="func' operation" in title,
        failed=" Failed" in title,
        is_internal=bool(match[2]),
    )


def _snapshots(text: str) -> Iterator[PassHeader | str]:
    """A pass log as its headers and the texts between them."""
    start = 0
    for match in _HEADER.finditer(text):
        line_start = max(start, text.rfind("\n", start, match.start()) + 1)
        yield text[start:line_start]
        yield _header(match)
        start = match.end() + 1
    yield text[start:]


def _has_one_writer(text: str) -> bool:
    """Whether a log can be cut at its headers before any prefix is off."""
    starts = [match.start() for match in _HEADER.finditer(text)]
    prefixes = {text[max(0, start - 400) : start].rpartition("\n")[2] for start in starts}
    if all(re.fullmatch(r"// (?:-----// |\*\*\* )?(?:\w+ internal )?", prefix) for prefix in prefixes):
        return bool(prefixes)
    is_escaped = any("\\n" in prefix or '"' in prefix for prefix in prefixes)
    writers = {tuple(WRITER.findall(prefix)) for prefix in prefixes}
    return len(text) > _SLICE_FROM and len(writers) == 1 and not is_escaped


def _reunited(found: list[Content]) -> list[Content]:
    """People put a module's aliases in a block of their own, with prose before the code."""
    kept: list[Content] = []
    last: tuple[int, Document] | None = None
    for item in found:
        if isinstance(item, Document) and item.language == "mlir":
            first_alias = last and last[1].only_aliases and last[1].text.split(maxsplit=1)[0]
            if last and first_alias and not item.only_aliases and f"{first_alias} =" not in item.text:
                item.text, kept[last[0]] = last[1].text + item.text, ""
            last = len(kept), item
        kept.append(item)
    return kept


def _plain(lines: list[Line]) -> list[Content]:
    texts, wrapped = rejoin(lines)
    found: list[Content] = []
    start = 0
    for number, text in enumerate(texts):
        if "IR Dump " in text and (match := _HEADER.search(text)):
            found += [*segments(texts[start:number]), _header(match)]
            start = number + 1
    found += segments(texts[start:])
    for document in found:
        if wrapped and isinstance(document, Document) and WRAPPED not in document.warnings:
            document.warnings.append(WRAPPED)
    return _reunited(found)


def _damage(found: list[Content]) -> int:
    return sum(item.is_damaged + item.strays for item in found if isinstance(item, Document))


def _untangled(lines: list[Line]) -> list[Content]:
    """Where several processes wrote at once, the reading that leaves the fewest broken documents."""
    best = [item for stream in by_writer(lines) for item in _plain(stream)]
    for streams in stream_splits(lines) if _damage(best) else ():
        found = [item for stream in streams for item in _plain(stream)]
        if _damage(found) < _damage(best):
            best = found
    return best


def _both_sides(lines: list[str]) -> Iterator[Content]:
    for side in diffs.sides(lines):
        for item in _plain([Line("", line) for line in side.lines]):
            if isinstance(item, Document) and side.name:
                item.side, item.label = side.name, side.label
                item.warnings += [_HALF_A_DIFF] * side.has_gaps
            yield item


def _unwrapped(text: str) -> Iterator[Content]:
    for take_off in (str, without_first_prefix):
        language = clean_language(bare := take_off(text))
        if language := language or ("mlir" if take_off is str and is_whole_mlir(text) else None):
            yield Document(language, bare.rstrip("\n") + "\n", sure_lines=bare.count("\n") + 1)
            return
    lines = unescape(text).split("\n")
    if not diffs.is_diff(lines):
        peeled = peel(lines, is_diff=any("@@ -" in line and diffs.HUNK.search(line) for line in lines))
        lines = [line.text for line in peeled]
        if not diffs.is_diff(lines):
            found = _untangled(peeled)
            is_known = any(isinstance(item, Document) and not item.is_fragment for item in found)
            # Oddly spaced and damaged at once: the parser can make more of it, and will say what is wrong.
            yield from (
                found
                if is_known or not holds_function(text)
                else [Document("mlir", text.rstrip("\n") + "\n")]
            )
            return
    yield from _both_sides(lines)


def contents(text: str) -> Iterator[Content]:
    """Everything in a text, in order: documents, a pass log's headers, and the lines of other text."""
    held, text = held_by_xla(plain_spaces(text))
    yield from (item for module in held for item in _unwrapped(module))
    if "IR Dump " in text and _has_one_writer(text):
        for part in _snapshots(text):
            if isinstance(part, PassHeader):
                yield part
            else:
                yield from _unwrapped(part)
    else:
        yield from _unwrapped(text)
