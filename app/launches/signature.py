"""A kernel's arguments, and the check of what a user gives for them."""

import math
import re
from collections.abc import Mapping, Sequence

from app.core.declarations import declared_parameters
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.evaluation.addresses.windows import tile_type, window_parts
from app.launches.plan import MAX_GRID, MAX_PROGRAMS, Argument, PlanOverrides
from parsers.dtypes import dtype_of, integer_limits, is_float, item_bytes
from parsers.mlir import Op, Value, integer_of

NAN_PADDING, TF32_ROUNDING = "padding", "roundF32ToTF32"
DESCRIPTOR_FLAGS = {NAN_PADDING: "is padded with NaN", TF32_ROUNDING: "is rounded to TF32"}
_MOST_AXES = 5
_UNNAMED = re.compile(r"(arg|param_?)?\d+")


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name))


def _in_mlir(name: str) -> str:
    """MLIR writes the bytes of a letter outside ASCII in hexadecimal: `größe` is `%grC3B6C39Fe`."""
    return "".join(each if each.isascii() else each.encode().hex().upper() for each in name)


def _unmangled(argument: Value, spellings: Mapping[str, str]) -> str:
    name = argument.name.lstrip("%")
    located = (argument.source_name or "").partition(".")[0]
    for stem in (name.partition(".")[0], re.sub(r"_\d+$", "", name)):  # a tuple's members have suffixes
        if own := located if stem == _in_mlir(located) else spellings.get(stem):
            return own + name.removeprefix(stem)
    return name


def argument_names(kernel: Kernel, entry: Op) -> list[str]:
    """The IR's own names; else Python's, if none was specialized away; else arg0, arg1 and so on."""
    recorded = [each.name for launch in kernel.manifest.launches[:1] for each in launch.arguments]
    spellings = {_in_mlir(name): name for name in recorded if name and not name.isascii()}
    names = [_unmangled(each, spellings) for each in entry.arguments]
    if all(map(is_unnamed, names)):
        located = [each.source_name or "" for each in entry.arguments]
        names = located if all(located) else python_parameters(kernel, len(names))
    if len(set(names)) != len(entry.arguments):
        names = [f"arg{position}" for position in range(len(entry.arguments))]
    for descriptor in entry.arguments:  # as 3.9 names the parts; earlier releases only number them
        if parts := window_parts(descriptor):
            for kind, values in (("shape", parts.shape), ("stride", parts.strides)):
                for axis, value in enumerate(values):
                    names[value.index] = f"{names[descriptor.index]}.{kind}.{axis}"
    return names


def python_parameters(kernel: Kernel, count: int) -> list[str]:
    """The parameters in the kernel's source that are not constexpr, if there are just `count`."""
    names = [name for name, is_constexpr in declared_parameters(kernel).items() if not is_constexpr]
    return names if len(names) == count else []


def ir_arguments(kernel: Kernel, entry: Op) -> tuple[Argument, ...]:
    arguments = map(_argument, argument_names(kernel, entry), entry.arguments)
    if kernel.target.is_amd:
        return tuple(arguments)
    # Triton 3.0 writes NVIDIA's e4m3 as f8E4M3FNUZ, which has another bias and which NVIDIA's GPUs lack.
    nvidias = {"dtype": "float8_e4m3fn"}
    return tuple(
        each.model_copy(update=nvidias) if each.dtype == "float8_e4m3fnuz" else each for each in arguments
    )


def _argument(name: str, value: Value) -> Argument:
    divisibility = max(integer_of(value.attributes.get("tt.divisibility")) or 1, 1)
    if value.type.kind == "tensordesc":
        tile = tile_type(value.type)
        return Argument(name=name, kind="descriptor", dtype=dtype_of(tile.scalar.text), tile=tile.shape)
    if value.type.kind == "pointer":
        dtype = dtype_of(tile_type(value.type).scalar.text)
        return Argument(name=name, kind="pointer", dtype=dtype, divisibility=divisibility)
    return Argument(name=name, kind="scalar", dtype=dtype_of(value.type.text), divisibility=divisibility)


