"""A layout as a table of labelled, coloured cells, for SVG and for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from app.core.errors import BadInputError
from app.layouts.algebra import Point
from app.layouts.banks import BANK_BYTES, BANKS
from app.layouts.engine import Layout

Colouring: TypeAlias = Literal["warp", "lane", "register", "block", "bank", "row", "col"]

_COLOURINGS: dict[str, tuple[Colouring, ...]] = {
    "registers": ("warp", "lane", "register", "block"),
    "shared": ("bank", "block"),
    "tensor_memory": ("row", "col", "block"),
}
# The pages' colour-blind-safe hues, each mixed with white in four strengths.
_HUES = ("56b4e9", "e69f00", "009e73", "cc79a7", "e0d22e", "0072b2", "d55e00", "8f7fe0")
_STRENGTHS = (0.62, 0.3, 0.78, 0.46)
_LINE_OF_A_VECTOR = 32


@dataclass(frozen=True)
class Cell:
    label: str
    colour: str  # "#rrggbb", light enough for black text


def _colour(number: int) -> str:
    hue, strength = _HUES[number % len(_HUES)], _STRENGTHS[number // len(_HUES) % len(_STRENGTHS)]
    return "#" + bytes(round(255 - (255 - channel) * strength) for channel in bytes.fromhex(hue)).hex()


class Picture:
    """The last two dimensions of a tensor. A vector is wrapped into lines."""

    def __init__(self, layout: Layout, colouring: Colouring | None = None, at: Sequence[int] = ()) -> None:
        linear, offered = layout.linear, _COLOURINGS[layout.space]
        if colouring and colouring not in offered:
            raise BadInputError(
                f"This layout can be coloured by {', '.join(offered)}, but not by {colouring}."
            )
        leading = linear.shape[:-2]
        self.at: Point = tuple(at) or (0,) * len(leading)
        if len(self.at) != len(leading) or not all(0 <= i < n for i, n in zip(self.at, leading, strict=True)):
            wanted = f"an index into each of {list(leading)}" if leading else "a tensor of rank 3 or more"
            raise BadInputError(f"A slice needs {wanted}.")
        self.layout = layout
        self.colouring = colouring or (
            "lane" if offered[0] == "warp" and not any(linear.flat("warp")) else offered[0]
        )
        self.is_wrapped = len(linear.shape) == 1
        self.columns = min(linear.shape[-1], _LINE_OF_A_VECTOR) if self.is_wrapped else linear.shape[-1]
        self.rows = linear.shape[0] // self.columns if self.is_wrapped else linear.shape[-2]

    @property
    def tile(self) -> tuple[int, int]:
        """The rows and columns after which the pattern repeats."""
        tile = self.layout.tile
        return (max(1, tile[0] // self.columns), self.columns) if self.is_wrapped else (tile[-2], tile[-1])

    @property
    def legend(self) -> str:
        linear = self.layout.linear
        meaning = {
            "registers": "T5:r2 is thread 5, register 2",
            "shared": "Numbers are offsets, in elements",
        }.get(self.layout.space, "L5:c2 is row (lane) 5, column 2, in elements")
        parts = [meaning, f"colour is the {self.colouring}"]
        if self.layout.space == "registers" and linear.copies > 1:
            parts.append(f"each cell names the first of {linear.copies:,} owners")
        if self.at:
            parts.append(f"this is slice {list(self.at)}")
        return "; ".join(parts) + "."

    def row_title(self, row: int) -> str:
        return str(row * self.columns if self.is_wrapped else row)

    def cell(self, row: int, column: int) -> Cell:
        layout, linear = self.layout, self.layout.linear
        place = linear.owner((row * self.columns + column,) if self.is_wrapped else (*self.at, row, column))
        if layout.space == "registers":
            label = f"T{place['warp'] * linear.size('lane') + place['lane']}:r{place['register']}"
        elif layout.space == "shared":
            offset = layout.padded(place["offset"])
            label, place["bank"] = (
                str(offset),
                offset * (layout.element_bytes or BANK_BYTES) // BANK_BYTES % BANKS,
            )
        else:
            label = f"L{place['row']}:c{place['col']}"
        prefix = f"B{place['block']}:" if linear.size("block") > 1 else ""
        # Banks take one hue for each 16 bytes, the unit in which most swizzles move.
        number = place.get(self.colouring, 0)
        return Cell(
            prefix + label, _colour(number // 4 + number % 4 * 8 if self.colouring == "bank" else number)
        )
