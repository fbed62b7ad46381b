"""The values of the kernel's parameters."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from app.core.errors import BadInputError
from app.interpreter.errors import RefusedError
from app.interpreter.frame import Run
from app.interpreter.memory import Buffer
from app.interpreter.values import Held, filled
from parsers.mlir import Op, Value

Argument: TypeAlias = Buffer | int | float


def bind_arguments(run: Run, entry: Op, arguments: Sequence[Argument]) -> list[Held]:
    if len(arguments) != len(entry.arguments):
        raise BadInputError(f"The kernel takes {len(entry.arguments)} arguments, and has {len(arguments)}.")
    try:
        return [_held(run, *pair) for pair in zip(entry.arguments, arguments, strict=True)]
    except TypeError as error:
        raise RefusedError(entry, str(error)) from error


def _held(run: Run, parameter: Value, argument: Argument) -> Held:
    if isinstance(argument, Buffer):
        return np.array([run.memory.add(argument)], np.int64)
    return filled(parameter.type, argument)
