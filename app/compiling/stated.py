"""The values that a file itself gives a kernel: in its autotuner's first config, and where it launches it.

Nothing is run. Names are looked up in the text, and a loop's variable takes its first value.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from app.compiling.request import options_in

Scope: TypeAlias = Mapping[str, ast.AST]

UNREAD_HEURISTICS = "A constexpr"  # stands for the keys of a table that only running would give
_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")
_MOST_STEPS = 20_000
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: lambda base, power: base**power if 0 <= power <= 64 else _unknown(),
    ast.LShift: lambda base, power: base << power if 0 <= power <= 64 else _unknown(),
}


class Stated(NamedTuple):
    values: dict[str, str]  # Python expressions, by parameter
    options: dict[str, int]
    line: int


class _UnknownError(Exception):
    """Only running the file would tell."""


def _unknown() -> Any:
    raise _UnknownError


def last_name(node: ast.expr | None) -> str | None:
    """`jit` of `triton.jit`."""
    if isinstance(node, ast.Constant):
        return str(node.value).rpartition(".")[2]
    return getattr(node, "attr", None) or getattr(node, "id", None)


class FileValues:
    def __init__(self, tree: ast.Module) -> None:
        self._globals = _bound_by(tree)
        self._launches: dict[str | None, ast.Call] = {}
        self._wrappers: dict[str, list[ast.expr]] = {}  # as in `triton.heuristics({...})(kernel)`
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
                self._launches.setdefault(last_name(node.func.value), node)
            wrappers, wrapped = [], node
            while isinstance(wrapped, ast.Call) and isinstance(wrapped.func, ast.Call) and wrapped.args:
                wrappers.append(wrapped.func)
                wrapped = wrapped.args[0]
            if wrappers and isinstance(wrapped, ast.Name):
                self._wrappers.setdefault(wrapped.id, []).extend(wrappers[:1])

    def is_launched(self, function: ast.FunctionDef) -> bool:
        return function.name in self._launches

    def _decorators(self, function: ast.FunctionDef, kind: str) -> Iterator[ast.expr]:
        every = (*self._wrappers.get(function.name, ()), *function.decorator_list)
        # By its last name: Inductor's `triton_heuristics.pointwise` sets no constexpr.
        return (each for each in every if kind in ast.unparse(each).split("(")[0].rpartition(".")[2])

    def heuristics(self, function: ast.FunctionDef) -> dict[str, ast.AST]:
        """By the name that each sets, in the order in which they run."""
        found: dict[str, ast.AST] = {}
        for call in self._decorators(function, "heuristics"):
            given = [*getattr(call, "args", ()), *(each.value for each in getattr(call, "keywords", ()))]
            try:
                entries = _Reader().entries(given[0], self._globals)
            except (_UnknownError, RecursionError, IndexError):
                entries = {UNREAD_HEURISTICS: call}
            found |= {
                name: self._globals.get(getattr(node, "id", ""), node) for name, node in entries.items()
            }
        return found

    def pre_hooks(self, function: ast.FunctionDef) -> list[ast.AST]:
        """Of its autotuner and of each config."""
        reader, hooks = _Reader(), []
        with suppress(_UnknownError, RecursionError):
            for tuner in self._decorators(function, "autotune"):
                for call, scope in chain([(tuner, self._globals)], reader.configs(tuner, self._globals)):
                    given = (each.value for each in getattr(call, "keywords", ()) if each.arg == "pre_hook")
                    hooks += [reader.resolved(each, scope) for each in given]
        return [each for each in hooks if not isinstance(each, ast.Constant)]

    def is_autotuned(self, function: ast.FunctionDef) -> bool:
        return any(self._decorators(function, "autotune"))

    def config_keys(self, function: ast.FunctionDef) -> list[str]:
        """What any of its autotuner's configs sets. Empty if only running the file would tell."""
        reader, keys = _Reader(), dict[str, ast.expr]()
        with suppress(_UnknownError, RecursionError, IndexError):
            for tuner in self._decorators(function, "autotune"):
                for config, scope in reader.configs(tuner, self._globals):
                    given = [*config.args, *(each.value for each in config.keywords if each.arg == "kwargs")]
                    keys |= reader.entries(given[0], scope)
            return list(keys)
        return []

    def launch_keys(self, function: ast.FunctionDef) -> set[str] | None:
        """The parameters that its first launch passes, if the text tells."""
        call = self._launches.get(function.name)
        if call is None or any(isinstance(each, ast.Starred) for each in call.args):
            return None
        names = [each.arg for each in call.keywords]
        names += [each.arg for each in function.args.args[: len(call.args)]]
        return None if None in names else set(filter(None, names))

    def first_config(self, function: ast.FunctionDef) -> Stated | None:
        reader, tuners = _Reader(), self._decorators(function, "autotune")
        with suppress(_UnknownError, RecursionError):
            for config, scope in (each for tuner in tuners for each in reader.configs(tuner, self._globals)):
                given = dict(zip(("kwargs", *_OPTIONS), config.args, strict=False))
                given |= {each.arg: each.value for each in config.keywords if each.arg}
                values = reader.entries(given.pop("kwargs", ast.Dict([], [])), scope)
                values |= {name: given[name] for name in _OPTIONS if name in given}  # all become keywords
                return reader.stated(values, given, scope, config.lineno)
        return None

    def launch(self, function: ast.FunctionDef) -> Stated | None:
        """What its first launch writes out. A variable may hold anything by then."""
        if (call := self._launches.get(function.name)) is None:
            return None
        is_spread = any(isinstance(each, ast.Starred) for each in call.args)
        given = dict(
            zip((each.arg for each in function.args.args), call.args * (not is_spread), strict=False)
        )
        given |= {each.arg: each.value for each in call.keywords if each.arg}
        plain = {name: node for name, node in given.items() if not isinstance(node, ast.IfExp)}
        return _Reader().stated(plain, plain, {}, call.lineno)


