"""The state of a run, and of the programs that are at one place in it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from app.interpreter.listener import Listener
from app.interpreter.memory import Access, Memory
from app.interpreter.values import Array, Dtype, Held, Shadowed, plain, take
from parsers.mlir import Block, Module, Op, Type, Value
from parsers.release import Release, tell_release
from parsers.targets import Target

T = TypeVar("T")
Running: TypeAlias = Generator[Op, None, T]  # yields an op at which it waits for others


@dataclass(eq=False)
class Run:
    module: Module
    grid: tuple[int, int, int]
    target: Target
    listeners: Sequence[Listener]
    memory: Memory = field(default_factory=Memory)
    printed: list[str] = field(default_factory=list)
    shadowed: bool = False  # whether any value has had a shadow
    progress: int = 0  # grows with all that could end another's wait
    pauses: set[Op] = field(default_factory=set)  # after these ops, a program lets others run
    prepared: dict[Block, Any] = field(default_factory=dict)
    _hearers: dict[tuple[str, bool], list[Any]] = field(default_factory=dict)

    def hearers(self, event: str, combining: bool = False) -> list[Any]:
        """The listeners' methods of this name, where they are overridden."""
        if (event, combining) not in self._hearers:
            self._hearers[event, combining] = [
                getattr(each, event)
                for each in self.listeners
                if getattr(type(each), event) is not getattr(Listener, event)
                and (each.hears_combiners or not combining)
            ]
        return self._hearers[event, combining]

    @cached_property
    def release(self) -> Release:
        return tell_release({"ttir": self.module.text})

    def coordinates(self, programs: Any) -> tuple[Any, Any, Any]:
        """The x, y and z of a program's number, or of an array of them."""
        x, y, _ = self.grid
        return programs % x, programs // x % y, programs // (x * y)


@dataclass(eq=False)
class Batch:
    """Programs that start together."""

    programs: Array
    state: dict[Any, Any] = field(default_factory=dict)  # for rules and listeners


class Scope(dict[Value, Held]):
    """Live values. Those of the scope around it are narrowed to this one's rows when first used."""

    def __init__(self, outer: Scope | None = None, rows: Array | None = None) -> None:
        self.outer, self.rows = outer, rows

    def __missing__(self, value: Value) -> Held:
        if self.outer is None:
            raise LookupError(f"{value.name} is not defined")
        if self.rows is None:
            return self.outer[value]
        held = self[value] = take(self.outer[value], self.rows)
        return held


@dataclass(eq=False, slots=True)
class Frame:
    """Programs that run in step, one to a row. Those that take another branch are in another frame."""

    run: Run
    batch: Batch
    programs: Array  # their numbers: x + grid x * (y + grid y * z)
    slots: Array  # their places in the batch
    scope: Scope = field(default_factory=Scope)
    passes: list[tuple[Op, int]] = field(default_factory=list)  # of the loops around, outermost first
    calls: tuple[Op, ...] = ()
    partition: tuple[Op, int] | None = None  # of warps
    combining: bool = False

    @property
    def count(self) -> int:
        return len(self.programs)

    @property
    def memory(self) -> Memory:
        return self.run.memory

    def child(self, rows: Array | None = None, **changes: Any) -> Frame:
        """For some of the rows, or for all of them in a call or a partition."""
        if rows is not None:
            changes |= {"programs": self.programs[rows], "slots": self.slots[rows]}
        return replace(self, scope=Scope(self.scope, rows), passes=[*self.passes], **changes)

    def __getitem__(self, value: Value) -> Held:
        return plain(self.scope[value])

    def held(self, values: Iterable[Value]) -> list[Held]:
        """With their shadows, to be handed to a region."""
        return [self.scope[value] for value in values]

    def operands(self, op: Op, role: str) -> list[Held]:
        return [self[value] for value in _in_role(op, role)]

    def operand(self, op: Op, role: str) -> Held:
        """None if the op has no such operand."""
        found = _in_role(op, role)
        return self[found[0]] if found else None

    def full(self, array: Array, shape: Type | Sequence[int]) -> Array:
        """With every program and every element."""
        return np.broadcast_to(array, (self.count, *(shape.shape if isinstance(shape, Type) else shape)))

    def shadow(self, value: Value, name: str) -> Array | None:
        held = self.scope[value]
        return held.shadows.get(name) if type(held) is Shadowed else None

    def set_shadow(self, value: Value, name: str, shadow: Array) -> None:
        """A note on each element, which goes with the value through regions and calls. Zero is no note."""
        held = self.scope[value]
        others = held.shadows if type(held) is Shadowed else {}
        self.scope[value] = Shadowed(plain(held), {**others, name: shadow})
        self.run.shadowed = True

    def tell(self, event: str, *details: Any) -> None:
        for hear in self.run.hearers(event, self.combining):
            hear(self, *details)

    def wait(self, op: Op, is_ready: Callable[[], object]) -> Running[None]:
        """Lets other partitions and programs run meanwhile."""
        while not is_ready():
            yield op
        self.run.progress += 1

    def load(
        self,
        op: Op,
        addresses: Array,
        dtype: Dtype,
        mask: Array | None = None,
        other: Array | None = None,
        shape: Sequence[int] | None = None,
    ) -> Array:
        """Zero outside a buffer, and where the mask is false and there is no `other`."""
        access = self.reach(op, "load", addresses, mask, dtype.itemsize, shape)
        values = access.read(dtype)
        if access.mask is not None and other is not None and other.view(f"u{other.itemsize}").any():
            values = np.where(access.mask, values, other)
        access.values = values
        self.tell("access", access)
        return values

    def store(
        self,
        op: Op,
        addresses: Array,
        values: Array,
        mask: Array | None = None,
        shape: Sequence[int] | None = None,
    ) -> None:
        shape = np.broadcast_shapes(_tile(addresses, mask), values.shape[1:]) if shape is None else shape
        access = self.reach(op, "store", addresses, mask, values.itemsize, shape)
        access.values = self.full(values, shape)
        if any(each.hears_overwritten for each in self.run.listeners):
            access.old = access.read(values.dtype)
        access.write(access.values)
        self.run.progress += 1
        self.tell("access", access)

    def reach(
        self,
        op: Op,
        kind: Literal["load", "store", "atomic"],
        addresses: Array,
        mask: Array | None,
        size: int,
        shape: Sequence[int] | None,
    ) -> Access:
        mask = None if mask is None or mask.all() else mask
        if kind != "load" or self.run.hearers("access"):
            whole = (self.count, *(_tile(addresses, mask) if shape is None else shape))
        else:  # what is the same along an axis is read once
            whole = addresses.shape if mask is None else np.broadcast_shapes(addresses.shape, mask.shape)
        addresses = addresses if addresses.shape == whole else np.broadcast_to(addresses, whole)
        mask = mask if mask is None or mask.shape == whole else np.broadcast_to(mask, whole)
        return self.memory.reach(op, kind, addresses, mask, size)


def _tile(addresses: Array, mask: Array | None) -> tuple[int, ...]:
    return addresses.shape[1:] if mask is None else np.broadcast_shapes(addresses.shape, mask.shape)[1:]


@lru_cache(maxsize=8192)
def _in_role(op: Op, role: str) -> list[Value]:
    return op.operands_as(role)
