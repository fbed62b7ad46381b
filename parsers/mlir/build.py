"""The second pass: statements become ops, with their values, types and uses."""

import re
from dataclasses import dataclass

from parsers.mlir.ir import UNKNOWN_TYPE, Block, Op, Region, Type, Value
from parsers.mlir.locations import Locations
from parsers.mlir.names import FUNCTION_KINDS, SYMBOL
from parsers.mlir.ops import kind_of
from parsers.mlir.results import result_types, type_list
from parsers.mlir.scan import Body, Statement
from parsers.mlir.syntax import (
    STRING_PATTERN,
    VALUE_PATTERN,
    outline,
    split_entries,
    split_list,
    split_location,
    unquote,
)
from parsers.mlir.types import parse_type

# %39:3 on the left of an op
_RESULT = re.compile(rf"({VALUE_PATTERN})(?::(\d+))?")
# A use, `%39#2`, or a loop's binding, `%arg5 =`
_MENTION = re.compile(rf"{STRING_PATTERN}|({VALUE_PATTERN}(?:#\d++)?)(\s*+=)?")
# In an outline: {___}, or the generic form's <{...}>
_DICTIONARY = re.compile(r"(?:\battributes\s*+)?\{(_*+)\}|(?<=[\s)])<(_++)>")
# evictionPolicy = evict_last
_KEYWORD_ATTRIBUTE = re.compile(r"(?<![\w%$.-])([A-Za-z]\w*+)\s*+=\s*+([\w.-]++)")
_SUCCESSOR = re.compile(r"(\^[\w$.-]++)(?:\(([^:)^]*+))?")
_CALLEE = re.compile(rf"@({STRING_PATTERN}|[\w$.-]++)")
_PARENTHESES = re.compile(r"\((_*+)\)")
_COUNTED_LOOPS = ("scf.for", "scf.parallel", "scf.forall", "affine.for")
_MAX_SPARE_RESULTS = 64


@dataclass(frozen=True, slots=True)
class Parts:
    """What stands between an op's name and its location."""

    syntax: str
    attributes: dict[str, str]
    types: str


def take_apart(text: str) -> Parts:
    shape = outline(text)
    attributes: dict[str, str] = {}
    if "{" in text:
        kept, start = [], 0
        for found in _DICTIONARY.finditer(shape):
            body = text[slice(*found.span(found.lastindex or 0))]
            if found[2] and not body.startswith("{"):
                continue  # a type without its prefix
            attributes |= split_entries(body.strip()[1:-1] if found[2] else body)
            kept.append(slice(start, found.start()))
            start = found.end()
        kept.append(slice(start, None))
        text, shape = ("".join(whole[part] for part in kept) for whole in (text, shape))
    colon = shape.rfind(":")
    end = colon if colon >= 0 else shape.find("->") if "->" in shape else len(shape)
    if "=" in shape:
        attributes |= dict(_KEYWORD_ATTRIBUTE.findall(shape, 0, end))
    return Parts(text[:end].strip(), attributes, text[end + (colon >= 0) :].strip())


def function_name(statement: Statement) -> str | None:
    if symbol := SYMBOL.match(statement.text):
        return unquote(symbol[2])
    return unquote(take_apart(statement.text).attributes.get("sym_name", "")) or None


def callee_name(text: str) -> str | None:
    return unquote(callee[1]) if (callee := _CALLEE.search(text)) else None