def _bound_by(node: ast.AST) -> dict[str, ast.AST]:
    """The names that a module, function, loop or comprehension sets, each with its first value."""
    bound: dict[str, ast.AST] = {}

    def bind(target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Name):
            bound.setdefault(target.id, value)
        for index, each in enumerate(target.elts if isinstance(target, ast.Tuple) else ()):
            bind(each, ast.Subscript(value, ast.Constant(index)))

    for loop in [node] if isinstance(node, ast.For) else getattr(node, "generators", ()):
        bind(loop.target, ast.Subscript(loop.iter, ast.Constant(0)))
    statements = list(node.body) if isinstance(node, ast.Module | ast.FunctionDef | ast.For) else []
    for statement in statements:
        match statement:
            case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
                bind(target, value)
            case ast.FunctionDef(name):
                bound.setdefault(name, statement)
            case ast.If(_, body, orelse):
                statements += [*body, *orelse]
    return bound


class _Reader:
    def __init__(self) -> None:
        self._steps = 0
        self._followed: set[ast.AST] = set()

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise _UnknownError

    def configs(self, node: ast.AST, scope: Scope) -> Iterator[tuple[ast.Call, Scope]]:
        """Each `Config(...)` that an expression leads to, with the names in force there."""
        self._step()
        match node:
            case ast.Call(func) if last_name(func) == "Config":
                yield node, scope
            case ast.Call(ast.Name(name), args, keywords) if isinstance(scope.get(name), ast.FunctionDef):
                function: Any = scope[name]
                names = [each.arg for each in function.args.args]
                given = dict(zip(reversed(names), reversed(function.args.defaults), strict=False))
                given |= dict(zip(names, args, strict=False)) | {k.arg: k.value for k in keywords if k.arg}
                inner = {**scope, **{n: v for n, v in given.items() if getattr(v, "id", None) != n}}
                yield from self._follow(function, inner)
                for argument in (*args, *keywords):
                    yield from self.configs(argument, scope)
            case ast.Name(name, ast.Load()) if name in scope:
                yield from self._follow(scope[name], scope)
            case _:
                inner = {**scope, **bound} if (bound := _bound_by(node)) else scope  # type: ignore[assignment]
                for child in ast.iter_child_nodes(node):
                    yield from self.configs(child, inner)

    def _follow(self, node: ast.AST, scope: Scope) -> Iterator[tuple[ast.Call, Scope]]:
        if node not in self._followed:
            self._followed.add(node)
            yield from self.configs(node, scope)

    def entries(self, node: ast.AST, scope: Scope) -> dict[str, ast.expr]:
        match self.resolved(node, scope):
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
            case ast.Call(ast.Name("dict"), _, keywords):
                return {each.arg: each.value for each in keywords if each.arg}
        raise _UnknownError

    def stated(
        self, values: Mapping[str, ast.expr], options: Mapping[str, ast.expr], scope: Scope, line: int
    ) -> Stated:
        def known(nodes: Mapping[str, ast.expr]) -> Iterator[tuple[str, ast.AST]]:
            for name, node in nodes.items():
                with suppress(_UnknownError, RecursionError):
                    match found := self.resolved(node, scope):
                        case ast.Constant() | ast.Attribute(ast.Name("tl")):
                            yield name, found

        numbers = {name: getattr(node, "value", None) for name, node in known(options) if name in _OPTIONS}
        return Stated({name: ast.unparse(node) for name, node in known(values)}, options_in(numbers), line)

    def resolved(self, node: ast.AST, scope: Scope) -> ast.AST:
        """With names looked up, elements picked and integers worked out."""
        self._step()
        match node:
            case ast.Name(name) if name in scope:
                return self.resolved(scope[name], scope)
            case ast.IfExp(_, body):
                return self.resolved(body, scope)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return ast.Constant(-number)
            case ast.Subscript(owner, ast.Constant(int(index))):
                return self._element(self.resolved(owner, scope), index, scope)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                match self.resolved(left, scope), self.resolved(right, scope):
                    case ast.Constant(int(a)), ast.Constant(int(b)) if max(abs(a), abs(b)) < 1 << 64:
                        with suppress(ZeroDivisionError):
                            return ast.Constant(_OPERATORS[type(op)](a, b))
                    case ast.List([_, *_]) as first, _ if isinstance(op, ast.Add):
                        return first
        return node

    def _element(self, owner: ast.AST, index: int, scope: Scope) -> ast.AST:
        match owner:
            case ast.List(items) | ast.Tuple(items) if index < len(items):
                return self.resolved(items[index], scope)
            case ast.ListComp(element) | ast.GeneratorExp(element) if index == 0:
                return self.resolved(element, {**scope, **_bound_by(owner)})
            case ast.Call(ast.Name("range"), args) if args and index == 0:
                return self.resolved(args[0], scope) if len(args) > 1 else ast.Constant(0)
            case ast.Call(func, args, []) if last_name(func) in ("product", "zip") and index == 0:
                return ast.Tuple([ast.Subscript(each, ast.Constant(0)) for each in args])
        raise _UnknownError
