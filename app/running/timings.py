"""Medians, spread, and whether two kernels' times differ by more than noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.running.results import Timing

_RESAMPLES = 1000
_FEWEST_SAMPLES = 5
# Smaller differences come and go with where the code and the buffers happen to lie.
_LEAST_RATIO = 0.01
_LEAST_MICROSECONDS = 0.25


class Speedup(NamedTuple):
    ratio: float
    low: float
    high: float
    exceeds_noise: bool


def timing_of(samples_us: Sequence[float]) -> Timing:
    least, p20, median, p80 = np.quantile(samples_us, [0, 0.2, 0.5, 0.8]).round(3)
    rounded = tuple(round(sample, 3) for sample in samples_us)
    return Timing(
        median_us=median, p20_us=p20, p80_us=p80, min_us=least, count=len(rounded), samples_us=rounded
    )


def speedup_of(ours: Sequence[float], theirs: Sequence[float]) -> Speedup:
    """The ratio of medians, with a bootstrap interval. Samples are drawn in pairs, as they were taken."""
    a, b = np.maximum(ours, 1e-3), np.maximum(theirs, 1e-3)
    picks = np.random.default_rng(0).integers(len(a), size=(_RESAMPLES, len(a)))
    low, high = np.quantile(np.median(b[picks], axis=1) / np.median(a[picks], axis=1), [0.005, 0.995])
    ratio = float(np.median(b) / np.median(a))
    large = abs(ratio - 1) > _LEAST_RATIO and abs(np.median(b) - np.median(a)) > _LEAST_MICROSECONDS
    return Speedup(
        ratio, float(low), float(high), bool(large and len(a) >= _FEWEST_SAMPLES and not low <= 1 <= high)
    )
