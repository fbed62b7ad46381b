"""MLIR, read by its general shape, so that an unknown op or dialect is still an op."""

from parsers.mlir.attributes import Attribute, AttributeValue, parse_attribute
from parsers.mlir.ir import UNKNOWN_TYPE, Block, Op, Region, Type, Value, integer_of
from parsers.mlir.module import Module, parse_mlir
from parsers.mlir.ops import kind_of
from parsers.mlir.syntax import MlirSyntaxError
from parsers.mlir.types import parse_type

__all__ = [
    "UNKNOWN_TYPE",
    "Attribute",
    "AttributeValue",
    "Block",
    "MlirSyntaxError",
    "Module",
    "Op",
    "Region",
    "Type",
    "Value",
    "integer_of",
    "kind_of",
    "parse_attribute",
    "parse_mlir",
    "parse_type",
]
