"""A failed launch, told in a sentence that points at the kernel's lines."""

import re
from collections.abc import Mapping, Sequence

from app.core.kernel import Kernel
from app.core.manifest import MLIR_STAGES
from app.launches import BufferPlan
from app.linking.places import Place, place_at
from app.running.results import Fault
from app.running.tasks import RunFailure

# k.py:9: add: block: [0,0,0], thread: [3,0,0] Assertion `x must be positive` failed.
_ASSERTION = re.compile(
    r"^(.*?):(\d+): .*?block: \[([\d,]+)\], thread: \[([\d,]+)\] Assertion `(.*)` failed", re.M
)
_MOST_PLACES = 4


def explain(
    failure: RunFailure, kernel: Kernel, buffers: Mapping[str, BufferPlan], log: str, seconds: float
) -> Fault:
    """`buffers` have the uses of the kernel that failed, and `log` is the worker's standard error."""
    places: Sequence[Place] = ()
    if failure.kind == "out-of-bounds":
        message, places = _out_of_bounds(failure, buffers)
    elif failure.kind == "illegal-address":
        message, places = _illegal_address(failure, buffers)
    elif failure.kind == "assert":
        message, places = _failed_assert(kernel, log)
    elif failure.kind == "timeout":
        message = (
            f"The kernel ran for longer than its time limit of {seconds:g} seconds, and was stopped. "
            "Use smaller sizes, or look for a loop that does not end."
        )
    elif failure.kind == "memory":
        message = f"There is too little memory for this launch: {failure.detail}. Use smaller sizes."
    else:
        message = f"The GPU could not run the kernel: {failure.detail}."
    if failure.program:
        message = f"In the kernel that it is compared with: {message}"
    return Fault(
        kind=failure.kind, message=message, in_other_kernel=bool(failure.program), places=tuple(places)
    )


def _listed(places: Sequence[Place]) -> str:
    return " or ".join(dict.fromkeys(map(str, places)))


def _out_of_bounds(failure: RunFailure, buffers: Mapping[str, BufferPlan]) -> tuple[str, list[Place]]:
    breach = failure.breaches[0]
    buffer = buffers[breach.buffer]
    places = [use.place for use in buffer.uses if use.kind != "load"][:_MOST_PLACES]
    where = "before its start" if breach.first < 0 else "past its end"
    message = (
        f"The kernel wrote outside {breach.buffer}, {where}: the buffer has {buffer.bytes:,} bytes, "
        f"and bytes {breach.first:,} to {breach.first + breach.count - 1:,} changed."
    )
    return message + (f" It is written at {_listed(places)}." if places else ""), places


def _illegal_address(failure: RunFailure, buffers: Mapping[str, BufferPlan]) -> tuple[str, list[Place]]:
    what = "a misaligned" if "MISALIGNED" in failure.detail else "an illegal"
    message = f"The kernel used {what} address."
    for name, buffer in buffers.items():
        if buffer.reach is not None and buffer.reach > (buffer.bytes or 0):
            places = [use.place for use in buffer.uses][:_MOST_PLACES]
            access = f"the access at {_listed(places)} reaches {buffer.reach:,}"
            return f"{message} {name} has {buffer.bytes:,} bytes, and {access}.", places
    if unbounded := {
        name: buffer for name, buffer in buffers.items() if buffer.reach is None and buffer.uses
    }:
        places = [buffer.uses[0].place for buffer in unbounded.values()][:_MOST_PLACES]
        return (
            f"{message} The plan could not bound the accesses to {', '.join(unbounded)}: check their sizes.",
            places,
        )
    return (
        f"{message} The GPU does not say where, and the plan's buffers cover every address that it foresaw.",
        [],
    )


def _failed_assert(kernel: Kernel, log: str) -> tuple[str, list[Place]]:
    report = _ASSERTION.search(log)
    if report is None:
        return "A device assert failed, or the kernel trapped.", []
    file, line, block, thread, text = report.groups()
    stage = next((stage for stage in reversed(MLIR_STAGES) if kernel.has(stage)), None)
    places = []
    if stage:
        asserts = [
            op for op in kernel.mlir(stage).walk() if op.kind == "tt.assert" and f'"{text}"' in op.syntax
        ]
        places = [place_at(kernel, stage, op.line) for op in asserts]
        places = [place for place in places if place.source and str(place.source.line) == line] or places
    where = _listed(places[:_MOST_PLACES]) or f"{file.rpartition('/')[2]}:{line}"
    message = f'A device assert failed at {where}, in block ({block}), thread ({thread}): "{text}".'
    return message, places[:_MOST_PLACES]
