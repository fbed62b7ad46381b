"""The releases from a good one to a bad one, and what it takes to get those that are missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from app.compiling.toolchains import Toolchain, version_of
from app.core.errors import BadInputError
from parsers.release import NEWEST, RELEASES, dotted, last_patch

PUBLISHED = [f"{dotted(each)}.{patch}" for each, row in RELEASES.items() for patch in range(row.patches + 1)]
_NUMBERS = re.compile(r"(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?")


@dataclass(frozen=True)
class Candidate:
    name: str  # a release, or the name of the user's own toolchain
    version: str
    is_here: bool

    @property
    def order(self) -> tuple[int, ...]:
        numbers = _NUMBERS.match(self.version)
        return tuple(int(each or 0) for each in numbers.groups()) if numbers else ()

    @property
    def megabytes(self) -> int:
        return RELEASES.get(version_of(self.version), RELEASES[NEWEST]).megabytes


def candidates(good: str, bad: str, toolchains: Sequence[Toolchain]) -> list[Candidate]:
    """Oldest first, with both ends."""
    first, last = _named(good, toolchains), _named(bad, toolchains)
    if first == last:
        raise BadInputError(f"The good and the bad release are both {first.name}.")
    if first.order > last.order:
        raise BadInputError(f"The good release, {first.name}, must be older than the bad one, {last.name}.")
    every = (_named(version, toolchains) for version in PUBLISHED)
    return [first, *(each for each in every if first.order < each.order < last.order), last]


def _named(name: str, toolchains: Sequence[Toolchain]) -> Candidate:
    written = name.strip()
    version = written.removeprefix("v")
    # A build of the user's own states the version of a release, and need not behave like it.
    released = [each for each in toolchains if each.kind != "registered"]
    matches = [each for each in toolchains if each.name == written] or [
        each for each in released if f"{each.version}.".startswith(f"{version}.") and "." in version
    ]
    if matches:
        return Candidate(matches[0].name, matches[0].version, is_here=True)
    if (numbers := _NUMBERS.fullmatch(version)) and numbers[3] is None:
        version = last_patch(version_of(version))
    if version not in PUBLISHED and not (numbers and version_of(version) > NEWEST):
        raise BadInputError(
            f"{name!r} is neither a toolchain here nor a release. The releases are {', '.join(PUBLISHED)}."
        )
    return Candidate(version, version, is_here=False)


def download_notice(releases: Sequence[Candidate]) -> str | None:
    """Which of the releases between the ends are needed shows only on the way."""
    ends = [each for each in (releases[0], releases[-1]) if not each.is_here]
    between = [each for each in releases[1:-1] if not each.is_here]
    if not (ends or between):
        return None
    sure, rest = (sum(each.megabytes for each in group) for group in (ends, between))
    halvings = len(between).bit_length()
    parts = [_listed(ends)] if ends else []
    if between:
        parts.append(f"up to {halvings} of {_listed(between)}")
    total = sure + (halvings * rest // len(between) if between else 0)
    worst = f", or {sure + rest:,} MB if releases have to be skipped" * (halvings < len(between))
    return (
        f"This downloads Triton {' and '.join(parts)}: an estimated {total:,} MB{worst}. "
        "On disk that takes about four times as much."
    )


def _listed(releases: Sequence[Candidate]) -> str:
    return ", ".join(f"{each.name} ({each.megabytes} MB)" for each in releases)
