"""Where a value, a register, a label or an alias is defined, and where it is used."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES, Record, Stage
from app.web.views.reading import Text, open_text, quiet_line
from parsers.documents import Listing
from parsers.mlir import Module, Value
from parsers.opcodes import Role
from parsers.opcodes.registers import registers_in

_LISTED = 500
_QUOTED_CHARACTERS = 160
_EXPANSION_CHARACTERS = 2000
_REUSED = "A register is reused for many values. These are the writes and reads of the one on this line."
_BOUNDED = " How many registers some of these instructions cover is not known, so they may not touch it."
_CALLS = " Some calls cannot be followed, so what they read or write is not listed."


class Mention(Record):
    line: int
    text: str


class Symbol(Record):
    name: str
    type: str | None
    expansion: str | None  # what an alias stands for
    note: str | None
    definitions: list[Mention]  # the 500 nearest to the line that was asked about
    uses: list[Mention]
    definition_count: int
    use_count: int


class _Found(NamedTuple):
    definitions: Iterable[int]
    uses: Iterable[int]
    type: str | None = None
    expansion: str | None = None
    note: str | None = None


def symbol_at(kernel: Kernel, stage: Stage, line: int, name: str) -> Symbol:
    """What `name` means on this line. One that means nothing there has no definitions and no uses."""
    if stage not in MLIR_STAGES:
        found = _in_listing(kernel.listing(stage), stage, line, name)
    elif name.startswith("%"):
        found = _value(kernel, stage, line, name)
    else:
        found = _alias_or_block(kernel.mlir(stage), line, name)
    text = open_text(kernel, stage)
    definitions, uses = set(found.definitions), set(found.uses)

    def mentions(lines: set[int]) -> list[Mention]:
        nearest = sorted(lines, key=lambda each: abs(each - line))[:_LISTED]
        return [Mention(line=each, text=_quoted(text, each)) for each in sorted(nearest)]

    return Symbol(
        name=name,
        type=found.type,
        expansion=found.expansion and found.expansion[:_EXPANSION_CHARACTERS],
        note=found.note,
        definitions=mentions(definitions),
        uses=mentions(uses),
        definition_count=len(definitions),
        use_count=len(uses),
    )


def _quoted(text: Text, line: int) -> str:
    written = text.lines[line - 1] if line in text.noise else quiet_line(text, line)
    return " ".join(written[: 4 * _QUOTED_CHARACTERS].split())[:_QUOTED_CHARACTERS]


def _naming(lines: Sequence[str], name: str, within: range | None = None) -> list[int]:
    """The lines on which `name` stands as a whole word."""
    word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    numbers = within or range(1, len(lines) + 1)
    return [line for line in numbers if name in lines[line - 1] and word.search(lines[line - 1])]


def _value(kernel: Kernel, stage: Stage, line: int, name: str) -> _Found:
    """Names repeat from one region to the next, so go by the value that this line mentions."""
    by_name = kernel.memo(("values by name", stage), lambda: _values_by_name(kernel.mlir(stage)))
    op = kernel.mlir(stage).op_on(line)
    values = [value for value in by_name.get(name, ()) if value.line == line or op in value.uses]
    types = ", ".join(value.type.text for value in values if value.type.text)
    return _Found(
        definitions=[value.line for value in values if value.line],
        uses=[use.line for value in values for use in value.uses],
        type=types[:_EXPANSION_CHARACTERS] or None,
    )


def _values_by_name(module: Module) -> dict[str, list[Value]]:
    """`%acc#1` is listed under `%acc` too, which is how its definition spells it."""
    values: dict[Value, None] = {}
    for op in module.walk():
        arguments = [value for region in op.regions for block in region.blocks for value in block.arguments]
        values.update(dict.fromkeys([*op.results, *arguments, *op.operands]))
    by_name = defaultdict(list)
    for value in values:
        for name in {value.name, value.name.partition("#")[0]}:
            by_name[name].append(value)
    return by_name


def _alias_or_block(module: Module, line: int, name: str) -> _Found:
    if name in module.aliases:
        defined = module.alias_lines[name]
        uses = [each for each in _naming(module.lines, name) if each != defined]
        return _Found([defined], uses, expansion=module.resolve(name))
    if not name.startswith("^"):
        return _Found((), ())
    # A block's label belongs to one region, and every reduction has a `^bb0`.
    for owner in reversed([op for op in module.walk() if op.line <= line <= op.end_line]):
        for region in owner.regions:
            defined_at = [block.line for block in region.blocks if block.label == name]
            if defined_at:
                branches = [op.line for op in region.ops if any(label == name for label, _ in op.successors)]
                return _Found(defined_at, branches)
    return _Found((), ())


def _in_listing(listing: Listing, stage: Stage, line: int, name: str) -> _Found:
    lines = listing.lines
    if stage == "llir" and name.startswith(("!", "#")):
        return _llvm_node(lines, name)
    function = listing.function_at(line)
    within = range(function.line, min(function.end_line, len(lines)) + 1) if function else None
    label = name.removeprefix("%") if stage == "llir" else name
    if label in listing.labels:
        named = _naming(lines, f"%{label}" if stage == "llir" else label, within)
        defined = [
            each for each in _naming(lines, label, within) if lines[each - 1].lstrip().startswith(f"{label}:")
        ]
        if defined:
            return _Found(defined, [each for each in named if each not in defined and listing.op_at(each)])

    if stage in ("sass", "amdgcn"):
        return _physical_register(listing, line, name)
    instructions = [each for at in _naming(lines, name, within) for each in listing.instructions_at(at)]
    definitions = [each.line for each in instructions if name in each.results]
    if stage == "llir" and function and any(parameter.name == name for parameter in function.parameters):
        definitions.append(function.line)
    return _Found(definitions, [each.line for each in instructions if name in each.reads])


def _physical_register(listing: Listing, line: int, name: str) -> _Found:
    """An operand covers registers that it does not spell out: `R2.64`, `v[4:7]`, `LDG.E.128 R4`."""
    operands, flow = listing.operands_at(line), listing.flow
    named = (each.registers for each in operands if each.text == name and each.is_exact)
    registers = {register for covered in named for register in covered} or set(registers_in(name))
    definitions: set[int] = set()
    uses: set[int] = set()
    for register in registers:
        here = [each for each in operands if register in each.registers]
        writes = {line for each in here if each.is_written}
        is_read = any(each.is_read for each in here)
        if is_read or not here:
            writes |= flow.writes_reaching(line, register)
        definitions |= writes
        uses |= flow.reads_reached(writes or [line], register) | ({line} if is_read else set())
    others = (each for at in definitions | uses for each in listing.operands_at(at) if not each.is_exact)
    is_bounded = any(not registers.isdisjoint(each.registers[1:]) for each in others)
    calls_out = any(jump.role is Role.CALL and not jump.targets for jump in flow.jumps)
    return _Found(definitions, uses, note=_REUSED + _BOUNDED * is_bounded + _CALLS * calls_out)


def _llvm_node(lines: Sequence[str], name: str) -> _Found:
    """Metadata, `!12 = ...`, or a group of attributes, `attributes #0 = ...`."""
    named = _naming(lines, name)
    defined = [each for each in named if lines[each - 1].removeprefix("attributes ").startswith(f"{name} = ")]
    expansion = lines[defined[0] - 1].partition(" = ")[2] if defined else None
    return _Found(defined, [each for each in named if each not in defined], expansion=expansion)
