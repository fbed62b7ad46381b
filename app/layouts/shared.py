"""Layouts of shared memory: which element lies at each offset."""

from collections.abc import Callable

from app.layouts.algebra import LinearLayout, Point, log2
from app.layouts.encoding import Encoding
from app.layouts.releases import Reading
from app.layouts.tiling import Tiling, per_cta
from parsers.release import Quirk

_TMA_BOX_LIMIT = 256  # the largest extent that one TMA copy moves


def _offsets(rank: int) -> Tiling:
    return Tiling(rank, ("offset",))


def _swizzled(encoding: Encoding, shape: Point, reading: Reading) -> LinearLayout:
    """Each row XORs its columns, in groups of `vec`, with a phase that the row's number gives."""
    rank = len(shape)
    order, cluster = encoding.order("order", rank), encoding.cluster(rank)
    vec, per_phase, phases = (encoding.power(name) for name in ("vec", "perPhase", "maxPhase"))
    rotating = encoding.family == "amd_rotating_shared"
    part = shape if rotating else per_cta(shape, cluster)
    tiling = _offsets(rank)
    column = order[0]
    tiling.spread("offset", column, part[column])
    for row in (1 << bit for bit in range(log2(part[order[1]]) if rank > 1 else 0)):
        phase = row // per_phase % phases
        if rotating:  # each further block of rows starts from another phase
            phase ^= row // (per_phase * phases) % phases
        if vec * phase >= part[column] and reading.has(Quirk.WIDE_SWIZZLE_UNDEFINED):
            reading.remark(
                "This swizzle is wider than a row, which Triton defines only from 3.2. It is shown so."
            )
        basis = list(tiling.along(order[1], row))
        basis[column] = vec * phase % part[column]
        tiling.add("offset", [tuple(basis)])
    tiling.spread_all("offset", part, order[2:])
    return tiling.fit(shape, order, cluster, by="offset").linear


def _nvmma_parameters(encoding: Encoding, rank: int, reading: Reading) -> tuple[int, int, bool]:
    """The swizzle's width in bytes, an element's bits, and whether dimension 0 is the contiguous one."""
    if encoding.has("hasLeadingOffset"):
        encoding.require_rank(rank, (1, 2))
        transposed = encoding.order("order", rank) == (0, 1)
        phases = encoding.power("maxPhase")
        if phases == 1:
            return 0, reading.bits or 8, transposed
        if encoding.power("perPhase") * phases != 8:
            raise encoding.invalid("with hasLeadingOffset, perPhase times maxPhase must be 8")
        if encoding.power("vec") > 16:
            raise encoding.invalid("with hasLeadingOffset, vec is the number of elements in 16 bytes")
        return 16 * phases, 128 // encoding.power("vec"), transposed
    width, bits = encoding.integer("swizzlingByteWidth"), encoding.integer("elementBitWidth")
    if width not in (0, 32, 64, 128):
        raise encoding.invalid(f"swizzlingByteWidth is {width}, and must be 0, 32, 64 or 128")
    if bits not in (8, 16, 32, 64):
        raise encoding.invalid(f"elementBitWidth is {bits}, and must be 8, 16, 32 or 64")
    transposed = encoding.flag("transposed", False)
    return width, bits, transposed and not (width == 0 and reading.has(Quirk.UNSWIZZLED_NVMMA_BY_ROWS))


def _nvmma(encoding: Encoding, shape: Point, reading: Reading) -> LinearLayout:
    """The layout that TMA writes and wgmma reads: boxes, each a stack of rows one swizzle wide."""
    rank = len(shape)
    width, bits, transposed = _nvmma_parameters(encoding, rank, reading)
    cluster = encoding.cluster(rank)
    part = per_cta(shape, cluster)
    box = list(part) if reading.has(Quirk.NVMMA_WITHOUT_BOXES) else [min(n, _TMA_BOX_LIMIT) for n in part]
    column = 0 if transposed else rank - 1
    row_dims = [dim for dim in reversed(range(rank)) if dim != column]
    tiling = _offsets(rank)
    if width:
        padded = encoding.flag("fp4Padded", False)
        box[column] = width * 8 // bits // (2 if padded else 1)
        rows = [tiling.along(dim, 1 << bit) for dim in row_dims for bit in range(log2(box[dim]))]
        # Transposed, only as many bits count as rows as the last dimension has; Triton takes the slowest.
        row_bits = log2(box[-1]) if transposed and rank > 1 else len(rows)
        rows = rows[len(rows) - row_bits :] + rows[: len(rows) - row_bits]
        if part[column] < box[column] or row_bits < 3:
            raise encoding.invalid(
                f"a {width}-byte swizzle needs 8 rows of {box[column]} elements, "
                f"and each CTA has {1 << row_bits} of {part[column]}"
            )
        tiling.add("offset", _swizzled_box(rows, column, width, bits, padded))
    else:
        tiling.spread_all("offset", box, [column, *row_dims])
    if transposed and rank > 2 and not width:
        return _rotated(tiling, reading).fit(shape, [*range(1, rank), 0], cluster, by="offset").linear
    return tiling.fit(shape, range(rank), cluster, by="offset").linear


def _swizzled_box(rows: list[Point], column: int, width: int, bits: int, padded: bool) -> list[Point]:
    """Rows XOR their 16-byte chunks with a phase, so that 8 rows of one chunk reach all the banks."""

    def shifted(row: Point, slot: int) -> Point:
        # Padded fp4 fills half of each chunk; the empty half maps to the same elements.
        step = slot // 16 * 8 + slot % 8 if padded else slot
        return (*row[:column], step, *row[column + 1 :])

    origin = (0,) * len(rows[0])
    bases = [shifted(origin, 1 << bit) for bit in range(log2(width * 8 // bits))]
    for bit, row in enumerate(rows):
        phase = (1 << bit) // (128 // width) % (width // 16)
        bases.append(shifted(row, phase * 128 // bits))
    return bases


def _rotated(tiling: Tiling, reading: Reading) -> Tiling:
    """Above rank 2, Triton rotates a transposed box's dimensions twice, instead of there and back."""
    rotated = _offsets(tiling.rank)
    rotated.add("offset", [basis[2:] + basis[:2] for basis in tiling.bases["offset"]])
    reading.remark(
        "Triton mixes up the dimensions of an unswizzled, transposed NVMMA layout above rank 2; "
        "this is its result."
    )
    return rotated


def _written_out(encoding: Encoding, shape: Point, reading: Reading) -> LinearLayout:
    """`shared_linear` and `padded_shared` list their bases, or give just an order."""
    rank = len(shape)
    if encoding.has("offset"):
        tiling = Tiling(rank, ("offset", "block"))
        for name in tiling.bases:
            tiling.add(name, encoding.points(name, rank))
        linear = LinearLayout(
            tuple(tiling.extent), {name: tuple(held) for name, held in tiling.bases.items()}
        )
        encoding.require_cover(linear)
    else:
        stated, order = encoding.powers("shape", rank, shape), encoding.order("order", rank)
        linear = _offsets(rank).fit(stated, order, encoding.cluster(rank), by="offset").linear
    if linear.shape != shape:
        raise encoding.invalid(f"it describes a tensor of shape {list(linear.shape)}, not {list(shape)}")
    return linear


RULES: dict[str, Callable[[Encoding, Point, Reading], LinearLayout]] = {
    "swizzled_shared": _swizzled,
    "amd_rotating_shared": _swizzled,
    "nvmma_shared": _nvmma,
    "padded_shared": _written_out,
    "shared_linear": _written_out,
}
