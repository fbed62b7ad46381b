"""Requests and 32-byte sectors of each global access for a launch, as Nsight Compute counts them at L1.

A request is one instruction of one warp with at least one live lane. Only one owner stores an element
that several threads hold, or loads it atomically. ptxas merges the loads of a thread that provably
have one address.
"""

import math
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.analysis.accesses import Access, accesses_by_op, address_facts, axis_flow, laid_out
from app.analysis.ir import NO_TTGIR, gpu_ir
from app.core.budget import check_array, check_memory, current_budget, one_analysis
from app.core.errors import UserError
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.evaluation import addresses
from app.evaluation.addresses import Evaluator, Launch, Site
from app.layouts.algebra import LinearLayout, log2
from app.layouts.values import held_indices, layout_of
from app.linking.places import Place
from parsers.opcodes import Direction
from parsers.targets import SECTOR_BYTES

_ITERATIONS = 16
_ELEMENT_BUDGET = 6_000_000  # addresses to evaluate; it sets how many programs are sampled
_FEWEST_PROGRAMS, _MOST_PROGRAMS = 4, 256
_COUNTING_PASSES = 10  # over the lanes of an access, against the budget
LARGEST_TILE = 1 << 20
DEAD = np.iinfo(np.int64).max


class Request(Record):
    """An access's first request, for a picture."""

    program: tuple[int, ...]
    warp: int
    bytes_per_lane: int
    offsets: tuple[int | None, ...]  # by lane, from the buffer's start; None for a lane that is masked off


class AccessTraffic(Record):
    place: Place
    direction: Direction
    buffer: str | None
    width_bits: int | None
    requests: int | None = None
    sectors: int | None = None
    ideal_requests: int | None = None  # at the widest that the block allows
    ideal_sectors: int | None = None  # if each request's bytes were adjacent and aligned
    first_request: Request | None = None
    unknown: str | None = None


class Traffic(Record):
    load_requests: int | None = None
    load_sectors: int | None = None
    store_requests: int | None = None
    store_sectors: int | None = None
    basis: Literal["enumerated", "sampled", "unknown"] = "unknown"
    programs_evaluated: int = 0
    unknown: str | None = None  # why a total is missing
    accesses: tuple[AccessTraffic, ...] = ()


@dataclass
class _Tally:
    """One access's sums over the sampled programs."""

    access: Access
    indices: NDArray[np.int64] | None = None  # [request, lane] -> the lane's first element; -1 if idle
    requests_per_warp: int = 1
    unknown: str | None = None
    requests: float = 0
    sectors: float = 0
    ideal_sectors: float = 0
    first_request: Request | None = None


def evaluator(kernel: Kernel) -> Evaluator:
    return kernel.memo("TTGIR evaluator", lambda: Evaluator(kernel.mlir("ttgir")))


def traffic(kernel: Kernel, launch: Launch | None) -> Traffic:
    if gpu_ir(kernel) is None:
        return Traffic(unknown=NO_TTGIR)
    if kernel.manifest.target and kernel.target.vendor != "nvidia":
        return Traffic(unknown="Requests and sectors are counted for NVIDIA GPUs only.")
    if launch is None:
        return Traffic(unknown="The launch has no grid.")
    try:
        with one_analysis():
            return _traffic(kernel, launch)
    except UserError as error:
        return Traffic(unknown=str(error))


