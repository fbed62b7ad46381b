"""How many bits each thread moves with one instruction of each global access, and what limits that.

The width is predicted from TTGIR and then held against the assembly. Where they differ the assembly is
right, and no cause is given.
"""

import re
from collections import defaultdict
from functools import cached_property
from typing import Literal, NamedTuple

from app.analysis import limits as words
from app.analysis.ir import NO_TTGIR, encoding_name, gpu_ir, ops_of
from app.analysis.limits import Limit
from app.analysis.machine_code import ByLocation, assembly_stage
from app.analysis.spills import amd_transfers
from app.core.errors import BadInputError, UserError
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.evaluation.addresses.sites import Site, site_of
from app.evaluation.axes.bounds import Known
from app.evaluation.axes.flow import AxisFlow
from app.evaluation.axes.transfer import offset_pointer
from app.launches.signature import argument_names
from app.layouts.algebra import LinearLayout
from app.layouts.values import layout_of
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import enclosing_loop
from parsers.opcodes import Direction, Role
from parsers.targets import SECTOR_BYTES

WIDEST_BITS = 128
_NO_CAUSES = "What limits it shows only in TTGIR."
_BLOCKED_ORDER = re.compile(r"#\w+\.blocked<.*?\border = \[(\d)")


class Access(Record):
    place: Place
    op: str
    direction: Direction
    buffer: str | None = None  # the pointer argument's name
    buffer_index: int | None = None
    shape: tuple[int, ...] | None = None
    layout: str | None = None  # the encoding's name: "blocked", "amd_mfma"
    element_bits: int | None = None
    width_bits: int | None = None  # per thread and instruction
    possible_bits: int | None = None  # what a block of this shape could reach
    # "assembly": read from PTX or AMDGCN. "predicted": from TTGIR alone. "descriptor": moved as a whole tile.
    basis: Literal["assembly", "predicted", "descriptor", "unknown"]
    limits: tuple[Limit, ...] = ()
    unknown: str | None = None  # why there is no width, or no cause
    in_loop: bool
    asynchronous: bool = False
    lanes_adjacent: bool = False  # neighbouring lanes are known to fill a sector between them


class _GlobalAccess(NamedTuple):
    direction: Direction
    bits: int
    asynchronous: bool


class _Prediction(NamedTuple):
    width: int  # in elements, as is `possible`
    possible: int
    limits: tuple[Limit, ...] = ()
    transposed_on_arrival: bool = False
    lanes_adjacent: bool = False


def accesses(kernel: Kernel) -> Facts[Access]:
    return kernel.memo("accesses", lambda: _accesses(kernel))


def axis_flow(kernel: Kernel) -> AxisFlow:
    return kernel.memo("axis flow", lambda: AxisFlow(kernel.mlir("ttgir")))


def names_of_arguments(kernel: Kernel) -> dict[Value, str]:
    def name() -> dict[Value, str]:
        entry = kernel.mlir("ttgir").entry
        return dict(zip(entry.arguments, argument_names(kernel, entry), strict=True)) if entry else {}

    return kernel.memo("argument names", name)


def laid_out(site: Site) -> Value:
    """The operand whose layout decides which thread has which address."""
    return site.indices[0] if site.indices else site.pointer


def _accesses(kernel: Kernel) -> Facts[Access]:
    module, stage = gpu_ir(kernel), assembly_stage(kernel)
    emitted = _Emitted(kernel, stage) if stage else None
    if module:
        return Facts[Access](items=tuple(_access(kernel, site, emitted) for site in _sites(module)))
    return Facts[Access](items=emitted.grouped()) if emitted else Facts[Access](unknown=NO_TTGIR)


def _sites(module: Module) -> list[Site]:
    return [site for op in module.kernel_ops if (site := site_of(op))]


def accesses_by_op(kernel: Kernel) -> dict[Op, Access]:
    """Empty without TTGIR. Several ops can share a line."""

    def pair() -> dict[Op, Access]:
        module = gpu_ir(kernel)
        ops = [site.op for site in _sites(module)] if module else []
        return dict(zip(ops, accesses(kernel).items, strict=False))

    return kernel.memo("accesses by op", pair)


