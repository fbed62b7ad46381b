"""A tritonscope server, as the commands of a CI job talk to it."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import httpx

from app.core.blobs import digest_of
from app.core.errors import BadInputError, UnavailableError
from app.core.received import Ingested
from app.core.settings import Settings
from app.gate.wholeness import Reading
from app.ingest.disk import ingest_paths
from app.ingest.zipping import zipped

_PAUSES = (0, 1, 4)  # seconds before each attempt
_TRY_AGAIN = (429, 502, 503, 504)
_TIMEOUT = httpx.Timeout(600, connect=10)


class Remote:
    def __init__(self, address: str, settings: Settings) -> None:
        try:
            parsed = httpx.URL(address)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise BadInputError(
                f"The server's address must start with http:// or https://, and {address!r} does not."
            )
        self._address = parsed
        self._api = f"{address.rstrip('/')}/api/v1"
        self._settings = settings

    def link(self, path: str) -> str:
        """A page's address, for a path as the server gives it."""
        return str(self._address.copy_with(userinfo=b"").join(path))

    def push(self, paths: Sequence[Path], for_check: bool = False, **tags: str | None) -> dict[str, Any]:
        """Uploads the paths with the Python files that they name. The same again is the same upload."""
        ingested = ingest_paths(paths, self._settings)
        if (unsent := _unsent(ingested)) and for_check:
            raise BadInputError(f"Nothing was sent, since a check needs all of the files. {unsent[0]}")
        tags["label"] = tags.get("label") or ", ".join(path.resolve().name for path in paths)[:300]
        query = {name: value for name, value in tags.items() if value}
        key = digest_of(json.dumps([sorted(query.items()), sorted(ingested.files)]).encode())
        with tempfile.TemporaryFile() as body:
            body.writelines(zipped(ingested.files, ingested.read_blob))
            headers = {
                "Idempotency-Key": key,
                "Content-Type": "application/zip",
                "Content-Length": str(body.tell()),
            }
            reply: dict[str, Any] = self._post("/uploads", query, headers, body=body).json()
        reply["warnings"] += unsent
        return reply

    def check(self, asked: dict[str, str | None], report_format: str) -> tuple[bool, str]:
        """Whether it passed, and the report."""
        reply = self._post("/checks", {"format": report_format}, {}, fields=asked)
        return reply.headers.get("X-Check-Passed") == "true", reply.text

    def _post(
        self,
        route: str,
        query: dict[str, str],
        headers: dict[str, str],
        body: IO[bytes] | None = None,
        fields: dict[str, str | None] | None = None,
    ) -> httpx.Response:
        if self._settings.token:
            headers["Authorization"] = f"Bearer {self._settings.token}"
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                content = _chunks(body) if body else None
                reply = httpx.post(
                    self._api + route,
                    params=query,
                    headers=headers,
                    content=content,
                    json=fields,
                    timeout=_TIMEOUT,
                )
            except httpx.TransportError as error:
                problem = f"did not answer: {error or type(error).__name__}"
                continue
            if reply.status_code not in _TRY_AGAIN:
                return self._accepted(reply)
            problem = f"answered with status {reply.status_code}"
        raise UnavailableError(f"The server at {self.link('')} {problem}. It was tried {len(_PAUSES)} times.")

    def _accepted(self, reply: httpx.Response) -> httpx.Response:
        is_json = reply.headers.get("Content-Type", "").startswith("application/json")
        if reply.is_success and (is_json or "X-Check-Passed" in reply.headers):
            return reply
        if reply.status_code == 401:
            raise BadInputError("The server wants a valid token. Put one in TRITONSCOPE_TOKEN.")
        try:
            raise BadInputError(f"The server refused: {reply.json()['detail']}")
        except (ValueError, KeyError, TypeError):
            raise UnavailableError(
                f"{self.link('')} answered with status {reply.status_code}, and not as tritonscope does."
            ) from None


def _unsent(ingested: Ingested) -> list[str]:
    """Only what was unpacked is sent, so the server would take what is left for all that there was."""
    sent = dict(ingested.files)
    broken_off = [each for each in ingested.warnings if "cut-off archive" in each]
    return Reading(broken_off, [each for each in ingested.skipped if each.path not in sent]).losses()


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, 1 << 20), b"")
