"""What else a launch would change with a constexpr or an option: its namesake, heuristics and descriptors.

A warning is keyed by the name that it is about, so that a later compile which settles the name drops it.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app.compiling.heuristics import UNREAD, Opaque, UnknownError, arguments_read, result_of
from app.compiling.parameters import Function, jitted_functions, own_tree
from app.compiling.request import CompileRequest, Options, options_in
from app.compiling.stated import UNREAD_HEURISTICS, FileValues
from app.core.declarations import declared_parameters
from app.core.kernel import Kernel
from app.core.manifest import LaunchArgument
from app.core.python_syntax import parse_expression

_PRE_HOOK = "the pre_hook"
HOOKS = (_PRE_HOOK, UNREAD_HEURISTICS)  # the keys of warnings that no name settles
_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def literal_of(written: Any) -> Any:
    """The value of a constexpr as a request writes it, or `UNREAD`."""
    try:
        return ast.literal_eval(parse_expression(written)) if isinstance(written, str) else written
    except _UNREADABLE:
        return UNREAD


def constexprs_among(kernel: Kernel, options: Mapping[str, Any]) -> list[str]:
    """The options that a constexpr of the kernel is named after, and does not equal."""
    constants = kernel.manifest.constants
    if constants is not None:
        return [name for name in options if constants.get(name, options[name]) != options[name]]
    return [name for name in options if declared_parameters(kernel).get(name)]


def option_alone(name: str) -> str:
    return (
        f"Only the option {name} was changed. The constexpr {name} keeps its value, though a launch's "
        "keyword sets both. To change both, compile from python."
    )


@dataclass
class Consequences:
    """Its steps add to `request` what follows from it."""

    kernel: Kernel
    function: Function
    request: CompileRequest
    options: dict[str, Any]  # without the request's
    warnings: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def _asked(self) -> dict[str, Any]:
        return self.request.options.stated() if self.request.options else {}

    @property
    def stated(self) -> set[str]:
        return {*(self.request.constexprs or ()), *(self.request.signature or ()), *self._asked}

    def _set(self, name: str, value: Any) -> bool:
        """As a launch's keyword does. False if that cannot be done."""
        is_constexpr = any(each.name == name and each.is_constexpr for each in self.function.parameters)
        option = options_in({name: value})
        if not option and (name in Options.model_fields or not is_constexpr):
            return False
        constexprs = (self.request.constexprs or {}) | ({name: value} if is_constexpr else {})
        options = Options.model_validate(self._asked | option)
        self.request = self.request.model_copy(update={"constexprs": constexprs, "options": options})
        return True

    def tie_namesakes(self) -> None:
        """In Triton, `num_stages=2` is both the option and the constexpr of that name."""
        for each in self.function.parameters:
            if not each.is_constexpr or (name := each.name) not in Options.model_fields:
                continue
            written = (self.request.constexprs or {}).get(name, each.value)
            option = self._asked.get(name)
            if str(written) == str(each.value):
                if option is not None:
                    self._set(name, option)
            elif option not in (None, self.options.get(name), literal_of(written)) or not self._set(
                name, literal_of(written)
            ):
                self.warnings[name] = (
                    f"The constexpr {name} is {written}, and the option {name} is not set to that, "
                    "though a launch's keyword sets both."
                )

    def follow_hooks(self, tree: ast.Module, arguments: Mapping[str, Any], before: Mapping[str, str]) -> None:
        """`arguments` has this compile's `signature` and `constexprs`, and `before` those of the parent."""
        now = arguments["signature"] | arguments["constexprs"]
        changed = {name for name in before.keys() & now.keys() if str(now[name]) != before[name]}
        changed |= {name for name, value in self._asked.items() if self.options.get(name) != value}
        file, stated = FileValues(tree), self.stated
        definition = next(each for each in jitted_functions(tree) if each.lineno == self.function.line)
        values, old = self._values(arguments), self._old_heuristics()
        for name, heuristic in file.heuristics(definition).items():
            causes = sorted(_read_among(heuristic, changed - {name}))
            if old is not None and old.get(name) != ast.dump(heuristic):
                causes.append("its text")
            if not causes or name in arguments["guessed"] or not self.kernel.stages:
                continue
            try:
                result = result_of(heuristic, values)
            except UnknownError:
                result = None
            if result is not None and name in stated:
                if result != values.get(name):
                    self.warnings[name] = (
                        f"{name} is as given, but its heuristic gives {result} for this launch."
                    )
            elif result is not None and self._set(name, result):
                if result != values.get(name):
                    changed.add(name)
                    self.notices.append(f"{name} is now {result}: its heuristic gives that for this launch.")
                values[name] = result
            elif name not in stated:
                changed.add(name)
                self.warnings[name] = (
                    f"{name} was not worked out again: a heuristic sets it, and {', '.join(causes)} changed. "
                    "A real launch may build another kernel, and this one may be wrong. Give its value."
                )
        self._check_descriptors(file.pre_hooks(definition), arguments["signature"], changed, before)

    def _check_descriptors(
        self, hooks: list[ast.AST], types: Mapping[str, str], changed: set[str], before: Mapping[str, str]
    ) -> None:
        """The host gives a descriptor its block, from the constexprs and often in a pre_hook."""
        blocks = {
            name: re.findall(r"\d+", block[1])
            for name, kind in types.items()
            if (block := re.match(r"tensordesc<\w+\[([^\]]*)", kind))
        }
        hook = next((each for each in hooks if _read_among(each, changed - blocks.keys())), None)
        named = "The pre_hook " + getattr(hook, "name", f"on line {getattr(hook, 'lineno', 0)}")
        causes = _read_among(hook, changed - blocks.keys()) if hook else set()
        if hook and not blocks:
            self.warnings[_PRE_HOOK] = (
                f"{named} reads {', '.join(sorted(causes))}, which changed, and it is not run here."
            )
        for name in sorted(blocks.keys() - self.stated):
            if hook and _read_among(hook, {name}):
                why = f"{named}, which may set its block from {', '.join(sorted(causes))}, is not run here"
            elif alike := sorted(each for each in changed if before.get(each) in blocks[name]):
                why = f"The program may set its block from {', '.join(alike)}, which changed"
            else:
                continue
            self.warnings[name] = f"{name} is still {types[name]}. {why}. Give its type."

    def _values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """As a heuristic would get them at the recorded launch."""
        recorded = {each.name: each for one in self.kernel.manifest.launches[:1] for each in one.arguments}
        values = self.options | self._asked
        for name, kind in arguments["signature"].items():
            seen = recorded.get(name, LaunchArgument())
            is_number = seen.value is not None and not kind.startswith("*")
            values[name] = seen.value if is_number else Opaque(seen.shape, seen.strides)
        return values | {name: literal_of(value) for name, value in arguments["constexprs"].items()}

    def _old_heuristics(self) -> dict[str, str] | None:
        """None where the parent has no such function."""
        tree = own_tree(self.kernel)
        for each in jitted_functions(tree):
            if each.name == self.function.name:
                return {name: ast.dump(node) for name, node in FileValues(tree).heuristics(each).items()}
        return None


def _read_among(hook: ast.AST, names: set[str]) -> set[str]:
    read = arguments_read(hook)
    return names if read is None else names & read
