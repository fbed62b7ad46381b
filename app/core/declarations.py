"""What a kernel's Python declares."""

import ast
import re
from collections.abc import Iterator

from app.core.kernel import Kernel
from app.core.python_syntax import parse_if_python

# 2.x ends an entry's name with how each argument was specialized: _0d1d2de
_SPECIALIZATION = re.compile(r"_\d[\dcde]*$")


def declared_parameters(kernel: Kernel) -> dict[str, bool]:
    """Whether each parameter in the kernel's source is a constexpr. Empty without the source."""

    def read() -> dict[str, bool]:
        name = kernel.manifest.name
        for function in _python_functions(kernel):
            if function.name in (name, _SPECIALIZATION.sub("", name[:200])):
                annotated = [(each.arg, each.annotation) for each in function.args.args]
                return {arg: kind is not None and "constexpr" in ast.unparse(kind) for arg, kind in annotated}
        return {}

    return kernel.memo("declared parameters", read)


def _python_functions(kernel: Kernel) -> Iterator[ast.FunctionDef]:
    for index in range(len(kernel.manifest.sources)):
        if tree := parse_if_python(kernel.source_text(index) or ""):
            yield from (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
