"""LLVM IR as text. A line may be tens of kilobytes long, so the scan reads only its two ends."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from parsers.documents import Function, Instruction, Listing, Parameter, ParseWarning, Stack, StackTable
from parsers.escapes import unescape_ir
from parsers.llvm.metadata import Metadata
from parsers.llvm.opcodes import opcode_of
from parsers.opcodes import Opcode
from parsers.scanning import capped, split_operands, unreadable

_NAME = r'(?:[-\w$.]++|"[^"]*+")'
_WITHOUT_RESULT = "store|call|br|ret|switch|unreachable|fence|invoke|resume|indirectbr|callbr"
#   %12 = tail call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !13          br label %20
_INSTRUCTION = re.compile(
    rf"[ \t]*+(?:%{_NAME} = |(?=(?:{_WITHOUT_RESULT}|tail|musttail|notail)\b(?!:)))"
    r"(?:(?:tail|musttail|notail) )?+(?!type )([a-z_]++)(?=[ ,\r]|$)",
    re.ASCII,
)
_RESULT = re.compile(rf"\s*+(%{_NAME}) = ")
_VALUE = re.compile(rf'"[^"]*+"|(?<!label )(%{_NAME})')
_LABEL = re.compile(rf"\s*+({_NAME}):")
_TARGET = re.compile(rf"label %({_NAME})")
# define ptx_kernel void @add(ptr addrspace(1) %0, i32 %1) local_unnamed_addr #0 !dbg !5 {
_DEFINE = re.compile(rf"\s*+define ([^@]*+)@({_NAME})\((.*)")
_PARAMETER_TYPE = re.compile(r"ptr(?: addrspace\(\d++\))?|<[^>]*+>|[\w.]++(?: addrspace\(\d++\))?\**+")
# !4 = !{ptr @add, !"kernel", i32 1}
_ANNOTATED = re.compile(rf'@({_NAME}), !"(?:kernel|maxntidx|reqntidx)"')
_ANNOTATED_THREADS = re.compile(r'!"(?:maxntidx|reqntidx)", i32 (\d{1,6})\b')
_STATED_THREADS = re.compile(
    r'"(?:nvvm\.(?:reqntid|maxntid)"="|amdgpu-flat-work-group-size"="\d{1,6}, ?)(\d{1,6})\b'
)
_CALLEE = re.compile(rf'\basm (?:\w++ ){{0,4}}+"([^"]*+)"|@({_NAME})\(')
_TOP_LEVEL = (";", "@", "$", "%", "declare ", "attributes ", "source_filename", "target ", "module asm", "//")
_DEBUG_TAG = "!dbg !"
_TAIL_LENGTH = 160  # `!dbg` is the first attachment, and the few others that can follow it are short


@dataclass
class _Scan:
    op_names: list[str | None]
    functions: list[Function] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    blocks: dict[tuple[int, str], int] = field(default_factory=dict)  # by function's line and label
    metadata: dict[str, str] = field(default_factory=dict)
    end_lines: dict[int, int] = field(default_factory=dict)  # of a `switch`, which spans lines
    attributes: list[str] = field(default_factory=list)
    noise: set[int] = field(default_factory=set)
    warnings: list[ParseWarning] = field(default_factory=list)
    open_function: bool = False
    open_switch: int = 0

    def other_line(self, number: int, text: str) -> None:
        if text.startswith("!"):
            name, _, definition = text.partition(" = ")
            self.metadata[name[1:]] = definition
            self.noise.add(number)
        elif text.startswith("define "):
            self._define(number, text)
        elif text.startswith("}"):
            self._end_function(number)
        elif text.startswith(("#dbg_", "; Function Attrs")):
            self.noise.add(number)
        elif text.startswith("attributes "):
            self.attributes.append(text)
        elif label := _LABEL.match(text):
            self.labels.setdefault(label[1], number)
            self.blocks[self.functions[-1].line if self.open_function else 0, label[1]] = number
        elif self._continues_switch(number, text):
            self.end_lines[self.open_switch] = number
        elif not text.startswith(_TOP_LEVEL) or (text.startswith("%") and " = type " not in text):
            self.warnings.append(unreadable(number, text, "LLVM IR"))

    def _continues_switch(self, number: int, text: str) -> bool:
        if self.op_names[number - 1] == "switch":
            self.open_switch = number - 1
        elif self.end_lines.get(self.open_switch) != number - 1:
            return False
        return text.startswith("]") or ", label %" in text

    def _define(self, number: int, text: str) -> None:
        self.cut_function(number - 1)
        match = _DEFINE.match(text)
        if not match:
            self.warnings.append(unreadable(number, text, "LLVM IR"))
            return
        is_entry = "_kernel " in match[1]
        self.functions.append(Function(_plain(match[2]), number, number, is_entry, _parameters(match[3])))
        self.open_function = True

    def _end_function(self, number: int) -> None:
        if self.open_function:
            self.functions[-1] = replace(self.functions[-1], end_line=number)
        self.open_function = False

    def cut_function(self, number: int) -> None:
        if self.open_function:
            function = self.functions[-1]
            self.warnings.append(ParseWarning(function.line, f"{function.name[:80]} has no closing brace"))
            self._end_function(number)


def _plain(name: str) -> str:
    return unescape_ir(name[1:-1]) if name.startswith('"') else name


def _parameters(text: str) -> tuple[Parameter, ...]:
    """`text` starts inside the list's parenthesis, and goes on past its end."""
    depth = 1
    for bracket in re.finditer(r"[()]", text):
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            text = text[: bracket.start()]
            break
    parameters = []
    for piece in split_operands(text):
        if match := _PARAMETER_TYPE.match(piece):
            is_pointer = match[0].startswith("ptr") or match[0].endswith("*")
            parameters.append(Parameter(piece.rpartition(" ")[2], match[0], is_pointer=is_pointer))
    return tuple(parameters)


