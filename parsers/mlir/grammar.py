"""Whether a statement is well formed, by what holds in every Triton release.

Each token becomes a letter and each bracket is checked and becomes one too, so that patterns can describe
what is left. The syntax of a dialect that is not Triton's, or of an op with no row, is taken on trust.

    v value   t type   a attribute   n number   s string   w word   y symbol   l label   x extents
    r `->`    o `to`   L loc(...)    P (...)    B [...]    D {...}  A <...>
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from parsers.documents import ParseWarning
from parsers.mlir.names import MODULE_KIND
from parsers.mlir.ops import ROWS, kind_of, row_of
from parsers.mlir.scan import Scan, Statement
from parsers.mlir.syntax import STRING_PATTERN, VALUE_PATTERN
from parsers.mlir.tokens import CLOSER, TOKEN, is_extents, spaced

_NAMES = re.compile(rf"(?P<string>{STRING_PATTERN})|{VALUE_PATTERN}(?:#\d++)?|#loc\d++")
_SCALAR = re.compile(r"[su]?i\d+|(?:b?f|tf)\d+\w*|index")
_LETTERS = {"%": "v", "!": "t", "#": "a", '"': "s", "@": "y", "^": "l"}
_WORDS = {"->": "r", "to": "o"}
_TRITON = re.compile(r"[#!](?:tt|ttg|ttng|triton_gpu|triton_nvidia_gpu)\.")
_STRICT_DIALECTS = ("tt.", "ttg.", "ttng.", "amdg.", "arith.", "math.", "scf.", "cf.", "ub.")
_TYPED_WORK = (
    "load", "store", "atomic", "copy", "tile_copy", "local_load", "local_store", "mbarrier", "tcgen05",
    "tensor_map",
)  # fmt: skip
_LONGEST_CACHED = 2000


def _list(item: str) -> str:
    return rf"(?:(?:{item})(?:,(?:{item}))*+)?"


_ATTRIBUTE = r"(?:Pr[tP]|y(?:::y)*+|-?[nswatoBDAL])(?::t)?"
_ENTRIES = _list(rf"[wsto](?:={_ATTRIBUTE})?")
_PLACE = r"(?:s(?::n(?::n(?:on?:n)?)?|P)?|wP|[wa]B|[wa])"
_CONTENTS = {
    "{": re.compile(_ENTRIES),
    "[": re.compile(_list(rf"n:\+n|[nw]:lP?|[vl]|{_ATTRIBUTE}")),
    "(": re.compile(_list(r"v=v|v:tD?L?|[tA]D?|[vnw]") + "|" + _list("v") + ":" + _list("t")),
    "loc": re.compile(_PLACE),
    "in loc": re.compile(rf"{_PLACE}(?:[w,]{_PLACE})*+"),
    "shaped": re.compile(rf"x?t(?:,(?:x?n|{_ATTRIBUTE}))*+"),
    "encoding": re.compile(rf"B?D|{_ENTRIES}|B|{_list(_ATTRIBUTE)}"),
    "array": re.compile(r"t(?::-?[nw](?:,-?[nw])*+)?"),
    "dense": re.compile(r"-?[nwsBP]|"),
}
_TYPES = r"[tA](?:,[tA])*+"
_GENERIC = re.compile(r"PB?A?P?D?:Pr[tP]")
# What can follow an op's name. Flags such as `overflow<nsw>` are an `a`.
_FORMS = {
    kind: re.compile(form)
    for kind, form in {
        MODULE_KIND: r"y?(?:wD)?",
        "tt.func": r"w?[yw]P(?:r[tP])?(?:wD)?",
        "arith.constant": r"D?(?:w|-?[na]:t)",
        "arith.cmpi": r"[ws],v,vD?:t",
        "arith.cmpf": r"[ws],v,va?D?:t",
        "arith.select": r"v,v,vD?:t(?:,t)?",
        "scf.for": r"w?v=vovwv(?:wPr[tP])?(?::t)?D?",
        "scf.if": r"v(?:r[tP])?D?",
        "scf.condition": rf"PD?(?:v(?:,v)*+:{_TYPES})?",
        "cf.br": r"lP?D?",
        "cf.cond_br": r"v(?:wP)?,lP?,lP?D?",
        "tt.atomic_rmw": r"(?:[ws],)*+v,v(?:,v)?D?:Prt",
        "tt.addptr": r"v,vD?:t(?:,t)?",
        "tt.make_range": r"D:t",
        "tt.get_program_id": r"(?:wD?|D):t",
        "tt.get_num_programs": r"(?:wD?|D):t",
        "tt.load": r"v(?:,v){0,2}(?:w=w)*+D?:t(?:rt)?",
        "tt.store": r"v,v(?:,v)?(?:w=w)*+D?:t(?:,t)?",
        "tt.dot": r"v,v,v(?:,w=[wt])?D?:t\*trt",
    }.items()
}
_ARITHMETIC = re.compile(r"v(?:,v)*+[wa]*+D?:t(?:[,o]t)?")
_HANDED_BACK = re.compile(rf"D?(?:v(?:,v)*+D?:{_TYPES})?")
_ARGUMENTS = re.compile(_list("v:tD?L?") + "|" + _list("tD?"))
_BARE_SEPARATOR = re.compile(r"^[,=*]|[,:=r*](?:$|[,:=r*])(?<!y::)")
# Two things with nothing between them, a type with no colon before it, or a conversion of nothing
_RUN_TOGETHER = re.compile(
    r"v[vnts]|[nsD]t|[tA][vtAnP]|[BwP]t|nv|(?<!s)(?<!sD)[:r*][^tAP]|^D?:[tA]r|^[^v]*v[^:]*r[tA]$"
)


class _Group(NamedTuple):
    opener: str
    rule: str  # a key of _CONTENTS, or "" where anything goes
    start: int
    outer: list[str]


class _MalformedError(Exception):
    pass


def faults(scan: Scan) -> Iterator[ParseWarning]:
    """At most one for each statement."""
    for name, text in scan.aliases.items():
        if problem := _checked("", False, text):
            yield ParseWarning(scan.alias_lines[name], f"The definition of {name[:60]} is malformed{problem}")
    for statement in scan.ops:
        yield from op_faults(statement)


def op_faults(statement: Statement) -> Iterator[ParseWarning]:
    problem = _checked(kind_of(statement.name), bool(statement.results), statement.text.strip())
    if not problem and statement.location:
        problem = _checked("", False, f"loc({statement.location})")
    if problem:
        yield ParseWarning(statement.line, f"This {statement.name[:60]} is malformed{problem}")
    for body in statement.bodies:
        labels = [
            (each.line, each.text) for each in body.statements if each.name.startswith("^") and each.text
        ]
        for line, text in [*labels, *[(body.line, body.header)] * bool(body.header)]:
            if problem := _checked("^", False, text):
                yield ParseWarning(line, f"This block's start is malformed{problem}")


def _checked(kind: str, has_results: bool, text: str) -> str | None:
    """Most ops differ from an earlier one only in their names."""
    alike = _NAMES.sub(lambda found: _stand_in(found[0]), text)
    problem = (_problem if len(alike) > _LONGEST_CACHED else _cached)(kind, has_results, alike)
    return problem and _problem(kind, has_results, text)


def _stand_in(name: str) -> str:
    return "%v" if name[0] == "%" else "#loc" if name[0] == "#" else '""' if name[1:].endswith('"') else name


def _problem(kind: str, has_results: bool, text: str) -> str | None:
    """The end of a sentence. `kind` is empty for an attribute or a type, and "^" for what starts a block."""
    tokens = TOKEN.findall(text)
    is_generic = text.startswith("(") and kind not in (
        "scf.while",
        "scf.condition",
        "ttg.warp_specialize",
        "^",
    )
    is_strict = kind in ("", "^", MODULE_KIND) or (kind in ROWS and kind.startswith(_STRICT_DIALECTS))
    try:
        shape, parentheses = _reduced(tokens, is_strict)
    except _MalformedError as error:
        return f" at {str(error)[:80]}"
    if _GENERIC.fullmatch(shape) and "=" not in parentheses[0]:
        operands, types = parentheses[0], parentheses[-1 - shape.endswith("P")]
        is_sound = operands == ",".join("v" * (types.count(",") + bool(types))) and "tt" not in types
    elif kind == "":
        is_sound = re.fullmatch(_ATTRIBUTE, shape) is not None
    elif kind == "^":
        is_sound = not shape.startswith(("P", "wP")) or _ARGUMENTS.fullmatch(parentheses[0]) is not None
    elif is_strict:
        is_sound = not is_generic and _fits(kind, has_results, shape, parentheses)
    else:
        is_sound = kind.startswith("llvm.mlir.") or not _BARE_SEPARATOR.search(shape)
    return None if is_sound else f": a name, a type or a separator is missing or misplaced in {text[:80]}"


_cached = lru_cache(maxsize=8192)(_problem)


def _fits(kind: str, has_results: bool, shape: str, parentheses: list[str]) -> bool:
    row = row_of(kind)
    if form := _FORMS.get(kind):
        declares = kind == "tt.func" and parentheses and not _ARGUMENTS.fullmatch(parentheses[0])
        binds = (
            kind == "scf.for" and parentheses and parentheses[0].count("v") != 2 * parentheses[0].count("=")
        )
        return form.fullmatch(shape) is not None and not (declares or binds)
    if kind.startswith(("arith.", "math.")):
        return _ARITHMETIC.fullmatch(shape) is not None
    if "yields" in row.traits:
        return _HANDED_BACK.fullmatch(shape) is not None and shape.count("v") == len(
            re.findall("[tA]", shape)
        )
    prints_types = (has_results and not row.gives) or ("v" in shape and row.work in _TYPED_WORK)
    if prints_types and not re.search("[:r]", shape):
        return False
    return not (_BARE_SEPARATOR.search(shape) or _RUN_TOGETHER.search(shape))


def _letter(token: str) -> str:
    first = token[0]
    if first == '"' and not token[1:].endswith('"'):
        raise _MalformedError(f"the string {token}, which is not closed")
    if first in _LETTERS and len(token) > 1:
        return "" if first == "#" and token[1].isdigit() else _LETTERS[first]
    if first.isalpha() or first == "_" or token == "->":
        return _WORDS.get(token) or ("t" if _SCALAR.fullmatch(token) else "w")
    return "x" if is_extents(token) else "n" if first.isdigit() else token


def _rule(opener: str, name: str, around: str) -> str:
    """What a bracket may hold, given the token before it and the rule of the bracket around it."""
    if name == "loc" and opener == "(":
        return "loc"
    if opener != "<":
        return "in loc" if around.endswith("loc") else opener if around else ""
    if name in ("dense", "array"):
        return name
    if name == "tensor" or name.endswith((".memdesc", ".tensordesc")) or name == "!tt.ptr":
        return "shaped"
    return "encoding" if name[:1] == "#" and _TRITON.match(name) else ""


def _reduced(tokens: list[str], is_strict: bool) -> tuple[str, list[str]]:
    """The letters outside all brackets, and those inside each of the outermost parentheses."""
    letters: list[str] = []
    groups: list[_Group] = []
    parentheses: list[str] = []
    for index, token in enumerate(tokens):
        if token in CLOSER:
            # In any op, braces outside other brackets hold a dictionary.
            around = groups[-1].rule if groups else "op" * (is_strict or token == "{")
            name = tokens[index - 1] if index else ""
            if token == "<" and around == "op" and name in (":", ",", "->"):
                # A memdesc without its name
                name = "tensor" if any(map(is_extents, tokens[index + 1 : index + 2])) else name
            rule = "properties" if token == "<" and name == ")" else _rule(token, name, around)
            groups.append(_Group(token, rule, index, letters))
            letters = []
        elif groups and token == CLOSER[groups[-1].opener]:
            group, inside = groups.pop(), "".join(letters)
            letters = group.outer
            if (pattern := _CONTENTS.get(group.rule)) and not pattern.fullmatch(inside):
                raise _MalformedError(spaced(tokens[group.start : index + 1][:80]))
            if token == ")" and not groups and group.rule != "loc":
                parentheses.append(inside)
            _add_group(letters, group, tokens[group.start - 1] if group.start else "")
        else:
            letters.append(_letter(token))
    if groups:
        raise _MalformedError(f"{spaced(tokens[groups[-1].start :][:80])}, which is not closed")
    return "".join(letters), parentheses


def _add_group(letters: list[str], group: _Group, name: str) -> None:
    """`tensor<...>`, `#ttg.blocked<...>` and `loc(...)` are each one thing with the name before them."""
    if group.rule == "loc":
        letters[-1] = "L"
    elif group.opener != "<":
        letters.append({"(": "P", "[": "B", "{": "D"}[group.opener])
    elif name[:1] == "!" or name in ("tensor", "vector", "memref", "tuple", "complex"):
        letters[-1] = "t"
    elif letters[-1:] in (["w"], ["a"]) and name != "into":
        letters[-1] = "a"
    else:
        letters.append("A")