def descriptor_parts(arguments: Sequence[Argument], position: int) -> list[str]:
    """What each argument after a host descriptor holds, by Triton's names. Empty if the types do not fit.

    Its shape and strides follow a descriptor. For a GPU with no TMA it is lowered to a pointer, and a
    64-bit copy of them comes first, with as many of the flags as that release knows.
    """
    following = arguments[position + 1 :][: 4 * _MOST_AXES + len(DESCRIPTOR_FLAGS)]
    widths = "".join(
        str(item_bytes(each.dtype))
        if each.kind == "scalar" and each.dtype and not is_float(each.dtype)
        else "-"
        for each in following
    )
    for rank in range(1, _MOST_AXES + 1):
        extents = [f"{kind}.{axis}" for kind in ("shape", "stride") for axis in range(rank)]
        own = "4" * rank + "8" * rank
        if arguments[position].kind == "descriptor" and widths.startswith(own):
            return extents
        lowered = re.match(f"{'88' * rank}(1?1?){own}", widths)
        if arguments[position].kind == "pointer" and lowered:
            return [*extents, *list(DESCRIPTOR_FLAGS)[: len(lowered[1])], *extents]
    return []


def check_overrides(arguments: Sequence[Argument], overrides: PlanOverrides) -> None:
    for axis, length, limit in zip("xyz", overrides.grid or (), MAX_GRID, strict=False):
        if length > limit:
            raise BadInputError(f"The grid's {axis} axis is {length:,}, and CUDA allows at most {limit:,}.")
    if math.prod(overrides.grid or ()) > MAX_PROGRAMS:
        raise BadInputError(f"The grid has more than {MAX_PROGRAMS:,} programs.")
    scalars = [each.name for each in arguments if each.kind == "scalar"]
    # These are no arguments where the GPU has TMA, but a run puts them into the tensor map.
    scalars += [
        f"{each.name}.{flag}" for each in arguments if each.kind == "descriptor" for flag in DESCRIPTOR_FLAGS
    ]
    buffers = [each.name for each in arguments if each.kind != "scalar"]
    for what, known, given in (
        ("scalar", scalars, overrides.scalars),
        ("buffer", buffers, overrides.buffers),
    ):
        if (stray := next((name for name in given if name not in known), None)) is not None:
            hint = " A constexpr, or an integer that was 1, is compiled in." if what == "scalar" else ""
            listed = ", ".join(known) or "none"
            raise BadInputError(f"This kernel has no {what} named {stray!r}. It has: {listed}.{hint}")


def given_scalars(arguments: Sequence[Argument], overrides: PlanOverrides) -> dict[int, int | float]:
    """The user's scalars by position, each as its argument's type holds it."""
    given = {position: overrides.scalars.get(each.name) for position, each in enumerate(arguments)}
    return {key: typed_scalar(arguments[key], value) for key, value in given.items() if value is not None}


def typed_scalar(argument: Argument, value: int | float) -> int | float:
    name, dtype = argument.name, argument.dtype or "int64"
    if is_float(dtype):
        return float(value)
    if value % 1:  # which is NaN for an infinity
        raise BadInputError(f"{name} is an integer, and {value} is not.")
    low, high = integer_limits(dtype)
    whole, modulus = int(value), 1 << 8 * item_bytes(dtype)
    if low < 0 and high < whole < modulus:  # the IR does not tell signed from unsigned
        whole -= modulus
    if not low <= whole <= high:
        raise BadInputError(f"{name} is an {dtype}, which cannot hold {value}.")
    if whole % argument.divisibility:
        raise BadInputError(
            f"{name} is {value}, but this build takes it to be a multiple of {argument.divisibility}. "
            "Choose such a value, or use a build that was compiled for this one."
        )
    return whole
