"""Which function of one vendor's math library stands for which of the other's, as a toolchain has it."""

import ast
from contextlib import suppress
from functools import cache
from pathlib import Path

from app.core.python_syntax import parse_module
from parsers.targets import Target

_FOLDERS = {False: "cuda", True: "hip"}


def is_foreign(symbol: str, target: Target) -> bool:
    return symbol.startswith("__nv_" if target.is_amd else ("__ocml_", "__ockl_", "__triton_hip_"))


def counterpart(symbol: str, package: str, target: Target) -> str | None:
    """What the same `libdevice` call gives for `target`, if that differs in nothing but its symbol."""
    theirs, ours = (_calls(package, _FOLDERS[is_amd]) for is_amd in (not target.is_amd, target.is_amd))
    found = {ours[call] for call, named in theirs.items() if named == symbol and call in ours}
    return found.pop() if len(found) == 1 else None


@cache
def _calls(package: str, folder: str) -> dict[tuple[str, ...], str]:
    """Each function there returns `extern_elementwise("", "", [arguments], {types: (symbol, type)})`."""
    calls: dict[tuple[str, ...], str] = {}
    with suppress(OSError, SyntaxError):
        tree = parse_module(Path(package, "language/extra", folder, "libdevice.py").read_bytes())
        for function in (each for each in tree.body if isinstance(each, ast.FunctionDef)):
            for table in (each for each in ast.walk(function) if isinstance(each, ast.Dict)):
                around = ast.unparse(function.body[-1]).replace(ast.unparse(table), "")
                for types, entry in zip(table.keys, table.values, strict=True):
                    match entry:
                        case ast.Tuple([ast.Constant(str(symbol)), result]) if (
                            types and len(function.body) == 1
                        ):
                            calls[function.name, around, ast.unparse(types), ast.unparse(result)] = symbol
    return calls
