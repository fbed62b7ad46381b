"""Spellings that changed between releases, rewritten to one form. The meaning must be the same.

The patterns see a tightened shape: no spaces beside punctuation, and HOLE for each value.
"""

import re

from app.diffing.normalizing.text import rewrites, rewritten
from parsers.mlir import kind_of
from parsers.mlir.enums import ENUMS, HINT_KEYWORDS
from parsers.mlir.ops import DIALECTS
from parsers.mlir.syntax import split_list

_ONES = r"\[1(?:,1)*+\]"
_GENERIC = re.compile(
    r"^\0=arith\.(cmpi|cmpf|select)\([\0,]++\)(?:<?\{predicate=(\d\d?):i64\}>?)?:\(([^()\0]*+)\)->[^\0]*+$"
)
_OP_NAME = re.compile(r'^((?:[\0,:\d]++=)?)("?)([\w.]++)\2')
# tt.load %p, %m {cache = 1 : i32, evict = 3 : i32, isVolatile = false} : tensor<8xf32, #blocked>
_OLD_ACCESS = re.compile(r"\{cache=(\d):i32,evict=(\d):i32(?:,isVolatile=(\w++))?\}")
_ACCESS_TYPE = re.compile(r"^((?:\0=)?tt\.(?:load|store) [^:]*+:(?:tensor<(?:\d++x)++)?)!tt\.ptr<(\w++)>")


def _access_attributes(match: re.Match[str]) -> str:
    hints = zip(HINT_KEYWORDS.items(), map(int, (match[1], match[2])), strict=True)
    words = [f" {new}={ENUMS[old].get(number, number)}" for (old, new), number in hints if number != 1]
    return "".join(words) + ("{isVolatile=true}" if match[3] == "true" else "")


def _policy_keywords(match: re.Match[str]) -> str:
    cache = f" cacheModifier={match['cache']}" * (match["cache"] != "none")
    evict = f" evictionPolicy={match['evict']}" * (match["evict"] != "evict_normal")
    return cache + evict + ("{" if match["end"] == "," else "")


def _atomic_keywords(match: re.Match[str]) -> str:
    names = ("atomic_rmw_op", "scope", "sem")
    kind, scope, order = (ENUMS[name].get(int(match[at])) for at, name in enumerate(names, 2))
    return f"tt.atomic_rmw {kind},{order},{scope},{match[1]}" if kind and scope and order else match[0]


_MLIR_TOKENS = rewrites(
    *((rf"\b{old}\.", f"{new}.") for old, new in DIALECTS.items()),
    (r"!tt\.memdesc\b", "!ttg.memdesc"),
    (r"#ttg\.mma\b", "#ttg.nvidia_mma"),
    (r"(!tt\.ptr<\w++),1>", r"\1>"),
    (rf",CTAsPerCGA={_ONES},CTASplitNum={_ONES},CTAOrder=\[[\d,]++\]", ""),
    (
        r"#ttg\.shared<\{(vec=[\w=,]*+\[[\d,]*+\])(?:,hasLeadingOffset=false)?\}>",
        r"#ttg.swizzled_shared<{\1}>",
    ),
    (r",?#ttg\.shared_memory\b", ""),  # the only memory space, before there were others
)
_MLIR_LINES = rewrites(
    (
        r'^(builtin\.module attributes\{)"ttg\.compute-capability"=(\d++):i32,(.*)\}\{$',
        r'\1\3,ttg.target="cuda:\2"}{',
    ),
    (r'"ttg\.num-ctas"=1:i32,|,"ttg\.threads-per-warp"=32:i32|,"ttng\.two-ctas"=false', ""),
    (r"attributes\{noinline=false\}", ""),
    (r",tt\.max_divisibility=\d++:i32", ""),
    (r"(tt\.get_(?:program_id|num_programs))\{axis=([012]):i32\}", lambda m: f"{m[1]} {'xyz'[int(m[2])]}"),
    (
        r"^(\0=[\w.]++ \0(?:#\d++)?(?:\{[^{}]*+\})?:)\(([^()]*+)\)->",
        r"\1\2->",
    ),  # a cast's type in parentheses
    (
        r"\{cachePolicy=#tt\.cache_policy<cache_modifier=(?P<cache>\w++),eviction_policy=(?P<evict>\w++)>"
        r"(?P<end>[,}])",
        _policy_keywords,
    ),
    (
        r"tt\.atomic_rmw\(([\0,#\d]++)\)<\{atomic_rmw_op=(\d\d?):i32,scope=(\d):i32,sem=(\d):i32\}>",
        _atomic_keywords,
    ),
    (r"(tt\.scan\(.*<\{axis=\d:i32),reverse=false", r"\1"),
    (r"\{allowTF32=true(?:,maxNumImpreciseAcc=0:i32)?\}", ",inputPrecision=tf32"),
    (r"\{allowTF32=false(?:,maxNumImpreciseAcc=0:i32)?\}", ""),
)
PTX_LINES = rewrites(
    # These move bits and do not look at them. Signed loads extend, so `.s32` stays.
    (r"^((?:@!?\0 )?(?:mov|ld|ldu|st|selp|shfl)\b[\w.:]*?\.)[uf](16|32|64)\b", r"\1b\2"),
    (r"\.param \.[uf](32|64)(?: \.ptr \.global \.align 1)?", r".param .b\1"),
    (r"^(\.(?:reqntid|maxntid) \d++),1,1", r"\1"),
    (r"\b0x([0-9A-Fa-f]{1,16})\b", lambda match: str(int(match[1], 16))),
    (r"\+0\]", "]"),
    (r"\{\0\}", " \0 "),
    (r"^\.version .*", ""),
)
LLVM_LINES = rewrites(
    (r"\bnocapture\b", "captures(none)"),
    (r"\bptx_kernel ", ""),
    (r"^(?:target datalayout|source_filename)=.*", ""),
)


def _generic_form(match: re.Match[str]) -> str:
    """Comparisons and selections were ops of Triton's own dialect, and printed in the generic form."""
    name, predicate, types = match[1], match[2], split_list(match[3])
    if name == "select" and len(types) == 3:
        shown = types[1] if types[0] == "i1" else f"{types[0]},{types[1]}"
        return f"\0=arith.select \0,\0,\0:{shown}" if match[0].count("\0") == 4 else match[0]
    names = ENUMS.get(f"arith.{name} predicate", {})
    if predicate and int(predicate) in names and types and match[0].count("\0") == 3:
        return f"\0=arith.{name} {names[int(predicate)]},\0,\0:{types[0]}"
    return match[0]


def respell_mlir_token(text: str) -> str:
    return rewritten(text, _MLIR_TOKENS)


def respell_mlir_line(shape: str) -> str:
    shape = _OP_NAME.sub(lambda match: match[1] + kind_of(match[3]), respell_mlir_token(shape))
    shape = _GENERIC.sub(_generic_form, shape)
    shape = _OLD_ACCESS.sub(_access_attributes, shape)
    # Up to 2.3 a load or store printed the type of its value, and since then that of its pointer.
    return rewritten(_ACCESS_TYPE.sub(r"\1\2", shape), _MLIR_LINES)
