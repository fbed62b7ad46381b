"""What a kernel's Python can vary: the values that give the dump back, and which of them are tile sizes."""

import ast
import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from app.compiling import CompileRequest
from app.compiling.consequences import literal_of
from app.compiling.disagreement import first_difference
from app.compiling.parameters import entry_function, entry_name, jitted_functions, own_tree
from app.compiling.python_recipe import python_form
from app.compiling.recompile import compile_until
from app.compiling.stated import FileValues
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.core.progress import Progress
from app.core.settings import Settings
from app.core.wording import first_line
from app.launches import LaunchPlan
from app.tuning.sweep.records import Values
from app.tuning.sweep.same_work import NoGridError, OtherWorkError, plan_for_same_work
from app.tuning.sweep.tiles import NotATileError, Tile, tile_between

_MOST_ATTEMPTS = 24  # at the values that a dump does not tell
_MOST_PROBED = 16
_FLAG_KEYWORDS = ("warp_specialize", "flatten", "allow_tf32")


@dataclass
class Constexprs:
    values: Values = field(default_factory=dict)  # the original's. A string is a Python expression
    found: Values = field(default_factory=dict)  # those of them that the dump does not tell
    tiles: dict[str, Tile] = field(default_factory=dict)
    others: dict[str, NotATileError] = field(default_factory=dict)


def told_constexprs(kernel: Kernel) -> dict[str, str | None]:
    """Each constexpr of the kernel's Python, with its value where the dump tells that."""
    text = kernel.source_text(0) if kernel.manifest.sources else None
    if text is None:
        named = "".join(f" It is {each.path}." for each in kernel.manifest.sources[:1])
        raise BadInputError(f"The kernel's Python file is missing.{named}")
    form = python_form(kernel, text)
    own = (
        each for function in form.functions if function.name == form.function for each in function.parameters
    )
    return {each.name: each.value for each in own if each.is_constexpr}


def plain(written: str) -> bool | int | float | str | None:
    value = literal_of(written)
    return value if isinstance(value, int | float | None) else written


