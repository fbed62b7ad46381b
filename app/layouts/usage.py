"""Which layouts a kernel has, and where. Only the text is read, so no ops need to be built."""

import re
from dataclasses import dataclass, field

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.layouts.values import has_layout, written_types
from parsers.mlir import Module, Type
from parsers.mlir.syntax import STRING

_LAYOUT_DEFINITION = re.compile(r"#[\w.]+\s*<.*[{=]|#\w+\.tensor_memory_\w+", re.DOTALL)


@dataclass
class TypeUse:
    """One type with a given encoding, and the lines on which it is written."""

    type: Type
    column: int  # on the first of its lines
    lines: list[int] = field(default_factory=list)


def uses_by_encoding(kernel: Kernel, stage: Stage) -> dict[str, list[TypeUse]]:
    """Keys are encodings as written: first the aliases in their order, then those that are spelled out."""
    return kernel.memo(("layout uses", stage), lambda: _collect(kernel.mlir(stage)))


def _collect(module: Module) -> dict[str, list[TypeUse]]:
    by_text: dict[str, TypeUse] = {}
    code = STRING.sub(lambda string: " " * len(string[0]), module.code)
    number, counted = 1, 0
    for start, _, type_ in written_types(code):
        if has_layout(type_):
            number, counted = number + code.count("\n", counted, start), start
            # `<64x32xf16, ...>` is the memdesc of that name with its prefix left out.
            name = type_.text.partition("<")[2]
            use = by_text.get(name) or TypeUse(type_, start - code.rfind("\n", 0, start))
            by_text[name] = use
            if use.lines[-1:] != [number]:
                use.lines.append(number)
    uses: dict[str, list[TypeUse]] = {
        name: [] for name, meaning in module.aliases.items() if _LAYOUT_DEFINITION.match(meaning)
    }
    # The fullest picture comes first: the largest shape, then the most used.
    for use in sorted(by_text.values(), key=lambda use: (-use.type.size, -len(use.lines))):
        uses.setdefault(use.type.encoding or "", []).append(use)
    return uses
