"""Element types, under the names that NumPy and ml_dtypes give them, and how other languages spell them."""

import importlib
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import numpy as np

DType: TypeAlias = Literal[
    "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "bfloat16", "float32", "float64",
    "float8_e4m3fn", "float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2", "float8_e5m2fnuz",
]  # fmt: skip


class ElementType(NamedTuple):
    kind: Literal["bool", "int", "uint", "float"]
    bits: int
    mlir: str
    triton: str  # as in a signature
    ptx: str = ""  # each spelling; `x2` may follow
    library: Literal["numpy", "ml_dtypes"] = "numpy"


# In PTX, `u` and `b` do not show that the data is unsigned, so they count as the signed type.
DTYPES: Mapping[DType, ElementType] = {
    "bool": ElementType("bool", 1, "i1", "i1"),
    "int8": ElementType("int", 8, "i8", "i8", "s8 u8 b8"),
    "int16": ElementType("int", 16, "i16", "i16", "s16 u16 b16"),
    "int32": ElementType("int", 32, "i32", "i32", "s32 u32 b32"),
    "int64": ElementType("int", 64, "i64", "i64", "s64 u64 b64"),
    "uint8": ElementType("uint", 8, "ui8", "u8"),
    "uint16": ElementType("uint", 16, "ui16", "u16"),
    "uint32": ElementType("uint", 32, "ui32", "u32"),
    "uint64": ElementType("uint", 64, "ui64", "u64"),
    "float16": ElementType("float", 16, "f16", "fp16", "f16"),
    "bfloat16": ElementType("float", 16, "bf16", "bf16", "bf16", "ml_dtypes"),
    "float32": ElementType("float", 32, "f32", "fp32", "f32 tf32"),
    "float64": ElementType("float", 64, "f64", "fp64", "f64"),
    "float8_e4m3fn": ElementType("float", 8, "f8E4M3FN", "fp8e4nv", "e4m3", "ml_dtypes"),
    "float8_e4m3fnuz": ElementType("float", 8, "f8E4M3FNUZ", "fp8e4b8", "", "ml_dtypes"),
    "float8_e4m3b11fnuz": ElementType("float", 8, "f8E4M3B11FNUZ", "fp8e4b15", "", "ml_dtypes"),
    "float8_e5m2": ElementType("float", 8, "f8E5M2", "fp8e5", "e5m2", "ml_dtypes"),
    "float8_e5m2fnuz": ElementType("float", 8, "f8E5M2FNUZ", "fp8e5b16", "", "ml_dtypes"),
}
PTX_DTYPES: Mapping[str, DType] = {
    spelling + pair: name
    for name, row in DTYPES.items()
    for spelling in row.ptx.split()
    for pair in ("", "x2")
}
# Up to Triton 3.1, NVIDIA's e4m3 is written as a type that has another bias, and that NVIDIA's GPUs lack.
NVIDIA_RESPELLED = {"f8E4M3FNUZ": "f8E4M3FN"}
_FROM_MLIR = {row.mlir: name for name, row in DTYPES.items()}
_SPELLINGS: Mapping[str, DType] = {
    **{
        spelling: name
        for name, row in DTYPES.items()
        for spelling in (name, row.mlir, row.triton, row.triton.replace("fp", "float"))
    },
    **{"int1": "bool", "int": "int32", "long": "int64"},
    **{"half": "float16", "float": "float32", "double": "float64"},
}
# float16, fp16, bfloat16, torch.int8, tl.float8e4nv, u8
_WIDTH_IN_NAME = re.compile(r"(?:\w+\.)?(?:b?float|b?fp?|tf|u?int|[su]?i|u)(\d{1,3})(?:[_A-Za-z]\w*)?")


def dtype_of(mlir_type: str) -> DType | None:
    return _FROM_MLIR.get(mlir_type.removeprefix("s"))


def signature_type(mlir_type: str) -> str:
    """`fp16` for `f16`. A type with no row keeps its spelling."""
    dtype = dtype_of(mlir_type)
    return DTYPES[dtype].triton if dtype else mlir_type


def dtype_named(name: str) -> DType | None:
    """For any of the usual spellings: `fp16`, `f16`, `half`, `tl.float16`, `torch.float16`."""
    return _SPELLINGS.get(name.rpartition(".")[2])


def bits_named(name: str) -> int | None:
    """For a name in any of the usual spellings, also of a type with no row, such as `i4`."""
    found = _WIDTH_IN_NAME.fullmatch(name.strip())
    return int(found[1]) if found else {"bool": 1, "half": 16, "ptr": 64}.get(name)


def item_bytes(dtype: DType) -> int:
    return max(1, DTYPES[dtype].bits // 8)


def is_float(dtype: DType) -> bool:
    return DTYPES[dtype].kind == "float"


def integer_limits(dtype: DType) -> tuple[int, int]:
    count = 1 << DTYPES[dtype].bits
    lowest = -count // 2 if DTYPES[dtype].kind == "int" else 0
    return lowest, lowest + count - 1


def numpy_dtype(dtype: DType) -> "np.dtype[Any]":
    """Libraries are imported on demand: ml_dtypes takes a second, which each command would pay."""
    import numpy as np

    importlib.import_module(DTYPES[dtype].library)  # which teaches NumPy the name
    return np.dtype(dtype)


def epsilon(dtype: DType) -> float:
    return float(importlib.import_module(DTYPES[dtype].library).finfo(numpy_dtype(dtype)).eps)