@dataclass(frozen=True)
class Prober:
    """It compiles only as far as TTIR."""

    kernel: Kernel
    plan: LaunchPlan
    settings: Settings
    progress: Progress
    pool: Executor
    _started: dict[str, Future[Kernel]] = field(default_factory=dict)

    def constexprs(self, given: dict[str, list[str]]) -> Constexprs:
        """`given` are the user's values. Raises BadInputError if the Python does not give the kernel."""
        told = told_constexprs(self.kernel)
        known = {name: plain(value) for name, value in told.items() if value is not None}
        attempts = self._attempts([name for name in told if name not in known], given)
        try:
            self._start_probes(known, attempts[0], given)  # the first is usually right
            found = self._recover(attempts)
            result = Constexprs({name: (known | found)[name] for name in told}, found)
            for name, size in self._start_probes(known, found, given).items():
                try:
                    result.tiles[name] = self._probe(found, name, size)
                except NotATileError as reason:
                    result.others[name] = reason
            return result
        finally:
            self._drop_waiting()

    def _drop_waiting(self) -> None:
        for key in [key for key, build in self._started.items() if build.cancel()]:
            del self._started[key]

    def _ttir(self, values: Values) -> Future[Kernel]:
        if (key := repr(values)) not in self._started:
            request = CompileRequest(stage="python", constexprs=values)
            self._started[key] = self.pool.submit(
                compile_until, "ttir", self.kernel, request, self.settings, self.progress
            )
        return self._started[key]

    def _start_probes(self, known: Values, found: Values, given: Collection[str]) -> dict[str, int]:
        """Gives the constexprs that may be tile sizes."""
        self._ttir(found)
        fixed = self._set_by_heuristics()
        powers = [
            (name, each)
            for name, each in (known | found).items()
            if type(each) is int and each > 0 and each.bit_count() == 1 and name not in fixed
        ]
        sizes = dict(sorted(powers, key=lambda each: each[0] not in given)[:_MOST_PROBED])
        for name, size in sizes.items():
            self._ttir(found | {name: size // 2 or 2})
        return sizes

    def _attempts(self, unknown: list[str], given: dict[str, list[str]]) -> list[Values]:
        choices = [
            list(dict.fromkeys([*given.get(name, ()), *self._likely(name)])) or ["None"] for name in unknown
        ]
        ranks = itertools.islice(itertools.product(*(range(len(each)) for each in choices)), 100_000)
        return [
            {name: plain(each[at]) for name, each, at in zip(unknown, choices, rank, strict=True)}
            for rank in sorted(ranks, key=sum)[:_MOST_ATTEMPTS]
        ]

    def _recover(self, attempts: list[Values]) -> Values:
        problem = "Its Python does not give the dump's TTIR. The file may have changed since."
        for wave in (attempts[:1], attempts[1:]):
            for values, build in [(each, self._ttir(each)) for each in wave]:
                try:
                    if _is_alike(self.kernel, build.result()):
                        if values != attempts[0]:
                            self._drop_waiting()
                        return values
                except BadInputError as error:
                    problem = f"Its Python does not compile: {first_line(error)}"
        if attempts[0]:
            problem = (
                f"The dump does not tell {', '.join(attempts[0])}, and no likely value gives its TTIR. "
                "Capture the launch, or give the value as the only one to vary."
            )
        raise BadInputError(problem)

    def _likely(self, name: str) -> Iterator[str]:
        """What the file and the IR suggest, by how the function uses the name."""
        tree, ops = own_tree(self.kernel), list(self.kernel.mlir("ttir").walk())
        passed = [each for each in ast.walk(tree) if isinstance(each, ast.keyword)]
        if any(each.arg == "input_precision" and ast.unparse(each.value) == name for each in passed):
            yield from (repr(op.keyword("inputPrecision") or "ieee") for op in ops if op.has("dot"))
            return
        written = [each.value for each in passed if each.arg == name]
        for table in (each for each in ast.walk(tree) if isinstance(each, ast.Dict)):
            pairs = zip(table.keys, table.values, strict=True)
            written += [value for key, value in pairs if isinstance(key, ast.Constant) and key.value == name]
        yield from (ast.unparse(each) for each in written if isinstance(each, ast.Constant))
        shapes = (each for each in ast.walk(tree) if isinstance(each, ast.Tuple | ast.List))
        if any(ast.unparse(length) == name for shape in shapes for length in shape.elts):
            results = (each for op in ops if op.has("reads", "dot") for each in op.results)
            yield from (repr(length) for each in results for length in each.type.shape)
            return
        tests = [each.test for each in ast.walk(tree) if isinstance(each, ast.If | ast.IfExp)]
        tests += [each.value for each in passed if each.arg in _FLAG_KEYWORDS]
        if any(name in ast.unparse(test).split() and not isinstance(test, ast.Compare) for test in tests):
            yield from ("False", "True")
            return
        numbers = (each.constant for op in ops for each in op.results if op.kind == "arith.constant")
        yield from (repr(each) for each in numbers if each)
        yield from ("1", "0", "None")

    def _set_by_heuristics(self) -> Collection[str]:
        tree = own_tree(self.kernel)
        function = entry_function(jitted_functions(tree), entry_name(self.kernel))
        return FileValues(tree).heuristics(function) if function else ()

    def _probe(self, found: Values, name: str, size: int) -> Tile:
        why, rebuilt = "", self._ttir(found).result()
        for other in filter(None, (size // 2, size * 2)):
            try:
                build = self._ttir(found | {name: other}).result()
                plan = plan_for_same_work(self.kernel, self.plan, build)
            except NoGridError:
                why = f"may be a tile size, but no grid was found for {other}"
                continue
            except (BadInputError, OtherWorkError) as error:
                why = why or f"cannot change (with {other}: {first_line(error).rstrip('.')})"
                continue
            if other < size:
                return tile_between(build, plan, rebuilt, self.plan)
            return tile_between(rebuilt, self.plan, build, plan)
        raise NotATileError(why)


def _is_alike(kernel: Kernel, rebuilt: Kernel) -> bool:
    """Another release folds and orders index arithmetic in its own way, so less is asked of it."""
    if first_difference(kernel, {"ttir": rebuilt.text("ttir")}) is None:
        return True
    return not kernel.release.overlaps(rebuilt.release) and _outline(kernel) == _outline(rebuilt)


def _outline(kernel: Kernel) -> tuple[Counter[object], set[str]]:
    ops = list(kernel.mlir("ttir").walk())
    work = (
        op for op in ops if op.has("reads", "writes", "dot", "collective", "exp", "exp2", "root", "library")
    )
    constants = (each.constant for op in ops for each in op.results if op.kind == "arith.constant")
    return (
        Counter((op.kind, *(each.type.shape for each in op.results)) for op in work),
        {str(each) for each in constants if each not in (None, -1, 0, 1)},
    )
