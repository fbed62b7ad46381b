"""The structure of an MLIR text: ops that hold regions, which hold blocks, which hold ops."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Literal, TypeAlias

from parsers.documents import Stack
from parsers.mlir.attributes import AttributeValue, parse_attribute
from parsers.mlir.enums import ENUMS
from parsers.mlir.ops import OpRow, Trait, Work, row_of
from parsers.mlir.ops.portable import UNNAMED_OPERANDS
from parsers.mlir.syntax import STRING_PATTERN, VALUE_PATTERN, MlirSyntaxError

TypeKind: TypeAlias = Literal["scalar", "pointer", "tensor", "memdesc", "tensordesc", "other", "unknown"]

_SCALAR_BITS = re.compile(r"(?:[su]?i|b?f|tf)(\d{1,4})")
# An operand, a bracket, or a word: `%a[%x, %y] mask = %m`
_TOKEN = re.compile(rf"{STRING_PATTERN}|{VALUE_PATTERN}(?:#\d++)?(?:\s*+=)?|[\[\],]|\w++")
_LONGEST_CONSTANT = 200


@dataclass(frozen=True, slots=True)
class Type:
    """`tensor<64x8xf16, #blocked>` has shape (64, 8), element `f16` and encoding `#blocked`.

    A pointer's `element` is what it points at. A dynamic extent (`?`) is -1.
    """

    text: str
    kind: TypeKind
    shape: tuple[int, ...] = ()
    element: Type | None = None
    encoding: str | None = None  # as written: give it to `Module.resolve` to expand aliases
    parameters: tuple[str, ...] = ()  # what follows the encoding: memory space, "mutable", allocation shape

    @property
    def scalar(self) -> Type:
        """What one element is: the element of a shaped type, or else this type (a pointer stays one)."""
        shaped = self.kind in ("tensor", "memdesc", "tensordesc")
        return self.element if shaped and self.element else self

    @property
    def pointee(self) -> Type | None:
        """What a pointer, or each pointer in a tensor, points at."""
        return self.scalar.element if self.scalar.kind == "pointer" else None

    @property
    def bits(self) -> int | None:
        """The width of one element. Pointers and `index` are 64 bits wide."""
        scalar = self.scalar
        if scalar.kind == "pointer" or scalar.text == "index":
            return 64
        width = _SCALAR_BITS.match(scalar.text) if scalar.kind == "scalar" else None
        return int(width[1]) if width else None

    @property
    def is_float(self) -> bool:
        return self.scalar.kind == "scalar" and self.scalar.text.startswith(("f", "bf", "tf"))

    @property
    def size(self) -> int:
        """The number of elements; 1 for a scalar."""
        return math.prod(self.shape)


UNKNOWN_TYPE = Type("", "unknown")


@dataclass(eq=False, slots=True)
class Value:
    """An op's result or a block's argument. Values, ops and blocks compare and hash by identity."""

    name: str  # as its uses spell it: "%3", "%39#2"
    type: Type = UNKNOWN_TYPE
    line: int = 0  # where it is defined; 0 when the text does not define it
    owner: Op | None = field(default=None, repr=False)  # the op that gives it, or whose region takes it
    index: int = 0  # among the owner's results, or the block's arguments
    is_argument: bool = False
    attributes: dict[str, str] = field(default_factory=dict)  # {"tt.divisibility": "16 : i32"}
    uses: list[Op] = field(default_factory=list, repr=False)
    source_name: str | None = None  # an argument's name in Python, where its location gives one
    # For a variable or result of a loop, branch, call or partition: the values that it can be, the first
    # to arrive first. `receivers` is the reverse. A loop's counter has none.
    sources: list[Value] = field(default_factory=list, repr=False)
    receivers: list[Value] = field(default_factory=list, repr=False)

    @property
    def producer(self) -> Op | None:
        """The op of which this is a result."""
        return None if self.is_argument else self.owner

    @property
    def constant(self) -> int | float | None:
        """The number, if this is a constant whose elements are all the same. `true` is 1."""
        op = self.producer
        if op is None or op.row.gives != "constant":
            return None
        number = _parsed((op.attributes.get("value") or op.syntax)[:_LONGEST_CONSTANT])
        if self.type.is_float:
            return number if isinstance(number, float) else None  # infinities and NaNs are written as bits
        return number if isinstance(number, int) and -(1 << 63) <= number < 1 << 63 else None


@dataclass(eq=False, slots=True)
class Block:
    line: int
    label: str | None = None  # "^bb1"
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Region:
    """Always has at least one block."""

    blocks: list[Block] = field(default_factory=list)
    header: str = ""  # what introduces it, if anything: "else", "partition0(...) num_warps(4)"

    @property
    def arguments(self) -> list[Value]:
        return self.blocks[0].arguments

    @property
    def ops(self) -> list[Op]:
        return [op for block in self.blocks for op in block.ops]


@dataclass(eq=False, slots=True)
class Op:
    """One operation. Operands are in written order.

    `scf.for` has operands (lower, upper, step, initial values...), and its region's arguments are
    (induction variable, carried values...). A function's parameters are its region's arguments.
    """

    name: str  # as written, without quotes
    kind: str  # today's spelling of the name
    line: int
    end_line: int
    results: list[Value] = field(default_factory=list)
    operands: list[Value] = field(default_factory=list, repr=False)
    attributes: dict[str, str] = field(default_factory=dict)  # as written: {"axis": "0 : i32"}; a flag is ""
    syntax: str = ""  # between the name and the types: "slt, %4, %5", "dense<32>", "x"
    regions: list[Region] = field(default_factory=list, repr=False)
    parent: Op | None = field(default=None, repr=False)
    stack: Stack = ()
    symbol: str | None = None  # a function's name, or a call's callee, without "@"
    successors: list[tuple[str, list[Value]]] = field(default_factory=list, repr=False)  # ("^bb1", arguments)
    callee: Op | None = field(default=None, repr=False)  # the function that a call runs, if it has a body
    types: str = field(default="", repr=False)  # as printed after the last colon
    position: int = 0  # in written order. Several ops can share a line
    end_position: int = 0  # of the last op inside it, or else its own

    @property
    def row(self) -> OpRow:
        return row_of(self.kind)

    def has(self, *traits: Work | Trait) -> bool:
        """Whether it has any of these."""
        return not row_of(self.kind).traits.isdisjoint(traits)

    def operands_as(self, *roles: str) -> list[Value]:
        """The operands that play these roles, as its row names them."""
        written = _roles(self.row.operands, self.syntax)
        if None in written:
            written = UNNAMED_OPERANDS.get((self.kind, len(written)), written)
        pairs = zip(self.operands, written, strict=False)
        return [value for value, role in pairs if role in roles]

    def operand(self, role: str) -> Value | None:
        return next(iter(self.operands_as(role)), None)

    @property
    def result(self) -> Value | None:
        return self.results[0] if self.results else None

    @property
    def arguments(self) -> list[Value]:
        """The arguments of the first region: a function's parameters, a loop's variables."""
        return self.regions[0].arguments if self.regions else []

    @property
    def body(self) -> list[Op]:
        """The ops directly inside the first region."""
        return self.regions[0].ops if self.regions else []

    def integer(self, attribute: str) -> int | None:
        """The attribute's value, if it is a whole number such as `16 : i32`."""
        return integer_of(self.attributes.get(attribute))

    def attribute(self, name: str) -> AttributeValue | None:
        """None if it is absent or cannot be read. Aliases are not expanded."""
        return _parsed(self.attributes.get(name))

    def integers(self, attribute: str) -> list[int]:
        return integers_of(self.attributes.get(attribute))

    def keyword(self, attribute: str) -> str | None:
        """An enumerated attribute, whether it is written as a number, as `name = word` or as a bare word."""
        cases = ENUMS.get(f"{self.kind} {attribute}") or ENUMS[attribute]
        if (number := self.integer(attribute)) is not None:
            return cases.get(number)
        words = re.findall(r"(?<![%\w.$-])\w+", self.attributes.get(attribute, self.syntax))
        return next((word for word in words if word in cases.values()), None)

    def walk(self) -> Iterator[Op]:
        """This op and all ops inside it, in written order."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in reversed(op.regions):
                pending.extend(reversed(region.ops))

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent


def _roles(row: tuple[str, ...], syntax: str) -> tuple[str | None, ...]:
    """The role of each operand that `syntax` mentions."""
    if syntax.startswith("("):  # the generic form has neither brackets nor keywords to go by
        return tuple(role.rstrip("=") for role in takewhile(lambda role: role[0] != "*", row))
    plain = (role for role in row if role.isidentifier())
    lists = (role[1:] for role in row if role[0] == "*")
    found: list[str | None] = []
    announced = listed = None
    depth = 0
    for token in _TOKEN.findall(syntax):
        if token == "[":
            listed = listed if depth else announced or next(lists, None)
        elif token[0] == "%" and token[-1] != "=":
            found.append(listed if depth else announced or next(plain, None))
        depth += (token == "[") - (token == "]")
        announced = token if f"{token}=" in row else None
    return tuple(found)


_short_attribute = lru_cache(maxsize=4096)(parse_attribute)


def _parsed(text: str | None) -> AttributeValue | None:
    """The result is shared, and must not be changed."""
    try:
        parse = _short_attribute if len(text or "") <= _LONGEST_CONSTANT else parse_attribute
        return None if text is None else parse(text)
    except MlirSyntaxError:
        return None


def integers_of(text: str | None) -> list[int]:
    """[1, 0] for `array<i32: 1, 0>` or `dense<[1, 0]> : tensor<2xi32>`, and [16] for `16 : i32`."""
    value = _parsed(text)
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is int]


_INTEGER = re.compile(r"\s*(-?\d{1,30})\s*(?::\s*\w+\s*)?")


def integer_of(text: str | None) -> int | None:
    """16 for `16 : i32` or `16`."""
    number = _INTEGER.fullmatch(text or "")
    return int(number[1]) if number else None
