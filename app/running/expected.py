"""Outputs against the .npy files that the user expects."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from app.core.errors import BadInputError
from app.launches import BufferPlan, LaunchPlan
from app.running import arrays
from app.running.inputs import ReadInput, expected_array
from app.running.outputs import Captured, compare
from app.running.results import OutputCheck, worst_of
from parsers.dtypes import is_float, item_bytes


def read_expected(plan: LaunchPlan, files: Mapping[str, str], read_input: ReadInput) -> dict[str, Captured]:
    """Refuses a file that cannot be its output's, before anything runs."""
    written = [name for name, buffer in plan.buffers.items() if buffer.is_written]
    if stray := [name for name in files if name not in written]:
        raise BadInputError(
            f"The kernel has no output named {stray[0][:80]!r}. It writes: {', '.join(written) or 'nothing'}."
        )
    return {name: _fitted(name, plan, expected_array(name, file, read_input)) for name, file in files.items()}


def _fitted(name: str, plan: LaunchPlan, array: NDArray[Any]) -> Captured:
    buffer = plan.buffers[name]
    width, kind = item_bytes(buffer.element), array.dtype.kind
    # A reference in a wider float is rounded. A narrower one would pass its own rounding off as an error.
    if kind != "V" and (
        is_float(buffer.element) != (kind == "f") or (kind == "f" and array.itemsize < width)
    ):
        raise BadInputError(f"{name} holds {buffer.element}, and its expected file holds {array.dtype.name}.")
    count = (buffer.bytes or 0) // width
    shapes = {tuple(n for n in shape if n > 1) for shape in (buffer.shape or (), array.shape)}
    if array.size != count or sum(len(shape) > 1 for shape in shapes) > 1:
        raise BadInputError(
            f"{name} has the shape {list(buffer.shape or [count])}, "
            f"and its expected file {list(array.shape)}."
        )
    return Captured(buffer.element, arrays.converted(name, array, buffer.element).reshape(-1), array.shape)


def kept_output(name: str, buffer: BufferPlan, content: bytes) -> Captured:
    """From the file that a run kept."""
    array = arrays.converted(name, arrays.read_npy(content), buffer.element)
    return Captured(buffer.element, array.reshape(-1), array.shape)


def check_values(
    name: str, ours: Mapping[str, Captured], theirs: Mapping[str, Captured], tolerance: float | None
) -> OutputCheck:
    """A file does not tell which elements were written, so only values count."""
    differences = {}
    for output, reference in theirs.items():
        shape = max(ours[output].shape, reference.shape, key=len)
        differences[output] = compare(
            replace(ours[output], shape=shape, unwritten=None), reference, tolerance
        )
    return OutputCheck(name=name, verdict=worst_of(differences), outputs=differences)
