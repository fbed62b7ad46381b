"""`tt.print`, in the form that a GPU prints it."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from app.interpreter.frame import Frame
from app.interpreter.numbers import unsigned
from app.interpreter.table import runs
from app.interpreter.values import Array
from parsers.mlir import Op, Type
from parsers.mlir.syntax import STRING_PATTERN, unquote

MOST_LINES = 1000


@runs("tt.print", "tt.printf")
def _print(frame: Frame, op: Op, *operands: Array) -> None:
    printed = frame.run.printed
    printed += islice(_lines(frame, op, operands), MOST_LINES + 1 - len(printed))
    if len(printed) > MOST_LINES:
        printed[-1] = f"Only the first {MOST_LINES:,} lines are kept."


def _lines(frame: Frame, op: Op, operands: tuple[Array, ...]) -> Iterator[str]:
    literal = re.search(STRING_PATTERN, op.attributes.get("prefix", op.syntax))
    prefix, signs = unquote(literal[0]) if literal else "", op.integers("isSigned")
    for row, program in enumerate(frame.programs.tolist()):
        where = f"pid {frame.run.coordinates(program)}"
        if not operands:
            yield where + prefix
        for number, (operand, value) in enumerate(zip(operands, op.operands, strict=True)):
            label = prefix + (f"(operand {number}) " if len(operands) > 1 else "")
            elements, shape = frame.full(operand, value.type)[row], value.type.shape
            for index in np.ndindex(shape):
                place = ", ".join(f"{at:{len(str(size - 1))}}" for at, size in zip(index, shape, strict=True))
                element = np.array([elements[index]])
                shown = _shown(
                    element, value.type, bool(op.attribute("hex")), signs[number : number + 1] != [0]
                )
                yield f"{where} idx ({place}){label}{shown}"


def _shown(element: Array, shaped: Type, as_hex: bool, is_signed: bool) -> str:
    bits = unsigned(element).item()
    if shaped.pointee:
        return hex(bits)
    if as_hex:
        return f"0x{bits:0{2 * element.itemsize}x}"
    if shaped.is_float:
        return f"{float(element[0]):f}"
    return str(int(element[0]) if is_signed else bits)
