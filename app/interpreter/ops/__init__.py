"""The rules of TTIR, and of MLIR's own dialects. Importing a module enters its rules in the table."""

from app.interpreter.ops import (
    atomics,
    casts,
    control,
    dots,
    floats,
    integers,
    printing,
    programs,
    reductions,
    shapes,
)

__all__ = [
    "atomics",
    "casts",
    "control",
    "dots",
    "floats",
    "integers",
    "printing",
    "programs",
    "reductions",
    "shapes",
]
