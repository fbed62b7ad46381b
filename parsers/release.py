"""Triton's releases: which there are, how they differ, and which of them wrote a text."""

import re
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple, TypeAlias

Version: TypeAlias = tuple[int, int]


class Published(NamedTuple):
    patches: int  # 1 where the last is x.y.1
    pythons: tuple[int, int]  # the first and last Python 3.x that it has wheels for
    megabytes: int  # of its wheel for x86-64


RELEASES: Mapping[Version, Published] = {
    (2, 0): Published(0, (8, 11), 63),
    (2, 1): Published(0, (8, 11), 89),
    (2, 2): Published(0, (8, 12), 168),
    (2, 3): Published(1, (8, 12), 168),
    (3, 0): Published(0, (8, 12), 209),
    (3, 1): Published(0, (8, 12), 210),
    (3, 2): Published(0, (9, 13), 253),
    (3, 3): Published(1, (9, 13), 156),
    (3, 4): Published(0, (9, 13), 156),
    (3, 5): Published(1, (10, 14), 170),
    (3, 6): Published(0, (10, 14), 188),
    (3, 7): Published(1, (10, 14), 198),
    (3, 8): Published(0, (10, 14), 248),
    (3, 9): Published(0, (10, 14), 286),
}
OLDEST, NEWEST = min(RELEASES), max(RELEASES)
OPEN_ENDED: Version = (99, 0)


class Quirk(Enum):
    """The last release with an older behaviour, what it does, and what later releases do."""

    # Text
    TRITON_2_SYNTAX = (2, 3), "writes ops and the target in its own way", "write them as 3.0 does"
    DROPS_LOCATIONS = (2, 3), "discards locations when it reads IR", "keep them"
    LINKS_NAMED_LIBRARIES = (2, 3), "links any file that an op names", "link only their own libraries"
    REJECTS_NOINLINE = (2, 1), "cannot read the `noinline = false` that it prints", "read it", (2, 1)
    OLD_ASSERT_AND_PRINT = (3, 1), "gives tt.assert its place, and tt.print no signs", "do the opposite"
    REORDER_ATTRIBUTE = (3, 1), "writes allow_reorder as an attribute", "write it as a keyword"
    LONG_DIALECT_NAMES = (3, 2), "calls a dialect triton_gpu", "call it ttg"
    NO_MAXNREG_ATTRIBUTE = (3, 3), "takes maxnreg only as an option", "keep it in the module"
    NO_TARGET_INFO = (3, 4), "has no tl.target_info", "have it"
    CACHE_HINT_KEYWORDS = (3, 8), "writes cacheModifier and evictionPolicy", "write one cachePolicy"
    # Machine code
    NO_GLOBAL_SCRATCH = (3, 2), "appends no pointer to global scratch to the parameters", "append one"
    NO_PROFILE_SCRATCH = (3, 4), "appends no pointer for the profiler to the parameters", "append one"
    DEFAULT_REGISTER_ALLOCATION = (3, 6), "leaves --regAllocOptLevel to ptxas", "pass 2"
    REDUCE_SLOT_PER_THREAD = (2, 1), "gives a reduction a slot for every thread", "give one for every warp"
    ATOMICS_LEAVE_COPIES = (3, 4), "gives an atomic's results only to their owners", "pass them to copies"
    MAXIMUM_IGNORES_NAN = (2, 3), "lets a NaN lose in arith.maximumf and minimumf", "pass it on"
    HISTOGRAM_WRAPS = (3, 7), "counts a number that has no bin by its low bits", "leave it out"
    ATOMICS_WITHOUT_BARRIERS = (3, 8), "puts no barrier around an atomic that orders memory", "put two"
    # Launches
    NO_HOST_DESCRIPTORS = (3, 3), "has no TensorDescriptor to pass", "have it"
    SOURCE_WITHOUT_PATHS = (3, 2), "gives ASTSource its hints as an object", "key them by position"
    NO_NAN_PADDING = (3, 4), "pads a descriptor only with zeros", "can pad it with NaN"
    CLUSTER_DIMS = (3, 5), "launches clusters in the shape of cluster_dims", "launch them along x"
    NO_TF32_ROUNDING = (3, 6), "loads a descriptor's float32 as it is", "can round it to TF32"
    # Overrides
    NO_OVERRIDES = (2, 1), "cannot override a stage", "can"
    OVERRIDES_LEFT_OUT = (2, 3), "cannot override a stage, as 2.2 could", "can again", (2, 3)
    OVERRIDES_BY_CACHE_KEY = (2, 2), "keys an override as it keys the cache", "hash only the source"
    OVERRIDES_IN_HOME = (3, 1), "looks only in ~/.triton/override", "take TRITON_OVERRIDE_DIR"
    WARPS_FROM_OPTIONS = (3, 2), "launches the option's warps, whatever the TTGIR says", "launch the TTGIR's"
    AMD_WARPS_FROM_OPTIONS = (3, 6), "launches the option's warps on AMD", "launch the TTGIR's"
    NO_IR_OVERRIDE = (3, 3), "has no option ir_override", "have it, for NVIDIA"
    # Conversions between layouts
    OPERAND_OWN_BUFFER = (3, 1), "converts to a dot operand in a buffer of its own", "use scratch"
    NO_REGISTER_MOVES = (3, 1), "reorders a thread's registers through shared memory", "move them"
    NO_SHUFFLES = (3, 2), "converts within a warp through shared memory", "shuffle"
    NO_SHUFFLES_OF_COPIES = (3, 4), "does not shuffle a layout with copies inside a warp", "do"
    UNSWIZZLED_SCRATCH = (3, 4), "converts one tile at a time", "swizzle the buffer, on NVIDIA"
    PADS_SCRATCH_ROWS = (3, 5), "pads each row of an unswizzled buffer by a vector", "do not"
    SCRATCH_KEEPS_NO_ROUNDS = (3, 5), "keeps one round in the buffer", "keep enough to fill an .x4"
    NO_SHUFFLES_BY_WARP = (3, 8), "cannot pick a shuffle's source lane by the warp's number", "can"
    # Layouts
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

    def __init__(self, last: Version, older: str, newer: str, first: Version = (0, 0)) -> None:
        self.first, self.last, self.older, self.newer = first, last, older, newer

    def holds(self, version: Version) -> bool:
        """Ask a range's `newest` whether it surely holds, and its `oldest` whether it may."""
        return self.first <= version <= self.last

    @property
    def gone_in(self) -> Version:
        return min(version for version in RELEASES if version > self.last)


