"""A launch plan from PTX alone: it says how each parameter is used, and asks for the sizes."""

from collections.abc import Sequence
from typing import Any

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.launches import fills
from app.launches.plan import (
    BY_USER,
    UNUSED,
    Argument,
    BufferOverride,
    BufferPlan,
    BufferUse,
    LaunchPlan,
    PlanOverrides,
    Reason,
)
from app.launches.ptx.usage import ParameterUse, parameter_uses
from app.launches.recorded import real_launch
from app.launches.signature import check_overrides, given_scalars, python_parameters
from app.linking.places import place_at
from parsers.dtypes import DType, is_float, item_bytes
from parsers.release import Quirk

_ASKED = Reason(basis="unknown", text="PTX does not say. Please give it.")
_ASSERTED = Reason(basis="derived", text="Indices: the range that the kernel checks for.")
_UNCHECKED = Reason(basis="proposed", text="Indices of unknown range, so all zero. Give a range or a file.")
_MOST_USES = 16


def _visible(kernel: Kernel, uses: list[ParameterUse]) -> list[ParameterUse]:
    """Without the scratch pointers that Triton appends."""
    for absent in (Quirk.NO_GLOBAL_SCRATCH, Quirk.NO_PROFILE_SCRATCH):
        if absent.holds(kernel.release.newest):
            break
        if uses and uses[-1].parameter.size == 8 and (uses[-1].is_scratch or not uses[-1].is_read):
            uses = uses[:-1]
    return uses


def _element_types(
    names: Sequence[str], uses: Sequence[ParameterUse], overrides: PlanOverrides
) -> list[tuple[DType | None, Reason]]:
    """Each parameter's type. A buffer that holds a copy of another has that one's."""
    types: list[tuple[DType | None, Reason]] = []
    for name, use in zip(names, uses, strict=True):
        if given := overrides.buffers.get(name, BufferOverride()).dtype:
            if item_bytes(given) > use.widest:
                raise BadInputError(
                    f"{name} cannot hold {given}: its elements have at most {8 * use.widest} bits."
                )
            types.append((given, BY_USER))
        elif not use.is_read:
            types.append((use.dtype, UNUSED))
        else:
            types.append((use.dtype, Reason(basis="derived" if use.dtype else "unknown", text=use.why)))
    for position, use in enumerate(uses):
        sources = sorted(at for at in use.copies if at != position and at < len(uses))
        copied = {types[at][0] for at in sources}
        if types[position][0] is None and len(copied) == 1 and None not in copied:
            reason = Reason(basis="derived", text=f"It gets a copy of values from {names[sources[0]]}.")
            types[position] = copied.pop(), reason
    return types


def _argument(name: str, use: ParameterUse, dtype: DType | None) -> Argument:
    if (use.parameter.size or 0) > 8:
        return Argument(name=name, kind="descriptor")
    return Argument(name=name, kind="pointer" if use.is_pointer else "scalar", dtype=dtype)


def plan_from_ptx(kernel: Kernel, overrides: PlanOverrides) -> LaunchPlan:
    uses = _visible(kernel, kernel.memo("parameter uses", lambda: parameter_uses(kernel.ptx())))
    names = python_parameters(kernel, len(uses)) or [f"arg{position}" for position in range(len(uses))]
    types = _element_types(names, uses, overrides)
    arguments = tuple(map(_argument, names, uses, (dtype for dtype, _ in types)))
    check_overrides(arguments, overrides)
    real = real_launch(kernel, arguments, overrides.recorded_launch)
    given = given_scalars(arguments, overrides)
    scalars: dict[str, int | float | None] = {}
    buffers, origins, needs = {}, {}, []
    for position, (argument, use) in enumerate(zip(arguments, uses, strict=True)):
        name = argument.name
        override = overrides.buffers.get(name, BufferOverride())
        own = given.get(position) if argument.kind == "scalar" else override.bytes
        recorded = real.scalars if argument.kind == "scalar" else real.sizes
        choices = [
            (own, BY_USER),
            (recorded.get(position), real.reason),
            (None if use.is_read else 0, UNUSED),
        ]
        value, origins[name] = next((each for each in choices if each[0] is not None), (None, _ASKED))
        if argument.kind == "scalar":
            scalars[name] = value
        else:
            size = None if value is None else int(value)
            buffers[name] = _buffer(kernel, name, use, override, size, types[position])
        if argument.kind == "descriptor":
            needs.append(f"{name} is a tensor descriptor, whose tile only the TTGIR gives. Upload that too.")
    grid = overrides.grid or real.grid
    if grid is None:
        needs.append("Give the grid.")
    if missing := _unknown(scalars):
        needs.append(f"Give a value for {missing}.")
    if missing := _unknown({name: buffer.bytes for name, buffer in buffers.items()}):
        needs.append(f"Give a size or a file for {missing}.")
    if missing := _unknown({name: each.dtype for name, each in buffers.items() if each.role != "unused"}):
        needs.append(f"Give the element type of {missing}, which the PTX does not show.")
    return LaunchPlan(
        grid=grid,
        scalars=scalars,
        buffers=buffers,
        seed=overrides.seed,
        arguments=arguments,
        grid_origin=BY_USER if overrides.grid else real.reason if grid else _ASKED,
        origins=origins,
        stage="ptx",
        recorded_launch=real.index,
        needs=tuple(needs),
        notes=("There is only PTX. Element types are inferred from how values are used.",),
    )


def _unknown(values: dict[str, Any]) -> str:
    return ", ".join(name for name, value in values.items() if value is None)


def _buffer(
    kernel: Kernel,
    name: str,
    use: ParameterUse,
    given: BufferOverride,
    size: int | None,
    typed: tuple[DType | None, Reason],
) -> BufferPlan:
    known, dtype_origin = typed
    dtype: DType = known or "uint8"
    kinds: set[str] = set(use.accesses.values())
    places = sorted((kind, instruction.line) for instruction, kind in use.accesses.items())
    role = fills.role_of(kinds, use.is_read)
    fill = fills.usual_fill(dtype, role)
    if use.holds_indices and not is_float(dtype):
        fill = fills.ranged_fill(0, (use.index_bound or 1) - 1, _ASSERTED if use.index_bound else _UNCHECKED)
    if "atomic" in kinds:
        fill = {"fill": "zeros", "fill_origin": fills.ZEROS_FOR_ATOMICS}
    buffer = BufferPlan(
        bytes=None if size is None else size + -size % item_bytes(dtype),
        dtype=known,
        dtype_origin=dtype_origin,
        role=role,
        uses=tuple(
            BufferUse(kind=kind, place=place_at(kernel, "ptx", line)) for kind, line in places[:_MOST_USES]
        ),
        # Until the type is known, any fill may turn out to suit it.
        **fill | fills.given_fill(name, known or ("int64" if given.step else "float64"), given),
    )
    return fills.with_shape(buffer, given.shape)
