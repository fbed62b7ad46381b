"""The flags and files of `tritonscope run`."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from pydantic import ValidationError

from app.core.errors import BadInputError, UnavailableError, UserError
from app.core.kernel import Kernel
from app.running import arrays
from app.running.inputs import input_of
from app.running.results import DeviceOptions, RunFailedError
from app.running.runner import Run

if TYPE_CHECKING:  # `inspect` reads its flags here, and has no use for the interpreter
    from app.running.cpu.session import CpuRun

_LAUNCH_OPTIONS = (
    "kernel",
    "grid",
    "scalars",
    "sizes",
    "ranges",
    "inputs",
    "dtypes",
    "seed",
    "recorded_launch",
)


def pairs(flag: str, assignments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (name and equals and value):
            raise BadInputError(f"{flag} takes NAME=VALUE, not {assignment!r}.")
        yield name, value


def _number(flag: str, text: str) -> int | float:
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    try:
        return int(text, 0) if re.fullmatch(r"[+-]?(0x[0-9a-fA-F]+|[1-9][\d_]*|0)", text) else float(text)
    except ValueError:
        hint = " Write it without commas, and with a point for a fraction." * ("," in text)
        raise BadInputError(f"{flag} takes a number, not {text!r}.{hint}") from None


def parse_grid(flag: str, text: str | None) -> list[int | float] | None:
    if text is None:
        return None
    # No axis starts with a 0, so the comma of 1,024 groups digits.
    text = re.sub(r"(?<=\d),(?=0\d\d(?!\d))", "", text)
    grid = [_number(flag, part) for part in re.split(r"\s*[,x]\s*", text.strip("(), "))]
    if len(grid) > 3 or any(length < 1 or length % 1 for length in grid):
        raise BadInputError(f"{flag} takes one to three whole numbers from 1 up, not {text!r}.")
    return grid


def options_from_flags(
    scalars: Sequence[str],
    sizes: Sequence[str],
    ranges: Sequence[str],
    inputs: Sequence[str],
    dtypes: Sequence[str],
    **fields: Any,
) -> DeviceOptions:
    buffers: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, size in pairs("--bytes", sizes):
        buffers[name]["bytes"] = _number("--bytes", size)
    for name, ends in pairs("--range", ranges):
        low, high, step, *_ = *ends.split(":", 2), "", ""
        buffers[name]["low"] = _number("--range", low)
        if step:
            buffers[name]["step"] = _number("--range", step)
        if high or not step:
            buffers[name]["high"] = _number("--range", high or low)
    for name, file in pairs("--input", inputs):
        buffers[name]["input"] = file
    for name, dtype in pairs("--dtype", dtypes):
        buffers[name]["dtype"] = dtype
    given = {name: _number("--arg", value) for name, value in pairs("--arg", scalars)}
    try:
        return DeviceOptions.model_validate({"scalars": given, "buffers": buffers, **fields})
    except ValidationError as error:
        cause = error.errors()[0]
        raise BadInputError(f"{' '.join(map(str, cause['loc'][:2]))}: {cause['msg']}.") from None


def way_to_cpu(context: typer.Context, error: UserError) -> str:
    """What to add to a GPU's failure. For a fault, it is the command that repeats the launch on the CPU."""
    if isinstance(error, UnavailableError) and context.info_name == "run":
        return " `--device cpu` runs it anywhere, and looks for bugs."
    if not (isinstance(error, RunFailedError) and error.fault.is_for_the_cpu):
        return ""
    words = ["tritonscope", "run", str(context.params["path"]), "--device", "cpu", "--full-size"]
    for option in context.command.params:
        if option.name in _LAUNCH_OPTIONS and (given := context.params[option.name]) not in (
            None,
            option.default,
        ):
            values = given if isinstance(given, list | tuple) else [given]
            words += (word for value in values for word in (option.opts[0], str(value)))
    return f"\nTo find the line: {shlex.join(words)}"


def read_input_file(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise BadInputError(f"{path} cannot be read: {error.strerror}.") from None


def save_buffers(kernel: Kernel, run: "Run | CpuRun", folder: Path) -> None:
    """NAME.in.npy for each buffer that the kernel reads, and NAME.out.npy for each that it writes."""
    plan = run.result.plan
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, buffer in plan.buffers.items():
            stem = re.sub(r"[^\w.-]", "_", name)
            if buffer.role in ("input", "in-place"):
                given = input_of(kernel, buffer.input, read_input_file) if buffer.input else None
                contents = arrays.initial_contents(name, buffer, plan.seed, given)
                with (folder / f"{stem}.in.npy").open("wb") as file:
                    arrays.write_npy(file, arrays.shaped(contents, buffer))
            if name in run.files:
                (folder / f"{stem}.out.npy").write_bytes(run.files[name])
            if f"{name}.gpu" in run.files:
                (folder / f"{stem}.gpu.npy").write_bytes(run.files[f"{name}.gpu"])
    except OSError as error:
        raise BadInputError(f"The buffers cannot be saved in {folder}: {error.strerror}.") from None
