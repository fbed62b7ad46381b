"""The geometry of a small plot of one figure over a project's uploads, in percent of its box."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from app.diffing.figures import TITLES, FigureName, shown
from app.gate.history import Series

PLOTTED: tuple[FigureName, ...] = ("registers", "spill_bytes", "shared_bytes", "instructions")
_MARGIN = 10


class Dot(NamedTuple):
    x: float
    y: float
    label: str
    path: str  # of the page that it opens
    rose: bool
    changed: bool


class Plot(NamedTuple):
    title: str
    lines: list[tuple[Dot, Dot]]
    dots: list[Dot]
    latest: str
    unknown: str  # why the latest value is unknown, if it is
    varies: bool


def plot(series: Series, name: FigureName, labels: Sequence[str]) -> Plot:
    """`labels` name the uploads. An upload where the figure is unknown is passed over."""
    known = [(point, value) for point in series.points if (value := point.figures.of(name)) is not None]
    top = max((value for _, value in known), default=0) or 1
    dots = []
    for (earlier, before), (point, value) in pairwise([*known[:1], *known]):
        changed = value != before
        dots.append(
            Dot(
                x=round(100 * point.upload / (len(labels) - 1), 1) if len(labels) > 1 else 100,
                y=round(100 - _MARGIN - (100 - 2 * _MARGIN) * value / top, 1),
                label=f"{labels[point.upload]}: {f'{shown(before)} → ' * changed}{shown(value)}",
                path=f"/diff?left={earlier.kernel_id}&right={point.kernel_id}"
                if changed
                else f"/kernels/{point.kernel_id}",
                rose=value > before,
                changed=changed,
            )
        )
    # A flat stretch needs only its two ends.
    last = len(dots) - 1
    corners = [dot for at, dot in enumerate(dots) if at in (0, last) or dot.changed or dots[at + 1].changed]
    latest = series.points[-1].figures
    return Plot(
        title=TITLES[name],
        lines=list(pairwise(corners)),
        dots=[dot for dot in dots if dot.changed] if last else dots,
        latest=shown(latest.of(name)),
        unknown=latest.unknown.get(name, ""),
        varies=any(dot.changed for dot in dots),
    )