class Llvm(Listing):
    language = "llir"
    ambiguous = ("call", "load", "store")

    @cached_property
    def _scan(self) -> _Scan:
        lines = self.lines
        scan = _Scan([None, *[match and match[1] for match in map(_INSTRUCTION.match, lines)]])
        for number in [number for number, name in enumerate(scan.op_names) if not name][1:]:
            if text := lines[number - 1].strip():
                scan.other_line(number, text)
        scan.cut_function(len(lines))
        return scan

    @cached_property
    def _metadata(self) -> Metadata:
        return Metadata(self._scan.metadata)

    @cached_property
    def _located(self) -> tuple[list[Stack], list[int], list[ParseWarning]]:
        tails = ["", *[line[line.rfind(_DEBUG_TAG, -_TAIL_LENGTH) :] for line in self.lines]]
        for start, end in self._scan.end_lines.items():
            tails[start] = tails[end]
        table, ids, missing = StackTable(), {}, set()
        for tail in dict.fromkeys(tails):
            ids[tail] = 0
            if tail.startswith(_DEBUG_TAG):
                node = tail[len(_DEBUG_TAG) :].replace(",", " ").partition(" ")[0].strip()
                ids[tail] = table.intern(self._metadata.stack(node))
                if node not in self._scan.metadata:
                    missing.add(tail)
        warnings = []
        if missing:
            first = next(number for number, tail in enumerate(tails) if tail in missing)
            warnings.append(ParseWarning(first, "debug locations are missing: the text lacks their metadata"))
        stack_ids = [ids[tail] if name else 0 for tail, name in zip(tails, self.op_names, strict=True)]
        return table.stacks, stack_ids, warnings

    @cached_property
    def op_names(self) -> Sequence[str | None]:
        return self._scan.op_names

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        return self._located[0]

    @cached_property
    def stack_ids(self) -> Sequence[int]:
        return self._located[1]

    @cached_property
    def warnings(self) -> Sequence[ParseWarning]:
        return capped([*self._scan.warnings, *self._located[2]])

    @cached_property
    def noise_lines(self) -> Collection[int]:
        return self._scan.noise

    @cached_property
    def labels(self) -> Mapping[str, int]:
        return self._scan.labels

    @cached_property
    def files(self) -> Sequence[str]:
        return self._metadata.files()

    @cached_property
    def target(self) -> str | None:
        match = re.search(r'"target-cpu"="((?:gfx|sm_)\w{2,8})"', "\n".join(self._scan.attributes))
        return match[1] if match else None

    @cached_property
    def functions(self) -> Sequence[Function]:
        """Older NVIDIA IR marks its kernel in metadata, and IR for a CPU does not mark it at all."""
        annotations = "\n".join(text for text in self._scan.metadata.values() if text.startswith("!{"))
        functions = self._scan.functions
        names = {_plain(name) for name in _ANNOTATED.findall(annotations)}
        names |= {function.name for function in functions if function.is_entry}
        if not names and len(functions) == 1:
            names = {functions[0].name}
        stated = {
            *_ANNOTATED_THREADS.findall(annotations),
            *_STATED_THREADS.findall("\n".join(self._scan.attributes)),
        }
        threads = int(stated.pop()) if len(stated) == 1 else None
        return [
            replace(each, is_entry=True, threads=threads) if each.name in names else each
            for each in functions
        ]

    def callee_at(self, line: int) -> str | None:
        """What a call calls: a function's name, or the text of inline assembly."""
        match = _CALLEE.search(self.lines[line - 1]) if self.op_at(line) == "call" else None
        if not match:
            return None
        return _plain(match[2]) if match[2] else unescape_ir(match[1])

    def opcode_at(self, line: int) -> Opcode:
        name = self.op_names[line]
        return opcode_of(name, self.lines[line - 1]) if name else Opcode("")

    def branch_targets(self, line: int) -> Sequence[int]:
        names = _TARGET.findall(" ".join(self.lines[line - 1 : self._scan.end_lines.get(line, line)]))
        function = self.function_at(line)
        scope = function.line if function else 0
        return list(filter(None, (self._scan.blocks.get((scope, name)) for name in names)))

    def is_guarded(self, line: int) -> bool:
        return False

    def instructions_at(self, line: int) -> Sequence[Instruction]:
        head = _INSTRUCTION.match(self.lines[line - 1]) if self.op_at(line) else None
        if not head:
            return ()
        end_line = self._scan.end_lines.get(line, line)
        rest = " ".join(self.lines[line - 1 : end_line])[head.end() :]
        operands = tuple(operand for operand in split_operands(rest) if not operand.startswith("!"))
        result = _RESULT.match(head[0])
        reads = tuple(filter(None, _VALUE.findall(rest)))
        return [Instruction(line, head[1], operands, None, end_line, (result[1],) if result else (), reads)]


def parse_llvm(text: str) -> Llvm:
    return Llvm(text)
