"""A reproducer for a failed compile: the IR before the pass that fails, shrunk while the same error comes."""

import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from app.compiling.diagnostics import CompileError
from app.compiling.process import Transcript, run_worker
from app.compiling.recipe import Recipe, prepare
from app.compiling.texts import without_locations
from app.compiling.toolchains import Toolchain
from app.compiling.worker.trying import cause_in
from app.core.errors import UnavailableError
from app.core.progress import Progress
from app.core.settings import Settings
from app.core.wording import counted
from app.tuning.bundle import Files
from app.tuning.reproducing.reductions import Change, reductions, tidied
from app.tuning.reproducing.scripts import Reproducer, chosen_options, script
from parsers.mlir import parse_mlir
from parsers.release import Quirk

_ADDER = re.compile(r"(?:nvidia\.|amd\.)?passes(?:\.\w+){1,3}", re.ASCII)


@dataclass(frozen=True)
class _Case:
    """A text, and a script that is expected to fail on it."""

    file: str
    text: str
    script: str
    step: dict[str, Any] = field(default_factory=dict)  # the one pass that it runs, if not a whole compile


def _size(text: str) -> int:
    return sum(1 for _ in parse_mlir(text).walk())


def _cases(recipe: Recipe, text: str, transcript: Transcript) -> Iterator[_Case]:
    """The best first. A failure in LLVM or in the assembler has no pass to run."""
    steps = [each for each in transcript.events if each.get("event") in ("pass", "passes ended")]
    step = steps[-1] if steps else {}
    # A kernel's Python can write any event.
    if _ADDER.fullmatch(str(step.get("add"))) and isinstance(step.get("text"), str):
        backend = "amd" if recipe.target.is_amd else "nvidia"
        imports = sorted({"ir", backend, step["add"].partition(".")[0]})
        values = {name: step[name] for name in ("add", "arguments", "label")}
        runs = script("pass", file="crash.mlir", backend=backend, imports=imports, **values)
        yield _Case("crash.mlir", step["text"], runs, step)
    texts = {recipe.stage: text} | {each.get("stage"): each.get("text") for each in transcript.all("stage")}
    if stage := next((each for each in ("ttgir", "ttir") if each in texts), None):
        file, options = f"crash.{stage}", chosen_options(recipe.options)
        yield _Case(
            file, str(texts[stage]), script("compile", file=file, target=recipe.target, options=options)
        )


def _is_the_same(failure: str, original: Transcript) -> bool:
    """A script can also fail for a reason of its own, which shrinking would then preserve."""
    errors = [str(each.get("message")) for each in original.all("error")]
    if cause := cause_in("\n".join([original.log, *errors])):
        return failure.startswith(cause)
    return failure.startswith(
        ("SIG", "exit status") if original.crashed else tuple(each[:40] for each in errors)
    )


@dataclass(frozen=True)
class _Shrinker:
    case: _Case
    recipe: Recipe
    toolchain: Toolchain
    settings: Settings
    progress: Progress

    def attempt(self, text: str, changes: list[list[Change]], seconds: float) -> tuple[str | None, str]:
        """How the script fails on the text, and the text after the changes that keep it so."""
        job = self.recipe.job("") | {"stage": "ttgir", "python": None, "text": text, "changes": changes}
        job |= {"file_name": self.case.file, "script": self.case.script, "hashes_triton": not self.case.step}
        job["seconds"] = min(seconds, self.settings.compile_seconds / 2)
        said = run_worker(self.toolchain, job, self.settings, self.progress, lambda _: None)
        failure = next((each["failure"] for each in said.all("failure")), None)
        return failure, next((each["text"] for each in said.all("kept")), text)

    def shrunk(self, text: str, failure: str, seconds: float) -> tuple[str, bool]:
        """Also tells whether no reduction is left to try."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.progress.step(f"Shrinking the IR: {counted(_size(text), 'op')} left")
            again, kept = self.attempt(text, reductions(parse_mlir(text)), left)
            if again != failure or kept == text:
                break
            text = tidied(kept)
        return text, time.monotonic() < deadline


def crash_reproducer(
    error: CompileError,
    recipe: Recipe,
    toolchain: Toolchain,
    seconds: float,
    settings: Settings,
    progress: Progress,
) -> tuple[Reproducer, Files]:
    if error.over_limit:
        raise error
    if error.failed_stage is None or recipe.stage in ("llir", "ptx", "amdgcn"):
        error.explain("Only a failure of the compiler on valid Python, TTIR or TTGIR can be shrunk.")
        raise error
    if Quirk.TRITON_2_SYNTAX.holds(toolchain.release):
        raise UnavailableError(
            f"Triton {toolchain.version} fails, and a reproducer needs 3.0 or later. {error}"
        )
    progress.step("Finding the pass that fails")
    start = prepare(recipe, toolchain).compiled
    job = recipe.job(start) | {"stepped": error.failed_stage}
    stepped = run_worker(toolchain, job, settings, progress, lambda _: None)
    for case in _cases(recipe, start, stepped):
        shrinker = _Shrinker(case, recipe, toolchain, settings, progress)
        plain = tidied(without_locations(case.text))
        for text in (plain, case.text):
            failure = shrinker.attempt(text, [], settings.compile_seconds)[0]
            progress.log(f"From {case.file}: {failure or 'no failure'}\n")
            if failure and _is_the_same(failure, stepped):
                # Locations are kept only where the failure needs them, and then their lines must stay.
                small, is_done = shrinker.shrunk(text, failure, seconds) if text is plain else (text, True)
                notes = [f"Shrinking was stopped after {seconds:g} seconds."] * (not is_done and seconds > 0)
                return _described(error, shrinker, failure, small, notes)
    raise UnavailableError(f"The compile fails, but not in that way from a file of its IR. {error}")


def _described(
    error: CompileError, shrinker: _Shrinker, failure: str, text: str, notes: list[str]
) -> tuple[Reproducer, Files]:
    case, recipe = shrinker.case, shrinker.recipe
    before, after = _size(case.text), _size(text)
    name = error.failing_pass or case.step.get("add")
    where = f"in the pass {name}" if case.step else f"while making its {error.failed_stage}"
    size = f"shrunk from {before:,} ops to {after:,}" if after < before else counted(after, "op")
    notes = [f"It ends with: {failure}", *notes]
    if after < before and "; " not in failure:
        notes.append("The failure has no message, so a second one in the same place could pass for it.")
    variables = "".join(f"{name}={value} " for name, value in recipe.environment.items())
    if pipeline := case.step.get("pipeline"):
        flag = shlex.quote(f"--pass-pipeline=builtin.module{str(pipeline).removeprefix('any')}")
        notes.append(f"With a source build of Triton: {variables}triton-opt {case.file} {flag}")
    unshrunk = case.file.replace("crash", "unshrunk")
    notes.append(f"{unshrunk} is the IR as the compiler had it.")
    reproducer = Reproducer(
        name=recipe.name,
        kind="crash",
        summary=f"Triton fails for {recipe.target} {where}. {case.file} is the IR before that, {size}.",
        stage=case.file.partition(".")[2],
        triton=shrinker.toolchain.version,
        command=f"{variables}python reproduce.py",
        error=failure,
        failing_pass=name if case.step else None,
        ops_before=before,
        ops_after=after,
        notes=notes,
        script=case.script,
    )
    return reproducer.with_files({case.file: text.encode(), unshrunk: case.text.encode()})
