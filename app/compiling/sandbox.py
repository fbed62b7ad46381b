"""Bubblewrap around the worker: no network, and no files but the system's and the toolchain's."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from app.compiling.toolchains import Toolchain
from app.core.settings import Settings

WORKER_FOLDER = Path(__file__).with_name("worker")
SCRATCH = "/tmp"

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/nix/store")


def sandbox_command(toolchain: Toolchain, settings: Settings) -> tuple[str, ...]:
    """What to put before a command to sandbox it. Empty if that is turned off or does not work here."""
    bwrap = shutil.which("bwrap")
    if settings.sandbox == "off" or bwrap is None:
        return ()
    return _probe(bwrap, toolchain, settings.data.resolve(), settings.compile_output_bytes)


@cache
def _probe(bwrap: str, toolchain: Toolchain, data: Path, scratch_bytes: int) -> tuple[str, ...]:
    start = (bwrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev")
    end = (*_views(toolchain, data), "--chdir", SCRATCH, "--remount-ro", "/dev", "--remount-ro", "/", "--")
    # Bubblewrap bounds a tmpfs from 0.7 on, and some containers forbid a new /proc.
    for size in (("--size", str(scratch_bytes)), ()):
        for proc in (("--proc", "/proc"), ()):
            command = (*start, *proc, *size, "--tmpfs", SCRATCH, *end)
            if _runs([*command, toolchain.python, "-I", "-S", "-c", "pass"]):
                _write_bytecode(toolchain)
                return command
    return ()


def _write_bytecode(toolchain: Toolchain) -> None:
    """uv installs none, and inside the sandbox Python cannot keep any: each start would take seconds."""
    for folder, compiled in (
        (Path(toolchain.package), "compiler/__pycache__"),
        (WORKER_FOLDER, "__pycache__"),
    ):
        if os.access(folder, os.W_OK) and not (folder / compiled).exists():
            _runs([toolchain.python, "-I", "-m", "compileall", "-q", str(folder)])


def _runs(command: list[str]) -> bool:
    try:
        return subprocess.run(command, env={}, capture_output=True, timeout=20, check=False).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _views(toolchain: Toolchain, data: Path) -> Iterator[str]:
    home = Path.home().resolve()
    wanted = [Path(each) for each in (*_SYSTEM, *toolchain.roots, str(WORKER_FOLDER))]
    wanted = [path for path in wanted if path.exists() and not home.is_relative_to(path.resolve())]
    shown: list[Path] = []
    for path in sorted({*wanted, *(path.resolve() for path in wanted)}):
        if not any(path.is_relative_to(other) for other in shown):
            shown.append(path)
            yield from ("--ro-bind", str(path), str(path))
    link = Path(toolchain.python)
    for _ in range(16):  # the interpreter may be reached through links that lie elsewhere
        if not link.is_symlink():
            break
        if not any(link.is_relative_to(other) for other in shown):
            yield from ("--symlink", str(link.resolve()), str(link))
            break
        link = link.parent / link.readlink()
    for path in shown:
        if data.is_relative_to(path.resolve()) and data.exists():
            masked = str(path / data.relative_to(path.resolve()))
            yield from ("--tmpfs", masked, "--remount-ro", masked)
