"""Dots that miss the tensor cores or idle them, and loops that wait for their loads."""

from collections import defaultdict
from collections.abc import Iterator

from app.analysis.accesses import accesses_by_op
from app.analysis.advice import Advice, Trials, takes_all_registers, warps_times
from app.analysis.dots import WARP_GROUP_ROWS, Dot, dots, strided_operands
from app.analysis.ir import is_unfinished, ops_of, own_ops, runs_briefly
from app.analysis.overlap import load_flights
from app.analysis.ptxas import ptxas_warnings
from app.analysis.rules.finding import Finding, Severity, finding, listed
from app.analysis.stalls import StalledLoad, stages_of, stalled_loads
from app.core.kernel import Kernel
from app.core.wording import byte_size, counted
from app.linking.places import place_at
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop
from parsers.opcodes import Role

_SCALED_ROWS = 128  # of tcgen05's block-scaled product

_LOSSES = {
    "wgmma": (
        "ptxas made each wgmma wait for the one before it, so the tensor cores idle between them.",
        "Move arithmetic on the dot's operands and accumulator out of the loop, or try a smaller tile.",
    ),
    "setmaxnreg": (
        "ptxas dropped the partitions' own register limits, so all warps get the same number.",
        "Try it without warp_specialize.",
    ),
}


def dot_findings(kernel: Kernel) -> Iterator[Finding]:
    groups: dict[tuple[str, str | None], list[Dot]] = defaultdict(list)
    for dot in dots(kernel).items:
        if dot.tensor_cores is False:
            groups[f"{'x'.join(map(str, dot.shape or ()))} {dot.dtype}".strip(), dot.reason].append(dot)
    for (product, reason), group in groups.items():
        message = f"The {product} dot runs as FMA instructions, not on tensor cores. {reason or ''}".strip()
        yield finding(
            "tensor-cores", "warning", [dot.place for dot in group], message, group[0].advice, product
        )


def emulation_findings(kernel: Kernel) -> Iterator[Finding]:
    """With one operand in 16 bits, the other is narrow only to save memory, and no GPU does better."""
    groups: dict[tuple[str, str], list[Dot]] = defaultdict(list)
    for dot in dots(kernel).items:
        if dot.emulated_in and dot.dtype:
            groups[dot.dtype, dot.emulated_in].append(dot)
    for (dtype, wider), group in groups.items():
        message = (
            f"The {dtype} dot is emulated in {wider}: its operands are converted first, "
            f"and it runs no faster than a dot on {wider}."
        )
        advice = _emulation_advice(kernel, group[0])
        severity: Severity = "info" if "f16" in dtype or "fp16" in dtype else "warning"
        yield finding("emulated-dot", severity, [dot.place for dot in group], message, advice, dtype)


def _emulation_advice(kernel: Kernel, dot: Dot) -> str:
    target, dtype = kernel.target, dot.dtype or ""
    is_scaled = not dtype.startswith("f8")  # tl.dot_scaled names its formats e4m3, e2m1 and so on
    is_native = target.has("tcgen05.mma") or (target.has("wgmma") and not is_scaled)
    rows = _SCALED_ROWS if is_scaled else WARP_GROUP_ROWS
    if is_native and "16" not in dtype and dot.shape and dot.shape[0] % rows:
        return f"Make the tile's M a multiple of {rows}, with 4 or 8 warps: it is {dot.shape[0]}."
    if target.has("wgmma") and is_scaled and "16" not in dtype:
        return (
            f"{target.name} multiplies fp8, but has no block scales. If the loop is bound by its dots, "
            "use tl.dot on fp8 and scale its result."
        )
    return "The narrow format still saves memory. If the loop is bound by its dots, store 16 bits instead."


