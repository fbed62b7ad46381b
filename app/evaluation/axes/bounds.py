"""Figures that remember what limits them. All are powers of two, so the least is their common divisor."""

from typing import Literal, NamedTuple, TypeAlias

from parsers.mlir.ir import Op, Value

UNLIMITED = 1 << 30
_MOST_CAUSES = 6

CauseKind: TypeAlias = Literal[
    "argument",  # a kernel argument with too weak a hint
    "constant",  # an odd number in the arithmetic
    "program",  # a bare program id
    "loaded",  # a value read from memory
    "stride",  # an index multiplied by `value` or `number`
    "operation",  # an op that the compiler cannot see through
    "uniform",  # the same value all along the dimension
    "range",  # an index, which differs from element to element
]


class Cause(NamedTuple):
    kind: CauseKind
    op: Op | None = None
    value: Value | None = None  # the argument to blame
    number: int | None = None  # the constant; for a stride in an argument, what it is a multiple of


class Bound(NamedTuple):
    size: int
    causes: tuple[Cause, ...] = ()


class Axis(NamedTuple):
    contiguity: Bound
    divisibility: Bound  # of the first element of each contiguous run; in bytes for pointers
    constancy: Bound

    @property
    def is_index(self) -> bool:
        """Whether it counts upward, if only between wraps that cannot be placed."""
        return self.contiguity.size > 1 or any(cause.kind == "range" for cause in self.contiguity.causes)

    @property
    def common_divisor(self) -> Bound:
        """What divides every element, and not only the first of a run."""
        return Bound(1, (Cause("range"),)) if self.is_index else self.divisibility


class Known(NamedTuple):
    """What is known of one value. A scalar has one axis."""

    axes: tuple[Axis, ...]
    constant: int | None = None
    argument: Value | None = None  # the buffer that a pointer points into, or the scalar that is repeated


def merged(*bounds: Bound) -> tuple[Cause, ...]:
    return tuple(dict.fromkeys(cause for bound in bounds for cause in bound.causes))[:_MOST_CAUSES]


def least(*bounds: Bound) -> Bound:
    size = min(bound.size for bound in bounds)
    tied = [bound for bound in bounds if bound.size == size]
    return tied[0] if len(tied) == 1 else Bound(size, merged(*tied))


def scaled(bound: Bound, factor: int) -> Bound:
    return Bound(min(bound.size * factor, UNLIMITED), bound.causes)


def power_of_two_in(number: int) -> int:
    return min(number & -number, UNLIMITED) if number else UNLIMITED


def opaque(value: Value, cause: Cause) -> Known:
    """Nothing is known, for this reason."""
    one = Bound(1, (cause,))
    return Known((Axis(one, one, one),) * len(extents(value)))


def repeated(value: Value, divisibility: Bound) -> tuple[Axis, ...]:
    uniform = Bound(1, (Cause("uniform"),))
    return tuple(Axis(uniform, divisibility, Bound(extent)) for extent in extents(value))


def constant(value: Value, number: int) -> Known:
    divisibility = Bound(power_of_two_in(number), (Cause("constant", value.producer, number=number),))
    return Known(repeated(value, divisibility), number)


def extents(value: Value) -> tuple[int, ...]:
    return value.type.shape or (1,)


def either(first: Known, second: Known) -> Known:
    """What holds whichever of the two a branch or a loop delivers."""
    if first is second or len(first.axes) != len(second.axes):
        return first
    return Known(
        tuple(_either_axis(one, other) for one, other in zip(first.axes, second.axes, strict=True)),
        first.constant if first.constant == second.constant else None,
        first.argument if first.argument is second.argument else None,
    )


def _either_axis(one: Axis, other: Axis) -> Axis:
    axis = Axis(*(least(mine, theirs) for mine, theirs in zip(one, other, strict=True)))
    if one.contiguity.size == other.contiguity.size:
        return axis
    return axis._replace(divisibility=in_shorter_runs(axis.divisibility, axis.contiguity))


def in_shorter_runs(divisibility: Bound, run: Bound) -> Bound:
    """Where a run is cut up, the pieces start only at multiples of their own length."""
    causes = tuple(cause for cause in run.causes if cause.kind != "uniform")
    return divisibility if divisibility.size <= run.size else Bound(run.size, causes)


def figures(known: Known) -> tuple[object, ...]:
    """Everything but the causes: a loop is settled once these stop changing."""
    return (*(bound.size for axis in known.axes for bound in axis), known.constant, known.argument)
