"""A layout in a sentence or two."""

from app.core.wording import counted
from app.layouts.algebra import Point, Span
from app.layouts.banks import BANK_BYTES, BANKS
from app.layouts.engine import Layout


def summarize(layout: Layout) -> str:
    describe = {"registers": _registers, "shared": _shared, "tensor_memory": _tensor_memory}[layout.space]
    sentences = describe(layout)
    linear = layout.linear
    if (ctas := linear.size("block")) > 1:
        parts = 1 << Span(linear.flat("block")).rank
        sentences.append(
            f"{ctas} CTAs hold {parts} different parts." if parts > 1 else f"All {ctas} CTAs hold the same."
        )
    return " ".join(sentences)


def _extents(shape: Point) -> str:
    return " \u00d7 ".join(map(str, shape)) if len(shape) > 1 else counted(shape[0], "element")


def _direction(dim: int, rank: int) -> str:
    return {1: "", 2: " of a row" if dim else " of a column"}.get(rank, f" along dimension {dim}")


def _registers(layout: Layout) -> list[str]:
    linear = layout.linear
    rank, held = len(linear.shape), linear.distinct_registers
    dim = max(range(rank), key=lambda dim: (linear.adjacent(dim), dim == linear.fastest_dim))
    run = linear.adjacent(dim)
    if run == 1:
        holds = counted(held, "element") + (", none adjacent" if held > 1 else "")
    else:
        holds = f"{run} adjacent elements{_direction(dim, rank)}" + (
            f" ({held:,} in all)" if held > run else ""
        )
    covers = "the whole tensor" if layout.warp_tile == linear.shape else _extents(layout.warp_tile)
    clauses = [f"Each thread holds {holds}", f"a warp covers {covers}"]
    if periods := _periods(layout):
        clauses.append(f"the pattern repeats every {' and '.join(periods)}")
    sentences = ["; ".join(clauses) + "."]
    within_cta = linear.replacing("block", ())
    if (threads := within_cta.copies * held // linear.size("register")) > 1:
        sentences.append(f"Each element is held by {threads:,} threads.")
    if held < linear.size("register"):
        sentences.append(f"A thread has each of its elements in {linear.size('register') // held} registers.")
    return sentences


def _periods(layout: Layout) -> list[str]:
    rank = len(layout.tile)
    nouns = {1: ["element"], 2: ["row", "column"]}.get(rank)
    return [
        counted(extent, nouns[dim]) if nouns else f"{extent} along dimension {dim}"
        for dim, extent in enumerate(layout.tile)
        if any(basis[dim] >= extent for basis in layout.linear.bases["register"])
    ]


def _shared(layout: Layout) -> list[str]:
    linear = layout.linear
    rank, dim = len(linear.shape), linear.fastest_dim
    offsets = linear.bases["offset"]
    swizzles = [basis[dim] & -basis[dim] for basis in offsets if basis[dim] and sum(map(bool, basis)) > 1]
    order = {1: "Elements lie in order", 2: "Rows are contiguous" if dim else "Columns are contiguous"}
    sentence = order.get(rank, f"Dimension {dim} is contiguous")
    if any(step & step - 1 for step in linear.flat("offset")):
        unit = min(swizzles, default=1)
        size = f" ({counted(unit * layout.element_bytes, 'byte')})" if layout.element_bytes else ""
        sentence += f", swizzled in groups of {counted(unit, 'element')}{size}"
    elif rank > 1:
        sentence += ", with no swizzle"
    sentences = [sentence + "."]
    if layout.padding:
        pads = [f"{counted(pad, 'element')} after every {interval:,}" for interval, pad in layout.padding]
        sentences.append(f"Padding adds {', and '.join(pads)}.")
    if layout.shared_bytes is None:
        sentences.append(
            f"With no dtype given, each element is taken to fill one of the {BANKS} {BANK_BYTES}-byte banks."
        )
    elif (layout.buffers or 1) > 1:
        sentences.append(f"{layout.buffers} such buffers take {layout.shared_bytes:,} bytes.")
    else:
        sentences.append(f"It takes {layout.shared_bytes:,} bytes.")
    return sentences


def _tensor_memory(layout: Layout) -> list[str]:
    linear = layout.linear
    sentence = f"It spreads over the {linear.size('row')} rows of tensor memory"
    if layout.bits:
        sentence += (
            f", and takes {counted(max(1, linear.size('col') * layout.bits // 32), 'column')} of 32 bits"
        )
    sentences = [sentence + (f" for each of {layout.buffers} buffers." if (layout.buffers or 1) > 1 else ".")]
    if layout.family == "tensor_memory_scales":
        sentences.append("Each of the four warps has its own copy.")
    return sentences
