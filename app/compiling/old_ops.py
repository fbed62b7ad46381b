"""How each op of an earlier dialect is written today. An op without a rule is refused by name."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from app.compiling.old_syntax import check_operands, check_statement
from app.compiling.texts import LineError, outside_strings
from parsers.mlir import Module, Op
from parsers.mlir.enums import ENUMS, HINT_KEYWORDS, OLD_REDUCTIONS
from parsers.mlir.syntax import split_list, split_location, without_comment
from parsers.release import Quirk, Version

_SEVERAL_CTAS = re.compile(r"CTAsPerCGA\s*=\s*\[[^\]\n]*(?:[2-9]|\d\d)")
_SHARED = re.compile(r"#triton_gpu\.shared<|!tt\.memdesc")
_VOLTA_MMA = re.compile(r"#triton_gpu\.mma<\{\s*version(?:Major)?\s*=\s*1\b")
_OLD_FP8 = re.compile(r"f8E4M3")  # 2.x gave these names to other formats than today's
_HEAD = re.compile(r'(\s*(?:%[^="]*=\s*)?)"?[\w.]+"?')

# 2.x lowers all four to instructions that pass over a NaN.
_NAN_IGNORING = {"maxf": "maxnumf", "minf": "minnumf", "maximumf": "maxnumf", "minimumf": "minnumf"}
_UNCHANGED = frozenset(
    f"tt.{name}"
    for name in (
        *("func", "return", "call", "addptr", "make_range", "reduce.return", "scan.return", "bitcast"),
        *("int_to_ptr", "ptr_to_int", "elementwise_inline_asm"),
    )
) | {"builtin.module", "gpu.barrier"}
_UNCHANGED_DIALECTS = ("arith.", "math.", "scf.", "cf.")


class UpgradeError(LineError):
    def __init__(self, what: str, line: int, reason: str) -> None:
        super().__init__(f"{what} on line {line} cannot be carried over: {reason}.", line)


def is_for_volta(mlir: str) -> bool:
    return _VOLTA_MMA.search(mlir) is not None


@dataclass
class Upgrader:
    module: Module
    release: Version
    from_2023: bool
    lines: list[str]

    def rewrite_ops(self) -> str:
        if found := _SEVERAL_CTAS.search(self.module.text):
            line = self.module.text.count("\n", 0, found.start()) + 1
            raise UpgradeError("The layout", line, "it spreads a tensor over several blocks")
        for op in self.module.walk():
            self._check_types(op)
            rule = _RULES.get(op.kind) if self.from_2023 or op.kind in ("tt.assert", "tt.print") else None
            if self.from_2023 and not (
                rule or op.kind in _UNCHANGED or op.kind.startswith(_UNCHANGED_DIALECTS)
            ):
                raise UpgradeError(op.name, op.line, "no op is known to mean the same today")
            if rule:
                check_operands(op, self.module)
            if rule and (statement := rule(op, self)):
                self._replace(op, statement)
            elif self.from_2023:
                self._rename(op)
        text = "\n".join(self.lines)
        # 2.0 counts loops in `index`, which it lowers to 32 bits.
        return outside_strings(text, r"(?<=[: (,])index\b", lambda _: "i32") if self.from_2023 else text

    def _check_types(self, op: Op) -> None:
        for value in (*op.operands, *op.results):
            written = self.module.resolve(value.type.text)
            if is_for_volta(written):
                raise UpgradeError(op.name, op.line, "Triton 3 dropped Volta's mma layout")
            if _SHARED.search(written):
                raise UpgradeError(op.name, op.line, "shared memory is handled by other ops today")
            if self.from_2023 and _OLD_FP8.search(written):
                raise UpgradeError(op.name, op.line, "its 8-bit float type names another format today")

    def _replace(self, op: Op, statement: str) -> None:
        """Write a region-free op anew on its first line, keeping its results and its location."""
        head = _HEAD.match(self.lines[op.line - 1])
        if head is None:
            raise UpgradeError(op.name, op.line, "it has to stand on a line of its own")
        last = self.lines[op.end_line - 1]
        code = without_comment(last)
        whole = " ".join(map(without_comment, self.lines[op.line - 1 : op.end_line]))
        old, location = split_location(whole.rstrip())
        check_statement(op, old, self.module)
        self.lines[op.line - 1 : op.end_line] = [""] * (op.end_line - op.line + 1)
        tail = f" loc({location})" * bool(location) + f" {last[len(code) :]}".rstrip()
        self.lines[op.line - 1] = head[1] + statement + tail

    def _rename(self, op: Op) -> None:
        dialect, _, name = op.kind.partition(".")
        today = f"arith.{_NAN_IGNORING[name]}" if dialect == "arith" and name in _NAN_IGNORING else op.kind
        if today != op.name and op.kind != "builtin.module":
            self.edit_first_line(op, rf"(?<![\w%.$@]){re.escape(op.name)}\b", today)

    def edit_first_line(self, op: Op, pattern: str, replacement: str) -> None:
        self.lines[op.line - 1] = re.sub(pattern, replacement, self.lines[op.line - 1], count=1)


def _names(op: Op) -> str:
    return ", ".join(value.name for value in op.operands)


def _operand_types(op: Op) -> str:
    return ", ".join(value.type.text for value in op.operands)


def _result_type(op: Op) -> str:
    if not op.results or not op.operands or op.results[0].type.kind == "unknown":
        raise LineError(f"{op.name} on line {op.line} lacks an operand, a result or its type.", op.line)
    return op.results[0].type.text


def _dictionary(attributes: dict[str, str]) -> str:
    entries = ", ".join(f"{name} = {value}" if value else name for name, value in sorted(attributes.items()))
    return f" {{{entries}}}" if entries else ""


def _cast(op: Op, upgrader: Upgrader) -> str:
    """These printed their operand's type in parentheses."""
    attributes, keyword = dict(op.attributes), ""
    if op.kind == "tt.trans":
        attributes.setdefault("order", "array<i32: 1, 0>")
    if op.kind == "tt.reshape" and attributes.pop("allow_reorder", "true") == "true":
        keyword = (
            " {allow_reorder = true}" if Quirk.REORDER_ATTRIBUTE.holds(upgrader.release) else " allow_reorder"
        )
    name = op.name if op.kind == "ttg.convert_layout" else op.kind
    return (
        f"{name} {_names(op)}{keyword}{_dictionary(attributes)} : {_operand_types(op)} -> {_result_type(op)}"
    )