class Builder:
    def __init__(self, locations: Locations, type_aliases: dict[str, str]) -> None:
        self._locations = locations
        self._type_aliases = type_aliases
        self._visible: dict[str, Value] = {}
        self._shadowed: list[tuple[str, Value | None]] = []
        self._undefined: dict[str, Value] = {}
        self._ops = 0
        self.unknown_uses: list[
            tuple[str, Op]
        ] = []  # of a name that nothing before it, in its scope, defines
        self.redefinitions: list[tuple[Value, Value]] = []

    def build(self, statements: list[Statement]) -> list[Op]:
        return self._region(Body(1, "", statements), None, []).ops

    def _region(self, body: Body, owner: Op | None, arguments: list[Value]) -> Region:
        scope = len(self._shadowed)
        region = Region([Block(body.line)], body.header)
        self._bind(region.blocks[0], arguments, owner)
        self._fill(region, body.statements, owner)
        while len(self._shadowed) > scope:
            name, before = self._shadowed.pop()
            if before is None:
                self._visible.pop(name, None)
            else:
                self._visible[name] = before
        return region

    def _fill(self, region: Region, statements: list[Statement], owner: Op | None) -> None:
        for statement in statements:
            block = region.blocks[-1]
            if statement.name.startswith("^"):
                if block.ops or block.label or block.arguments:
                    block = Block(statement.line)
                    region.blocks.append(block)
                block.line, block.label = statement.line, statement.name
                self._bind(block, self._declared(statement.text, statement.line), owner)
            elif statement.name:
                block.ops.append(self._op(statement, owner))
                block.ops[-1].end_position = self._ops
            else:  # unreadable: what it held is kept, and what it defined has no known type
                for body in statement.bodies:
                    self._fill(region, body.statements, owner)
                for name in _result_names(statement):
                    self._define(Value(name, line=statement.line))

    def _bind(self, block: Block, arguments: list[Value], owner: Op | None) -> None:
        for index, argument in enumerate(arguments):
            argument.owner, argument.index, argument.is_argument = owner, index, True
            block.arguments.append(self._define(argument))

    def _define(self, value: Value) -> Value:
        name = value.name
        other_form = name[:-2] if name.endswith("#0") else f"{name}#0"
        if earlier := self._visible.get(name) or self._visible.get(other_form):
            self.redefinitions.append((value, earlier))
        self._shadowed.append((name, self._visible.get(name)))
        self._visible[value.name] = value
        return value

    def _value(self, name: str) -> Value:
        """Only what is written earlier is visible, so following operands always comes to an end."""
        value = self._visible.get(name) or self._visible.get(name + "#0")
        if value is None and name.endswith("#0"):
            value = self._visible.get(name[:-2])
        return value or self._undefined.setdefault(name, Value(name))

    def _type(self, written: Type) -> Type:
        definition = self._type_aliases.get(written.text)
        return parse_type(definition) if definition else written

    def _op(self, statement: Statement, parent: Op | None) -> Op:
        parts = take_apart(statement.text)
        op = Op(statement.name, kind_of(statement.name), statement.line, statement.end_line, parent=parent)
        op.attributes, op.syntax, op.types = parts.attributes, parts.syntax, parts.types
        op.position = self._ops = self._ops + 1
        op.stack = self._locations.stack(statement.location)
        if op.kind in FUNCTION_KINDS:
            self._function(op, statement)
            return op
        bound = self._read_operands(op)
        names = _result_names(statement)
        printed = parts.types
        if op.kind in _COUNTED_LOOPS and "->" in op.syntax:  # -> (results) : type of the counter
            printed = "->" + op.syntax.partition("->")[2]
        types = [self._type(each) for each in result_types(op, printed, len(names))] if names else []
        arguments = _loop_arguments(op, bound, parts.types, types)
        for body in statement.bodies:
            declared = arguments or self._declared(body.header, body.line)
            op.regions.append(self._region(body, op, declared))
            arguments = []
        for index, (name, result_type) in enumerate(zip(names, types, strict=True)):
            op.results.append(self._define(Value(name, result_type, op.line, op, index)))
        return op

    def _read_operands(self, op: Op) -> list[str]:
        """Also gives the names that the op binds, as a loop does."""
        bound = []
        for name, binds in _MENTION.findall(op.syntax):
            if binds:
                bound.append(name)
            elif name:
                value = self._value(name)
                op.operands.append(value)
                if not value.line:
                    self.unknown_uses.append((name, op))
                if not value.uses or value.uses[-1] is not op:
                    value.uses.append(op)
        if "^" in op.syntax:
            for label, passed in _SUCCESSOR.findall(op.syntax):
                op.successors.append((label, [self._value(name) for name in split_list(passed)]))
        if op.kind.endswith(".call"):
            op.symbol = callee_name(op.attributes.get("callee", op.syntax))
        return bound

    def _function(self, op: Op, statement: Statement) -> None:
        op.symbol = function_name(statement)
        self._undefined = {}
        symbol = SYMBOL.match(statement.text)
        parameters = self._declared(statement.text[symbol.end() :], op.line) if symbol else []
        op.regions = [self._region(body, op, parameters) for body in statement.bodies[:1]]
        self._undefined = {}
        generic_attributes = split_list(op.attributes.get("arg_attrs", "")[1:-1])
        for argument, written in zip(op.arguments, generic_attributes, strict=False):
            argument.attributes = split_entries(written[1:-1])

    def _declared(self, text: str, line: int) -> list[Value]:
        """The arguments in the first parentheses: `(%x: !tt.ptr<f32> {tt.divisibility = 16} loc(...))`."""
        listed = _PARENTHESES.search(outline(text))
        arguments = []
        for item in split_list(text[slice(*listed.span(1))]) if listed else ():
            declaration, location = split_location(item)
            parts = take_apart(declaration)
            if parts.syntax.startswith("%"):
                value = Value(parts.syntax, self._type(parse_type(parts.types)), line)
                value.attributes, value.source_name = parts.attributes, self._locations.name(location)
                arguments.append(value)
        return arguments


def _result_names(statement: Statement) -> list[str]:
    names: list[str] = []
    # Each result has a type or an operand written somewhere, which bounds what `%0:9999` can cost.
    most = len(statement.text) + _MAX_SPARE_RESULTS
    for name, count in _RESULT.findall(statement.results):
        names += (
            [f"{name}#{index}" for index in range(min(int(count), most - len(names)))] if count else [name]
        )
    return names


def _loop_arguments(op: Op, bound: list[str], printed: str, results: list[Type]) -> list[Value]:
    """A loop prints no types beside its variables: they are those of its results or its inputs."""
    if not bound:
        return []
    if op.kind in _COUNTED_LOOPS:
        counter = parse_type("index" if not printed or printed.startswith("->") else printed)
        carried = results or type_list(op.syntax.partition("->")[2] or printed.partition("->")[2])
        types = [counter, *carried]
    else:
        types = type_list(printed[: outline(printed).find("->")]) if "->" in printed else []
    types += [UNKNOWN_TYPE] * (len(bound) - len(types))
    return [Value(name, each, op.line) for name, each in zip(bound, types, strict=False)]
