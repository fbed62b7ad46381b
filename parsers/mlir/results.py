"""Works out an op's result types from the types that it prints."""

import re
from collections.abc import Callable

from parsers.mlir.ir import UNKNOWN_TYPE, Op, Type
from parsers.mlir.syntax import outline, split_list
from parsers.mlir.types import parse_type, with_element

_I1 = parse_type("i1")
_TOKEN = parse_type("!ttg.async.token")
_CONVERSION = re.compile(r"->| to | into ")


def type_list(text: str) -> list[Type]:
    """`(i32, f32)`, `i32, f32` or `i32`."""
    text = text.strip()
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return [parse_type(item) for item in split_list(text)]


def result_types(op: Op, printed: str, count: int) -> list[Type]:
    """`printed` is what follows the op's last colon, or its arrow where it has no colon."""
    conversions = list(_CONVERSION.finditer(outline(printed)))
    gives = op.row.gives
    is_function_type = bool(conversions) and printed.startswith("(")
    if not is_function_type and gives == "token":
        return [_TOKEN] * count
    if conversions:
        types = type_list(printed[conversions[-1].end() :])
        if gives == "and_token" and len(types) < count:
            types.append(_TOKEN)
    else:
        # Of constants, only true and false go without a type.
        unprinted = "i1" if gives == "constant" else gives if parse_type(gives).kind == "scalar" else ""
        types = type_list(printed or unprinted)
        if types and (rule := _RULES.get(gives)):
            types = [rule(op, types)]
        elif len(types) > count:
            types = []  # operand types, and no rule says which of them the result has
    if len(types) == 1:
        return types * count
    return (types + [UNKNOWN_TYPE] * count)[:count]


def _loaded(op: Op, types: list[Type]) -> Type:
    """Up to 2.3 a load prints the type of its value; later releases print that of its pointer."""
    printed, pointee = types[0], types[0].pointee
    if pointee is None:
        return printed
    pointer = op.operands[0].type.pointee if op.operands else None
    loads_pointers = pointer is not None and pointer.kind == "pointer" and pointee.kind != "pointer"
    return printed if loads_pointers else with_element(printed, pointee)


def _prefixed(prefix: str) -> Callable[[Op, list[Type]], Type]:
    """For ops that print `<tensor<8x64xf16>>` and leave out the name before it."""
    return lambda _, types: parse_type(prefix + types[-1].text) if types[-1].text[:1] == "<" else types[-1]


# By the `gives` of an op's row.
_RULES: dict[str, Callable[[Op, list[Type]], Type]] = {
    "loaded": _loaded,
    "first": lambda _, types: types[0],
    "last": lambda _, types: types[-1],
    "element": lambda _, types: types[0].scalar,
    "compared": lambda _, types: with_element(types[0], _I1),
    "pointer": _prefixed("!tt.ptr"),
    "descriptor": _prefixed("!tt.tensordesc"),
    "unknown": lambda _, types: UNKNOWN_TYPE,
}
