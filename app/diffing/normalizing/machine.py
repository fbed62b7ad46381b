"""SASS and AMDGCN: which registers each operand covers, and which of them an instruction writes."""

import re
from collections.abc import Callable, Iterator, Sequence

from app.diffing.code import HOLE, Code, per_distinct
from app.diffing.normalizing.registers import Ending, MachineLine, Role, Use, number_registers
from app.diffing.normalizing.text import ENTRY, shielded, tightened, unseen_pattern
from app.diffing.options import DiffOptions
from parsers.amdgcn import Amdgcn
from parsers.documents import Listing
from parsers.sass import Sass

_SASS_SYMBOL = re.compile(r"(\b(?:U?[RP]\d{1,3}|LBB\d++)\b|\.L_x_\d++)")
# The address, the encoding, Triton's scheduling codes, or the hint to keep an operand at hand.
_SASS_MARGIN = r"/\*[ 0-9a-fx]{1,24}\*/|^[-\w]{1,6}:[-\w:]{7,16}+|\.reuse\b"
_SASS_JUMPS = ("BRA", "BRX", "JMP", "JMX", "CALL", "RET", "BSYNC", "BREAK", "WARPSYNC")
_SASS_WIDE = re.compile(r"\.(64|128|256)\b|^(?:LD|ST)SM.*\.([24])$")
# Instructions whose operands cover more registers than the opcode says in so many words.
_SASS_UNCLEAR = re.compile(
    r"MMA|^UT|^UBLK|^(?:LD|ST)TM|^D(?:ADD|MUL|FMA|SETP|MNMX)|^(?!U?SHF).*\.[FSU]64|^RET|^R2P|^P2R"
    r"|^F(?:ADD|MUL|FMA)2|^LEPC"
)
# The registers of D, A, B and C, for the common shapes.
_SASS_FRAGMENTS = {
    **dict.fromkeys(
        ("HMMA.16816.F32", "HMMA.16816.F32.BF16", "HMMA.1688.F32.TF32", "IMMA.16832.S8.S8.SAT"), (4, 4, 2, 4)
    ),
    **dict.fromkeys(("HMMA.1688.F32", "HMMA.1688.F32.BF16"), (4, 2, 1, 4)),
    "HMMA.16816.F16": (2, 4, 2, 2),
}
_SASS_CARRIES = ("IADD3", "UIADD3", "LEA", "ULEA", "IMAD", "UIMAD")
_SASS_ACCUMULATOR = re.compile(r"GMMA\.64x(\d{1,3})x|^(?:LD|ST)TM.*\.x(\d{1,3})\b")

_AMD_SYMBOL = re.compile(r"(\b[vsa](?:\d{1,4}\b|\[\d{1,4}:\d{1,4}\])|\.LBB[\d_]++)")
_AMD_MASK = re.compile(r"\s*+(?:\w++\s++exec(?:_lo|_hi)?\s*+,|s_\w+exec_b|v_cmpx)")
# These keep a part of their destination, or write it only sometimes.
_AMD_PARTIAL = re.compile(
    r"mac|_dpp|_sdwa|_d16|lane|_dot|mix|cmov|addk|mulk|swap|atomic|_cvt_(?:scale|pk|sr)|_lds|_bitset"
)
_AMD_DEBUG = re.compile(r"\s*+(?:\.cfi_|\.L(?:tmp|func_|line_table|info_|debug_|cu_)|\.(?:size|set)\s)")
_LOCATION = re.compile(r"\s*+(?:\.loc\s|\.file\s|//## File)")
_ENDINGS: tuple[tuple[tuple[str, ...], Ending], ...] = (
    (("BRA", "BRX", "JMP", "JMX", "s_branch", "s_cbranch", "s_setpc", "s_set_pc"), "branch"),
    (("CALL", "s_swappc", "s_swap_pc", "s_call"), "call"),
    (("RET",), "return"),
)
_NAME = re.compile(r"[\w$.]++")
_MAX_SPAN = 256

Reader = Callable[[int, Sequence[str]], Iterator[list[Use]]]