def _access(op: Op, _: Upgrader) -> str | None:
    """Loads and stores printed the value's type, and their hints as numbers."""
    pointee = op.operands[0].type.pointee if op.operands else None
    if pointee is None or pointee.kind != "scalar":
        raise UpgradeError(op.name, op.line, "its address is not a plain pointer")
    hints = ""
    for old, new in HINT_KEYWORDS.items():
        number = op.integer(old)
        number = 1 if number is None else number
        if number not in ENUMS[old]:
            raise UpgradeError(op.name, op.line, f"`{old} = {number}` is not a known hint")
        hint = ENUMS[old][number] if number > 1 else op.attributes.get(new)
        hints += f" {new} = {hint}" if hint else ""
    spent = (*HINT_KEYWORDS, *HINT_KEYWORDS.values(), "operandSegmentSizes", "operand_segment_sizes")
    kept = {name: value for name, value in op.attributes.items() if name not in spent}
    if kept.get("isVolatile") == "false":
        del kept["isVolatile"]
    return f"{op.kind} {_names(op)}{hints}{_dictionary(kept)} : {op.operands[0].type.text}"


def _dot(op: Op, _: Upgrader) -> str:
    if len(op.operands) != 3 or "true" in (op.attributes.get("transA"), op.attributes.get("transB")):
        raise UpgradeError(op.name, op.line, "it transposes its operands, or lacks one")
    is_tf32 = op.attribute("allowTF32") is True or op.keyword("inputPrecision") == "tf32"
    kept = {name: op.attributes[name] for name in ["maxNumImpreciseAcc"] if op.integer(name)}
    a, b = (value.type.text for value in op.operands[:2])
    precision = ", inputPrecision = tf32" * is_tf32
    return f"tt.dot {_names(op)}{precision}{_dictionary(kept)} : {a} * {b} -> {_result_type(op)}"


def _grid_query(op: Op, _: Upgrader) -> str | None:
    return f"{op.kind} {axis} : i32" if (axis := op.keyword("axis")) else None


