"""The ops of TTGIR, and those that call on a library or on a unit of the GPU."""

from app.interpreter.gpu import (  # noqa: F401  (which fill the table)
    barriers,
    calls,
    copies,
    descriptors,
    scaled,
    tensor_cores,
    views,
    warps,
)
