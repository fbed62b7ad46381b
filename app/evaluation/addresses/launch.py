"""What the IR does not hold and an evaluation needs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Ramp(NamedTuple):
    """Contents that are known exactly. They rise from `low` by `step`, and start again after `high`."""

    low: int
    high: int
    step: int

    def at(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        period = (self.high - self.low) // self.step + 1 if self.step else 1
        return self.low + (indices % min(period, 2**63 - 1)) * self.step


@dataclass(frozen=True)
class Launch:
    """Arguments go by their position, which is the same in every stage."""

    grid: tuple[int, int, int]
    scalars: Mapping[int, int | float] = field(default_factory=dict)
    # A buffer's least and greatest value, or all its values.
    contents: Mapping[int, tuple[int, int] | Ramp] = field(default_factory=dict)
    # A scalar's value in each of the chosen programs, which tries several values in one evaluation.
    varied: Mapping[int, NDArray[np.int64]] = field(default_factory=dict, compare=False)

    @property
    def program_count(self) -> int:
        return math.prod(self.grid)

    def programs(self, numbers: ArrayLike) -> NDArray[np.int64]:
        """The (x, y, z) ids of programs that are numbered with x running fastest."""
        flat = np.asarray(numbers, dtype=np.int64).reshape(-1)
        width, height, _ = self.grid
        return np.stack([flat % width, flat // width % height, flat // (width * height)], axis=1)
