"""Where results can differ from plain IEEE arithmetic, in one finding."""

from collections.abc import Iterator

from app.analysis.dots import dots
from app.analysis.numerics import NumericKind, NumericUse, numerics
from app.analysis.rules.finding import Finding, finding, listed
from app.core.kernel import Kernel

_IN_SHORT: dict[NumericKind, str] = {
    "tf32": "tf32 dots",
    "fused": "fused multiply-adds",
    "approximate": "approximations",
    "flush-to-zero": "flushing to zero",
    "atomic-order": "atomic sums in any order",
}
_NUMERICS: dict[NumericKind, tuple[str, str]] = {
    "tf32": (
        "A dot on f32 runs in tf32, which keeps 10 of the 23 mantissa bits of its operands",
        'Pass input_precision="ieee" or "tf32x3" to tl.dot for f32 accuracy.',
    ),
    "fused": (
        "Multiplies and adds are fused, and round once where separate ones round twice",
        "enable_fp_fusion=False stops the compiler's own fusing; library functions keep theirs.",
    ),
    "approximate": (
        "Some operations use the hardware's approximations, which are not correctly rounded",
        "tl.div_rn, tl.sqrt_rn and libdevice's functions are more exact, and slower.",
    ),
    "flush-to-zero": (
        "Some operations treat subnormal numbers as zero",
        "This matters only for f32 values nearer to zero than 1.2e-38.",
    ),
    "atomic-order": (
        "Floats are added atomically, in an order that changes from run to run",
        "For repeatable sums, store partial results and reduce them in a second kernel.",
    ),
}


_TF32X3 = (
    "A dot on f32 is the sum of three tf32 products, which is close to f32 but not equal to it",
    'Pass input_precision="ieee" to tl.dot for f32 arithmetic, without tensor cores.',
)


def numerics_findings(kernel: Kernel) -> Iterator[Finding]:
    uses = numerics(kernel).items
    notes = tuple(_note(kernel, use) for use in uses)
    if len(notes) == 1:
        yield notes[0]
    elif notes:
        message = f"Rounding is affected by {listed([_IN_SHORT[use.kind] for use in uses], most=len(uses))}."
        places, kinds = [use.places[0] for use in uses], ", ".join(use.kind for use in uses)
        yield finding("numerics", "info", places, message, None, kinds).model_copy(update={"parts": notes})


def _note(kernel: Kernel, use: NumericUse) -> Finding:
    fact, advice = _NUMERICS[use.kind]
    if use.kind == "tf32" and {dot.tf32x3 for dot in dots(kernel).items if dot.tf32} == {True}:
        fact, advice = _TF32X3
    opcodes = listed([f"{count:,} `{opcode}`" for opcode, count in use.instructions.items()])
    message = f"{fact}: {opcodes}." if opcodes else f"{fact}."
    return finding("numerics", "info", use.places, message, advice, use.kind)