class _Emitted:
    """The global accesses of the assembly."""

    def __init__(self, kernel: Kernel, stage: Stage) -> None:
        self._kernel, self._stage = kernel, stage
        self._listing = kernel.listing(stage)
        # Before MI300, spills are buffer instructions too.
        spills = {each.line for each in amd_transfers(self._listing)} if stage == "amdgcn" else set()
        found = self._listing.lines_with(Role.LOAD, Role.STORE, Role.ATOMIC, Role.COPY)
        self._by_line = {
            line: _GlobalAccess(opcode.direction, opcode.bits, opcode.is_async_copy)
            for line in found
            if line not in spills and (opcode := self._listing.opcode_at(line)).bits and opcode.direction
        }

    @cached_property
    def _located(self) -> ByLocation:
        return ByLocation(self._listing, self._by_line)

    def widths(self, op: Op, direction: Direction) -> tuple[set[int], bool]:
        """The widths at the op's location and True; or, with no locations, the whole kernel's and False."""
        own = bool(op.stack) and self._located.has_locations
        found = (self._by_line[line] for line in (self._located.at(op.stack) if own else self._located.lines))
        return {access.bits for access in found if access.direction == direction}, own

    def grouped(self) -> tuple[Access, ...]:
        """With no IR, instructions of one location and width stand for one access."""
        groups: dict[tuple[int, _GlobalAccess, bool], list[int]] = defaultdict(list)
        for line, access in self._by_line.items():
            groups[self._listing.stack_ids[line], access, self._listing.flow.loop_depth(line) > 0].append(
                line
            )
        return tuple(
            Access(
                place=place_at(self._kernel, self._stage, lines[0]),
                op=self._listing.op_at(lines[0]) or "",
                direction=access.direction,
                width_bits=access.bits,
                basis="assembly",
                unknown=_NO_CAUSES if access.bits < WIDEST_BITS else None,
                in_loop=looped,
                asynchronous=access.asynchronous,
            )
            for (_, access, looped), lines in groups.items()
        )


def _access(kernel: Kernel, site: Site, emitted: _Emitted | None) -> Access:
    op, names = site.op, names_of_arguments(kernel)
    buffer = axis_flow(kernel)[site.pointer].argument
    access = Access(
        place=place_at(kernel, "ttgir", op.line),
        op=op.name,
        direction=site.kind,
        buffer=names.get(buffer) if buffer else None,
        buffer_index=buffer.index if buffer in names and buffer else None,
        shape=site.shape,
        layout=encoding_name(kernel.mlir("ttgir"), laid_out(site).type) or None,
        element_bits=8 * site.element_bytes,
        basis="descriptor" if site.form == "descriptor" else "unknown",
        in_loop=enclosing_loop(op) is not None,
        asynchronous=op.has("asynchronous"),
    )
    if site.form == "descriptor":
        return access
    if site.form == "block":
        return access.model_copy(
            update={"unknown": "It goes through a block pointer, with no address per thread."}
        )
    try:
        prediction = _predict(kernel, site)
    except UserError as error:
        return access.model_copy(update={"unknown": str(error)})
    return access.model_copy(
        update=_checked(site, prediction, emitted) | {"lanes_adjacent": prediction.lanes_adjacent}
    )


def _checked(site: Site, prediction: _Prediction, emitted: _Emitted | None) -> dict[str, object]:
    bits = 8 * site.element_bytes
    widths, own = emitted.widths(site.op, site.kind) if emitted else (set(), False)
    if site.op.has("atomic"):  # these widen by rules of their own, which change with type and GPU
        if len(widths) == 1:
            return {"width_bits": min(widths), "basis": "assembly"}
        return {"unknown": "An atomic's width shows only in the assembly."}
    width, possible = prediction.width * bits, prediction.possible * bits
    if width in widths or not widths or not site.shape:
        basis = "assembly" if width in widths and (own or len(widths) == 1) else "predicted"
        return {"width_bits": width, "possible_bits": possible, "limits": prediction.limits, "basis": basis}
    doubt = f"The assembly does not have the {width} bits that TTGIR suggests, so no cause is given."
    if not own and len(widths) > 1:
        return {"unknown": doubt}
    seen = max(widths)
    update: dict[str, object] = {
        "width_bits": seen,
        "possible_bits": max(possible, seen),
        "basis": "assembly",
    }
    if seen == bits < width and prediction.transposed_on_arrival:
        return update | {"limits": (words.transposing_copy_limit(),)}
    return update | {"unknown": doubt if seen < possible else None}


