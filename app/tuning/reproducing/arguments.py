"""A launch plan's arguments as PyTorch expressions."""

from dataclasses import dataclass, field

from app.core.errors import BadInputError, OverLimitError
from app.core.wording import byte_size
from app.launches import BufferPlan
from app.launches.plan import Argument
from app.launches.signature import NAN_PADDING, TF32_ROUNDING, descriptor_parts
from app.running.arrays import initial_contents
from app.running.inputs import ReadInput, input_of
from app.running.runner import Planned
from app.tuning.reproducing.scripts import literal
from parsers.dtypes import DTYPES, is_float, item_bytes

MOST_INPUT_BYTES = 256 << 20
_ALIGNMENT = 256


@dataclass
class Arguments:
    """Each in the kernel's order. A descriptor is one, with its shape and its strides."""

    taken: list[Argument] = field(default_factory=list)
    expressions: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def signature(self) -> list[str]:
        """As Triton's launcher spells the types."""
        spelled = {"scalar": "{}", "pointer": "*{}", "descriptor": "tensordesc<{}{}>"}
        return [
            spelled[each.kind].format(DTYPES[each.dtype or "uint8"].triton, list(each.tile))
            for each in self.taken
        ]


def _filled(buffer: BufferPlan, count: int, dtype: str) -> str:
    low, high = buffer.low or 0, buffer.high or 0
    if buffer.fill == "normal":
        drawn = f"torch.randn({count})"
    elif buffer.fill == "uniform" and is_float(buffer.element):
        drawn = f"torch.empty({count}).uniform_({literal(low)}, {literal(high)})"
    elif buffer.fill == "uniform":
        drawn = f"torch.randint({min(int(low), 2**63 - 2)}, {min(int(high) + 1, 2**63 - 1)}, ({count},))"
    elif buffer.fill == "ascending":
        step = buffer.step or 1
        period = min((int(high) - int(low)) // step + 1, count)
        drawn = f"({int(low)} + torch.arange({count}){f' % {period}' * (period < count)} * {step})"
    else:
        return f"torch.zeros({count}, dtype={dtype})"
    return drawn if is_float(buffer.element) and dtype == "torch.float32" else f"{drawn}.to({dtype})"


def _tensor(name: str, planned: Planned, read_input: ReadInput, files: dict[str, bytes]) -> str:
    buffer = planned.plan.buffers[name]
    if buffer.element == "float8_e4m3b11fnuz":
        raise BadInputError(f"{name} holds {buffer.element}, which PyTorch does not have.")
    dtype, size = f"torch.{buffer.element}", item_bytes(buffer.element)
    count = max((buffer.bytes or 0) // size, 1)
    if buffer.input and buffer.bytes:
        if buffer.bytes + sum(map(len, files.values())) > MOST_INPUT_BYTES:
            raise OverLimitError(
                f"A reproducer holds {byte_size(MOST_INPUT_BYTES)} of inputs from files, and {name} goes "
                "beyond that. Give it a range instead."
            )
        given = input_of(planned.subject.planned_from, buffer.input, read_input)
        file = f"input-{len(files)}.bin"
        files[file] = initial_contents(name, buffer, planned.plan.seed, given).tobytes()
        tensor = f"read({literal(file)}, {dtype})"
    else:
        tensor = _filled(buffer, count, dtype)
    room = -(-buffer.bytes_before // _ALIGNMENT) * _ALIGNMENT // size
    return f"with_room_before({room}, {tensor})" if room else tensor


def _descriptor(argument: Argument, tensor: str, parts: dict[str, int]) -> str:
    shape, strides = (
        [n for part, n in parts.items() if part.startswith(kind)] for kind in ("shape", "stride")
    )
    flags = ', padding="nan"' * parts.get(NAN_PADDING, 0)
    flags += ", round_f32_to_tf32=True" * parts.get(TF32_ROUNDING, 0)
    return f"TensorDescriptor({tensor}, {shape}, {strides}, {list(argument.tile)}{flags})"


def arguments_of(planned: Planned, read_input: ReadInput) -> Arguments:
    plan, made, position = planned.plan, Arguments(), 0
    while position < len(plan.arguments):
        argument = plan.arguments[position]
        parts = descriptor_parts(plan.arguments, position) if argument.kind == "descriptor" else []
        if argument.kind == "scalar":
            expression = literal(plan.passed(argument.name))
        else:
            expression = _tensor(argument.name, planned, read_input, made.files)
        if argument.kind == "descriptor":
            if not parts:
                raise BadInputError(f"{argument.name} is a tensor descriptor that comes without its shape.")
            following = zip(parts, plan.arguments[position + 1 :], strict=False)
            extents = {part: int(plan.passed(each.name)) for part, each in following}
            expression = _descriptor(
                argument, expression, {**extents, **planned.flags.get(argument.name, {})}
            )
        made.taken.append(argument)
        made.expressions.append(expression)
        position += 1 + len(parts)
    return made
