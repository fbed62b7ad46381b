"""Buffers' contents on the host: seeded fills, and .npy files."""

import io
import math
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from app.core.errors import BadInputError
from app.evaluation.addresses import Ramp
from app.launches import BufferOverride, BufferPlan
from parsers.dtypes import DTYPES, DType, is_float, item_bytes, numpy_dtype

# A longer buffer repeats these values. A prime, so that no two rows of any usual width are equal.
_PERIOD = 4_194_301


def generate(name: str, buffer: BufferPlan, seed: int) -> NDArray[Any]:
    """The same name and seed give the same values, and a longer buffer only adds to them."""
    dtype, count = numpy_dtype(buffer.element), (buffer.bytes or 0) // item_bytes(buffer.element)
    if buffer.fill == "ascending":
        ramp = Ramp(int(buffer.low or 0), int(buffer.high or 0), buffer.step or 1)
        return ramp.at(np.arange(count)).astype(dtype)
    if buffer.fill not in ("normal", "uniform") or not count:
        return np.zeros(count, dtype)
    random, drawn = np.random.default_rng([seed, zlib.crc32(name.encode())]), min(count, _PERIOD)
    low, high = buffer.low or 0, buffer.high or 0
    values: NDArray[Any]
    if buffer.fill == "normal":
        values = random.standard_normal(drawn, np.float64 if buffer.element == "float64" else np.float32)
    elif is_float(buffer.element):
        values = low + (high - low) * random.random(drawn)
    else:
        wide = np.uint64 if buffer.element == "uint64" else np.int64
        values = random.integers(int(low), int(high), drawn, wide, endpoint=True)
    return np.resize(values.astype(dtype), count)


def initial_contents(name: str, buffer: BufferPlan, seed: int, file: bytes | None) -> NDArray[Any]:
    """A file that is shorter than the buffer is followed by zeros."""
    contents = generate(name, buffer, seed)
    if file is not None:
        given = converted(name, read_npy(file), buffer.element).reshape(-1)[: len(contents)]
        contents[: len(given)] = given
    return contents


def read_npy(content: bytes, file: str = "This") -> NDArray[Any]:
    """Never unpickles, and never allocates more than the file holds."""
    stream = io.BytesIO(content)
    try:
        major, _ = np.lib.format.read_magic(stream)
        read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read(stream)
    except Exception as error:  # NumPy's header reader passes on whatever Python's parser raises
        raise BadInputError(f"{file} is not a .npy file, as `numpy.save` writes: {error}") from None
    if dtype.kind not in "biufV" or dtype.names or dtype.subdtype or not dtype.itemsize:
        raise BadInputError(f"{file} is a .npy file of {dtype}. A buffer takes booleans, integers or floats.")
    count = math.prod(shape)
    if min(shape, default=1) <= 0 or stream.tell() + count * dtype.itemsize > len(content):
        raise BadInputError(f"{file} is an empty or cut-off .npy file: it does not hold the shape {shape}.")
    return np.frombuffer(content, dtype, count, stream.tell()).reshape(
        shape, order="F" if fortran_order else "C"
    )


def converted(name: str, array: NDArray[Any], dtype: DType) -> NDArray[Any]:
    """Floats are rounded to the buffer's type. Integers must fit."""
    wanted = numpy_dtype(dtype)
    if array.dtype.kind == "V":  # how NumPy saves bfloat16 and the 8-bit floats
        if array.dtype.itemsize == wanted.itemsize:
            return np.ascontiguousarray(array).view(wanted)
        raise BadInputError(
            f"{name} holds {dtype}, but the file's elements are {array.dtype.itemsize} raw bytes."
        )
    with np.errstate(all="ignore"):
        result = np.ascontiguousarray(array.astype(wanted, copy=False))
    same_bits = array.dtype.kind in "iu" and wanted.kind in "iu" and array.dtype.itemsize == wanted.itemsize
    if not (is_float(dtype) or same_bits or np.array_equal(result.reshape(array.shape), array)):
        raise BadInputError(f"{name} holds {dtype}, and the file's {array.dtype} values do not fit that.")
    return result


def override_from_file(
    name: str, given: BufferOverride, content: bytes, dtype: DType | None, *, is_inferred: bool
) -> BufferOverride:
    """What a file settles: the buffer's size, its shape and, for integers, their range.

    It gives the type too where PTX shows none, and tells integers of one width apart, as PTX does not.
    """
    array = read_npy(content, f"{given.input}, the file for {name},")
    own = next((each for each in DTYPES if each == array.dtype.name), None)
    if is_inferred and dtype and own and not is_float(dtype) and array.dtype.kind in "biu":
        dtype = own if item_bytes(own) == item_bytes(dtype) else dtype
    if (dtype := dtype or own) is None:
        raise BadInputError(f"Neither the PTX nor the file tells the element type of {name}. Give it.")
    array = converted(name, array, dtype)
    size = array.nbytes if given.bytes is None else given.bytes
    fields: dict[str, Any] = {"bytes": size, "shape": array.shape, "dtype": dtype, "low": None, "high": None}
    if not is_float(dtype):
        padding = [0] * (size > array.nbytes)
        fields |= {"low": min([int(array.min()), *padding]), "high": max([int(array.max()), *padding])}
    return given.model_copy(update=fields)


def write_npy(into: BinaryIO, array: NDArray[Any]) -> None:
    """Types that NumPy lacks are widened to float32, which loses nothing and loads anywhere."""
    foreign = array.dtype.isbuiltin == 2  # one of ml_dtypes
    np.save(into, array.astype(np.float32) if foreign else array, allow_pickle=False)


def shaped(array: NDArray[Any], buffer: BufferPlan) -> NDArray[Any]:
    return (
        array
        if buffer.shape is None or math.prod(buffer.shape) != array.size
        else array.reshape(buffer.shape)
    )
