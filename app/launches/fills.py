"""What a buffer holds before the launch, and a user's say in it."""

import math
from collections.abc import Mapping
from typing import Any

from app.core.errors import BadInputError
from app.evaluation.addresses import Ramp
from app.launches.plan import BY_USER, BufferOverride, BufferPlan, Reason, Role
from parsers.dtypes import DType, integer_limits, is_float, item_bytes

SMALL_INTEGERS = 99
ZEROS_FOR_ATOMICS = Reason(basis="derived", text="Counters, sums and locks start at zero.")
_ONLY_WRITTEN = Reason(basis="derived", text="The kernel does not read it.")
_RANDOM = Reason(basis="proposed", text="Seeded random values.")


def role_of(kinds: set[str], is_used: bool) -> Role:
    """From the kinds of access that reach a buffer. One that is used in some other way may be changed."""
    if not kinds:
        return "in-place" if is_used else "unused"
    return "input" if kinds == {"load"} else "output" if kinds == {"store"} else "in-place"


def usual_fill(dtype: DType, role: Role) -> dict[str, Any]:
    """Fields for a `BufferPlan`."""
    if role in ("output", "unused"):
        return {"fill": "zeros", "fill_origin": _ONLY_WRITTEN}
    if is_float(dtype):
        return {"fill": "normal", "fill_origin": _RANDOM}
    return ranged_fill(0, min(SMALL_INTEGERS, integer_limits(dtype)[1]), _RANDOM)


def ranged_fill(low: float, high: float, reason: Reason) -> dict[str, Any]:
    return {"fill": "uniform", "low": low, "high": high, "fill_origin": reason}


def ramp_fill(ramp: Ramp, count: int, reason: Reason) -> dict[str, Any]:
    """`high` is the greatest value in a buffer of `count` elements."""
    high = min(ramp.high, ramp.low + max(count - 1, 0) * ramp.step)
    ascending = {"fill": "ascending", "step": ramp.step} if ramp.low < high else {}
    return ranged_fill(ramp.low, high, reason) | ascending


def integers_of(fill: Mapping[str, Any]) -> tuple[int, int] | Ramp:
    """What the evaluator is told of a buffer with these fields."""
    low, high = int(fill["low"] or 0), int(fill["high"] or 0)
    if high < 2**63 and (fill["fill"] == "ascending" or low == high):
        return Ramp(low, high, fill["step"] if low < high else 0)
    return low, high


def given_fill(name: str, dtype: DType, given: BufferOverride) -> dict[str, Any]:
    """The fields that the user's choice sets. Empty if the contents are left to the plan."""
    fill = "file" if given.input else given.fill or ("ascending" if given.step else None)
    if fill is None and given.low is None and given.high is None:
        return {}
    if fill == "file" and not given.input:
        raise BadInputError(f"{name} is to be filled from a file, but its `input` names none.")
    if fill == "normal" and not is_float(dtype):
        raise BadInputError(f"{name} holds {dtype}, which cannot be normally distributed. Give it a range.")
    chosen: dict[str, Any] = dict.fromkeys(("low", "high", "step"))
    chosen |= {"fill": fill or "uniform", "input": given.input}
    if fill == "file":
        chosen |= {"low": given.low, "high": given.high}
    elif fill == "ascending":
        chosen |= _ascending(name, dtype, given)
    elif fill in (None, "uniform"):
        chosen |= _range(name, dtype, given)
    return chosen | {"fill_origin": BY_USER}


def _ascending(name: str, dtype: DType, given: BufferOverride) -> dict[str, Any]:
    if is_float(dtype):
        raise BadInputError(f"{name} holds {dtype}, and only integers can be ascending. Give it a range.")
    largest = min(integer_limits(dtype)[1], 2**63 - 1)
    ends = _range(name, dtype, given.model_copy(update={"high": largest}) if given.high is None else given)
    if ends["high"] > largest:
        raise BadInputError(f"Ascending values in {name} can go up to {largest}.")
    return ends | {"step": given.step or 1}


def _range(name: str, dtype: DType, given: BufferOverride) -> dict[str, Any]:
    low = given.low or 0
    high = max(low, 1) if given.high is None else given.high
    if low > high:
        raise BadInputError(f"The range for {name} is empty: {low} is above {high}.")
    if is_float(dtype):
        return {"low": low, "high": high}
    least, greatest = integer_limits(dtype)
    if low < least or high > greatest or low != int(low) or high != int(high):
        raise BadInputError(
            f"{name} holds {dtype}, so its range must be whole and within {least} to {greatest}."
        )
    return {"low": int(low), "high": int(high)}


def given_dtype(name: str, own: DType | None, given: BufferOverride) -> DType:
    """A user may say how the bits are meant, such as unsigned, but cannot change their number."""
    if own and given.dtype and item_bytes(own) != item_bytes(given.dtype):
        raise BadInputError(f"{name} holds {own}, which is not as wide as {given.dtype}.")
    return given.dtype or own or "uint8"


def with_shape(buffer: BufferPlan, shape: tuple[int, ...] | None) -> BufferPlan:
    fits = shape is not None and math.prod(shape) * item_bytes(buffer.element) == buffer.bytes
    return buffer.model_copy(update={"shape": shape if fits else None})
