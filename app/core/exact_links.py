"""The outcome of recompiling a kernel with one location per op. Compiling writes it; linking reads it."""

from pydantic import Field

from app.core.cache import Derived
from app.core.manifest import Record


class ExactLinks(Record):
    toolchain: str
    problem: str | None = None  # why the recompile does not match; then the other fields are empty
    ptx_to_ttgir: dict[int, int] = Field(default_factory=dict)
    llir_to_ttgir: dict[int, int] = Field(default_factory=dict)
    amdgcn_to_ttgir: dict[int, int] = Field(default_factory=dict)
    shared_bytes: int | None = None


EXACT_LINKS = Derived("exact-links", ExactLinks)