def dotted(version: Version) -> str:
    return "{}.{}".format(*version)


def last_patch(version: Version) -> str:
    return f"{dotted(version)}.{RELEASES[version].patches if version in RELEASES else 0}"


_SAMPLE = 1 << 16
# What a text holds, and the first and last release that write it.
_IR_SIGNS: tuple[tuple[str, Version, Version], ...] = (
    (r"triton_gpu\.", OLDEST, (3, 2)),
    (r"[#\" ]ttg\.", (3, 3), OPEN_ENDED),
    (r"\n *+func (?:public )?@", OLDEST, (2, 0)),
    (r"tt\.func ", (2, 1), OPEN_ENDED),
    (r"!tt\.ptr<\w++, 1>", (2, 2), (2, 3)),
    (r"isVolatile = false", OLDEST, (2, 3)),
    (r"tt\.func public @\w{1,200}_0d?1\w*+\(%arg0: !tt\.ptr<\w++>", (2, 1), (2, 1)),
    (r"triton_gpu\.compute-capability", (2, 2), (3, 0)),
    (r"triton_gpu\.target", (3, 0), (3, 2)),
    (r"tt\.load [^:\n]{0,200}+: tensor<[\dx]++!tt\.ptr", (3, 0), OPEN_ENDED),
    (r'loc\("\w++"\(#loc', (3, 5), OPEN_ENDED),
    # A function's own location: its column shows whether columns count from 0 or from 1.
    (r'#loc = loc\("[^"\n]{1,1000}\.py":\d++:0\)', OLDEST, (3, 7)),
    (r'#loc = loc\("[^"\n]{1,1000}\.py":\d++:[1-9]', (3, 8), OPEN_ENDED),
    (r'"ttng\.two-ctas"', (3, 6), OPEN_ENDED),
)
_PTX_SIGNS: tuple[tuple[str, Version, Version], ...] = (
    (r"\.maxntid ", OLDEST, (3, 1)),
    (r"\.reqntid \d++, 1, 1", (3, 2), (3, 3)),
    (r"\.reqntid \d++\s", (3, 4), OPEN_ENDED),
    (r"\.entry \w{1,200}_0d?1d?\w*+\(", OLDEST, (2, 3)),
    (r"\.loc\s", (2, 1), OPEN_ENDED),
    (r":\d++ @\[ ", (3, 4), (3, 7)),
    (r" inlined_at \d", (3, 8), OPEN_ENDED),
)


class Release(NamedTuple):
    """The range of releases that may have written a kernel, both ends included."""

    oldest: Version = OLDEST
    newest: Version = OPEN_ENDED
    stated: bool = False

    def includes(self, version: Version) -> bool:
        return self.oldest <= version <= self.newest

    def overlaps(self, other: "Release") -> bool:
        return self.oldest <= other.newest and other.oldest <= self.newest

    def __str__(self) -> str:
        oldest, newest = dotted(self.oldest), dotted(self.newest)
        if self.newest == OPEN_ENDED:
            return "unknown" if self.oldest == OLDEST else f"{oldest} or later"
        return oldest if oldest == newest else f"{oldest} to {newest}"


def stated_release(version: str | None) -> Release | None:
    # 3.4.0+git1a2b3c
    match = re.match(r"(\d{1,3})\.(\d{1,3})", version or "")
    if not match:
        return None
    stated = (int(match[1]), int(match[2]))
    return Release(stated, stated, stated=True)


def release_of_metadata(metadata: Mapping[str, object]) -> Release | None:
    """2.2 and 2.3 write the same IR, but state their target in ways of their own."""
    target = metadata.get("target")
    if isinstance(target, dict) and "capability" in target:
        return Release((2, 2), (2, 2))
    return Release((2, 3), (2, 3)) if isinstance(target, list) else None


def tell_release(texts: Mapping[str, str]) -> Release:
    """`texts` is by stage. A sign that contradicts an earlier one is passed over: the text was edited."""
    ir = "\n".join(text[:_SAMPLE] + text[-_SAMPLE:] for stage, text in texts.items() if stage != "ptx")
    oldest, newest = OLDEST, OPEN_ENDED
    for text, signs in ((ir, _IR_SIGNS), (texts.get("ptx", "")[:_SAMPLE], _PTX_SIGNS)):
        for pattern, first, last in signs:
            if first <= newest and last >= oldest and re.search(pattern, text):
                oldest, newest = max(oldest, first), min(newest, last)
    return Release(oldest, newest)
