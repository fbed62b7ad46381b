"""The cheap first pass: which statement starts on which line, and how statements nest.

It counts on the compiler's own layout, one op to a line; see freeform.py for any other.
A statement stays text here. A line that cannot be read is reported, and reading goes on at the next.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from parsers.documents import ParseWarning
from parsers.mlir.names import OP_NAME_PATTERN
from parsers.mlir.ops import ROWS, kind_of
from parsers.mlir.syntax import STRING, VALUE_PATTERN, imbalance, split_location, without_comment
from parsers.mlir.tokens import are_as_printed

MAX_NESTING = 64
MAX_WARNINGS = 100

_RESULT = rf"{VALUE_PATTERN}(?::\d{{1,4}})?"
_RESULTS = rf"{_RESULT}(?:\s*+,\s*+{_RESULT})*+"
# %a, %b:2 = tt.load ...    "tt.reduce"(...    return
_HEAD = re.compile(
    rf'(?:({_RESULTS})\s*+=\s*+)?(?:"([^"\\]++)"(?=\s*+\()|({OP_NAME_PATTERN})(?=[\s({{<]|$)(?!\s*+=))'
)
_DEFINED = re.compile(rf"({_RESULTS})\s*+=")
# #blocked = #ttg.blocked<...>    !tile = tensor<...>
_ALIAS = re.compile(r"([#!][\w$.-]++)\s*+=\s*+")
# ^bb1(%arg0: f32):
_LABEL = re.compile(r"(\^[\w$.-]++)\s*+(\(.*\))?\s*+:")
# A further region of the op before, on a line of its own: `default {`, `partition0(...) num_warps(4) {`
_NEXT_REGION = re.compile(r"(?:default|else|do|case\s++\d++)\s*+\{|partition\d++\(.*\{")
_GOES_ON = re.compile(r":|->|,|\*|<?\{(?!-#)|\(\{|loc\(|(?:to|into|step|attributes)\s|iter_args\(")
_DICTIONARY_ENTRY = re.compile(r'(?:[\w.$-]++|"[^"]*+")\s*+=')
_ELISION = re.compile(r"[\[(<]?(?:\.{3}|…)")
# { %0 = ...    { ^bb0    { scf.yield %0
_INLINE_REGION = re.compile(r"\{\s*+(?:%|\^|\w++\.[\w.]++\s++[%@a-z])")
_UNFINISHED_ENDS = (",", "=", ":", "->", " *", " to")
_BALANCED = (0, 0, 0, 0)
_REGION_OPENERS = ((0, 1, 0, 0), (1, 1, 0, 0))  # `... {` and the generic form's `... ({`


@dataclass(slots=True)
class Body:
    """A region's statements."""

    line: int
    header: str = ""
    statements: list[Statement] = field(default_factory=list)


@dataclass(slots=True)
class Statement:
    """An op or a block's label. An unreadable one has no name, and only says what it would define."""

    line: int
    end_line: int
    name: str
    results: str
    text: str  # after the name, less regions and location
    location: str = ""  # inside loc(...)
    bodies: tuple[Body, ...] = ()
    span: tuple[int, int] | None = None  # its place in the text, where it may share its lines


@dataclass(slots=True)
class Scan:
    top: list[Statement] = field(default_factory=list)
    ops: list[Statement] = field(default_factory=list)  # at any depth, in written order
    aliases: dict[str, str] = field(default_factory=dict)
    alias_lines: dict[str, int] = field(default_factory=dict)
    warnings: list[ParseWarning] = field(default_factory=list)
    is_as_printed: bool = False  # laid out and spaced as by the compiler

    def define(self, alias: str, value: str, line: int) -> None:
        if alias in self.aliases:
            self.warn(line, f"{alias[:60]} is already defined, on line {self.alias_lines[alias]}.")
        self.aliases[alias], self.alias_lines[alias] = value, line

    def warn(self, line: int, message: str) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(ParseWarning(line, message))
        elif len(self.warnings) == MAX_WARNINGS:
            self.warnings.append(ParseWarning(line, "Further problems are not listed."))


