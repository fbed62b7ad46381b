"""A parsed MLIR text. Names and stacks by line come from the scan; ops are built when first asked for."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain

from parsers.documents import Document, ParseWarning, Stack, StackTable
from parsers.mlir.agreement import disagreements
from parsers.mlir.aliases import Aliases
from parsers.mlir.build import Builder, callee_name, function_name, take_apart
from parsers.mlir.checks import check_module, check_ops
from parsers.mlir.freeform import scan_tokens
from parsers.mlir.grammar import faults, op_faults
from parsers.mlir.ir import Op
from parsers.mlir.locations import MAX_FRAMES, Locations
from parsers.mlir.names import FUNCTION_KINDS, MODULE_KIND
from parsers.mlir.ops import kind_of, row_of
from parsers.mlir.regions import called_from, connect
from parsers.mlir.scan import Scan, Statement, scan
from parsers.mlir.syntax import without_comments

_PRIVATE = re.compile(r'^\s*+(?:private|internal|nested)\b|sym_visibility = "private"')
_PUBLIC = re.compile(r'^\s*+public\b|sym_visibility = "public"')
_STRUCTURE_KINDS = FUNCTION_KINDS | {MODULE_KIND}


class Module(Document):
    """A whole module, or any fragment of one."""

    language = "mlir"

    @cached_property
    def code(self) -> str:
        """The text with spaces in place of its comments."""
        return without_comments(self.text)

    @cached_property
    def _scan(self) -> Scan:
        by_lines = scan(self.lines)
        if by_lines.is_as_printed:
            return by_lines
        by_tokens = scan_tokens(self.code)
        problem = next(iter(by_tokens.warnings or faults(by_tokens)), None)
        if problem is None:
            return by_tokens
        # In damaged text, line breaks show where to go on. That helps only if they stand between ops.
        best = max((by_lines, by_tokens), key=_sound_ops)
        if not (best.warnings or any(faults(best))):
            best.warn(*problem)
        return best

    @cached_property
    def is_whole(self) -> bool:
        """Whether it is one module, or functions alone, with no fault of syntax. Names may be undefined."""
        kinds = [kind_of(each.name) for each in self._scan.top]
        is_one = kinds == [MODULE_KIND] or FUNCTION_KINDS.issuperset(kinds)
        return is_one and self.entry_name is not None and not (self._scan.warnings or any(faults(self._scan)))

    @cached_property
    def damage(self) -> ParseWarning | None:
        """The first fault that leaves in doubt what the kernel computes."""
        bodies = [range(op.line + 1, op.end_line) for op in self.kernel_ops if op.has("function")]
        unread = (
            each
            for each in chain(self._scan.warnings, faults(self._scan))
            if any(each.line in body for body in bodies)
        )
        return next(chain(unread, disagreements(self.kernel_ops, self.resolve)), None)

    @cached_property
    def _locations(self) -> Locations:
        return Locations(self.aliases)

    @cached_property
    def _expander(self) -> Aliases:
        return Aliases(self.aliases)

    @property
    def aliases(self) -> Mapping[str, str]:
        """`{"#blocked": "#ttg.blocked<{...}>"}`, locations included."""
        return self._scan.aliases

    @property
    def alias_lines(self) -> Mapping[str, int]:
        return self._scan.alias_lines

    def resolve(self, text: str) -> str:
        """`text` with its aliases expanded. An undefined or circular one stays as it is."""
        return self._expander.expand(text)

    @cached_property
    def attributes(self) -> Mapping[str, str]:
        """The module's attributes, as written: `{"ttg.num-warps": "4 : i32"}`."""
        modules = (each for each in self._scan.ops if kind_of(each.name) == MODULE_KIND)
        return next(filter(None, (take_apart(each.text).attributes for each in modules)), {})

    def attribute(self, name: str) -> str | None:
        """A module attribute under either dialect prefix: `attribute("num-warps")`."""
        return self.attributes.get(f"ttg.{name}") or self.attributes.get(f"triton_gpu.{name}")

    @cached_property
    def op_names(self) -> Sequence[str | None]:
        names: list[str | None] = [None] * (self.line_count + 1)
        for statement in self._scan.ops:
            names[statement.line] = statement.name
        return names

    @cached_property
    def _stack_columns(self) -> tuple[list[int], list[Stack]]:
        table, ids = StackTable(), [0] * (self.line_count + 1)
        by_location, mixed = {"": 0}, set()
        for statement in self._scan.ops:
            if kind_of(statement.name) == MODULE_KIND:
                continue
            location = statement.location
            if location not in by_location:
                by_location[location] = table.intern(self._locations.stack(location))
            if ids[statement.line] not in (0, by_location[location]):
                mixed.add(statement.line)
            ids[statement.line] = by_location[location]
        for line in mixed:  # its ops come from several places, and any one would be wrong for the rest
            ids[line] = 0
        return ids, table.stacks

    @cached_property
    def stack_ids(self) -> Sequence[int]:
        return self._stack_columns[0]

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        return self._stack_columns[1]

    @cached_property
    def files(self) -> Sequence[str]:
        """The source paths that locations name, in order of first use."""
        return list(dict.fromkeys(frame.file for stack in self.stacks for frame in reversed(stack)))

    @cached_property
    def counts(self) -> Mapping[str, int]:
        counts = Counter(statement.name for statement in self._scan.ops)
        return {name: count for name, count in counts.items() if kind_of(name) not in _STRUCTURE_KINDS}

    @cached_property
    def noise_lines(self) -> Collection[int]:
        lines = {self.alias_lines[name] for name, text in self.aliases.items() if text.startswith("loc(")}
        if not self._scan.is_as_printed:
            lines -= {self.alias_lines[name] for name, text in self.aliases.items() if text[:4] != "loc("}
            lines -= {line for each in self._scan.ops for line in (each.line, each.end_line)}
        return lines

    @cached_property
    def warnings(self) -> Sequence[ParseWarning]:
        warnings = check_module(self.text, self._scan, self._expander)
        if not warnings:  # or else these would mostly repeat them
            warnings = check_ops(list(self.walk()), self._built[1], self.resolve)
        longest = max(self.stacks, key=len)
        if len(longest) == MAX_FRAMES:
            line = next((op.line for op in self.walk() if len(op.stack) == MAX_FRAMES), 1)
            warnings.append(ParseWarning(line, f"A call stack is cut at {MAX_FRAMES} frames."))
        return sorted(warnings, key=lambda warning: warning.line)

    @cached_property
    def _defined(self) -> list[Statement]:
        return [each for each in self._scan.ops if each.bodies and kind_of(each.name) in FUNCTION_KINDS]

    @cached_property
    def _kernels(self) -> list[Statement]:
        """A function that states no visibility is public, but is taken for a helper if something calls it."""
        visible = [each for each in self._defined if not _PRIVATE.search(each.text)]
        if len(visible) < 2:
            return visible
        called = {callee_name(each.text) for each in self._scan.ops if row_of(each.name).work == "call"}
        return [each for each in visible if _PUBLIC.search(each.text) or function_name(each) not in called]

    @cached_property
    def kernel_spans(self) -> Sequence[tuple[int, int]]:
        """Where each kernel starts and ends in the text."""
        starts = list(accumulate((len(line) + 1 for line in self.lines), initial=0))
        return [each.span or (starts[each.line - 1], starts[each.end_line] - 1) for each in self._kernels]

    @cached_property
    def _entry_statement(self) -> Statement | None:
        return next(iter(self._kernels or self._defined), None)

    @cached_property
    def entry_name(self) -> str | None:
        return function_name(self._entry_statement) if self._entry_statement else None

    @cached_property
    def entry_line(self) -> int | None:
        return self._entry_statement.line if self._entry_statement else None

    def extents(self) -> Iterator[tuple[str, int, int]]:
        """Each op's name, first line and last line, in written order. It builds no ops."""
        return ((each.name, each.line, each.end_line) for each in self._scan.ops)

    @cached_property
    def _built(self) -> tuple[list[Op], Builder]:
        type_aliases = {name: text for name, text in self.aliases.items() if name[0] == "!"}
        builder = Builder(Locations(self.aliases), type_aliases)
        ops = builder.build(self._scan.top)
        connect([op for outermost in ops for op in outermost.walk()])
        return ops, builder

    @cached_property
    def ops(self) -> Sequence[Op]:
        """The outermost ops: usually one `builtin.module`."""
        return self._built[0]

    def walk(self) -> Iterator[Op]:
        """Every op in written order, modules and functions included."""
        return (op for outermost in self.ops for op in outermost.walk())

    @cached_property
    def functions(self) -> Sequence[Op]:
        """The functions that have a body. Each has its name in `symbol`."""
        return [op for op in self.walk() if op.kind in FUNCTION_KINDS and op.regions]

    @cached_property
    def entry(self) -> Op | None:
        """The first kernel."""
        wanted = self.entry_line, self.entry_name
        return next((op for op in self.functions if (op.line, op.symbol) == wanted), None)

    @cached_property
    def kernel_ops(self) -> Sequence[Op]:
        """The ops of the entry and of all that it calls, in written order. A text can hold other kernels."""
        functions = sorted(called_from(self.entry), key=lambda op: op.position) if self.entry else ()
        return [op for function in functions for op in function.walk()]

    def function(self, symbol: str) -> Op | None:
        return next((op for op in self.functions if op.symbol == symbol), None)

    @cached_property
    def first_lines(self) -> Mapping[int, int]:
        """For a line on which an op goes on, or has its closing brace: the line on which it starts."""
        first: dict[int, int] = {}
        for each in self._scan.ops:
            last_of_head = each.bodies[0].line if each.bodies else each.end_line
            first |= dict.fromkeys([*range(each.line + 1, last_of_head + 1), each.end_line], each.line)
        return {line: start for line, start in first.items() if line == start or not self.op_at(line)}

    @cached_property
    def _ops_by_line(self) -> Mapping[int, Op]:
        return {op.line: op for op in self.walk()}

    def op_on(self, line: int) -> Op | None:
        """The op that starts on a line, goes on there, or has its closing brace there."""
        return self._ops_by_line.get(line) or self._ops_by_line.get(self.first_lines.get(line, 0))


def _sound_ops(found: Scan) -> int:
    return sum(not any(op_faults(each)) for each in found.ops)


def parse_mlir(text: str) -> Module:
    """Never fails: see `Module.warnings`."""
    return Module(text)
