"""The ops on block pointers and tensor descriptors, those of NVIDIA's TMA and AMD's data mover included."""

import math
from dataclasses import replace

import numpy as np

from app.evaluation.addresses.windows import tensor_map_parts, tile_type, window_parts
from app.interpreter.errors import RefusedError
from app.interpreter.frame import Frame
from app.interpreter.gpu.barriers import Barrier, groups
from app.interpreter.gpu.shared import read, write
from app.interpreter.gpu.warps import predicated, where
from app.interpreter.gpu.windows import Tile, Window, window_of
from app.interpreter.memory import Buffer
from app.interpreter.ops.atomics import update
from app.interpreter.table import runs
from app.interpreter.values import Array, Held, dtype_for, merge, spread, take
from app.layouts.encoding import parse_encoding
from app.layouts.tiling import per_cta
from parsers.mlir import Op, integer_of


def _pads_with_nan(op: Op) -> Array:
    return np.array([op.keyword("padding") == "nan" or op.integer("fill_mode") == 1])


@runs("tt.make_tensor_ptr", "tt.make_tensor_descriptor")
def _make(frame: Frame, op: Op, base: Array, *_: Array) -> Window:
    parts = window_parts(op.results[0])
    if parts is None:
        raise ValueError("it has no base")
    return replace(window_of(parts, op.results[0].type, frame), pads_with_nan=_pads_with_nan(op))


def _moved(numbers: tuple[Array, ...], steps: list[Array]) -> tuple[Array, ...]:
    return tuple(number + step for number, step in zip(numbers, steps, strict=True))


@runs("tt.advance")
def _advance(frame: Frame, op: Op, window: Window, *steps: Array) -> Window:
    return replace(window, start=_moved(window.start, [*steps]))


def _takes_block_pointer(op: Op) -> bool:
    pointee = op.operands[0].type.pointee
    return pointee is not None and pointee.kind == "tensor"


@runs("tt.load", when=_takes_block_pointer)
def _load_block(frame: Frame, op: Op, window: Window) -> Array:
    shaped = tile_type(op.operands[0].type)
    tile = replace(window, pads_with_nan=_pads_with_nan(op)).tile(
        (), shaped.shape, op.integers("boundaryCheck")
    )
    return tile.load(frame, op, dtype_for(shaped))


@runs("tt.store", when=_takes_block_pointer)
def _store_block(frame: Frame, op: Op, window: Window, values: Array) -> None:
    window.tile((), op.operands[1].type.shape, op.integers("boundaryCheck")).store(frame, op, values)


# Tensor maps, which the compiler makes of descriptors


@runs("ttg.global_scratch_alloc")
def _scratch(frame: Frame, op: Op) -> Array:
    name, size = f"the scratch memory of line {op.line}", op.integers("nbytes")[0]
    buffer = next((each for each in frame.memory.buffers if each.name == name), None)
    buffer = buffer or Buffer(name, np.zeros(math.prod(frame.run.grid) * size, np.uint8))
    return np.asarray(frame.memory.add(buffer) + frame.programs * size)


def _maps(frame: Frame) -> dict[int, Window]:
    """By address. What a map holds is the hardware's secret, so its bytes are left as they are."""
    maps: dict[int, Window] = frame.batch.state.setdefault("tensor maps", {})
    return maps


@runs("ttng.tensormap_create")
def _create_map(frame: Frame, op: Op, address: Array, base: Array, *_: Array) -> None:
    if op.integer("interleave_layout") or any((step != 1).any() for step in frame.operands(op, "steps")):
        raise RefusedError(op, "its tiles are interleaved, or skip elements")
    window = window_of(tensor_map_parts(op), op.operands[1].type, frame)
    window = replace(window, pads_with_nan=_pads_with_nan(op))
    for row, each in enumerate(frame.full(address, ()).tolist()):
        _maps(frame)[each] = take(window, np.array([row]))


@runs("ttng.reinterpret_tensor_descriptor", "ttng.tensor_desc_to_tma_ptr")
def _same(frame: Frame, op: Op, address: Held) -> Held:
    """The map is looked up when it is used, as it may have been written again by then."""
    return address


def _window(frame: Frame, op: Op) -> Window:
    held = frame.operand(op, "descriptor")
    if isinstance(held, Window):
        return held
    windows = [_maps(frame).get(address) for address in held.tolist()]
    if not all(windows):
        raise RefusedError(
            op, "its tensor map was not made by this program, and the IR does not tell its shape"
        )
    window: Window = merge(list(np.arange(len(windows))[:, None]), windows)
    return window


