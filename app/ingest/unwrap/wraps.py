"""Line breaks that are not the compiler's: those added at a terminal's width."""

import re
from itertools import pairwise

from app.ingest.unwrap.grammar import bare, could_be_code, is_unfinished
from app.ingest.unwrap.prefixes import Line
from parsers.detect import language_of

NARROWEST, WIDEST = 40, 400
_LONGEST_JOINED = 1 << 14
# A tab, a label, a brace on its own, a directive, or a comment
_FRESH = re.compile(
    r"\t| {2,}\S|[\w$.]+:(?:$|\s+[;/])|[{})]\s*$|\} loc\(|\.(?:b\d+|loc|file|section)\s|//|; "
)


def _stops_short(text: str) -> bool:
    if text.count('"') % 2 or is_unfinished(text):
        return True
    code = bare(text)
    return code.count("{") - code.rstrip().endswith("{") > code.count("}")


def _goes_on(text: str, following: str) -> bool:
    """Whether `following` is the rest of a line that fills the width."""
    if not following.strip() or not could_be_code(text):
        return False
    if _stops_short(text):
        return not (following.startswith(("  ", "\t")) and could_be_code(following))
    if following.strip() == "{" and not text.rstrip().endswith((")", ";")):
        return True
    return not (language_of(following) or (_FRESH.match(following) and could_be_code(following)))


def _width(lines: list[Line]) -> int | None:
    """The length of the longest code lines, where they break off into something that is no line of code."""
    lengths = [len(prefix) + len(text) for prefix, text in lines]
    sure = [n for n, line in enumerate(lines[:-1]) if lengths[n] >= NARROWEST and language_of(line.text)]
    width = max((lengths[n] for n in sure), default=0)
    if not NARROWEST <= width <= WIDEST:
        return None
    pairs = [(lines[n].text, lines[n + 1].text) for n in sure if lengths[n] == width]
    broken = [
        text for text, rest in pairs if rest[:2].strip() and not could_be_code(rest) and rest[:3] != "```"
    ]
    # Prose can follow one longest line by chance.
    return width if len(broken) > 1 or any(map(_stops_short, broken)) else None


def rejoin(lines: list[Line]) -> tuple[list[str], bool]:
    """The lines without their prefixes, and whether any were joined."""
    width = _width(lines)
    if width is None or _wrapped_between_words(lines, width):
        return [line.text for line in lines], False
    joined: list[str] = []
    room = -1  # how far the previous line stopped short of the width
    for prefix, text in lines:
        # Copying drops the space that a line ended in.
        is_full = room == 0 or (room == 1 and _stops_short(joined[-1]) and not language_of(text))
        if is_full and len(joined[-1]) < _LONGEST_JOINED and _goes_on(joined[-1], text):
            joined[-1] += " " * room + text
        else:
            joined.append(text)
        room = width - len(prefix) - len(text)
    return joined, len(joined) < len(lines)


def _wrapped_between_words(lines: list[Line], width: int) -> bool:
    """Then most broken lines stop well before the width."""
    lengths = [
        len(line.prefix) + len(line.text)
        for line, rest in pairwise(lines)
        if language_of(line.text) and rest.text[:1].strip() and not could_be_code(rest.text)
    ]
    return sum(width - 30 < length < width - 1 for length in lengths) > lengths.count(width)
