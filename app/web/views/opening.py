"""The line on which a pane opens: the hot loop, or else the first statement of the kernel's body.

The page's first screen waits for this, so it goes by the parsers' scans and evaluates nothing.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from app.core.kernel import Kernel
from app.core.manifest import Stage
from parsers.documents import Listing
from parsers.mlir import Module
from parsers.mlir.ops import row_of
from parsers.opcodes import Role

_IR_STAGES: tuple[Stage, ...] = ("ttgir", "glir", "ttir", "source")
_TRIPS = 8  # a guess at how often any loop goes round
_LARGEST_PYTHON = 200_000


class _Loop(NamedTuple):
    line: int
    depth: int
    size: int  # its ops or instructions, less those of the loops inside it
    multiplies: bool


class _Body(NamedTuple):
    """The kernel's Python function."""

    start: int
    first_loop: int | None


def ir_stage(kernel: Kernel) -> Stage | None:
    """The stage whose loops decide where the Python opens."""
    return next(filter(kernel.has, _IR_STAGES), None)


def stage_opening(kernel: Kernel, stage: Stage) -> int:
    document = kernel.document(stage)
    if isinstance(document, Module):
        return _hot_op(document) or first_statement(document)
    listing, ir = kernel.listing(stage), ir_stage(kernel)
    # Where the kernel has no loop of its own, those of its assembly are a library's or a wait's.
    if (ir is None or _hot_op(kernel.mlir(ir))) and (line := _hottest(_listing_loops(listing))):
        return line
    return first_statement(listing)


def python_opening(kernel: Kernel, path: str, text: str | None) -> int:
    body, ir = _body(text or "", kernel.manifest.name), ir_stage(kernel)
    if ir and (loop := _hot_op(kernel.mlir(ir))):
        stack = kernel.mlir(ir).stack_at(loop)
        if line := next((frame.line for frame in stack if frame.file == path), None):
            return line
        if not stack and body.first_loop:  # Triton 2 writes no locations in its IR
            return body.first_loop
    return body.start


def first_statement(document: Module | Listing) -> int:
    if isinstance(document, Module):
        entry = document.entry_line or 0
    else:
        entry = document.entry.line if document.entry else 0
    return next((at for at in range(entry + 1, document.line_count + 1) if document.op_at(at)), entry or 1)


def _hottest(loops: Iterable[_Loop]) -> int | None:
    hottest = max(loops, key=lambda loop: (loop.multiplies, loop.size * _TRIPS**loop.depth), default=None)
    return hottest.line if hottest else None


def _hot_op(module: Module) -> int | None:
    around: list[tuple[int, int]] = []
    own: dict[tuple[int, int], list[str]] = defaultdict(list)  # by line and depth
    for name, line, end_line in module.extents():
        while around and around[-1][1] < line:
            around.pop()
        if around:
            own[around[-1][0], len(around)].append(name)
        if row_of(name).work == "loop":
            around.append((line, end_line))
    return _hottest(
        _Loop(line, depth, len(names), any("dot" in row_of(name).traits for name in names))
        for (line, depth), names in own.items()
    )


def _listing_loops(listing: Listing) -> Iterable[_Loop]:
    flow = listing.flow
    if not flow.loops:
        return
    ends = dict(zip(flow.blocks, [*flow.blocks[1:], listing.line_count + 1], strict=True))
    multiplying = set(map(flow.block_of, listing.lines_with(Role.MATRIX)))
    for header, blocks in flow.loops.items():
        depth = flow.loop_depth(header)
        own = {block for block in blocks if flow.loop_depth(block) == depth}
        size = sum(1 for block in own for name in listing.op_names[block : ends[block]] if name)
        yield _Loop(max(1, min(blocks)), depth, size, not own.isdisjoint(multiplying))


def _body(text: str, name: str) -> _Body:
    try:
        tree = ast.parse(text if len(text) <= _LARGEST_PYTHON else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return _Body(1, None)
    pending: list[ast.AST] = list(tree.body)
    for node in pending:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            statements = node.body[ast.get_docstring(node) is not None :] or node.body
            loops = [each.lineno for each in statements if isinstance(each, ast.For | ast.While)]
            return _Body(statements[0].lineno, next(iter(loops), None))
        pending += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)]
    return _Body(1, None)
