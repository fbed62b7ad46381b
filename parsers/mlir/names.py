"""Names that the scan has to know, before there are ops."""

import re

from parsers.mlir.ops import ROWS, SPELLINGS

# The only ops that are written without a dialect.
BARE_NAME_PATTERN = "|".join([*(name for name in SPELLINGS if "." not in name), "unrealized_conversion_cast"])
OP_NAME_PATTERN = rf"[A-Za-z_]\w*+(?:\.[\w$]++)++|{BARE_NAME_PATTERN}"
_OP_NAME = re.compile(OP_NAME_PATTERN)

MODULE_KIND = "builtin.module"
FUNCTION_KINDS = frozenset(kind for kind, row in ROWS.items() if row.work == "function")

# public @"a(1,)b"(    @kernel(    public kernel(  (the @ was lost)
SYMBOL = re.compile(r'\s*+(?:[a-z_]++\s++){0,4}+(@?)("(?:[^"\\]|\\.)*+"|[\w$.-]++)\s*+(?=\()')


def is_op_name(word: str) -> bool:
    return _OP_NAME.fullmatch(word) is not None
