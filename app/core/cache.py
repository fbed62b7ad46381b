"""The disposable cache for results that can be worked out again from a kernel."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

from app import __version__

T = TypeVar("T")


class DerivedCache(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


@dataclass
class MemoryCache:
    """For commands that run without a store."""

    entries: dict[str, bytes] = field(default_factory=dict)

    def get(self, key: str) -> bytes | None:
        return self.entries.get(key)

    def put(self, key: str, value: bytes) -> None:
        self.entries[key] = value


class Derived(Generic[T]):
    """One kind of cached result. Raise `revision` when the code that computes it changes."""

    def __init__(self, name: str, kind: type[T], revision: int = 1) -> None:
        self._prefix = f"{name}/{__version__}/{revision}/"
        self._adapter = TypeAdapter(kind)

    def key(self, content_key: str) -> str:
        return self._prefix + content_key

    def decode(self, stored: bytes | None) -> T | None:
        try:
            return None if stored is None else self._adapter.validate_json(stored)
        except ValidationError:
            return None  # written by other code: as good as absent

    def load(self, cache: DerivedCache, content_key: str) -> T | None:
        return self.decode(cache.get(self.key(content_key)))

    def save(self, cache: DerivedCache, content_key: str, value: T) -> None:
        cache.put(self.key(content_key), self._adapter.dump_json(value))

    def load_or_compute(self, cache: DerivedCache, content_key: str, compute: Callable[[], T]) -> T:
        value = self.load(cache, content_key)
        if value is None:
            value = compute()
            self.save(cache, content_key, value)
        return value
