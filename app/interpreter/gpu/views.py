"""Buffers in shared and tensor memory: making them, views of them, and plain loads and stores."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame
from app.interpreter.gpu.shared import View, allocate, read, tensor_of, write
from app.interpreter.gpu.warps import predicated
from app.interpreter.ops.atomics import UPDATES, apply_in_order, update_of
from app.interpreter.ops.shapes import axis_in
from app.interpreter.table import RULES, decoded, runs
from app.interpreter.values import Array, Held, dtype_for, spread
from parsers.mlir import Op, Type
from parsers.mlir.syntax import split_list

_LIST = re.compile(r"\[([^\]]*)\]")


def in_memory(shaped: Type) -> bool:
    """Before 3.0 a buffer was a tensor with a shared layout."""
    return shaped.kind == "memdesc" or "shared" in (shaped.encoding or "")


def takes_buffer(op: Op) -> bool:
    return any(in_memory(value.type) for value in op.operands)


@runs("ttg.local_alloc", "ttg.alloc_tensor", "ttng.tmem_alloc")
@runs("ttg.convert_layout", when=lambda op: in_memory(op.results[0].type))
def _allocate(frame: Frame, op: Op, *initial: Held) -> list[View | None]:
    view = allocate(frame, op, op.results[0].type)
    for value in op.operands:
        write(frame, op, view, tensor_of(frame, op, value), value)
    return [view, None][: len(op.results)]


@runs("ttg.local_load")
@runs("ttg.convert_layout", when=takes_buffer)
def _load(frame: Frame, op: Op, *_: Held) -> Array:
    return tensor_of(frame, op, op.operands[0])


@runs("ttng.tmem_load")
def _load_tensor_memory(frame: Frame, op: Op, view: View, *token: None) -> list[Array | None]:
    """It can also give each row's extreme."""
    values, extreme = read(frame, op, view, op.operands[0]), None
    if "redOp" in op.attributes:
        choices = (np.minimum, np.maximum) if op.attribute("NaN") else (np.fmin, np.fmax)
        extreme = choices[op.keyword("redOp") == "max"].reduce(
            np.abs(values) if op.attribute("abs") else values, axis=-1
        )
    return [values, *(extreme if each.type.kind == "tensor" else None for each in op.results[1:])]


@runs("ttg.local_store", "ttng.tmem_store")
@predicated
def _store(frame: Frame, op: Op, values: Array, view: View, *_: Held) -> None:
    write(frame, op, view, values, op.operands[0])


def _chosen(op: Op, view: View, indices: Array) -> View:
    cells, indices = view.cells, spread(indices, op.operands_as("indices")[0].type.shape)
    inside = (indices >= 0) & (indices < cells.shape[axis_in(op)])
    return view.at(np.where(inside, np.take_along_axis(cells, indices * inside, axis_in(op)), -1))


@runs("ttg.local_gather")
def _gather(frame: Frame, op: Op, view: View, indices: Array, *token: None) -> Array:
    return read(frame, op, _chosen(op, view, indices), op.operands[0])


@runs("ttg.local_scatter")
def _scatter(frame: Frame, op: Op, view: View, indices: Array, values: Array, *token: None) -> None:
    write(frame, op, _chosen(op, view, indices), values, op.operand("value"))


@runs("ttg.local_atomic_scatter_rmw")
def _update(
    frame: Frame, op: Op, view: View, indices: Array, values: Array, mask: Array | None = None
) -> Array:
    how, chosen = update_of(op), _chosen(op, view, indices)
    active = frame.full(chosen.cells >= 0 if mask is None else mask & (chosen.cells >= 0), chosen.shape)
    read(frame, op, chosen if mask is None else chosen.at(chosen.cells * mask), op.operands[0])
    elements, places = chosen.places(frame)
    dtype = elements.dtype if how in ("umax", "umin") else view.dtype
    old, given = np.zeros(places.shape, dtype), frame.full(values, chosen.shape).view(dtype)
    old[active] = apply_in_order(UPDATES[how], elements.view(dtype), places[active], [given[active]])
    return old.view(view.dtype)


@decoded
def _lists(op: Op) -> list[list[str]]:
    """Offsets, and in old releases then sizes and steps."""
    lists = [split_list(each) for each in _LIST.findall(op.syntax)]
    if not lists or any(step != "1" for steps in lists[2:] for step in steps):
        raise ValueError("its offsets are missing, or its steps are not 1")
    return lists


def _offsets(frame: Frame, op: Op) -> list[Array]:
    """Numbers and operands, mixed."""
    operands = iter(op.operands[-sum(item[0] == "%" for item in _lists(op)[0]) :])
    return [frame[next(operands)] if item[0] == "%" else np.array([int(item)]) for item in _lists(op)[0]]


