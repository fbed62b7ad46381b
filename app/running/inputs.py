"""Plans whose buffers come from .npy files: the user's, and those that capture kept."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from app.core.errors import NotFoundError
from app.core.kernel import Kernel
from app.launches import LaunchPlan, PlanOverrides, kernel_arguments, launch_plan, plannable_stage
from app.launches.plan import Argument, BufferOverride, Reason
from app.launches.recorded import real_launch
from app.launches.signature import check_overrides
from app.running.arrays import override_from_file, read_npy
from app.running.results import DeviceOptions
from parsers.dtypes import item_bytes

ReadInput: TypeAlias = Callable[[str], bytes]  # by the `input` that a plan names

_CAPTURED = "captured:"
_AS_CAPTURED = Reason(basis="recorded", text="What it held before the captured launch.")
_AS_EXPECTED = Reason(basis="user", text="The size of its expected file.")


def input_of(kernel: Kernel, name: str, read_input: ReadInput) -> bytes:
    """The file behind a buffer's `input`."""
    if not name.startswith(_CAPTURED):
        return read_input(name)
    if (digest := name.removeprefix(_CAPTURED)) not in kernel.manifest.kept_tensors():
        raise NotFoundError(f"This kernel has no tensor {name[:80]!r}.")
    return kernel.read_blob(digest)


def expected_array(name: str, file: str, read_input: ReadInput) -> NDArray[Any]:
    return read_npy(read_input(file), f"{file}, the expected file for {name},")


def _expected_sizes(
    plan: LaunchPlan, overrides: PlanOverrides, read_input: ReadInput
) -> dict[str, dict[str, Any]]:
    """For the outputs that have an expected file, and a size that nobody gave."""
    sizes = {}
    for name, file in overrides.expected.items() if isinstance(overrides, DeviceOptions) else ():
        buffer = plan.buffers.get(name)
        if buffer and buffer.is_written and plan.origins[name].basis not in ("user", "recorded"):
            array = expected_array(name, file, read_input)
            sizes[name] = {"bytes": array.size * item_bytes(buffer.element), "shape": array.shape}
    return sizes


def _captured_inputs(
    kernel: Kernel, arguments: Sequence[Argument], overrides: PlanOverrides
) -> dict[str, str]:
    """For the buffers that are read and that the user has not filled. With other sizes, they mean nothing."""
    if not kernel.manifest.kept_tensors():
        return {}
    real = real_launch(kernel, arguments, overrides.recorded_launch)
    integers = {arguments[at].name: value for at, value in real.scalars.items() if isinstance(value, int)}
    if any(overrides.scalars.get(name) not in (None, value) for name, value in integers.items()):
        return {}
    planned, inputs = launch_plan(kernel).buffers, {}
    for position, digest in real.contents.items():
        name = arguments[position].name
        given = overrides.buffers.get(name, BufferOverride())
        is_free = not given.model_dump(exclude={"bytes", "dtype", "shape"}, exclude_none=True)
        if is_free and planned[name].dtype and planned[name].role in ("input", "in-place"):
            inputs[name] = _CAPTURED + digest
    return inputs


def plan_with_inputs(kernel: Kernel, overrides: PlanOverrides, read_input: ReadInput) -> LaunchPlan:
    arguments = kernel_arguments(kernel)
    check_overrides(arguments, overrides)
    inferred = plannable_stage(kernel) == "ptx"
    buffers, captured = dict(overrides.buffers), _captured_inputs(kernel, arguments, overrides)
    for name, dtype in ((each.name, each.dtype) for each in arguments):
        given = buffers.get(name, BufferOverride())
        if source := captured.get(name, given.input):
            content = input_of(kernel, source, read_input)
            read = override_from_file(
                name, given, content, given.dtype or dtype, is_inferred=inferred and not given.dtype
            )
            # A captured file is flat, and the launch's record has the size and the shape.
            recorded = {"input": source, "bytes": given.bytes, "shape": given.shape}
            buffers[name] = read.model_copy(update=recorded) if name in captured else read
    fields = {name: getattr(overrides, name) for name in PlanOverrides.model_fields}
    plan = launch_plan(kernel, PlanOverrides(**fields | {"buffers": buffers}))
    if sizes := _expected_sizes(plan, overrides, read_input):
        buffers |= {
            name: buffers.get(name, BufferOverride()).model_copy(update=sizes[name]) for name in sizes
        }
        plan = launch_plan(kernel, PlanOverrides(**fields | {"buffers": buffers}))
        plan = plan.model_copy(update={"origins": plan.origins | dict.fromkeys(sizes, _AS_EXPECTED)})
    told = {name: plan.buffers[name].model_copy(update={"fill_origin": _AS_CAPTURED}) for name in captured}
    return plan.model_copy(update={"buffers": plan.buffers | told}) if told else plan
