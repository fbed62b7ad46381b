"""Where Triton's releases give one text different meanings."""

from dataclasses import dataclass, field
from enum import Enum

from app.core.errors import BadInputError
from app.layouts.encoding import Encoding
from parsers.release import OLDEST, Release, Version

NEWEST_KNOWN: Version = (3, 9)


class Quirk(Enum):
    """The last release with the older behaviour, what it does, and what later releases do."""

    MMA_WARPS_ALONG_M = (2, 0), "numbers the warps of MMA v2 along M first", "number them along N first"
    SLICE_KEEPS_SLICED_REGISTERS = (2, 0), "keeps the sliced dimension's registers as copies", "drop them"
    MFMA_WARPS_ALONG_M = (
        (3, 1),
        "numbers the warps of a transposed MFMA along M first",
        "number them along N first",
    )
    OPERAND_A_K_FIRST = (
        (3, 1),
        "orders the registers of an MMA v2 operand along K first",
        "order them otherwise",
    )
    WIDE_SWIZZLE_UNDEFINED = (3, 1), "does not define a swizzle wider than a row", "wrap it"
    OPERAND_B_IN_PAIRS = (3, 2), "pairs the registers of two tiles of operand B", "go tile by tile"
    SLICE_KEEPS_OVERHANG = (3, 2), "keeps a slice's registers that overhang the tensor", "drop them"
    NVMMA_WITHOUT_BOXES = (3, 3), "stores each NVMMA column tile whole", "split it every 256 rows"
    UNSWIZZLED_NVMMA_BY_ROWS = (3, 7), "ignores `transposed` where there is no swizzle", "transpose it"
    OPERAND_OF_16_ROWS = (3, 7), "gives every MMA v2 operand the tile of m16n8", "follow instrShape"
    WMMA_OPERAND_SPLITS_K = (3, 7), "runs a WMMA operand's registers and CTAs along all of K", "do not"
    BLOCKED_KEEPS_OVERHANG = (3, 8), "keeps registers that overhang the tensor as copies", "drop them"

    def __init__(self, last: Version, older: str, newer: str) -> None:
        self.last, self.older, self.newer = last, older, newer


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
        return (self.version <= quirk.last) != (quirk is self.flipped)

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
    oldest, newest = OLDEST, NEWEST_KNOWN
    for part in encoding.lineage():
        for first, last in _spelling_clues(part):
            if max(oldest, first) <= min(newest, last):
                oldest, newest = max(oldest, first), min(newest, last)
    return Release(oldest, newest)


def _spelling_clues(part: Encoding) -> list[tuple[Version, Version]]:
    on_mma_v2 = part.family == "dot_op" and part.parent.family == "nvidia_mma_v2"
    clues: list[tuple[bool, Version, Version]] = [
        (part.dialect == "triton_gpu", OLDEST, (3, 2)),
        (part.dialect in ("ttg", "ttng"), (3, 3), NEWEST_KNOWN),
        (part.mnemonic == "mma" and part.has("version"), OLDEST, (2, 0)),
        (part.mnemonic == "mma" and not part.has("instrShape"), OLDEST, (2, 1)),
        (part.mnemonic == "mma" and part.has("instrShape"), (2, 2), (2, 3)),
        (part.mnemonic in ("nvidia_mma", "amd_mfma", "amd_wmma"), (3, 0), NEWEST_KNOWN),
        (on_mma_v2 and part.parent.mnemonic == "mma" and not part.has("kWidth"), OLDEST, (2, 0)),
        (on_mma_v2 and part.has("kWidth"), (2, 1), NEWEST_KNOWN),
        (part.has("isMMAv1Row"), OLDEST, (2, 0)),
        (part.has("hasLeadingOffset"), (2, 2), (3, 2)),
        (part.has("CTAsPerCGA"), (2, 2), (3, 5)),
        (part.has("CGALayout"), (3, 6), NEWEST_KNOWN),
        (part.family == "amd_wmma" and part.has("warpsPerCTA"), (3, 0), (3, 6)),
        (part.has("ctaLayout"), (3, 7), NEWEST_KNOWN),
        (part.family == "amd_mfma" and part.has("versionMajor"), (3, 0), (3, 4)),
    ]
    return [(first, last) for holds, first, last in clues if holds]
