"""A host descriptor's shape and strides, from the shape of the array that it describes."""

import math
from collections.abc import Mapping, Sequence

from app.launches.plan import Argument, BufferOverride, Reason
from app.launches.signature import descriptor_parts, is_unnamed

FROM_ARRAY = Reason(basis="user", text="From the shape of its array.")


def parts_from_arrays(
    arguments: Sequence[Argument], buffers: Mapping[int, BufferOverride], known: Mapping[int, int | float]
) -> dict[int, int]:
    """By position, those that are not `known`. Leading axes that the descriptor lacks count as one."""
    found: dict[int, int] = {}
    for position, given in buffers.items():
        parts = dict(enumerate(descriptor_parts(arguments, position), position + 1))
        rank = len({part for part in parts.values() if part.startswith("shape")})
        if not given.shape or not 0 < rank <= len(given.shape) or not _is_whole(arguments, position):
            continue
        split = len(given.shape) - rank + 1
        shape = (math.prod(given.shape[:split]), *given.shape[split:])
        strides = {f"stride.{axis}": math.prod(shape[axis + 1 :]) for axis in range(rank)}
        # With other strides, the array is only the storage of a view.
        if all(known[at] == strides[part] for at, part in parts.items() if at in known and part in strides):
            values = strides | {f"shape.{axis}": length for axis, length in enumerate(shape)}
            found |= {at: values[part] for at, part in parts.items() if part in values and at not in known}
    return found


def _is_whole(arguments: Sequence[Argument], position: int) -> bool:
    """A plain pointer may be followed by scalars of the types of a lowered descriptor's, by chance."""
    own, part = arguments[position], arguments[position + 1].name
    return own.kind == "descriptor" or is_unnamed(part) or part.startswith((f"{own.name}.", f"{own.name}_"))
