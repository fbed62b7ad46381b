"""Fragments of `mma.sync` (MMA v2) and `wgmma` (MMA v3), as the PTX ISA draws them."""

from dataclasses import replace

from app.layouts.algebra import Point, is_power_of_two, log2
from app.layouts.encoding import Encoding
from app.layouts.releases import Reading
from app.layouts.tiling import Tiled, Tiling, column_major, operand_order, row_major
from parsers.release import Quirk


def _fragment(rank: int, inner: int, outer: int, run: int, extents: tuple[int, int]) -> Tiling:
    """Four lanes share a line of the fragment, `run` adjacent elements each; the 32 lanes take 8 lines."""
    tiling = Tiling(rank)
    tiling.spread("register", inner, run)
    tiling.spread("lane", inner, 4)
    tiling.spread("lane", outer, 8)
    tiling.spread("register", outer, extents[0] // 8)
    tiling.spread("register", inner, extents[1] // (4 * run))
    return tiling


def _instruction(mma: Encoding, rank: int) -> tuple[int, int]:
    """The rows and columns of one warp's part of an instruction's result."""
    hopper = mma.family == "nvidia_mma_v3"
    mma.require_rank(rank, (2,) if hopper else (2, 3))
    if not hopper and not mma.has("instrShape"):
        return 16, 8
    stated = mma.integers("instrShape")
    if len(stated) != (3 if hopper else rank):
        wanted = "M, N and K" if hopper else "one extent for each dimension"
        raise mma.invalid(f"instrShape must give {wanted}")
    rows, columns = stated[:2] if hopper else stated[-2:]
    if not all(is_power_of_two(extent) and extent >= 8 for extent in (rows, columns)):
        raise mma.invalid("the M and N of instrShape must be powers of two from 8 up")
    return rows, columns


def _warp_order(mma: Encoding, rank: int, reading: Reading) -> list[int]:
    # The four warps of a wgmma's warp group lie under each other.
    if mma.family == "nvidia_mma_v3" or reading.has(Quirk.MMA_WARPS_ALONG_M):
        return column_major(rank)
    return row_major(rank)


def accumulator(mma: Encoding, shape: Point, reading: Reading) -> Tiled:
    rank = len(shape)
    tiling = _fragment(rank, rank - 1, rank - 2, 2, _instruction(mma, rank))
    tiling.spread_all("warp", mma.powers("warpsPerCTA", rank), _warp_order(mma, rank, reading))
    return tiling.fit(shape, row_major(rank), mma.cluster(rank))


def operand(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    mma, rank, is_b = encoding.parent, len(shape), encoding.operand == 1
    rows, _ = _instruction(mma, rank)
    if is_b and mma.family == "nvidia_mma_v3":
        raise encoding.invalid("wgmma takes operand B from shared memory, never from registers")
    if rows == 8 and reading.has(Quirk.OPERAND_OF_16_ROWS):
        rows = 16
    run = _k_width(encoding, reading)
    order = operand_order(rank, encoding.operand)
    k, other = order[:2]
    depth = run * (
        4 if rows == 8 else 8
    )  # the fp64 instruction, m8n8k4, has one step of K; the rest have two
    tiling = _fragment(rank, k, other, run, (8 if is_b else rows, depth))
    tiling.spread_all("warp", mma.powers("warpsPerCTA", rank), _warp_order(mma, rank, reading), skip=k)
    tiled = tiling.fit(shape, order, mma.cluster(rank, skip=k))
    if mma.family == "nvidia_mma_v3" or rows == 8:
        return tiled
    registers = _older_register_order(list(tiled.linear.bases["register"]), log2(run), is_b, other, reading)
    return replace(tiled, linear=tiled.linear.replacing("register", registers))


def _k_width(encoding: Encoding, reading: Reading) -> int:
    if encoding.has("kWidth") and encoding.integer("kWidth"):
        return encoding.power("kWidth")
    return max(1, 32 // reading.element_bits(encoding, "it has no kWidth"))


def _older_register_order(
    registers: list[Point], run: int, is_b: bool, other: int, reading: Reading
) -> list[Point]:
    """Old releases list registers as one `ldmatrix.x4` fills them. `run` counts the bits of kWidth."""
    if not is_b:
        if reading.has(Quirk.OPERAND_A_K_FIRST):
            registers[run], registers[run + 1] = registers[run + 1], registers[run]
    elif reading.has(Quirk.OPERAND_B_IN_PAIRS):
        pair = next((basis for basis in registers if basis[other]), None)
        if pair:
            registers.remove(pair)
        position = run + 1 if reading.has(Quirk.OPERAND_A_K_FIRST) else run
        registers.insert(position, pair or (0,) * len(registers[0]))
    return registers
