"""A kernel's scalar argument in a record. JSON has no infinity or NaN, so those are written as text."""

import math
from typing import Annotated, TypeAlias

from pydantic import PlainSerializer, WithJsonSchema

NOT_FINITE = ("inf", "-inf", "nan")  # as Python prints them, and as pydantic reads them back


def _written(value: float) -> object:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


Real: TypeAlias = Annotated[
    float,
    PlainSerializer(_written),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string", "enum": [*NOT_FINITE]}]}),
]
