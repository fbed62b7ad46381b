"""Plans and results as plain text, for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from app.launches import BufferPlan, LaunchPlan
from app.running.results import (
    Comparison,
    Discrepancy,
    Output,
    OutputCheck,
    OutputDifference,
    RunResult,
    Timing,
)

_VERDICTS = {
    "identical": "identical",
    "close": "the same within tolerance",
    "unstable": "not comparable: the other differs from itself between launches",
    "different": "DIFFERENT",
}


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _grid(grid: Sequence[int] | None) -> str:
    return " x ".join(map(str, grid)) if grid else "?"


def _buffer(buffer: BufferPlan) -> str:
    size = "?" if buffer.bytes is None else f"{buffer.bytes:,}"
    fill: str = buffer.fill
    if buffer.fill == "ascending":
        fill = f"{buffer.low} to {buffer.high} in steps of {buffer.step}"
    elif buffer.fill == "uniform":
        fill = f"all {buffer.low}" if buffer.low == buffer.high else f"{buffer.low} to {buffer.high}"
    shows_fill = buffer.dtype and buffer.role != "output"
    return f"{size} B of {buffer.dtype or '?'}, {buffer.role}" + (f", {fill}" if shows_fill else "")


def plan_lines(plan: LaunchPlan) -> Iterator[str]:
    yield f"Launch plan, from the {plan.stage.upper()}:"
    rows = [("grid", _grid(plan.grid), plan.grid_origin.text)]
    for name in (argument.name for argument in plan.arguments):
        scalar = plan.scalars.get(name)
        value = (
            _buffer(plan.buffers[name]) if name in plan.buffers else "?" if scalar is None else str(scalar)
        )
        rows.append((name, value, plan.origins[name].text))
        buffer = plan.buffers.get(name)
        if buffer and (buffer.step or (buffer.fill == "uniform" and buffer.low == buffer.high)):
            rows.append(("", "", f"Contents: {buffer.fill_origin.text}"))
        typed = buffer.dtype_origin if buffer else None
        if typed and typed.basis != "unused":
            rows.append(("", "", f"Type: {typed.text}"))
    yield from table(rows)
    yield from (f"Note: {note}" for note in plan.notes)
    yield from (f"Needed: {need}" for need in plan.needs)


def _timing(timing: Timing) -> str:
    spread = f"{timing.p20_us:,.2f} to {timing.p80_us:,.2f} from the 20th to the 80th percentile"
    return f"{timing.median_us:,.2f} us median ({spread}, {timing.count:,} launches)"


def _output(name: str, output: Output) -> tuple[str, ...]:
    counts = {"NaN": output.nan, "infinite": output.infinite, "unwritten": output.unwritten}
    counted = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count is not None)
    start = f"from {output.preview_start:,}: " if output.preview_start else ""
    return name, f"{output.dtype}{list(output.shape)}", counted, start + " ".join(output.preview[:6])


def output_lines(outputs: Mapping[str, Output]) -> Iterator[str]:
    return table([_output(name, output) for name, output in outputs.items()])


def result_lines(result: RunResult) -> Iterator[str]:
    yield from plan_lines(result.plan)
    if result.printed:
        yield from ("", "Printed by the kernel:", result.printed.rstrip("\n"))
    yield from ("", f"{result.name} on {result.gpu}: {_timing(result.timing)}")
    if result.bytes_moved is not None and result.gb_per_second is not None:
        peak = result.peak_gb_per_second
        share = f", {result.gb_per_second / peak:.0%} of the peak of {peak:,.0f}" if peak else ""
        yield f"  {result.bytes_moved:,} bytes moved: {result.gb_per_second:,.1f} GB/s{share}"
    binary = result.binary
    yield f"  {binary.description} {binary.threads} threads, {binary.shared_bytes:,} bytes of shared memory."
    yield from output_lines(result.outputs)
    if result.comparison:
        yield from ("", *_comparison(result.comparison))
    if result.expected:
        yield from check_lines(result.expected, on_cpu=False)
    yield from (f"Note: {note}" for note in result.notes)


def _discrepancy(what: str, found: Discrepancy | None) -> Iterator[str]:
    if found:
        error = "unbounded" if found.error is None else f"{found.error:.3g}"
        values = f"{found.value} against {found.other_value}"
        yield f"    largest {what} error {error} at {list(found.index)}: {values}"


def _comparison(other: Comparison) -> Iterator[str]:
    yield f"Against {other.name}, on a grid of {_grid(other.grid)}: {_timing(other.timing)}"
    yield f"  {other.binary.description}"
    change = f"{other.speedup:.3f}x faster" if other.speedup >= 1 else f"{1 / other.speedup:.3f}x slower"
    yield f"  Speed: {change}, which is {'more than' if other.exceeds_noise else 'within'} the noise."
    yield f"  Output: {_VERDICTS[other.verdict]}."
    yield from _differences(other.outputs, on_cpu=False)


def check_lines(check: OutputCheck, *, on_cpu: bool) -> Iterator[str]:
    yield from ("", f"Output against {check.name}: {_VERDICTS[check.verdict]}.")
    yield from _differences(check.outputs, on_cpu=on_cpu)
    if check.conclusion:
        yield f"  {check.conclusion}"


def _differences(outputs: Mapping[str, OutputDifference], *, on_cpu: bool) -> Iterator[str]:
    for name, difference in outputs.items():
        if difference.differing:
            yield (
                f"  {name}: {difference.differing:,} elements differ, {difference.beyond_tolerance:,} by "
                f"more than the tolerance of {difference.tolerance:.2g}"
            )
            yield from _discrepancy("absolute", difference.largest_absolute)
            yield from _discrepancy("relative", difference.largest_relative)
        if on_cpu and (wrong := difference.first_wrong):
            writer = difference.writer
            how = (
                f"written at {writer.place} by program {writer.program}" if writer else "which no store wrote"
            )
            yield f"    first wrong at {list(wrong.index)}: {wrong.value} against {wrong.other_value}, {how}"