def _traffic(kernel: Kernel, launch: Launch) -> Traffic:
    evaluate = evaluator(kernel)
    by_op = accesses_by_op(kernel)
    tallies, held = {}, 0
    for site in evaluate.sites:
        tally = tallies[site] = _new_tally(kernel, site, by_op[site.op])
        held += 0 if tally.indices is None else tally.indices.nbytes
        check_memory(held)
    depths = evaluate.flow.loop_depths.items()
    work = sum(math.prod(site.shape) * (_ITERATIONS << 2 * max(n - 2, 0) if n else 1) for site, n in depths)
    wanted = min(max(_ELEMENT_BUDGET // max(work, 1), _FEWEST_PROGRAMS), _MOST_PROGRAMS)
    programs, weights = sample_grid(launch.grid, wanted)
    sampled = len(programs) < launch.program_count
    if any(tally.indices is not None for tally in tallies.values()):
        for event in evaluate.accesses(launch, programs, _ITERATIONS):
            _count(tallies[event.site], event, programs, weights)
            sampled = sampled or bool((event.weight > 1).any())
    rows = tuple(_row(tally) for tally in sorted(tallies.values(), key=lambda each: each.access.place.line))
    lacking = next((row for row in rows if row.requests is None and row.direction != "atomic"), None)
    return Traffic(
        load_requests=_total(rows, "load", "requests"),
        load_sectors=_total(rows, "load", "sectors"),
        store_requests=_total(rows, "store", "requests"),
        store_sectors=_total(rows, "store", "sectors"),
        basis="sampled" if sampled else "enumerated",
        programs_evaluated=len(programs),
        unknown=f"The {lacking.direction} at {lacking.place}: {lacking.unknown}" if lacking else None,
        accesses=rows,
    )


def sample_grid(grid: tuple[int, ...], wanted: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """About `wanted` programs, and how many each stands for.

    Each axis is cut into equal strata with one seeded pick in each, so that no period in the addresses can
    fall in step with the sample. The last program of an axis, where masks bite, stands for itself alone.
    """
    random = np.random.default_rng(0)
    axes: dict[int, list[tuple[int, int]]] = {}
    for done, axis in enumerate(sorted(range(len(grid)), key=lambda each: grid[each])):
        count = min(grid[axis], max(2, round(wanted ** (1 / (len(grid) - done)))))
        edges = [stratum * (grid[axis] - 1) // max(count - 1, 1) for stratum in range(count)]
        picks = [(int(random.integers(low, high)), high - low) for low, high in pairwise(edges)]
        axes[axis] = [*picks, (grid[axis] - 1, 1)]
        wanted = max(1, wanted // count)
    chosen = np.array(list(product(*(axes[axis] for axis in range(len(grid))))), dtype=np.int64)
    return chosen[:, :, 0], chosen[:, :, 1].astype(np.float64).prod(axis=1)


def _new_tally(kernel: Kernel, site: Site, access: Access) -> _Tally:
    indices = request_lanes(kernel, site, access)
    if isinstance(indices, str):
        return _Tally(access, unknown=indices)
    return _Tally(access, indices.reshape(-1, indices.shape[-1]), indices.shape[1])


def request_lanes(kernel: Kernel, site: Site, access: Access) -> NDArray[np.int64] | str:
    """[warp, request, lane] -> the index in the tile of that lane's first element, or -1. Or why not."""
    if site.form == "descriptor":
        return "The TMA unit moves the whole tile, with no requests from warps."
    if site.op.kind == "tt.atomic_poll":
        return "It reads again and again, until another program has written."
    if access.width_bits is None:
        return access.unknown or "Its width is not known."
    if site.shape and _slots(layout_of(kernel, laid_out(site).type).linear) > LARGEST_TILE:
        return f"Its threads hold more than {LARGEST_TILE:,} elements."
    return _lanes_of_scalar(kernel, site) if not site.shape else _lanes(kernel, site, access.width_bits)


def _slots(layout: LinearLayout) -> int:
    return math.prod(map(layout.size, layout.bases))


def _every_copy_asks(site: Site) -> bool:
    return site.kind == "load" and not site.op.has("atomic")


def _lanes_of_scalar(kernel: Kernel, site: Site) -> NDArray[np.int64]:
    if _every_copy_asks(site):
        return np.zeros((min(max(kernel.manifest.num_warps or 1, 1), 64), 1, 32), dtype=np.int64)
    return np.array([[[0] + [-1] * 31]], dtype=np.int64)


def _lanes(kernel: Kernel, site: Site, width_bits: int) -> NDArray[np.int64]:
    layout = layout_of(kernel, laid_out(site).type).linear.without_register_copies()
    starts = layout.bases["register"][log2(max(1, width_bits // (8 * site.element_bytes))) :]
    warps = layout.bases.get("warp", ()) + layout.bases.get("block", ())
    if _every_copy_asks(site):
        same = _constancy(kernel, site)
        starts = tuple(
            basis for basis in starts if any(step >= run for step, run in zip(basis, same, strict=False))
        )
    else:
        warps = tuple(filter(any, warps))
    issued = LinearLayout(layout.shape, {"register": starts, "lane": layout.bases["lane"], "warp": warps})
    indices = held_indices(issued).transpose(0, 2, 1)
    if not _every_copy_asks(site):
        copies = sum(1 << bit for bit, basis in enumerate(layout.bases["lane"]) if not any(basis))
        indices = np.where(np.arange(indices.shape[-1]) & copies, -1, indices)
    return indices


def _constancy(kernel: Kernel, site: Site) -> list[int]:
    """By dimension: how many neighbours provably have the same address and the same mask."""
    operands = [address_facts(kernel, site)]
    operands += [axis_flow(kernel)[site.mask]] if site.mask and site.mask.type.shape else []
    return [
        min(axis.constancy.size for axis in axes)
        for axes in zip(*(each.axes for each in operands), strict=False)
    ]


def lane_starts(
    event: addresses.Access, mask: NDArray[np.bool_] | None, indices: NDArray[np.int64]
) -> NDArray[np.int64] | None:
    """[program, request, lane] -> the lane's offset in the buffer, or DEAD. None if that is not known."""
    if (offsets := event.offsets) is None or mask is None:
        return None
    count = len(offsets)
    check_array(count * indices.size)
    current_budget().spend(8, _COUNTING_PASSES * count * indices.size)
    live = mask.reshape(count, -1)[:, indices] & (indices >= 0)
    return np.where(live, offsets.reshape(count, -1)[:, indices], DEAD)


def _count(
    tally: _Tally, event: addresses.Access, programs: NDArray[np.int64], weights: NDArray[np.float64]
) -> None:
    if tally.indices is None or tally.unknown:
        return
    if (starts := lane_starts(event, event.mask, tally.indices)) is None:
        tally.unknown = f"It {event.unknown or 'depends on data'}."
        return
    live, width = starts != DEAD, (tally.access.width_bits or 8) // 8
    if tally.first_request is None and live.any():
        program, request = np.argwhere(live.any(axis=2))[0]
        tally.first_request = Request(
            program=tuple(programs[program].tolist()),
            warp=int(request) // tally.requests_per_warp,
            bytes_per_lane=width,
            offsets=tuple(None if start == DEAD else start for start in starts[program, request].tolist()),
        )
    starts.sort(axis=2)
    weight = weights * event.weight
    tally.requests += float(live.any(axis=2).sum(axis=1) @ weight)
    # A lane's bytes are aligned to their own size, so they never straddle two sectors.
    tally.sectors += float(distinct_units(starts, SECTOR_BYTES).sum(axis=1) @ weight)
    tally.ideal_sectors += float((-(-distinct_units(starts, 1) * width // SECTOR_BYTES)).sum(axis=1) @ weight)


def distinct(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """As `np.unique`, whose hash table is tens of times slower than a sort on strided addresses."""
    ordered = np.sort(values, axis=None)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])


def distinct_units(ordered: NDArray[np.int64], unit: int) -> NDArray[np.int64]:
    """How many units of memory the live lanes of each request touch."""
    units = ordered >> log2(unit)
    changes = np.count_nonzero(units[..., 1:] != units[..., :-1], axis=-1)
    return np.asarray(changes + (ordered[..., -1] != DEAD))


def _row(tally: _Tally) -> AccessTraffic:
    access = tally.access
    row = AccessTraffic(
        place=access.place,
        direction=access.direction,
        buffer=access.buffer,
        width_bits=access.width_bits,
        unknown=tally.unknown,
    )
    if tally.unknown:
        return row
    widening = (access.possible_bits or 1) / (access.width_bits or 1) if access.possible_bits else 1
    figures = {
        "requests": round(tally.requests),
        "sectors": round(tally.sectors),
        "ideal_requests": math.ceil(round(tally.requests) / widening),
        "ideal_sectors": round(tally.ideal_sectors),
        "first_request": tally.first_request,
    }
    return row.model_copy(update=figures)


def _total(rows: tuple[AccessTraffic, ...], direction: Direction, field: str) -> int | None:
    figures = [getattr(row, field) for row in rows if row.direction == direction]
    return None if None in figures else sum(figures)
