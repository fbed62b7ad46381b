"""JSON from an upload: Triton's metadata, and files with one record to a line."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from app.core.blobs import Digest
from app.core.manifest import Manifest
from app.core.own_metadata import OWN_KEY
from app.ingest.decoding import plain_spaces
from app.ingest.pieces import Piece
from parsers.quick.facts import metadata_facts

_LINE = re.compile(r"[^\n]+")
_FENCE = re.compile(r"\A```\w*|```\Z")
_OPENS_AN_OBJECT = re.compile(r"\s*+(?:```\w*+\s*+)?\{")
_LARGEST_FILE = 1 << 20
_COUNTS = ("num_warps", "num_ctas", "num_stages", "shared", "warp_size", "maxnreg", "arch", "capability")


def json_object(text: str, not_finite: Callable[[str], object] = lambda _: None) -> dict[str, Any] | None:
    try:
        value = json.loads(text, parse_constant=not_finite)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def json_file(text: str) -> dict[str, Any] | None:
    """A small file that is one object, perhaps copied from a page with its fence."""
    if len(text) > _LARGEST_FILE or not _OPENS_AN_OBJECT.match(text):
        return None
    return json_object(_FENCE.sub("", plain_spaces(text).strip()))


def json_lines(text: str) -> Iterator[dict[str, Any] | None]:
    """None for a line that is not a JSON object. A launch's scalar may be Python's `-Infinity` or `NaN`."""
    return (json_object(line[0], float) for line in _LINE.finditer(text) if not line[0].isspace())


def part(record: object, key: str) -> dict[str, Any]:
    """A nested object, or an empty one where the record has another shape than expected."""
    value = record.get(key) if isinstance(record, dict) else None
    return value if isinstance(value, dict) else {}


def is_metadata(record: dict[str, Any]) -> bool:
    is_tritons = "num_warps" in record and ("shared" in record or "num_stages" in record)
    if not (is_tritons or part(record, OWN_KEY)):  # a recompile of a dump's PTX has none of those
        return False
    if any(isinstance(value, str) and value.count("\n") > 2 for value in record.values()):
        return False  # a report that holds IR
    try:  # deep nesting or a lone surrogate would make a manifest that cannot be stored
        Manifest.model_validate_json(Manifest(name="", path="", metadata=record).model_dump_json())
    except ValueError:
        return False
    return True


def _with_whole_counts(record: dict[str, Any]) -> dict[str, Any]:
    """A trip through another tool can turn 4 into 4.0 or "4"."""
    written = {
        key: re.fullmatch(r"([0-9]{1,9})(?:\.0)?", str(record[key])) for key in _COUNTS if key in record
    }
    return record | {key: int(number[1]) for key, number in written.items() if number}


def metadata_piece(path: str, digest: Digest, record: dict[str, Any]) -> Piece:
    metadata = _with_whole_counts(record)
    if target := part(metadata, "target"):
        metadata["target"] = _with_whole_counts(target)
    return Piece("metadata", path, digest, metadata_facts(metadata), metadata=metadata)
