"""Which pass brought in an op or a layout.

Passes renumber values, so an op is followed by what lasts: its kind and its place in the source.
A layout is followed by its text, with aliases expanded.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from app.core.errors import BadInputError, NotFoundError
from app.core.kernel import Kernel
from app.core.manifest import Record, Stage
from app.ingest.passlog import is_lowered
from parsers.documents import Stack
from parsers.mlir import Module, Op, parse_mlir

Identity: TypeAlias = tuple[str, Stack]
_ALIAS = re.compile(r"#[\w$.-]+")


class Introduction(Record):
    subject: Literal["op", "types", "layout", "text"]
    text: str  # the op's name, its result types, the layout, or the text that was looked for
    index: int  # of the pass, in the kernel's list
    name: str
    line: int  # in that pass's IR
    basis: Literal["exact", "location", "inferred"] = "exact"
    later: tuple[int, ...] = ()  # passes that added more ops just like it, of which it may be one


@dataclass(frozen=True)
class _Contents:
    """Each thing in a snapshot, with the lines that have it."""

    ops: dict[Identity, list[int]]
    typed_ops: dict[tuple[Identity, str], list[int]]
    layouts: dict[str, list[int]]


def snapshot_text(kernel: Kernel, index: int) -> str:
    passes = kernel.manifest.passes
    if not 0 <= index < len(passes):
        raise NotFoundError(f"This kernel has {len(passes)} passes, counted from 0, and no pass {index}.")
    return kernel.read_blob(passes[index].digest).decode()


def introductions(kernel: Kernel, where: Stage | int, line: int) -> list[Introduction]:
    """For the op on a line of a stage or of a pass's IR, and for each layout that the line names."""
    if not kernel.manifest.passes:
        raise NotFoundError("This kernel has no passes. Recompile it to get them.")
    module = parse_mlir(snapshot_text(kernel, where)) if isinstance(where, int) else kernel.mlir(where)
    if not 0 < line <= module.line_count:
        raise BadInputError(f"There is no line {line}: the text has {module.line_count}.")
    history = _History(kernel, where if isinstance(where, int) else _snapshot_like(kernel, module))
    found = _for_op(history, module, op) if (op := module.op_on(line)) else []
    for alias in dict.fromkeys(_ALIAS.findall(module.lines[line - 1])):
        if _is_layout(module, alias):
            found += _for_layout(history, alias, module.resolve(alias))
    return found


def first_with(kernel: Kernel, text: str) -> list[Introduction]:
    """The first pass with an op of this name or a layout that holds this text; else with the text."""
    wanted = _plain(text)
    changed = [(at, each) for at, each in enumerate(kernel.manifest.passes) if each.changed or not at]
    # Passes number aliases anew, so one means the layout that it has in the kernel's TTGIR.
    if kernel.has("ttgir") and _is_layout(kernel.mlir("ttgir"), alias := text.strip()):
        wanted = _plain(kernel.mlir("ttgir").resolve(alias))
    for index, snapshot in changed:
        contents = _contents(kernel, index)
        matches: list[tuple[Literal["op", "layout"], str, list[int]]] = [
            *(("op", kind, lines) for (kind, _), lines in contents.ops.items() if wanted in kind),
            *(
                ("layout", each, lines)
                for each, lines in sorted(contents.layouts.items(), key=lambda held: len(held[0]))
                if wanted in _plain(each)
            ),
        ]
        if matches:
            subject, found, lines = matches[0]
            return [Introduction(subject=subject, text=found, index=index, name=snapshot.name, line=lines[0])]
    for index, snapshot in changed:
        for line, code in enumerate(snapshot_text(kernel, index).split("\n"), 1):
            if _plain(text) in _plain(code):
                return [Introduction(subject="text", text=text, index=index, name=snapshot.name, line=line)]
    return []


def _plain(text: str) -> str:
    return "".join(text.lower().split())


@dataclass(frozen=True)
class _History:
    kernel: Kernel
    last: int

    def trace(
        self,
        subject: Literal["op", "types", "layout"],
        text: str,
        basis: Literal["exact", "location", "inferred"],
        lines_in: Callable[[_Contents], list[int]],
    ) -> list[Introduction]:
        """Goes back for as long as the thing is there. One that came, went and came again is the last."""
        later, index = [], self.last
        lines = lines_in(_contents(self.kernel, index))
        if not lines:
            return []
        while index and (before := lines_in(_contents(self.kernel, index - 1))):
            if len(before) < len(lines) and subject != "layout":
                later.append(index)
            lines, index = before, index - 1
        name = self.kernel.manifest.passes[index].name
        return [
            Introduction(
                subject=subject,
                text=text,
                index=index,
                name=name,
                line=lines[0],
                basis=basis,
                later=tuple(reversed(later)),
            )
        ]


def _for_op(history: _History, module: Module, op: Op) -> list[Introduction]:
    if op.kind == "builtin.module":
        return []
    identity, types = _identity(op), _types(module, op)
    basis: Literal["location", "inferred"] = "location" if identity[1] else "inferred"
    born = history.trace("op", op.name, basis, lambda each: each.ops.get(identity, []))
    written = ", ".join(value.type.text for value in op.results)
    typed = history.trace("types", written, basis, lambda each: each.typed_ops.get((identity, types), []))
    return born + [each for each in typed if born and written and each.index != born[0].index]


def _for_layout(history: _History, alias: str, layout: str) -> list[Introduction]:
    return history.trace("layout", alias, "exact", lambda each: each.layouts.get(layout, []))


def _identity(op: Op) -> Identity:
    # A location that names the IR's own file stands for none: the stage's text does not have it.
    return op.kind, tuple(
        frame for frame in op.stack if not frame.file.endswith((".ttir", ".ttgir", ".source"))
    )


def _types(module: Module, op: Op) -> str:
    return module.resolve(", ".join(value.type.text for value in op.results))


def _is_layout(module: Module, alias: str) -> bool:
    return module.aliases.get(alias, "").startswith("#") and "<" in module.aliases[alias]


def _summarize(module: Module) -> _Contents:
    contents = _Contents({}, {}, {})
    for op in module.walk():
        contents.ops.setdefault(_identity(op), []).append(op.line)
        contents.typed_ops.setdefault((_identity(op), _types(module, op)), []).append(op.line)
    for alias, line in module.alias_lines.items():
        if _is_layout(module, alias):
            contents.layouts.setdefault(module.resolve(alias), []).append(line)
    return contents


def _contents(kernel: Kernel, index: int) -> _Contents:
    key = ("pass contents", kernel.manifest.passes[index].digest)
    return kernel.memo(key, lambda: _summarize(parse_mlir(snapshot_text(kernel, index))))


def _snapshot_like(kernel: Kernel, module: Module) -> int:
    """The pass that left the IR most like this stage's; the last of them, among equals."""
    wanted = Counter({key: len(lines) for key, lines in _summarize(module).typed_ops.items()})
    distances = {}
    for index in range(len(kernel.manifest.passes)):
        if index and kernel.manifest.passes[index].changed and is_lowered(snapshot_text(kernel, index)):
            break
        held = Counter({key: len(lines) for key, lines in _contents(kernel, index).typed_ops.items()})
        distances[index] = (wanted - held).total() + (held - wanted).total()
    return min(reversed(distances), key=distances.__getitem__)