def operand_order_findings(kernel: Kernel) -> Iterator[Finding]:
    """A dot that runs once transposes its operands once, which is no warning."""
    groups: dict[tuple[str, str], list[Op]] = defaultdict(list)
    for dot in ops_of(kernel, "dot"):
        for side, load in strided_operands(kernel.mlir("ttgir"), dot).items():
            groups[side, accesses_by_op(kernel)[load].buffer or ""] += [load, dot]
    for (side, buffer), ops in groups.items():
        # The loop's own load, and not that of its prologue.
        loads = [op for op in load_flights(kernel) if op.stack and op.stack == ops[0].stack]
        which, along, stored = ("first", "M", "[M, K]") if side == "a" else ("second", "N", "[N, K]")
        name = f"`{buffer}`" if buffer else "it"
        message = (
            f"The dot's {which} operand{f' (from {name})' * bool(buffer)} has 8-bit elements and is "
            f"contiguous along {along}. These tensor cores take it only along K, so threads transpose it "
            "byte by byte through shared memory."
        )
        advice = (
            f"Store {name} as {stored}, with K contiguous, and swap its strides in the kernel. "
            "In PyTorch, `x.t().contiguous().t()` does that and keeps the shape."
        )
        severity: Severity = "warning" if any(map(enclosing_loop, ops)) else "info"
        places = [
            place_at(kernel, "ttgir", op.line) for op in dict.fromkeys([*(loads or ops[:1]), *ops[1::2]])
        ]
        yield finding("operand-order", severity, places, message, advice, buffer)


def pipelining_findings(kernel: Kernel) -> Iterator[Finding]:
    """Not where the GPU or the program allows no better, nor where `operand-order` names the cause."""
    for loop in ops_of(kernel, "loop"):
        groups: dict[tuple[str, str | None], list[StalledLoad]] = defaultdict(list)
        is_innermost = not any(op.has("loop") for op in own_ops(loop))  # Triton pipelines no others
        for load in stalled_loads(kernel, loop):
            if load.advice or (load.cause == "unknown" and is_innermost):
                groups[load.cause, load.advice].append(load)
        for (cause, advice), stalled in groups.items():
            if is_unfinished(kernel):
                return
            buffers = listed([f"`{load.buffer}`" for load in stalled if load.buffer])
            size = byte_size(sum(load.bytes for load in stalled))
            loads = f"{counted(len(stalled), 'load')} ({size}{f' from {buffers}' * bool(buffers)})"
            message = f"Each pass of the loop waits for {loads} with no dot running. {stalled[0].reason}"
            places = [load.place for load in stalled]
            # A low num_stages is a choice, and may be the cause where the dump does not state it.
            is_chosen = cause == "stages" or (cause == "unknown" and not stages_of(kernel, loop))
            severity: Severity = "info" if is_chosen or runs_briefly(loop) else "warning"
            yield finding(
                "pipelining",
                severity,
                places,
                message,
                Advice(advice, stalled[0].trials),
                buffers.replace("`", ""),
            )


def ptxas_findings(kernel: Kernel) -> Iterator[Finding]:
    for warning in ptxas_warnings(kernel):
        message, advice = _LOSSES[warning.loss]
        said = warning.words or ""
        trials: Trials = ()
        if "call" in said or (not said and kernel.ptx().lines_with(Role.CALL)):
            advice = (
                "Take the calls out of the kernel: compile without debug, and remove tl.device_assert, "
                "tl.device_print and noinline=True."
            )
        elif "register" in said and "wgmma instructions" not in said:
            advice = "Use a smaller tile, or more warps for it. If you set maxnreg, raise it."
            trials = warps_times(kernel, 2)
            if takes_all_registers(kernel):
                advice = "Use a smaller tile: the block has all the registers that it can get."
        lines = [*filter(None, [warning.cause_line]), *warning.lines[:1]]
        places = [place_at(kernel, "ptx", line) for line in lines if line <= kernel.ptx().line_count]
        message += f' ptxas says: "{said}".' * bool(said)
        yield finding("ptxas-warning", "warning", places[::-1], message, Advice(advice, trials), warning.loss)
