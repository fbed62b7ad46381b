"""Locations, as call stacks.

However `callsite(a at b)` nests, its frames are written innermost first, so reading from left to
right gives the stack. A fused location stands for the first of its parts that names a place.
"""

import re
from collections.abc import Mapping

from parsers.documents import Frame, Stack
from parsers.mlir.syntax import STRING_PATTERN, unquote

MAX_FRAMES = 100

# "f.py":3:7    "name"    #loc4    fused<...>[    ,    ]
_TOKEN = re.compile(rf"({STRING_PATTERN})(?::(\d{{1,10}})(?::(\d{{1,10}}))?)?|(#[\w$.-]++)|fused<|[\[\],]")
_FIRST_NAME = re.compile(rf"((?>{STRING_PATTERN}))(?!:)")  # a colon makes it a file, not a name


class Locations:
    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._known: dict[str, Stack] = {"": ()}

    def stack(self, location: str, depth: int = 0) -> Stack:
        """The frames of what stands inside `loc(...)`. Undefined and circular aliases have none."""
        known = self._known.get(location)
        if known is None:
            self._known[location] = ()  # what a cycle finds
            definition = self._aliases.get(location)
            if depth > MAX_FRAMES:
                return ()
            known = self._known[location] = self._read(definition or location, location, depth)
        return known

    def name(self, location: str) -> str | None:
        """`x_ptr` for `"x_ptr"(#loc)`."""
        named = _FIRST_NAME.match(self._aliases.get(location, location).removeprefix("loc("))
        return unquote(named[1]) if named else None

    def _read(self, text: str, location: str, depth: int) -> Stack:
        frames: list[Frame] = []
        fused: list[int] = []  # how many frames there were when each open fused[...] began
        settled = 0  # how many are open in the one that already has its part
        in_metadata = False
        for token in _TOKEN.finditer(text):
            mark = token[0]
            if mark == "[":
                in_metadata = False
                fused.append(len(frames))
            elif mark == "]" and fused:
                settled = 0 if settled == len(fused) else settled
                fused.pop()
            elif settled or in_metadata:
                continue
            elif mark == ",":
                settled = len(fused) if fused and len(frames) > fused[-1] else 0
            elif mark == "fused<":
                in_metadata = True
            elif token[2]:
                frames.append(Frame(unquote(token[1]), int(token[2]), int(token[3]) if token[3] else None))
            elif token[4] and mark != location:
                frames += self.stack(mark, depth + 1)
            if len(frames) > MAX_FRAMES:
                break
        return tuple(frames[:MAX_FRAMES])
