"""Files and archives to a flat stream of members, within the limits. No member reaches the disk by name."""

import bz2
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, Self

import zstandard

from app.core.blobs import Digest, Spool
from app.core.errors import BadInputError, OverLimitError
from app.core.received import IncomingFile, Skipped
from app.core.settings import Settings

_DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[IO[bytes]], Any]] = {
    re.compile(rb"\x1f\x8b"): lambda file: gzip.GzipFile(fileobj=file, mode="rb"),
    re.compile(rb"BZh[1-9]1AY&SY"): bz2.BZ2File,
    re.compile(rb"\xfd7zXZ\x00|\x5d\x00\x00"): lzma.LZMAFile,
    re.compile(rb"\x28\xb5\x2f\xfd"): lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    ),
}
_DAMAGE = (
    tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstandard.ZstdError, struct.error,
    EOFError, OSError, ValueError, NotImplementedError, OverflowError, RecursionError,
)  # fmt: skip
_COMPRESSED_SUFFIX = re.compile(r"\.(?:gz|bz2|xz|lzma|zst|zstd)$", re.IGNORECASE)
_CLUTTER = re.compile(r"(?:^|/)(?:__MACOSX/|\._[^/]*$|(?:\.DS_Store|Thumbs\.db|desktop\.ini)$)")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_LONGEST_PATH = 1024
_CHUNK = 1 << 20
_UTF8_FLAG = 1 << 11


@dataclass(frozen=True)
class Member:
    path: str
    digest: Digest
    content: bytes


def clean_path(path: str) -> str:
    """A relative label with forward slashes, which could not leave a folder even if it were opened."""
    composed = unicodedata.normalize("NFC", path[-_LONGEST_PATH:])  # macOS keeps accents apart
    parts = _UNPRINTABLE.sub("_", composed).replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", "..") and not re.fullmatch(r"\w:", part))


def is_clutter(path: str) -> bool:
    return _CLUTTER.search(path) is not None


def _size(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count} bytes"


def _is_tar(head: bytes) -> bool:
    if 0 not in head:  # text; a header pads its fields with zeros
        return False
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.HeaderError:
        return False
    return True


def _is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if magic.match(head)), None)


def _is_packed(head: bytes) -> bool:
    return _is_zip(head) or _decompressor(head) is not None or _is_tar(head)


def _zipped_name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without the flag that says so, which zipfile reads as code page 437."""
    name = entry.filename
    return name if entry.flag_bits & _UTF8_FLAG else name.encode("cp437", "replace").decode(errors="replace")


class _BrokenOffError(tarfile.ReadError):
    """A tar stops between two members, so those before are whole."""


class _Header(tarfile.TarInfo):
    """tarfile takes a missing or broken header for the archive's end, which is really a block of zeros."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise _BrokenOffError(f"no whole header at byte {archive.offset:,}") from None