def _assert(op: Op, upgrader: Upgrader) -> str | None:
    """The file, function and line that it reported now come from its location."""
    parts = split_list(op.syntax)
    if Quirk.OLD_ASSERT_AND_PRINT.holds(upgrader.release) or len(parts) != 5:
        return None
    return f"tt.assert {parts[0]}, {parts[1]} : {_operand_types(op)}"


def _print(op: Op, upgrader: Upgrader) -> str | None:
    """Integers were printed as unsigned."""
    prefix = re.match(r'"(?:[^"\\]|\\.)*"', op.syntax)
    if prefix is None or "isSigned" in op.attributes:
        return None
    attributes = {"hex": "false", **op.attributes}
    if not Quirk.OLD_ASSERT_AND_PRINT.holds(upgrader.release):
        attributes["isSigned"] = f"array<i32{': ' * bool(op.operands)}{', '.join('0' * len(op.operands))}>"
    values = f" : {_names(op)} : {_operand_types(op)}" if op.operands else ""
    return f"tt.print {prefix[0]}{_dictionary(attributes)}{values}"


def _extern(op: Op, _: Upgrader) -> str:
    symbol = op.attributes.get("symbol", "")
    if not symbol.startswith('"__nv_'):
        raise UpgradeError(op.name, op.line, f"it calls {symbol}, which is not in libdevice")
    pure = op.attributes.get("pure", "false" if "impure" in op.name else "true")
    attributes = _dictionary({"libname": '""', "libpath": '""', "pure": pure, "symbol": symbol})
    return f"{op.kind} {_names(op)}{attributes} : ({_operand_types(op)}) -> {_result_type(op)}"


def _atomic(op: Op, _: Upgrader) -> str:
    """Where 2.0 and 2.1 state none, the order is acquire-release and the scope is the GPU."""
    attributes = _dictionary({"sem": "4 : i32", "scope": "1 : i32", **op.attributes}).strip()
    return f'"{op.kind}"({_names(op)}) <{attributes}> : ({_operand_types(op)}) -> {_result_type(op)}'


def _reduce(op: Op, _: Upgrader) -> str | None:
    """2.0 named the reduction by a number, where later releases have a region."""
    if op.regions:
        return None
    combine = OLD_REDUCTIONS.get(op.integer("redOp") or 0)
    if combine is None or combine.startswith("arg"):
        raise UpgradeError(op.name, op.line, "it reduces to an index")
    result, element = _result_type(op), op.operands[0].type.scalar.text
    a, b, c = (f"%reduce{op.line}_{name}" for name in "abc")
    body = (
        f"^bb0({a}: {element}, {b}: {element}): {c} = arith.{combine} {a}, {b} : {element} "
        f"tt.reduce.return {c} : {element}"
    )
    axis = f"<{{axis = {op.integer('axis')} : i32}}>"
    return f'"tt.reduce"({_names(op)}) {axis} ({{ {body} }}) : ({_operand_types(op)}) -> {result}'


def _scan(op: Op, upgrader: Upgrader) -> None:
    if "reverse" not in op.attributes:
        upgrader.edit_first_line(op, r"(axis = \d+ : i32)", r"\1, reverse = false")


def _loop(op: Op, upgrader: Upgrader) -> None:
    if op.arguments and op.arguments[0].type.text == "index":
        upgrader.edit_first_line(op, r"\s*\{\s*$", " : i32 {")


def _index_cast(op: Op, _: Upgrader) -> str:
    if {_operand_types(op), _result_type(op)} != {"i32", "index"}:
        raise UpgradeError(op.name, op.line, "it converts an index of another width than 32 bits")
    return f"arith.bitcast {_names(op)} : i32 to i32"


_CASTS = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.trans", "tt.reshape", "ttg.convert_layout")
# A rule gives the op's new text, or None when it needs at most a new name.
_RULES: dict[str, Callable[[Op, Upgrader], str | None]] = {
    **dict.fromkeys(_CASTS, _cast),
    **dict.fromkeys(("tt.load", "tt.store"), _access),
    **dict.fromkeys(("tt.get_program_id", "tt.get_num_programs"), _grid_query),
    **dict.fromkeys(("tt.atomic_rmw", "tt.atomic_cas"), _atomic),
    "tt.dot": _dot,
    "tt.assert": _assert,
    "tt.print": _print,
    "tt.extern_elementwise": _extern,
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "scf.for": _loop,
    "arith.index_cast": _index_cast,
}
