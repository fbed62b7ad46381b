"""What a launch left in a buffer, and how two kernels' outputs differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.running.results import Discrepancy, Output, OutputDifference, Verdict
from parsers.dtypes import DType, epsilon, is_float

_CHUNK = 1 << 20
_PREVIEW_LENGTH = 16
# Room for another order of summation or an approximate instruction; narrower types get two roundings.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


@dataclass(frozen=True)
class Captured:
    dtype: DType
    values: NDArray[Any]  # flat
    shape: tuple[int, ...]
    unwritten: NDArray[np.bool_] | None = None
    repeated: NDArray[Any] | None = None  # what a second launch gave, if it was not the same

    def chunks(self) -> Iterator[tuple[int, NDArray[Any], NDArray[np.bool_]]]:
        """Each piece's start, its values and which of them were written."""
        for start in range(0, len(self.values), _CHUNK):
            values = self.values[start : start + _CHUNK]
            unwritten = self.unwritten
            yield (
                start,
                values,
                np.ones(len(values), bool) if unwritten is None else ~unwritten[start:][:_CHUNK],
            )

    def text(self, position: int) -> str:
        if self.unwritten is not None and self.unwritten[position]:
            return "unwritten"
        value = self.values[position]
        return (
            f"{float(value):.{9 if value.itemsize > 2 else 5}g}" if is_float(self.dtype) else str(int(value))
        )


def bits(values: NDArray[Any]) -> NDArray[Any]:
    return values.view(f"u{values.dtype.itemsize}")


@np.errstate(invalid="ignore")  # a signalling NaN complains when it is widened
def summarize(output: Captured, kept: bool) -> Output:
    nan = infinite = 0
    ends: list[float] = []
    for _, values, written in output.chunks():
        present = (values if written.all() else values[written]).astype(np.float64)
        finite = np.isfinite(present)
        if not finite.all():
            nan += int(np.isnan(present).sum())
            infinite += int(np.isinf(present).sum())
            present = present[finite]
        ends += [present.min(), present.max()] if len(present) else []
    start = int(output.unwritten.argmin()) if output.unwritten is not None and len(output.values) else 0
    return Output(
        dtype=output.dtype,
        shape=output.shape,
        nan=nan,
        infinite=infinite,
        unwritten=None if output.unwritten is None else int(np.count_nonzero(output.unwritten)),
        minimum=min(ends, default=None),
        maximum=max(ends, default=None),
        preview=tuple(map(output.text, range(start, min(start + _PREVIEW_LENGTH, len(output.values))))),
        preview_start=start,
        stable=output.repeated is None,
        kept=kept,
    )


def usual_tolerance(dtype: DType) -> float:
    if not is_float(dtype):
        return 0.0
    return _TOLERANCES.get(dtype) or 2 * epsilon(dtype)


@np.errstate(invalid="ignore")
def _typical_size(output: Captured) -> float:
    """The median magnitude, which a few huge values such as masks of -1e30 do not move."""
    step = len(output.values) // _CHUNK * 2 + 1
    sizes = np.abs(output.values[::step].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 0.0


def compare(ours: Captured, theirs: Captured, tolerance: float | None) -> OutputDifference:
    """An element is close if it is within the tolerance of the other's value plus their typical size.

    The typical size allows for sums that cancel, whose error does not shrink with the result.
    """
    tolerance = usual_tolerance(ours.dtype) if tolerance is None else tolerance
    floor = _typical_size(theirs)
    differing = beyond = 0
    first: tuple[float, int] | None = None
    worst = {"absolute": (-1.0, 0), "relative": (-1.0, 0)}
    for (start, a, a_written), (_, b, b_written) in zip(ours.chunks(), theirs.chunks(), strict=True):
        at = np.flatnonzero((bits(a) != bits(b)) | (a_written != b_written))
        with np.errstate(all="ignore"):
            x, y = a[at].astype(np.float64), b[at].astype(np.float64)
            # Integers that differ do so by at least 1, even where float64 cannot tell them apart.
            error = np.abs(x - y) if is_float(ours.dtype) else np.maximum(np.abs(x - y), 1)
            error[np.isnan(x) & np.isnan(y)] = 0
            error[np.isnan(error) | (a_written[at] != b_written[at])] = np.inf
            relative = np.where(np.isinf(error), np.inf, np.nan_to_num(error / np.maximum(abs(x), abs(y))))
            wrong = np.flatnonzero(np.isinf(error) | (error > tolerance * (np.abs(y) + floor)))
        beyond += len(wrong)
        if len(wrong) and not first:
            first = float(error[wrong[0]]), start + int(at[wrong[0]])
        differing += int(np.count_nonzero(error))
        for measure, errors in (("absolute", error), ("relative", relative)):
            if error.any() and errors.max() > worst[measure][0]:
                worst[measure] = float(errors.max()), start + int(at[errors.argmax()])
    verdict: Verdict = "different" if beyond else "close" if differing else "identical"
    if beyond and theirs.repeated is not None:
        reference = replace(theirs, repeated=None)
        if compare(replace(reference, values=theirs.repeated), reference, tolerance).beyond_tolerance:
            verdict = "unstable"  # the other kernel does not even agree with itself
    return OutputDifference(
        verdict=verdict,
        differing=differing,
        beyond_tolerance=beyond,
        tolerance=tolerance,
        largest_absolute=_discrepancy(ours, theirs, *worst["absolute"]) if differing else None,
        largest_relative=_discrepancy(ours, theirs, *worst["relative"]) if differing else None,
        first_wrong=_discrepancy(ours, theirs, *first) if first else None,
    )


def _discrepancy(ours: Captured, theirs: Captured, error: float, position: int) -> Discrepancy:
    return Discrepancy(
        error=error if np.isfinite(error) else None,
        index=tuple(map(int, np.unravel_index(position, ours.shape or (1,)))),
        value=ours.text(position),
        other_value=theirs.text(position),
        position=position,
    )
