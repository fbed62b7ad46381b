"""What a program knows of the launch, its loads and stores, and what it prints."""

import numpy as np

from app.evaluation.addresses.operations import axis_of
from app.interpreter.frame import Frame
from app.interpreter.table import decoded, runs
from app.interpreter.values import Array, Held, dtype_for, filled
from parsers.mlir import Op

_axis = decoded(axis_of)


@runs("tt.get_program_id")
def _program_id(frame: Frame, op: Op) -> Array:
    ids: Array = frame.run.coordinates(frame.programs)[_axis(op)].astype(np.int32)
    return ids[:1] if (ids == ids[0]).all() else ids


@runs("tt.get_num_programs")
def _num_programs(frame: Frame, op: Op) -> Array:
    return filled(op.results[0].type, frame.run.grid[_axis(op)])


@runs("tt.addptr")
def _add_pointer(frame: Frame, op: Op, pointer: Array, offset: Array) -> Array:
    pointee = op.results[0].type.pointee
    if pointee is None:
        raise TypeError("the type of its pointer is not known")
    moved: Array = pointer + np.multiply(offset, dtype_for(pointee).itemsize, dtype=np.int64)
    return moved


@runs("tt.load")
def _load(
    frame: Frame, op: Op, pointer: Array, mask: Array | None = None, other: Array | None = None
) -> Array:
    loaded = op.results[0].type
    return frame.load(op, pointer, dtype_for(loaded), mask, other, loaded.shape)


@runs("tt.store")
def _store(frame: Frame, op: Op, pointer: Array, value: Array, mask: Array | None = None) -> None:
    if (pointee := op.operands[0].type.pointee) is None or dtype_for(pointee) != value.dtype:
        raise TypeError("its value is not of the type that its pointer points at")
    frame.store(op, pointer, value, mask, op.operands[1].type.shape)


@runs("tt.assert", "llvm.intr.assume", "gpu.barrier")
@runs("tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents")
def _changes_nothing(frame: Frame, op: Op, *operands: Held) -> None:
    """A program's threads run as one here. Asserts and barriers are for the listeners."""
