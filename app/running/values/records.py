"""What the value viewer is asked, and what it answers."""

from typing import Annotated, Literal

from pydantic import Field

from app.core.manifest import Record, Stage
from app.linking.places import Place

Index = Annotated[int, Field(ge=0, lt=1 << 63)]


class ValueChoice(Record):
    """A value as one op gives or takes it."""

    place: Place
    name: str  # "%12"
    op: str
    role: Literal["result", "argument", "operand"]
    type: str  # "64x32 f16"


class ValueChoices(Record):
    choices: tuple[ValueChoice, ...] = Field((), description="The likeliest first")
    note: str | None = Field(None, description="Why there are none, or why they are another op's")


class ValueQuery(Record):
    stage: Stage
    line: int
    name: str | None = None  # by default, the line's first choice
    program: Annotated[tuple[Index, ...], Field(max_length=3)] = ()  # x, y, z; 0 where left out
    passes: tuple[Index, ...] = ()  # from 0, outermost loop first. For loops left out, the first that has it
    calls: tuple[int, ...] = ()  # the lines of the calls that lead to its function, outermost first


class LoopPass(Record):
    place: Place
    number: int = Field(description="From 0")
    count: int | None = Field(description="In these passes of the loops around it. Null if too many to count")
    counter: str | None = Field(description="The loop's variable in this pass: `%k = 64`")


class Tensor(Record):
    """Elements are in row-major order, and the other lists hold their indices."""

    kind: Literal["float", "int", "bool", "pointer"]
    shape: tuple[int, ...]
    bits: int
    elements: list[str] = Field(
        description="As text, since JSON has no NaN and no 64-bit integers. A pointer is a buffer and an "
        "offset in elements: `x_ptr+128`. An undefined element is `?`"
    )
    minimum: str | None = Field(description="Of the finite elements that are neither masked nor undefined")
    maximum: str | None
    nan: list[int]
    infinite: list[int]
    masked: list[int] = Field(description="Turned off by the mask of the op's access")
    undefined: list[int] = Field(description="Made from an element that nothing gave a value")
    outside: list[int] = Field(description="Accessed, or pointing, outside the buffer")


class SeenValue(Record):
    """It has a `tensor`, a `description`, or the reason why it is `missing`."""

    choice: ValueChoice
    program: tuple[int, int, int]
    loops: tuple[LoopPass, ...] = ()
    calls: tuple[int, ...] = ()
    call_paths: tuple[tuple[int, ...], ...] = Field((), description="Each way to call the value's function")
    tensor: Tensor | None = None
    description: str | None = Field(None, description="Of what has no elements, such as a descriptor")
    missing: str | None = None
    first_computed: tuple[int, ...] | None = Field(None, description="The first passes that do have it")
    first_nan: tuple[int, ...] | None = Field(None, description="The first passes in which it holds a NaN")
    notes: tuple[str, ...] = ()