def part_of(view: View, offsets: Sequence[Array], shape: Sequence[int]) -> View:
    """Axes that `shape` lacks are the first ones. Offsets that are lacking are 0."""
    cells, extents = view.cells, [1] * (len(view.shape) - len(shape)) + [*shape]
    for axis, extent in enumerate(extents[: len(view.shape)], 1):
        offset = offsets[axis - 1] if axis <= len(offsets) else np.zeros(1, int)
        start = int(offset[0])
        if (offset == start).all() and 0 <= start <= cells.shape[axis] - extent:
            cells = cells[(slice(None),) * axis + (slice(start, start + extent),)]
            continue
        along = (offset[:, None] + np.arange(extent)).reshape(-1, *[1] * (axis - 1), extent)
        along = along.reshape(along.shape + (1,) * (cells.ndim - along.ndim))
        inside = (along >= 0) & (along < cells.shape[axis])
        cells = np.where(inside, np.take_along_axis(cells, along * inside, axis), -1)
    return view.at(cells.reshape(len(cells), *shape))


@runs("ttg.memdesc_index", "ttg.memdesc_subview", "ttg.memdesc_subslice", "ttg.extract_slice")
def _part(frame: Frame, op: Op, view: View, *_: Array) -> View:
    return part_of(view, _offsets(frame, op), op.results[0].type.shape)


@runs("ttng.tmem_subslice")
def _columns(frame: Frame, op: Op, view: View) -> View:
    offsets = np.zeros((len(view.shape), 1), int)
    axis = op.integer("dim")
    offsets[-1 if axis is None else axis] = op.integers("N" if "N" in op.attributes else "offset")[0]
    return part_of(view, list(offsets), op.results[0].type.shape)


@runs("tensor.insert_slice")
def _insert(frame: Frame, op: Op, values: Array, view: View, *_: Array) -> View:
    """It is written as making a new tensor, but it was compiled to a store."""
    write(frame, op, part_of(view, _offsets(frame, op), op.operands[0].type.shape), values, op.operands[0])
    return view


@runs("ttg.memdesc_trans")
@runs("tt.trans", when=takes_buffer)
def _transpose(frame: Frame, op: Op, view: View) -> View:
    return view.at(RULES["tt.trans"](frame, op, view.cells))


@runs("ttg.memdesc_reshape")
def _reshape(frame: Frame, op: Op, view: View) -> View:
    return view.at(view.cells.reshape(len(view.cells), *op.results[0].type.shape))


def _layout(frame: Frame, shaped: Type) -> object:
    """Buffers that agree in this hold their elements in the same bytes."""
    encoding = frame.run.module.resolve(shaped.encoding or "")
    is_row_major = re.search(r"maxPhase = 1, order = \[(?:2, 1, |1, )?0\]", encoding)
    return None if is_row_major else (encoding, shaped.bits, shaped.shape[-2:])


@runs("ttg.memdesc_reinterpret")
def _reinterpret(frame: Frame, op: Op, view: View) -> View:
    """Kernels do this to use the same space twice. What was written in another layout cannot be read."""
    shaped, allocation = op.results[0].type, view.allocation
    dtype, size = dtype_for(shaped), view.dtype.itemsize
    owned = np.sort(view.cells.reshape(len(view.cells), -1))[..., None] * size + np.arange(size)
    cells = owned.reshape(len(owned), -1)[:, :: dtype.itemsize][:, : shaped.size] // dtype.itemsize
    if cells.shape[1] < shaped.size:
        raise RefusedError(op, "the new view is larger than the one that it is made from")
    if allocation.written_as is None:
        allocation.written_as = np.zeros_like(allocation.bytes)
        allocation.layouts.append(_layout(frame, allocation.op.results[0].type))
    if (layout := _layout(frame, shaped)) not in allocation.layouts:
        allocation.layouts.append(layout)
    cells = np.maximum(cells, -1).reshape(len(cells), *shaped.shape)
    return replace(view, cells=cells, dtype=dtype, layout=allocation.layouts.index(layout))


@runs("amdg.in_thread_transpose")
def _same(frame: Frame, op: Op, values: Array) -> Array:
    """Only the layout changes."""
    return values


@runs("amdg.extract_slice")
def _extract(frame: Frame, op: Op, values: Array) -> Array:
    pairs = zip(map(int, _lists(op)[0]), op.results[0].type.shape, strict=True)
    return spread(values, op.operands[0].type.shape)[:, *(slice(at, at + extent) for at, extent in pairs)]


@runs("amdg.concat")
def _concatenate(frame: Frame, op: Op, *tiles: Array) -> Array:
    """The tiles fill the result in row-major order."""
    tile, shape = op.operands[0].type.shape, op.results[0].type.shape
    counts = [whole // part for whole, part in zip(shape, tile, strict=True)]
    stacked = np.stack([frame.full(each, tile) for each in tiles], 1).reshape(frame.count, *counts, *tile)
    interleaved = [axis for first in range(1, len(tile) + 1) for axis in (first, first + len(tile))]
    return stacked.transpose(0, *interleaved).reshape(frame.count, *shape)
