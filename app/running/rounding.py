"""Comparing builds of a kernel that rounds one product's result to feed the next, as attention does."""

from dataclasses import replace

import numpy as np

from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Stage
from app.launches.from_ir import roles_of
from app.running.outputs import Captured, compare, usual_tolerance
from app.running.results import OutputDifference
from parsers.dtypes import dtype_named, epsilon, is_float

_ROUNDINGS = 4
_ROW = 64  # neighbours, whose size tells how large an element's terms were
_MOST_SPREAD = 64  # beyond this they are masks, such as -1e30


def inner_epsilon(kernel: Kernel, stage: Stage) -> float:
    """Of the narrowest such operand, but no more than bfloat16's. 0 where there is none."""
    if stage not in MLIR_STAGES:
        return 0.0
    flow, found = roles_of(kernel, stage).evaluator.flow, [0.0]
    for op in (each for each in flow.ops if each.has("dot")):
        for operand in op.operands_as("a", "b"):
            makers = (each.producer for each in flow.ancestry([operand]))
            dtype = dtype_named(operand.type.scalar.text)
            if dtype and is_float(dtype) and any(each and each.has("dot", "collective") for each in makers):
                is_tf32 = dtype == "float32" and op.keyword("inputPrecision") == "tf32"
                found.append(epsilon("float16" if is_tf32 else dtype))
    return min(max(found), epsilon("bfloat16"))


def compare_builds(
    ours: Captured, theirs: Captured, tolerance: float | None, inner: float
) -> OutputDifference:
    """Other tiles round at other places. That error grows with an element's row, and not with the element."""
    found = compare(ours, theirs, tolerance)
    if not (found.beyond_tolerance and inner and tolerance is None and is_float(ours.dtype)):
        return found
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.abs(theirs.values.astype(np.float32)), posinf=0)
        rows = np.add.reduceat(sizes, np.arange(0, len(sizes), _ROW))
        usual = np.median(rows[rows > 0]) if rows.any() else 1
        scale = np.repeat(np.clip(rows / usual, 1, _MOST_SPREAD), _ROW)[: len(sizes)]
        a, b = (
            replace(each, dtype="float32", values=each.values.astype(np.float32) / scale, repeated=None)
            for each in (ours, theirs)
        )
    wider = max(usual_tolerance(ours.dtype), _ROUNDINGS * inner)
    if compare(a, b, wider).beyond_tolerance:
        return found
    return found.model_copy(update={"verdict": "close", "beyond_tolerance": 0, "tolerance": wider})
