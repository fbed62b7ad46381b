"""The line on which a pane opens: the hot loop, or else the first statement of the kernel's body.

The page's first screen waits for this, so it goes by the parsers' scans and evaluates nothing.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.ingest.wrappers import parse_python
from parsers.documents import Document, Listing
from parsers.mlir import Module
from parsers.mlir.ops import row_of
from parsers.opcodes import Role

_IR_STAGES: tuple[Stage, ...] = ("ttgir", "glir", "ttir", "source")
_TRIPS = 8  # a guess at how often any loop goes round
_LARGEST_PYTHON = 200_000


class _Loop(NamedTuple):
    line: int
    depth: int
    own: list[int]  # the lines of its ops or instructions, less those of the loops inside it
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
        loop = _hottest(_ir_loops(document))
        return loop.line if loop else first_statement(document)
    listing, ir = kernel.listing(stage), ir_stage(kernel)
    model = _hottest(_ir_loops(kernel.mlir(ir))) if ir else None
    # Where the kernel has no loop of its own, those of its assembly are a library's or a wait's.
    loops = list(_listing_loops(listing)) if model or not ir else []
    loops = [each for each in loops if each.multiplies] or loops
    if ir and model and len(loops) > 1:  # the panes are to open on the same loop
        wanted = _places(kernel.mlir(ir), model)
        shared = [len(wanted & _places(listing, each)) for each in loops]
        loops = [each for each, count in zip(loops, shared, strict=True) if count == max(shared)]
    loop = _hottest(loops)
    return loop.line if loop else first_statement(listing)


def python_opening(kernel: Kernel, path: str, text: str | None) -> int:
    body, ir = _body(text or "", kernel.manifest.name), ir_stage(kernel)
    if ir and (loop := _hottest(_ir_loops(kernel.mlir(ir)))):
        stack = kernel.mlir(ir).stack_at(loop.line)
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


def _hottest(loops: Iterable[_Loop]) -> _Loop | None:
    return max(loops, key=lambda loop: (loop.multiplies, len(loop.own) * _TRIPS**loop.depth), default=None)


def _places(document: Document, loop: _Loop) -> set[tuple[str, int]]:
    stacks = (document.stacks[each] for each in {document.stack_ids[line] for line in loop.own})
    return {(frame.file, frame.line) for stack in stacks for frame in stack}


def _ir_loops(module: Module) -> Iterable[_Loop]:
    around: list[tuple[int, int]] = []
    own: dict[tuple[int, int], list[int]] = defaultdict(list)  # by line and depth
    for name, line, end_line in module.extents():
        while around and around[-1][1] < line:
            around.pop()
        if around:
            own[around[-1][0], len(around)].append(line)
        if row_of(name).work == "loop":
            around.append((line, end_line))
    for (line, depth), lines in own.items():
        yield _Loop(line, depth, lines, any("dot" in row_of(module.op_at(at) or "").traits for at in lines))


def _listing_loops(listing: Listing) -> Iterable[_Loop]:
    flow = listing.flow
    if not flow.loops:
        return
    ends = dict(zip(flow.blocks, [*flow.blocks[1:], listing.line_count + 1], strict=True))
    multiplying = set(map(flow.block_of, listing.lines_with(Role.MATRIX)))
    for header, blocks in flow.loops.items():
        depth = flow.loop_depth(header)
        own = {block for block in blocks if flow.loop_depth(block) == depth}
        lines = [at for block in own for at in range(block, ends[block]) if listing.op_at(at)]
        yield _Loop(max(1, header), depth, lines, not own.isdisjoint(multiplying))


def _body(text: str, name: str) -> _Body:
    tree = parse_python(text) if len(text) <= _LARGEST_PYTHON else None
    pending: list[ast.AST] = list(tree.body if tree else ())
    for node in pending:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            statements = node.body[ast.get_docstring(node) is not None :] or node.body
            loops = [each.lineno for each in statements if isinstance(each, ast.For | ast.While)]
            return _Body(statements[0].lineno, next(iter(loops), None))
        pending += [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)]
    return _Body(1, None)
