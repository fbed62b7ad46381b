"""TritonParse traces: one JSON event to a line, with each compilation's files and each launch."""

import ast
import re
from typing import Any

from app.core.blobs import Digest, Spool
from app.core.scalars import NOT_FINITE
from app.ingest.json_files import is_metadata, json_lines, json_object, metadata_piece, part
from app.ingest.launches import Launches, valid_launch
from app.ingest.pieces import PIPELINE, Build, Piece
from app.ingest.texts import read_text
from app.ingest.wrappers import parse_python
from parsers.quick.facts import whole_number

_EVENT = re.compile(r'\s*\{[^\n]*?"event_type" ?: ?"\w+"')
_LAST_LINE = 1_000_000
_LONGEST_REPR = 200  # TritonParse cuts off a longer one


def is_trace(text: str) -> bool:
    return _EVENT.match(text) is not None


def _argument(name: str, described: object) -> dict[str, Any]:
    fields = described if isinstance(described, dict) else {}
    if fields.get("type") == "tensor":
        return {"name": name, **_tensor(fields)}
    if fields.get("type") == "TensorDescriptor":
        stated = {key: fields.get(key) for key in ("shape", "strides", "padding", "round_f32_to_tf32")}
        return {"name": name, **_tensor(part(fields, "base")), **stated}
    text = fields.get("repr")
    tree = parse_python(text) if isinstance(text, str) and len(text) <= _LONGEST_REPR else None
    if tree and len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr):
        return {"name": name, **_printed(tree.body[0].value)}
    value = fields.get("value")
    if fields.get("type") == "float" and value in NOT_FINITE:
        value = float(value)
    return {"name": name, "value": value if isinstance(value, int | float) else None}


def _constant(described: object) -> object:
    """An argument as `Manifest.constants` would have it. What the trace does not tell stays an object."""
    match described:
        case {"type": "NoneType"}:
            return None
        case {"value": int() | float() as value}:
            return value
        case {"type": "str", "value": str(text), "length": int(length)} if len(text) == length:
            return text
        case {"type": "dtype" | "tuple", "repr": str(text)} if len(text) < _LONGEST_REPR:
            return text
    return {}


def _tensor(fields: dict[str, Any]) -> dict[str, Any]:
    dtype = str(fields.get("dtype", "")).rpartition(".")[2] or None
    return {"dtype": dtype, "shape": fields.get("shape"), "strides": fields.get("stride")}


def _printed(node: ast.expr) -> dict[str, Any]:
    """A trace has only the printed form of a tuple. That gives its numbers, but not its tensors' sizes."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return {"value": value}
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return {"value": -value}
        case ast.Name() | ast.UnaryOp(operand=ast.Name()) if (text := ast.unparse(node)) in NOT_FINITE:
            return {"value": float(text)}
        case ast.Constant():
            return {"compiled_in": True}
        case ast.Subscript(value=ast.Name(id="constexpr"), slice=inner):
            return _printed(inner) | {"compiled_in": True}
        case ast.Tuple(elts=parts) | ast.Call(func=ast.Attribute(attr="Size"), args=[ast.List(elts=parts)]):
            return {"members": [_printed(each) for each in parts]}
        case ast.Call(func=ast.Name(id=kind), args=[], keywords=named) if "Descriptor" not in kind:
            return {"members": [{"name": each.arg, **_printed(each.value)} for each in named]}
    return {}


def _metadata(payload: dict[str, Any]) -> dict[str, Any] | None:
    files = part(payload, "file_content")
    stated = (
        json_object(text) for name, text in files.items() if name.endswith(".json") and isinstance(text, str)
    )
    # The event's own copy also has the process's environment, which is no fact about the kernel.
    copied = {key: value for key, value in part(payload, "metadata").items() if key != "env"}
    return next((record for record in (*stated, copied) if record and is_metadata(record)), None)


class Traces:
    def __init__(self, spool: Spool, launches: Launches) -> None:
        self._spool, self._launches = spool, launches
        self._seen: set[tuple[Digest, ...]] = set()
        self.builds: list[Build] = []
        self.warnings: list[str] = []

    def read(self, path: str, text: str) -> bool:
        """Whether the trace held anything of use."""
        used = unread = 0
        for event in json_lines(text):
            if event is None:
                unread += 1
            elif event.get("event_type") == "compilation":
                used += self._compilation(path, part(event, "payload"))
            elif event.get("event_type") == "launch":
                used += self._launch(event)
        if unread:
            self.warnings.append(f"{path or 'The trace'} has lines that are not whole events: {unread}.")
        return used > 0

    def _launch(self, event: dict[str, Any]) -> bool:
        build = part(event, "compilation_metadata").get("hash")
        arguments = [_argument(name, described) for name, described in part(event, "extracted_args").items()]
        launch = valid_launch(origin="tritonparse", grid=event.get("grid"), arguments=arguments)
        if not (isinstance(build, str) and launch and (launch.grid or launch.arguments)):
            return False
        self._launches.add(build, launch)
        stated = {name: _constant(each) for name, each in part(event, "extracted_args").items()}
        self._launches.add_values(build, stated)
        return True

    def _compilation(self, path: str, payload: dict[str, Any]) -> bool:
        held: dict[str, Piece] = {}
        for name, text in part(payload, "file_content").items():
            if isinstance(text, str) and not name.endswith(".json"):
                for piece in read_text(name, text.encode(errors="replace").decode(), self._spool).pieces:
                    piece.path = path
                    held.setdefault(piece.kind, piece)
        if not held:
            return False
        if metadata := _metadata(payload):
            digest = self._spool.put(repr(metadata.get("hash")).encode())
            held["metadata"] = metadata_piece(path, digest, metadata)
        build = Build([held[kind] for kind in PIPELINE if kind in held])
        # Every rank logs the same compilation, and so does every run.
        if (key := tuple(piece.digest for piece in build.pieces)) not in self._seen:
            self._seen.add(key)
            self._add_source(build, part(payload, "python_source"))
            self.builds.append(build)
        return True

    def _add_source(self, build: Build, source: dict[str, Any]) -> None:
        """Most traces hold the kernel's function only. Blank lines above it keep its line numbers."""
        file, code, start = (
            source.get("file_path"),
            source.get("code"),
            whole_number(source.get("start_line")),
        )
        if isinstance(file, str) and isinstance(code, str) and start and start < _LAST_LINE:
            build.excerpts[file] = "\n" * (start - 1) + code.encode(errors="replace").decode()
            if start > 1:
                build.notices.append(
                    "The trace holds only the kernel's own function, so other Python lines are blank."
                )
