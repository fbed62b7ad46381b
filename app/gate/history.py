"""Each kernel's figures over a series of uploads."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from app.core.kernel import Kernel
from app.core.manifest import Manifest, Record
from app.diffing.figures import Figures, figures
from app.diffing.pairing import configuration, pair_kernels


class Point(Record):
    upload: int  # an index into the uploads, which are oldest first
    kernel_id: str
    figures: Figures


class Series(Record):
    name: str  # the latest, as is the configuration
    configuration: str
    points: list[Point]


@dataclass
class _Followed:
    latest: Kernel
    points: list[Point]


def history(uploads: Iterable[Sequence[tuple[str, Kernel]]]) -> list[Series]:
    """A kernel is followed by the pairing that the gate uses, so it survives a new name or a gap."""
    followed: list[_Followed] = []
    known: dict[str, Figures] = {}
    for position, upload in enumerate(uploads):
        for pair in pair_kernels([each.latest for each in followed], [kernel for _, kernel in upload]):
            if pair.head is None:
                continue
            kernel_id, kernel = upload[pair.head]
            if kernel.key not in known:
                known[kernel.key] = figures(kernel)
            point = Point(upload=position, kernel_id=kernel_id, figures=known[kernel.key])
            if pair.base is None:
                followed.append(_Followed(kernel, [point]))
            else:
                followed[pair.base].latest = kernel
                followed[pair.base].points.append(point)
    series = [_series(each.latest.manifest, each.points) for each in followed]
    return sorted(series, key=lambda each: (-each.points[-1].upload, _is_steady(each), each.name))


def _series(manifest: Manifest, points: list[Point]) -> Series:
    return Series(name=manifest.name, configuration=configuration(manifest), points=points)


def _is_steady(series: Series) -> bool:
    return all(point.figures == series.points[0].figures for point in series.points)
