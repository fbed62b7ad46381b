"""How a PTX entry uses each of its parameters."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from app.launches.ptx.dataflow import DataFlow, Edge, literal, name_of, opcode_of, operand
from app.launches.ptx.element_types import Clue, Evidence, loads_global
from app.launches.ptx.operand_types import atomic_type, carries_data, word_bits
from app.launches.ptx.shared import reads_shared, shared_edges, writes_shared
from parsers.documents import Instruction, Parameter
from parsers.dtypes import PTX_DTYPES, DType, item_bytes
from parsers.opcodes import Direction
from parsers.ptx import Ptx

_OFFSETTING = ("mov", "add", "sub", "selp", "cvta")
_TENSOR_MAP_TYPES: dict[int | None, DType] = {6: "float16", 7: "float32", 9: "float64", 10: "bfloat16"}


@dataclass
class ParameterUse:
    parameter: Parameter
    is_read: bool = False
    is_scratch: bool = False
    dtype: DType | None = None
    why: str = ""  # what shows a buffer's type, or why nothing does
    widest: int = 8  # an element has at most this many bytes
    copies: set[int] = field(default_factory=set)  # the parameters whose elements are stored here as they are
    accesses: dict[Instruction, Direction] = field(default_factory=dict)
    holds_indices: bool = False
    index_bound: int | None = None

    @property
    def is_pointer(self) -> bool:
        return self.parameter.is_pointer or bool(self.accesses)


def parameter_uses(ptx: Ptx) -> list[ParameterUse]:
    if ptx.entry is None:
        return []
    lines = range(ptx.entry.line, ptx.entry.end_line + 1)
    flow = DataFlow([each for each in ptx.flow.running_order if each.line in lines])
    reads: defaultdict[str, list[Instruction]] = defaultdict(list)
    for instruction in flow.instructions:
        if instruction.opcode.startswith(("ld.param", "mov")) and instruction.operands:
            reads[re.split(r"[\s+\]]", instruction.operands[-1].lstrip("[ "))[0]].append(instruction)
    for edge in list(shared_edges(flow, ptx.entry.threads)):
        flow.connect(edge)
    marks_pointers = any(parameter.is_pointer for parameter in ptx.entry.parameters)
    uses = [ParameterUse(each, is_read=bool(reads[each.name])) for each in ptx.entry.parameters]
    copied = []
    for use in uses:
        evidence, start = Evidence(flow), reads[use.parameter.name]
        if use.parameter.is_pointer or (use.parameter.size == 8 and not marks_pointers):
            _follow_pointer(use, evidence, start)
            _follow_indices(use, flow, checks="__assertfail" in ptx.text)
        if not use.is_pointer:
            use.dtype = _scalar_type(use.parameter, flow, start)
        copied.append({} if evidence.clues else evidence.copied_from)
    for use, loads in zip(uses, copied, strict=True):
        _find_copies(use, loads, uses)
    return uses


def _scalar_type(parameter: Parameter, flow: DataFlow, start: list[Instruction]) -> DType | None:
    if parameter.type.startswith("b"):
        evidence = Evidence(flow)
        evidence.add_readers(start)
        if len(floats := evidence.floats(parameter.size or 8)) == 1:
            return next(iter(floats))
    return PTX_DTYPES.get(parameter.type)


def _access_kind(edge: Edge) -> Direction | None:
    """If the edge gives the address of an access to global memory."""
    opcode = opcode_of(edge.reader)
    is_global = not opcode.is_async_copy or edge.position == 1
    return opcode.direction if is_global and operand(edge.reader, edge.position).startswith("[") else None


def _offsets(edge: Edge) -> bool:
    name = name_of(edge.reader)
    if name == "shfl" or writes_shared(edge.reader) or reads_shared(edge.reader):  # a change of layout
        return carries_data(edge)
    return edge.position == 3 if name == "mad" else name in _OFFSETTING


def _follow_pointer(use: ParameterUse, evidence: Evidence, start: list[Instruction]) -> None:
    flow = evidence.flow
    edges = list(flow.onward(start, _offsets))
    use.is_scratch = any(edge.reader.opcode.startswith("tensormap.cp_fenceproxy") for edge in edges)
    use.accesses = {edge.reader: kind for edge in edges if (kind := _access_kind(edge))}
    words = {word_bits(each) // 8 for each in use.accesses if name_of(each) != "cp"}
    steps = _steps(flow, [edge.source for edge in edges if _access_kind(edge)], start)
    use.widest = math.gcd(8, *words, *steps)
    evidence.add_readers(each for each, kind in use.accesses.items() if kind != "store")
    evidence.add_writers(each for each, kind in use.accesses.items() if kind != "load")
    for atomic in (each for each, kind in use.accesses.items() if kind == "atomic"):
        if dtype := atomic_type(flow, atomic):
            evidence.clues.append(Clue(dtype, 8 * item_bytes(dtype), atomic))
    evidence.clues += _tensor_map_clues(flow, [edge.reader for edge in edges])
    # Triton packs narrower elements into words of 32 bits, and never into longer ones.
    is_exact = use.widest == 1 or (use.widest == 8 and words == {8})
    use.dtype, use.why = evidence.guess(use.widest, is_exact)


def _steps(flow: DataFlow, addresses: Iterable[Instruction], start: Sequence[Instruction]) -> Iterator[int]:
    """What each term of these addresses is scaled by, which is a whole number of elements."""
    pending = list(addresses)
    seen = {*pending, *start}
    while pending:
        term = pending.pop()
        name, factor = name_of(term), literal(operand(term, 2))
        sources = [edge.source for edge in flow.into(term) if carries_data(edge) and _offsets(edge)]
        if name in ("mul", "mad", "add", "sub") and factor is not None:
            yield factor
        elif name == "shl" and factor is not None:
            yield 1 << factor % 64
        elif name == "cvt" and term.opcode.endswith(("s32", "u32")):
            # An unsigned offset may have been scaled before it was widened.
            narrow = {name_of(edge.source) for edge in flow.into(term)}
            if term.opcode.endswith("s32") or narrow.isdisjoint(("and", "shl", "mul")):
                yield 1
        pending += set(sources) - seen
        seen.update(sources)


def _tensor_map_clues(flow: DataFlow, readers: Iterable[Instruction]) -> Iterator[Clue]:
    """A tensor map that the kernel fills in is given its address first, and its type later."""
    for reader in readers:
        if reader.opcode.startswith("tensormap.replace.tile.global_address"):
            later = flow.instructions[flow.instructions.index(reader) :]
            typed = next((each for each in later if ".tile.elemtype" in each.opcode), None)
            if typed and (dtype := _TENSOR_MAP_TYPES.get(flow.constant(typed, 1))):
                yield Clue(dtype, 8 * item_bytes(dtype), typed)


def _find_copies(use: ParameterUse, loads: dict[Instruction, int], uses: Sequence[ParameterUse]) -> None:
    """A store of loaded bits is a copy, unless it widens them or keeps just a part."""
    sources = {at: each for at, each in enumerate(uses) if not loads.keys().isdisjoint(each.accesses)}
    if all(each.widest == use.widest for each in sources.values()):
        use.copies = set(sources)


def _follow_indices(use: ParameterUse, flow: DataFlow, *, checks: bool) -> None:
    def computes(edge: Edge) -> bool:
        return not loads_global(edge.reader) and carries_data(edge)

    for edge in flow.onward([each for each, kind in use.accesses.items() if kind == "load"], computes):
        use.holds_indices |= bool(_access_kind(edge))
        bound = literal(operand(edge.reader, 2)) if edge.reader.opcode.startswith("setp.lt.u") else None
        if checks and use.index_bound is None and bound and 0 < bound < 10**9:
            use.index_bound = bound
