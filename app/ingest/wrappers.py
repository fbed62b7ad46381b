"""The launches in an Inductor wrapper, read from its syntax tree. Nothing in it is ever run."""

import ast
import math
import operator
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from app.core.python_syntax import parse_if_python

_LARGEST = 1 << 63
_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    dtype: str | None = None


Known: TypeAlias = Tensor | bool | int | float | tuple[int, ...] | None


@dataclass(frozen=True)
class Call:
    """`kernel.run(...)`, with None for each argument that only running the program would tell."""

    source: str  # the kernel's Python, as the wrapper holds it
    arguments: tuple[Known, ...]
    grid: tuple[int, ...] | None  # PyTorch 2.6 and older pass it by keyword
    has_tiled_grid: bool  # or pass `grid(...)`, which divides the element counts by the block sizes
    times: int = 1  # that the wrapper launches this kernel


def parse_python(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        return parse_if_python(text)


def _called(node: ast.Call) -> str:
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


class _Scope:
    def __init__(self) -> None:
        self.values: dict[str, Known] = {"inf": math.inf, "nan": math.nan}  # each wrapper imports them

    def evaluate(self, node: ast.expr) -> Known:
        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return value if abs(value) < _LARGEST else None
            case ast.Name(id=name):
                return self.values.get(name)
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                numbers = tuple(n for part in parts if isinstance(n := self.evaluate(part), int))
                return numbers if len(numbers) == len(parts) else None
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -number if isinstance(number := self.evaluate(operand), int | float) else None
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Call():
                return self._call(node)
        return None

    def _arithmetic(self, node: ast.BinOp) -> int | None:
        left, right, apply = (
            self.evaluate(node.left),
            self.evaluate(node.right),
            _OPERATORS.get(type(node.op)),
        )
        if not (apply and isinstance(left, int) and isinstance(right, int)):
            return None
        if right == 0 and isinstance(node.op, ast.FloorDiv | ast.Mod):
            return None
        return int(result) if abs(result := apply(left, right)) < _LARGEST else None

    def _extents(self, nodes: list[ast.expr]) -> Tensor:
        shape, strides, *_ = (*(self.evaluate(node) for node in nodes[:2]), None, None)
        return Tensor(shape, strides) if isinstance(shape, tuple) and isinstance(strides, tuple) else Tensor()

    def _call(self, node: ast.Call) -> Known:
        name, arguments = _called(node), node.args
        if name.startswith("empty_strided") or name == "rand_strided":
            dtypes = [
                *arguments[2:3],
                *(keyword.value for keyword in node.keywords if keyword.arg == "dtype"),
            ]
            return replace(
                self._extents(arguments), dtype=getattr(dtypes[0], "attr", None) if dtypes else None
            )
        if name in ("reinterpret_tensor", "as_strided") and arguments:
            base = self.evaluate(arguments[0])
            return replace(
                self._extents(arguments[1:]), dtype=base.dtype if isinstance(base, Tensor) else None
            )
        # TensorDescriptor.from_tensor gives a descriptor with its tensor's shape and strides.
        if name in ("copy_misaligned", "copy_if_misaligned", "from_tensor") and arguments:
            return self.evaluate(arguments[0])
        return None

    def execute(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self.values[name] = self.evaluate(value)
            case ast.Expr(value=ast.Call(args=[ast.Name(id=name), *extents]) as call):
                if (
                    _called(call) == "assert_size_stride"
                    and (stated := self._extents(extents)).shape is not None
                ):
                    known = self.values.get(name)
                    self.values[name] = replace(
                        stated, dtype=known.dtype if isinstance(known, Tensor) else None
                    )


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.With | ast.If | ast.For | ast.While | ast.ClassDef | ast.FunctionDef):
            yield from _statements(statement.body)
        else:
            yield statement


def _kernel_sources(module: ast.Module) -> dict[str, str]:
    sources = {}
    for statement in module.body:
        match statement:
            case ast.Assign(
                targets=[ast.Name(id=name)], value=ast.Call(args=[*_, ast.Constant(value=str(text))]) as call
            ):
                if _called(call) == "triton":
                    sources[name] = text
    return sources


def calls(text: str) -> list[Call]:
    """The first launch of each kernel."""
    if (module := parse_python(text)) is None:
        return []
    sources, scope, found = _kernel_sources(module), _Scope(), []
    # The benchmark at the end of a wrapper makes the inputs again, with their real types and sizes.
    makes_inputs = ("get_args", "benchmark_compiled_module")
    body = sorted(module.body, key=lambda statement: getattr(statement, "name", "") not in makes_inputs)
    runs = Counter(
        node.value.id
        for node in ast.walk(module)
        if isinstance(node, ast.Attribute) and node.attr == "run" and isinstance(node.value, ast.Name)
    )
    try:
        for statement in _statements(body):
            match statement:
                case ast.Expr(
                    value=ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="run")) as call
                ) if name in sources:
                    grid = next((keyword.value for keyword in call.keywords if keyword.arg == "grid"), None)
                    stated = scope.evaluate(grid) if grid else None
                    is_tiled = isinstance(grid, ast.Call) and _called(grid) == "grid"
                    arguments = tuple(map(scope.evaluate, call.args))
                    found.append(
                        Call(
                            sources.pop(name),
                            arguments,
                            stated if isinstance(stated, tuple) else None,
                            is_tiled,
                            runs[name],
                        )
                    )
                case _:
                    scope.execute(statement)
    except RecursionError:
        pass  # an expression too deep to follow; the launches before it still stand
    return found
