"""Works out an op's result types from the types that it prints."""

import re
from collections.abc import Callable

from parsers.mlir.ir import UNKNOWN_TYPE, Op, Type
from parsers.mlir.syntax import outline, split_list
from parsers.mlir.types import parse_type, with_element

_I1 = parse_type("i1")
_TOKEN = parse_type("!ttg.async.token")
_CONVERSION = re.compile(r"->| to | into ")
# These print their operands' types, or none, and give a token.
_GIVES_TOKEN = re.compile(r"async_(?:copy|commit|wait)|load_to_local|tmem_store|tc_gen5_mma|async_tdm")
_UNPRINTED = {
    "arith.constant": "i1",  # only true and false go without a type
    "gpu.thread_id": "index",
    "gpu.block_id": "index",
    "ttg.warp_id": "i32",
    "llvm.mlir.constant": "i1",
}


def type_list(text: str) -> list[Type]:
    """`(i32, f32)`, `i32, f32` or `i32`."""
    text = text.strip()
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    return [parse_type(item) for item in split_list(text)]


def result_types(op: Op, printed: str, count: int) -> list[Type]:
    """`printed` is what follows the op's last colon, or its arrow where it has no colon."""
    conversions = list(_CONVERSION.finditer(outline(printed)))
    is_function_type = bool(conversions) and printed.startswith("(")
    if not is_function_type and _GIVES_TOKEN.search(op.kind):
        return [_TOKEN] * count
    if conversions:
        types = type_list(printed[conversions[-1].end() :])
        if op.kind == "ttng.tmem_load" and len(types) < count:
            types.append(_TOKEN)
    else:
        types = type_list(printed or _UNPRINTED.get(op.kind, ""))
        if types and (rule := _RULES.get(op.kind)):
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


def _compared(_: Op, types: list[Type]) -> Type:
    return with_element(types[0], _I1)


def _first(_: Op, types: list[Type]) -> Type:
    return types[0]


def _last(_: Op, types: list[Type]) -> Type:
    return types[-1]


def _element(_: Op, types: list[Type]) -> Type:
    return types[0].scalar


def _prefixed(prefix: str) -> Callable[[Op, list[Type]], Type]:
    """For ops that print `<tensor<8x64xf16>>` and leave out the name before it."""
    return lambda _, types: parse_type(prefix + types[-1].text) if types[-1].text[:1] == "<" else types[-1]


def _unknown(_: Op, __: list[Type]) -> Type:
    return UNKNOWN_TYPE


_RULES: dict[str, Callable[[Op, list[Type]], Type]] = {
    "tt.load": _loaded,
    "tt.addptr": _first,
    "tt.advance": _prefixed("!tt.ptr"),
    "tt.make_tensor_ptr": _prefixed("!tt.ptr"),
    "tt.make_tensor_descriptor": _prefixed("!tt.tensordesc"),
    "tt.unsplat": _element,
    "arith.cmpi": _compared,
    "arith.cmpf": _compared,
    "arith.select": _last,
    "math.isnan": _compared,
    "math.isinf": _compared,
    "math.isfinite": _compared,
    "math.fpowi": _first,
    "tensor.extract": _element,
    "memref.load": _element,
    "bufferization.to_tensor": _unknown,
    "llvm.icmp": _compared,
    "llvm.fcmp": _compared,
    "llvm.select": _last,
    "llvm.extractelement": _element,
    "llvm.extractvalue": _unknown,
    "llvm.shufflevector": _unknown,
}