class _Metered(io.RawIOBase):
    """Reports each read, so that a tar header which claims gigabytes is stopped like a member that does."""

    def __init__(self, file: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._file, self._on_read = file, on_read

    def read(self, size: int = -1) -> bytes:
        chunk = self._file.read(size)
        self._on_read(len(chunk))
        return chunk


class Unpacker:
    """Walks one upload, and keeps its running totals."""

    def __init__(self, settings: Settings, spool: Spool) -> None:
        self._settings, self._spool = settings, spool
        self._files = self._bytes = 0
        self.skipped: list[Skipped] = []
        self.warnings: list[str] = []
        self.damaged: list[tuple[str, Digest]] = []  # archives, which their members cannot stand in for

    def members(self, files: Sequence[IncomingFile]) -> Iterator[Member]:
        self._check_totals(len(files), 0)
        for incoming in files:
            with incoming.open() as file:
                yield from self._walk(clean_path(incoming.path), file, 0, alone=len(files) == 1)

    def _check_totals(self, files: int, size: int) -> None:
        limits = self._settings
        if self._files + files > limits.max_files:
            raise OverLimitError(
                f"The upload holds more than {limits.max_files:,} files (TRITONSCOPE_MAX_FILES)."
            )
        if self._bytes + size > limits.max_unpacked_bytes:
            raise OverLimitError(
                f"The upload unpacks to more than {_size(limits.max_unpacked_bytes)} "
                "(TRITONSCOPE_MAX_UNPACKED_BYTES)."
            )

    def _check_file(self, path: str, size: int) -> None:
        if size > self._settings.max_file_bytes:
            raise OverLimitError(
                f"{path or 'The upload'} is larger than {_size(self._settings.max_file_bytes)}, the limit "
                "for one file (TRITONSCOPE_MAX_FILE_BYTES)."
            )
        self._check_totals(0, size)

    def _count(self, size: int) -> None:
        self._check_totals(1, size)
        self._files += 1
        self._bytes += size

    def _read(self, path: str, file: IO[bytes]) -> bytes:
        """Declared sizes can lie, so the limit is applied to what really comes out."""
        content = io.BytesIO()
        while chunk := file.read(_CHUNK):
            content.write(chunk)
            self._check_file(path, content.tell())
        return content.getvalue()

    def _skip(self, path: str, reason: str) -> None:
        self._count(0)
        self.skipped.append(Skipped(path=path, reason=reason))

    def _walk(self, path: str, file: IO[bytes], depth: int, alone: bool = False) -> Iterator[Member]:
        head = file.read(tarfile.BLOCKSIZE)
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if is_clutter(path) or not _is_packed(head):
            self._check_file(path, size)
            self._count(size)
            content = file.read()
            yield Member(path, self._spool.put(content), content)
            return
        if depth >= self._settings.max_archive_depth:
            raise OverLimitError(
                f"Archives are nested more than {self._settings.max_archive_depth} deep at "
                f"{path or 'the upload'} (TRITONSCOPE_MAX_ARCHIVE_DEPTH)."
            )
        if depth:
            self._count(size)
        try:
            yield from self._unpack(path, file, head, depth + 1, alone)
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (
                None,
                22,
            ):  # the disk's fault, not the file's
                raise
            cause = f"a damaged or cut-off archive ({str(error)[:200] or type(error).__name__})"
            if alone and not isinstance(error, _BrokenOffError):
                raise BadInputError(f"{path or 'The upload'} is {cause}.") from None
            if not alone:
                self._skip(path, f"It is {cause}.")
                if size <= self._settings.max_file_bytes:
                    file.seek(0)
                    self.damaged.append((path, self._spool.put(file.read())))
                else:
                    self.warnings.append(
                        f"{path} is too large to keep as one file (TRITONSCOPE_MAX_FILE_BYTES)."
                    )
            self.warnings.append(f"{path or 'The upload'} is {cause}; files after the damage are missing.")

    def _unpack(self, path: str, file: IO[bytes], head: bytes, depth: int, alone: bool) -> Iterator[Member]:
        # Beside other files, an archive's name keeps its members apart from theirs.
        folder = "" if alone else path
        if _is_zip(head):
            yield from self._zip(folder, file, depth)
        elif (decompress := _decompressor(head)) is None:
            yield from self._tar(folder, file, depth)
        else:
            holds_tar = _is_tar(decompress(file).read(tarfile.BLOCKSIZE))
            file.seek(0)
            if holds_tar:
                yield from self._tar(folder, decompress(file), depth)
            else:
                content = io.BytesIO(self._read(path, decompress(file)))
                yield from self._walk(_COMPRESSED_SUFFIX.sub("", path), content, depth, alone)

    def _zip(self, folder: str, file: IO[bytes], depth: int) -> Iterator[Member]:
        with zipfile.ZipFile(file) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
            self._check_totals(len(entries), sum(entry.file_size for entry in entries))
            for entry in entries:
                self._check_file(clean_path(f"{folder}/{_zipped_name(entry)}"), entry.file_size)
            for entry in entries:
                path = clean_path(f"{folder}/{_zipped_name(entry)}")
                if entry.flag_bits & 1:
                    self._skip(path, "It is encrypted.")
                elif stat.S_ISLNK(entry.external_attr >> 16):
                    self._skip(path, "It is a link, and links are not followed.")
                else:
                    with archive.open(entry) as member:
                        content = self._read(path, member)
                    yield from self._walk(path, io.BytesIO(content), depth)

    def _tar(self, folder: str, file: IO[bytes], depth: int) -> Iterator[Member]:
        unclaimed = 0  # bytes read since the last header ended

        def on_read(count: int) -> None:
            nonlocal unclaimed
            unclaimed += count
            if unclaimed > 2 * _CHUNK:
                raise tarfile.ReadError("a header is too long")

        earlier: dict[str, Digest] = {}
        metered = _Metered(file, on_read)
        with tarfile.open(None, "r|", metered, 1 << 16, tarinfo=_Header, encoding="utf-8") as archive:
            for entry in archive:
                path = clean_path(f"{folder}/{entry.name}")
                self._check_file(path, entry.size)
                unclaimed = -entry.size
                if entry.isreg() and (member := archive.extractfile(entry)):
                    content = member.read()
                elif entry.islnk() and (twin := earlier.get(clean_path(f"{folder}/{entry.linkname}"))):
                    content = self._spool.read(twin)
                elif entry.isdir():
                    self._count(entry.size)
                    continue
                else:
                    self._bytes += entry.size
                    self._skip(path, "It is a link or a special file, and those are not followed.")
                    continue
                for unpacked in self._walk(path, io.BytesIO(content), depth):
                    earlier[unpacked.path] = unpacked.digest
                    yield unpacked
        # A compressed stream's checksum comes at its end, after tar's padding.
        file.read(_CHUNK)