def normalize_sass(sass: Sass, options: DiffOptions) -> Code:
    lines = _visible_lines(sass, options, "//(?!## File)", lambda number, _: number in sass.noise_lines)
    if options.ignores("comments"):
        lines = [re.sub(_SASS_MARGIN, "", line) for line in lines]
    if options.ignores("debug"):
        _drop_padding(sass, lines)
    code = _machine_code(sass, lines, _SASS_SYMBOL, lambda at, pieces: _sass_uses(sass, at, pieces), options)
    code.unseen = unseen_pattern(options, comments=f"{_SASS_MARGIN}|//.*")
    return code


def normalize_amdgcn(amdgcn: Amdgcn, options: DiffOptions) -> Code:
    def is_debug(number: int, line: str) -> bool:
        return bool(_AMD_DEBUG.match(line)) or (number in amdgcn.noise_lines and ".p2align" not in line)

    lines = _visible_lines(amdgcn, options, ";", is_debug)
    code = _machine_code(
        amdgcn, lines, _AMD_SYMBOL, lambda at, pieces: _amd_uses(amdgcn, at, pieces), options
    )
    code.unseen = unseen_pattern(options, comments=";.*")
    return code


def _visible_lines(
    listing: Listing, options: DiffOptions, comment_start: str, is_debug: Callable[[int, str], bool]
) -> list[str]:
    def is_hidden(number: int, line: str) -> bool:
        if _LOCATION.match(line):
            return options.ignores("locations")
        return options.ignores("debug") and is_debug(number, line)

    lines = shielded(listing.text, comment_start, options).split("\n")
    return ["" if not listing.op_at(n) and is_hidden(n, line) else line for n, line in enumerate(lines, 1)]


def _drop_padding(sass: Sass, lines: list[str]) -> None:
    for function in sass.functions:
        for number in range(function.end_line, function.line, -1):
            if sass.op_at(number) not in (None, "NOP"):
                break
            lines[number - 1] = ""


def _machine_code(
    listing: Listing, lines: Sequence[str], symbol: re.Pattern[str], read: Reader, options: DiffOptions
) -> Code:
    holed, machine_lines = [], []
    label_lines = {line for line in listing.labels.values() if not listing.op_at(line) and lines[line - 1]}
    entry = re.compile(rf"(?<![^\W\dL_])(?<!\d){re.escape(listing.entry_name or ENTRY)}(?!\w)")
    for number, line in enumerate(lines, 1):
        opcode = listing.op_at(number)
        if options.ignores("labels") and line and (not opcode or "`" in line or "@rel" in line):
            line = entry.sub(ENTRY, line)
        pieces = symbol.split(line)
        covered = list(read(number, pieces)) if len(pieces) > 1 else []
        pieces[1::2] = [HOLE * len(uses) for uses in covered]
        holed.append("".join(pieces))
        ending, target = _ending(listing, number, opcode) if opcode else (None, None)
        ending = "label" if number in label_lines and not ending else ending
        if covered or ending:
            machine_lines.append(
                MachineLine(number, [use for uses in covered for use in uses], ending, target)
            )
    symbols = number_registers(machine_lines)
    if options.strict & {"values", "labels"}:
        symbols.pin(lambda name: not options.ignores("labels" if name[0] in ".L" else "values"))
    return Code.of(listing.lines, per_distinct(tightened, holed), symbols)


def _ending(listing: Listing, line: int, opcode: str) -> tuple[Ending | None, int | None]:
    text = listing.lines[line - 1].partition(";")[0]
    if opcode in ("EXIT", "s_endpgm"):
        return (None if "@" in text or _SASS_SYMBOL.search(text) else "stop"), None
    if _AMD_MASK.match(text):
        return "mask", None
    ending = next((ending for starts, ending in _ENDINGS if opcode.startswith(starts)), None)
    if ending is None and not opcode.startswith("WARPSYNC"):
        return None, None
    is_indirect = opcode.startswith(("BRX", "JMX"))
    target = None if is_indirect else next(filter(None, map(listing.labels.get, _NAME.findall(text))), None)
    if opcode in ("BRA", "s_branch") and target and "@" not in text and "," not in text:
        return "jump", target
    return ending or ("branch" if target else None), target