def address_facts(kernel: Kernel, site: Site) -> Known:
    flow = axis_flow(kernel)
    if site.indices:
        return offset_pointer(site.op, flow[site.pointer], flow[site.indices[0]], site.indices[0])
    return flow[site.pointer]


def _predict(kernel: Kernel, site: Site) -> _Prediction:
    if not site.shape:
        return _Prediction(1, 1)
    layout = layout_of(kernel, laid_out(site).type).linear
    if not {"register", "lane"} <= set(layout.bases):
        raise BadInputError("Its addresses do not have a layout of registers.")
    axes, dim = address_facts(kernel, site).axes, _first_in_order(kernel, site, layout)
    if len(axes) != len(site.shape):
        return _Prediction(1, 1)
    mask_axes = (
        axis_flow(kernel)[site.mask].axes if site.mask and site.mask.type.shape == site.shape else None
    )
    widest = max(1, WIDEST_BITS // (8 * site.element_bytes))
    proved = min(
        axes[dim].contiguity.size,
        max(1, axes[dim].divisibility.size // site.element_bytes),
        mask_axes[dim].constancy.size if mask_axes else widest,
    )
    # The pipeliner writes down what it had proved before it moved the load.
    width = min(widest, register_run(layout, dim), max(proved, site.op.integer("contiguity") or 1))

    # Judge by the dimension that is contiguous in memory, whichever one the layout runs along.
    best = max(range(len(axes)), key=lambda each: (axes[each].contiguity.size, each == dim))
    names, axis = names_of_arguments(kernel), axes[best]
    possible = max(width, min(widest, site.shape[best], layout.distinct_registers))
    found: list[Limit] = []
    if width == possible:
        # A larger block would not help addresses that lie apart, and they cost sectors at any width.
        if width == 1 < site.shape[best] and axis.contiguity.size == 1:
            apart = words.contiguity_limits([each.contiguity.causes for each in axes], names, widest)
            found = [limit for limit in apart if limit.kind == "stride"]
        if width < widest and not found:
            found.append(words.block_size_limit(layout.distinct_registers, site.shape[best]))
    elif axis.contiguity.size < possible:
        broken = [axis] if axis.contiguity.size > 1 else axes
        found = words.contiguity_limits([each.contiguity.causes for each in broken], names, possible)
    else:
        if axis.divisibility.size < possible * site.element_bytes:
            is_made = address_facts(kernel, site).argument is None and bool(ops_of(kernel, "tt.int_to_ptr"))
            found.append(words.alignment_limit(axis.divisibility.causes, names, possible, of_pointer=is_made))
        if mask_axes and mask_axes[best].constancy.size < possible:
            found.append(words.mask_limit(mask_axes[best].constancy.causes, names, possible))
        found = found or [words.layout_limit(register_run(layout, best) if best == dim else 1)]
    steps = {basis[best] for basis in layout.bases["lane"] if sum(basis) == basis[best]}
    sector = SECTOR_BYTES // site.element_bytes
    adjacent = axis.contiguity.size >= sector and all(
        step in steps for step in (1, 2, 4, 8, 16) if width <= step < sector
    )
    return _Prediction(
        width, possible, tuple(dict.fromkeys(found)), _lands_transposed(kernel, site, dim), adjacent
    )


def _lands_transposed(kernel: Kernel, site: Site, dim: int) -> bool:
    """Whether it copies into shared memory that runs along another dimension than the tensor does."""
    buffer = site.op.operand("buffer")
    try:
        return buffer is not None and layout_of(kernel, buffer).linear.fastest_dim != dim
    except UserError:
        return False


def _first_in_order(kernel: Kernel, site: Site, layout: LinearLayout) -> int:
    """The one dimension along which Triton tries to widen, even where the block is 1 element wide."""
    stated = _BLOCKED_ORDER.match(kernel.mlir("ttgir").resolve(laid_out(site).type.encoding or ""))
    return int(stated[1]) if stated and int(stated[1]) < len(site.shape) else layout.fastest_dim


def register_run(layout: LinearLayout, dim: int) -> int:
    """How many of a thread's first registers hold neighbours along the dimension."""
    run = 1
    for basis in filter(any, layout.bases.get("register", ())):
        if basis[dim] != run or sum(basis) != run:
            break
        run *= 2
    return run
