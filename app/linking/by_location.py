"""Links a later stage to an earlier one: by whole call stack, and then by what each op can emit."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import compress

from app.linking.cells import Cells
from app.linking.emission import COMMON, emits, is_silent
from app.linking.relation import Relation
from parsers.documents import Frame, Stack
from parsers.mlir.names import FUNCTION_KINDS
from parsers.mlir.ops import row_of
from parsers.opcodes import Role

# LLVM's instruction selection turns one of these into another.
_INTERCHANGEABLE = [
    {Role.FADD, Role.FSUB, Role.FMUL, Role.FMA, Role.FSIGN},
    {Role.ADD, Role.MUL, Role.SHL, Role.OR, Role.CONVERT},
    {Role.SHR, Role.AND, Role.DIV, Role.CONVERT},
]
_SIDE_EFFECTS = {
    Role.LOAD,
    Role.STORE,
    Role.ATOMIC,
    Role.COPY,
    Role.MATRIX,
    Role.SHARED_LOAD,
    Role.SHARED_STORE,
}
# No real position holds this many ops. The bound keeps a crafted text linear.
_MOST_CANDIDATES = 2000

Places = tuple[tuple[str, int, int], ...]


def _place(frame: Frame) -> tuple[str, int, int]:
    # Stages spell one path differently: whole, or split into a folder and a name.
    return frame.file.rpartition("/")[2], frame.line, frame.column or 0


def _key(places: Places, tier: int) -> Hashable:
    """From the whole stack to less and less of it, as some releases lose frames, or name a wrong file."""
    return (places, (places[0], places[-1]), places[0], places[0][1:], places[0][:2])[tier]


class _Finder:
    def __init__(self, earlier: Cells) -> None:
        self._by_stack = {stack: numbers for stack, numbers in earlier.by_stack.items() if stack}
        self._places = [tuple(map(_place, stack)) for stack in self._by_stack]
        self._tiers: list[dict[Hashable, list[int]]] = []

    def at(self, stack: Stack) -> Sequence[int]:
        """The cells with the most of this stack. Only a stack without columns is matched by line."""
        places = tuple(map(_place, stack))
        for tier in range(4 if stack[0].column else 5):
            if found := self._tier(tier).get(_key(places, tier)):
                return sorted(found[:_MOST_CANDIDATES])
        return ()

    def _tier(self, tier: int) -> dict[Hashable, list[int]]:
        """Built when first needed: most kernels never get past the first."""
        if tier == len(self._tiers):
            self._tiers.append(defaultdict(list))
            for places, numbers in zip(self._places, self._by_stack.values(), strict=True):
                self._tiers[tier][_key(places, tier)] += numbers
        return self._tiers[tier]


def names_stage(stack: Stack, stage: str) -> bool:
    """Whether the compiler took an IR file for the source, as it does when that has no locations."""
    return bool(stack) and stack[0].file.endswith("." + stage)


def link_by_location(later: Cells, earlier: Cells, earlier_stage: str) -> Relation:
    finder = _Finder(earlier)
    functions = tuple(n for n, cell in earlier.cells.items() if cell.action in FUNCTION_KINDS)[:1]
    edges: dict[int, tuple[int, ...]] = {}
    exact = True
    for stack, numbers in later.by_stack.items():
        found = finder.at(stack) if stack else ()
        actions = [earlier.cells[number].action for number in found]
        exact = exact and not found
        chosen: dict[str, tuple[int, ...]] = {}
        for number in numbers:
            action = later.cells[number].action
            if found:
                edges[number] = chosen.get(action) or chosen.setdefault(
                    action, _narrowed(action, found, actions)
                )
            elif names_stage(stack, earlier_stage) and stack[0].line in earlier.cells:
                edges[number] = (stack[0].line,)
            elif functions and not stack and action is Role.PARAMETER:
                edges[number] = functions
    return Relation("exact" if exact else "location", later.partition, earlier.partition, edges)


def _narrowed(action: str, candidates: Sequence[int], actions: Sequence[str]) -> tuple[int, ...]:
    if len(candidates) == 1:
        return (candidates[0],)
    fit: Callable[..., int] = _op_from_op
    if isinstance(action, Role):
        fit = _instruction_from_instruction if isinstance(actions[0], Role) else _instruction_from_op
    fits = [fit(action, each) for each in actions]
    best = max(fits)
    return tuple(compress(candidates, map(best.__eq__, fits)))


@lru_cache(maxsize=8192)
def _instruction_from_op(role: Role, kind: str) -> int:
    return 0 if is_silent(kind) else 1 + min(emits(kind).get(role, 0), COMMON)


@lru_cache(maxsize=4096)
def _instruction_from_instruction(role: Role, earlier: Role) -> int:
    if role is Role.MOVE:
        return 1
    if role is earlier or any(role in alike and earlier in alike for alike in _INTERCHANGEABLE):
        return 2
    return earlier not in _SIDE_EFFECTS


@lru_cache(maxsize=8192)
def _op_from_op(kind: str, earlier: str) -> int:
    if kind == earlier:
        return 3
    if earlier in row_of(kind).origins:
        return 2
    return not is_silent(earlier)


def with_call_sites(forward: Relation, source: Cells, later: Cells) -> Relation:
    """Before inlining, a call stands for all the code that later stages hold in its place."""
    calls = defaultdict(list)
    for number, cell in source.cells.items():
        if cell.action == "tt.call" and cell.stack:
            calls[_place(cell.stack[0])].append(number)
    inlined = defaultdict(set)
    for number, cell in later.cells.items():
        for frame in cell.stack[1:]:
            for call in calls.get(_place(frame), ())[:_MOST_CANDIDATES]:
                inlined[call].add(number)
    edges = dict(forward.edges)
    for call, cells in inlined.items():
        edges[call] = tuple(sorted(cells.union(edges.get(call, ()))))
    return Relation(forward.basis, forward.source, forward.target, edges)
