"""Reads an encoding as one of Triton's releases does, and tells which of them spell it so."""

from dataclasses import dataclass, field

from app.core.errors import BadInputError
from app.layouts.encoding import Encoding
from parsers.release import NEWEST, OLDEST, Quirk, Release, Version


@dataclass
class Reading:
    """How one encoding is being read. It remembers which quirks the rules asked about."""

    version: Version
    bits: int | None
    flipped: Quirk | None = None  # answered the other way, to see whether it matters
    asked: list[Quirk] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def has(self, quirk: Quirk) -> bool:
        if quirk not in self.asked:
            self.asked.append(quirk)
        return quirk.holds(self.version) != (quirk is self.flipped)

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def element_bits(self, encoding: Encoding, why: str) -> int:
        if self.bits is None:
            raise BadInputError(
                f"{encoding.name} depends on the element type, as {why}: give a dtype, such as f16."
            )
        return self.bits


def spelled_by(encoding: Encoding) -> Release:
    """The releases that write an encoding in this way."""
    oldest, newest = OLDEST, NEWEST
    for part in encoding.lineage():
        for first, last in _spelling_clues(part):
            if max(oldest, first) <= min(newest, last):
                oldest, newest = max(oldest, first), min(newest, last)
    return Release(oldest, newest)


def _spelling_clues(part: Encoding) -> list[tuple[Version, Version]]:
    on_mma_v2 = part.family == "dot_op" and part.parent.family == "nvidia_mma_v2"
    clues: list[tuple[bool, Version, Version]] = [
        (part.dialect == "triton_gpu", OLDEST, (3, 2)),
        (part.dialect in ("ttg", "ttng"), (3, 3), NEWEST),
        (part.mnemonic == "mma" and part.has("version"), OLDEST, (2, 0)),
        (part.mnemonic == "mma" and not part.has("instrShape"), OLDEST, (2, 1)),
        (part.mnemonic == "mma" and part.has("instrShape"), (2, 2), (2, 3)),
        (part.mnemonic in ("nvidia_mma", "amd_mfma", "amd_wmma"), (3, 0), NEWEST),
        (on_mma_v2 and part.parent.mnemonic == "mma" and not part.has("kWidth"), OLDEST, (2, 0)),
        (on_mma_v2 and part.has("kWidth"), (2, 1), NEWEST),
        (part.has("isMMAv1Row"), OLDEST, (2, 0)),
        (part.has("hasLeadingOffset"), (2, 2), (3, 2)),
        (part.has("CTAsPerCGA"), (2, 2), (3, 5)),
        (part.has("CGALayout"), (3, 6), NEWEST),
        (part.family == "amd_wmma" and part.has("warpsPerCTA"), (3, 0), (3, 6)),
        (part.has("ctaLayout"), (3, 7), NEWEST),
        (part.family == "amd_mfma" and part.has("versionMajor"), (3, 0), (3, 4)),
    ]
    return [(first, last) for holds, first, last in clues if holds]
