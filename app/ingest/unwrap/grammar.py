"""What a line of each language looks like: just enough to tell compiler output from the text around it."""

import re
from dataclasses import dataclass

from parsers.detect import LONGEST_SAMPLE, SIGNS, SURE, Language

_LABEL = r"[\w$.-]+:\s*(?:$|//|;)"
_COMMENT = r"//|/\*"


@dataclass(frozen=True)
class Grammar:
    """Each pattern is matched at a line's first visible character."""

    title: str
    possible: re.Pattern[str]  # belongs to this language, once it is known to be this language
    lead_in: re.Pattern[str]  # may stand above the first sure line
    opener: re.Pattern[str]  # comes once in a document, near its top
    function: re.Pattern[str]  # shows that the text is more than a fragment


def _grammar(title: str, **patterns: str) -> Grammar:
    return Grammar(title, **{name: re.compile(pattern) for name, pattern in patterns.items()})


GRAMMARS: dict[Language, Grammar] = {
    "mlir": _grammar(
        "MLIR",
        possible=rf'[%^}}]|[#!][\w.]+ +=|"?[a-z_]\w*\.[a-z_][\w.]*(?:["( ]|$)|"\w+"\(|{_COMMENT}'
        r"|(?:return|default|case \d+)\b *(?:$|[%{]|loc)|partition\d+\(|(?:else|do) \{",
        lead_in=r"//(?! *-+ *//| *-+$)",
        opener=r'module\b|"builtin\.module"',
        function=r'"?(?:\w+\.)?func\b',
    ),
    "llir": _grammar(
        "LLVM IR",
        possible=rf"[%@$!][^ ]+ = |[;}}\]]|{_LABEL}|#dbg_|i\d+ -?\d+, label"
        r"|(?:store|br|ret|call|tail|musttail|notail|switch|fence|unreachable)\b",
        lead_in=rf";|{_LABEL}",
        opener=r"; ModuleID = ",
        function=r"define ",
    ),
    "ptx": _grammar(
        "PTX",
        possible=rf"\.[a-z]|[{{}}();@%]|\$\w+:|{_LABEL}|{_COMMENT}|[a-z][\w.:]*(?:\s[^;]*)?;"
        r"|call(?:\.uni)?(?:$|\s+[(\w$]+(?:[,)]|$))|[\w$]+,\s*$|param\d+\s*$",
        lead_in=r"//(?! *-+ *//)|\.(?:loc|target|file)\s|\$\w+:|\{\s*$|ret;",
        opener=r"\.version\s",
        function=r"(?:\.\w+\s+)?\.entry\s",
    ),
    "amdgcn": _grammar(
        "AMDGCN",
        possible=rf"\.[a-zA-Z]|;|{_LABEL}|{_COMMENT}|(?:[sv]|ds|global|buffer|flat|scratch|image)_\w+",
        lead_in=rf";|\.[a-z]\w+(?:\s|$)|{_LABEL}",
        opener=r"\.amdgcn_target\s",
        function=r"\.amdhsa_kernel\s|\.globl\s",
    ),
    "sass": _grammar(
        "SASS",
        possible=rf"\.[a-zA-Z.]|{_LABEL}|{_COMMENT}|(?:@!?U?P\w +)?[A-Z][A-Z0-9_.]+(?: [^;]*)?;|EXIT|BRA ",
        lead_in=rf"//(?! *-+ *//)|\.target\s|{_LABEL}",
        opener=r"Function ?:",
        function=r"Function ?:|\.text\.",
    ),
}

SURE_IN_LINE = re.compile(rf"(?<![\w.%#!@$\"(<,/])(?:{SURE.pattern})|(?<=\d)(?:{SIGNS['mlir']})")
# ...     [...]     <snip>     // ...     ... 120 lines omitted ...     [output truncated]
ELISION = re.compile(
    r"(?://|;|#)?\s{0,4}(?:[\[(<]?(?:\.{3,6}|…|⋮)[\])>]?(?:\s[^%;]{0,80})?$"
    r"|[\[(<.-][^%;]{0,60}\b(?:snip(?:ped)?|truncated|omitted|elided|skipped|more lines)\b[^%;]{0,60}$)",
    re.IGNORECASE,
)
# [rank1]: ...     2025-03-12 09:15 ...     INFO ...     W0312 09:15:02 ...     (Worker pid=3) ...
LOG_LINE = (
    r"\[\w[^\]\n]{0,80}\]|\(\w[^)\n]{0,60}pid=|\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d"
    r"|[IWEV]\d{4} |INFO|WARN|DEBUG|ERROR|(?:[\w ]{1,40}: {1,3})?\d{1,3}%\|"
)
# .triton/dump/1a2b/add.ttgir     ==> add.ptx <==     $ cat add.ptx     ### `add.ttir`
PATH_LINE = re.compile(
    r"(?:==> |#+ |File: |\S{0,80}[$%>] cat |cat )?[`*]{0,3}"
    r"((?:(?:[A-Za-z]:\\|~?/)[^\n:*\"<>|]{0,500}|[^\s*`\"<>|]{1,500})"
    r"\.(?:source|ttir|glir|ttgir|llir|ptx|amdgcn|sass|mlir|ll)(?:\.txt)?)[`*:]{0,4}(?: <==)?$",
    re.IGNORECASE,
)


def could_be_code(line: str) -> bool:
    code = line.lstrip()[:LONGEST_SAMPLE]
    return bool(SURE.match(code)) or any(grammar.possible.match(code) for grammar in GRAMMARS.values())


_STRING_OR_COMMENT = re.compile(r'"[^"]*"?|//.*')
_STRING_OR_REMARK = re.compile(r'"[^"]*"?|;.*')


def bare(line: str, language: Language = "mlir") -> str:
    """The line without its strings and comments, whose brackets do not count."""
    if language == "llir":
        return _STRING_OR_REMARK.sub("", line)
    return _STRING_OR_COMMENT.sub("", line) if '"' in line or "//" in line else line


def is_unfinished(line: str) -> bool:
    """Whether a line stops inside brackets, inside a string or after an operator."""
    code = bare(line).rstrip()
    if code.endswith("{"):
        return code.endswith(("<{", "= {"))
    opened = sum(map(code.count, "([<")) + code.count("->")
    return opened > sum(map(code.count, ")]>")) or code.endswith((",", "=", "->", " :", "*", " to"))
