"""Which language a text is in, told from its content alone."""

import re
from collections import Counter
from typing import Literal, TypeAlias, cast

Language: TypeAlias = Literal["mlir", "llir", "ptx", "amdgcn", "sass"]
Stage: TypeAlias = Literal["source", "ttir", "glir", "ttgir", "llir", "ptx", "amdgcn", "sass"]
MLIR_STAGES: tuple[Stage, ...] = ("source", "ttir", "glir", "ttgir")

_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 1 << 18
LONGEST_SAMPLE = 2000  # how a line starts is enough, and one huge line must stay cheap

_DIALECTS = (
    "tt|ttg|ttng|ttig|tti|triton_gpu|triton_nvidia_gpu|triton_intel_gpu|gluon|tlx|nvws|nvgpu|nvg|amdgpu|amdg|"
    "arith|math|scf|cf|gpu|llvm|nvvm|rocdl|func|builtin|ub|memref|linalg|vector|proton"
)
_VALUE = r"%[\w$.#-]+(?::\d+)?"
_LLVM_OPCODES = (
    "f?add|f?sub|f?mul|[fsu]div|[fsu]rem|fneg|shl|[la]shr|and|or|xor|[if]cmp|phi|load|alloca|getelementptr|"
    "(?:tail )?call|(?:extract|insert)(?:element|value)|shufflevector|[sz]ext|trunc|fp(?:ext|trunc|to[su]i)|"
    "[su]itofp|ptrtoint|inttoptr|bitcast|addrspacecast|atomicrmw|cmpxchg|freeze"
)

# Lines found in one language only, matched at their first visible character
SIGNS: dict[Language, str] = {
    # %5 = tt.load %4     tt.return     #blocked = #ttg.blocked<     module {     func public @f(
    "mlir": rf'{_VALUE}(?:, ?{_VALUE}){{0,64}} += +(?:"?[a-z_]\w*\.[a-z_]|"\w+"\()'
    rf'|"?(?:{_DIALECTS})\.[a-z_][\w.]*(?:"\(| +(?:[%@"^{{]|loc\(|(?:public|private|internal|external) )'
    r"|(?<=return)\s*$|(?<=yield)\s*$|(?<=barrier)\s*$)"
    r"|#\w+ += +(?:#\w+\.|loc\(|affine_)|module +(?:attributes +|@\S+ +)?\{|func +(?:public +)?@",
    # define void @f(     %5 = fadd float %3, %4     !7 = !DILocation(
    "llir": rf"%[\w$.-]+ = (?:(?:{_LLVM_OPCODES}) |select (?:i1|<))|(?:define|declare) [^@\n]{{1,300}}@"
    r"|; ModuleID = |source_filename = \"|target (?:datalayout|triple) = \"|![\w.]+ = (?:distinct )?!"
    r"|attributes #\d+ = |br (?:i1|label) |ret void|(?:tail )?call void |store [^,\n]{1,200}, ptr ",
    # .visible .entry f(     .reg .b32 %r<9>;     @%p1 ld.global.b32 { %r1 }, [ %rd1 ];
    "ptx": r"\.version\s+\d+\.\d|\.address_size\s|(?:\.(?:visible|weak|extern)\s+)?\.(?:entry|func)\s"
    r"|\.(?:reg|param)\s+\.[a-z]|(?:\{\s*)?@!?%\w+\s+[a-z]|bar\.sync\s+\d"
    r"|[a-z]\w*(?:\.[\w:]+)+\s+[\[{]?\s*%[a-z]+\d[^;=\n]*;",
    # .amdgcn_target "amdgcn-amd-amdhsa--gfx942"     v_add_f32_e32 v0, v1, v2
    "amdgcn": r"\.amd(?:gcn|hsa|gpu)_|s_endpgm|s_waitcnt |s_barrier\s*$"
    r"|(?:[sv]|ds|global|buffer|flat|scratch)_[a-z0-9_]+\s+(?:[vsa][\d\[]|vcc|exec|off)",
    # /*0050*/ MOV R2, R4 ;     --:-:-:-:2 MOV R1, c[0x0][0x28];     Function:add
    "sass": r"/\*[0-9a-f]{4,}\*/\s+[@A-Z{.]|[-\w]{2}:[-\d]:[-\d]:[-Y]:\w\s|Function ?: ?[\w$]+\s*$"
    r"|\.headerflags\s|\.elftype\s|code for sm_\d|(?:@!?U?P\d +)?[A-Z][A-Z0-9_.]+ +\[?U?[RP]\d+[,.\]+]",
}
SURE = re.compile("|".join(f"(?P<{language}>{signs})" for language, signs in SIGNS.items()))
_PYTHON = re.compile(
    r"import [\w.]++(?: as \w++)?(?:,|$)|from [\w.]++ import |def \w++\(|@(?:triton|gluon)\."
)


def language_of(line: str) -> Language | None:
    """The language that one line gives away, if any. Most comments, labels and braces give none."""
    match = SURE.match(line.lstrip()[:LONGEST_SAMPLE])
    return cast(Language, match.lastgroup) if match else None


def detect_language(text: str) -> Language | None:
    """The language of most of the telling lines near the start. Python has none, whatever IR it quotes."""
    votes: Counter[Language] = Counter()
    for line in text[:_SAMPLE_CHARACTERS].removeprefix("\ufeff").split("\n"):
        if _PYTHON.match(line) and not votes:
            return None
        if language := language_of(line):
            votes[language] += 1
            if (votes[language] >= 12 and votes[language] == votes.total()) or votes.total() >= _SAMPLE_LINES:
                break
    return votes.most_common(1)[0][0] if votes else None
