"""How the schema describes routes that take or give a file."""

from typing import Any

from fastapi import Response

BYTES = "application/octet-stream"
BINARY = {"type": "string", "format": "binary"}
TAKES_FILE = {"requestBody": {"content": {BYTES: {"schema": BINARY}}}}


def gives_file(media_type: str = BYTES) -> dict[str, Any]:
    """Arguments for a route's decorator."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {"schema": BINARY}}}}}
