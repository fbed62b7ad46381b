"""The columns of the op table."""

from typing import Literal, NamedTuple, TypeAlias, cast

# What an op's code does. Each op has one, and the linker knows the instructions of each.
Work: TypeAlias = Literal[
    "none",  # it only renames or rearranges values
    "unknown",
    "function", "return", "call", "loop", "branch", "partition",
    "load", "store", "atomic", "copy", "tile_copy", "commit", "wait",
    "local_load", "local_store", "slice", "tensor_memory", "convert_layout", "collective",
    "mma", "wgmma", "wgmma_wait", "tcgen05",
    "barrier", "mbarrier", "fence", "tensor_map", "tensor_map_fence", "descriptor_cast", "global_scratch",
    "grid", "range", "offset", "add", "multiply", "divide", "extreme", "compare", "select", "resize",
    "and", "or", "xor", "shl", "shr",
    "fadd", "fsub", "fmul", "fdiv", "fma", "fextreme", "fsign", "fcompare", "fconvert",
    "exp", "exp2", "root", "library", "assembly",
]  # fmt: skip

Trait: TypeAlias = Literal[
    "reads",  # global memory
    "writes",  # global memory. An op that does both is a read-modify-write
    "asynchronous",  # its access goes on after the op, and bypasses the registers
    "dot",
    "waits",
    "allocates",  # a buffer in shared memory
    "borrows",  # shared memory, while it runs
    "fixes_layout",  # it needs one layout and no other, where most ops take their operands'
    "moves",  # it passes its first operand on, in another layout or another memory
    "unpacks",  # two 4-bit floats from each byte
    "elementwise",
    "combines",  # its region is a function of elements, and not control flow
    "yields",  # it ends a region, and hands its operands to the op around it
    "rematerialized",  # the compiler makes it again in another layout, and does not convert its result
]


class OpRow(NamedTuple):
    kind: str
    traits: frozenset[Work | Trait]
    work: Work
    explanation: str | None
    # Roles in written order. `*name` is a list in square brackets, and `name=` follows that keyword.
    operands: tuple[str, ...]
    origins: tuple[str, ...]  # the TTIR ops that it is made from or for; first the one whose work it does
    spellings: tuple[str, ...]  # its names in older releases, but for a renamed dialect
    python: tuple[str, ...]  # the operators and calls that give it
    gives: str  # where the printed types are not those of its results: a type, or a rule of results.py


def op(
    kind: str,
    traits: str,
    explanation: str | None,
    operands: str = "",
    *,
    of: str = "",
    was: str = "",
    py: str = "",
    gives: str = "",
) -> OpRow:
    """A row, with each list as words. The first of `traits` is the op's work."""
    words = cast("list[Work]", traits.split())
    lists = (tuple(each.split()) for each in (operands, of, was, py))
    return OpRow._make((kind, frozenset(words), words[0], explanation, *lists, gives))
