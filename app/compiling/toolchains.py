"""The Triton releases that this machine can compile with, and which of them suits a kernel."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from app.core.cache import Derived
from app.core.errors import UnavailableError
from app.core.manifest import Record
from app.core.settings import Settings
from parsers.release import NEWEST, OPEN_ENDED, RELEASES, Release, Version, last_patch, stated_release

RECORD_NAME = "toolchain.json"


class Toolchain(Record):
    name: str
    version: str
    kind: Literal["installed", "added", "registered"]
    python: str
    package: str  # Triton's own folder
    import_paths: tuple[str, ...] = ()  # what isolated mode would leave out of sys.path
    roots: tuple[str, ...] = ()  # the folders that the sandbox must show

    @property
    def release(self) -> Version:
        return version_of(self.version)

    def fingerprint(self) -> str:
        """Changes when the compiler is rebuilt, so that cached results do not outlive it."""
        libraries = sorted(Path(self.package, "_C").glob("libtriton*.so"))
        stamps = [f"{path.stat().st_size}.{path.stat().st_mtime_ns}" for path in libraries if path.exists()]
        return " ".join([self.version, self.package, *stamps])


WORKER_TOOLCHAINS = Derived(
    "worker-toolchains", list[Toolchain]
)  # by a worker's id, as of its last heartbeat


def version_of(text: str) -> Version:
    release = stated_release(text)
    return release.oldest if release else OPEN_ENDED


@cache
def installed_toolchain() -> Toolchain | None:
    """The Triton beside this program, found without importing it."""
    spec = importlib.util.find_spec("triton")
    if spec is None or spec.origin is None:
        return None
    package = Path(spec.origin).parent
    version = _installed_version()
    return Toolchain(
        name=version,
        version=version,
        kind="installed",
        python=sys.executable,
        package=str(package),
        import_paths=(str(package.parent),),
        roots=(sys.prefix, sys.base_prefix, str(package.parent), str(package)),
    )


def _installed_version() -> str:
    # PyTorch's own builds of Triton go by other names.
    for distribution in ("triton", "pytorch-triton", "pytorch-triton-rocm", "triton-rocm"):
        try:
            return importlib.metadata.version(distribution)
        except importlib.metadata.PackageNotFoundError:
            continue
    return "unknown"


def list_toolchains(settings: Settings) -> list[Toolchain]:
    """The default comes first, then the others from the newest down."""
    added = []
    for path in settings.toolchains.glob(f"*/{RECORD_NAME}"):
        try:
            added.append(Toolchain.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError):
            continue  # being removed, or damaged: adding it again repairs it
    added.sort(key=lambda each: (each.release, each.version), reverse=True)
    default = installed_toolchain()
    return [default, *(each for each in added if each.name != default.name)] if default else added


def find_toolchain(name: str, settings: Settings) -> Toolchain:
    """By its name, or by a release such as "3.6"."""
    toolchains = list_toolchains(settings)
    for toolchain in sorted(toolchains, key=lambda each: each.name != name):
        if name in (toolchain.name, toolchain.version) or toolchain.version.startswith(name + "."):
            return toolchain
    held = ", ".join(each.name for each in toolchains) or "none"
    wanted = name if stated_release(name) else "VERSION"
    raise UnavailableError(
        f"There is no toolchain {name} (this machine has: {held}). Run: tritonscope toolchain add {wanted}"
    )


def matching(release: Release, version: str | None, toolchains: Sequence[Toolchain]) -> list[Toolchain]:
    """The toolchains that may have made a dump, the likeliest first."""
    within = [each for each in toolchains if release.includes(each.release)]
    return sorted(within, key=lambda each: each.version != version)


def command_to_get(release: Release, version: str | None = None) -> str:
    likeliest = max(filter(release.includes, RELEASES), default=NEWEST)
    wanted = (version or "").partition("+")[0] if release.stated else None
    return f"tritonscope toolchain add {wanted or last_patch(likeliest)}"
