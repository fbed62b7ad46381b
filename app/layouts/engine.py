"""From an encoding's text and a shape to a linear layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

from app.core.errors import BadInputError, OverLimitError
from app.layouts import distributed, shared, tensor_memory
from app.layouts.algebra import LinearLayout, Point, is_power_of_two
from app.layouts.encoding import MAX_INDEX_BITS, MAX_RANK, Encoding, parse_encoding
from app.layouts.releases import Reading, spelled_by
from app.layouts.tiling import Tiled
from parsers.release import NEWEST, Quirk, Release, Version, dotted

Space: TypeAlias = Literal["registers", "shared", "tensor_memory"]

MAX_ELEMENTS = 1 << MAX_INDEX_BITS
MAX_LANES = 128


@dataclass(frozen=True)
class Layout:
    encoding: str
    family: str  # "blocked", "slice", "dot_op", "nvidia_mma_v2", "swizzled_shared"...
    space: Space
    linear: LinearLayout  # of one buffer
    bits: int | None  # of an element
    warp_tile: Point  # what one warp covers before the pattern repeats
    tile: Point  # the same for all the warps of a CTA
    buffers: int | None  # the leading extent, where the shape has one more than the layout
    padding: tuple[tuple[int, int], ...]  # (interval, pad), in elements
    version: Version  # the release whose reading this is
    notes: tuple[str, ...]

    @property
    def element_bytes(self) -> int | None:
        """Memory gives a whole byte to an i1."""
        return None if self.bits is None else max(1, self.bits // 8)

    def padded(self, offset: int) -> int:
        """Where an offset is stored, in elements, once the padding before it is counted."""
        return offset + sum(offset // interval * pad for interval, pad in self.padding)

    @property
    def shared_bytes(self) -> int | None:
        """What all the buffers take in each CTA's shared memory. No padding follows the last element."""
        if self.space != "shared" or self.element_bytes is None:
            return None
        offsets = self.linear.size("offset") * (self.buffers or 1)
        return (self.padded(offsets - 1) + 1) * self.element_bytes


def derive(
    encoding: str, shape: Sequence[int], bits: int | None = None, release: Release | None = None
) -> Layout:
    """Raises BadInputError, naming the cause, for an encoding that is invalid or whose rule is not known."""
    return _derive(encoding, tuple(shape), bits, release or Release())


@lru_cache(maxsize=2048)
def _derive(text: str, shape: Point, bits: int | None, release: Release) -> Layout:
    encoding = parse_encoding(text)
    possible = _possible_releases(encoding, release)
    buffers, shape = _split_buffers(encoding, shape)
    reading = Reading(possible.newest, bits)
    tiled = _apply_rule(encoding, shape, reading)
    _require_sound(encoding, tiled.linear)
    if "lane" in tiled.linear.bases and (lanes := tiled.linear.size("lane")) not in (32, 64):
        reading.remark(f"This layout's warps have {lanes} lanes; NVIDIA's have 32, and AMD's 32 or 64.")
    notes = reading.remarks + [
        _describe_reading(quirk, possible)
        for quirk in reading.asked
        if spelled_by(encoding).oldest <= quirk.last and _matters(quirk, encoding, reading, tiled.linear)
    ]
    return Layout(
        encoding=text,
        family=encoding.family,
        space=_space(encoding),
        linear=tiled.linear,
        bits=bits or _stated_bits(encoding),
        warp_tile=tiled.warp_tile,
        tile=tiled.tile,
        buffers=buffers,
        padding=encoding.padding,
        version=reading.version,
        notes=tuple(notes),
    )


def _space(encoding: Encoding) -> Space:
    if encoding.family in shared.RULES:
        return "shared"
    return "tensor_memory" if encoding.family in tensor_memory.RULES else "registers"


def _stated_bits(encoding: Encoding) -> int | None:
    return encoding.integer("elementBitWidth") if encoding.mnemonic == "nvmma_shared" else None


def _apply_rule(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    if rule := (shared.RULES | tensor_memory.RULES).get(encoding.family):
        return Tiled(rule(encoding, shape, reading), shape, shape)
    return distributed.distributed(encoding, shape, reading)


def _split_buffers(encoding: Encoding, shape: Point) -> tuple[int | None, Point]:
    """Check the shape, and take off a leading extent that counts buffers."""
    if not 1 <= len(shape) <= MAX_RANK or min(shape) < 1:
        raise BadInputError(f"A shape has 1 to {MAX_RANK} extents, each at least 1.")
    if math.prod(shape) > MAX_ELEMENTS:
        raise OverLimitError(f"That shape has more than {MAX_ELEMENTS:,} elements, which is the limit.")
    rank, buffers, whole = encoding.rank, None, shape
    if _space(encoding) != "registers":
        if rank is None and encoding.family == "nvmma_shared":
            # From 3.6 it is 2 unless stated. Before, a shape of rank 3 is nearly always buffers too.
            rank = len(shape) - (len(shape) == 3 or (len(shape) > 3 and not is_power_of_two(shape[0])))
        if len(shape) - 1 == rank:
            buffers, shape = shape[0], shape[1:]
        elif len(shape) == rank == 1 and not is_power_of_two(shape[0]):  # one barrier for each stage
            buffers, shape = shape[0], (1,)
    if rank is not None and rank != len(shape):
        raise BadInputError(f"{encoding.name} is for tensors of rank {rank}, but the shape is {list(whole)}.")
    if not all(map(is_power_of_two, shape)):
        raise BadInputError(f"The shape is {list(whole)}, but a layout needs extents that are powers of two.")
    return buffers, shape


def _require_sound(encoding: Encoding, linear: LinearLayout) -> None:
    if linear.size("lane") > MAX_LANES:
        raise encoding.invalid(f"it has {linear.size('lane'):,} lanes in a warp, where GPUs have 32 or 64")
    for name, bases in linear.bases.items():
        if len(bases) > MAX_INDEX_BITS:
            raise OverLimitError(
                f"{encoding.name} has 2^{len(bases)} values of {name}; the limit is 2^{MAX_INDEX_BITS}."
            )
    if sum(linear.elements // interval * pad for interval, pad in encoding.padding) > MAX_ELEMENTS:
        raise OverLimitError(
            f"{encoding.name} adds more than {MAX_ELEMENTS:,} elements of padding, the limit."
        )
    encoding.require_cover(linear)


def _possible_releases(encoding: Encoding, release: Release) -> Release:
    """A stated release stands. Otherwise the encoding's spelling narrows what the dialect allows."""
    spelled = spelled_by(encoding)
    if release.stated:
        return release
    oldest, newest = max(release.oldest, spelled.oldest), min(release.newest, spelled.newest, NEWEST)
    return Release(oldest, newest) if oldest <= newest else spelled


def _matters(quirk: Quirk, encoding: Encoding, reading: Reading, linear: LinearLayout) -> bool:
    try:
        return (
            _apply_rule(encoding, linear.shape, Reading(reading.version, reading.bits, quirk)).linear
            != linear
        )
    except BadInputError:
        return True


def _describe_reading(quirk: Quirk, possible: Release) -> str:
    newest, last = dotted(possible.newest), dotted(quirk.last)
    if quirk.holds(possible.newest):
        return f"Read as Triton {possible}, which {quirk.older}. Releases after {last} {quirk.newer}."
    doubt = f", though the text could be from {possible}" if quirk.holds(possible.oldest) else ""
    return f"Read as Triton {newest}{doubt}. Up to {last}, Triton {quirk.older}."
