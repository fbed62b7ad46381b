"""An old op is written anew from what was read of it. So all of it must have been read, and be right."""

import re

from app.compiling.texts import LineError, unreadable_entry
from parsers.mlir import Module, Op
from parsers.mlir.syntax import VALUE_PATTERN, outline, split_entries, split_list

_NUMBER, _SWITCH, _TEXT = r"\d+(?:\s*:\s*i(?:32|64))?", "true|false", '".*"'
_SEGMENTS = dict.fromkeys(("operandSegmentSizes", "operand_segment_sizes"), r"(?:array|dense)<.*>")
_HINTS = {"cache": _NUMBER, "evict": _NUMBER, "boundaryCheck": r"array<i32>", **_SEGMENTS}
_ORDERING = {"sem": _NUMBER, "scope": _NUMBER}
_ATTRIBUTES = {
    "tt.load": {**_HINTS, "isVolatile": _SWITCH},
    "tt.store": _HINTS,
    "tt.dot": {**dict.fromkeys(("allowTF32", "transA", "transB"), _SWITCH), "maxNumImpreciseAcc": _NUMBER},
    "tt.reduce": {"axis": _NUMBER, "redOp": _NUMBER},
    "tt.trans": {"order": r"array<.*>"},
    "tt.reshape": {"allow_reorder": _SWITCH, "efficient_layout": ""},
    "tt.print": {"hex": _SWITCH},
    "tt.extern_elementwise": {**dict.fromkeys(("libname", "libpath", "symbol"), _TEXT), "pure": _SWITCH},
    "tt.atomic_rmw": {**_ORDERING, "atomic_rmw_op": _NUMBER},
    "tt.atomic_cas": _ORDERING,
    **{kind: {"axis": _NUMBER} for kind in ("tt.expand_dims", "tt.get_program_id", "tt.get_num_programs")},
}
# What stands between an op's name and its types, in outline and without spaces. `%` is a value.
_VALUES = "%(?:,%)*"
_KEYWORDS = r"(?:cacheModifier=(?:c[agsv]|w[bt]))?(?:evictionPolicy=evict_(?:first|last))?"
_SYNTAX = {
    **dict.fromkeys(("tt.load", "tt.store"), _VALUES + _KEYWORDS),
    **dict.fromkeys(("tt.get_program_id", "tt.get_num_programs"), "[xyz]?"),
    "tt.dot": _VALUES + "(?:,inputPrecision=(?:tf32|ieee))?",
    "tt.reshape": "%(?:allow_reorder)?",
    "tt.assert": r'%(?:,"_*"){3},\d+',
    "tt.print": rf'"_*"(?::{_VALUES})?',
}
_STATEMENT = re.compile(
    rf'\s*(?:{VALUE_PATTERN}\s*=\s*)?(?:"_+"\s*\((?P<operands>_*)\)|[\w.]++(?P<syntax>[^{{<]*?))\s*'
    r"(?:(?P<dictionary>\{_*\}|<_+>)(?P<rest>\s*:\s*%[^:]*)?\s*)?(?::(?P<types>[^:%]*))?"
)
_SPACE = re.compile(r"(?<!\d)\s+|\s++(?!\d)")  # but for one that parts two numbers
_VALUE = re.compile(rf"{VALUE_PATTERN}(?:#\d+)?")


def check_operands(op: Op, module: Module) -> None:
    for value in op.operands:
        if value.line and value.type.kind != "unknown":
            continue
        for line, message in module.warnings:  # the cause may be a line that could not be read
            if line < op.line and "are not defined" not in message and "fragment" not in message:
                raise LineError(f"On line {line}: {message}", line)
        if value.line:
            raise LineError(f"The type of {value.name} on line {value.line} cannot be read.", value.line)
        raise LineError(f"{value.name} on line {op.line} is not defined.", op.line)


def check_statement(op: Op, statement: str, module: Module) -> None:
    """`statement` is all of the op but its location."""
    if problem := _problem(op, statement.rstrip(), module):
        raise LineError(f"{op.name} on line {op.line} cannot be read: {problem}.", op.line)


def _problem(op: Op, statement: str, module: Module) -> str | None:
    parts = _STATEMENT.fullmatch(outline(statement))
    if parts is None:
        return "it should have operands, attributes and types, in this order"

    def written(part: str) -> str:
        return statement[slice(*parts.span(part))]

    is_generic = parts["operands"] is not None
    syntax = written("operands") if is_generic else parts["syntax"] + (parts["rest"] or "")
    wanted = f"(?:{_VALUES})?" if is_generic else _SYNTAX.get(op.kind, _VALUES)
    if not re.fullmatch(wanted, _SPACE.sub("", _VALUE.sub("%", syntax))):
        return "something is missing or stray among its operands"
    if parts["dictionary"] and (problem := _attribute_problem(op, written("dictionary"))):
        return problem
    signatures = _signatures(op)
    if _plain(written("types"), module) not in {_plain(each, module) for each in signatures}:
        given = "".join(f", for {value.name} as line {value.line} defines it" for value in op.operands[:1])
        return f"its types should be `{signatures[0][:500]}`{given}"
    return None


def _attribute_problem(op: Op, dictionary: str) -> str | None:
    body = dictionary.removeprefix("<").removesuffix(">").strip()
    if (entry := unreadable_entry(body[1:-1]) if body[:1] + body[-1:] == "{}" else body) is not None:
        return f"`{entry[:200]}` is not one attribute"
    known, entries = _ATTRIBUTES.get(op.kind, {}), split_entries(body[1:-1])
    if len(entries) != len(split_list(body[1:-1])):
        return "it has an attribute twice"
    for name, value in entries.items():
        if (
            "." not in name and name not in known
        ):  # one with a dialect's prefix is a hint that any op may have
            return f"it has no attribute `{name[:100]}`"
        if name in known and not re.fullmatch(known[name], value):
            return f"`{value[:100]}` is no value for `{name}`"
    return None


def _signatures(op: Op) -> list[str]:
    """The ways in which releases wrote its types, the usual one first."""
    taken = [value.type.text for value in op.operands]
    ins, out = ", ".join(taken), ", ".join(value.type.text for value in op.results)
    functional = [f"({ins}) -> {out or '()'}", f"({ins}) -> ({out})", f"{ins} -> {out}"]
    if op.kind in ("tt.load", "tt.store"):
        value = re.sub(r"!tt\.ptr<(\w+)(?:,\s*\d+)?>", r"\1", taken[0])
        return [value, taken[0], f"({ins}) -> {value if op.results else '()'}"]
    custom = {
        "tt.dot": f"{' * '.join(taken[:2])} -> {out}",
        "arith.index_cast": f"{ins} to {out}",
        **dict.fromkeys(("tt.assert", "tt.print"), ins),
    }
    if op.kind in ("tt.get_program_id", "tt.get_num_programs"):
        return ["i32", "() -> i32"]
    return [custom[op.kind], *functional] if op.kind in custom else functional


def _plain(types: str, module: Module) -> str:
    return re.sub(r"(!tt\.ptr<\w+),1>", r"\1>", "".join(module.resolve(types).split()))
