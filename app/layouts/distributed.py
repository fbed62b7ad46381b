"""Layouts of tensors in registers: the rules that no vendor owns, and the choice among all the rules."""

from collections.abc import Callable
from dataclasses import replace

from app.layouts import amd, nvidia, volta
from app.layouts.algebra import LinearLayout, Point
from app.layouts.encoding import Encoding
from app.layouts.releases import Reading
from app.layouts.tiling import THREAD_INPUTS, Tiled, Tiling, operand_order, row_major
from parsers.release import Quirk


def distributed(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    rule = RULES.get(encoding.family)
    if rule is None:
        raise encoding.invalid("it is not a layout of registers, so it cannot be a parent")
    return rule(encoding, shape, reading)


def _blocked_counts(encoding: Encoding, rank: int) -> tuple[list[Point], Point]:
    counts = [encoding.powers(name, rank) for name in ("sizePerThread", "threadsPerWarp", "warpsPerCTA")]
    return counts, encoding.order("order", rank)


def _blocked(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    counts, order = _blocked_counts(encoding, len(shape))
    tiling = Tiling(len(shape))
    for name, count in zip(THREAD_INPUTS, counts, strict=True):
        tiling.spread_all(name, count, order)
    tiled = tiling.fit(shape, order, encoding.cluster(len(shape)))
    if reading.has(Quirk.BLOCKED_KEEPS_OVERHANG):
        return tiled
    return replace(tiled, linear=tiled.linear.without_register_copies())


def _slice(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    dim = encoding.integer("dim")
    if not 0 <= dim <= len(shape):
        raise encoding.invalid(
            f"dim is {dim}, but the parent of a rank-{len(shape)} slice has no such dimension"
        )
    parent = distributed(encoding.parent, (*shape[:dim], 1, *shape[dim:]), reading)
    linear = parent.linear.without_dim(dim)
    if not reading.has(Quirk.SLICE_KEEPS_SLICED_REGISTERS):
        kept = linear.without_register_copies()
        linear = _with_overhang(encoding, linear) if reading.has(Quirk.SLICE_KEEPS_OVERHANG) else kept
    return Tiled(
        linear,
        warp_tile=parent.warp_tile[:dim] + parent.warp_tile[dim + 1 :],
        tile=parent.tile[:dim] + parent.tile[dim + 1 :],
    )


def _with_overhang(encoding: Encoding, linear: LinearLayout) -> LinearLayout:
    """Drop the registers that run along the sliced dimension, but not those that overhang another one."""
    ancestor, dims = encoding, list(range(len(linear.shape)))
    while ancestor.family == "slice":
        sliced = ancestor.integer("dim")
        ancestor, dims = ancestor.parent, [dim + (dim >= sliced) for dim in dims]
    kept = linear.without_register_copies()
    if ancestor.family != "blocked":
        return kept
    sizes, order = ancestor.integers("sizePerThread"), ancestor.integers("order")
    own = Tiling(len(dims))
    for dim in order:
        if dim in dims:
            own.spread("register", dims.index(dim), sizes[dim])
    held = kept.bases["register"]
    first = [basis if basis in held else (0,) * len(dims) for basis in own.bases["register"]]
    return kept.replacing("register", first + [basis for basis in held if basis not in first])


def _linear(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    rank = len(shape)
    tiling = Tiling(rank, (*THREAD_INPUTS, "block"))
    for name in tiling.bases:
        tiling.add(name, encoding.points(name, rank))
    written = LinearLayout(tuple(tiling.extent), {name: tuple(held) for name, held in tiling.bases.items()})
    encoding.require_cover(written)
    # A larger tensor repeats the pattern, first along the dimensions in which the registers run.
    running = [dim for basis in written.bases["register"] for dim, step in enumerate(basis) if step]
    for dim in dict.fromkeys(running + row_major(rank)):
        tiling.repeat("register", dim, shape[dim])
    bases = {
        name: tuple(
            wrapped
            for basis in held
            if any(wrapped := tuple(step % extent for step, extent in zip(basis, shape, strict=True)))
            or name != "register"
            or not any(basis)
        )
        for name, held in tiling.bases.items()
    }
    linear = LinearLayout(shape, bases)
    return Tiled(linear, warp_tile=_reach(linear, "lane"), tile=_reach(linear, "lane", "warp"))


def _reach(linear: LinearLayout, *names: str) -> Point:
    """The extents that these inputs, or one thread's adjacent elements, stretch over."""
    steps = [basis for name in names for basis in linear.bases[name]]
    return tuple(
        max([linear.adjacent(dim), *(1 << basis[dim].bit_length() for basis in steps)])
        for dim in range(len(linear.shape))
    )


def _fma_operand(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    """Without tensor cores, each thread holds all of K for the rows or columns that it computes."""
    rank = len(shape)
    (sizes, lanes, warps), order = _blocked_counts(encoding.parent, rank)
    k = operand_order(rank, encoding.operand)[0]
    tiling = Tiling(rank)
    tiling.spread_all("register", (*sizes[:k], shape[k], *sizes[k + 1 :]), order)
    tiling.spread_all("lane", lanes, order, skip=k)
    tiling.spread_all("warp", warps, order, skip=k)
    return tiling.fit(shape, order, encoding.parent.cluster(rank, skip=k))


def _operand(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    rule = _OPERAND_RULES.get(encoding.parent.family)
    if rule is None:
        raise encoding.invalid(f"its parent is {encoding.parent.name}, which no dot computes in")
    if len(shape) < 2:
        raise encoding.invalid("an operand of a dot has at least two dimensions")
    return rule(encoding, shape, reading)


Rule = Callable[[Encoding, Point, Reading], Tiled]

RULES: dict[str, Rule] = {
    "blocked": _blocked,
    "slice": _slice,
    "linear": _linear,
    "generic_linear": _linear,
    "dot_op": _operand,
    "nvidia_mma_v1": volta.accumulator,
    "nvidia_mma_v2": nvidia.accumulator,
    "nvidia_mma_v3": nvidia.accumulator,
    "amd_mfma": amd.mfma_accumulator,
    "amd_wmma": amd.wmma_accumulator,
}

_OPERAND_RULES: dict[str, Rule] = {
    "blocked": _fma_operand,
    "nvidia_mma_v1": volta.operand,
    "nvidia_mma_v2": nvidia.operand,
    "nvidia_mma_v3": nvidia.operand,
    "amd_mfma": amd.mfma_operand,
    "amd_wmma": amd.wmma_operand,
}
