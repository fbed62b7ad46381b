"""The layouts of a kernel's values, read as the kernel's own release reads them."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from app.core.errors import BadInputError, UserError
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.layouts.algebra import LinearLayout
from app.layouts.conversions import Conversion, convert
from app.layouts.encoding import MAX_NESTING
from app.layouts.engine import Layout, derive
from parsers.mlir import Op, Type, Value, parse_type
from parsers.mlir.tokens import respaced

# The last parameter of `!ttg.memdesc<64x16xf16, #shared, #smem, mutable, 3x64x32>`
_ALLOCATION_SHAPE = re.compile(r"\d{1,9}(?:x\d{1,9})*")
# tensor<64x8xf32, #blocked>, or <64x32xf16, #shared, #smem> without its prefix; `<` nests to a fixed depth.
_SHAPED_TYPE = re.compile(
    r"(?:tensor\s*+|![a-z_]{1,12}\.(?:memdesc|tensordesc))?<(?=\s*+\d++\s*+x)"
    + r"(?:[^<>]++|<" * MAX_NESTING
    + r"[^<>]*+"
    + r">)*+" * MAX_NESTING
    + ">"
)
_SWIZZLED_BY_ROWS = re.compile(r"nvmma_shared.*swizzlingByteWidth\s*+=\s*+[1-9]|hasLeadingOffset = true")
_FEWEST_GATHERED_ROWS = 8
_respaced = lru_cache(maxsize=1024)(respaced)


def has_layout(type_: Type) -> bool:
    return type_.encoding is not None and bool(type_.shape)


def written_types(text: str) -> Iterator[tuple[int, int, Type]]:
    """The shaped types in code without comments, each with its start and end."""
    for found in _SHAPED_TYPE.finditer(text):
        yield found.start(), found.end(), parse_type(_respaced(found[0]))


def layout_of(kernel: Kernel, subject: Value | Type, stage: Stage = "ttgir") -> Layout:
    """Cached. A view of memory gets the layout of the buffer that it is cut from.

    Raises a UserError that names the cause where the encoding is missing, unknown or invalid.
    """
    type_ = subject.type if isinstance(subject, Value) else subject
    shape = buffer_shape(subject)

    def compute() -> Layout | UserError:
        if not has_layout(type_):
            return BadInputError(f"The type {type_.text[:80] or 'of this value'} names no layout.")
        try:
            encoding = kernel.mlir(stage).resolve(type_.encoding or "")
            return derive(encoding, filled_shape(type_, encoding) or shape, type_.bits, kernel.release)
        except UserError as error:
            return error

    outcome = kernel.memo(("layout", stage, type_.text, shape), compute)
    if isinstance(outcome, UserError):
        raise type(outcome)(str(outcome))
    return outcome


def filled_shape(type_: Type, encoding: str) -> tuple[int, ...] | None:
    """A gather's or scatter's descriptor has a block of one row, but the encoding of a whole buffer."""
    is_row = type_.kind == "tensordesc" and len(type_.shape) == 2 and type_.shape[0] == 1
    return (_FEWEST_GATHERED_ROWS, type_.shape[1]) if is_row and _SWIZZLED_BY_ROWS.search(encoding) else None


def buffer_shape(subject: Value | Type) -> tuple[int, ...]:
    """The shape that the encoding applies to: the value's own, unless it is a view of part of a buffer."""
    type_ = subject.type if isinstance(subject, Value) else subject
    if type_.parameters and _ALLOCATION_SHAPE.fullmatch(type_.parameters[-1]):
        return tuple(map(int, type_.parameters[-1].split("x")))[-len(type_.shape) :]
    shape, seen = type_.shape, set()
    while isinstance(subject, Value) and subject not in seen:
        seen.add(subject)
        subject = _cut_from(subject) or subject
        if subject.type.encoding == type_.encoding and len(subject.type.shape) >= len(shape) > 0:
            shape = (*shape[:-2], *subject.type.shape[-min(2, len(shape)) :]) if len(shape) > 1 else shape
    return shape


def _cut_from(value: Value) -> Value | None:
    """In old releases a view's type does not say what it is cut from."""
    if value.is_argument:  # a loop carries its initial value's buffer
        return next(iter(value.sources), None)
    return value.owner.operand("buffer") if value.owner and value.owner.has("slice") else None


def conversion_of(kernel: Kernel, op: Op, stage: Stage = "ttgir") -> Conversion:
    """For a `ttg.convert_layout` between registers. Up to 2.3 that op also loads and stores shared memory."""
    if not op.operands or op.result is None:
        raise BadInputError(f"The {op.name} on line {op.line} has no operand or no result.")
    src, dst = (layout_of(kernel, value, stage) for value in (op.operands[0], op.result))
    return kernel.memo(
        ("conversion", stage, op.operands[0].type.text, op.result.type.text),
        lambda: convert(src, dst, kernel.manifest.target),
    )


def held_indices(layout: LinearLayout) -> NDArray[np.int64]:
    """The row-major index of the element in each [warp, lane, register] of the first CTA."""
    indices = np.zeros(1, dtype=np.int64)
    for step in layout.flat("register", "lane", "warp"):
        indices = np.concatenate([indices, indices ^ step])
    return indices.reshape(layout.size("warp"), layout.size("lane"), layout.size("register"))
