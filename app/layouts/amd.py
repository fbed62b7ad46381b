"""Fragments of AMD's matrix instructions: MFMA on CDNA (64 lanes) and WMMA on RDNA (32 lanes)."""

from app.layouts.algebra import Point
from app.layouts.encoding import Encoding
from app.layouts.releases import Reading
from app.layouts.tiling import Tiled, Tiling, operand_order, row_major
from parsers.release import Quirk

_MFMA_LANES = 64
_MFMA_SHAPES = ((32, 32), (16, 16), (64, 4), (4, 64))


def _mfma_instruction(mfma: Encoding, rank: int) -> Point:
    mfma.require_rank(rank, (2, 3))
    if mfma.has("nonKDim"):
        if sum(count > 1 for count in mfma.powers("warpsPerCTA", rank)) > 1:
            raise mfma.unsupported(
                "it is from ROCm's fork of Triton 2, whose numbering of warps is not known"
            )
        extents: Point = (mfma.integer("nonKDim"),) * 2
    else:
        extents = mfma.integers("instrShape")[:2]
    if extents not in _MFMA_SHAPES:
        raise mfma.invalid("MFMA instructions are 32 x 32, 16 x 16, 64 x 4 or 4 x 64")
    if extents == (64, 4) and not mfma.flag("isTransposed", False):
        raise mfma.invalid("the 64 x 4 instruction needs isTransposed = true")
    return extents


def _mfma_warps_along_m(mfma: Encoding, reading: Reading) -> bool:
    return mfma.flag("isTransposed", False) and reading.has(Quirk.MFMA_WARPS_ALONG_M)


