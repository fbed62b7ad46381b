"""Stream an upload's body into one file. FastAPI's own form parser stops at 1,000 files."""

from collections.abc import Sequence
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.core.errors import BadInputError, OverLimitError
from app.services.uploads import Part


async def receive_parts(
    request: Request, into: BinaryIO, max_files: int, fields: Sequence[str] = ()
) -> list[Part]:
    """`fields` are those of a form that need not be files."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data":
        async for chunk in request.stream():
            into.write(chunk)
        return [Part("", 0, into.tell())]
    if not options.get(b"boundary"):
        raise BadInputError("The multipart body's Content-Type names no boundary.")
    try:
        form = _Form(options[b"boundary"], into, max_files, fields)
        async for chunk in request.stream():
            form.parser.write(chunk)
    except FormParserError as error:
        raise BadInputError(f"The multipart body cannot be read: {error}") from error
    if not form.complete:
        raise BadInputError("The multipart body ends before its closing boundary, so nothing was stored.")
    if not form.parts:
        raise BadInputError("The form holds no files. Send them in the field `files`.")
    return form.parts


class _Form:
    def __init__(self, boundary: bytes, into: BinaryIO, max_files: int, fields: Sequence[str]) -> None:
        self.parts: list[Part] = []
        self.complete = False
        self._into = into
        self._max_files = max_files
        self._fields = fields
        self._header = bytearray()
        self._disposition = b""
        self._start = 0
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_part_data": self._write,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        name = b"content-disposition"
        if self._header.lower().startswith(name):
            self._disposition = bytes(self._header[len(name) :])
        self._header.clear()

    def _write(self, data: bytes, start: int, end: int) -> None:
        self._into.write(data[start:end])

    def _end_part(self) -> None:
        _, options = parse_options_header(self._disposition)
        field = options.get(b"name", b"").decode(errors="replace")
        if self._fields and field not in ("files", *self._fields):  # misnamed rules must not go unapplied
            raise BadInputError(f"The form's field {field!r} is not one of files, {', '.join(self._fields)}.")
        if not self._fields and b"filename" not in options and field != "files":
            raise BadInputError(
                f"The form's field {field!r} is not a file. Send files in `files`, "
                "and label, project, ref and commit in the query."
            )
        if len(self.parts) >= self._max_files:
            raise OverLimitError(
                f"The upload has more than {self._max_files:,} files (TRITONSCOPE_MAX_FILES)."
            )
        path = options.get(b"filename", b"").decode(errors="replace")
        end = self._into.tell()
        self.parts.append(Part(path, self._start, end - self._start, field))
        self._start, self._disposition = end, b""

    def _end(self) -> None:
        self.complete = True
