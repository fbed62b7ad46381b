"""Keeps the lines of an IR file from passing for lines of Python.

MLIR's parser locates whatever has no `loc(...)` at its place in the file: an op that an edit added, and
every loop variable, whose location is never printed. Line info then gives that number under the name of
the Python file. The text here is what Triton printed after parsing, so its form can be relied on.
"""

from __future__ import annotations

import re

_LOOP = re.compile(r"(?P<indent> *)(?P<results>%[^=]* = )?scf\.(?P<kind>for|while) ")
_FOR = re.compile(
    r"(?P<unsigned>unsigned )?(?P<counter>\S+) = (?P<bounds>\S+ to \S+ step \S+)"
    r"(?: iter_args\((?P<carried>[^)]*)\) -> \((?P<types>.*)\))? *(?:: (?P<type>\w+) )?\{"
)
_CLOSING = re.compile(r" *\}(?P<attributes>.*?) (?P<location>loc\(.*\))")


def relocated(printed: str, file_name: str, loops: list[list[str]]) -> str:
    """`loops` has, for each loop in written order, the locations of its variables."""
    lines = re.sub(rf'"{re.escape(file_name)}":\d+:\d+', "unknown", printed).split("\n")
    starts = [(number, head) for number, head in enumerate(map(_LOOP.match, lines)) if head]
    for index, (number, head) in enumerate(starts):
        places = loops[index] if len(loops) == len(starts) else []
        if head["kind"] == "for":
            _spell_out(lines, number, head, places)
        else:
            lines[number] = head[0] + _located_variables(lines[number][head.end() :], places)
    return "\n".join(lines)


def _located_variables(assignments: str, places: list[str]) -> str:
    remaining = iter(places)
    return re.sub(r"%\S+(?= = %)", lambda name: f"{name[0]} loc({next(remaining, 'unknown')})", assignments)


def _spell_out(lines: list[str], start: int, head: re.Match[str], places: list[str]) -> None:
    """Only the generic form of `scf.for` has room for its counter's location."""
    end = next(at for at in range(start + 1, len(lines)) if lines[at].startswith(head["indent"] + "}"))
    loop, closing = _FOR.fullmatch(lines[start], head.end()), _CLOSING.fullmatch(lines[end])
    if loop is None or closing is None:
        return
    carried = re.findall(r"(%\S+) = (%[^\s,]+)", loop["carried"] or "")
    counter, results = loop["type"] or "index", _split(loop["types"]) if carried else []
    names, types = [loop["counter"], *(name for name, _ in carried)], [counter, *results]
    places = places if len(places) == len(names) else ["unknown"] * len(names)
    arguments = ", ".join(f"{name}: {types[at]} loc({places[at]})" for at, name in enumerate(names))
    operands = ", ".join([*loop["bounds"].split()[::2], *(first for _, first in carried)])
    properties = " <{unsignedCmp}>" if loop["unsigned"] else ""
    lines[start] = (
        f'{head["indent"]}{head["results"] or ""}"scf.for"({operands}){properties} ({{ ^bb0({arguments}):'
    )
    terminator = "" if carried else f"scf.yield {closing['location']} "
    signature = f"({', '.join([counter, counter, *types])}) -> ({', '.join(results)})"
    lines[end] = f"{head['indent']}{terminator}}}){closing['attributes']} : {signature} {closing['location']}"


def _split(types: str) -> list[str]:
    items: list[str] = []
    for piece in types.split(", "):
        if items and items[-1].count("<") > items[-1].count(">"):
            items[-1] += ", " + piece
        else:
            items.append(piece)
    return items