def mfma_accumulator(mfma: Encoding, shape: Point, reading: Reading) -> Tiled:
    rank = len(shape)
    rows, columns = _mfma_instruction(mfma, rank)
    m, n = rank - 2, rank - 1
    warps, tiles = mfma.powers("warpsPerCTA", rank), mfma.powers("tilesPerWarp", rank, (1,) * rank)
    down, across, width = (n, m, rows) if mfma.flag("isTransposed", False) else (m, n, columns)
    doubles = mfma.integer("elementBitWidth", 32) == 64 or mfma.word("elementType") == "f64"
    run = 1 if doubles else 4
    tiling = Tiling(rank)
    tiling.spread("register", down, run)
    tiling.spread("lane", across, width)
    tiling.spread("lane", down, _MFMA_LANES // width)
    tiling.spread("register", down, max(1, rows * columns // (_MFMA_LANES * run)))
    # Registers run through all of N before they step along M.
    tiling.spread("register", n, tiles[n])
    if _mfma_warps_along_m(mfma, reading):
        tiling.spread_all("warp", warps, (m, n))
    else:
        tiling.spread("warp", n, warps[n])
        tiling.repeat("register", n, shape[n])
        tiling.spread("register", m, tiles[m])
        tiling.spread("warp", m, warps[m])
    tiling.spread_all("warp", warps, range(m))
    return tiling.fit(shape, row_major(rank), mfma.cluster(rank))


def mfma_operand(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    mfma, rank = encoding.parent, len(shape)
    width = _mfma_instruction(mfma, rank)[encoding.operand]
    order = operand_order(rank, encoding.operand)
    k, other = order[:2]
    tiling = Tiling(rank)
    tiling.spread("register", k, encoding.power("kWidth"))
    tiling.spread("lane", other, width)
    tiling.spread("lane", k, _MFMA_LANES // width)
    if width == 64:
        tiling.spread("register", k, 16)
    tiling.repeat("register", k, shape[k])
    tiling.spread("register", other, mfma.powers("tilesPerWarp", rank, (1,) * rank)[other])
    warp_order = row_major(rank)
    if _mfma_warps_along_m(mfma, reading):
        warp_order[:2] = warp_order[1::-1]
    tiling.spread_all("warp", mfma.powers("warpsPerCTA", rank), warp_order, skip=k)
    return tiling.fit(shape, order, mfma.cluster(rank))  # unlike other operands, CTAs split K too


def _wmma_instruction(wmma: Encoding, rank: int) -> tuple[int, Point]:
    """The version, and the instruction's M, N and K."""
    wmma.require_rank(rank, (2, 3))
    version, extents = wmma.integer("version", 1), wmma.powers("instrShape", 3, (16, 16, 16))
    if version not in (1, 2, 3):
        raise wmma.invalid(f"version is {version}, and WMMA has versions 1, 2 and 3")
    if extents[:2] != (16, 16) and (version, *extents[:2]) != (3, 32, 16):
        raise wmma.invalid("WMMA instructions are 16 x 16, or 32 x 16 in version 3")
    return version, extents


def _wmma_transposed(wmma: Encoding) -> bool:
    return wmma.flag("isTranspose", wmma.flag("isTransposed", False))


def _place_wmma_tiles(tiling: Tiling, wmma: Encoding, shape: Point, skip: int | None = None) -> None:
    """Lay out whole instruction tiles over registers and warps. An operand ignores steps along its K."""
    rank = tiling.rank
    grid = Tiling(rank)
    if wmma.has("ctaLayout"):
        for name in ("register", "warp"):
            grid.add(name, wmma.group("ctaLayout").points(name, rank))
    else:
        tiles, warps = wmma.powers("tilesPerWarp", rank, (1,) * rank), wmma.powers("warpsPerCTA", rank)
        for dim in row_major(rank):
            grid.spread("register", dim, tiles[dim])
            grid.spread("warp", dim, warps[dim])
            if dim == rank - 1 and skip is None:  # as in MFMA, registers run through all of N first
                grid.repeat("register", dim, shape[dim] // tiling.extent[dim])
    unit = [0 if dim == skip else extent for dim, extent in enumerate(tiling.extent)]
    for name in ("register", "warp"):
        steps = [
            tuple(step * size for step, size in zip(basis, unit, strict=True)) for basis in grid.bases[name]
        ]
        tiling.add(name, filter(any, steps) if name == "register" and skip is not None else steps)


def wmma_accumulator(wmma: Encoding, shape: Point, reading: Reading) -> Tiled:
    rank = len(shape)
    version, extents = _wmma_instruction(wmma, rank)
    down, across = (rank - 1, rank - 2) if _wmma_transposed(wmma) else (rank - 2, rank - 1)
    tiling = Tiling(rank)
    tiling.spread("lane", across, 16)
    if version == 1:  # the halves of the warp take alternate rows
        tiling.spread("lane", down, 2)
        tiling.spread("register", down, 8)
    else:
        tiling.spread("register", down, 8)
        tiling.spread("lane", down, 2)
        tiling.spread("register", down, extents[0] // 16)
    _place_wmma_tiles(tiling, wmma, shape)
    return tiling.fit(shape, row_major(rank), wmma.cluster(rank))


def wmma_operand(encoding: Encoding, shape: Point, reading: Reading) -> Tiled:
    wmma, rank = encoding.parent, len(shape)
    version, extents = _wmma_instruction(wmma, rank)
    order = operand_order(rank, encoding.operand)
    k, other = order[:2]
    run = encoding.power("kWidth", 16 if version == 1 else None)
    tiling = Tiling(rank)
    tiling.spread("register", k, run)
    tiling.spread("lane", other, 16)
    if version == 1:  # both halves of the warp hold the whole operand
        tiling.copy("lane", 2)
    else:
        tiling.spread("lane", k, 2)
    older = reading.has(Quirk.WMMA_OPERAND_SPLITS_K)
    depth, whole_k = (max(extents[2], shape[k]), None) if older else (extents[2], k)
    tiling.spread("register", k, max(1, depth // (2 * run)))
    tiling.spread("register", other, extents[encoding.operand ^ _wmma_transposed(wmma)] // 16)
    _place_wmma_tiles(tiling, wmma, shape, skip=k)
    return tiling.fit(shape, order, wmma.cluster(rank, skip=whole_k))
