"""What one PTX instruction does to the bits that it is given: moves them, or takes them as a type."""

import re

from app.launches.ptx.dataflow import DataFlow, Edge, name_of, operand
from app.launches.ptx.shared import reads_shared, writes_shared
from parsers.documents import Instruction
from parsers.dtypes import PTX_DTYPES, DType

WHOLE = 64  # bits: nothing was cut up

_TYPE_NAME = re.compile(r"(?:[bsuf]|[bt]f)\d+(?:x2)?|u?e\dm\d(?:x2)?")
_ATOMIC_EXTREME = re.compile(r"(?:atom|red)\..*\.(?:min|max)\.([su])")
_PLAIN_BITS = re.compile(r"[bsu]\d+")
_FLOAT_LITERALS: dict[str, DType] = {"0f": "float32", "0d": "float64"}
# A tcgen05.mma has its types in its instruction descriptor, numbered within each kind.
_MULTIPLICANDS: dict[str, tuple[DType | None, ...]] = {
    "f16": ("float16", "bfloat16"),
    "tf32": (None, None, "float32"),
    "i8": ("int8", "int8"),
    **dict.fromkeys(("f8f6f4", "mxf8f6f4"), ("float8_e4m3fn", "float8_e5m2")),
}
_ACCUMULATORS: tuple[DType | None, ...] = ("float16", "float32", "int32", None)
_SIGN_MASKS = {0x8000, 0x7FFF, 0x80008000, 0x7FFF7FFF, 1 << 31, (1 << 31) - 1, 1 << 63, (1 << 63) - 1}
_UNTYPED = ("ld", "st", "cp", "call", "tcgen05", "ldmatrix", "stmatrix", "mbarrier", "tensormap")


def type_names(instruction: Instruction) -> list[str]:
    return [part for part in instruction.opcode.split(".")[1:] if _TYPE_NAME.fullmatch(part)]


def bits_of(type_name: str) -> int:
    return int(type_name[1:]) if type_name[1:].isdecimal() and len(type_name) < 4 else WHOLE


def word_bits(instruction: Instruction) -> int:
    return bits_of((type_names(instruction) or [""])[-1])


def _unsigned(flow: DataFlow, instruction: Instruction, position: int) -> int | None:
    value = flow.constant(instruction, position)
    return None if value is None else value % (1 << word_bits(instruction))


def _piece_at(*boundaries: int) -> int | None:
    """The widest piece that these cuts leave whole. None if they cut through a byte."""
    return next((bits for bits in (WHOLE, 32, 16, 8) if not any(at % bits for at in boundaries)), None)


def _masked(flow: DataFlow, instruction: Instruction) -> int | None:
    mask = _unsigned(flow, instruction, 2)
    if mask in _SIGN_MASKS:  # abs, negation and copysign
        return WHOLE
    if mask is None:  # packing, and swapping by xor
        return None if name_of(instruction) == "and" else WHOLE
    changes = (at for at in range(1, word_bits(instruction)) if (mask >> at ^ mask >> at - 1) & 1)
    return _piece_at(*changes) if name_of(instruction) == "and" else None


def piece_moved(flow: DataFlow, instruction: Instruction) -> int | None:
    """If it only moves or repacks bits, the width of the pieces that it keeps whole."""
    name, types = name_of(instruction), type_names(instruction)
    if name in ("shfl", "movmatrix") or reads_shared(instruction) or writes_shared(instruction):
        return WHOLE
    if not types or not all(_PLAIN_BITS.fullmatch(each) for each in types):
        return None
    if name in ("mov", "selp"):
        parts = max(text.count(",") for text in instruction.operands or ("",)) + 1
        return WHOLE if parts == 1 else word_bits(instruction) // parts
    if name in ("and", "or", "xor"):
        return _masked(flow, instruction)
    if name == "cvt":
        extends_sign = types[-1][0] == "s" and bits_of(types[0]) > bits_of(types[-1])
        return None if extends_sign else min(map(bits_of, types))
    if name == "prmt":
        selector = flow.constant(instruction, 3)
        if selector is None:
            return 16 if _selects_halves(flow, instruction) else 8
        return 16 if _keeps_halves(selector) else 8
    if name in ("shl", "shr", "bfe", "bfi"):
        first = 3 if name == "bfi" else 2
        cuts = [flow.constant(instruction, at) for at in range(first, len(instruction.operands))]
        return None if None in cuts else _piece_at(*filter(None, cuts))
    return None


def _keeps_halves(selector: int) -> bool:
    return {selector & 0xFF, selector >> 8 & 0xFF} <= {0x10, 0x32, 0x54, 0x76}


