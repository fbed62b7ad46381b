"""The tensor map that Triton's launcher makes of a host descriptor."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.record import Record
from app.evaluation.addresses.windows import element_bytes, tile_type
from app.launches.signature import NAN_PADDING, TF32_ROUNDING
from app.layouts.encoding import parse_encoding
from app.layouts.tiling import per_cta
from app.running.tasks import TensorMap
from parsers.mlir import Module, Type

_LONGEST_BOX = 256
_SWIZZLE_BYTES = (0, 32, 64, 128)
# The driver's names, in the order of the codes that PTX and Triton's metadata use.
_ELEMENTS = (
    *("UINT8", "UINT16", "UINT32", "INT32", "UINT64", "INT64", "FLOAT16", "FLOAT32", "FLOAT32_FTZ"),
    *("FLOAT64", "BFLOAT16", "TFLOAT32", "TFLOAT32_FTZ", "16U4_ALIGN8B", "16U4_ALIGN16B", "16U6_ALIGN16B"),
)
# Any other type counts as unsigned, even an integer that is signless.
_ELEMENT_OF = {
    "si32": "INT32",
    "si64": "INT64",
    "f16": "FLOAT16",
    "bf16": "BFLOAT16",
    "f32": "FLOAT32",
    "f64": "FLOAT64",
}


class CompiledDescriptor(Record):
    """What the compiler settled: one entry of the metadata's `tensordesc_meta`."""

    swizzle: int = Field(ge=0, lt=len(_SWIZZLE_BYTES))
    elem_size: int = Field(ge=1, le=8)
    elem_type: int = Field(ge=0, lt=len(_ELEMENTS))
    block_size: tuple[int, ...]
    fp4_padded: bool


def compiled_descriptors(build: Kernel) -> list[CompiledDescriptor]:
    """One for each descriptor argument, from the metadata or else from the TTGIR. Empty with neither."""
    stated: Any = build.manifest.metadata.get("tensordesc_meta")
    if stated:
        try:
            return [CompiledDescriptor.model_validate(each) for each in stated]
        except (ValidationError, TypeError):
            raise BadInputError("The metadata's tensordesc_meta is not as Triton writes it.") from None
    if not build.has("ttgir") or (entry := build.mlir("ttgir").entry) is None:
        return []
    types = [each.type for each in entry.arguments if each.type.kind == "tensordesc"]
    return [_from_type(build.mlir("ttgir"), each) for each in types]


def _from_type(module: Module, descriptor: Type) -> CompiledDescriptor:
    tile, size = tile_type(descriptor), element_bytes(descriptor)
    if tile.encoding is None:
        raise BadInputError(f"The TTGIR gives no shared-memory layout for {descriptor.text}.")
    layout = parse_encoding(module.resolve(tile.encoding))
    width, padded = layout.integer("swizzlingByteWidth", 0), layout.flag("fp4Padded", False)
    if width not in _SWIZZLE_BYTES:
        raise layout.invalid(f"TMA has no swizzle of {width} bytes")
    # Each CTA of a cluster copies its own part, in boxes that are one swizzle wide.
    box = [min(n, _LONGEST_BOX) for n in per_cta(tile.shape, layout.cluster(len(tile.shape)))]
    if width:
        box[0 if layout.flag("transposed", False) else -1] = width // size
    element = "16U4_ALIGN16B" if padded else _ELEMENT_OF.get(tile.scalar.text, f"UINT{8 * size}")
    return CompiledDescriptor(
        swizzle=_SWIZZLE_BYTES.index(width),
        elem_size=size,
        elem_type=_ELEMENTS.index(element),
        block_size=tuple(box),
        fp4_padded=padded,
    )


def tensor_map(name: str, compiled: CompiledDescriptor, parts: Mapping[str, int]) -> TensorMap:
    """`parts` has the descriptor's shape, strides and flags, as `descriptor_parts` names them."""
    shape, strides = (
        [n for part, n in parts.items() if part.startswith(kind)] for kind in ("shape", "stride")
    )
    if len(shape) != len(compiled.block_size):
        raise BadInputError(f"{name} has {len(shape)} axes, and its box has {len(compiled.block_size)}.")
    step = 32 if compiled.fp4_padded else 16
    if (
        strides[-1] != 1
        or any(n < 0 or n * compiled.elem_size % step for n in strides[:-1])
        or min(shape) < 1
    ):
        raise BadInputError(
            f"The descriptor {name} has shape {shape} and strides {strides}. "
            f"Its last stride must be 1, the others multiples of {step} bytes, and its shape positive."
        )
    element, pads, rounds = _ELEMENTS[compiled.elem_type], parts.get(NAN_PADDING), parts.get(TF32_ROUNDING)
    if pads and "FLOAT" not in element:
        raise BadInputError(f"{name} cannot be padded with NaN: TMA takes its elements as {element}.")
    if rounds and element != "FLOAT32":
        raise BadInputError(f"{name} cannot be rounded to TF32: TMA takes its elements as {element}.")
    if compiled.fp4_padded:
        shape[-1] *= 2  # each byte is two elements
    return TensorMap(
        shape=shape,
        strides=strides,
        box=compiled.block_size,
        swizzle=compiled.swizzle,
        element="TFLOAT32" if rounds else element,
        element_bytes=compiled.elem_size,
        pads_with_nan=bool(pads),
    )
