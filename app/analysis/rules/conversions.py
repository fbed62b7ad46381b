"""Layout conversions that go through shared memory on each pass of a loop."""

from collections import defaultdict
from collections.abc import Iterator

from app.analysis.accesses import accesses
from app.analysis.advice import Advice, warps_times
from app.analysis.conversions import Anchor, Conversion, conversions
from app.analysis.ir import is_unfinished, ops_of, runs_briefly
from app.analysis.rules.finding import Finding, finding
from app.core.kernel import Kernel
from app.core.wording import counted
from parsers.mlir.ops import row_of

_SMALL_CONVERSION_BYTES = 2048  # a vector of row maxima or indices, not a tile

# Plain Triton has no word for a layout, so the advice is about the ops that fix the two.
_OTHER_BLOCKS = "Try another num_warps or block shape, from which the layouts follow."
_ADVICE = {
    ("dot", "dot"): (
        "A result stays in registers for the next dot if each warp holds whole rows of it. "
        "Give the tile 16 rows or more for each warp, and do not transpose it."
    ),
    ("dot", "write"): "If the results of the passes can be summed or joined, store them once after the loop.",
    ("dot", "read"): (
        "A loaded tile meets a dot's result. Load it before the loop if it does not change, "
        "compute it from tl.arange if it is a mask, or keep it in a variable if it is a running sum."
    ),
    ("operand", "read"): (
        "A loaded tile is rearranged to become a dot's operand. Try passing it to tl.dot just as it is "
        "loaded, with no cast, arithmetic or tl.trans between."
    ),
    ("read", "read"): (
        "The two loads take different numbers of elements for each thread. "
        "Try a smaller block or more warps, so that each thread has only one."
    ),
}


def conversion_findings(kernel: Kernel) -> Iterator[Finding]:
    """One for each loop. A conversion that runs once, or a plain transpose, is the price of coalescing."""
    by_loop: dict[int, list[Conversion]] = defaultdict(list)
    for each in conversions(kernel).items:
        if each.kind == "shared" and each.loop_line and (each.bytes or 0) >= _SMALL_CONVERSION_BYTES:
            by_loop[each.loop_line].append(each)
    if not by_loop or is_unfinished(kernel):
        return
    brief = {loop.line for loop in ops_of(kernel, "scf.for") if runs_briefly(loop)}
    for line, group in by_loop.items():
        if line in brief or all(map(_is_plain_transpose, group)):
            continue
        group.sort(key=lambda each: -(each.bytes or 0))
        worst, total = group[0], sum(each.bytes or 0 for each in group)
        message = (
            f"Each pass of the loop sends {total:,} bytes through shared memory, with barriers, for "
            f"{counted(len(group), 'layout conversion')}. {'The largest' if group[1:] else 'It'} takes "
            f"{worst.tensor} from {_side(worst.from_layout, worst.producer)} "
            f"to {_side(worst.to_layout, worst.consumer)}."
        )
        places = [each.place for each in group]
        yield finding("layout-conversions", "warning", places, message, _advice(kernel, worst), worst.tensor)


def _advice(kernel: Kernel, conversion: Conversion) -> Advice | str:
    if line := _narrow_side(kernel, conversion):
        return (
            f"The access on TTGIR line {line} has a layout of its own because it is narrow. "
            "Widen it, and the two layouts may become one."
        )
    works = list(map(_work, (conversion.producer, conversion.consumer)))
    if works == ["read", "dot"] and conversion.to_layout in ("dot_op", "linear"):
        works[1] = "operand"
    first, second = sorted(works)
    if (first, second) == ("read", "read"):
        return Advice(_ADVICE[first, second], warps_times(kernel, 2))
    return _ADVICE.get((first, second)) or Advice(_OTHER_BLOCKS, warps_times(kernel, 0.5, 2))


def _work(anchor: Anchor | None) -> str:
    traits = row_of(anchor.op).traits if anchor else ()
    return "dot" if "dot" in traits else "write" if "writes" in traits else "read" * ("reads" in traits)


def _narrow_side(kernel: Kernel, conversion: Conversion) -> int | None:
    if not conversion.from_layout == conversion.to_layout == "blocked":
        return None
    lines = [anchor.place.line for anchor in (conversion.producer, conversion.consumer) if anchor]
    sides = (each for each in accesses(kernel).items if each.place.line in lines)
    return next(
        (each.place.line for each in sides if any(limit.kind == "alignment" for limit in each.limits)), None
    )


def _is_plain_transpose(conversion: Conversion) -> bool:
    return conversion.transposes and conversion.from_layout == conversion.to_layout == "blocked"


def _side(layout: str, anchor: Anchor | None) -> str:
    return f"the {layout} layout" + (f" of `{anchor.op}` (TTGIR line {anchor.place.line})" if anchor else "")
