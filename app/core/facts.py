"""A list of facts that keeps "none" apart from "unknown"."""

from typing import Generic, TypeVar

from app.core.manifest import Record

T = TypeVar("T")


class Facts(Record, Generic[T]):
    """No items and no reason means that there really are none."""

    items: tuple[T, ...] = ()
    unknown: str | None = None
