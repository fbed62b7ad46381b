"""AMD GPU assembly, as LLVM writes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from parsers.debug_info.assembly import Assembly, AssemblyScan
from parsers.debug_info.line_table import FUNCTION_START, LineTable
from parsers.documents import Function, Instruction, Parameter, ParseWarning
from parsers.opcodes import Opcode, look_up
from parsers.opcodes.registers import Operand, amd_operands
from parsers.scanning import split_operands, unreadable

# Matches every line once, with the opcode of an instruction or else the line.
# 	buffer_load_dwordx2 v[2:3], v12, s[12:15], 0 offen
_LINE = re.compile(r"[ \t]*+(?:([a-z]++_[a-z0-9_]++)(?:[ \t\r][^\n]*+)?+|([^\n]*+))\n", re.ASCII)
_LABEL = re.compile(r'([\w$.]++|"[^"]*+"):')
# .type	add,@function          .amdhsa_kernel add
_FUNCTION_TYPE = re.compile(r'\.type\s++([\w$.]++|"[^"]*+"),\s*+@function')
_KERNEL = re.compile(r"\.amdhsa_kernel[ \t]++(\S++)")
_SECTION = re.compile(r'\.section\s++"?([\w.$]++)')
# .amdgcn_target "amdgcn-amd-amdhsa--gfx942:xnack-"
_TARGET = re.compile(r'(?:\.amdgcn_target|amdhsa\.target:)[ \t"\']++[\w.-]{0,60}?(gfx[0-9a-f]{3,4})\b')
# .vgpr_count:     34
_NOTE_FIGURE = re.compile(r"^  [- ] \.(\w++):[ \t]++(\d{1,12})[ \t\r]*+$", re.MULTILINE)
# .size: 8 / .value_kind: global_buffer
_NOTE_ARGUMENT = re.compile(r"\.size:\s++(\d{1,9})\s++\.value_kind:\s++(\w++)")
_TO_LDS = re.compile(r"[^;]*\slds\b")
_NOISE = (".cfi_", ".Ltmp", ".Lfunc_", "; %bb.", ";;#ASM", "; -- End function", ".p2align")


class _Scanner:
    def __init__(self, text: str) -> None:
        rows = _LINE.findall(text if text.endswith("\n") or not text else text + "\n")
        self.others: list[str] = ["", *[other for _, other in rows]]
        self.table = LineTable("AMDGCN", exact_ranges=True)
        self.scan = AssemblyScan(self.table, [None, *[opcode or None for opcode, _ in rows]])
        self.function_names: set[str] = set()
        self.in_function = False

    def run(self) -> AssemblyScan:
        resume = 0
        for number, text in enumerate(self.others):
            if not text or number < resume:
                continue
            if text.startswith((".loc\t", ".loc ")):
                self.scan.noise.add(number)
                self.table.directives.append((number, text))
            elif text.startswith(".amdgpu_metadata"):
                resume = self._end_of(number, (".end_amdgpu_metadata",))
                self.scan.op_names[number:resume] = [None] * (resume - number)
            elif (section := _SECTION.match(text)) and section[1].startswith(".debug_"):
                resume = self._end_of(number, (".section", ".text", ".amdgpu_metadata"))
                self.table.add_section(section[1], number, self.others[number + 1 : resume])
                self.scan.noise.update(line for line in range(number, resume) if not self.scan.op_names[line])
            else:
                self._line(number, text)
        if self.in_function:
            last = self.scan.functions[-1]
            self.scan.warnings.append(ParseWarning(last.line, f"{last.name[:80]} is cut off before its end"))
        self._end_function(len(self.others) - 1)
        return self.scan

    def _end_of(self, start: int, terminators: tuple[str, ...]) -> int:
        ends = (
            line for line in range(start + 1, len(self.others)) if self.others[line].startswith(terminators)
        )
        return next(ends, len(self.others))

    def _line(self, number: int, text: str) -> None:
        if text.startswith(_NOISE):
            self.scan.noise.add(number)
        if label := _LABEL.match(text):
            self._label(number, label[1])
        elif text.startswith((".file\t", ".file ")):
            self.scan.noise.add(number)
            self.table.add_file(number, text)
        elif function := _FUNCTION_TYPE.match(text):
            self.function_names.add(function[1])
        elif text.strip() and not text.startswith((".", ";", "//")):
            self.scan.warnings.append(unreadable(number, text, "AMDGCN"))

    def _label(self, number: int, name: str) -> None:
        self.table.labels.setdefault(name, number)
        if name in self.function_names:
            self._end_function(number - 1)
            self.scan.functions.append(Function(name.strip('"'), number, number))
            self.table.directives.append((number, FUNCTION_START))
            self.in_function = True
        elif name.startswith(".Lfunc_end"):
            self._end_function(number)

    def _end_function(self, number: int) -> None:
        if self.in_function:
            self.scan.functions[-1] = replace(self.scan.functions[-1], end_line=number)
        self.in_function = False


class Amdgcn(Assembly):
    language = "amdgcn"
    ambiguous = ("buffer_load_", "s_setpc", "s_set_pc")

    @cached_property
    def scan(self) -> AssemblyScan:
        return _Scanner(self.text).run()

    @cached_property
    def target(self) -> str | None:
        match = _TARGET.search(self.text)
        return match[1] if match else None

    @cached_property
    def _note(self) -> str:
        """The first kernel's part of the metadata at the end of the file."""
        kernels = self.text.partition("amdhsa.kernels:")[2].split("\n  - ", 2)
        return f"  - {kernels[1]}" if len(kernels) > 1 else ""

    @cached_property
    def figures(self) -> Mapping[str, int]:
        """The kernel's numbers by their names in the note: "vgpr_count", "vgpr_spill_count" and so on."""
        return {name: int(value) for name, value in _NOTE_FIGURE.findall(self._note)}

    @cached_property
    def functions(self) -> Sequence[Function]:
        functions = list(self.scan.functions)
        kernels = {name.strip('"') for name in _KERNEL.findall(self.text)}
        if not kernels and len(functions) == 1:
            kernels = {functions[0].name}
        functions = [replace(each, is_entry=each.name in kernels) for each in functions]
        if len(kernels) != 1:
            return functions
        arguments = [
            (int(size), kind) for size, kind in _NOTE_ARGUMENT.findall(self._note) if "hidden" not in kind
        ]
        parameters = tuple(
            Parameter(f"arg{index}", kind, size, is_pointer=kind == "global_buffer")
            for index, (size, kind) in enumerate(arguments)
        )
        threads = self.figures.get("max_flat_workgroup_size")
        return [
            replace(each, parameters=parameters, threads=threads) if each.is_entry else each
            for each in functions
        ]

    def instructions_at(self, line: int) -> Sequence[Instruction]:
        opcode = self.op_at(line)
        if not opcode:
            return ()
        operands = split_operands(self.lines[line - 1].partition(";")[0].strip().removeprefix(opcode))
        return [self._instruction(line, operands, None)]

    def opcode_at(self, line: int) -> Opcode:
        name = self.op_names[line] or ""
        if name.startswith("buffer_load_") and _TO_LDS.match(self.lines[line - 1]):
            name = name.replace("load_", "load_lds_")
        elif name.startswith(("s_setpc", "s_set_pc")) and "s[30:31]" in self.lines[line - 1]:
            name = "s_return"
        return look_up("amdgcn", name)

    def operands_at(self, line: int) -> Sequence[Operand]:
        text = self.lines[line - 1].partition(";")[0] if self.op_at(line) else ""
        return amd_operands(self.opcode_at(line).name, text) if text else ()

    def is_guarded(self, line: int) -> bool:
        return False


def parse_amdgcn(text: str) -> Amdgcn:
    return Amdgcn(text)
