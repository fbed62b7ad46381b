"""What PTX and AMDGCN have in common: a scan that fills a line table, and stacks made from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from parsers.debug_info.line_table import LineTable
from parsers.documents import Function, Listing, ParseWarning, Stack
from parsers.scanning import capped


@dataclass
class AssemblyScan:
    table: LineTable
    op_names: list[str | None]
    functions: list[Function] = field(default_factory=list)
    noise: set[int] = field(default_factory=set)
    warnings: list[ParseWarning] = field(default_factory=list)


class Assembly(Listing):
    @property
    def scan(self) -> AssemblyScan:
        raise NotImplementedError

    @cached_property
    def _resolved(self) -> tuple[list[Stack], list[int]]:
        return self.scan.table.resolve(self.scan.op_names)

    @cached_property
    def op_names(self) -> Sequence[str | None]:
        return self.scan.op_names

    @cached_property
    def stacks(self) -> Sequence[Stack]:
        return self._resolved[0]

    @cached_property
    def stack_ids(self) -> Sequence[int]:
        return self._resolved[1]

    @cached_property
    def functions(self) -> Sequence[Function]:
        return self.scan.functions

    @cached_property
    def labels(self) -> Mapping[str, int]:
        return self.scan.table.labels

    @cached_property
    def files(self) -> Sequence[str]:
        return list(dict.fromkeys(self.scan.table.files.values()))

    @cached_property
    def noise_lines(self) -> Collection[int]:
        return self.scan.noise

    @cached_property
    def warnings(self) -> Sequence[ParseWarning]:
        _ = self._resolved  # reading the `.loc` lines adds to the table's warnings
        return capped([*self.scan.warnings, *self.scan.table.warnings])
