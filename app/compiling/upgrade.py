"""Carries IR from an earlier release over to a later one's dialect, line for line.

Only what is known to keep its meaning is carried over. Any other op is refused by name.
"""

import re

from app.compiling.old_ops import UpgradeError, Upgrader
from app.compiling.texts import LineError, edit_module_attributes, outside_strings
from parsers.mlir import integer_of, parse_mlir
from parsers.release import Quirk, Version

# What only 2.x prints.
_FROM_2023 = re.compile(
    r"tt\.(?:(?:load|store) %[^\n{]*\{cache = \d|ptr<\w+, 1>|splat \S+ : \()|  func public @|\nfunc public @"
)
# Up to 3.8: tt.load %p cacheModifier = cg evictionPolicy = evict_last {isVolatile = true}
_HINT_KEYWORDS = (
    r"(?= cacheModifier = | evictionPolicy = )"
    r"(?: cacheModifier = (?P<cache>\w+))?(?: evictionPolicy = (?P<evict>\w+))?(?P<more> \{)?"
)
_OLD_ASSERT = re.compile(r'tt\.assert [^\n]*", \d+ :')
_OLD_PRINT = re.compile(r'tt\.print "(?![^\n]*isSigned)')
_CTA_FIELD = r",\s*(?P<field>CTAsPerCGA|CTASplitNum|CTAOrder)\s*=\s*\[\d+(?:,\s*\d+)*\](?=\s*[,}])"


def is_from_2023(mlir: str) -> bool:
    return _FROM_2023.search(mlir) is not None and "#ttg." not in mlir


def upgrade(mlir: str, release: Version) -> str:
    """The text as a toolchain of `release` reads it. Text that needs no change comes back as it is."""
    if Quirk.TRITON_2_SYNTAX.holds(release):
        return _with_mma_versions(mlir)
    old = is_from_2023(mlir)
    renamed = not Quirk.LONG_DIALECT_NAMES.holds(release) and re.search(r"(?<![\w/])triton_gpu\.", mlir)
    reports = not Quirk.OLD_ASSERT_AND_PRINT.holds(release) and (
        _OLD_ASSERT.search(mlir) or _OLD_PRINT.search(mlir)
    )
    if old or renamed or reports:
        mlir = _respell(Upgrader(parse_mlir(mlir), release, old, mlir.split("\n")).rewrite_ops(), release)
    if not Quirk.CACHE_HINT_KEYWORDS.holds(release) and (
        "cacheModifier = " in mlir or "evictionPolicy = " in mlir
    ):
        mlir = "\n".join(map(_with_cache_policy, mlir.split("\n")))
    return mlir


def _with_cache_policy(line: str) -> str:
    def policy(hints: re.Match[str]) -> str:
        cache, evict = hints["cache"] or "none", hints["evict"] or "evict_normal"
        attribute = f"#tt.cache_policy<cache_modifier = {cache}, eviction_policy = {evict}>"
        return f" {{cachePolicy = {attribute}{', ' if hints['more'] else '}'}"

    is_access = re.search(r"\b(?:tt\.load|tt\.store|ttg\.async_copy_global_to_local) %", line)
    return outside_strings(line, _HINT_KEYWORDS, policy) if is_access else line


def _with_mma_versions(mlir: str) -> str:
    """Builds from before 2.0.0 wrote one `version`."""
    if found := re.search(r"(#triton_gpu\.mma<\{\s*)version\s*=\s*([12])\b", mlir):
        # For Volta the minor version has a bit each for: A is row-major, B is, A moves 4 at a time, B does.
        shared = re.findall(r"#triton_gpu\.shared<\{([^}]*)\}", mlir)
        if found[2] == "1" and not all("vec = 4," in each and "order = [1, 0]" in each for each in shared):
            line = mlir.count("\n", 0, found.start()) + 1
            reason = "it is only known for row-major operands with vec = 4, and a guess could compute wrongly"
            raise UpgradeError("The mma layout", line, reason)
        mlir = re.sub(r"(mma<\{\s*)version\s*=\s*1\b", r"\1versionMajor = 1, versionMinor = 15", mlir)
        mlir = re.sub(r"(mma<\{\s*)version\s*=\s*2\b", r"\1versionMajor = 2, versionMinor = 0", mlir)
    return mlir


def _respell(mlir: str, release: Version) -> str:
    """The changes of spelling, which are the same in every op, type and alias."""
    mlir = outside_strings(mlir, _CTA_FIELD, lambda _: "")
    mlir = outside_strings(mlir, r"(?P<pointer>!tt\.ptr<\w+), 1>", lambda match: match["pointer"] + ">")
    mlir = outside_strings(mlir, r"#triton_gpu\.mma<", lambda _: "#triton_gpu.nvidia_mma<")
    prefix = "triton_gpu." if Quirk.LONG_DIALECT_NAMES.holds(release) else "ttg."
    mlir = outside_strings(mlir, r"\btriton_gpu\.", lambda _: prefix)

    def respell_attributes(written: dict[str, str]) -> dict[str, str]:
        renamed = {name.replace("triton_gpu.", prefix): value for name, value in written.items()}
        if capability := renamed.pop(f"{prefix}compute-capability", None):
            number = integer_of(capability)
            if number is None:
                line = mlir.count("\n", 0, mlir.find("compute-capability")) + 1
                raise LineError(f"The compute capability on line {line} is not a number.", line)
            renamed[f"{prefix}target"] = f'"cuda:{number}"'
        if f"{prefix}num-warps" in renamed:
            renamed.setdefault(f"{prefix}num-ctas", "1 : i32")
            renamed.setdefault(f"{prefix}threads-per-warp", "32 : i32")
        return renamed

    return edit_module_attributes(mlir, respell_attributes)
