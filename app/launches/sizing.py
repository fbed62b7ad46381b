"""Proposes scalars and a grid that fit each other: first sizes, then the grid, then strides."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from app.evaluation.addresses import Launch, Ramp
from app.launches.grids import axis_limits, block_length, sharing_axes
from app.launches.plan import MAX_GRID, UNUSED, Argument, Reason, full_grid
from app.launches.ramps import BOUNDS, constant
from app.launches.roles import Roles
from app.launches.signature import DESCRIPTOR_FLAGS, descriptor_parts
from app.launches.strides import least_stride
from app.launches.structure import Structure
from parsers.dtypes import integer_limits, is_float

_LOOP_LENGTH = 2048
_NESTED_PASSES = {2: 16, 3: 4}  # of each loop, by the depth of the nest; 3 in a deeper one
_SMALL_PASSES = 4  # of a loop in a small launch: more than the usual stages of a pipeline
_SMALL_TILES = 2  # for each program of a small launch, where they take many
_GRID_SIZE = 4096
_INDUCTOR_SIZES = ("xnumel", "ynumel", "znumel")
_FLOATS_BY_NAME = ((re.compile("eps", re.IGNORECASE), 1e-5), (re.compile("^p$|drop", re.IGNORECASE), 0.1))


def _proposed(text: str) -> Reason:
    return Reason(basis="proposed", text=text)


@dataclass
class Sizing:
    roles: Roles
    arguments: Sequence[Argument]
    scalars: dict[int, int | float]  # starts with those that are given
    programs: int  # how many to aim for
    contents: Mapping[int, tuple[int, int] | Ramp] = field(default_factory=dict)  # those that are settled
    structures: Mapping[int, Structure] = field(default_factory=dict)
    shrink: int = 1  # what the lengths of loops and rows are divided by
    is_hasty: bool = False  # the launch is only modelled, so rows that overlap a little do no harm
    is_small: bool = False  # for the CPU

    def __post_init__(self) -> None:
        self.reasons: dict[int, Reason] = {}
        self._aim = "sized for a few programs" if self.is_small else "sized to fill the GPU"
        self._bounds_the_grid = _proposed(f"Bounds the programs' indices: {self._aim}.")
        self._free = [at for at, each in enumerate(self.arguments) if each.kind == "scalar"]
        self._free = [at for at in self._free if at not in self.scalars]
        self._strides = [at for at in self._free if self._integer(at) and self.roles.role(at) == "address"]
        # A count in memory is sized as a scalar is, and stands among them until the launch is made.
        self._counts = [
            at for at, each in self.structures.items() if each.meaning == "count" and at not in self.contents
        ]

    def settle(self, grid: Sequence[int] | None) -> tuple[Launch, Reason | None]:
        """The launch, and where its grid came from unless it was given."""
        for position in self._free:
            if position not in self._strides:
                self._set(position, *self._first_value(position))
        for position in self._counts:
            self._set(position, _GRID_SIZE, self._bounds_the_grid)
        sizes = [at for at in self._free if self._integer(at) and self.roles.role(at) == "grid"]
        sizes += self._counts
        has_few_tiles = bool(sizes) and self.is_small and self.roles.strides_over_work
        if has_few_tiles:
            self._fit_tiles(sizes, _SMALL_TILES * (math.prod(grid) if grid else self.programs))
        else:
            self._scale_sizes(sizes, grid)
        for position in self._counts:  # as the tokens in use are at most those that there is room for
            room = [self.scalars[at] for at in self.roles.counting_down if self.roles.role(at) == "grid"]
            self.scalars[position] = min([self.scalars[position], *room])
        if self.is_small:
            self._end_inside_tiles()
        reason = None
        if grid is None:
            grid, reason = self._grid(sharing_axes(self.roles) if has_few_tiles else set())
        self._fit_strides(full_grid(grid))
        return self._launch(full_grid(grid), {}), reason

    def _launch(self, grid: tuple[int, int, int], unsettled: Mapping[int, int]) -> Launch:
        scalars = {**self.scalars, **unsettled}
        counts = {at: constant(int(scalars.pop(at))) for at in self._counts}
        return Launch(grid, scalars, {**self.contents, **counts})

    def limits(self) -> list[int | None]:
        # Until strides are settled, they are far apart and unrelated, so that no two rows overlap.
        apart = {at: (1 << 27) + 7919 * (at + 1) ** 3 for at in self._strides if at not in self.scalars}
        launch = self._launch((1, 1, 1), apart)
        # A ramp that started again would seem to end the grid.
        endless = {
            at: held._replace(high=1 << 62)
            for at, held in launch.contents.items()
            if isinstance(held, Ramp) and held.step
        }
        limits = axis_limits(self.roles, replace(launch, contents={**launch.contents, **endless}))
        for axis, length in self._inductor_grid().items():
            limits[axis] = length
        return limits

    def _integer(self, position: int) -> bool:
        return not is_float(self.arguments[position].dtype or "int64")

    def _lanes(self, position: int) -> int:
        return self.structures[position].lanes if position in self._counts else self.roles.lanes[position]

    def _set(self, position: int, value: int | float, reason: Reason) -> None:
        argument = self.arguments[position]
        if self._integer(position):
            multiple, (_, largest) = argument.divisibility, integer_limits(argument.dtype or "int64")
            value = min(-(-int(value) // multiple), largest // multiple) * multiple
        self.scalars[position], self.reasons[position] = value, reason

    def _first_value(self, position: int) -> tuple[int | float, Reason]:
        name, role, lanes = (
            self.arguments[position].name,
            self.roles.role(position),
            self.roles.lanes[position],
        )
        if role is None and not self.roles.evaluator.entry.arguments[position].uses:
            return 0 if self._integer(position) else 0.0, UNUSED
        if not self._integer(position):
            usual = next((value for pattern, value in _FLOATS_BY_NAME if pattern.search(name)), 0.5)
            return usual, _proposed("Used in arithmetic; any value will run.")
        if role == "loop":
            return self._loop_length(position), _proposed("Bounds a loop: long enough for several passes.")
        if role == "tile":
            return lanes, Reason(basis="derived", text=f"Masks a tile of {lanes:,}, and fills it.")
        if role == "grid":
            return _GRID_SIZE, self._bounds_the_grid
        if role == "divisor":
            row = 32 if position in self.roles.factors else 1024 if lanes and not self.is_small else 16
            return max(row // self.shrink, 16), _proposed("Splits an index into parts.")
        if self._is_descriptor_flag(position):
            return 0, _proposed("Triton's default for a descriptor: zero padding, and no rounding to TF32.")
        return 16, _proposed("No size or address depends on it.")

    def _loop_length(self, position: int) -> int:
        lanes, depth = self.roles.lanes[position], self.roles.loop_depth(position)
        length = max(_LOOP_LENGTH, 4 * (lanes or self.roles.loop_step(position)))
        if self.is_small:
            length = (_SMALL_PASSES if depth == 1 else 2) * self.roles.loop_step(position)
        elif depth > 1:
            length = min(length, _NESTED_PASSES.get(depth, 3) * self.roles.loop_step(position))
        return max(length // self.shrink, lanes, 2)

    def _end_inside_tiles(self) -> None:
        """Only such a size tries a mask. One that masks no load may need whole tiles."""
        masks = [site.mask for site in self.roles.evaluator.sites if site.kind == "load" and site.mask]
        for position in self.roles.of(masks).arguments & set(self._free):
            lanes, size = self.roles.lanes[position], self.scalars.get(position, 0)
            less = max(self.arguments[position].divisibility, lanes // 4)
            if self.roles.role(position) in ("grid", "tile", "loop") and less < lanes <= size:
                reason = _proposed("Masks a tile, and ends inside the last one, so that the mask is tried.")
                self._set(position, size - less, reason)

    def _is_descriptor_flag(self, position: int) -> bool:
        parts = (enumerate(descriptor_parts(self.arguments, at), at + 1) for at in range(position))
        return any(at == position and part in DESCRIPTOR_FLAGS for each in parts for at, part in each)

    def _fit_tiles(self, sizes: list[int], tiles: int) -> None:
        """Where each program takes many tiles, the grid does not tell how much work there is."""
        along_each = max(round(tiles ** (1 / len(sizes))), 2)
        for position in sizes:
            tile = self._lanes(position) or self.roles.loop_step(position)
            self._set(position, along_each * tile, self.reasons[position])

    def _scale_sizes(self, sizes: list[int], grid: Sequence[int] | None) -> None:
        """Make the sizes that bound the grid match the one given, or else the programs aimed for."""
        if len(sizes) == 1 and self._lanes(sizes[0]):
            self._set(sizes[0], self.programs * self._lanes(sizes[0]), self.reasons[sizes[0]])
        if not sizes or self.roles.strides_over_work:
            return
        limits = self.limits()
        bounded = [axis for axis, limit in enumerate(limits) if limit]
        if grid is not None:
            wanted = float(math.prod(full_grid(grid)[axis] for axis in bounded))
        else:
            wanted = self.programs if len(bounded) == 3 else math.sqrt(self.programs)
        growth = (wanted / math.prod(filter(None, limits))) ** (1 / len(sizes))
        factors = dict.fromkeys(sizes, 2.0 ** round(math.log2(growth)))
        if grid is not None:
            factors |= self._factors_for(sizes, limits, full_grid(grid))
        for position, factor in factors.items():
            size = max(self.scalars[position] * factor, self._lanes(position), 1)
            reason = self.reasons[position] if grid is None else _proposed("Sized to match the grid.")
            self._set(position, round(min(size, 1 << 30)), reason)
        # Sizes that bound one axis together, as those of two descriptors, shrink it by less than their share.
        left = math.prod(filter(None, self.limits())) if self.is_small and grid is None else 0
        if 2 * self.programs < left < math.prod(filter(None, limits)):
            self._scale_sizes(sizes, grid)

    def _factors_for(
        self, sizes: list[int], limits: list[int | None], grid: Sequence[int]
    ) -> dict[int, float]:
        """For each size that alone bounds an axis, what makes that axis as long as the grid's."""
        moved: dict[int, list[int]] = {}
        for position in sizes:
            self.scalars[position] *= 2
            moved[position] = [axis for axis, limit in enumerate(self.limits()) if limit != limits[axis]]
            self.scalars[position] = int(self.scalars[position]) // 2
        alone = {at: axes[0] for at, axes in moved.items() if axes and list(moved.values()).count(axes) == 1}
        for position in (at for at, axes in moved.items() if not axes):  # it bounds only loads
            if shared := self.roles.axes[position] & set(alone.values()):
                alone[position] = min(shared)
        return {at: grid[axis] / (limits[axis] or grid[axis]) for at, axis in alone.items()}

    def _inductor_grid(self) -> dict[int, int]:
        """Inductor compiles static sizes in, and then reads `xnumel` only to make the grid."""
        reduces = any(re.fullmatch(r"r\d*_?numel", each.name) for each in self.arguments)
        lengths = {}
        for position, argument in enumerate(self.arguments):
            size = int(self.scalars.get(position, 0)) if argument.name in _INDUCTOR_SIZES else 0
            if size > 0 and self.roles.role(position) is None:
                axis = _INDUCTOR_SIZES.index(argument.name)
                lengths[axis] = min(-(-size // block_length(self.roles, axis, reduces)), MAX_GRID[axis])
        return lengths

    def _grid(self, sharing: set[int]) -> tuple[list[int], Reason]:
        limits = self.limits()
        if shared := [axis for axis in sharing if (limits[axis] or 0) > self.programs]:
            grid = [self.programs if axis in shared else limit or 1 for axis, limit in enumerate(limits)]
            return grid, _proposed(f"The programs share out the work: {self._aim}.")
        open_axes = [axis for axis, limit in enumerate(limits) if limit is None]
        grid = [limit or 1 for limit in limits]
        if not open_axes:
            return grid, Reason(basis="derived", text="As many programs as have work to do with these sizes.")
        doublings = max(self.programs // math.prod(grid), 1).bit_length() - 1
        for turn in range(doublings):
            grid[open_axes[turn % len(open_axes)]] *= 2
        named = " or ".join("xyz"[axis] for axis in open_axes)
        return grid, _proposed(f"No mask bounds the {named} axis: {self._aim}.")

    def _fit_strides(self, grid: tuple[int, int, int]) -> None:
        """By convention later strides are inner ones. Each steps just over all that lies inside it."""
        indices = [at for at, each in self.structures.items() if each.meaning not in BOUNDS]
        for position in reversed(self._strides):
            unsettled = [at for at in self._strides if at not in self.scalars]
            # A stride that is only ever multiplied by another shows no effect while that one is 0.
            launches = (self._launch(grid, dict.fromkeys(unsettled, n)) for n in (0, 1))
            trials = (
                least_stride(self.roles, launch, position, indices, self.is_hasty) for launch in launches
            )
            least = next((each for each in trials if each is not None), 0)
            if least:
                self._set(position, least, Reason(basis="derived", text="The least stride with no overlap."))
            else:
                self._set(position, 0, _proposed("An offset: the work starts at the buffer's start."))
