"""Which of the globals that capture recorded an edit leaves as they were. Nothing is run."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from app.compiling.stated import last_name
from app.compiling.worker.kept import branch_key, outline_of
from app.compiling.worker.modules import names_read, names_set, one_name_each
from app.core.python_syntax import parse_expression, parse_module

Globals: TypeAlias = dict[str, dict[str, str]]  # by file, and then by name


def still_true(recorded: Globals, texts: Mapping[str, str], before: Mapping[str, str]) -> Globals:
    """Without the names that edits may have changed, there or where they are imported.

    `before` has the old text of each edited file.
    """
    shapes = {each: _shapes(texts[each]) for each in (*recorded, *before) if texts.get(each)}
    stale: dict[str, set[str]] = {each: set() for each in (*recorded, *before)}
    for label, text in before.items():
        old, new = _shapes(text), shapes.get(label, {})
        stale[label].update(*(names_set((old | new)[key]) for key in old.keys() ^ new.keys()))
    count = 0
    while count != sum(map(len, stale.values())):
        count = sum(map(len, stale.values()))
        for file, statements in shapes.items():
            elsewhere = set().union(*(names for other, names in stale.items() if other != file))
            for each in statements.values():
                if _rests_on(each, stale[file], elsewhere):
                    stale[file] |= names_set(each)
    kept = {}
    for file, bound in recorded.items():
        elsewhere = set().union(*(names for other, names in stale.items() if other != file))
        ways = _ways(text, bound) if stale[file] and (text := before.get(file) or texts.get(file, "")) else {}
        kept[file] = {
            name: value
            for name, value in (ways | bound).items()
            if not _rests_on(parse_module(f"({name.removeprefix('if ')})"), stale[file], elsewhere)
        }
    return kept


def _rests_on(node: ast.AST, own: set[str], elsewhere: set[str]) -> bool:
    parts = (each for each in ast.walk(node) if isinstance(each, ast.alias | ast.Attribute))
    taken = {each.name if isinstance(each, ast.alias) else each.attr for each in parts}
    return bool(names_read(node) & own or taken & elsewhere)


def _leaves(statements: list[Any]) -> Iterator[Any]:
    """Each statement of an `if` alone under its test, so that an edit to one leaves its neighbours."""
    for each in one_name_each(statements):
        if isinstance(each, ast.If):
            yield from (ast.If(each.test, [leaf], []) for leaf in _leaves(each.body))
            yield from (ast.If(each.test, [], [leaf]) for leaf in _leaves(each.orelse))
        else:
            yield each


def _shapes(text: str) -> dict[str, Any]:
    """A file's statements, by a key that an edit to a jitted function does not change."""
    outlines = list(map(outline_of, _leaves(parse_module(text).body)))
    for node in (node for outline in outlines for node in ast.walk(outline)):
        if isinstance(node, ast.FunctionDef) and not node.body:
            node.args, node.decorator_list = ast.arguments([], [], None, [], [], None, []), []
    return {ast.dump(each): each for each in outlines}


def _literal(node: ast.expr | None) -> ast.Constant | None:
    if isinstance(node, ast.Call) and last_name(node.func) == "constexpr" and len(node.args) == 1:
        node = node.args[0]
    return node if isinstance(node, ast.Constant) else None


def _ways(text: str, recorded: Mapping[str, str]) -> dict[str, str]:
    """Which way each `if` went, where the other way writes a literal that the program did not have."""
    ways: dict[str, str] = {}

    def is_refuted(statements: list[Any], later: set[str]) -> bool:
        """`later` are the names that are set again afterwards."""
        refuted, later = False, set(later)
        for each in reversed(one_name_each(statements)):
            match each:
                case ast.If(_, body, orelse):
                    then, otherwise = is_refuted(body, later), is_refuted(orelse, later)
                    refuted |= then and otherwise
                    if then != otherwise:
                        candidates[each] = otherwise
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                    if name in recorded and name not in later and (written := _literal(value)):
                        had = _literal(parse_expression(recorded[name]))
                        refuted |= had is not None and had.value != written.value
            later |= names_set(each)
        return refuted

    def follow(statements: list[Any]) -> None:
        """Only the branches that ran: the record says nothing of a test in another."""
        for each in statements:
            if each in candidates:
                ways[branch_key(each, text)] = str(candidates[each])
                follow(each.body if candidates[each] else each.orelse)

    candidates: dict[ast.If, bool] = {}
    tree = parse_module(text)
    is_refuted(tree.body, set())
    follow(tree.body)
    return ways
