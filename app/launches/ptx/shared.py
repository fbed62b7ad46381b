"""Which write to shared memory each read sees.

Tiles of all types pass through the same bytes, so addresses are evaluated for every thread, in one
walk through the code. A loop is thus seen in its first pass, which reads the first stage of a pipeline.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.launches.ptx.dataflow import DataFlow, Edge, literal, opcode_of, operand
from parsers.documents import Instruction
from parsers.opcodes import Role

Lanes: TypeAlias = NDArray[np.int64]  # a value for each thread, or one for all

_SHARED_BYTES = 1 << 18
_WARP = 32
_INTEGER_TYPE = re.compile(r"[bsu](8|16|32|64)")
_ADDRESS = re.compile(r"\[\s*([%\w$]+)\s*(?:\+\s*(-?\w+)\s*)?\]")
_ARITHMETIC: dict[str, Callable[..., Lanes]] = {
    **dict.fromkeys(("mov", "cvt", "cvta"), lambda a: a),
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "not": np.invert},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"shl": np.left_shift, "shr": np.right_shift, "min": np.minimum, "max": np.maximum},
    **{"div": np.floor_divide, "rem": np.fmod},
    "mad": lambda a, b, c: a * b + c,
    "selp": lambda a, b, chosen: b + (a - b) * (chosen & 1),
}
_RELATIONS = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
}


def _as_type(values: Lanes, kind: str) -> Lanes:
    if not _INTEGER_TYPE.fullmatch(kind) or (spare := 64 - int(kind[1:])) == 0:
        return values
    return values << spare >> spare if kind[0] == "s" else values & ((1 << 64 - spare) - 1)


class _Threads:
    """The integer registers that follow from the thread's index alone."""

    def __init__(self, count: int) -> None:
        self.ids = np.arange(count)
        self._values: dict[str, Lanes | None] = {
            "%tid.x": self.ids,
            "%laneid": self.ids % _WARP,
            "global_smem": np.zeros(1, np.int64),
        }

    def value(self, text: str) -> Lanes | None:
        if (number := literal(text)) is not None:
            return np.array([number % (1 << 64)], np.uint64).view(np.int64)
        return self._values.get(text)

    def addresses(self, instruction: Instruction, position: int) -> Lanes | None:
        """Of the threads that take part. Where the predicate is not known, that is all of them."""
        written = _ADDRESS.fullmatch(operand(instruction, position))
        if written:
            base, offset = self.value(written[1]), self.value(written[2] or "0")
            found = None if base is None or offset is None else _as_type(base + offset, "u32")
        else:  # a matrix descriptor starts with its address in units of 16 bytes
            descriptor = self.value(operand(instruction, position))
            found = None if descriptor is None else (descriptor & 0x3FFF) << 4
        predicate = instruction.predicate or ""
        if found is None or (holds := self.value(predicate.lstrip("!"))) is None:
            return found
        found, holds = np.broadcast_arrays(found, holds & 1)
        return np.extract(holds != predicate.startswith("!"), found)

    def execute(self, instruction: Instruction) -> None:
        try:
            result = self._result(instruction)
        except (TypeError, ValueError):  # not the operands that this opcode takes
            result = None
        self._values.update(dict.fromkeys(instruction.results))
        if instruction.results and not operand(instruction, 0).startswith("{"):
            self._values[instruction.results[0]] = result

    def _result(self, instruction: Instruction) -> Lanes | None:
        name, *modifiers = instruction.opcode.split(".")
        kind = modifiers[-1] if modifiers else ""
        if not (_INTEGER_TYPE.fullmatch(kind) or kind == "pred") or "hi" in modifiers:
            return None
        if name == "mov" and kind == "b64" and operand(instruction, 1).count(",") == 1:
            low, high = (self.value(half.strip("{ }")) for half in operand(instruction, 1).split(","))
            return None if low is None or high is None else _as_type(low, "u32") | high << 32
        given = [self.value(text) for text in instruction.operands[1:]]
        if name == "selp" and len(given) == 3 and given[2] is None:
            return given[0] if given[0] is not None else given[1]  # either one stays within its tile
        values = [_as_type(each, kind) for each in given if each is not None]
        if len(values) < len(given):
            return None
        if name == "setp" and modifiers[0] in _RELATIONS and len(values) == 2:
            return np.asarray(_RELATIONS[modifiers[0]](*values), np.int64)
        if name == "bfe":
            word, start, length = values
            return word << (64 - start - length) >> (64 - length) & (
                -1 if kind[0] == "s" else ~(-1 << length)
            )
        if name == "shfl" and "idx" in modifiers:
            word, lane, *_ = values
            return np.take(np.broadcast_to(word, self.ids.shape), self.ids // _WARP * _WARP + lane % _WARP)
        if name in _ARITHMETIC and len(values) == getattr(_ARITHMETIC[name], "nin", len(values)):
            return _ARITHMETIC[name](*values)
        return None


def writes_shared(instruction: Instruction) -> bool:
    role = opcode_of(instruction).role
    if role is Role.BULK_COPY:  # the destination's space comes first
        return "shared" in instruction.opcode.partition("global")[0]
    return role in (Role.SHARED_STORE, Role.COPY)


def reads_shared(instruction: Instruction) -> bool:
    return opcode_of(instruction).role is Role.SHARED_LOAD


def _read_positions(instruction: Instruction) -> list[int]:
    if instruction.opcode.startswith(("wgmma.mma_async", "tcgen05.mma")):
        return [at for at in (1, 2) if not operand(instruction, at).startswith(("[", "{"))]
    return [1] if reads_shared(instruction) else []


def _bytes_at(addresses: Lanes, instruction: Instruction, *, whole: bool) -> Lanes:
    """Each thread's first byte, or with `whole` all that it moves."""
    opcode = opcode_of(instruction)
    size = (opcode.bits or 8) // 8
    if opcode.role is Role.COPY:
        size = min(literal(operand(instruction, 2)) or 1, 16)
    elif "matrix" in opcode.name:  # each of eight lanes for each matrix gives a row
        addresses, size = addresses[np.arange(len(addresses)) % _WARP < 2 * max(size, 4)], 16
    touched = (addresses[:, None] + np.arange(size if whole else 1)).ravel()
    return touched[touched < _SHARED_BYTES]


def shared_edges(flow: DataFlow, threads: int | None) -> Iterator[Edge]:
    """From each write, to the reads that see it. A read whose address is not known sees none."""
    if not any(map(writes_shared, flow.instructions)):
        return
    state = _Threads(min(max((threads or 128) // _WARP, 1), 32) * _WARP)
    writer_of = np.full(_SHARED_BYTES, -1, np.int32)
    for number, instruction in enumerate(flow.instructions):
        for position in _read_positions(instruction):
            if (addresses := state.addresses(instruction, position)) is not None:
                seen = np.unique(writer_of[_bytes_at(addresses, instruction, whole=False)])
                yield from (Edge(flow.instructions[at], instruction, position) for at in seen[seen >= 0])
        if writes_shared(instruction):
            addresses = state.addresses(instruction, 0)
            if addresses is None or "bulk" in instruction.opcode:
                writer_of[:] = -1  # it may have replaced anything
            else:
                writer_of[_bytes_at(addresses, instruction, whole=True)] = number
        with np.errstate(all="ignore"):
            state.execute(instruction)