def _selects_halves(flow: DataFlow, permute: Instruction) -> bool:
    """A shuffle between layouts picks its selector by lane."""
    choices = [edge.source for edge in flow.into(permute, 3)]
    selectors = [flow.constant(each, at) for each in choices for at in (1, 2)]
    return bool(selectors) and all(each is not None and _keeps_halves(each) for each in selectors)


def carries_data(edge: Edge) -> bool:
    """Whether the reader takes the value itself, and not an address, a lane or a condition."""
    reader, name = edge.reader, name_of(edge.reader)
    if writes_shared(edge.source):
        return True
    if operand(reader, edge.position).startswith("[") or name_of(edge.source) == "setp":
        return False
    last = {"shfl": 1, "selp": 2, "prmt": 2, "cp": 0}.get(name)
    return last is None or edge.position <= last


def _descriptor(flow: DataFlow, mma: Instruction) -> tuple[str, int | None]:
    kind = re.search(r"kind::(\w+)", mma.opcode)
    return kind[1] if kind else "", flow.constant(mma, 4 if ".sp" in mma.opcode else 3)


def type_read(flow: DataFlow, edge: Edge) -> DType | None:
    reader, name, types = edge.reader, name_of(edge.reader), type_names(edge.reader)
    if reader.opcode.startswith("tcgen05.mma") and edge.position in (1, 2):
        kind, descriptor = _descriptor(flow, reader)
        numbered = dict(enumerate(_MULTIPLICANDS.get(kind, ())))
        return None if descriptor is None else numbered.get(descriptor >> 4 + 3 * edge.position & 7)
    if name in ("mma", "wgmma"):
        return PTX_DTYPES.get(types[edge.position]) if edge.position < min(len(types), 4) else None
    if not types or name in _UNTYPED:
        return None
    if name in ("atom", "red"):
        return atomic_type(flow, reader)
    if len(types) == 2 and name not in ("cvt", "set"):  # sub.f32.f16 widens just its first operands
        return PTX_DTYPES.get(types[edge.position < len(reader.operands) - 1])
    return PTX_DTYPES.get(types[-1])


def atomic_type(flow: DataFlow, atomic: Instruction) -> DType | None:
    """A float's maximum is a signed maximum if it is positive, and else an unsigned minimum."""
    types = type_names(atomic)
    if not types or re.search(r"\.(cas|exch)\.", atomic.opcode):
        return None
    addresses = [edge.source for edge in flow.into(atomic) if not carries_data(edge)]
    beside = (edge.reader.opcode for each in addresses for edge in flow.out_of(each))
    extremes = {found[1] for each in beside if (found := _ATOMIC_EXTREME.match(each))}
    return PTX_DTYPES.get(f"f{types[-1][1:]}" if extremes == {"s", "u"} else types[-1])


def type_written(flow: DataFlow, instruction: Instruction) -> DType | None:
    name, types = name_of(instruction), type_names(instruction)
    if instruction.opcode.startswith("tcgen05.ld"):
        found = {_accumulator(flow, each) for each in flow.instructions if "tcgen05.mma" in each.opcode}
        return found.pop() if len(found) == 1 else None
    if not types or name in _UNTYPED or name == "atom":
        return None
    if ".wide" in instruction.opcode:
        return "int64" if word_bits(instruction) == 32 else "int32"
    return PTX_DTYPES.get(types[0])


def _accumulator(flow: DataFlow, mma: Instruction) -> DType | None:
    kind, descriptor = _descriptor(flow, mma)
    if kind.startswith("mx"):
        return "float32"
    return None if descriptor is None else _ACCUMULATORS[descriptor >> 4 & 3]


def type_of_literals(instruction: Instruction) -> DType | None:
    """What a move says of its value by the way that it spells a constant, or by reading an index."""
    for text in instruction.operands[1:]:
        if text.startswith(("%tid", "%ctaid", "%nctaid")):
            return "int32"
        if text[:2] in _FLOAT_LITERALS and text[2:].strip("0"):
            return _FLOAT_LITERALS[text[:2]]
    return None


def tests_for_zero(flow: DataFlow, instruction: Instruction) -> bool:
    """The top byte of a word is tested by comparing the whole word with a power of 256."""
    if name_of(instruction) != "setp" or (bound := flow.constant(instruction, 2)) is None:
        return False
    if instruction.opcode.startswith(("setp.eq", "setp.ne")):
        return bound == 0
    return ".u" in instruction.opcode and bound in (0xFF, 0x100, 0xFFFFFF, 0x1000000)


def makes_flag(flow: DataFlow, instruction: Instruction) -> bool:
    choices = {flow.constant(instruction, at) for at in (1, 2)} if name_of(instruction) == "selp" else set()
    return choices in ({0, 1}, {0, -1}, {0, 1 << 8}, {0, 1 << 16}, {0, 1 << 24})