def _tile(frame: Frame, op: Op, shape: tuple[int, ...]) -> Tile:
    if op.operand("offsets"):
        raise RefusedError(op, "im2col tiles are not known here")
    offsets = [spread(frame[value], value.type.shape) for value in op.operands_as("indices")]
    return _window(frame, op).tile(offsets, shape)


@runs("tt.descriptor_load", "tt.descriptor_gather")
def _load(frame: Frame, op: Op, *_: Held) -> Array:
    shaped = op.results[0].type
    return _tile(frame, op, shaped.shape).load(frame, op, dtype_for(shaped))


def _put(frame: Frame, op: Op, values: Array, shape: tuple[int, ...]) -> None:
    tile = _tile(frame, op, shape)
    if not op.has("reads"):
        tile.store(frame, op, values)
        return
    how = op.keyword("kind")
    if how in (None, "inc", "dec"):
        raise RefusedError(op, "its way to combine values is not known here")
    is_unsigned = how in ("min", "max") and tile_type(op.operands[0].type).scalar.text.startswith("u")
    update(frame, op, f"u{how}" if is_unsigned else f"{how}", tile.addresses, values, tile.inside, shape)


@runs("tt.descriptor_store", "tt.descriptor_scatter", "tt.descriptor_reduce")
def _store(frame: Frame, op: Op, *_: Held) -> None:
    [value] = op.operands_as("value")
    _put(frame, op, frame[value], value.type.shape)


@runs("ttng.async_tma_copy_global_to_local", "ttng.async_tma_gather")
@predicated
def _copy_in(frame: Frame, op: Op, *_: Held) -> None:
    [buffer] = op.operands_as("buffer")
    view, barrier = frame[buffer], Barrier(frame, op, frame.operand(op, "barrier"))
    encoding = frame.run.module.resolve(buffer.type.encoding or "")
    if "fp4Padded = true" in encoding:
        raise RefusedError(op, "releases differ in how they count the columns of a padded 4-bit tile")
    write(frame, op, view, _tile(frame, op, view.shape).load(frame, op, view.dtype), None, barrier.pending())
    shape = view.shape
    if (
        integer_of(frame.run.module.attribute("num-ctas")) or 1
    ) > 1:  # each block's barrier counts that block's share
        shape = per_cta(shape, parse_encoding(encoding).cluster(len(shape)))
    barrier.signal(expected_bytes=-math.prod(shape) * view.dtype.itemsize)


@runs("ttng.async_tma_copy_local_to_global", "ttng.async_tma_scatter", "ttng.async_tma_reduce")
def _copy_out(frame: Frame, op: Op, *_: Held) -> None:
    view, stores = frame.operand(op, "buffer"), groups(frame, "tile stores")
    _put(frame, op, read(frame, op, view, op.operand("buffer"), stores.join(frame)), view.shape)
    stores.close(frame)


# AMD's tensor data mover


@runs("amdg.update_tensor_descriptor")
def _update(frame: Frame, op: Op, window: Window, *_: Array) -> Window:
    """Its bounds count from the tile, so they move with it unless they are clamped."""
    if steps := frame.operands(op, "add_offsets"):
        shape = window.shape if "clamp_bounds" in op.attributes else _moved(window.shape, steps)
        window = replace(window, start=_moved(window.start, steps), shape=shape)
    if bounds := frame.operands(op, "set_bounds"):
        window = replace(window, shape=_moved(window.start, bounds))
    predicate = frame.operand(op, "pred")
    return window if predicate is None else replace(window, enabled=predicate != 0)


@runs("amdg.async_tdm_copy_global_to_local", "amdg.async_tdm_copy_local_to_global")
@runs("amdg.async_tdm_gather", "amdg.async_tdm_scatter")
def _move_tile(frame: Frame, op: Op, *_: Held) -> None:
    predicate = frame.operand(op, "pred")
    if active := where(frame, _window(frame, op).enabled if predicate is None else predicate):
        view, pending = active.operand(op, "buffer"), groups(active, "copies").join(active)
        tile = _tile(active, op, view.shape)
        if op.has("reads"):
            write(active, op, view, tile.load(active, op, view.dtype), None, pending)
        else:
            tile.store(active, op, read(active, op, view, op.operand("buffer"), pending))