@dataclass(slots=True)
class _Open:
    owner: Statement
    outer: list[Statement]
    damaged: bool = False  # a brace may be lost in here, so indentation decides what a `}` closes


def scan(lines: list[str]) -> Scan:
    return _Scanner(lines).run()


class _Scanner:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.code = [(without_comment(line) if "//" in line else line).strip() for line in lines]
        self.number = 0  # of the last line taken
        self.found = Scan()
        self.current = self.found.top
        self.open: list[_Open] = []
        self.too_deep = 0
        self.is_irregular = False
        self.headers: list[str] = []

    def run(self) -> Scan:
        while self.number < len(self.code):
            code = self.code[self.number]
            self.number += 1
            if not code:
                continue
            if code[0] in "#!":
                self._alias(code)
            elif head := _HEAD.match(code):
                self._op(head, code)
            elif code[0] == "}":
                self._close(code)
            else:
                self._other(code)
        if self.open:
            owner = self.open[-1].owner
            self._warn(f"The text is cut off: the region opened on line {owner.line} is never closed.")
        for unclosed in self.open:
            unclosed.owner.end_line = self.number
        self.found.is_as_printed = not (self.is_irregular or self.found.warnings) and self._is_as_printed()
        return self.found

    def _is_as_printed(self) -> bool:
        pieces = {*self.headers, *self.found.aliases.values()}
        for each in self.found.ops:
            text = each.text
            if each.bodies:
                if not all(body.statements for body in each.bodies):
                    return False  # perhaps an empty dictionary
            elif text.endswith("}") and each.name.startswith(("scf.", "tt.func", "module")):
                return False  # perhaps `{scf.yield}`
            elif not (text or each.location or kind_of(each.name) in ROWS):
                return False  # perhaps a flag in a dictionary, on a line of its own
            pieces.update(text.rpartition(" : ")[::2])  # most ops share their types
            if '"' in each.location:
                pieces.add(f"({each.location})")
        return are_as_printed(pieces)

    def _warn(self, message: str, line: int = 0) -> None:
        self.found.warn(line or self.number, message)

    def _alias(self, code: str) -> None:
        line, alias = self.number, _ALIAS.match(code)
        if alias is None:
            return self._unreadable(code, line)
        value = code[alias.end() :]
        if not (value.startswith("loc(") and value.endswith(")")):
            value, balance = self._whole(value)
            if balance != _BALANCED or not value:
                return self._warn(f"The definition of {alias[1][:60]} is incomplete.", line)
        return self.found.define(alias[1], value, line)

    def _op(self, head: re.Match[str], code: str) -> None:
        line = self.number
        text, balance = self._whole(code[head.end() :])
        opens = balance in _REGION_OPENERS and text.endswith("{")
        if not opens and (balance != _BALANCED or text.endswith(_UNFINISHED_ENDS)):
            return self._unreadable(code, line, "This op is incomplete, and was skipped")
        if "{" in text and not opens and _INLINE_REGION.search(STRING.sub("", text)):
            self._warn("The ops in this line's region are not read, since the text is damaged.", line)
        statement = Statement(line, self.number, head[2] or head[3], head[1] or "", text)
        self.current.append(statement)
        self.found.ops.append(statement)
        if opens:
            statement.text = text[:-1]
            self._enter(statement, "")
        else:
            statement.text, statement.location = split_location(text)
        return None

    def _whole(self, text: str) -> tuple[str, tuple[int, ...]]:
        """Joins the lines that continue a statement. Also gives the brackets that are left open."""
        balance: tuple[int, ...] = imbalance(text)
        parts = [text]
        while self.number < len(self.code) and self._continues(parts[-1], balance, self.code[self.number]):
            following = self.code[self.number]
            self.number += 1
            self.is_irregular = True
            if following:
                parts.append(following)
                balance = tuple(a + b for a, b in zip(balance, imbalance(following), strict=True))
        return " ".join(parts), balance

    @staticmethod
    def _continues(last: str, balance: tuple[int, ...], following: str) -> bool:
        if balance == _BALANCED and not last.endswith(_UNFINISHED_ENDS):
            return bool(_GOES_ON.match(following))
        if balance in _REGION_OPENERS and last.endswith("{"):
            return bool(_DICTIONARY_ENTRY.match(following))
        if following.startswith("}"):
            return balance[1] > 0
        starts_anew = _HEAD.match(following) or _ALIAS.match(following) or _ELISION.match(following)
        return not starts_anew and not following.startswith("^") and min(balance) >= 0

    def _enter(self, owner: Statement, header: str) -> None:
        if len(self.open) >= MAX_NESTING or len(owner.bodies) >= MAX_NESTING:
            if not self.too_deep:
                self._warn(f"Regions nest more than {MAX_NESTING} deep; deeper ones are read as one.")
            self.too_deep += 1
            return
        body = Body(self.number, header)
        self.headers.append(header)
        owner.bodies += (body,)
        self.open.append(_Open(owner, self.current))
        self.current = body.statements

    def _close(self, code: str) -> None:
        if self.too_deep:
            self.too_deep -= not code.endswith("{")
            return
        if self.open and self.open[-1].damaged and not self._realign():
            return
        if not self.open:
            self._warn("This brace closes a region whose start is missing.")
            return
        owner = self._leave()
        tail = code[1:].strip()
        if tail.endswith("{"):
            self._enter(owner, tail[:-1].strip(", "))
            return
        if tail.startswith("}"):
            self._close_several(tail)
            return
        closes_list = tail.startswith(")")
        tail, balance = self._whole(tail[closes_list:])
        if balance != _BALANCED:
            self._warn("The end of this op is incomplete.")
            tail = ""
        tail, owner.location = split_location(tail)
        owner.text += f"{')' * closes_list} {tail}"
        owner.end_line = self.number

    def _close_several(self, tail: str) -> None:
        self.is_irregular = True
        for _ in range(min(len(self.open), len(tail) - len(tail.lstrip("}")) + tail.count(" }"))):
            self._leave()

    def _leave(self) -> Statement:
        left = self.open.pop()
        self.current = left.outer
        left.owner.end_line = self.number
        return left.owner

    def _realign(self) -> bool:
        """Closes regions whose own brace was lost. False if this brace's opening line was lost."""
        indent = self._indent(self.number)
        indents = [self._indent(each.owner.line) for each in self.open]
        if indent > indents[-1]:
            return False
        while indent < indents[-1] and indent in indents:
            indents.pop()
            self._leave()
        return True

    def _indent(self, line: int) -> int:
        start = self.lines[line - 1][:400]
        return len(start) - len(start.lstrip())

    def _other(self, code: str) -> None:
        if label := _LABEL.fullmatch(code):
            self.current.append(Statement(self.number, self.number, label[1], "", label[2] or ""))
            self.headers.append(label[2] or "")
        elif self.current and _NEXT_REGION.fullmatch(code):
            self._enter(self.current[-1], code[:-1].strip())
        elif code.startswith("{-#"):  # resources, such as a crash reproducer's pipeline
            self.is_irregular = self.is_irregular or code != "{-#"
            while self.number < len(self.code) and not self.code[self.number - 1].endswith("#-}"):
                self.number += 1
        elif _ELISION.match(code):
            self._unreadable(code, self.number, "Lines are left out here")
        else:
            self._unreadable(code, self.number)

    def _unreadable(self, code: str, line: int, problem: str = "This line could not be read") -> None:
        self._warn(f"{problem}: {code[:60]}{'...' if len(code) > 60 else ''}", line)
        defined = _DEFINED.match(code)
        statement = Statement(line, self.number, "", defined[1] if defined else "", "")
        self.current.append(statement)
        if code.endswith("{") and self.number == line:
            self._enter(statement, "")
        elif self.open:
            self.open[-1].damaged = True
