"""Calls into a maths library, and inline assembly."""

import re
from collections.abc import Sequence

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame
from app.interpreter.library import libdevice, ptx
from app.interpreter.numbers import convert, unsigned, widened, wrapped
from app.interpreter.ops.floats import FUNCTIONS
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Dtype, dtype_for, filled, spread
from parsers.mlir import Op
from parsers.mlir.syntax import STRING, unquote


@runs("tt.extern_elementwise")
def _call(frame: Frame, op: Op, *arguments: Array) -> Array:
    symbol = unquote(op.attributes.get("symbol", ""))
    function = libdevice.function_named(symbol)
    result = function(dtype_for(op.results[0].type), *np.broadcast_arrays(*arguments)) if function else None
    if result is None:
        raise RefusedError(op, f"what `{symbol}` computes is not known here")
    return result


@runs("ttng.packed_arith")
def _packed(frame: Frame, op: Op, *operands: Array) -> Array:
    name, dtype = op.keyword("op_kind"), dtype_for(op.results[0].type)
    if name is None or any(each.dtype != dtype or each.itemsize < 2 for each in operands):
        raise RefusedError(op, "its rounding is known here only for operands of one type, of 16 or 32 bits")
    kind = {"fma": "math.fma", "min": "arith.minnumf", "max": "arith.maxnumf"}.get(name, f"arith.{name}f")
    return convert(FUNCTIONS[kind](*map(widened, operands)), dtype)


@decoded
def _statements(op: Op) -> list[ptx.Statement]:
    written = STRING.search(op.attributes.get("asm_string", op.syntax))
    return ptx.parse(unquote(written[0] if written else ""))


@runs("tt.elementwise_inline_asm")
def _assembly(frame: Frame, op: Op, *operands: Array) -> list[Array]:
    pack, shape = op.integer("packed_element") or 1, op.results[0].type.shape
    if pack > 1:
        operands = tuple(spread(each, shape) for each in operands)
    arrays = np.broadcast_arrays(*operands, filled(op.results[0].type))
    elements = [np.resize(each, -(-each.size // pack) * pack).reshape(-1, pack) for each in arrays[:-1]]
    try:
        results = _run(op, elements, pack)
        # Which elements share a call is not promised, so the answer must not depend on it.
        shifted = _run(op, [np.roll(each, 1) for each in elements], pack) if pack > 1 else []
    except ptx.UnknownAssemblyError as error:
        raise RefusedError(op, f"in its assembly, {error}") from error
    for one, other in zip(results, shifted, strict=False):
        if not np.array_equal(np.roll(unsigned(one), 1), unsigned(other)):
            raise RefusedError(op, "its result depends on which elements are packed together")
    return [np.resize(each, arrays[0].shape) for each in results]


def _per_register(dtype: Dtype, pack: int) -> int:
    return min(pack, max(4 // dtype.itemsize, 1))


def _run(op: Op, elements: Sequence[Array], pack: int) -> list[Array]:
    """Each row of `elements` is one call. Narrow elements share registers of 32 bits."""
    constraints = [each.strip() for each in unquote(op.attributes.get("constraints", "")).split(",")]
    outputs = sum(each.startswith(("=", "+")) for each in constraints)
    packed = [
        register.astype(np.uint64)
        for each in elements
        for register in each.view(f"u{each.itemsize * _per_register(each.dtype, pack)}").T
    ]
    inputs = {f"${number}": register for number, register in enumerate(packed, outputs)}
    for number, constraint in enumerate(constraints):
        if re.fullmatch(r"\d+", constraint):  # the input starts in that output's register
            inputs[f"${constraint}"] = inputs[f"${number}"]
    registers, numbers = ptx.execute(_statements(op), inputs), iter(range(outputs + 1))
    calls, results = len(elements[0]) if elements else 1, []
    for value in op.results:
        dtype = dtype_for(value.type)
        count = _per_register(dtype, pack)
        names = [f"${next(numbers)}" for _ in range(pack // count)]
        columns = [np.broadcast_to(registers.output(name, bool(value.uses)), calls) for name in names]
        bits = np.stack(columns, 1).astype(f"u{dtype.itemsize * count}").view(f"u{dtype.itemsize}")
        results.append(wrapped(bits, dtype) if dtype.kind == "b" else bits.view(dtype))
    return results
