"""Element types, under the names that NumPy and ml_dtypes give them."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

DType: TypeAlias = Literal[
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e4m3b11fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
]
DTYPES: tuple[DType, ...] = get_args(DType)

_FROM_MLIR: dict[str, DType] = {
    "i1": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E4M3B11FNUZ": "float8_e4m3b11fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
}


def dtype_of(mlir_type: str) -> DType | None:
    return _FROM_MLIR.get(mlir_type.removeprefix("u").removeprefix("s"))


def is_foreign(name: str) -> bool:
    """Whether NumPy lacks the type."""
    return name.startswith(("bfloat16", "float8"))


def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    return np.dtype(getattr(_ml_dtypes(), dtype) if is_foreign(dtype) else dtype)


def epsilon(dtype: DType) -> float:
    library = _ml_dtypes() if is_foreign(dtype) else np
    return float(library.finfo(numpy_dtype(dtype)).eps)


def _ml_dtypes() -> Any:
    """Only on demand: importing its 0.7 takes a second, which each command and child process would pay."""
    import ml_dtypes

    return ml_dtypes


def item_bytes(dtype: DType) -> int:
    if is_foreign(dtype):
        return 2 if dtype == "bfloat16" else 1
    return np.dtype(dtype).itemsize


def is_float(dtype: DType) -> bool:
    return "float" in dtype


def integer_limits(dtype: DType) -> tuple[int, int]:
    if dtype == "bool":
        return 0, 1
    limits = np.iinfo(dtype)
    return int(limits.min), int(limits.max)