def _is_label(token: str) -> bool:
    return token[0] in ".L"


def _sass_uses(sass: Sass, line: int, pieces: Sequence[str]) -> Iterator[list[Use]]:
    opcode = sass.op_at(line) or ""
    is_predicated = "@" in pieces[0]
    operand = 0
    for index in range(1, len(pieces), 2):
        before, token, after = pieces[index - 1 : index + 2]
        operand += before.count(",")
        if _is_label(token):
            yield [Use(token, token, "label")]
            continue
        in_address = before.endswith(("[", "+")) or after.startswith("]")
        width, is_exact = (
            _sass_width(opcode, operand, before, after, in_address) if "R" in token else (1, True)
        )
        is_guard = is_predicated and index == 1
        is_result = not in_address and not is_guard and _is_sass_result(opcode, operand, token)
        may_be_result = token.lstrip("U")[0] == "P" and operand in (1, 2)  # a carry, or a second outcome
        role: Role = (
            ("update" if may_be_result else "read")
            if not is_result
            else "write"
            if is_exact and not is_predicated
            else "update"
        )
        file, first = token.rstrip("0123456789"), int(token.lstrip("UPR"))
        yield [Use(token, f"{file}{first + offset}", role) for offset in range(width)]


def _is_sass_result(opcode: str, operand: int, token: str) -> bool:
    """A result that is taken for a read only makes the diff stricter."""
    if operand in (1, 2) and "P" in token:
        return opcode.startswith(_SASS_CARRIES)
    if operand == 1:
        return opcode.startswith("SHFL")
    return operand == 0 and not opcode.startswith((*_SASS_JUMPS, "BAR", "NANOSLEEP"))


def _sass_width(opcode: str, operand: int, before: str, after: str, in_address: bool) -> tuple[int, bool]:
    """How many registers an operand covers, and whether that is exact or an upper bound."""
    if opcode in _SASS_FRAGMENTS and operand < 4:
        return _SASS_FRAGMENTS[opcode][operand], True
    if _SASS_UNCLEAR.search(opcode):
        tile = _SASS_ACCUMULATOR.search(opcode)
        most = (
            4 * int(tile[2])
            if tile and tile[2]
            else int(tile[1]) // 2
            if tile
            else 8
            if opcode[0] == "U"
            else 4
        )
        return max(4, min(most, _MAX_SPAN)) if "MMA" in opcode or "T" in opcode[:4] else 2, False
    if in_address:
        # Before sm_80 a global address has no suffix to say that it is a pair, and a uniform base never has.
        is_global = ".E" in opcode and not after.startswith(".U32") and not (operand == 0 and "STS" in opcode)
        return (2 if after.startswith(".64") or before.endswith("desc[") or is_global else 1), True
    if wide := _SASS_WIDE.search(opcode):
        return int(wide[2]) if wide[2] else int(wide[1]) // 32, True
    is_pair = (".WIDE" in opcode and (operand == 0 or operand >= 3)) or opcode == "CS2R"
    is_pair |= "IMAD.HI" in opcode and operand >= 3
    return (2 if is_pair else 1), True


def _amd_uses(amdgcn: Amdgcn, line: int, pieces: Sequence[str]) -> Iterator[list[Use]]:
    instruction = next(iter(amdgcn.instructions_at(line)), None)
    first_role: Role = "read"
    if instruction and instruction.results and "," not in pieces[0]:
        first_role = "update" if _AMD_PARTIAL.search(instruction.opcode) else "write"
    for index in range(1, len(pieces), 2):
        token = pieces[index]
        if _is_label(token):
            yield [Use(token, token, "label")]
            continue
        first, _, last = token[1:].strip("[]").partition(":")
        role = first_role if index == 1 else "read"
        numbers = range(int(first), int(last or first) + 1)[:_MAX_SPAN] or [int(first)]
        yield [Use(token, f"{token[0]}{number}", role) for number in numbers]
