"""Each `convert_layout` between registers: what it costs, and which ops make it necessary."""

from collections.abc import Iterator
from itertools import islice

from app.analysis.ir import NO_TTGIR, describe, encoding_name, gpu_ir, in_shared_memory, ops_of
from app.analysis.machine_code import assembly_stage
from app.analysis.scratch import conversion_scratch
from app.core.errors import UserError
from app.core.facts import Facts
from app.core.kernel import Kernel
from app.core.manifest import Record
from app.layouts.conversions import Kind
from app.layouts.values import conversion_of, layout_of
from app.linking.places import Place, place_at
from parsers.mlir import Module, Op, Value
from parsers.mlir.regions import CONTROL, enclosing_loop, reachable
from parsers.opcodes import Role

_FARTHEST = 64  # values to look through for an op that fixes the layout


class Anchor(Record):
    """An op that fixes the layout on one side of a conversion."""

    op: str
    place: Place


class Conversion(Record):
    place: Place
    kind: Kind | None
    unknown: str | None = None
    tensor: str  # "64x64 f16"
    shape: tuple[int, ...]
    dtype: str
    from_layout: str  # the encoding's name: "blocked", "nvidia_mma", "dot_op"
    to_layout: str
    bytes: int | None = None  # of the whole tensor
    scratch_bytes: int | None = None
    in_loop: bool
    loop_line: int | None = None  # of the innermost loop on whose every pass it runs
    transposes: bool = False  # the two sides run along different dimensions
    producer: Anchor | None = None
    consumer: Anchor | None = None


def conversions(kernel: Kernel) -> Facts[Conversion]:
    return kernel.memo("conversions", lambda: _conversions(kernel))


def conversions_by_op(kernel: Kernel) -> dict[Op, Conversion]:
    def pair() -> dict[Op, Conversion]:
        module = gpu_ir(kernel)
        ops = register_conversions(kernel, module) if module else []
        return dict(zip(ops, conversions(kernel).items, strict=True))

    return kernel.memo("conversions by op", pair)


def register_conversions(kernel: Kernel, module: Module) -> list[Op]:
    """Up to 2.3, `convert_layout` also stood for loads and stores of shared memory. Those are left out."""
    return [
        op
        for op in ops_of(kernel, "ttg.convert_layout")
        if op.operands and op.results
        if not any(in_shared_memory(module, value.type) for value in (op.operands[0], op.results[0]))
    ]


def _conversions(kernel: Kernel) -> Facts[Conversion]:
    module = gpu_ir(kernel)
    if module is None:
        return Facts[Conversion](unknown=NO_TTGIR)
    ops = register_conversions(kernel, module)
    return Facts[Conversion](items=tuple(_conversion(kernel, module, op) for op in ops))


def _conversion(kernel: Kernel, module: Module, op: Op) -> Conversion:
    source, result = op.operands[0], op.results[0]
    kind, unknown = conversion_kind(kernel, op)
    loop, bits = enclosing_loop(op), result.type.bits
    return Conversion(
        place=place_at(kernel, "ttgir", op.line),
        kind=kind,
        unknown=unknown,
        tensor=describe(result.type),
        shape=result.type.shape,
        dtype=result.type.scalar.text,
        from_layout=encoding_name(module, source.type),
        to_layout=encoding_name(module, result.type),
        bytes=result.type.size * max(8, bits) // 8 if bits else None,
        scratch_bytes=conversion_scratch(kernel, op) if kind == "shared" else 0 if kind else None,
        in_loop=loop is not None,
        loop_line=loop.line if loop and _is_on_every_pass(op, loop) else None,
        transposes=kind is not None and _fastest_dim(kernel, source) != _fastest_dim(kernel, result),
        producer=_anchor(kernel, _producers(source)),
        consumer=_anchor(kernel, _consumers(result)),
    )


def _is_on_every_pass(op: Op, loop: Op) -> bool:
    """Not under a condition, nor in the epilogue of a loop over tiles."""
    return op.parent is loop and not any(inner.has("loop") for inner in loop.body)


def _fastest_dim(kernel: Kernel, value: Value) -> int:
    return layout_of(kernel, value).linear.fastest_dim


def conversion_kind(kernel: Kernel, op: Op) -> tuple[Kind | None, str | None]:
    """The kind, or why it is unknown. A kernel with no store to shared memory converts nothing through it."""
    try:
        kind = conversion_of(kernel, op).kind
    except UserError as error:
        return None, str(error)
    if kind == "shared" and (stage := assembly_stage(kernel)):
        stores = kernel.memo("shared stores", lambda: kernel.listing(stage).lines_with(Role.SHARED_STORE))
        if not stores:
            return None, "Its layouts suggest shared memory, but the assembly stores nothing there."
    return kind, None


def _anchor(kernel: Kernel, candidates: Iterator[Op]) -> Anchor | None:
    op = next(candidates, None)
    return Anchor(op=op.name, place=place_at(kernel, "ttgir", op.line)) if op else None


def _producers(source: Value) -> Iterator[Op]:
    def earlier(value: Value) -> list[Value]:
        op = value.producer
        if op is None or value.sources:
            return value.sources
        return [] if op.kind == "ttg.convert_layout" else [each for each in op.operands if each.type.shape]

    nearest = islice(reachable([source], earlier), _FARTHEST)
    return (op for value in nearest if (op := value.producer) and op.has("fixes_layout"))


def _consumers(result: Value) -> Iterator[Op]:
    """Nearest first: an op that takes the value, or one whose result the value is combined with."""

    def later(value: Value) -> Iterator[Value]:
        yield from value.receivers
        for user in value.uses:
            if not user.has("convert_layout", *CONTROL):
                yield from (each for each in user.results if each.type.shape)

    for value in islice(reachable([result], later), _FARTHEST):
        yield from (user for user in value.uses if user.has("fixes_layout"))
        for user in (each for each in value.uses if not each.has(*CONTROL)):
            for other in user.operands:
                if other is not value and other.type.shape:
                    yield from _producers(other)
