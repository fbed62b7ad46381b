"""A run on the CPU as plain text, for a terminal."""

from collections.abc import Iterator

from app.cli.text.run import check_lines, output_lines, plan_lines
from app.core.kernel import Kernel
from app.interpreter.checks import Site
from app.running.cpu.results import CpuRunResult, RunNan, RunProblem


def result_lines(result: CpuRunResult, kernel: Kernel) -> Iterator[str]:
    """What was found comes last, where the eye is."""
    yield from plan_lines(result.plan)
    if result.printed:
        yield from ("", "Printed by the kernel:", result.printed.rstrip("\n"))
    yield from ("", f"{result.name} on the CPU, from its {result.stage.upper()}:")
    yield from output_lines(result.outputs)
    yield from (f"Note: {note}" for note in result.notes)
    for check in result.output_checks:
        yield from check_lines(check, on_cpu=True)
    if result.first_nan:
        yield from _report("first NaN", result.first_nan, kernel)
    for problem in result.problems:
        yield from _report(problem.kind, problem, kernel)
    yield from ("", " ".join(filter(None, (result.summary, result.incomplete, *result.unchecked))))


def _report(title: str, found: RunProblem | RunNan, kernel: Kernel) -> Iterator[str]:
    yield from ("", f"{found.place}: {title}: {found.message}")
    yield from _site(found, kernel)
    if isinstance(found, RunProblem) and found.other:
        if str(found.other.place) == str(found.place):
            yield f"  and on the same line, {_facts(found.other)}"
        else:
            yield f"  See also {found.other.place}:"
            yield from _site(found.other, kernel)
    if found.caveat:
        yield f"  {found.caveat}"


def _site(site: Site, kernel: Kernel) -> Iterator[str]:
    source = site.place.source
    for index, file in enumerate(kernel.manifest.sources):
        if source and file.path == source.file:
            lines = (kernel.source_text(index) or "").split("\n")
            yield from (f"    {line.strip()}" for line in lines[source.line - 1 : source.line] if line)
    yield f"  {_facts(site)}"


def _facts(site: Site) -> str:
    facts = [
        site.program and f"program {site.program}",
        site.element and f"element {list(site.element)}",
        site.thread is not None and f"thread {site.thread}",
        f"{site.place.stage.upper()} line {site.place.line}",
        len(site.frames) > 1 and " < ".join(map(str, site.frames)),
    ]
    return ", ".join(each for each in facts if isinstance(each, str))
