"""A check's report as text, JSON, JUnit and Markdown. Whatever came from a dump stays text in each."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Literal, TypeAlias
from xml.etree import ElementTree

from app.core.wording import counted, printable
from app.diffing.figures import TITLES, FigureName, shown
from app.gate.check import CheckReport, KernelResult

ReportFormat: TypeAlias = Literal["text", "json", "markdown", "junit"]
MEDIA_TYPES: dict[ReportFormat, str] = {
    "text": "text/plain",
    "json": "application/json",
    "markdown": "text/markdown",
    "junit": "application/xml",
}

_MARKDOWN_LIMIT = 60_000  # GitHub refuses a comment of more than 65,536 characters
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_{}\[\]()<>&!|~#$]")
# These would become a mention, a reference, an emoji or a link, however they are escaped.
_MARKDOWN_TRIGGER = re.compile(r"[@#](?=\w)|:(?=//|[a-z])|(?<=www)\.")


def render_report(report: CheckReport, report_format: ReportFormat) -> str:
    if report_format == "json":
        return report.model_dump_json(indent=2) + "\n"
    if report_format == "junit":
        return _junit(report)
    return (
        "\n".join(_markdown(report) if report_format == "markdown" else map(printable, _text(report))) + "\n"
    )


def headline(report: CheckReport) -> str:
    counts = Counter(kernel.status for kernel in report.kernels)
    tally = ", ".join(
        f"{counts[status]} {status}" for status in ("changed", "added", "removed", "same") if counts[status]
    )
    failing = sum(bool(kernel.violations) for kernel in report.kernels)
    causes = [f"{failing} kernel{' breaks' if failing == 1 else 's break'} a rule"] * bool(failing)
    causes += [f"{len(report.unevaluated)} not evaluated"] * bool(report.unevaluated)
    verdict = "Passed" if report.passed else f"Failed: {'; '.join(causes)}"
    if warnings := sum(len(kernel.warnings) for kernel in report.kernels):
        verdict += f", with {counted(warnings, 'warning')}"
    return f"{verdict}. Kernels: {tally or 'none'}."


def change_in(kernel: KernelResult, name: FigureName) -> str:
    """As in "64 → 255", or one number where it did not change."""
    values = (version.figures.of(name) for version in (kernel.base, kernel.head) if version)
    return " → ".join(dict.fromkeys(map(shown, values)))


def configuration_of(kernel: KernelResult) -> str:
    """As in "sm_90, 4 warps → 8 warps, 3 stages"."""
    sides = [version.configuration.split(", ") for version in (kernel.base, kernel.head) if version]
    if len(sides[0]) != len(sides[-1]):
        return " → ".join(", ".join(side) for side in sides)
    return ", ".join(" → ".join(dict.fromkeys(part)) for part in zip(*sides, strict=True))


def _title(kernel: KernelResult) -> str:
    configuration = configuration_of(kernel)
    was = f", was {kernel.base.name}" if kernel.base and kernel.base.name != kernel.name else ""
    return f"{kernel.name}{was}" + (f" ({configuration})" if configuration else "")


def _text(report: CheckReport) -> Iterator[str]:
    for kernel in report.kernels:
        if kernel.is_quiet:
            continue
        yield f"{'FAILED' if kernel.violations else kernel.status:<8} {_title(kernel)}"
        yield from (f"         [{each.rule}] {each.message}" for each in kernel.violations)
        yield from (f"         [{each.rule}] Not evaluated. {each.reason}" for each in kernel.unevaluated)
        yield from (f"         [{each.rule}] Warning: {each.message}" for each in kernel.warnings)
        changes = [
            f"{title.lower()} {change}"
            for name, title in TITLES.items()
            if "→" in (change := change_in(kernel, name))
        ]
        yield from [f"         {', '.join(changes)}"] * bool(changes)
        yield from [f"         {kernel.url}"] * bool(kernel.url)
    yield from (f"FAILED   [{each.rule}] {each.reason}" for each in report.unevaluated if each.kernel is None)
    for each in report.waived:
        yield f"waived   {each.kernel or 'the check'} [{each.rule}] {each.message} {each.reason}".rstrip()
    yield from (f"note     {note}" for note in report.notes)
    yield headline(report)
    if report.unevaluated:
        yield _how_to_waive(report)
    yield from [report.url] if report.url else []


def _how_to_waive(report: CheckReport) -> str:
    rules = ", ".join(f'"{rule}"' for rule in dict.fromkeys(each.rule for each in report.unevaluated))
    return f"To accept what cannot be evaluated, put this in the rules file: waive_unevaluated = [{rules}]"


def _escaped(text: str) -> str:
    inert = _MARKDOWN_TRIGGER.sub("\\g<0>\u200b", printable(text))
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", inert)


def _code(text: str, url: str | None = None) -> str:
    text = printable(text[:200]).replace("\\", "\\\\").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    span = f"`{text}`" if len(fence) == 1 else f"{fence} {text} {fence}"
    return f"[{span}](<{url}>)" if url else span


def _markdown(report: CheckReport) -> list[str]:
    lines = [f"### Kernel check {'passed' if report.passed else 'failed'}", ""]
    lines += [headline(report) + (f" [Compare them](<{report.url}>)" if report.url else ""), ""]
    for kernel in report.kernels:
        for each in kernel.violations:
            lines.append(
                f"- {_code(kernel.name, each.url or kernel.url)} **{each.rule}**: {_escaped(each.message)}"
            )
        for each in kernel.warnings:
            subject = _code(kernel.name, each.url or kernel.url)
            lines.append(f"- {subject} {each.rule} warns: {_escaped(each.message)}")
    for unknown in report.unevaluated:
        subject = f"{_code(unknown.kernel)} " if unknown.kernel else ""
        lines.append(f"- {subject}**{unknown.rule}** was not evaluated. {_escaped(unknown.reason)}")
    for waived in report.waived:
        subject = f"{_code(waived.kernel)} " if waived.kernel else ""
        lines.append(
            f"- {subject}{waived.rule} is waived. {_escaped(f'{waived.message} {waived.reason}'.strip())}"
        )
    lines += [f"- {_escaped(note)}" for note in report.notes]
    if listed := [kernel for kernel in report.kernels if kernel.status != "same"]:
        lines += ["", f"| Kernel | Status | Configuration | {' | '.join(TITLES.values())} |"]
        lines.append("|---|---|---|" + "--:|" * len(TITLES))
        for kernel in listed:
            cells = [_code(kernel.name, kernel.url), kernel.status, _escaped(configuration_of(kernel))]
            lines.append(f"| {' | '.join([*cells, *(change_in(kernel, name) for name in TITLES)])} |")
    return _within_limit(lines)


def _within_limit(lines: list[str]) -> list[str]:
    size = 0
    for index, line in enumerate(lines):
        size += len(line) + 1
        if size > _MARKDOWN_LIMIT:
            return [
                *lines[:index],
                "",
                f"{len(lines) - index} more lines are left out. The other formats have them.",
            ]
    return lines


def _junit(report: CheckReport) -> str:
    """A case for each kernel. A violation is a failure, and a rule that was not evaluated an error."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="tritonscope")
    seen: Counter[str] = Counter()

    def add(name: str, outcome: str | None, messages: list[str], url: str | None) -> None:
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name} #{seen[name]}"
        case = ElementTree.SubElement(suite, "testcase", classname="tritonscope", name=printable(unique))
        if outcome:
            detail = ElementTree.SubElement(case, outcome, message=printable(messages[0]))
            detail.text = "\n".join(map(printable, [*messages, *filter(None, [url])]))

    for each in report.unevaluated:
        if each.kernel is None:
            add(each.rule, "error", [each.reason], report.url)
    for kernel in report.kernels:
        messages = [f"[{each.rule}] {each.message}" for each in kernel.violations]
        messages += [f"[{each.rule}] Not evaluated. {each.reason}" for each in kernel.unevaluated]
        if version := kernel.head:
            name = f"{kernel.name} ({version.configuration})" if version.configuration else kernel.name
            add(name, "failure" if kernel.violations else "error" if messages else None, messages, kernel.url)
        else:
            add(_title(kernel), "skipped", ["It was removed."], kernel.url)
    said = [f"{k.name} [{each.rule}] Warning: {each.message}" for k in report.kernels for each in k.warnings]
    if said := [*said, *report.notes]:
        ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, said))
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in totals.items()}
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'
