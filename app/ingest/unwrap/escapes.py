"""Text that was escaped on its way: terminal colours, HTML, JSON, and the strings of Python and MLIR."""

import html
import json
import re
from collections.abc import Iterator

from app.ingest.decoding import plain_spaces
from app.ingest.unwrap.grammar import SURE_IN_LINE
from parsers.escapes import unescape_ir

# A colour code, raw or as `cat -v` and CI pages show it; a hyperlink or title; a character set switch
_TERMINAL = re.compile(
    r"(?:\x1b|\^\[|\u241b|\ufffd)\[[0-9;?]{0,40}[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B"
    r"|\[\d{1,2}(?:;\d{1,3}){0,6}m"
)
_HTML_ESCAPED = re.compile(r"&(?:amp;)*(?:lt|gt|quot|nbsp|#x?[0-9a-fA-F]{2,4});")
_LINE_TAG = re.compile(r"(?:<br ?/?>|</(?:div|p|li|tr)>)\n?|</?pre\b[^<>]{0,1000}>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:a|b|body|code|div|em|font|h\d|head|html|i|li|ol|p|span|strong|table|tbody|td|tr|ul)(?:\s[^<>]{0,1000})?>",
    re.IGNORECASE,
)
_MARKDOWN_ESCAPED = re.compile(r"tensor\\<|make\\_range|program\\_id|\\_param\\_")
_MARKDOWN_ESCAPE = re.compile(r"\\([_<>\[\]*#!{}])")
_LITERAL = r"""(?<![\w\\])[bu]?(?:"(?:[^"\\\n]++|\\.)*+(?:"|$)|'(?:[^'\\\n]++|\\.)*+(?:'|$))"""
_ONE_LITERAL = re.compile(_LITERAL, re.MULTILINE)
# pprint and notebooks write a long string as one literal a line.
_LITERALS = re.compile(rf"{_LITERAL}(?:(?:[ ,+\\]*+\n\s*+|, ){_LITERAL}(?!\s*:))*+", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")
_SIMPLE = {"n": "\n", "t": "\t", "r": "", "\\": "\\", '"': '"', "'": "'", "/": "/"}
_TRIPLE_QUOTED = re.compile(r"""(?<![\w"'])([rRfFbB]{0,2})("{3}|'{3})(?:\\\n)?(.*?)(?:\2|\Z)""", re.DOTALL)
# A quotation that touches its code:   }```     }]]></failure>     })";     R"(module {     text="#loc =
_TOUCHING_QUOTE = re.compile(
    r"(?<=[^\s`])```$|(?<=[});])```|\]\]></|(?<=\n\})\)?[\"'`](?=\W{0,8}$)"
    r"|[\"(](?=#\w++ = (?:#|loc\()|module (?:attributes )?\{)",
    re.MULTILINE,
)
# ir = "module {\0A ...", itself perhaps inside a string, so that its quotes and backslashes are escaped too
_XLA_IR = re.compile(r"""ir ?= ?(\\22|\\?")((?:[^"\\\n]++|(?!\1)\\.)*+)\1?""")
_FEWEST_LINES = 5  # an op's own strings come in shorter runs
_DEEPEST = 3  # a repr inside JSON inside HTML


def _holds_code(text: str) -> bool:
    return any(SURE_IN_LINE.search(line[:800]) for line in text.split("\n", 5000)[:5000])


def _unescaped(body: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1] or match[2]
        return chr(int(code, 16)) if code else _SIMPLE.get(match[3], match[0])

    return _ESCAPE.sub(character, body).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _body(literal: str) -> str:
    quoted = literal.lstrip("bu")
    return quoted[1:].removesuffix(quoted[0])


def _open_literals(match: re.Match[str]) -> str:
    literals = list(_ONE_LITERAL.finditer(match[0]))
    if "\\n" not in match[0] and len(literals) < _FEWEST_LINES:
        return match[0]
    parts = [(_unescaped(_body(literal[0])), match[0].startswith(",", literal.end())) for literal in literals]
    text = "".join(part.removesuffix("\n") + "\n" if is_item else part for part, is_item in parts)
    is_nested = "\\n" in text and _holds_code(text.replace("\\n", "\n"))
    return f"\n{text}\n```\n" if ("\n" in text and _holds_code(text)) or is_nested else match[0]


def _open_bare(line: str) -> str:
    """A repr whose quotes were lost."""
    if line.count("\\n") < 3 or line.count("\\\\n") * 2 > line.count("\\n"):
        return line
    first = line.index("\\n")
    if any(literal.start() < first < literal.end() for literal in _ONE_LITERAL.finditer(line, 0, first + 2)):
        return line
    return text if _holds_code(text := _unescaped(line)) else line


def _open_triple_quoted(match: re.Match[str]) -> str:
    flags, body = match[1].lower(), match[3]
    if "f" in flags or "<{{" in body or "attributes {{" in body or "module {{" in body:
        body = body.replace("{{", "{").replace("}}", "}")
    if "r" not in flags:
        body = body.replace("\\\\", "\\")
    return f"\n```\n{body}\n```\n"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _strings(item)
    elif isinstance(value, list) and all(isinstance(item, str) for item in value):
        yield ("" if any(item.endswith("\n") for item in value) else "\n").join(value)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _from_json_lines(lines: list[str]) -> str | None:
    """A structured log, with a line of output in one field of each record."""
    records = []
    for line in lines:
        try:
            record = json.loads(line) if line.startswith("{") else None
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            records.append({key: value for key, value in record.items() if isinstance(value, str)})
    field = next((key for record in records for key, value in record.items() if _holds_code(value)), None)
    if field is None or 2 * len(records) < len(lines):
        return None
    return "\n".join(record.get(field, "").removesuffix("\n") for record in records)


def _from_json(text: str) -> str:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return text
    try:
        return "\n```\n".join(_strings(json.loads(text)))
    except (ValueError, RecursionError):
        return _from_json_lines(text.strip().split("\n")) or text


def _from_html(text: str) -> str:
    if not _HTML_ESCAPED.search(text) and "<br" not in text and "<pre" not in text and "<code" not in text:
        return text
    text = _TAG.sub("", _LINE_TAG.sub("\n", text))
    return html.unescape(text) if _HTML_ESCAPED.search(text) or "&amp;" in text else text


def held_by_xla(text: str) -> tuple[list[str], str]:
    """The Triton modules in the custom calls of StableHLO or HLO, and the text without them."""
    held = []

    def take(match: re.Match[str]) -> str:
        module = unescape_ir(match[2] if match[1] == '"' else unescape_ir(match[2]))
        if "tt.func" not in module or module.startswith("ML\ufffdR"):  # bytecode
            return match[0]
        held.append(module)
        return f"ir = {match[1] * 2}"

    return held, _XLA_IR.sub(take, text) if "xla.gpu.triton" in text else text


def unescape(text: str) -> str:
    for _ in range(_DEEPEST):
        before = text
        text = plain_spaces(_from_html(_TERMINAL.sub("", _from_json(text)))).replace("\r\n", "\n")
        if '"""' in text or "'''" in text:
            text = _TRIPLE_QUOTED.sub(_open_triple_quoted, text)
        if "\\n" in text or "', '" in text:
            text = _LITERALS.sub(_open_literals, "\n".join(map(_open_bare, text.split("\n"))))
        if text == before:
            break
    text = _TOUCHING_QUOTE.sub("\n```\n", text)
    return _MARKDOWN_ESCAPE.sub(r"\1", text) if _MARKDOWN_ESCAPED.search(text) else text
