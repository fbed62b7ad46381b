"""From the debug directives of an assembly text to a call stack for each instruction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from parsers.debug_info.directives import Loc, NamedPosition, Position, parse_file, parse_loc
from parsers.debug_info.dwarf import DwarfError, InlinedCall, inlined_calls
from parsers.debug_info.scopes import Chain, Mark, call_chains, settle_chains
from parsers.documents import Frame, ParseWarning, Stack, StackTable
from parsers.scanning import MAX_STACK_DEPTH, unreadable

FUNCTION_START = ""


class LineTable:
    """A scanner fills it in; nothing is worked out until `resolve` is called."""

    def __init__(self, language: str, *, exact_ranges: bool) -> None:
        self.files: dict[int, str] = {}
        self.directives: list[tuple[int, str]] = []  # each `.loc`, or FUNCTION_START, with its line
        self.sections: dict[str, Sequence[str]] = {}
        self.section_lines: dict[str, int] = {}
        self.labels: dict[str, int] = {}
        self.warnings: list[ParseWarning] = []
        self._language = language
        self._exact_ranges = exact_ranges
        self._paths: dict[int, str] = {}

    def add_file(self, line: int, directive: str) -> None:
        if numbered := parse_file(directive):
            self.files.setdefault(*numbered)
        elif not directive.removeprefix(".file").lstrip().startswith('"'):  # names the module only
            self.warnings.append(unreadable(line, directive, self._language))

    def add_section(self, name: str, line: int, lines: Sequence[str]) -> None:
        self.sections.setdefault(name, lines)
        self.section_lines.setdefault(name, line)

    def resolve(self, op_names: Sequence[str | None]) -> tuple[list[Stack], list[int]]:
        """The distinct stacks, and each line's index into them."""
        table = StackTable()
        in_force = [0] * len(op_names)
        stack_ids = dict(self._stack_ids(table))
        starts = [line for line, _ in self.directives]
        for start, end in zip(starts, [*starts[1:], len(op_names)], strict=False):
            if stack_id := stack_ids.get(start):
                in_force[start:end] = [stack_id] * (end - start)
        return table.stacks, [
            stack_id if name else 0 for stack_id, name in zip(in_force, op_names, strict=True)
        ]

    @cached_property
    def _marks(self) -> list[tuple[Mark, Loc]]:
        parsed = {text: parse_loc(text) for text in {text for _, text in self.directives}}
        marks = []
        home = None
        for line, text in self.directives:
            if text == FUNCTION_START:
                home = None
            elif (loc := parsed[text]) is None:
                self.warnings.append(unreadable(line, text, self._language))
            elif loc.position.line:
                home = home or loc.position
                marks.append((Mark(line, loc.position, home), loc))
        return marks

    def _stack_ids(self, table: StackTable) -> Iterator[tuple[int, int]]:
        self._name_missing_files()
        if any(len(loc.comment) > 1 for _, loc in self._marks):
            yield from self._from_comments(table)
            return
        chains = (
            self._from_inlined_at() if any(loc.inlined_at for _, loc in self._marks) else self._from_dwarf()
        )
        known: dict[tuple[Position, Chain], int] = {}
        for mark, _ in self._marks:
            key = (mark.position, chains.get(mark.line, ()))
            if key not in known:
                known[key] = table.intern(tuple(self._frame(each) for each in (key[0], *key[1]) if each.line))
            yield mark.line, known[key]

    def _frame(self, position: Position) -> Frame:
        return Frame(
            self._paths.get(position.file) or f"<file {position.file}>", position.line, position.column
        )

    def _name_missing_files(self) -> None:
        """A fragment lacks its `.file` lines, but a comment may still give the file's name."""
        self._paths = dict(self.files)
        for mark, loc in self._marks:
            if (number := mark.position.file) not in self._paths:
                self._paths[number] = loc.comment[0].name if loc.comment else ""
                self.warnings.append(
                    ParseWarning(mark.line, f".loc names file {number}, which has no .file line")
                )

    def _from_comments(self, table: StackTable) -> Iterator[tuple[int, int]]:
        known: dict[tuple[Loc, int], int] = {}
        for mark, loc in self._marks:
            key = (loc, mark.home.file)
            if key not in known:
                callers = (self._named_frame(each, mark.home) for each in loc.comment[1:] if each.line)
                known[key] = table.intern((self._frame(loc.position), *callers))
            yield mark.line, known[key]

    def _named_frame(self, named: NamedPosition, home: Position) -> Frame:
        """A comment gives no folder. Where two files share a name, the DWARF's call sites decide."""
        numbers = self._numbers_by_name.get(_base_name(named.name), set())
        if len(numbers) > 1:
            numbers = numbers & self._files_by_call_site.get(named[1:], {home.file})
        path = self._paths[min(numbers)] if len(numbers) == 1 else named.name
        return Frame(path, named.line, named.column)

    @cached_property
    def _numbers_by_name(self) -> Mapping[str, set[int]]:
        numbers = defaultdict(set)
        for number, path in self._paths.items():
            numbers[_base_name(path)].add(number)
        return numbers

    @cached_property
    def _files_by_call_site(self) -> Mapping[tuple[int, int], set[int]]:
        files = defaultdict(set)
        for call in self._calls:
            files[call.chain[0][1:]].add(call.chain[0].file)
        return files

    def _from_inlined_at(self) -> dict[int, Chain]:
        """`inlined_at` names only the caller's position; an earlier `.loc` there names the next caller."""
        chains: dict[int, Chain] = {}
        latest: dict[Position, Chain] = {}
        reused: set[Position] = set()
        doubtful = []
        for mark, loc in self._marks:
            caller = loc.inlined_at
            chain = (caller, *latest.get(caller, ()))[:MAX_STACK_DEPTH] if caller else ()
            if latest.get(mark.position, chain) != chain:
                reused.add(mark.position)
            chains[mark.line] = latest[mark.position] = chain
            if reused and not reused.isdisjoint(chain):
                doubtful.append(mark.line)
        if doubtful:
            # A caller is declared once only, so a helper that is reached by two routes is ambiguous.
            marks = [mark for mark, _ in self._marks if mark.line + 1 not in chains]
            settle_chains(chains, doubtful, marks, self._calls, self.labels)
        return chains

    def _from_dwarf(self) -> dict[int, Chain]:
        if not self._marks or not self._calls:
            return {}
        marks = [mark for mark, _ in self._marks]
        return call_chains(marks, self._calls, self.labels, exact_ranges=self._exact_ranges)

    @cached_property
    def _calls(self) -> list[InlinedCall]:
        try:
            return inlined_calls(self.sections)
        except DwarfError as error:
            line = self.section_lines.get(".debug_info") or self.section_lines[".debug_abbrev"]
            message = f"inlined code has no call stacks, as the debug section cannot be read: {error}"
            self.warnings.append(ParseWarning(line, message))
            return []


def _base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
