"""Tries changes to an IR text on which a script fails, and keeps those with which it fails the same way.

Each try runs in a fork, so that a crash ends only that try and Triton is loaded only once.
"""

from __future__ import annotations

import importlib
import math
import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .frontend import release
from .pipelines import pipeline_for

if TYPE_CHECKING:
    from collections.abc import Callable

_CAUSE = re.compile(r"Assertion .+ failed|LLVM ERROR: .+|UNREACHABLE executed.*|\b(?:error|fatal) *: .+")
_GENERAL = re.compile(
    "Failures have been detected|A signal was caught|aborted due to errors|PTXAS error|Internal Triton PTX"
)
# What changes as the IR shrinks: an op's own text, a line of the PTX, names, addresses and files.
_VARYING = re.compile(r"(?<=illegal): .*| at line \d.*|%[\w.$#-]+|0x[0-9a-f]+|/tmp/\S+")


def cause_in(log: str) -> str:
    """The first error that says something, without its place and without names. Empty if there is none."""
    causes = (each[0] for each in _CAUSE.finditer(log) if not _GENERAL.search(each[0]))
    return " ".join(_VARYING.sub("", next(causes, "")).split())[:500]


def _run_in_fork(job: dict[str, Any], seconds: float) -> None:
    is_valid, status = False, 1
    try:
        signal.alarm(math.ceil(seconds))
        log = os.open("try.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        pipeline_for(job["target"], {}, gluon=False).parse(job["file_name"])
        is_valid = True
        os.write(2, b"\0")  # what comes after this is the script's doing
        exec(job["script"], {"__file__": str(Path("reproduce.py").resolve())})
        status = 0
    except BaseException as error:
        sys.stderr.write(f"\n\0{type(error).__name__}: {error}\n" * is_valid)
    finally:
        sys.stderr.flush()
        os._exit(status)


def failure(job: dict[str, Any], lines: list[str], seconds: float) -> str | None:
    """How the script fails on these lines. None if it does not, if they are no valid IR, or if it is slow."""
    Path(job["file_name"]).write_text("\n".join(lines), encoding="utf-8")
    child = os.fork()
    if not child:
        _run_in_fork(job, seconds)
    status = os.waitpid(child, 0)[1]
    _, *said = Path("try.log").read_text(encoding="utf-8", errors="replace").split("\0")
    killer = signal.Signals(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else None
    if not status or not said or killer == signal.SIGALRM:
        return None
    raised = said[-1].partition("\n")[0] if len(said) > 1 else f"exit status {os.WEXITSTATUS(status)}"
    ending = killer.name if killer else raised
    return "; ".join(filter(None, [cause_in("\n".join(said)), _VARYING.sub("", ending)[:500]]))


def _applies(lines: list[str], first: int, last: int, pattern: str, _: str) -> bool:
    return any(re.search(pattern, line) for line in lines[first - 1 : last])


def _changed(lines: list[str], changes: list[Any]) -> list[str]:
    """A change is a list of substitutions, each for a range of lines. Lines keep their numbers."""
    lines = list(lines)
    for first, last, pattern, replacement in (each for change in changes for each in change):
        compiled = re.compile(pattern)
        lines[first - 1 : last] = [compiled.sub(replacement, line) for line in lines[first - 1 : last]]
    return lines


def try_changes(job: dict[str, Any], send: Callable[..., None]) -> None:
    os.environ["TRITON_CACHE_DIR"] = str(Path("cache").resolve())
    # A whole compile hashes Triton's files first, which would take each fork a second.
    if job["hashes_triton"]:
        home = "triton.runtime.cache" if release() >= (3, 5) else "triton.compiler.compiler"
        importlib.import_module(home).triton_key()
    started, lines = time.monotonic(), job["text"].split("\n")
    wanted = failure(job, lines, job["seconds"])
    patience = 2 + 5 * (time.monotonic() - started)  # a change can make a pass loop for ever
    send("failure", failure=wanted)
    waiting = job["changes"][::-1] if wanted else []
    while waiting and (left := started + job["seconds"] - time.monotonic()) > 0:
        changes = [each for each in waiting.pop() if _applies(lines, *each[0])]
        if not changes:
            continue
        tried = _changed(lines, changes)
        if failure(job, tried, min(patience, left)) == wanted:
            lines = tried
        elif len(changes) > 1:
            waiting += [changes[len(changes) // 2 :], changes[: len(changes) // 2]]
    send("kept", text="\n".join(lines))
