"""Sorts a stage's lines by call stack and by what they do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from app.linking.relation import Column, Partition, SingleLines, column
from app.linking.role_groups import linked_role
from parsers.documents import Listing, Stack
from parsers.mlir import Module, kind_of
from parsers.opcodes import Role, look_up

_ROLES = ("", *Role)
_NUMBERS = {role: number for number, role in enumerate(_ROLES)}


class Cell(NamedTuple):
    stack: Stack
    action: str  # an op's kind, or an instruction's Role


@dataclass(frozen=True)
class Cells:
    partition: Partition
    cells: Mapping[int, Cell]

    @cached_property
    def has_locations(self) -> bool:
        return any(cell.stack for cell in self.cells.values())

    @cached_property
    def by_stack(self) -> Mapping[Stack, Sequence[int]]:
        """The cells that have each stack. Far fewer stacks than cells need working on."""
        numbers = defaultdict(list)
        for number, cell in self.cells.items():
            numbers[cell.stack].append(number)
        return dict(numbers)

    def stack_at(self, line: int) -> Stack:
        cell = self.cells.get(self.partition.cell(line))
        return cell.stack if cell else ()


def module_cells(module: Module) -> Cells:
    """Each op is a cell, numbered by its line."""
    stacks, ids = module.stacks, module.stack_ids
    cells = {
        line: Cell(stacks[ids[line]], kind_of(name)) for line, name in enumerate(module.op_names) if name
    }
    return Cells(SingleLines(module.line_count), cells)


def listing_cells(listing: Listing, ids: Sequence[int], stacks: Sequence[Stack]) -> Cells:
    """Instructions with one stack and one role are a cell. `ids` indexes `stacks`, by line number."""
    roles = _role_numbers(listing)
    cell_of = np.where(roles, column(ids, len(roles)) * len(_ROLES) + roles, 0)
    present = np.unique(cell_of).tolist()
    cells = {n: Cell(stacks[n // len(_ROLES)], _ROLES[n % len(_ROLES)]) for n in present if n}
    return Cells(Partition(cell_of), cells)


def _role_numbers(listing: Listing) -> Column:
    """By line number: an index into _ROLES, or 0 where no instruction starts."""
    names, language = listing.op_names, listing.language
    if language == "sass":  # it is linked through its PTX lines, and else by location alone
        return column((_NUMBERS[Role.OTHER] if name else 0 for name in names), len(names))
    by_name: dict[str | None, int] = {None: 0}
    for name in filter(None, set(names)):
        is_ambiguous = name.startswith(listing.ambiguous)
        by_name[name] = -1 if is_ambiguous else _NUMBERS[linked_role(listing, look_up(language, name))]
    roles = column(map(by_name.__getitem__, names), len(names))
    if unsettled := np.flatnonzero(roles < 0).tolist():
        roles[unsettled] = [_NUMBERS[linked_role(listing, listing.opcode_at(n))] for n in unsettled]
    return roles
