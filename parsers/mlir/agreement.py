"""Whether ops agree with the values that they use, and with the regions that they hold."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from parsers.documents import ParseWarning
from parsers.mlir.attributes import Attribute, AttributeValue, parse_attribute
from parsers.mlir.ir import Block, Op, Type, Value
from parsers.mlir.ops import ROWS
from parsers.mlir.results import type_list
from parsers.mlir.syntax import MlirSyntaxError, outline
from parsers.mlir.types import parse_type

_LONGEST_REMEMBERED = 1000
_RESULTS_FOLLOW = re.compile(r"->| to ")
# Beside elementwise ops and terminators, these print their operands' types in order, from the first on.
_PRINT_IN_ORDER = (
    "tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans", "tt.assert",
    "tt.atomic_rmw", "ttng.tmem_load", "ttng.inval_barrier",
    "ttg.convert_layout", "ttg.local_load", "ttg.local_store", "ttg.local_dealloc",
)  # fmt: skip


def disagreements(ops: Iterable[Op], resolve: Callable[[str], str]) -> Iterator[ParseWarning]:
    for op in ops:
        # A loop or a branch with no results may leave its yield out.
        must_end = op.kind in ("tt.func", "scf.while") or (op.kind in ("scf.for", "scf.if") and op.results)
        if must_end and any(_lacks_an_end(block) for region in op.regions for block in region.blocks):
            yield ParseWarning(
                op.line, f"A block of this {op.name} does not end in a return, yield or branch."
            )
        for value, printed in _stated_types(op):
            if value.type.text != printed.text and _differ(value.type, printed, op, resolve):
                here, there = printed.text[:80], value.type.text[:80]
                message = f"{value.name[:40]} is used as {here}, but line {value.line} defines it as {there}."
                yield ParseWarning(op.line, message)
                break


def _lacks_an_end(block: Block) -> bool:
    if not block.ops:
        return True
    last = block.ops[-1]
    return last.kind in ROWS and not (last.has("yields") or last.successors)


def _operand_types(types: str) -> tuple[Type, ...]:
    end = _RESULTS_FOLLOW.search(outline(types)) if "->" in types or " to " in types else None
    return tuple(type_list(types[: end.start()] if end else types))


_remembered = lru_cache(maxsize=2048)(_operand_types)


def _stated_types(op: Op) -> Iterable[tuple[Value, Type]]:
    """Each operand whose type the op prints, in the ops that have printed it alike in every release."""
    is_access = op.kind in ("tt.load", "tt.store")
    is_generic = op.syntax.startswith("(")
    is_plain = is_generic or op.has("elementwise", "yields") or op.kind in _PRINT_IN_ORDER
    if not op.operands or not (is_access or is_plain) or op.kind in ("scf.condition", "scf.while"):
        return ()
    printed = (_remembered if len(op.types) <= _LONGEST_REMEMBERED else _operand_types)(op.types)
    operands = op.operands
    if op.kind == "arith.select" and not is_generic:
        operands, printed = operands[1:], printed[-1:]
    if len(printed) == 1 and (is_access or op.kind.startswith(("arith.", "math."))):
        printed = printed * len(operands)
    pairs = zip(operands, printed, strict=False)
    # What an op without a row gives is a guess, unless it is in the generic form.
    return [
        (value, type_)
        for value, type_ in pairs
        if (maker := value.producer) is None or maker.kind in ROWS or maker.syntax.startswith("(")
    ]


def _differ(defined: Type, used: Type, op: Op, resolve: Callable[[str], str]) -> bool:
    defined, used = (parse_type(resolve(each.text)) for each in (defined, used))
    if {defined.kind, used.kind} in ({"other"}, {"other", "memdesc"}) or "unknown" in (
        defined.kind,
        used.kind,
    ):
        return False
    if op.has("load", "store") and not op.syntax.startswith("("):  # one type for pointers, values and masks
        if (defined.pointee or defined).kind != "scalar" or (used.pointee or used).kind != "scalar":
            return False
    elif _element(defined) != _element(used):
        return True
    if defined.shape != used.shape or (defined.encoding is None) != (used.encoding is None):
        return True
    return defined.encoding != used.encoding and _encodings_differ(
        defined.encoding or "", used.encoding or ""
    )


def _element(type_: Type) -> tuple[str, str]:
    """Without a pointer's address space, which may be left out."""
    scalar = type_.scalar
    inner = scalar.pointee or scalar
    return scalar.kind, inner.text if inner.kind == "scalar" else ""


def _encodings_differ(*texts: str) -> bool:
    try:
        return _conflict(*map(parse_attribute, texts))
    except MlirSyntaxError:
        return False


def _conflict(first: AttributeValue, second: AttributeValue) -> bool:
    """One may spell out a default that the other leaves out."""
    if not (isinstance(first, Attribute) and isinstance(second, Attribute)):
        return first != second
    shared = first.parameters.keys() & second.parameters.keys()
    return first.name != second.name or any(
        _conflict(first.parameters[key], second.parameters[key]) for key in shared
    )
