"""Adds and removes toolchains: a release in an environment of its own, or the user's interpreter."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from app.compiling.toolchains import RECORD_NAME, Toolchain, installed_toolchain, version_of
from app.core.errors import BadInputError, NotFoundError, UnavailableError
from app.core.progress import Progress
from app.core.settings import Settings
from parsers.release import NEWEST, OLDEST, RELEASES, last_patch

_VERSION = re.compile(r"\d{1,3}\.\d{1,3}(\.\d{1,3}[\w.]{0,20})?")
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}")
# What releases import without declaring it. PyTorch, which 2.x declares, is left out.
_COMPANIONS = ("setuptools", "filelock", "numpy", "packaging")

# Runs in the other interpreter. It does not import Triton, since 2.x would want PyTorch.
_PROBE = r"""
import importlib.util, json, os, re, sys
spec = importlib.util.find_spec("triton")
if spec is None or spec.origin is None:
    sys.exit("it has no Triton")
package = os.path.dirname(spec.origin)
version = re.search(r"__version__ = .([^'\"]+)", open(spec.origin).read())
if version is None:
    sys.exit("its Triton states no version")
# A build from source reaches its backends through links.
linked = [
    os.path.realpath(os.path.join(folder, name))
    for folder, folders, files in os.walk(package)
    for name in folders + files
    if os.path.islink(os.path.join(folder, name))
]
paths = [path for path in sys.path if os.path.isabs(path) and os.path.isdir(path) and path != os.getcwd()]
print(json.dumps({
    "version": version.group(1),
    "package": package,
    "import_paths": paths,
    "roots": [sys.prefix, sys.base_prefix, package, *paths, *linked],
}))
"""


def add_toolchain(what: str, settings: Settings, progress: Progress, name: str | None = None) -> Toolchain:
    """`what` is a release such as "2.3.1", or the path of a Python that has Triton."""
    if name is not None and not _NAME.fullmatch(name):
        raise BadInputError(f"A toolchain's name takes letters, digits, '.', '+' and '-', unlike {name!r}.")
    settings.toolchains.mkdir(parents=True, exist_ok=True)
    with FileLock(settings.toolchains / ".lock"):
        if _VERSION.fullmatch(what):
            return _install(what, name, settings, progress)
        return _register(what, name, settings)


def remove_toolchain(name: str, settings: Settings) -> None:
    """Removes an environment that `add` made. Of a registered interpreter, only the record goes."""
    folder = settings.toolchains / name
    if _NAME.fullmatch(name) and (folder / RECORD_NAME).is_file():
        (folder / RECORD_NAME).unlink()
        shutil.rmtree(folder)
        return
    default = installed_toolchain()
    if default and name == default.name:
        raise BadInputError(f"Triton {name} is installed with tritonscope itself, and cannot be removed.")
    raise NotFoundError(f"There is no toolchain {name}. Run: tritonscope toolchain list")


def _install(version: str, name: str | None, settings: Settings, progress: Progress) -> Toolchain:
    if version.count(".") == 1:
        version = last_patch(version_of(version))
    if version_of(version) < OLDEST:
        raise BadInputError(f"Triton {version} has no MLIR. Releases from 2.0.0 on can be added.")
    if sys.platform != "linux":
        raise UnavailableError("Triton is released for Linux only.")
    default = installed_toolchain()
    if default and default.name == (name or version):
        return default
    folder = (settings.toolchains / (name or version)).absolute()
    python = folder / "bin" / "python"
    if (folder / RECORD_NAME).exists():
        held = _probe(python) if python.exists() else None
        if held and held["version"] == version:
            return _record(folder, python, "added")
        if held or not python.is_symlink():
            raise BadInputError(f"There is a toolchain {folder.name} already. Remove it, or give a --name.")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        base = _find_python(version)
        progress.step(f"Making an environment on Python {base}")
        _uv(["venv", "--no-project", "--python", base, str(folder)], progress)
        progress.step(f"Installing Triton {version}")
        packages = [f"triton=={version}", *_COMPANIONS]
        _uv(
            ["pip", "install", "--python", str(python), "--no-deps", "--compile-bytecode", *packages],
            progress,
        )
        return _record(folder, python, "added")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def supported_pythons(version: str) -> list[str]:
    """The Pythons for which a release has wheels, the preferred one first."""
    oldest, newest = RELEASES.get(version_of(version), RELEASES[NEWEST]).pythons
    return [f"3.{minor}" for minor in sorted(range(oldest, newest + 1), key=lambda each: abs(each - 11))]


def _find_python(version: str) -> str:
    """An interpreter's path, or else a version for uv to find or fetch."""
    supported = supported_pythons(version)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for python in supported:
        candidates = [
            Path(sys.base_prefix, "bin", f"python{python}"),
            shutil.which(f"python{python}"),
            *sorted(pyenv.glob(f"versions/{python}.*/bin/python{python}")),
        ]
        for candidate in filter(None, candidates):
            # This also sees through a pyenv shim, which fails for a version that is not selected.
            if found := _ask(str(candidate), "import sys; print(sys.executable)").stdout.strip():
                return found
    return f">={min(supported, key=version_of)},<3.{version_of(max(supported, key=version_of))[1] + 1}"


def _uv(arguments: Sequence[str], progress: Progress) -> None:
    done = subprocess.run(
        [sys.executable, "-I", "-m", "uv", *arguments], capture_output=True, text=True, check=False, cwd="/"
    )
    progress.log(done.stderr)
    if done.returncode:
        raise UnavailableError(f"uv could not make the toolchain: {' '.join(done.stderr.split())[-600:]}")


def _register(path: str, name: str | None, settings: Settings) -> Toolchain:
    # Not resolved: a virtual environment's interpreter is a link, and only works by that name.
    python = Path(shutil.which(path) or path).expanduser().absolute()
    if python.is_dir():
        python = python / "bin" / "python"
    if not python.is_file():
        raise BadInputError(f"{path} is neither a release, such as 2.3.1, nor a Python interpreter.")
    version = str(_probe(python)["version"])
    folder = settings.toolchains / (name or f"{version.partition('+')[0]}-own")
    default = installed_toolchain()
    if folder.exists() or (default and default.name == folder.name):
        raise BadInputError(f"There is a toolchain {folder.name} already. Remove it, or give a --name.")
    folder.mkdir()
    return _record(folder, python, "registered")


def _record(folder: Path, python: Path, kind: str) -> Toolchain:
    found = {"name": folder.name, "kind": kind, "python": str(python), **_probe(python)}
    toolchain = Toolchain.model_validate(found)
    (folder / RECORD_NAME).write_text(toolchain.model_dump_json(indent=2))
    return toolchain


def _probe(python: Path) -> dict[str, object]:
    done = _ask(str(python), _PROBE)
    try:
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except (IndexError, ValueError, TypeError):
        reason = (done.stderr.strip().splitlines() or ["it is not a Python interpreter"])[-1]
        raise BadInputError(f"{python} cannot be a toolchain: {reason.rstrip('.')}.") from None


def _ask(python: str, program: str) -> subprocess.CompletedProcess[str]:
    command = [python, "-c", program]
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=60, check=False, cwd="/"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", getattr(error, "strerror", None) or "it hangs")
