"""The blocked layouts of a TTGIR, as things to vary. Any of them holds the same tensor."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from parsers.mlir.ir import integers_of

_FIELDS = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
_SPELLING = re.compile(r"\d{1,4}(x\d{1,4})*(/\d{1,4}(x\d{1,4})*){2}")
_WIDTHS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Blocked:
    per_thread: tuple[int, ...]
    lanes: tuple[int, ...]
    warps: tuple[int, ...]
    order: tuple[int, ...]  # the fastest axis first
    shape: tuple[int, ...]  # that holds each tensor of this layout
    line: int

    def __str__(self) -> str:
        return "/".join("x".join(map(str, each)) for each in (self.per_thread, self.lanes, self.warps))

    def respelled(self, spelling: str) -> "Blocked":
        """From `1x4/16x2/4x1`: elements of a thread, threads of a warp, and warps."""
        if _SPELLING.fullmatch(spelling):
            parts = [tuple(map(int, each.split("x"))) for each in spelling.split("/")]
            is_sound = all(
                len(each) == len(self.order) and math.prod(each).bit_count() == 1 for each in parts
            )
            if is_sound and math.prod(parts[1]) == math.prod(self.lanes):
                return replace(self, per_thread=parts[0], lanes=parts[1], warps=parts[2])
        raise BadInputError(
            f"{spelling!r} is no such layout. Write it like {self}: the elements of a thread, "
            f"the {math.prod(self.lanes)} threads of a warp, and the warps, all in powers of two."
        )

    def for_warps(self, count: int) -> "Blocked":
        """Warps are added where most of the tensor is left, and taken from where least is."""
        warps = list(self.warps)

        def left(axis: int) -> float:
            return self.shape[axis] / (self.per_thread[axis] * self.lanes[axis] * warps[axis])

        while math.prod(warps) < count:
            warps[max(reversed(self.order), key=left)] *= 2
        while math.prod(warps) > count:
            warps[min((axis for axis in self.order if warps[axis] > 1), key=left)] //= 2
        return replace(self, warps=tuple(warps))

    def alternatives(self) -> Iterator["Blocked"]:
        """Each vector width with its neighbours in one warp, and the warps along or across the rows."""
        fastest = self.order[0]
        for width in reversed([each for each in _WIDTHS if each <= self.shape[fastest]]):
            per_thread = tuple(width if axis == fastest else 1 for axis in range(len(self.order)))
            room = [length // each for length, each in zip(self.shape, per_thread, strict=True)]
            lanes = _shared_out(math.prod(self.lanes), room, self.order)
            room = [max(length // each, 1) for length, each in zip(room, lanes, strict=True)]
            for order in (self.order, self.order[::-1]):
                warps = _shared_out(math.prod(self.warps), room, order)
                yield replace(self, per_thread=per_thread, lanes=lanes, warps=warps)


def _shared_out(count: int, room: list[int], order: tuple[int, ...]) -> tuple[int, ...]:
    shares = [1] * len(room)
    for axis in order:
        shares[axis] = count if axis == order[-1] else min(count, room[axis])
        count //= shares[axis]
    return tuple(shares)


def blocked_layouts(kernel: Kernel) -> dict[str, Blocked]:
    """By alias, without its #. Those of the largest tensors come first."""
    module = kernel.mlir("ttgir")
    types = {value.type for op in module.walk() for value in op.results if value.type.encoding}
    found = {}
    for alias, text in module.aliases.items():
        lists = [re.search(rf"\b{name} = (\[[\d, ]+\])", text) for name in (*_FIELDS, "order")]
        if re.match(r"#\w+\.blocked<", text) and all(lists):
            per_thread, lanes, warps, order = (tuple(integers_of(each[1])) for each in lists if each)
            shapes = [each.shape for each in types if each.encoding == alias] or [(1,) * len(order)]
            shape = tuple(map(max, zip(*shapes, strict=False)))
            found[alias[1:]] = Blocked(per_thread, lanes, warps, order, shape, module.alias_lines[alias])
    return dict(sorted(found.items(), key=lambda each: -math.prod(each[1].shape)))


def warps_are_free(kernel: Kernel, layouts: Mapping[str, Blocked]) -> bool:
    """Whether these layouts alone say how many warps there are."""
    text = kernel.text("ttgir")
    stated = len(re.findall(r"\bwarpsPerCTA\b|\bwarp = |\bnum_warps\(", text))
    return stated == len(layouts) > 0


def with_layouts(kernel: Kernel, layouts: Mapping[str, Blocked], warps: int | None) -> str:
    lines = kernel.text("ttgir").split("\n")
    for layout in layouts.values():
        for name, numbers in zip(_FIELDS, (layout.per_thread, layout.lanes, layout.warps), strict=True):
            lines[layout.line - 1] = re.sub(
                rf"\b{name} = \[[\d, ]+\]", f"{name} = {list(numbers)}", lines[layout.line - 1]
            )
    text = "\n".join(lines)
    return re.sub(r'(\.num-warps"? *= *)\d+', rf"\g<1>{warps}", text) if warps else text
