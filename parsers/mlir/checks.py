"""What Triton would reject in a text that could be read."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, islice

from parsers.documents import ParseWarning
from parsers.mlir.agreement import disagreements
from parsers.mlir.aliases import ALIAS_PATTERN, Aliases
from parsers.mlir.build import Builder
from parsers.mlir.grammar import faults
from parsers.mlir.ir import Op
from parsers.mlir.locations import MAX_FRAMES
from parsers.mlir.names import FUNCTION_KINDS, MODULE_KIND, SYMBOL
from parsers.mlir.ops import kind_of
from parsers.mlir.scan import MAX_NESTING, Scan
from parsers.mlir.syntax import STRING_PATTERN, VALUE_PATTERN
from parsers.mlir.types import MAX_RANK

_NOT_CODE = re.compile(rf"{STRING_PATTERN}|//.*")
_ALIAS = re.compile(ALIAS_PATTERN)
_VALUE = re.compile(r"%(?:\d++|[\w$.-]++)")  # `%0to` is two tokens
# %0 =    %0:2 =    %arg0: i32
_DEFINITION = re.compile(rf"({VALUE_PATTERN})(?::|\s*+=)")
_SPACED_ARGUMENT = re.compile(rf"({VALUE_PATTERN})\s*+:")
_EXTENTS = re.compile(r"<((?:\d++x)++)")
_BRACKET = re.compile(r"[][(){}<>]")
_LONG_LINE = 400
_MAX_ELEMENTS = 1 << 40
_MOST_NAMED = 6


def check_module(text: str, scan: Scan, aliases: Aliases) -> list[ParseWarning]:
    code = _NOT_CODE.sub("", text)
    warnings = [*scan.warnings, *_structure(scan), *_huge_shapes(code), *_deep_brackets(code)]
    warnings += _listed(code, set(_ALIAS.findall(code)) - scan.aliases.keys(), "aliases", "are not defined")
    warnings += _listed(code, _undefined_values(code, scan), "values", "are not defined")
    problem = f"are circular, expand to too much or nest over {MAX_FRAMES} deep"
    warnings += _listed(code, set(aliases.unusable), "aliases", problem)
    reported = {warning.line for warning in scan.warnings}
    return [*warnings, *islice((each for each in faults(scan) if each.line not in reported), _MOST_NAMED)]


def check_ops(ops: Sequence[Op], builder: Builder, resolve: Callable[[str], str]) -> list[ParseWarning]:
    redefinitions = (
        ParseWarning(value.line, f"{value.name[:40]} is already defined, on line {earlier.line}.")
        for value, earlier in builder.redefinitions
    )
    unknown = (
        ParseWarning(op.line, f"{name[:40]} is not defined at this place.")
        for name, op in builder.unknown_uses
        if not _may_come_first(name, op)
    )
    return list(islice(chain(redefinitions, unknown, disagreements(ops, resolve)), _MOST_NAMED))


def _may_come_first(name: str, user: Op) -> bool:
    """Among several blocks, a definition can be written below a use that it comes before."""
    regions = (region for outer in user.ancestors() for region in outer.regions if len(region.blocks) > 1)
    later = (block for region in regions for block in region.blocks[1:] if block.line >= user.line)
    return any(
        value.name == name
        for block in later
        for value in chain(block.arguments, *(op.results for op in block.ops))
    )


def _structure(scan: Scan) -> Iterable[ParseWarning]:
    functions = [each for each in scan.ops if kind_of(each.name) in FUNCTION_KINDS]
    for function in functions[:_MOST_NAMED]:
        symbol = SYMBOL.match(function.text)
        if symbol and not symbol[1]:
            yield ParseWarning(function.line, "The function's name has no @, so Triton would reject it.")
    if not functions:
        first = next((each for each in scan.ops if kind_of(each.name) != MODULE_KIND), None)
        if first:
            yield ParseWarning(first.line, "This is a fragment: its ops stand in no function.")


def _undefined_values(code: str, scan: Scan) -> set[str]:
    missing = set(_VALUE.findall(code)).difference(_DEFINITION.findall(code))
    if missing:  # the rarer ways to define one: `%a, %b = ...`, and a signature with `%x : i32`
        for statement in scan.ops:
            missing.difference_update(_VALUE.findall(statement.results))
            if statement.bodies and kind_of(statement.name) in FUNCTION_KINDS:
                missing.difference_update(_SPACED_ARGUMENT.findall(statement.text))
            for body in statement.bodies:
                labels = (each.text for each in body.statements if each.name.startswith("^"))
                missing.difference_update(_SPACED_ARGUMENT.findall(" ".join([body.header, *labels])))
    return missing


def _huge_shapes(code: str) -> Iterable[ParseWarning]:
    for written in dict.fromkeys(_EXTENTS.findall(code)):
        if _is_huge(written.split("x")[:-1]):
            line = code.count("\n", 0, code.find("<" + written)) + 1
            yield ParseWarning(line, f"The shape {written[:-1][:60]} is too large to be real.")
            return


def _deep_brackets(code: str) -> Iterable[ParseWarning]:
    for number, line in enumerate(code.split("\n"), 1):
        if len(line) > _LONG_LINE:
            steps = (1 if each in "([{<" else -1 for each in _BRACKET.findall(line.replace("->", "")))
            if max(accumulate(steps), default=0) > MAX_NESTING:
                yield ParseWarning(
                    number, f"Brackets nest more than {MAX_NESTING} deep; not all of it is read."
                )
                return


def _is_huge(extents: list[str]) -> bool:
    if len(extents) > MAX_RANK or any(len(extent) > 18 for extent in extents):
        return True
    return math.prod(map(int, extents)) > _MAX_ELEMENTS


def _listed(code: str, names: set[str], what: str, problem: str) -> list[ParseWarning]:
    """One warning for all the names, at the first line that mentions one."""
    if not names:
        return []
    mentions = (
        found for found in (_ALIAS if what == "aliases" else _VALUE).finditer(code) if found[0] in names
    )
    first = next(mentions, None)
    line = code.count("\n", 0, first.start()) + 1 if first else 1
    # Encodings matter more than locations, and there are fewer of them.
    shown = sorted(names, key=lambda name: (name.startswith("#loc"), name))[:_MOST_NAMED]
    more = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
    return [ParseWarning(line, f"These {what} {problem}: {', '.join(name[:40] for name in shown)}{more}.")]
