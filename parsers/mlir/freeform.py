"""The scan for text that is not laid out one op to a line. It goes token by token, and is much slower."""

import re
from bisect import bisect_right
from itertools import accumulate

from parsers.mlir.names import MODULE_KIND, is_op_name
from parsers.mlir.ops import ROWS, kind_of, row_of
from parsers.mlir.scan import MAX_NESTING, Body, Scan, Statement
from parsers.mlir.syntax import unquote
from parsers.mlir.tokens import CLOSER, TOKEN, spaced

_CLOSERS = frozenset(CLOSER.values())
# Of the ops without a dialect, those that can stand with no result before them
_BARE_STARTS = frozenset(("module", "func", "return", "call", "br", "cond_br"))
_BEFORE_AN_OPERAND = frozenset(("=", ",", ":", "->"))
_TERMINATOR = re.compile(r"(?:return|yield|unreachable|terminator)$")
_END = " "  # stands after the last token


class _LostError(Exception):
    """Brackets do not pair up, so nothing says where the ops after this place end."""


def scan_tokens(code: str) -> Scan:
    """`code` has no comments."""
    return _Scanner(code).run()


class _Scanner:
    def __init__(self, code: str) -> None:
        self.matches = [found for found in TOKEN.finditer(code) if not found[0].startswith("{-#")]
        self.tokens = [*(found[0] for found in self.matches), _END, _END, _END]
        self.line_starts = list(accumulate((len(line) + 1 for line in code.split("\n")), initial=0))
        self.at = 0
        self.found = Scan()

    def run(self) -> Scan:
        try:
            self._statements(self.found.top, 0)
            if self.tokens[self.at] != _END:
                raise _LostError("This brace closes a region whose start is missing.")
        except _LostError as error:
            self.found.warn(self._line(self.at), str(error))
        return self.found

    def _line(self, index: int) -> int:
        return bisect_right(self.line_starts, self.matches[min(index, len(self.matches) - 1)].start())

    def _statements(self, into: list[Statement], depth: int) -> None:
        tokens = self.tokens
        while tokens[self.at] not in ("}", _END):
            start = self.at
            if not depth and self._is_alias(start):
                self.at += 2
                self._alias(tokens[start], self._line(start))
            elif colon := self._label_end(start):
                line, arguments = self._line(start), spaced(tokens[start + 1 : colon])
                into.append(Statement(line, self._line(colon), tokens[start], "", arguments))
                self.at = colon + 1
            else:
                self._op(into, depth)

    def _alias(self, name: str, line: int) -> None:
        first = self.at
        value, location = self._rest(Statement(line, line, "", "", ""), 0)
        value = spaced(self.tokens[first : self.at]) if location else value
        if value:
            self.found.define(name, value, line)
        else:
            self.found.warn(line, f"The definition of {name[:60]} is incomplete.")

    def _op(self, into: list[Statement], depth: int) -> None:
        tokens, start = self.tokens, self.at
        self.at = self._name_after_results(start) or start
        results = spaced(tokens[start : self.at - 1]) if self.at > start else ""
        line, written = self._line(start), tokens[self.at]
        is_op = self._is_name(self.at)
        statement = Statement(line, line, unquote(written) if is_op else "", results, "")
        into.append(statement)
        if is_op:
            self.found.ops.append(statement)
        self.at += written not in CLOSER or written == "{"
        try:
            statement.text, statement.location = self._rest(statement, depth)
        finally:
            statement.end_line = self._line(self.at - 1)
            statement.span = self.matches[start].start(), self.matches[self.at - 1].end()
        if not is_op:
            shown = spaced(tokens[start : min(self.at, start + 12)])
            self.found.warn(line, f"This could not be read as an op: {shown[:60]}")

    def _rest(self, owner: Statement, depth: int) -> tuple[str, str]:
        """Reads on to the next statement. Gives what stands outside regions, and the location."""
        tokens, first = self.tokens, self.at
        kept: list[str] = []
        awaited: list[str] = []
        since_region = location = 0
        while (token := tokens[self.at]) != _END:
            if not awaited and (location or token == "}" or self._starts_anew(first, depth)):
                break
            if token == "{" and awaited in ([], [")"]) and self._opens_region(owner):
                header = since_region if owner.bodies else _first_header(kept)
                owner.text = owner.text or spaced(kept[:header])  # in case the text is cut off
                self._region(owner, spaced(kept[header:]).strip(", "), depth)
                del kept[header:]
                since_region = len(kept)
                continue
            if token in CLOSER:
                location = len(kept) if token == "(" and not awaited and kept[-1:] == ["loc"] else location
                awaited.append(CLOSER[token])
            elif token in _CLOSERS and (not awaited or awaited.pop() != token):
                raise _LostError(f"This '{token}' closes no bracket of its kind.")
            kept.append(token)
            self.at += 1
        if awaited:
            raise _LostError(f"The text is cut off: the op on line {owner.line} lacks a '{awaited[-1]}'.")
        return (
            (spaced(kept[: location - 1]), spaced(kept[location + 1 : -1]))
            if location
            else (spaced(kept), "")
        )

    def _region(self, owner: Statement, header: str, depth: int) -> None:
        if max(depth, len(owner.bodies)) >= MAX_NESTING:
            raise _LostError(f"Regions nest more than {MAX_NESTING} deep; the rest is not read.")
        body = Body(self._line(self.at), header)
        owner.bodies += (body,)
        self.at += 1
        self._statements(body.statements, depth + 1)
        if self.tokens[self.at] == _END:
            raise _LostError(f"The text is cut off: the region opened on line {owner.line} is never closed.")
        self.at += 1

    def _opens_region(self, owner: Statement) -> bool:
        """Or else a dictionary. `{tt.return}` is a region, and `{tt.flatten}` is not."""
        before, _, first, second = self.tokens[self.at - 1 : self.at + 3] if self.at else ("attributes",) * 4
        if before == "attributes":
            return False
        if first == "}":
            holds = kind_of(owner.name) == MODULE_KIND or row_of(owner.name).work in (
                "function",
                "loop",
                "branch",
            )
            return before in ("(", ",", "else", "do") or (holds and not owner.bodies)
        if second == "}":
            return kind_of(first) in ROWS or _TERMINATOR.search(first) is not None
        return first[0] in "%^" or (second not in ("=", ",") and self._is_name(self.at + 1))

    def _starts_anew(self, first: int, depth: int) -> bool:
        index = self.at
        token, before = self.tokens[index], self.tokens[index - 1]
        if before in _BEFORE_AN_OPERAND:
            return False
        if token[0] == "%":
            return self._name_after_results(index) > 0
        if token[0] in "#!":
            return not depth and self._is_alias(index)
        if token[0] == "^":
            return self._label_end(index) > 0
        if token[0] == '"':  # llvm.call_intrinsic "llvm.foo"(%0)
            return self._is_name(index) and not (index == first and before.endswith("intrinsic"))
        return token in _BARE_STARTS or ("." in token and is_op_name(token))

    def _is_name(self, index: int) -> bool:
        token = self.tokens[index]
        return len(token) > 2 and self.tokens[index + 1] == "(" if token[0] == '"' else is_op_name(token)

    def _is_alias(self, index: int) -> bool:
        return self.tokens[index][0] in "#!" and self.tokens[index + 1] == "="

    def _name_after_results(self, index: int) -> int:
        """Where the op's name is, if `%a, %b:2 = name` starts here. Otherwise 0."""
        tokens = self.tokens
        while tokens[index][0] == "%":
            index += 3 if tokens[index + 1] == ":" and _is_count(tokens[index + 2]) else 1
            if tokens[index] != ",":
                return index + 1 if tokens[index] == "=" and self._is_name(index + 1) else 0
            index += 1
        return 0

    def _label_end(self, index: int) -> int:
        """Where the colon is, if `^bb1(%x: i32):` starts here. A branch's `^bb1(%x : i32)` has none."""
        tokens = self.tokens
        if tokens[index][0] != "^":
            return 0
        index += 1
        depth = 0
        while (depth or tokens[index] == "(") and tokens[index][0] not in ("^", _END):
            depth += (tokens[index] == "(") - (tokens[index] == ")")
            index += 1
        return index if tokens[index] == ":" else 0


def _is_count(token: str) -> bool:
    return len(token) <= 4 and token.isdecimal()


def _first_header(kept: list[str]) -> int:
    """Where the words start that introduce an op's first region."""
    return len(kept) - (1 if kept[-1:] == ["default"] else 2 if kept[-2:-1] == ["case"] else 0)
