"""Call stacks from the debug metadata at the end of an LLVM module."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from parsers.documents import Frame, Stack
from parsers.escapes import unescape_ir
from parsers.scanning import MAX_STACK_DEPTH, join_path

# !DILocation(line: 233, column: 15, scope: !23, inlinedAt: !29)
_LOCATION = re.compile(
    r"(?:distinct )?!DILocation\(line: (\d{1,9})(?:, column: (\d{1,9}))?, scope: !(\d++)"
    r"(?:, inlinedAt: !(\d++))?"
)
# distinct !DILexicalBlockFile(scope: !25, file: !24, discriminator: 0)
_FILE_FIELD = re.compile(r"\bfile: !(\d++)")
_PARENT = re.compile(r"(?:distinct )?!DILexicalBlock(?:File)?\(scope: !(\d++)")
# !DIFile(filename: "add.py", directory: "/project")
_FILE = re.compile(r'!DIFile\(filename: "([^"]*+)", directory: "([^"]*+)"')


class _Location(NamedTuple):
    line: int
    column: int
    scope: str
    inlined_at: str | None


class _Scope(NamedTuple):
    path: str | None
    parent: str | None


def file_path(node: str) -> str | None:
    """The path in a `!DIFile(...)` that starts the text."""
    match = _FILE.match(node)
    return join_path(unescape_ir(match[2]), unescape_ir(match[1])) if match else None


class Metadata:
    def __init__(self, nodes: Mapping[str, str]) -> None:
        """`nodes` holds each definition by its number, as in {"8": "!DILocation(...)"}."""
        self._locations: dict[str, _Location] = {}
        self._paths: dict[str, str] = {}
        self._scopes: dict[str, _Scope] = {}
        others = {}
        for number, text in nodes.items():
            if match := _LOCATION.match(text):
                self._locations[number] = _Location(int(match[1]), int(match[2] or 0), match[3], match[4])
            elif (path := file_path(text)) is not None:
                self._paths[number] = path
            else:
                others[number] = text
        for number, text in others.items():
            file, parent = _FILE_FIELD.search(text), _PARENT.match(text)
            self._scopes[number] = _Scope(self._paths.get(file[1]) if file else None, parent and parent[1])

    def files(self) -> list[str]:
        return list(dict.fromkeys(self._paths.values()))

    def stack(self, number: str | None) -> Stack:
        chain: list[_Location] = []
        while number in self._locations and len(chain) < MAX_STACK_DEPTH:
            chain.append(self._locations[number])
            number = chain[-1].inlined_at
        if not chain or not chain[0].line:
            return ()
        frames = zip(self._frame_paths(chain), chain, strict=True)
        return tuple(Frame(path, place.line, place.column) for path, place in frames if path and place.line)

    def _frame_paths(self, chain: list[_Location]) -> list[str | None]:
        """Up to Triton 3.1, all frames share the innermost one's scope. Its parents have their files."""
        scopes = [self._scopes.get(place.scope) for place in chain]
        if len(chain) > 1 and all(place.scope == chain[0].scope for place in chain):
            nested = scopes[:1]
            while nested[-1] and nested[-1].parent and len(nested) <= len(chain):
                nested.append(self._scopes.get(nested[-1].parent))
            if len(nested) == len(chain):
                scopes = nested
        return [scope.path if scope else None for scope in scopes]
