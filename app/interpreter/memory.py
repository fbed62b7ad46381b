"""Global memory. Buffers lie so far apart that an address tells which one it was made from."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from app.interpreter.values import Array, Dtype
from parsers.mlir import Op

_SLOT_BITS = 48
# Buffers are not evenly spaced, or else a large power of two would lead from one into the next.
_STAGGER = 0x9E3779B1 << 8


class Buffer:
    """An array that the kernel changes in place. `before` of its bytes lie below the pointer."""

    def __init__(self, name: str, array: Array, before: int = 0) -> None:
        if not array.flags.c_contiguous:
            raise ValueError(f"The array for {name} is not contiguous.")
        self.name, self.array, self.before = name, array, before
        self.bytes = array.reshape(-1).view(np.uint8)
        self.address = 0  # the pointer's, once it is in a memory

    @property
    def start(self) -> int:
        return self.address - self.before

    @property
    def end(self) -> int:
        return self.start + len(self.bytes)

    def view(self, size: int) -> Array:
        """Its whole, aligned elements of `size` bytes, as unsigned integers."""
        aligned = self.bytes[self.before % size :]
        return aligned[: len(aligned) // size * size].view(f"u{size}")


class Part(NamedTuple):
    """The elements of an access that lie in one buffer."""

    buffer: Buffer
    index: Array  # type: ignore[assignment]  # into `buffer.view(size)`; flat, unless `chosen` is None
    chosen: Array | None  # which elements of the access; None for all

    def of(self, array: Array) -> Array:
        """From an array of the access's shape, the elements that go with `index`."""
        return array if self.chosen is None else array[self.chosen]


@dataclass(slots=True)
class Access:
    """One op's access. Listeners get arrays of the shape (programs, *tile). Later elements act later."""

    op: Op
    kind: Literal["load", "store", "atomic"]
    addresses: Array
    mask: Array | None
    size: int  # of an element, in bytes
    parts: list[Part]
    # Active elements that were left out, as they are not wholly inside a buffer, or not aligned to `size`.
    outside: Array | None = None
    misaligned: Array | None = None
    values: Array | None = None  # as loaded or stored, or an atomic's operand
    old: Array | None = None  # what an atomic found, or a store if a listener asks
    new: Array | None = None  # what an atomic left

    def read(self, dtype: Dtype) -> Array:
        """Zero where nothing is read."""
        bits: Array
        if len(self.parts) == 1 and self.parts[0].chosen is None:
            bits = self.parts[0].buffer.view(self.size).take(self.parts[0].index)
        else:
            bits = np.zeros(self.addresses.shape, f"u{self.size}")
            for buffer, index, chosen in self.parts:
                bits[chosen] = buffer.view(self.size).take(index)
        return bits.astype(bool) if dtype.kind == "b" else bits.view(dtype)

    def write(self, values: Array) -> None:
        for part in self.parts:
            part.buffer.view(self.size)[part.index] = part.of(values.view(f"u{self.size}"))


class Memory:
    def __init__(self) -> None:
        self.buffers: list[Buffer] = []

    def add(self, buffer: Buffer) -> int:
        """Gives the buffer its address, unless it has one here."""
        if buffer not in self.buffers:
            self.buffers.append(buffer)
            slot = len(self.buffers)
            buffer.address = (slot << _SLOT_BITS) + (1 << _SLOT_BITS - 1) + slot % 32 * _STAGGER
        return buffer.address

    def locate(self, address: int) -> tuple[Buffer, int] | None:
        """The buffer that an address was made from, and the distance in bytes from its pointer."""
        slot = int(address) >> _SLOT_BITS
        if not 0 < slot <= len(self.buffers):
            return None
        return self.buffers[slot - 1], int(address) - self.buffers[slot - 1].address

    def reach(
        self,
        op: Op,
        kind: Literal["load", "store", "atomic"],
        addresses: Array,
        mask: Array | None,
        size: int,
    ) -> Access:
        """Where the active addresses lead. `mask` has their shape."""
        access = Access(op, kind, addresses, mask, size, [])
        active = addresses if mask is None else addresses[mask]
        if not active.size:
            return access
        lowest, highest = int(active.min()), int(active.max())
        found = self.locate(lowest)
        is_inside = found and found[0].start <= lowest and highest + size <= found[0].end
        if found and is_inside and not np.bitwise_or.reduce(active, axis=None) % size:
            access.parts.append(Part(found[0], _index(found[0], active, size), mask))
        else:
            self._sort_out(access, np.unique(active >> _SLOT_BITS))
        return access

    def _sort_out(self, access: Access, slots: Array) -> None:
        addresses, size = access.addresses, access.size
        active = np.ones(addresses.shape, bool) if access.mask is None else access.mask
        outside, misaligned = active.copy(), active & (addresses % size != 0)
        for slot in slots[(slots > 0) & (slots <= len(self.buffers))]:
            buffer = self.buffers[slot - 1]
            inside = active & (addresses >= buffer.start) & (addresses <= buffer.end - size)
            outside &= ~inside
            if (chosen := inside & ~misaligned).any():
                access.parts.append(Part(buffer, _index(buffer, addresses[chosen], size), chosen))
        misaligned &= ~outside
        access.outside = outside if outside.any() else None
        access.misaligned = misaligned if misaligned.any() else None


def _index(buffer: Buffer, addresses: Array, size: int) -> Array:
    index: Array = addresses - buffer.start
    index >>= size.bit_length() - 1
    return index
