"""Nothing that a release offered may disappear: routes, fields, pages, commands, flags, settings and names.

fixtures/released.txt has a line for each subject, with what it offers. `!` marks an input that is required,
and `@` an argument's position. At a release, `python tests/test_released.py` writes the file again.
To promise another Python name, add it to its module's `import` line first.
"""

import importlib
import inspect
import re
from collections import defaultdict
from pathlib import Path

import pytest
import typer
from fastapi import FastAPI

from app.cli.main import build
from app.core.settings import Settings
from app.web.application import PAGE_ROUTERS, create_app

FIXTURE = Path(__file__).parent / "fixtures/released.txt"
ASSIGNED = re.compile(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )")


def marked(name, required, position=None):
    return name + ("" if position is None else f"@{position}") + "!" * required


def fields(subject, schema, named, is_input, within=()):
    """Each object in a schema, by its path: a schema's own name is no promise."""
    if reference := schema.get("$ref"):
        if reference not in within:
            yield from fields(subject, named[reference.split("/")[-1]], named, is_input, (*within, reference))
        return
    parts = [("", each) for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    parts += [(f"[{index}]", each) for index, each in enumerate(schema.get("prefixItems", ()))]
    parts += [("[]", schema.get("items")), ("{}", schema.get("additionalProperties"))]
    for name, each in schema.get("properties", {}).items():
        yield subject, marked(name, is_input and name in schema.get("required", ()))
        parts.append((f".{name}", each))
    for step, each in parts:
        if isinstance(each, dict):
            yield from fields(subject + step, each, named, is_input, within)


def routes(schema):
    named = schema["components"]["schemas"]
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            for each in operation.get("parameters", ()):
                if each["in"] != "path":
                    yield route, marked(each["name"], each["required"])
            body = operation.get("requestBody", {})
            yield route, body and marked("(body)", body.get("required", False))
            for media, content in body.get("content", {}).items():
                yield route, media
                yield from fields(f"{route} body", content.get("schema", {}), named, True)
            for status, reply in operation["responses"].items():
                if status.startswith("2"):
                    yield route, status
                    for content in reply.get("content", {}).values():
                        yield from fields(f"{route} reply", content.get("schema", {}), named, False)


def pages():
    app = FastAPI()
    for router in PAGE_ROUTERS:
        app.include_router(router)
    return routes(app.openapi())


def commands(command, words):
    yield words, None
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in arguments:
            yield words, marked(each.name, each.required, arguments.index(each))
        else:
            yield from ((words, marked(flag, each.required)) for flag in (*each.opts, *each.secondary_opts))
        yield "variables", each.envvar
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{words} {name}")


def parameters(subject, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD) and each.name != "self":
            place = None if each.kind is each.KEYWORD_ONLY else position
            yield f"{subject}()", marked(each.name, each.default is each.empty, place)


def members(subject, cls):
    ours = [base for base in cls.__mro__ if base.__module__.split(".")[0] in ("app", "parsers")]
    if ours and (not issubclass(cls, Exception) or inspect.isfunction(cls.__init__)):
        yield from parameters(subject, cls)
    for base in ours:
        for name in {*vars(base), *inspect.get_annotations(base), *ASSIGNED.findall(inspect.getsource(base))}:
            if not name.startswith(("_", "model_")):
                yield subject, name
                if inspect.isfunction(method := getattr(cls, name, None)) or inspect.ismethod(method):
                    yield from parameters(f"{subject}.{name}", method)


def python_names(promised):
    for subject, names in promised.items():
        if subject.startswith("import "):
            module = subject.removeprefix("import ")
            for name in names & vars(importlib.import_module(module)).keys():
                yield subject, name
                found = getattr(importlib.import_module(module), name)
                if inspect.isclass(found):
                    yield from members(f"{module}.{name}", found)
                elif inspect.isfunction(inspect.unwrap(found)):
                    yield from parameters(f"{module}.{name}", found)


def offered(promised, workspace):
    schema = create_app(workspace).openapi()
    prefix = Settings.model_config["env_prefix"]
    found = defaultdict(set)
    for subject, item in (
        *routes(schema),
        *fields("refusal", {"$ref": "Failure"}, schema["components"]["schemas"], False),
        *pages(),
        *commands(typer.main.get_command(build()), "tritonscope"),
        *(("variables", prefix + name.upper()) for name in Settings.model_fields),
        *python_names(promised),
    ):
        found[subject].update([item] if item else [])
    return dict(found)


def read_fixture():
    lines = (line.partition(":") for line in FIXTURE.read_text().splitlines())
    return {subject: set(items.split()) for subject, _, items in lines}


def breaks(released, present):
    for subject, items in released.items():
        if subject not in present:
            yield f"{subject} is gone"
            continue
        kept = {item.rstrip("!") for item in present[subject]}
        yield from (f"{subject} lost {item}" for item in sorted(items) if item.rstrip("!") not in kept)
        yield from (f"{subject} now requires {item}" for item in present[subject] - items if "!" in item)


def test_all_that_was_released_is_still_there(workspace):
    released = read_fixture()
    broken = list(breaks(released, offered(released, workspace)))
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"properties": {"a": {"properties": {"b": {}, "new": {}}}}}, []),
        ({"properties": {"a": {"anyOf": [{"$ref": "#/Renamed"}, {"type": "null"}]}}}, []),
        ({"properties": {"a": {"properties": {"c": {}}}}}, ["body.a lost b"]),
        ({"properties": {"a": {"items": {"$ref": "#/Renamed"}}}}, ["body.a is gone"]),
        ({"properties": {"a": {"$ref": "#/Renamed"}}, "required": ["a"]}, ["body now requires a!"]),
        ({"properties": {"a": {"$ref": "#/Renamed"}, "c": {}}, "required": ["c"]}, ["body now requires c!"]),
    ],
)
def test_what_counts_as_a_break(schema, expected):
    present = defaultdict(set)
    for subject, item in fields("body", schema, {"Renamed": {"properties": {"b": {}}}}, True):
        present[subject].add(item)
    assert list(breaks({"body": {"a"}, "body.a": {"b"}}, present)) == expected


if __name__ == "__main__":
    import tempfile

    from app.services.workspace import Workspace

    with tempfile.TemporaryDirectory() as folder, Workspace(Settings(data=Path(folder))) as empty:
        surface = offered(read_fixture(), empty)
    FIXTURE.write_text(
        "".join(" ".join([f"{key}:", *sorted(surface[key])]) + "\n" for key in sorted(surface))
    )
