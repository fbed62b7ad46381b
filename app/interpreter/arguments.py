"""The values of the kernel's parameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from app.core.errors import BadInputError
from app.evaluation.addresses.windows import window_parts
from app.interpreter.errors import RefusedError
from app.interpreter.frame import Run
from app.interpreter.gpu.windows import window_of
from app.interpreter.memory import Buffer
from app.interpreter.values import Held, filled
from parsers.mlir import Op, Value


class Descriptor(NamedTuple):
    """From the host, where its buffer alone does not say all. Its shape and strides follow as arguments."""

    buffer: Buffer
    pads_with_nan: bool = False
    rounds_to_tf32: bool = False


Argument: TypeAlias = Buffer | Descriptor | int | float


def bind_arguments(run: Run, entry: Op, arguments: Sequence[Argument]) -> list[Held]:
    if len(arguments) != len(entry.arguments):
        raise BadInputError(f"The kernel takes {len(entry.arguments)} arguments, and has {len(arguments)}.")
    try:
        given = dict(zip(entry.arguments, arguments, strict=True))
        held = {parameter: _held(run, parameter, argument) for parameter, argument in given.items()}
        return [
            _window(parameter, argument, held) if parameter.type.kind == "tensordesc" else held[parameter]
            for parameter, argument in given.items()
        ]
    except TypeError as error:
        raise RefusedError(entry, str(error)) from error


def _held(run: Run, parameter: Value, argument: Argument) -> Held:
    argument = argument.buffer if isinstance(argument, Descriptor) else argument
    if isinstance(argument, Buffer):
        return np.array([run.memory.add(argument)], np.int64)
    return filled(parameter.type, argument)


def _window(parameter: Value, argument: Argument, held: dict[Value, Held]) -> Held:
    parts = window_parts(parameter)
    if parts is None:
        raise TypeError(f"the arguments do not give the shape of the descriptor {parameter.name}")
    window = window_of(parts, parameter.type, held)
    if not isinstance(argument, Descriptor):
        return window
    flags = np.array([[argument.pads_with_nan], [argument.rounds_to_tf32]], bool)
    return replace(window, pads_with_nan=flags[0], rounds_to_tf32=flags[1])
