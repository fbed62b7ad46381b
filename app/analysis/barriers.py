"""The barriers of a loop. They are added after TTGIR, so only the assembly shows them."""

import re
from bisect import bisect
from collections import defaultdict

from app.analysis.ir import loop_depth, ops_of, own_ops
from app.analysis.machine_code import ByLocation, assembly_stage
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.linking import linked_lines
from parsers.mlir import Op
from parsers.opcodes import Role

_NOT_OF_THE_BLOCK = re.compile("warp|cluster|arrive")
_LANDMARKS = (
    *(Role.LOAD, Role.STORE, Role.ATOMIC, Role.COPY, Role.BULK_COPY, Role.MBARRIER),
    *(Role.SHARED_LOAD, Role.SHARED_STORE, Role.TENSOR_MEMORY, Role.MATRIX),
)


def barrier_lines(kernel: Kernel, loop: Op) -> list[int] | None:
    """Those for the whole block, in the loop's own body. None if they cannot be told from another loop's."""
    stage = assembly_stage(kernel)
    if stage is None:
        return None
    depths, every_loop = _in_loops(kernel, stage), ops_of(kernel, "loop")
    if not depths or len(every_loop) == 1:
        return list(depths)
    frames = {op.stack[0] for op in own_ops(loop) if op.stack}
    if not frames or any(other is not loop and other.stack[:1] == loop.stack[:1] for other in every_loop):
        return None  # it has no locations, or was inlined twice
    located = kernel.memo("barriers by location", lambda: ByLocation(kernel.listing(stage), depths))
    lines = sorted(line for frame in frames for line in located.at((frame,)))
    # A pipeline's prologue has the locations of its loop, and so has a helper that two loops call.
    sharing = {
        other
        for other in every_loop
        if other is not loop
        for op in own_ops(other)
        if op.stack and op.stack[0] in frames and located.at(op.stack)
    }
    if not sharing:
        return lines
    unrolled = max(depths.values()) != max(map(loop_depth, every_loop))
    if unrolled or loop_depth(loop) in map(loop_depth, sharing):
        return None
    return [line for line in lines if depths[line] == loop_depth(loop)]


def _in_loops(kernel: Kernel, stage: Stage) -> dict[int, int]:
    """Each one's line, with its depth in loops."""

    def find() -> dict[int, int]:
        listing = kernel.listing(stage)
        lines = listing.lines_with(Role.BARRIER)
        found = (at for at in lines if not _NOT_OF_THE_BLOCK.search(listing.op_at(at) or ""))
        return {line: depth for line in found if (depth := listing.flow.loop_depth(line))}

    return kernel.memo("barriers in loops", find)


def barriers_before(kernel: Kernel, body: list[Op], lines: list[int]) -> dict[Op, list[int]]:
    """Each goes before the op that makes the next access or multiply, or else at the end of the pass."""
    stage = assembly_stage(kernel)
    if stage is None or not lines or not body:
        return {}
    listing = kernel.listing(stage)
    landmarks = kernel.memo("landmarks", lambda: listing.lines_with(*_LANDMARKS))
    by_line = {op.line: op for op in body}
    found = defaultdict(list)
    last = body[0]
    for line in lines:
        following = landmarks[bisect(landmarks, line) :][:1]
        if not following or not listing.flow.loop_depth(following[0]):
            found[body[-1]].append(line)
            continue
        linked = linked_lines(kernel, stage, following[0], "ttgir").lines
        makers = [by_line[each] for each in linked if each in by_line]
        if not makers:
            return {}
        last = next((op for op in makers if op.position >= last.position), makers[0])
        found[last].append(line)
    return found
